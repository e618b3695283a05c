"""Finds which of a model's outputs become which inputs of its next run."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from ascend_sim.errors import invalid_argument

if TYPE_CHECKING:
    from ascend_sim.graph.ir import Value
    from ascend_sim.graph.onnx.importer import Model
    from ascend_sim.graph.onnx.protos import Port

_TENSE = re.compile(r"(past|present)(_key_values?(?![a-z])|s)?")
_FILLER_WORDS = {"cache", "in", "out", "new", "input", "output"}
_UPDATES = {"Identity", "Cast", "Slice", "Reshape", "Transpose", "ScatterND", "ScatterElements", "TensorScatter"}
_FIRST_CACHE_INPUT = {"Attention": 4, "GroupQueryAttention": 3}
_MAX_LISTED = 6


def is_cache(port: Port) -> bool:
    """Whether an input looks like a decoder's cache."""
    name, dims = port.description.name.lower(), port.description.shape
    return ("past" in name or "cache" in name) and "mask" not in name and (dims is None or len(dims) > 2)


def _key(name: str) -> Hashable:
    """What `past_key_values.0.key`, `past_key_0` and `present.0.key` have in common."""
    rest = _TENSE.sub(" ", name.lower())
    return tuple(re.findall(r"\d+", rest)), frozenset(re.findall(r"[a-z]+", rest)) - _FILLER_WORDS


def _by_key(names: Iterable[str]) -> dict[Hashable, str]:
    found: dict[Hashable, list[str]] = {}
    for name in filter(lambda name: _TENSE.search(name.lower()), names):
        found.setdefault(_key(name), []).append(name)
    return {key: alike[0] for key, alike in found.items() if len(alike) == 1}


def _updated(output: Value) -> set[Value]:
    """The values of which `output` is a longer or an updated copy."""
    found, waiting = set(), [output]
    while waiting:
        if (value := waiting.pop()) in found:
            continue
        found.add(value)
        if (node := value.producer) is None:
            continue
        if node.op_type == "Concat" or node.op_type in _UPDATES:
            waiting += filter(None, node.inputs if node.op_type == "Concat" else node.inputs[:1])
        elif node.op_type in _FIRST_CACHE_INPUT and (at := node.outputs.index(value)) in (1, 2):
            waiting += filter(None, [node.input(_FIRST_CACHE_INPUT[node.op_type] + at - 1)])
    return found


def _by_structure(model: Model, known: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """An exporter may name its outputs after their nodes, as in `cat_5`."""
    caches = {v: p.description.name for p, v in zip(model.inputs, model.graph.inputs, strict=True) if is_cache(p)}
    sources: dict[str, list[str]] = {}
    for port, value in zip(model.outputs, model.graph.outputs, strict=True):
        if port.description.name not in known.values() and len(found := _updated(value) & caches.keys()) == 1:
            sources.setdefault(caches[found.pop()], []).append(port.description.name)
    return ((name, outputs[0]) for name, outputs in sources.items() if len(outputs) == 1)


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:_MAX_LISTED])) + "..." * (len(names) > _MAX_LISTED) or "none"


def _by_pattern(source: str, target: str, inputs: list[str], outputs: list[str]) -> Iterator[tuple[str, str]]:
    flag = f"--feed-back {source}={target}"
    if source.count("*") != target.count("*"):
        raise invalid_argument(f"{flag} needs as many * on the left as on the right")
    pattern = re.compile("(.*)".join(map(re.escape, source.split("*"))), re.DOTALL)
    if not (matches := list(filter(None, map(pattern.fullmatch, outputs)))):
        hint = "; the output comes first" if source in inputs else ""
        raise invalid_argument(f"{flag} names no output of the model{hint}. Its outputs are {_listed(outputs)}")
    for match in matches:
        name = "".join(a + b for a, b in zip(target.split("*"), (*match.groups(), ""), strict=True))
        if name not in inputs:
            raise invalid_argument(f"{flag} names {name!r}, which is no input. The inputs are {_listed(inputs)}")
        yield name, match.string


def pairs(model: Model, named: Iterable[tuple[str, str]] | Mapping[str, str] = ()) -> dict[str, str]:
    """Map each input that is fed back to its output.

    `named` pairs outputs with inputs, and a `*` stands for the same text in both. The others are paired by name, as
    `present.0.key` is with `past_key_values.0.key`, or else where an output is an updated copy of a cache.
    """
    inputs, outputs = ([port.description.name for port in ports] for ports in (model.inputs, model.outputs))
    found: dict[str, str] = {}
    for source, target in named.items() if isinstance(named, Mapping) else named:
        for name, output in _by_pattern(source, target, inputs, outputs):
            if found.setdefault(name, output) != output:
                raise invalid_argument(f"--feed-back gives {name!r} two outputs, {found[name]!r} and {output!r}")
    presents = _by_key(name for name in outputs if name not in found.values())
    found = {name: presents[key] for key, name in _by_key(inputs).items() if key in presents} | found
    found = dict(_by_structure(model, found)) | found
    return {name: found[name] for name in inputs if name in found}
