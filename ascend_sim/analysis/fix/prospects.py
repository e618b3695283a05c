"""Tells from a check whether `fix` would help. It reads no weights, so the passes may still find that they cannot."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ascend_sim.analysis.fix.passes.expand_operators import can_expand
from ascend_sim.analysis.fix.passes.retype_integers import RETYPED
from ascend_sim.graph.onnx.rules.table import MODEL_RULES, OPSETS

if TYPE_CHECKING:
    from ascend_sim.analysis.check import Check, NodeReport
    from ascend_sim.graph.onnx.rules.findings import Finding

_LOWER, _CHANGE = "lower the opset", "change the opset"
_OF_THE_MODEL = {
    "function": "inline the functions",
    "sparse_initializer": "store the initializers densely",
    "repeated_name": "rename a node",
}
_AICPU = "IsNaN", "EyeLike", "SequenceAt", "SequenceLength", "ConcatFromSequence"
_MAX_NAMED = 4


def _remedy(finding: Finding) -> str | None:
    name, subject = next((name for name, rule in MODEL_RULES.items() if rule is finding.rule), ""), finding.subject
    match name:
        case "":
            return {"opset": _LOWER, "rewrite": f"rewrite {subject}"}.get(finding.rule.remedy)
        case "opset":
            return _LOWER if int(subject) > OPSETS[-1] else _CHANGE
        case "second_import" if subject:
            return "drop unused imports"
        case "other_opset" if "." not in subject:
            return _CHANGE
        case "no_plugin" if subject in ("Loop", "Scan"):
            return "unroll loops of a constant length"
        case "no_plugin" | "onnxruntime" if can_expand(subject):
            return f"expand {subject.rpartition('.')[2]}"
    return _OF_THE_MODEL.get(name)


def _has_pass(node: NodeReport) -> bool:
    """Whether a pass is meant for such a node, when it runs on the AICPU."""
    is_integer = (node.dtype or "").startswith(("int", "uint", "bool"))
    return node.op_type in _AICPU or (is_integer and node.op_type in (*RETYPED.split(), "Cast"))


def would_help(found: Check) -> list[str]:
    """Short phrases for what `fix` would do about the findings. Those for the blockers come first."""
    findings = sorted(found.findings, key=lambda each: not each.is_blocker)
    phrases = list(dict.fromkeys(filter(None, map(_remedy, findings))))
    if slow := list(dict.fromkeys(node.op_type for node in found.on_aicpu if _has_pass(node))):
        named = "/".join(slow) if len(slow) <= _MAX_NAMED else f"{len(slow)} kinds of node"
        phrases.append(f"take {named} off the AICPU")
    return phrases
