"""Makes a built-in operator's formula of a lowered expression: one vector function, or else tensor-level calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ascend_sim import dtypes, kernel
from ascend_sim.chips import Family
from ascend_sim.dtypes import BOOL, FLOAT32, DType, dtype_of
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.launch.plan import loop, step_buffers
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._formulas import registers, tiles
from ascend_sim.library._formulas.expressions import Expr, topological_order
from ascend_sim.ops.casts.conversion import conversions
from ascend_sim.ops.common.elementwise_schedule import Body, Formula

_HALVES = dtypes.named("float16 bfloat16")
_ARITHMETIC = "add sub mul div max min adds muls maxs mins abs relu leaky_relu exp ln sqrt"
_FUSED = (*_ARITHMETIC.split(), "and", "or", "compare", "compares", "select", "duplicate")


def _is_fused(value: Expr) -> bool:
    if value.op == "cast":
        return value.dtype is FLOAT32 and value.args[0].op == "input" and value.args[0].dtype in _HALVES
    is_float = all(arg.dtype in (FLOAT32, BOOL) for arg in value.args)
    return value.op in ("constant", "input") or (value.op in _FUSED and is_float)


def _in_registers(root: Expr, output: DType, inputs: tuple[DType, ...]) -> Formula | None:
    """None if the expression has steps in other types than float32, or too few to gain."""
    result = root.args[0] if root.op == "cast" and root.dtype in _HALVES else root
    if result.dtype is not FLOAT32 or not all(map(_is_fused, topological_order(result))):
        return None
    program = registers.RegisterProgram([root])
    if sum(step.op != "load" for step in program.steps) + (result is not root) < 2:
        return None

    def body(out: LocalTensor, *rest: Any) -> None:  # every tile has room for whole registers
        registers.run(program, (out,), rest[:-1], round_up(rest[-1], program.lanes), False)

    return Formula(output, inputs, lambda capacity: body)


def _choose(bits: LocalTensor, mode: str, operands: Sequence[LocalTensor], count: int) -> None:
    dst, a, b, yes, no = operands
    lanes = 8 * REGISTER_BYTES // dtype_of(a).bits
    with loop(ceil_div(count, lanes), *step_buffers(operands, lanes)):
        kernel.compare(bits, a, b, mode, lanes)
        kernel.select(dst, bits, yes, no, "VSEL_CMPMASK_SPR", lanes)


def formula(family: Family, root: Expr, output: DType, inputs: tuple[DType, ...]) -> Formula:
    """Return a lowered expression's formula."""
    if family.has_micro_api and (fused := _in_registers(root, output, inputs)):
        return fused
    program = tiles.TileProgram(root)
    pairs = dict.fromkeys((step.args[0].dtype, step.dtype) for step in program.steps if step.op == "cast")
    casts = conversions(family, *pairs) if pairs else None
    chooses = any(step.op == "choose" for step in program.steps)

    def prepare(capacity: int) -> Body:
        scratch = [kernel.alloc(dtypes.UINT8, capacity * width // 8) for width in program.widths]
        convert = casts.prepare(capacity) if casts else None
        chosen = kernel.alloc(dtypes.UINT8, BLOCK_BYTES) if chooses else None

        def body(out: LocalTensor, *operands_and_count: Any) -> None:
            *operands, count = operands_and_count
            for step, dst, sources in program.calls(out, operands, scratch):
                if convert and step.op == "cast":
                    convert(dst, sources[0], count)
                elif chosen is not None and step.op == "choose":
                    _choose(chosen, step.detail, (dst, *sources), count)
                else:
                    unit = tiles.compare_lanes(sources[0]) if step.dtype is BOOL else 1
                    tiles.issue(step, dst, sources, round_up(count, unit))

        return body

    made = Formula(output, inputs, prepare, sum(program.widths), BLOCK_BYTES * (program.widths.count(1) + chooses))
    if casts is None:
        return made
    return made._replace(
        scratch_bits=made.scratch_bits + casts.scratch_bits, fixed_bytes=made.fixed_bytes + casts.fixed_bytes,
        tile_unit=max(made.tile_unit, casts.unit),
    )  # fmt: skip
