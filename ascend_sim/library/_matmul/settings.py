"""The calls that tell a Matmul its shapes and operands."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from ascend_sim import dtypes
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa import cube
from ascend_sim.isa.enums import Memory
from ascend_sim.launch._arguments import whole
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import GlobalTensor, KernelTensor, LocalTensor
from ascend_sim.library._common import refusal, routine
from ascend_sim.library._matmul import budget, feeds
from ascend_sim.library._matmul.cube_side import cube_side
from ascend_sim.library._matmul.memories import hand_over
from ascend_sim.library._matmul.problems import CopyIn, Matrix, Place, Problem, Tile
from ascend_sim.library._matmul.records import (
    MX_GROUP,
    SIDE,
    MatmulConfig,
    MatmulType,
    MatmulTypes,
    TCubeTiling,
    c0_of,
)
from ascend_sim.library._matmul.results import CopyOut
from ascend_sim.library._matmul.staging import Staging

_F = TypeVar("_F", bound=Callable[..., Any])


def method(function: _F) -> _F:
    marked: Any = routine(name="Matmul::" + function.__name__.title().replace("_", ""))(function)
    return marked  # type: ignore[no-any-return]


class _Given(NamedTuple):
    place: Place
    is_transposed: bool


class _Shape(NamedTuple):
    """The whole matrices, of which a core's are a part. `kc` is the pitch of C, if that is not n."""

    m: int
    n: int
    ka: int
    kb: int
    kc: int


class Settings:
    def __init__(
        self, a: MatmulType, b: MatmulType, c: MatmulType, bias: MatmulType | None = None,
        config: MatmulConfig | None = None,
    ) -> None:  # fmt: skip
        self._types, self._config = MatmulTypes(a, b, c, bias or c), config or MatmulConfig()
        self._tiling: TCubeTiling | None = None
        self._given: dict[str, _Given] = {}
        self._scale: int | Place | None = None
        self._hf32, self._staging = (False, False), Staging(None)
        self._copy_in: tuple[CopyIn | None, CopyIn | None] = None, None
        self._copy_out: CopyOut | None = None
        self._results: GlobalTensor | None = None
        self._sub_block = 0
        self._scratch: LocalTensor | None = None
        self._problem: Problem | None = None
        self._tiles: Iterator[Tile] | None = None

    def _restart(self) -> None:
        self._problem = self._tiles = None

    @method
    def init(self, tiling: TCubeTiling) -> None:
        """Take the shapes and the blocks from a tiling. It is checked when it is first used."""
        if not isinstance(tiling, TCubeTiling):
            raise refusal(f"the tiling is a TCubeTiling, not {tiling!r}")
        self._tiling, self._whole = tiling, _Shape(tiling.m, tiling.n, tiling.ka, tiling.kb, 0)
        self._single = tiling.single_core_m, tiling.single_core_n, tiling.single_core_k
        self._restart()

    def _tiling_or_refuse(self) -> TCubeTiling:
        if self._tiling is None:
            raise refusal("this Matmul has no tiling; give it one with Init or REGIST_MATMUL_OBJ")
        return self._tiling

    @method
    def set_org_shape(self, m: int, n: int, ka: int, kb: int | None = None, kc: int = 0) -> None:
        """The shapes of the whole matrices, which give the pitches. `kc` is that of C, if it is not `n`."""
        self._tiling_or_refuse()
        self._whole = _Shape(*(whole(each, "an extent") for each in (m, n, ka, ka if kb is None else kb, kc)))
        self._problem = None

    @method
    def set_tail(self, m: int = -1, n: int = -1, k: int = -1) -> None:
        """The shape of this core's product. -1 leaves an extent as it is."""
        self._tiling_or_refuse()
        m, n, k = (
            old if new == -1 else whole(new, "an extent") for old, new in zip(self._single, (m, n, k), strict=True)
        )
        self._single = m, n, k
        self._restart()

    set_single_shape = set_tail

    def _give(self, name: str, dtype: DType, tensor: KernelTensor, is_transposed: bool = False) -> None:
        place = Place.of(tensor)
        if dtype_of(tensor) is not dtype:
            raise refusal(f"{name} of this Matmul is {dtype}, not {dtype_of(tensor)}")
        if place.memory not in (Memory.GM, Memory.UB, Memory.L1):
            raise refusal(f"{name} must be in global memory, UB or L1, not {place.memory.name}", "wrong-memory")
        self._given[name], self._problem = _Given(place, bool(is_transposed)), None

    @method
    def set_tensor_a(self, tensor: KernelTensor, is_transposed: bool = False) -> None:
        """A is [m, k], or [k, m] if it is transposed. This and `set_tensor_b` start the tiles again."""
        self._give("A", self._types.a.dtype, tensor, is_transposed)
        self._restart()

    @method
    def set_tensor_b(self, tensor: KernelTensor, is_transposed: bool = False) -> None:
        """B is [k, n], or [n, k] if it is transposed."""
        self._give("B", self._types.b.dtype, tensor, is_transposed)
        self._restart()

    @method
    def set_tensor_scale_a(self, tensor: KernelTensor, is_transposed: bool = False) -> None:
        """MX scales, as [m, k / 64, 2], or [k / 64, m, 2] if they are transposed."""
        self._give("the scale of A", dtypes.FLOAT8_E8M0, tensor, is_transposed)

    @method
    def set_tensor_scale_b(self, tensor: KernelTensor, is_transposed: bool = True) -> None:
        """MX scales, as [k / 64, n, 2], or [n, k / 64, 2] if they are transposed."""
        self._give("the scale of B", dtypes.FLOAT8_E8M0, tensor, is_transposed)

    @method
    def set_sparse_index(self, tensor: GlobalTensor) -> None:
        """Make B sparse: it is [n, k / 2], and these 2-bit indices are an NZ matrix of [n, k / 8] bytes."""
        self._give("the index", dtypes.UINT8, tensor)

    @method
    def set_bias(self, tensor: KernelTensor) -> None:
        """A value for each column. A client's lasts for one product, as with the vendor's messages."""
        self._give("the bias", self._types.bias.dtype, tensor)
        self._restart()

    @method
    def disable_bias(self) -> None:
        self._given.pop("the bias", None)
        self._problem = None

    @method
    def set_quant_scalar(self, word: int) -> None:
        """One scale for all of C, as Fixpipe's word."""
        self._scale = int(word) % 2**64

    @method
    def set_quant_vector(self, tensor: KernelTensor) -> None:
        """A uint64 word for each column of C."""
        self._give("the scale of C", dtypes.UINT64, tensor)
        self._scale = self._given["the scale of C"].place

    @method
    def set_hf32(self, enable: bool = False, trans_mode: int = 0) -> None:
        """A tie rounds to even, or with `trans_mode` 1 away from zero."""
        self._hf32, self._problem = (bool(enable), bool(enable and trans_mode)), None
        block = current_block()
        if block.place.is_cube:
            cube_side().set_hf32(self._hf32)

    @method
    def set_sub_block_idx(self, index: int) -> None:
        """On a 950's cube core: the vector core whose UB gets the results."""
        self._sub_block = whole(index, "the sub-block", 1)

    @method
    def set_workspace(self, tensor: GlobalTensor) -> None:
        """Where an asynchronous `iterate`, and `iterate_n_batch`, leave their results."""
        self._results = current_block().operand(tensor, GlobalTensor).view(self._types.c.dtype)

    @method
    def set_local_workspace(self, tensor: LocalTensor) -> None:
        """Scratch space for a chip with no Fixpipe. Without it, the free top of UB is used."""
        self._scratch, self._problem = tensor, None

    @method
    def set_callbacks(
        self, copy_out: CopyOut | None = None, copy_a: CopyIn | None = None, copy_b: CopyIn | None = None
    ) -> None:
        """Functions that the cube core calls in place of the library's own copies."""
        self._copy_out, self._copy_in, self._problem = copy_out, (copy_a, copy_b), None

    def _take(self, name: str) -> _Given:
        if name not in self._given:
            raise refusal(f"this Matmul has not been given {name}")
        return self._given[name]

    def _reachable(self, name: str, generation: int, lines: int, length: int, pitch: int) -> Place:
        """A tensor in UB is copied to the workspace. Products that are pending together each need their own copy."""
        place = self._take(name).place
        if place.memory is not Memory.UB or not current_block().place.is_vector:
            return place
        area = self._staging.copy_of((id(self), name, generation), place.tensor, lines, length, pitch)
        if current_block().place.is_cube:
            hand_over("MTE3_MTE2")
        return Place.of(area)

    def _operand(self, index: int, generation: int, batches: int) -> Matrix:
        name, kind, chip = "AB"[index], self._types[index], current_block().host.chip
        given, c0 = self._take(name), c0_of(kind.dtype)
        k_is_rows = (given.is_transposed != bool(index)) != (kind.format == "COLUMN_MAJOR")
        own, entire = (self._single[index], self._single[2]), (self._whole[index], self._whole[2 + index])
        if index and "the index" in self._given:
            if k_is_rows:
                raise refusal("a sparse B must be transposed")
            own, entire = (own[0], own[1] // 2), (entire[0], entire[1] // 2)
        (rows, columns), (all_rows, all_columns) = (own[::-1], entire[::-1]) if k_is_rows else (own, entire)
        is_direct = cube.has(chip, "fixpipe_3510")
        if given.place.memory is Memory.L1:
            unit = MX_GROUP if self._types.is_mx else max(SIDE, c0)
            pitch = round_up(all_rows if is_direct else rows, unit if k_is_rows else SIDE)
            return Matrix(given.place, k_is_rows, True, pitch)
        if given.place.memory is Memory.UB and is_direct:
            all_rows, all_columns = rows, round_up(columns, c0)
        if kind.format == "NZ":
            pitch = round_up(all_rows, SIDE)
            place = self._reachable(name, generation, batches * ceil_div(columns, c0), rows * c0, pitch * c0)
            return Matrix(place, k_is_rows, True, pitch, self._copy_in[index])
        place = self._reachable(name, generation, batches * rows, columns, columns if batches > 1 else all_columns)
        return Matrix(place, k_is_rows, False, all_columns, self._copy_in[index])

    def _mx_scales(self, index: int, generation: int) -> Matrix:
        name, is_nz = "the scale of " + "AB"[index], self._types[index].scale_format == "NZ"
        given, outer, pairs = self._take(name), self._single[index], ceil_div(self._single[2], MX_GROUP)
        k_is_rows = is_nz or given.is_transposed != bool(index)
        all_outer, all_pairs = self._whole[index], ceil_div(self._whole[2 + index], MX_GROUP)
        if given.place.memory is Memory.UB:
            per_block = c0_of(dtypes.FLOAT16)
            all_outer, all_pairs = round_up(outer, per_block), pairs if is_nz else round_up(pairs, per_block)
        if is_nz:
            pitch, lines, length, step = all_pairs, ceil_div(outer, SIDE), pairs * SIDE, all_pairs * SIDE
        else:
            pitch, lines, length = (all_outer, pairs, outer) if k_is_rows else (all_pairs, outer, pairs)
            step = pitch
        return Matrix(self._reachable(name, generation, lines, 2 * length, 2 * step), k_is_rows, is_nz, pitch)

    def _describe(self, generation: int = 0, batches: tuple[int, int] = (1, 1)) -> Problem:
        """Check the settings, and fix them."""
        t, types, (m, n, k) = self._tiling_or_refuse(), self._types, self._single
        chip, is_mdl = current_block().host.chip, self._config.is_mdl
        if types.a.dtype.bits != types.b.dtype.bits:
            what = f"{types.a.dtype} x {types.b.dtype}"
            raise refusal(f"the simulator's Matmul does not convert its operands, as {what} needs", "unsupported")
        if not types.is_mx:
            cube.check_product(chip, "mmad", types.a.dtype, types.b.dtype, types.sums)
        for fault in budget.field_faults(t, is_mdl):
            raise refusal(f"invalid tiling: {fault}")
        if min(m, n, k) < 1:
            raise refusal(f"this core's product is {m} x {n} x {k}, but each extent must be at least 1")
        index, bias, columns = self._given.get("the index"), None, n * max(batches)
        if "the bias" in self._given and not chip.family.has_fixpipe:
            bias = self._given["the bias"].place
        elif "the bias" in self._given:
            bias = self._reachable("the bias", generation, 1, columns if self._config.is_bias_batch else n, columns)
        if isinstance(self._scale, Place):
            self._scale = self._reachable("the scale of C", generation, 1, n, n)
        p = Problem(
            types, self._config, t, m, n, k, self._operand(0, generation, batches[0]),
            self._operand(1, generation, batches[1]),
            scales=(self._mx_scales(0, generation), self._mx_scales(1, generation)) if types.is_mx else None,
            sparse_index=index and Matrix(index.place, False, True, round_up(self._whole.n, SIDE)), bias=bias,
            hf32=self._hf32, has_scale_vector=isinstance(self._scale, Place), has_own_drain=self._copy_out is not None,
            scratch=self._scratch,
        )  # fmt: skip
        for fault in budget.faults(chip, t, is_mdl, *feeds.sides(p), k, bias is not None):
            raise refusal(f"invalid tiling: {fault}")
        return p
