"""The public names, signatures and flags, one a line. Run it to print them."""

import argparse
import ast
import dataclasses
import enum
import importlib
import inspect
import textwrap

from ascend_sim import cli

MODULES = ["", ".ascendc", ".backend", ".cli", ".kernel", ".library", ".micro", ".ops"]
# Users are handed these, and never import them.
RESULTS = [
    "ascendc.projects.call.OperatorCall", "ascendc.projects.operator.Operator",
    "analysis.sweep.Point", "analysis.sweep.Sweep", "graph.onnx.protos.NodeArg",
    "analysis.tune.result.Candidate", "analysis.tune.result.Tuning",
    "profiling.task.Operand", "runtime.streams.Event", "runtime.streams.Stream",
]  # fmt: skip
MADE_BY_US = {
    "Profile",
    "Task",
    "Tensor",
    "GlobalTensor",
    "LocalTensor",
    "Pointer",
    "AddrReg",
    "SimError",
    "KernelError",
    "KernelWarning",
}


def _signature(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return "(...)"
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters if p.name not in ("self", "cls")]))


def _attributes(cls):
    """Those that its constructor sets."""
    init = vars(cls).get("__init__")
    if not inspect.isfunction(init) or dataclasses.is_dataclass(cls):
        return []
    nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(init))))
    stores = (node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))
    return [node.attr for node in stores if getattr(node.value, "id", "") == "self"]


def _members(name, cls):
    if issubclass(cls, enum.Enum):
        yield f"{name}: {' '.join(cls.__members__)}"
        return
    ours = [base for base in cls.__mro__ if base.__module__.startswith("ascend_sim")]
    found = {member for base in ours for member in (*vars(base), *inspect.get_annotations(base), *_attributes(base))}
    for member in sorted(member for member in found if not member.startswith("_")):
        value = getattr(cls, member, None)
        yield f"{name}.{member}{_signature(value) if inspect.isroutine(value) else ''}"


def _names():
    for suffix in MODULES:
        module = importlib.import_module(f"ascend_sim{suffix}")
        for short in sorted(module.__all__):
            name, value = f"sim{suffix}.{short}", getattr(module, short)
            is_enum = isinstance(value, enum.EnumMeta)
            if not is_enum:
                yield name + (_signature(value) if callable(value) and short not in MADE_BY_US else "")
            if inspect.isclass(value):
                yield from _members(name, value)
    for path in RESULTS:
        module, _, short = path.rpartition(".")
        yield from _members(short, getattr(importlib.import_module(f"ascend_sim.{module}"), short))


def _flags():
    (commands,) = (a for a in cli._parser()._actions if isinstance(a, argparse._SubParsersAction))
    for command, parser in sorted(commands.choices.items()):
        for action in parser._actions:
            value = "" if action.nargs == 0 else " VALUE"
            for spelling in [flag + value for flag in action.option_strings] or [action.metavar or action.dest]:
                yield f"ascend-sim {command} {spelling}"


def surface():
    return [*_names(), *_flags()]


if __name__ == "__main__":
    print("\n".join(surface()))
