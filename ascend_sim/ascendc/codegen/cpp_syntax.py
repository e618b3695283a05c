"""Formats types, numbers and identifiers as C++."""

from __future__ import annotations

import re
from collections import Counter

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import DType
from ascend_sim.errors import invalid_argument

API = "AscendC::MicroAPI::"
_MAX_STEM_CHARS, _MAX_QUOTE_CHARS = 40, 100
_TYPE_NAMES = {
    dtypes.FLOAT32: "float", dtypes.FLOAT16: "half", dtypes.BFLOAT16: "bfloat16_t", dtypes.BOOL: "uint8_t",
    **{dtype: f"{dtype}_t" for dtype in dtypes.named("ints")},
}  # fmt: skip


def require_cpp_type(dtype: DType) -> DType:
    if dtype not in _TYPE_NAMES:
        raise invalid_argument(f"generated code cannot hold {dtype}; it has {', '.join(map(str, _TYPE_NAMES))}")
    return dtype


def type_name(dtype: DType) -> str:
    return _TYPE_NAMES[require_cpp_type(dtype)]


def literal(number: float, dtype: DType) -> str:
    """Return a C++ literal. It is exact if the type can hold the number."""
    if dtype.kind != "float":
        whole = int(number)
        return "INT64_MIN" if whole == -(2**63) else f"{whole}{'ULL' * (whole >= 2**63)}"
    single = np.float32(number)
    special = '__builtin_nanf("")' if np.isnan(single) else f"{'-' * (number < 0)}__builtin_inff()"
    text = f"{single!s}f" if np.isfinite(single) else special
    return text if dtype is dtypes.FLOAT32 else f"{type_name(dtype)}({text})"


def quoted(name: str) -> str:
    """Quote a name for a comment, as one line of ASCII. The closing quote rules out a line continuation."""
    return ascii(name if len(name) <= _MAX_QUOTE_CHARS else f"{name[:_MAX_QUOTE_CHARS]}...")


def stem(name: str, default: str = "v") -> str:
    """Make an identifier prefix. A suffix such as `_reg` keeps it from being a keyword or a macro."""
    words = re.sub(r"[^A-Za-z0-9]+", "_", name if isinstance(name, str) else "")[-_MAX_STEM_CHARS:].strip("_")
    return words if words[:1].isalpha() else default + words


class Names:
    """Hands out unique identifiers within one scope."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def fresh(self, wanted: str) -> str:
        name = wanted
        while self._uses[name]:
            self._uses[wanted] += 1
            name = f"{wanted}_{self._uses[wanted]}"
        self._uses[name] += 1
        return name
