"""DataCopy, DataCopyPad and atomics."""

import numpy as np
import pytest
from support.kernel import A2, REGISTERS, assert_same, device, device_of, every_family, every_model, fault, flag, in_ub
from support.reference.repeats import DTYPES, dtype_of

import ascend_sim as sim
from ascend_sim import kernel
from ascend_sim.kernel import DataCopyExtParams, DataCopyPadExtParams, DataCopyParams

WITH_PAD = pytest.mark.parametrize("soc", ["Ascend310B1", A2, REGISTERS])


def copied(soc, route, copy, dtype=np.int16, **options):
    """The source, which counts from 1, and the destination, which held zeros, after `copy(dst, src)`."""
    dev, source = device(soc), (np.arange(2048) % 100 + 1).astype(dtype)

    def run(y, x):
        src, dst = kernel.alloc(dtype, 2048), kernel.alloc(dtype, 2048)
        kernel.data_copy(src, x, 2048)
        kernel.data_copy(dst, y, 2048)
        kernel.pipe_barrier("ALL")
        copy(y if route == "out" else dst, x if route == "in" else src)
        kernel.pipe_barrier("ALL")
        if route != "out":
            kernel.data_copy(y, dst, 2048)

    result = dev.tensor(np.zeros_like(source))
    dev.launch(run, 1, result, dev.tensor(source), **options)
    return source, result.numpy()


@every_family
@pytest.mark.parametrize("route", ["in", "out", "within"])
def test_bursts_of_blocks(soc, route):
    rng = np.random.default_rng(12)
    for _ in range(8):
        bursts, length, src_gap, dst_gap = map(int, rng.integers([1, 1, 0, 0], 6))
        params = DataCopyParams(bursts, length, src_gap, dst_gap)
        source, got = copied(soc, route, lambda dst, src, params=params: kernel.data_copy(dst, src, params))
        expected = np.zeros((128, 16), np.int16)
        for burst in range(bursts):
            expected[burst * (length + dst_gap) :][:length] = source.reshape(-1, 16)[burst * (length + src_gap) :][
                :length
            ]
        assert_same(got, expected.reshape(-1), params)


@pytest.mark.parametrize("route", ["in", "out", "within"])
@pytest.mark.parametrize(("count", "moved"), [(20, 16), (4, 0)])
def test_a_count_is_rounded_down_to_blocks(route, count, moved):
    with pytest.warns(sim.KernelWarning, match=f"{moved} of"):
        source, got = copied(A2, route, lambda dst, src: kernel.data_copy(dst, src, count), np.float32)
    assert_same(got, np.pad(source[:moved], (0, 2048 - moved)))


def test_global_addresses_need_only_element_alignment():
    source, got = copied(A2, "in", lambda dst, src: kernel.data_copy(dst, src[3:], 16))
    assert_same(got, np.pad(source[3:19], (0, 2032)))


def test_an_empty_copy_warns_where_it_is_not_defined():
    def empty(dst, src):
        kernel.data_copy(dst, src, DataCopyParams(0, 1))

    assert not copied(A2, "in", empty)[1].any()
    with pytest.warns(sim.KernelWarning):
        assert not copied("Ascend310P3", "in", empty)[1].any()


@WITH_PAD
@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])
@pytest.mark.parametrize(
    ("padding", "set_value", "filler"),
    [
        (None, None, "first"), ((True, 0, 0, 111), None, "first"), ((True, 0, 0, 111), 122, "first"),
        ((False, 0, 0, 111), 122, 122), ((True, 2, 0, 111), 122, 111), ((True, 0, 8, 111), None, 111),
        ((False, 3, 1, 111), 122, 122),
    ],
)  # fmt: skip
def test_padding_on_the_way_in(soc, dtype, padding, set_value, filler):
    size = np.dtype(dtype).itemsize

    def copy(dst, src):
        if set_value:
            kernel.set_pad_value(set_value, dtype)
        kernel.data_copy_pad(
            dst, src, DataCopyExtParams(3, 11 * size, 5 * size, 2), padding and DataCopyPadExtParams(*padding)
        )

    source, got = copied(soc, "in", copy, dtype)
    if soc == REGISTERS and padding and padding[0]:  # a 950 always fills with the value that it is given
        filler = padding[3]
    left, right = padding[1:3] if padding else (0, 0)
    occupied = -(-(left + 11 + right) * size // 32) * 32 // size
    expected = np.zeros_like(source)
    for burst in range(3):
        row = expected[burst * (occupied + 64 // size) :][:occupied]
        row[:] = source[burst * 16] if filler == "first" else filler
        row[left : left + 11] = source[burst * 16 :][:11]
    assert_same(got, expected)


def test_padding_with_no_value_is_uninitialised():
    with pytest.raises(sim.KernelError) as caught:
        copied(A2, "in", lambda dst, src: kernel.data_copy_pad(dst, src, 5, DataCopyPadExtParams(False, 1, 0)))
    assert caught.value.kind == "uninitialised"


@WITH_PAD
@pytest.mark.parametrize("params", [DataCopyExtParams, DataCopyParams])
def test_the_way_out_writes_exact_bytes(soc, params):
    source, got = copied(soc, "out", lambda dst, src: kernel.data_copy_pad(dst[1:], src, params(3, 38, 1, 6)))
    expected = np.zeros_like(source)
    for burst in range(3):
        expected[1 + burst * 22 :][:19] = source[burst * 48 :][:19]
    assert_same(got, expected)


def test_compact_mode_and_negative_gaps_on_a_950():
    def compact(params):
        return lambda dst, src: kernel.data_copy_pad(dst, src, params, compact=True)

    source, got = copied(REGISTERS, "in", compact(DataCopyExtParams(3, 14, -10, 0)))
    assert_same(got[:21], np.concatenate([source[at : at + 7] for at in (0, 2, 4)]))
    assert not got[32:].any()
    source, got = copied(REGISTERS, "out", compact(DataCopyExtParams(3, 14, 0, 6)))
    assert_same(got[:30].reshape(3, 10), np.pad(source[:21].reshape(3, 7), ((0, 0), (0, 3))))


@pytest.mark.parametrize(
    ("soc", "route", "dtype", "compact"),
    [("Ascend910A", "in", np.int16, False), ("Ascend310P3", "out", np.int16, False), (A2, "in", np.int16, True),
     ("Ascend310B1", "in", np.int64, False), (A2, "within", np.int16, False)],
)  # fmt: skip
def test_forms_of_data_copy_pad_that_a_chip_lacks(soc, route, dtype, compact):
    with pytest.raises(sim.KernelError) as caught:
        copied(soc, route, lambda dst, src: kernel.data_copy_pad(dst, src, 4, compact=compact), dtype)
    assert caught.value.kind == "unsupported"


@pytest.mark.parametrize(
    ("soc", "largest", "step", "form"),
    [
        (A2, 4095, 1, lambda n: [DataCopyParams(n, 0)]),
        (A2, 65535, 1, lambda n: [DataCopyParams(0, n)]),
        (A2, 65535, 1, lambda n: [DataCopyParams(1, 1, n, 0)]),
        (A2, 65535, 1, lambda n: [DataCopyParams(1, 1, 0, n)]),
        (A2, 4095, 1, lambda n: [DataCopyExtParams(n, 0)]),
        (A2, 2097150, 2, lambda n: [DataCopyExtParams(0, n)]),
        (A2, 2, 1, lambda n: [DataCopyExtParams(1, n)]),
        (A2, 2**32 - 1, 1, lambda n: [DataCopyExtParams(1, 2, n, 0)]),
        (A2, 2**32 - 1, 1, lambda n: [DataCopyExtParams(1, 2, 0, n)]),
        (A2, 0, -1, lambda n: [DataCopyExtParams(1, 2, n, 0)]),
        (A2, 16, 1, lambda n: [1, DataCopyPadExtParams(True, n, 0)]),
        (A2, 16, 1, lambda n: [1, DataCopyPadExtParams(True, 0, n)]),
        (REGISTERS, 2**40 - 1, 1, lambda n: [DataCopyExtParams(1, 2, n, 0)]),
        (REGISTERS, -2, -1, lambda n: [DataCopyExtParams(1, 2, n, 0)]),
        (REGISTERS, 65535, 1, lambda n: [DataCopyExtParams(1, 2, 0, n)]),
    ],
)
def test_each_field_at_its_limit_and_beyond(soc, largest, step, form):
    call = kernel.data_copy if isinstance(form(0)[0], DataCopyParams) else kernel.data_copy_pad
    copied(soc, "in", lambda dst, src: call(dst, src, *form(largest)))
    with pytest.raises(sim.KernelError) as caught:
        copied(soc, "in", lambda dst, src: call(dst, src, *form(largest + step)))
    assert caught.value.kind == "out-of-range"


SIX = "float32 float16 int16 int32 int8 bfloat16"
ATOMIC_ADD = {
    "910": "float32",
    "310P": "float32 float16 int16",
    "310B": "float32 float16 int16 int32",
    "A2": SIX,
    "950": SIX,
}


@every_model
@pytest.mark.parametrize("kind", ["add", "max", "min"])
def test_atomics_apply_in_block_order(model, kind):
    dev, rng = device(model.soc, model.float_mode, threads=2), np.random.default_rng(13)
    legal = (ATOMIC_ADD[model.column] if kind == "add" or model.column in ("A2", "950") else "").split()

    def combine(total, rows):
        row = kernel.alloc(rows.dtype, 320)
        kernel.data_copy(row, rows[320 * kernel.get_block_idx() :], 320)
        flag("MTE2_MTE3")
        getattr(kernel, f"set_atomic_{kind}")(rows.dtype)
        kernel.data_copy(total, row, 320)
        kernel.set_atomic_none()

    for dtype in map(dtype_of, DTYPES):
        rows = rng.uniform(0, 100, (7, 320)).astype(dtype)
        total, expected = dev.tensor(rows[0]), rows[0]
        if dtype.name not in legal:
            error = fault(dev, combine, total, dev.tensor(rows))
            assert error.kind == "unsupported" and all(name in str(error) for name in legal)
            continue
        dev.launch(combine, 7, total, dev.tensor(rows))
        for row in rows:
            expected = model.elementwise(kind, expected, expected, row)
        assert_same(total.numpy(), expected)


@every_model
@pytest.mark.parametrize("name", DTYPES)
def test_scalar_reads_and_writes(model, name):
    dev, values = device_of(model), np.arange(32).astype(dtype_of(name))

    def reverse(dst, src):
        for index in range(32):
            dst.set_value(index, src[31 - index :].get_value(0))

    assert_same(in_ub(dev, reverse, values, values), values[::-1].copy())
    result = dev.empty(32, values.dtype)
    dev.launch(reverse, 1, result, dev.tensor(values))
    assert_same(result.numpy(), values[::-1].copy())
