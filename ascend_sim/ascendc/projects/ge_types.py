"""The numbers by which operators name element types and layouts: `ge::DataType` and `ge::Format`.

They are those of `graph/types.h` in hicann/ge. The C++ types are the ones that the vendor's build gives `DTYPE_*`.
"""

from __future__ import annotations

from typing import NamedTuple

from ascend_sim import dtypes
from ascend_sim.dtypes import DType
from ascend_sim.errors import invalid_argument


class DataType(NamedTuple):
    name: str
    cpp: str
    dtype: DType | None


DATA_TYPES = {
    0: DataType("DT_FLOAT", "float", dtypes.FLOAT32),
    1: DataType("DT_FLOAT16", "half", dtypes.FLOAT16),
    2: DataType("DT_INT8", "int8_t", dtypes.INT8),
    3: DataType("DT_INT32", "int32_t", dtypes.INT32),
    4: DataType("DT_UINT8", "uint8_t", dtypes.UINT8),
    6: DataType("DT_INT16", "int16_t", dtypes.INT16),
    7: DataType("DT_UINT16", "uint16_t", dtypes.UINT16),
    8: DataType("DT_UINT32", "uint32_t", dtypes.UINT32),
    9: DataType("DT_INT64", "int64_t", dtypes.INT64),
    10: DataType("DT_UINT64", "uint64_t", dtypes.UINT64),
    11: DataType("DT_DOUBLE", "double", dtypes.FLOAT64),
    12: DataType("DT_BOOL", "bool", dtypes.BOOL),
    16: DataType("DT_COMPLEX64", "complex64", dtypes.COMPLEX64),
    17: DataType("DT_COMPLEX128", "unknown", dtypes.COMPLEX128),
    27: DataType("DT_BF16", "bfloat16_t", dtypes.BFLOAT16),
    29: DataType("DT_INT4", "int4b_t", dtypes.INT4),
    30: DataType("DT_UINT1", "uint1b_t", None),
    31: DataType("DT_INT2", "int2b_t", None),
    33: DataType("DT_COMPLEX32", "complex32", dtypes.COMPLEX32),
    34: DataType("DT_HIFLOAT8", "hifloat8_t", dtypes.HIFLOAT8),
    35: DataType("DT_FLOAT8_E5M2", "fp8_e5m2_t", dtypes.FLOAT8_E5M2),
    36: DataType("DT_FLOAT8_E4M3FN", "fp8_e4m3fn_t", dtypes.FLOAT8_E4M3FN),
    37: DataType("DT_FLOAT8_E8M0", "fp8_e8m0_t", dtypes.FLOAT8_E8M0),
    40: DataType("DT_FLOAT4_E2M1", "fp4x2_e2m1_t", dtypes.FLOAT4_E2M1),
    41: DataType("DT_FLOAT4_E1M2", "fp4x2_e1m2_t", dtypes.FLOAT4_E1M2),
}
NUMBER_OF = {each.dtype: number for number, each in DATA_TYPES.items() if each.dtype}
_UNDEFINED = DataType("DT_UNDEFINED", "unknown", None)

PLAIN_FORMATS = {
    2: "ND", 0: "NCHW", 1: "NHWC", 14: "CHWN", 16: "HWCN", 27: "NDHWC", 30: "NCDHW", 31: "DHWCN", 34: "CN", 35: "NC",
    36: "DHWNC", 47: "NCL",
}  # fmt: skip
"""Those that only name a dense tensor's axes."""
FORMATS = PLAIN_FORMATS | {
    3: "NC1HWC0", 4: "FRACTAL_Z", 12: "NC1HWC0_C04", 13: "FRACTAL_Z_C04", 25: "C1HWNCoC0", 28: "FRACTAL_ZZ",
    29: "FRACTAL_NZ", 32: "NDC1HWC0", 33: "FRACTAL_Z_3D", 43: "ND_RNN_BIAS", 44: "FRACTAL_ZN_RNN",
    50: "FRACTAL_NZ_C0_16", 51: "FRACTAL_NZ_C0_32", 52: "FRACTAL_NZ_C0_2", 53: "FRACTAL_NZ_C0_4",
    54: "FRACTAL_NZ_C0_8",
}  # fmt: skip
ND = 2
_ORIGINS = {3: 0, 4: 0, 12: 0, 13: 0, 32: 30, 33: 30}


def origin_format(number: int) -> int:
    """The dense format that a blocked one usually comes from."""
    return number if number in PLAIN_FORMATS else _ORIGINS.get(number, ND)


def data_type(number: int) -> DataType:
    return DATA_TYPES.get(number, _UNDEFINED)


def type_name(number: int) -> str:
    """Our name for a type, or else the vendor's."""
    known = DATA_TYPES.get(number)
    return f"data type {number}" if known is None else str(known.dtype or known.name)


def format_name(number: int) -> str:
    return FORMATS.get(number, "RESERVED")


def format_number(name: str) -> int:
    wanted = str(name).upper().removeprefix("FORMAT_")
    for number, known in FORMATS.items():
        if known.upper() == wanted:
            return number
    raise invalid_argument(f"{name!r} is not a format; the formats are {', '.join(FORMATS.values())}")
