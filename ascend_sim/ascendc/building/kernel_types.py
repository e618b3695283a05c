"""Finds the cube code in a preprocessed text, and so which cores run a kernel that has no qualifier."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterable
from pathlib import Path

from ascend_sim.ascendc.building import diagnostics, syntax
from ascend_sim.text import decode_source

_WORD = re.compile(r"\w+|::|->|<<|[=!<]=|\S")
_NOT_COMPARED = r"(?<![=!]= )(?<![=!]= AscendC :: )(?<!matmul_tiling :: )"
_CUBE = re.compile(
    r"\b(?:Mmad|MmadMx|MmadWithSparse|LoadData|LoadDataWith\w+|Fixpipe|asim_register_\w+) [<(]|\bMatmul(?:Impl)? <|"
    rf"{_NOT_COMPARED}\b(?:(?:T|Que)Position :: (?:[ABC][12]|CO1|TSCM)|Hardware :: L(?:1|0[ABC]))\b(?! [=!]=| :)"
)
_MAY_BE_CUBE = re.compile(r"Mmad|Matmul|asim_register|LoadData|Fixpipe|\b(?:[ABC][12]|CO1|TSCM|L1|L0[ABC])\b")
_VECTOR = re.compile(
    r"\b(?:VECIN|VECOUT|VECCALC|LCM|Hardware :: UB|asim_register_clients)\b|\b(?:TBuf|LocalMemAllocator) (?:< >|\w)"
)
_CROSS_CORE = re.compile(r"\b(?:SyncAll|CrossCoreSetFlag)\b")
_CUBE_MACRO = re.compile(r"__DAV_\w*CUBE__|SPLIT_CORE_CUBE")


def has_hidden_cube_code(text: str) -> bool:
    """Whether the files of this preprocessed text test for the cube core's macros."""
    files = (file for file in map(Path, diagnostics.user_files(text)) if file.is_file())
    return any(_CUBE_MACRO.search(decode_source(file.read_bytes())) for file in files)


def infer(texts: Iterable[str]) -> dict[str, str]:
    """Return the KernelMetaType of each kernel that uses the cube. `texts` are the builds for the kinds of core."""
    builds = [(text, diagnostics.user_spans(text)) for text in texts]
    if not any(_MAY_BE_CUBE.search(text, *span) for text, spans in builds for span in spans):
        return {}
    code: dict[str, list[str]] = collections.defaultdict(list)
    for build in (syntax.Code(*each) for each in builds):
        for each in build.declarations():
            for name in each.qualifiers[-1:] or each.names:  # a member that is defined outside goes with its class
                code[name] += _WORD.findall(build.masked, each.start, each.end)
    types = {}
    for kernel in [name for name, words in code.items() if "__asim_kernel__" in words]:
        reached = [kernel]
        for name in reached:
            reached += (code.keys() & code[name]).difference(reached, ["main"])
        used = " ".join(word for name in reached for word in code[name])
        if _CUBE.search(used):
            kind = "MIX_AIC_1_2" if _VECTOR.search(used) else "MIX_AIC_1_0" if _CROSS_CORE.search(used) else "AIC_ONLY"
            types[kernel] = f"KERNEL_TYPE_{kind}"
    return types
