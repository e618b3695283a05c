"""The dtypes of each register-level call, from the vendor's Reg API reference and its dav_3510 headers."""

SIGNED = "int8 int16 int32 int64"
INTS = f"{SIGNED} uint8 uint16 uint32 uint64"
NARROW_INTS = "int8 int16 int32 uint8 uint16 uint32"
WIDE_INTS = "int16 int32 int64 uint16 uint32 uint64"
IEEE = "float16 float32"
FLOATS = f"{IEEE} bfloat16"
COMPLEX = "complex32 complex64"
B8 = "bool int8 uint8 float8_e4m3fn float8_e5m2 float8_e8m0 hifloat8 int4 float4_e2m1 float4_e1m2"
B16_B32 = "int16 uint16 float16 bfloat16 int32 uint32 float32 complex32"
UP_TO_B32 = f"{B8} {B16_B32}"
ANY = f"{UP_TO_B32} int64 uint64 complex64"
PAIRED = ("int64", "uint64", "complex32", "complex64")

TYPES = {
    name: dtypes.split()
    for names, dtypes in {
        "add sub adds": f"{INTS} {FLOATS} {COMPLEX}",
        "mul": f"{WIDE_INTS} {FLOATS} {COMPLEX}",
        "muls div": f"{WIDE_INTS} {IEEE} {COMPLEX}",
        "max min maxs mins compare compares": f"{INTS} {FLOATS}",
        "abs": f"{SIGNED} {IEEE} {COMPLEX}",
        "neg arange": f"{SIGNED} {IEEE}",
        "relu": f"int32 int64 {IEEE}",
        "leaky_relu prelu exp ln log log2 log10 sqrt exp_sub pair_reduce_elem": IEEE,
        "mull add_carry_out sub_carry_out add_c sub_c": "int32 uint32",
        "axpy": f"{IEEE} int64 uint64",
        "mul_add_dst": f"{WIDE_INTS} {FLOATS}",
        "mul_dst_add truncate": FLOATS,
        "abs_sub": f"{IEEE} int64",
        "muls_cast": "float32",
        "and_ or_ xor": f"{INTS} bool",
        "not_": f"{INTS} bool {IEEE}",
        "shift_left shift_right shift_lefts shift_rights": INTS,
        "reduce": f"{WIDE_INTS} {IEEE}",
        "reduce_data_block": f"int16 int32 uint16 uint32 {IEEE}",
        "pack": WIDE_INTS,
        "unpack unsqueeze": NARROW_INTS,
        "squeeze": f"{NARROW_INTS} {IEEE}",
        "histograms": "uint8",
        "move_mask mask_gen_with_reg_tensor": B16_B32,
        "select move duplicate interleave de_interleave create_mask update_mask": ANY,
        "load_align store_align load store load_unalign store_unalign gather gather_b scatter": ANY,
    }.items()
    for name in names.split()
}
