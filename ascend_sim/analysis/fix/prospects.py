"""Tells from a check whether `fix` would help. It reads no weights, so the passes may still find that they cannot."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ascend_sim.analysis.fix.passes.expand_operators import can_expand
from ascend_sim.analysis.fix.passes.retype_integers import RETYPED

if TYPE_CHECKING:
    from ascend_sim.analysis.check import Check

_OF_THE_MODEL = {
    r"opset \d+ is beyond": "lower the opset",
    r"opset \d+ is too old|parses \w+ only at": "change the opset",
    r"own functions": "inline the functions",
    r"imports a second domain, here (?!.*npu)": "drop unused imports",
    r"sparse initializers": "store the initializers densely",
    r"a node that has the name of an input": "rename a node",
    r"no known parser for (Loop|Scan)$": "unroll loops of a constant length",
}
_FORMS = re.compile(
    "select_last_index|neither min nor max|sparse_value|value_float|raw_data|kernel_shape;|set kernel_shape"
    "|no kernel_shape|SAME_|auto_pad|blocksize|output mask|remove the node|batch_dims|alpha when|middle spatial"
    "|empty (padding_)?mode|layout=1|flattening|detect_|storage_order|fmod=0|give all five|the input axes|drops axes"
    "|nearest_mode|unless the input has 4|first two axes|asymmetric|attribute scales|other than the default"
    "|start and end|num_outputs|no perm"
)
"""The parser's rules for which there is an equal form."""
_AICPU = "IsNaN EyeLike SequenceAt SequenceLength ConcatFromSequence"


def takes_off_aicpu(op_type: str, dtype: str | None) -> bool:
    """Whether a pass is meant for such a node, when it runs on the AICPU."""
    is_integer = dtype is not None and dtype.startswith(("int", "uint", "bool"))
    return op_type in _AICPU.split() or (is_integer and op_type in (*RETYPED.split(), "Cast"))


def would_help(found: Check) -> list[str]:
    """Short phrases for what `fix` would do about the findings."""
    causes, phrases = [*(blocker.cause for blocker in found.blockers), *found.notes], []
    phrases += [phrase for words, phrase in _OF_THE_MODEL.items() if any(re.search(words, each) for each in causes)]
    lacking = (re.search(r"no known parser for (\w+)$|^(\w+) is onnxruntime's own", cause) for cause in causes)
    names = (match[1] or f"com.microsoft.{match[2]}" for match in lacking if match)
    phrases += [f"expand {name.rpartition('.')[2]}" for name in names if can_expand(name)]
    forms = (re.search(r"(\w+): the vendor's converter (.*)", cause) for cause in causes)
    phrases += [f"rewrite {match[1]}" for match in forms if match and _FORMS.search(match[2])]
    slow = (node.op_type for node in found.on_aicpu if takes_off_aicpu(node.op_type, node.dtype))
    return list(dict.fromkeys([*phrases, *(f"take {op_type} off the AICPU" for op_type in slow)]))
