"""What describes a Matmul: the types of its matrices, its options and its tiling."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ascend_sim import dtypes
from ascend_sim.dtypes import DType, DTypeLike
from ascend_sim.errors import invalid_argument
from ascend_sim.isa.instructions import BLOCK_BYTES

__all__ = ["MatmulConfig", "MatmulType", "TCubeTiling"]

SIDE = 16
"""The rows of a fractal."""
MX_GROUP = 64
"""The elements along k that share a pair of scales."""

_FORMATS = "ND NZ ND_ALIGN VECTOR COLUMN_MAJOR"
_LAYOUTS = "NONE NORMAL BSNGD SBNGD BNGS1S2"
_POLICIES = "PLAIN TRIAN_UPPER TRIAN_LOWER SPLIT_M SPLIT_N"


def c0_of(dtype: DType) -> int:
    """The elements in a row of a fractal."""
    return 8 * BLOCK_BYTES // dtype.bits


def check_choice(value: str, what: str, choices: str) -> None:
    if value not in choices.split():
        raise invalid_argument(f"{what} is {value!r}; the simulator's Matmul takes {', '.join(choices.split())}")


@dataclass(frozen=True)
class MatmulType:
    """One of a Matmul's matrices. Only the tiling reads `position` and `is_trans`: a kernel's calls say both."""

    element: DTypeLike
    position: str = "GM"
    format: str = "ND"
    is_trans: bool = False
    layout: str = "NONE"
    ib_share: bool = False
    scale_format: str | None = None
    """The format of an MX operand's scales."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "element", dtypes.of(self.element))
        check_choice(self.format, "the format", _FORMATS)
        check_choice(self.layout, "the layout", _LAYOUTS)
        check_choice(self.scale_format or "ND", "the scales' format", "ND NZ VECTOR")

    @property
    def dtype(self) -> DType:
        return dtypes.of(self.element)

    @property
    def is_in_l1(self) -> bool:
        return self.position in ("TSCM", "A1", "B1", "C1")

    @property
    def is_in_ub(self) -> bool:
        return self.position.startswith("VEC")


class MatmulTypes(NamedTuple):
    a: MatmulType
    b: MatmulType
    c: MatmulType
    bias: MatmulType

    @property
    def sums(self) -> DType:
        """The type of L0C."""
        return dtypes.INT32 if self.a.dtype in (dtypes.INT8, dtypes.UINT8, dtypes.INT4) else dtypes.FLOAT32

    @property
    def is_mx(self) -> bool:
        return self.a.scale_format is not None


@dataclass(frozen=True)
class MatmulConfig:
    """NORM copies one base block to L1 at a time, and MDL the `step_m` by `step_ka` of them that the tiling says."""

    template: str = "NORM"
    en_unit_flag: bool | None = None
    """By default NORM uses the unit flag, and MDL does not."""
    iterate_order: int | None = None
    is_partial_output: bool = False
    is_enable_channel_split: bool = False
    enable_relu: bool = False
    is_bias_batch: bool = True
    enable_mix_dual_master: bool = False
    policy: str = "PLAIN"
    has_constant_tiling: bool = False
    """Whether the compiler knows the tiling, which saves the scalar unit work."""

    def __post_init__(self) -> None:
        check_choice(self.template, "the template", "NORM MDL SPECIAL_MDL")
        check_choice(self.policy, "the policy", _POLICIES)

    @property
    def is_mdl(self) -> bool:
        return self.template != "NORM"

    @property
    def wants_unit_flag(self) -> bool:
        return not self.is_mdl if self.en_unit_flag is None else self.en_unit_flag


class TCubeTiling(NamedTuple):
    """The vendor's fields, in the order of asim/library/matmul_tiling_struct.h. `_replace` changes some."""

    used_core_num: int = 0
    m: int = 0
    n: int = 0
    ka: int = 0
    kb: int = 0
    single_core_m: int = 0
    single_core_n: int = 0
    single_core_k: int = 0
    base_m: int = 0
    base_n: int = 0
    base_k: int = 0
    depth_a1: int = 0
    depth_b1: int = 0
    step_m: int = 0
    step_n: int = 0
    is_bias: int = 0
    trans_length: int = 0
    iterate_order: int = 0
    share_mode: int = 0
    share_l1_size: int = 0
    share_l0c_size: int = 0
    share_ub_size: int = 0
    batch_m: int = 0
    batch_n: int = 0
    single_batch_m: int = 0
    single_batch_n: int = 0
    step_ka: int = 0
    step_kb: int = 0
    depth_al1_cache_ub: int = 0
    depth_bl1_cache_ub: int = 0
    db_l0a: int = 0
    db_l0b: int = 0
    db_l0c: int = 0
    a_layout_info_b: int = 0
    a_layout_info_s: int = 0
    a_layout_info_n: int = 0
    a_layout_info_g: int = 0
    a_layout_info_d: int = 0
    b_layout_info_b: int = 0
    b_layout_info_s: int = 0
    b_layout_info_n: int = 0
    b_layout_info_g: int = 0
    b_layout_info_d: int = 0
    c_layout_info_b: int = 0
    c_layout_info_s1: int = 0
    c_layout_info_n: int = 0
    c_layout_info_g: int = 0
    c_layout_info_s2: int = 0
    batch_num: int = 0
    mx_type_para: int = 0
