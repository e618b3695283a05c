"""The compiler's lower-case built-ins, and the C API."""

import functools

import numpy as np
import pytest
from support.ascendc import A2, FOLDER, REGISTERS, line_of, needs_compiler, program
from support.kernel import device

from ascend_sim import ascendc
from ascend_sim.errors import KernelError

pytestmark = [needs_compiler, pytest.mark.filterwarnings("error")]


@functools.cache
def kernels():
    return ascendc.compile(FOLDER / "intrinsics.asc", soc=A2)


def from_numbers(x, waits):
    dev = device(A2)
    y, sums, offsets = dev.empty(128, np.float16), dev.empty(2, np.float32), np.arange(508, -1, -4, dtype=np.int32)
    dev.launch(kernels().from_numbers, 1, y, sums, dev.tensor(x), dev.tensor(offsets.astype(np.uint32)), waits)
    return y.numpy(), sums.numpy()


def test_pointers_made_from_numbers_reach_all_of_ub():
    x = np.arange(700, 828, dtype=np.float32)
    y, sums = from_numbers(x, waits=True)
    np.testing.assert_array_equal(y, (2 * x + x[::-1]) // 2 * 2)  # from 2048 on, float16 holds only even numbers
    np.testing.assert_array_equal(sums, x.reshape(2, 64).sum(1))


def test_a_race_through_such_pointers_names_the_users_lines():
    with pytest.raises(KernelError) as caught:
        from_numbers(np.ones(128, np.float32), waits=False)
    for marker in ("load", "gather"):
        assert f"intrinsics.asc:{line_of('intrinsics', marker)}" in str(caught.value)


def test_padding_the_counter_mode_and_atomics_are_set_through_their_registers():
    dev = device(A2)
    y = dev.tensor(np.array([0, 500, 0, 0, 9, 0, 8, 0, 0], np.int32))
    dev.launch(kernels().modes, 1, y, dev.tensor(np.arange(1, 6, dtype=np.int32)))
    assert y.numpy().tolist() == [101, 500, 103, 4, 9, 7, 8, 7, 0 + 63 + 3]


def test_a_product_from_built_ins():
    dev, (a, b) = device(A2), (np.random.default_rng(rows).integers(-4, 5, (rows, 32)) for rows in (16, 32))
    c = dev.empty((16, 32), np.float32)
    dev.launch(kernels().product, 1, c, dev.tensor(a.astype(np.float16)), dev.tensor(b.astype(np.float16)))
    np.testing.assert_array_equal(c.numpy(), a @ b.T)


def test_an_accumulator_with_no_address_and_the_deprecated_fixpipe():
    dev, (a, b) = device(A2), np.random.default_rng(0).integers(-4, 5, (2, 16, 16))
    c = dev.empty((12, 10), np.float16)
    dev.launch(kernels().old_style, 1, c, dev.tensor(a.astype(np.float16)), dev.tensor(b.astype(np.float16)))
    np.testing.assert_array_equal(c.numpy(), (a @ b.T)[:12, :10])


def test_each_kind_of_vector_call():
    dev, (a, b) = device(A2), np.random.default_rng(0).integers(-9, 10, (2, 64)) / 2

    def starting(values):
        return np.concatenate([np.ravel(values), b[np.size(values) :]])

    blocks = a.reshape(8, 8)
    expected = [
        a - b, a * a + b, a * b + a, np.maximum(a - b, 0), np.maximum(a, a / 2), np.full(64, 3), a[:8].repeat(8),
        np.trunc(a + np.sign(a) / 2), np.rint(a), starting([2] * 10), starting(a.max()), starting(blocks.sum(1)),
        starting(a[:10].sum()), starting(blocks.max(1)), starting(a.min()), np.minimum(a, b), np.where(a > 1, a, b),
    ]  # fmt: skip
    y = dev.empty((len(expected), 64), np.float32)
    dev.launch(kernels().each_call, 1, y, dev.tensor(np.float32([a, b])))
    np.testing.assert_array_equal(y.numpy(), expected)


def test_the_c_apis_forms_that_count_and_wait():
    dev, x = device(A2), np.arange(-52, 52) / 4
    y = dev.empty(104, np.int32)
    dev.launch(kernels().c_api, 1, y, dev.tensor(x.astype(np.float16)))
    np.testing.assert_array_equal(y.numpy(), np.ceil(abs(x) / 2 + x))


def test_a_950s_strides_count_bytes_and_its_calls_take_registers():
    dev, x = device(REGISTERS), np.arange(-40, 40, dtype=np.float32).reshape(8, 10)
    y = dev.tensor(np.zeros_like(x))
    dev.launch(program("c_api_950").rows, 1, y, dev.tensor(x), 32)
    np.testing.assert_array_equal(y.numpy(), np.pad(np.maximum(x, -2 * x)[:, :6], ((0, 0), (2, 2))))
    with pytest.raises(KernelError, match="40 bytes apart in UB"):
        dev.launch(program("c_api_950").rows, 1, y, dev.tensor(x), 40)
