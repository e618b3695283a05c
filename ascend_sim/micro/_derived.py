"""Derives the lane-wise calls, such as `micro.mul`, from the records in `isa/instructions.py`."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Protocol

from ascend_sim.dtypes import dtype_of
from ascend_sim.isa.catalogue import lanewise_records, python_name
from ascend_sim.isa.enums import parse
from ascend_sim.isa.instructions import KEEP_SUBNORMALS, Record, Shape
from ascend_sim.isa.scalars import Scalar
from ascend_sim.micro._calls import Merge, lanewise, with_scalar
from ascend_sim.micro._registers import MaskReg, RegTensor, in_function, number


class Algo(enum.Enum):
    """The variants of Exp, Ln, Sqrt and Div. All are correctly rounded here; FTZ_FALSE ones keep subnormals."""

    INTRINSIC = enum.auto()
    PRECISION_1ULP_FTZ_TRUE = enum.auto()
    PRECISION_1ULP_FTZ_FALSE = enum.auto()
    PRECISION_0ULP_FTZ_TRUE = enum.auto()
    PRECISION_0ULP_FTZ_FALSE = enum.auto()
    DIFF_COMPENSATION = enum.auto()
    FAST_INVERSE = enum.auto()


_ONLY_FOR = {
    Algo.PRECISION_1ULP_FTZ_FALSE: tuple(
        f"{name} of float{bits}" for name in ("exp", "ln", "log2", "log10", "sqrt", "div") for bits in (16, 32)
    ),
    Algo.PRECISION_0ULP_FTZ_TRUE: ("div of float32", "div of complex64"),
    Algo.PRECISION_0ULP_FTZ_FALSE: ("div of float32", "sqrt of float32"),
    Algo.DIFF_COMPENSATION: ("div of float32", "div of float16"),
    Algo.FAST_INVERSE: ("sqrt of float32", "sqrt of float16"),
}


class Unary(Protocol):
    def __call__(self, dst: RegTensor, src: RegTensor, mask: MaskReg, mode: Merge = ...) -> None: ...


class Binary(Protocol):
    def __call__(self, dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg, mode: Merge = ...) -> None: ...


class WithScalar(Protocol):
    def __call__(self, dst: RegTensor, src: RegTensor, scalar: Scalar, mask: MaskReg, mode: Merge = ...) -> None: ...


class Elementary(Protocol):
    def __call__(
        self, dst: RegTensor, src: RegTensor, mask: MaskReg, mode: Merge = ..., *, algo: Algo | str = ...
    ) -> None: ...


def algo_flag(name: str, dst: RegTensor, algo: Algo | str) -> int:
    block, chosen = in_function(), parse(Algo, algo)
    number(block, dst, RegTensor)
    if chosen in _ONLY_FOR and f"{name} of {dtype_of(dst)}" not in _ONLY_FOR[chosen]:
        raise block.misuse(f"{chosen.name} is only for {', '.join(_ONLY_FOR[chosen])}", "unsupported")
    return KEEP_SUBNORMALS if chosen.name.endswith("FTZ_FALSE") else 0


def _derive(name: str, record: Record) -> Callable[..., None]:
    def unary(dst: RegTensor, src: RegTensor, mask: MaskReg, mode: Merge = "ZEROING") -> None:
        lanewise(name, dst, src, mask=mask, mode=mode)

    def binary(dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg, mode: Merge = "ZEROING") -> None:
        lanewise(name, dst, a, b, mask=mask, mode=mode)

    def scalar(dst: RegTensor, src: RegTensor, scalar: Scalar, mask: MaskReg, mode: Merge = "ZEROING") -> None:
        with_scalar(name, dst, src, scalar, mask, mode)

    def elementary(
        dst: RegTensor, src: RegTensor, mask: MaskReg, mode: Merge = "ZEROING", *, algo: Algo | str = "INTRINSIC"
    ) -> None:
        lanewise(name, dst, src, mask=mask, mode=mode, flags=algo_flag(name, dst, algo))

    by_shape: dict[Shape, Callable[..., None]] = {Shape.UNARY: unary, Shape.BINARY: binary, Shape.WITH_SCALAR: scalar}
    call, doc = by_shape[record.shape], record.micro_doc or record.doc
    if record.shape is Shape.UNARY and record.flushes:
        call, doc = elementary, doc + " Subnormal inputs and results count as zero, unless `algo` ends in FTZ_FALSE."
    call.__doc__ = doc
    return call


CALLS = {
    python_name(name): _derive(name, record) for name, record in lanewise_records("register_instructions.csv").items()
}
