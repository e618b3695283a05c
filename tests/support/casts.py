"""The tests' own list of Cast pairs, inputs for them, and a kernel that casts rows of register bytes."""

import functools
from typing import NamedTuple

import numpy as np

import ascend_sim as sim
from ascend_sim import kernel, micro
from support.reference import format_arrays
from support.reference.format_arrays import unsigned
from support.reference.formats import BITS

FIVE = ("CAST_RINT", "CAST_ROUND", "CAST_FLOOR", "CAST_CEIL", "CAST_TRUNC")
ROUND_MODES = ("CAST_NONE", *FIVE, "CAST_ODD", "CAST_HYBRID")
LAYOUTS = ("ZERO", "ONE", "TWO", "THREE")
FOLLOW_TRAIT = ((60, 0),)

# Source, destination, layouts, whether sat_mode counts, rounding modes.
_TABLE = """
float32 float16 2 sat NONE five ODD; float32 bfloat16 2 sat five; float32 hifloat8 4 sat ROUND HYBRID
float32 float8_e4m3fn 4 sat RINT; float32 float8_e5m2 4 sat RINT
float32 int64 2 sat five; float32 int32 1 sat five; float32 int16 2 sat five
float16 float32 2 -; float16 bfloat16 1 - five; float16 hifloat8 2 sat ROUND HYBRID; float16 int32 2 - five
float16 int16 1 sat five; float16 int8 2 sat NONE five; float16 uint8 2 sat NONE five; float16 int4 4 sat NONE five
bfloat16 float32 2 -; bfloat16 float16 1 sat five; bfloat16 float8_e8m0 2 -; bfloat16 int32 2 sat five
bfloat16 float4_e2m1 4 - five; bfloat16 float4_e1m2 4 - five
hifloat8 float32 4 -; hifloat8 float16 2 -; float8_e4m3fn float32 4 -; float8_e5m2 float32 4 -
float8_e8m0 bfloat16 2 -; float4_e2m1 bfloat16 4 -; float4_e1m2 bfloat16 4 -
int64 float32 2 - five; int64 int32 2 sat
int32 float32 1 - NONE five; int32 int64 2 -; int32 int16 2 sat; int32 uint16 2 sat; int32 uint8 4 sat
uint32 int16 2 sat; uint32 uint16 2 sat; uint32 uint8 4 sat
int16 float32 2 -; int16 float16 1 - NONE five; int16 int32 2 -; int16 uint32 2 -; int16 uint8 2 sat; int16 int4 4 sat
uint16 uint32 2 -; uint16 uint8 2 sat; int8 float16 2 -; int8 int32 4 -; int8 int16 2 -
uint8 float16 2 -; uint8 uint32 4 -; uint8 uint16 2 -; int4 float16 4 -; int4 bfloat16 4 -; int4 int16 4 -
"""


class Pair(NamedTuple):
    src: str
    dst: str
    layouts: int
    has_sat_mode: bool
    rounds: tuple[str, ...]

    def __str__(self):
        return f"{self.src}-{self.dst}"


def entries(table):
    return [entry.split() for entry in table.strip().replace("\n", ";").split(";")]


def round_modes(words):
    return tuple(mode for word in words for mode in (FIVE if word == "five" else [f"CAST_{word}"]))


PAIRS = {(s, d): Pair(s, d, int(n), sat == "sat", round_modes(rest)) for s, d, n, sat, *rest in entries(_TABLE)}


@functools.cache
def inputs(name):
    """Every pattern of a type up to 16 bits. For a wider one, its boundaries and seeded random patterns."""
    width, rng = BITS[name], np.random.default_rng(7)
    if width <= 16:
        return np.arange(2**width, dtype=unsigned(name))
    if name == "float32":
        # Ties at every place, under an even, an odd and an all-ones part that is kept.
        ties = {(kept << at + 1 | 1 << at) + off for at in range(23) for kept in (0, 1, -1, -2) for off in (-1, 0, 1)}
        fields = [0, 1, 2, *range(100, 162), *range(188, 193), 253, 254, 255]
        edges = [top << 23 | low % 2**23 for field in fields for top in (field, field + 256) for low in ties | {0, -1}]
    else:
        near = {2**top + (kept << at) + off for top in range(width) for at in (max(top - 24, 0), max(top - 11, 0))
                for kept in range(-3, 4) for off in (-1, 0, 1)}  # fmt: skip
        edges = [sign * whole % 2**width for whole in near for sign in (1, -1)]
    noise = rng.integers(0, 2**width, 8192, dtype=unsigned(name))
    small = noise >> rng.integers(0, width, noise.size, dtype=noise.dtype)
    return np.concatenate([np.array(sorted(edges), noise.dtype), noise, small, -small])


def sample(name, count):
    """Zeros, infinities, NaNs and range ends first, and then a seeded choice of `inputs`."""
    top = 2 ** (BITS[name] - 1)
    inf = {"float32": 0x7F80_0000, "float16": 0x7C00, "bfloat16": 0x7F80}.get(name, top - 2)
    special = np.array([sign + low for low in (0, 1, inf - 1, inf, inf + 1) for sign in (0, top)], unsigned(name))
    return np.concatenate([special, np.random.default_rng(count).choice(inputs(name), count)])[:count]


def to_bytes(bits, name):
    return bits[::2] | bits[1::2] << 4 if BITS[name] == 4 else bits.view(np.uint8)


def from_bytes(raw, name):
    raw = raw.reshape(-1)
    return np.stack([raw & 15, raw >> 4], axis=1).reshape(-1) if BITS[name] == 4 else raw.view(unsigned(name))


def places(src, dst, layout):
    """For each element that a Cast converts: its source index, destination index and mask bit."""
    wide, narrow = max(BITS[src], BITS[dst]), min(BITS[src], BITS[dst])
    dense = np.arange(2048 // wide)
    spread = 2 * (4 * (dense // 2) + layout) + dense % 2 if narrow == 4 else dense * (wide // narrow) + layout
    source, destination = (spread, dense) if BITS[src] < BITS[dst] else (dense, spread)
    return source, destination, 4 * (dense // 2) if BITS[dst] == 4 else source * BITS[src] // 8


def assert_same(got, expected, given, what):
    assert got.shape == expected.shape
    wrong = np.flatnonzero(got != expected)
    shown = [f"{given.flat[i]:#x} gave {got.flat[i]:#x}, not {expected.flat[i]:#x}" for i in wrong[:4]]
    assert not wrong.size, f"{what}: {wrong.size} wrong: {shown}"


@functools.cache
def device(soc="Ascend950PR_9589", float_mode=None):
    return sim.Device(soc, threads=1, float_mode=float_mode)


def run(body, out, *arrays, ctrl=(), dev=None):
    """Call `body(out, *arrays)` on copies in UB, as bytes, and return what it left in `out`."""
    dev = dev or device()

    def staged(*tensors):
        for bit, value in ctrl:
            kernel.set_ctrl_spr(bit, bit, value)
        local = [kernel.alloc(np.uint8, tensor.size) for tensor in tensors]
        for to, tensor in zip(local, tensors, strict=True):
            kernel.data_copy(to, tensor, tensor.size)
        kernel.pipe_barrier("ALL")
        kernel.data_copy(tensors[0], local[0], tensors[0].size)  # read, so that overwriting it draws no warning
        kernel.pipe_barrier("ALL")
        body(*local)
        kernel.pipe_barrier("ALL")
        kernel.data_copy(tensors[0], local[0], tensors[0].size)

    tensors = [dev.tensor(np.ascontiguousarray(array).reshape(-1).view(np.uint8)) for array in (out, *arrays)]
    dev.launch(staged, 1, *tensors)
    return tensors[0].numpy().view(out.dtype).reshape(out.shape)


@micro.vector_function
def _cast_rows(out, source, mask_bits, src, dst, trait, rows):
    a, d, mask, everything = micro.RegTensor(src), micro.RegTensor(dst), micro.MaskReg(), micro.create_mask(np.uint8)
    micro.load_align(mask, mask_bits)
    for at in range(0, 256 * rows, 256):
        micro.load_align(a.view(np.uint8), source[at:])
        micro.load_align(d.view(np.uint8), out[at:])
        micro.cast(d, a, mask, trait)
        micro.store_align(out[at:], d.view(np.uint8), everything)


def cast_registers(raw, src, dst, trait, *, mask=None, ctrl=()):
    """Cast each 256 bytes of `raw` into a register that held 0xA5 bytes. `mask` is 256 booleans."""
    mask_bits = np.packbits(np.ones(256, bool) if mask is None else mask, bitorder="little")

    def body(out, source, bits):
        for at in range(0, out.size, 4096):
            _cast_rows(out[at:], source[at:], bits, src, dst, trait, min(out.size - at, 4096) // 256)

    chunks = [raw[at : at + 98304] for at in range(0, raw.size, 98304)]
    results = [run(body, np.full_like(chunk, 0xA5), chunk, mask_bits, ctrl=ctrl) for chunk in chunks]
    return from_bytes(np.concatenate(results), dst).reshape(raw.size // 256, -1)


def cast_values(bits, src, dst, trait, *, layout=0, ctrl=()):
    """Cast each of `bits`, with junk in the source's unused bits. The destination's must be zero."""
    source, destination, _ = places(src, dst, layout)
    rows = -(-bits.size // source.size)
    registers = np.full((rows, 2048 // BITS[src]), 0x5B5B_5B5B % 2 ** BITS[src], unsigned(src))
    registers[:, source] = np.resize(bits, (rows, source.size))
    result = cast_registers(to_bytes(registers.reshape(-1), src), src, dst, trait, ctrl=ctrl)
    converted = result[:, destination].reshape(-1)[: bits.size]
    result[:, destination] = 0
    assert not result.any()
    return converted


def expected(bits, src, dst, round_mode="UNKNOWN", saturate=False, keep_nan=False):
    return format_arrays.convert(bits, src, dst, round_mode.replace("UNKNOWN", "CAST_RINT"), saturate, keep_nan)
