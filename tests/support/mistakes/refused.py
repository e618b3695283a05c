"""What a chip lacks, and arguments that no chip takes."""

import numpy as np

from ascend_sim import kernel, micro
from support.checker import A2, A5, F32, OLD, X, lanes, loaded, mistake, register, store


def blank(dtype, count=256):
    return kernel.alloc(dtype, count)


@mistake("unsupported", "Cast from float16 to float16", "From float16 it casts to: float32", "copy the data")
def cast_to_the_same_type(y, x, fixed):
    dst, src = blank(np.float16), blank(np.float16)
    if fixed:
        return kernel.data_copy(dst, src, 128)
    return kernel.cast(dst, src, "CAST_NONE", 128)  # 1


@mistake("unsupported", f"{A2} has no micro API", "kernel.add", A5, gives=X[:64])
def micro_api_on_an_a2(y, x, fixed):
    @micro.vector_function
    def copy(dst, src):
        micro.store_align(dst, register(src), lanes())

    out = blank(F32)
    if fixed:
        kernel.abs(out, loaded(x), 64)
    else:
        copy(out, loaded(x))  # 1
    store(y, out)


@mistake("unsupported", "div of int32", "div takes: float16, float32")
def integer_division_on_an_a2(y, x, fixed):
    tile = blank(F32 if fixed else np.int32)
    kernel.div(tile, tile, tile, 64)  # 1


@mistake("unsupported", "cannot round with CAST_NONE", "CAST_RINT")
def cast_to_integer_with_no_rounding(y, x, fixed):
    kernel.cast(blank(np.int32), blank(F32), "CAST_RINT" if fixed else "CAST_NONE", 64)  # 1


@mistake("unsupported", "no DataCopyPad", soc=OLD)
def data_copy_pad_on_a_310p(y, x, fixed):
    (kernel.data_copy if fixed else kernel.data_copy_pad)(blank(F32), x, 8)  # 1


@mistake("unsupported", "no atomic add of int32", "float32", soc=OLD)
def integer_atomic_on_a_310p(y, x, fixed):
    kernel.set_atomic_add(F32 if fixed else np.int32)  # 1
    kernel.set_atomic_none()


@mistake("unsupported", "whole repeats of 64")
def compare_of_part_of_a_repeat(y, x, fixed):
    kernel.compares(blank(np.uint8), blank(F32), 0, "LT", 64 if fixed else 40)  # 1


@mistake("unsupported", "give this call a count", soc=A5)
def mask_form_for_bytes(y, x, fixed):
    tile = blank(np.int8)
    kernel.add(tile, tile, tile, **({"count": 256} if fixed else {"repeat": 1}))  # 1


@mistake("unsupported", "layout TWO", "ZERO, ONE", soc=A5)
def cast_to_a_part_that_is_not_there(y, x, fixed):
    trait = micro.CastTrait("ONE" if fixed else "TWO", "SAT", "ZEROING", "CAST_RINT")
    micro.vector_function(lambda: micro.cast(micro.RegTensor(np.float16), register(), lanes(), trait))()  # 1


@mistake("unsupported", "layout UNKNOWN", "ZERO, ONE", soc=A5)
def cast_with_no_layout(y, x, fixed):
    trait = micro.CastTrait("ZERO" if fixed else "UNKNOWN", "SAT", "ZEROING", "CAST_RINT")
    micro.vector_function(lambda: micro.cast(micro.RegTensor(np.float16), register(), lanes(), trait))()  # 1


@mistake("unsupported", "CTRL bit 60", soc=A5)
def cast_with_no_saturation_mode(y, x, fixed):
    trait = micro.CastTrait("ZERO", "SAT" if fixed else "UNKNOWN", "ZEROING", "CAST_RINT")
    kernel.set_ctrl_spr(60, 60, 0)
    micro.vector_function(lambda: micro.cast(micro.RegTensor(np.float16), register(), lanes(), trait))()  # 1


@mistake("unsupported", "cannot use MERGING", soc=A5)
def merging_multiply(y, x, fixed):
    mode = "ZEROING" if fixed else "MERGING"
    micro.vector_function(lambda: micro.mul(register(), register(), register(), lanes(), mode))()  # 1


@mistake("out-of-range", "event id is 8", "from 0 to 7")
def event_id_too_large(y, x, fixed):
    kernel.set_flag("MTE2_V", 5 if fixed else 8)  # 1
    kernel.wait_flag("MTE2_V", 5)


@mistake("out-of-range", "must be even")
def odd_count_of_nibbles(y, x, fixed):
    kernel.cast(blank("int4"), blank(np.float16), "CAST_NONE", 8 if fixed else 7)  # 1


@mistake("out-of-range", "10 bytes is not a whole number of float32")
def burst_length_in_elements(y, x, fixed):
    kernel.data_copy_pad(blank(F32), x, kernel.DataCopyExtParams(1, 40 if fixed else 10))  # 1


@mistake("empty-copy", "not published", warns=True, soc=OLD)
def empty_copy_on_a_310p(y, x, fixed):
    kernel.data_copy(blank(F32), x, kernel.DataCopyParams(int(fixed), 1))  # 1


@mistake("invalid-call", "only micro calls", soc=A5)
def flag_inside_a_vector_function(y, x, fixed):
    def barrier():
        kernel.pipe_barrier("V")  # 1

    (barrier if fixed else micro.vector_function(barrier))()


@mistake("invalid-call", "belong inside a @micro.vector_function", soc=A5)
def register_outside_a_vector_function(y, x, fixed):
    def declare():
        micro.RegTensor(F32)  # 1

    (micro.vector_function(declare) if fixed else declare)()
