"""Brings the many ways in which profilers write a row to the one that the recipes read."""

from __future__ import annotations

import math
import re
from collections.abc import Callable

from ascend_sim import dtypes
from ascend_sim.errors import SimError
from ascend_sim.integers import ceil_div
from ascend_sim.ops.cube.formats import FRACTAL_ROWS
from ascend_sim.profiling.reading.profiler_csv import OperatorCall, TensorDesc
from ascend_sim.runtime.executor import MAX_RANK

_CORES = {
    "AICPU": "AI_CPU", "AICORE": "AI_CORE", "AIC": "AI_CORE", "AIV": "AI_VECTOR_CORE", "AIVECTOR": "AI_VECTOR_CORE",
    "AIVECTORCORE": "AI_VECTOR_CORE", "VECTORCORE": "AI_VECTOR_CORE", "MIX": "MIX_AIC", "MIXAIC": "MIX_AIC",
    "MIXAIV": "MIX_AIV",
}  # fmt: skip
_FORMATS = {"NZ": "FRACTAL_NZ", "FRACTAL_NZ_C0_16": "FRACTAL_NZ", "FRACTAL_NZ_C0_32": "FRACTAL_NZ", "5HD": "NC1HWC0"}
_ATB_PRODUCT = re.compile(r"PpMat[Mm]ul\w*")
_DTYPES = {"fp16": "float16", "fp32": "float32", "int": "int32", "long": "int64", "bool_": "bool"}


def _is_known(dtype: str) -> bool:
    try:
        dtypes.of(dtype)
    except SimError:
        return False
    return True


def _plain(stored: TensorDesc) -> TensorDesc:
    dtype, shape = _DTYPES.get(stored.dtype, stored.dtype), stored.shape
    if not _is_known(dtype) and (width := re.search(r"[1-9]\d{0,2}", dtype)):  # timed as integers of its width
        bits = int(width[0])
        dtype = f"int{bits}" if bits in (16, 32, 64) else "int8"
        if bits not in (8, 16, 32, 64):
            shape = (*shape[:-1], ceil_div(math.prod(shape[-1:]) * bits, 8))
    if (excess := len(shape) - MAX_RANK) > 0:
        shape = (math.prod(shape[: excess + 1]), *shape[excess + 1 :])
    return TensorDesc(dtype, shape, _FORMATS.get(stored.format, stored.format))


def retyped(call: OperatorCall, choose: Callable[[dtypes.DType], str | None]) -> OperatorCall:
    def changed(side: tuple[TensorDesc, ...]) -> tuple[TensorDesc, ...]:
        return tuple(each._replace(dtype=choose(dtypes.of(each.dtype)) or each.dtype) for each in side)

    return call._replace(inputs=changed(call.inputs), outputs=changed(call.outputs))


def _in_fractals(stored: TensorDesc) -> TensorDesc:
    """ATB's products give FRACTAL_NZ as [batch, columns / C0, rows, C0]."""
    if stored.format != "FRACTAL_NZ" or len(stored.shape) != 4:
        return stored
    batch, blocks, rows, c0 = stored.shape
    return stored._replace(shape=(batch,) * (batch != 1) + (blocks, ceil_div(rows, FRACTAL_ROWS), FRACTAL_ROWS, c0))


def core_of(call: OperatorCall) -> str:
    return _CORES.get(re.sub(r"[\W_]", "", call.core), call.core)


def usual_form(call: OperatorCall) -> OperatorCall:
    """Respell the core, dtypes and formats, and merge the outer axes of a tensor that has too many."""
    inputs, outputs = (tuple(map(_plain, side)) for side in (call.inputs, call.outputs))
    if _ATB_PRODUCT.fullmatch(call.op_type):
        inputs, outputs = (tuple(map(_in_fractals, side)) for side in (inputs, outputs))
    return call._replace(core=core_of(call), inputs=inputs, outputs=outputs)
