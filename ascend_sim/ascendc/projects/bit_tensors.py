"""NumPy has no type for `DT_UINT1`, so such a tensor is a uint8 one, with eight elements to a byte."""

from __future__ import annotations

import math

from ascend_sim import dtypes
from ascend_sim.ascendc.projects import ge_types
from ascend_sim.ascendc.projects.records import Port, TensorSpec
from ascend_sim.integers import ceil_div

_BIT, _BYTE = 30, ge_types.NUMBER_OF[dtypes.UINT8]


def as_bits(port: Port, spec: TensorSpec) -> TensorSpec:
    """What the host half sees of a caller's input."""
    if spec.dtype != _BYTE or _BYTE in port.dtypes or _BIT not in port.dtypes:
        return spec
    *outer, last = spec.shape or (1,)
    return spec._replace(dtype=_BIT, shape=(*outer, 8 * last))


def as_bytes(spec: TensorSpec) -> TensorSpec:
    """What the caller gets of an output. It is flat if its rows are not whole bytes."""
    if spec.dtype != _BIT:
        return spec
    *outer, last = spec.shape or (1,)
    return spec._replace(dtype=_BYTE, shape=(ceil_div(math.prod(spec.shape), 8),) if last % 8 else (*outer, last // 8))
