"""Makes a routine of a formula."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

from ascend_sim.dtypes import FLOAT32
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import discard, has_registers, routine
from ascend_sim.library._common.routines import DTypeTable
from ascend_sim.library._formulas.expressions import in_float32
from ascend_sim.library._math.running import Maths, run, same_dtype
from ascend_sim.library._math.sizes import need_of

FLOATS = {"310P A2 950": "float16 float32"}
widened = functools.cache(in_float32)


class Unary(Protocol):
    def __call__(
        self, dst: LocalTensor, src: LocalTensor, count: int | None = None, scratch: LocalTensor | None = None
    ) -> None: ...


class Binary(Protocol):
    def __call__(
        self, dst: LocalTensor, a: LocalTensor, b: LocalTensor, count: int | None = None,
        scratch: LocalTensor | None = None,
    ) -> None: ...  # fmt: skip


def compute(
    name: str, maths: Maths, dst: LocalTensor, operands: Sequence[Any], count: int | None,
    scratch: LocalTensor | None, *options: Hashable, is_reuse_source: bool = False,
) -> None:  # fmt: skip
    """Run a formula whose tensors have one dtype, in the scratch space of the routine `name`."""
    dtype = same_dtype(dst, *operands)
    need = need_of(current_block().host.chip.family, name, dtype.nbytes(1), is_reuse_source)
    count = run(maths, (dst,), operands, count, *options, scratch=scratch, need=need)
    if is_reuse_source and dtype is FLOAT32 and not has_registers():
        discard(operands[0], count)


def named(
    function: Callable[..., None], name: str, doc: str, table: DTypeTable, of: str | None = None
) -> Callable[..., None]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return routine(table, of=of)(function)


def unary(name: str, maths: Maths, doc: str, table: DTypeTable = FLOATS) -> Unary:
    def call(dst: LocalTensor, src: LocalTensor, count: int | None = None, scratch: LocalTensor | None = None) -> None:
        compute(name, maths, dst, (src,), count, scratch)

    return named(call, name, doc, table)


def binary(name: str, maths: Maths, doc: str, table: DTypeTable = FLOATS) -> Binary:
    def call(
        dst: LocalTensor, a: LocalTensor, b: LocalTensor, count: int | None = None, scratch: LocalTensor | None = None
    ) -> None:
        compute(name, maths, dst, (a, b), count, scratch)

    return named(call, name, doc, table)
