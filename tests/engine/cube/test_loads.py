"""Copies into L1 and loads to L0, with seeded parameters, against the layouts' index formulas."""

import ml_dtypes
import numpy as np
import pytest
from support.fractals import (
    COUPLED,
    OLD,
    blank,
    c0_of,
    grid,
    in_l1,
    noise,
    nz,
    on_cube,
    placed,
    same_bits,
    settle,
    up,
    zz,
)
from support.kernel import A2, FAMILIES, REGISTERS

from ascend_sim import kernel

INT4, FP4 = ml_dtypes.int4, ml_dtypes.float4_e2m1fn
WIDTHS = ["i1", "f2", "f4"]
seeds = pytest.mark.parametrize("seed", range(6))


def loaded(soc, position, size, call, source, *, from_l1=True):
    def body(tensor):
        dst = kernel.alloc(tensor.dtype, size, position=position)
        call(dst, in_l1(tensor) if from_l1 else tensor)
        return dst

    return on_cube(soc, body, source)


@seeds
@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize(("soc", "by_column"), [(A2, False), (REGISTERS, False), (REGISTERS, True)])
def test_nd2nz_and_dn2nz(soc, by_column, dtype, seed):
    rng, c0 = np.random.default_rng(seed), c0_of(dtype)
    count, rows, columns, row_step, slack = (int(x) for x in rng.integers([1, 1, 1, 1, 0], [4, 40, 90, 3, 5]))
    pitch, strip = (rows if by_column else columns) + slack, rows * row_step + slack
    src_matrix, dst_matrix = 90 * 95, (up(columns, c0) // c0 * strip + 1) * c0
    source = noise(rng, count * src_matrix, dtype)
    kind = kernel.Dn2NzParams if by_column else kernel.Nd2NzParams
    params = kind(count, rows, columns, src_matrix, pitch, strip, row_step, dst_matrix)
    got = loaded(soc, "A1", count * dst_matrix, lambda d, s: kernel.data_copy(d, s, params), source, from_l1=False)

    t, r, c = grid(count, rows, up(columns, c0))
    inside = np.minimum(c, columns - 1)
    values = source[t * src_matrix + (inside * pitch + r if by_column else r * pitch + inside)]
    values[c >= columns] = 0
    same_bits(got, placed(got.size, t * dst_matrix + (c // c0 * strip + r * row_step) * c0 + c % c0, values))


def test_small_c0_packs_rows_of_four():
    source, params = np.arange(1, 16, dtype="f2"), kernel.Nd2NzParams(1, 5, 3, 0, 3, 9, 9, 0)
    got = loaded(REGISTERS, "A1", 48, lambda d, s: kernel.data_copy_nd2nz(d, s, params, small_c0=True), source,
                 from_l1=False)  # fmt: skip
    same_bits(got, placed(48, np.arange(32), np.pad(source.reshape(5, 3), ((0, 3), (0, 1))).ravel()))


@pytest.mark.parametrize(("position", "unit"), [("A1", 8), ("A2", 128), ("B2", 128)])
def test_fill(position, unit):
    params = kernel.InitConstValueParams(3, 2, 1, 1.5)
    got = loaded(A2, position, 9 * unit, lambda d, _: kernel.fill(d, params), np.zeros(8, "f4"))
    repeat, at = grid(3, 2 * unit)
    same_bits(got, placed(got.size, repeat * 3 * unit + at, np.full(at.shape, 1.5, "f4")))


def test_an_old_chip_fills_whole_fractals_with_no_gaps():
    params = kernel.InitConstValueParams(2, 7, 7, 3)
    got = loaded(OLD, "A1", 768, lambda d, _: kernel.fill(d, params), np.zeros(16, "f2"))
    same_bits(got, placed(768, np.arange(512), np.full(512, 3, "f2")))


@seeds
@pytest.mark.parametrize(
    ("soc", "dtype", "transposes", "from_l1"),
    [(A2, "f2", True, True), (A2, "f4", False, False), (A2, INT4, False, True), (OLD, "i1", False, True)],
)
def test_the_2d_load(soc, dtype, transposes, from_l1, seed):
    rng, c0 = np.random.default_rng(seed), c0_of(dtype)
    start, times, stride, gap = (int(x) for x in rng.integers([0, 1, 0, 0], [4, 6, 4, 3]))
    source, params = noise(rng, 20 * 16 * c0, dtype), kernel.LoadData2DParams(start, times, stride, 0, gap, transposes)
    got = loaded(soc, "B2", 16 * 16 * c0, lambda d, s: kernel.load_data(d, s, params), source, from_l1=from_l1)
    i, r, c = grid(times, 16, c0)
    within = c * 16 + r if transposes else r * c0 + c
    same_bits(got, placed(got.size, i * (1 + gap) * 16 * c0 + within, source[((start + i * stride) * 16 + r) * c0 + c]))


def test_a_2d_load_steps_backwards_from_global_memory():
    source, params = np.arange(4, dtype="f2").repeat(256), kernel.LoadData2DParams(3, 2, 2, addr_mode=1)
    got = loaded(A2, "A1", 512, lambda d, s: kernel.load_data(d, s, params), source, from_l1=False)
    assert got[::256].tolist() == [3, 1]


@pytest.mark.parametrize(("transposes", "fractals"), [(False, [2, 4]), (True, [0, 2])])
def test_a_950_scales_or_drops_the_start_of_a_2d_load(transposes, fractals):
    source, params = np.arange(6, dtype="f2").repeat(256), kernel.LoadData2DParams(1, 2, 2, if_transpose=transposes)
    assert loaded(REGISTERS, "B2", 512, lambda d, s: kernel.load_data(d, s, params), source)[::256].tolist() == fractals


@seeds
@pytest.mark.parametrize("transposes", [False, True])
@pytest.mark.parametrize("dtype", [*WIDTHS, FP4])
def test_the_950s_2d_load(dtype, transposes, seed):
    rng, c0 = np.random.default_rng(seed), c0_of(dtype)
    m_start, k_start, m_step, k_step, slack = (int(x) for x in rng.integers([0, 0, 1, 1, 0], 3))
    m_step, k_step = m_step * max(c0 // 16, 1), k_step * max(16 // c0, 1)
    src_stride, dst_stride = m_start + m_step + slack, (k_step * c0 // 16 if transposes else m_step) + slack
    params = kernel.LoadData2DParamsV2(m_start, k_start, m_step, k_step, src_stride, dst_stride, transposes)
    source = noise(rng, 80 * 16 * c0, dtype)
    got = loaded(REGISTERS, "A2", 64 * 16 * c0, lambda d, s: kernel.load_data(d, s, params), source)
    r, c = grid(16 * m_step, c0 * k_step)
    values = source[nz(16 * m_start + r, c0 * k_start + c, 16 * src_stride, c0)]
    same_bits(got, placed(got.size, nz(*((c, r) if transposes else (r, c)), 16 * dst_stride, c0), values))


@seeds
@pytest.mark.parametrize(("soc", "dtype"), [*((A2, each) for each in (*WIDTHS, INT4)), (REGISTERS, "i1")])
def test_the_transposing_load(soc, dtype, seed):
    rng, c0 = np.random.default_rng(seed), c0_of(dtype)
    start, times, stride = (int(x) for x in rng.integers([0, 1, 0], 4))
    side, fractal = max(16, c0), 16 * c0
    parts = side * side // fractal
    gap, part_gap = (0, times - 1) if seed % 2 else (parts, 0)
    params, apart = kernel.LoadData2dTransposeParams(start, times, stride, gap, part_gap), 1
    if soc == REGISTERS:
        params, apart = kernel.LoadData2dTransposeParamsV2(start * parts, times, stride * parts, gap, part_gap, 2), 3
    source = noise(rng, 48 * fractal, dtype)
    got = loaded(soc, "B2", 16 * fractal, lambda d, s: kernel.load_data_with_transpose(d, s, params), source)
    i, r, c = grid(times, side, side)
    (src_part, at), (dst_part, to) = np.divmod(nz(r, c, side, c0), fractal), np.divmod(nz(c, r, side, c0), fractal)
    values = source[((start + i * stride) * parts + src_part * apart) * fractal + at]
    same_bits(got, placed(got.size, (i * (1 + gap) + dst_part * (1 + part_gap)) * fractal + to, values))


def im2col(image, pads, taps, strides, dilations, pad_value):
    """The matrix of an [H, W, C] image. Its columns go by block of channels, then by tap."""
    c0, padded = c0_of(image.dtype), np.pad(image, (pads[2:], pads[:2], (0, 0)), constant_values=pad_value)
    reach = [(taps[axis] - 1) * dilations[axis] + 1 for axis in (1, 0)]
    views = np.lib.stride_tricks.sliding_window_view(padded, reach, (0, 1))
    views = views[:: strides[1], :: strides[0], :, :: dilations[1], :: dilations[0]].transpose(0, 1, 3, 4, 2)
    pixels = views.shape[0] * views.shape[1]
    return np.hstack([views[..., at : at + c0].reshape(pixels, -1) for at in range(0, image.shape[2], c0)])


def in_blocks(image):
    c0 = c0_of(image.dtype)
    flat = np.concatenate([image[..., at : at + c0].ravel() for at in range(0, image.shape[2], c0)])
    return np.pad(flat, (0, -flat.size % c0))


@seeds
@pytest.mark.parametrize(
    ("soc", "dtype", "position", "transposes"),
    [
        (A2, "f2", "A2", False), (A2, "i1", "A2", False), (A2, "f4", "A2", True), (A2, "f4", "B2", True),
        (COUPLED, "f2", "B2", False), (OLD, "f2", "A2", True), (REGISTERS, "f2", "A2", False),
        (REGISTERS, "i1", "A2", True), (REGISTERS, "f4", "B2", True),
    ],
)  # fmt: skip
def test_the_3d_load(soc, dtype, position, transposes, seed):
    rng, c0 = np.random.default_rng(seed), c0_of(dtype)
    channels = [2 * c0, 2 * c0, 4, c0 + 4, c0, 3 * c0][seed]
    taps, strides, dilations = rng.integers(1, [[4], [3], [3]], (3, 2)).tolist() if seed else [[1, 1]] * 3
    pads, image = rng.integers(0, 3 if seed else 1, 4).tolist(), rng.integers(-99, 99, (9, 13, channels)).astype(dtype)
    matrix = im2col(image, pads, taps, strides, dilations, 7)
    row, column = 3, c0 * (matrix.shape[1] > c0)
    window = matrix[row : row + 32, column : column + 4 * c0]
    rows, columns = window.shape
    params = kernel.LoadData3DParamsV2(
        pads, 9, 13, channels, columns, rows, column, row, *strides, *taps, *dilations, transposes, pad_value=7
    )
    got = loaded(soc, position, 64 * 4 * c0, lambda d, s: kernel.load_data(d, s, params), in_blocks(image))
    r, c = grid(rows, columns)
    if position == "B2" or (transposes and soc == REGISTERS):
        offsets = nz(c, r, up(columns, 16), c0)
    elif transposes:
        offsets = zz(c, r, up(rows, 16), c0)
    else:
        offsets = nz(r, c, up(rows, 16), c0) if soc == REGISTERS else zz(r, c, up(columns, c0), c0)
    same_bits(got[offsets], window)


IMAGE = np.arange(8 * 10 * 32).reshape(8, 10, 32).astype("i2")
MATRIX = im2col(IMAGE, [1, 1, 1, 1], [3, 3], [1, 1], [1, 1], -5)


@pytest.mark.parametrize("across", [0, 1])
@pytest.mark.parametrize("soc", [A2, COUPLED, REGISTERS])
def test_a_3d_load_takes_its_image_padding_and_repeats_from_registers(soc, across):
    def call(dst, src):
        kernel.set_fmatrix(8, 10, [1, 1, 1, 1], "FMATRIX_RIGHT")
        kernel.set_load_data_padding_value(-5, "int16")
        kernel.set_load_data_repeat(kernel.LoadDataRepeatParam(2, 3, across, 4))
        params = kernel.LoadData3DParamsV2Pro(
            32, f_matrix_ctrl=True, ext_config=16 | 16 << 16, filter_config=0x010103030101
        )
        kernel.load_data(dst, src, params)

    got, step = loaded(soc, "A2", 16 * 256, call, in_blocks(IMAGE)), 64 if soc == COUPLED and across else 32
    picked = np.concatenate([np.arange(16) + step * repeat for repeat in range(3)])
    window = MATRIX[:16, picked] if across else MATRIX[picked, :16]
    r, c = grid(*window.shape)
    same_bits(got[nz(r, c, 64, 16) if soc == REGISTERS else zz(r, c, window.shape[1], 16)], window)


@pytest.mark.parametrize("mode", [0, 1])
@pytest.mark.parametrize("soc", FAMILIES[:2])
def test_the_first_3d_load(soc, mode):
    params = kernel.LoadData3DParamsV1([1] * 4, 8, 10, 0, 1, 2, 2, 0, 1, 1, 3, 3, 1, 1, 2, mode, 3, 0, -5)
    got = loaded(soc, "A2", 6 * 256, lambda d, s: kernel.load_data(d, s, params), in_blocks(IMAGE))
    for repeat in range(3):
        row, column = 13 + 16 * repeat * mode, 16 * (7 + repeat * (1 - mode))
        same_bits(got[512 * repeat :][:256], MATRIX[row : row + 16, column : column + 16])


def test_a_3d_load_wraps_at_the_boundary():
    def call(dst, src):
        kernel.set_load_data_boundary(1024)
        kernel.load_data(dst, src[384:], kernel.LoadData3DParamsV2((0, 0, 0, 0), 1, 16, 16, 16, 16))

    source = np.arange(1024, dtype="i2")
    same_bits(loaded(A2, "A2", 256, call, source), np.concatenate([source[384:512], source[:128]]))


@pytest.mark.parametrize(
    ("soc", "dtype", "unit"), [(A2, "f2", 64), (A2, "i4", 64), (REGISTERS, ml_dtypes.bfloat16, 32)]
)
def test_a_bias_is_widened_in_bursts(soc, dtype, unit):
    source, wide = np.arange(128).astype(dtype), "i4" if dtype == "i4" else "f4"

    def body(tensor):
        table = kernel.alloc(wide, 128, position="C2")
        kernel.data_copy(table, in_l1(tensor), kernel.DataCopyParams(2, 1, 1, 2))
        return table

    length = unit // source.itemsize
    burst, at = grid(2, length)
    values = source[burst * (length + c0_of(dtype)) + at].astype(wide)
    same_bits(on_cube(soc, body, source), placed(128, burst * (length + unit // 2) + at, values))


def test_l1_goes_back_to_global_memory():
    source = np.arange(64, dtype="i4")
    got = on_cube(A2, lambda y, x: kernel.data_copy(y, in_l1(x), 64), np.zeros_like(source), source)
    same_bits(got, source)


def test_a_950_pads_a_copy_to_l1():
    source, padding = np.arange(5, dtype="f4"), kernel.DataCopyPadExtParams(True, 1, 2, 9)
    got = loaded(REGISTERS, "A1", 16, lambda d, s: kernel.data_copy_pad(d, s, 5, padding), source, from_l1=False)
    same_bits(got, np.concatenate([np.array([9, *source, 9, 9], "f4"), blank(8, "f4")]))


def test_a_950_passes_a_matrix_from_one_ub_through_l1_to_the_other():
    def body(y, x):
        ub, l1 = kernel.alloc("f2", 512), kernel.alloc("f2", 512, position="A1")
        if kernel.is_aic():
            kernel.cross_core_wait_flag(0, 4, "MTE1")
            kernel.data_copy_l1_to_ub(ub, l1, 512, 1)
            kernel.cross_core_set_flag(4, "MTE1", 17)
        elif kernel.get_sub_block_idx():
            kernel.cross_core_wait_flag(1, 4, "MTE3")
            kernel.data_copy(y, ub, 512)
        else:
            kernel.data_copy(ub, x, 512)
            settle()
            kernel.data_copy(l1, ub, kernel.Nd2NzParams(1, 16, 32, 0, 32, 16, 1, 0))
            kernel.cross_core_set_flag(4, "MTE3", 0)

    x = np.arange(512, dtype="f2")
    got = on_cube(REGISTERS, body, np.zeros_like(x), x, kind=kernel.mix(1, 2))
    same_bits(got[nz(*grid(16, 32), 16, 16)], x)


@pytest.mark.parametrize("transposes", [False, True])
def test_a_negative_stride_takes_the_strips_in_reverse(transposes):
    def load(strips, first, stride):
        def body(x):
            dst = kernel.alloc(np.float16, x.size, position="B2")
            kernel.load_data(
                dst, in_l1(x), kernel.LoadData2DParamsV2(0, first, 2, 3, stride, 2 + transposes, transposes)
            )
            return dst

        return on_cube("Ascend950PR_9589", body, strips.copy())

    strips = np.arange(6 * 256, dtype=np.float16).reshape(3, -1)
    same_bits(load(strips, 2, -2), load(strips[::-1], 0, 2))
