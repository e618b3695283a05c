"""A line for each instruction as it runs, with its result, for reading or for diffing two runs."""

from __future__ import annotations

import os
from typing import Any, TextIO

import numpy as np

from ascend_sim import dtypes
from ascend_sim.core import display, isa, sites
from ascend_sim.core._engine import COMMANDS
from ascend_sim.core._rules import Form, Trait
from ascend_sim.core.block import current_block

_COMMAND_NAMES = {code: name for name, code in COMMANDS.items()}
_WRITE_MEMORY = frozenset(("copy_count", "copy_blocks", "copy_pad", "set_value"))
_STORES = (Form.STORE, Form.STORE_UNALIGN, Form.STORE_UNALIGN_POST, Form.SCATTER)
_MOST_ELEMENTS = 64


class Logbook:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __call__(self, instruction: dict[str, Any]) -> None:
        is_command = instruction["level"] == isa.COMMAND
        name = _COMMAND_NAMES[instruction["opcode"]] if is_command else isa.NAMES[instruction["opcode"]]
        if name in ("finish", "declare", "end_function", "depart"):
            return
        file, line = sites.line_of(instruction["site"])
        entry = f"block {current_block().index} {os.path.basename(file)}:{line} {name}"
        print(" -> ".join([entry, *_results(name, instruction)]), file=self._stream)


def _results(name: str, instruction: dict[str, Any]) -> list[str]:
    unit, meaning = current_block().unit, isa.MEANINGS.get(name)
    dtype = dtypes.ALL[instruction["dst_dtype"] or instruction["dtype"]]
    if meaning is not None and meaning.traits & Trait.GIVES_PREDICATE and instruction["level"] == isa.TENSOR:
        dtype = dtypes.UINT8
    if instruction["level"] == isa.TENSOR or name in _WRITE_MEMORY or (meaning and meaning.form in _STORES):
        place = instruction["memory"][0]
        data = unit.read_memory(place["handle"], place["offset"], dtype.nbytes(_MOST_ELEMENTS))
        return [f"{dtype} from byte {place['offset']} {display.lanes(*display.elements(*data, dtype), dtype)}"]
    if meaning is None or not instruction["dst"]:
        return []
    shown = []
    for field in ("dst", "dst2") if meaning.second else ("dst",):
        first = instruction[field] & ~isa.PAIR
        words = [unit.read_register(first + word) for word in range(2 if instruction[field] & isa.PAIR else 1)]
        if name.startswith("mask_") or name.endswith("_mask") or meaning.traits & Trait.GIVES_PREDICATE or (
            field == "dst2" and "carry" in meaning.second
        ):  # fmt: skip
            shown.append(f"mask {np.packbits(np.frombuffer(words[0][0], np.uint8), bitorder='little').tobytes().hex()}")
        else:
            shown.append(f"{dtype} {display.lanes(*display.register_elements(words, dtype), dtype)}")
    return [", ".join(shown)]
