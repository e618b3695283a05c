"""What every routine shares: its findings, its scratch space and the state that it leaves."""

import numpy as np
import pytest
from support.kernel import A2, REGISTERS, device, in_ub

import ascend_sim as sim
from ascend_sim import kernel, library, micro

X = np.linspace(-3, 3, 256, dtype=np.float32)


def finding(body, soc=A2, *arrays):
    with pytest.raises(sim.KernelError) as caught:
        in_ub(device(soc), body, *(arrays or (X, X)))
    return caught.value


@pytest.mark.parametrize("soc", [A2, REGISTERS])
def test_a_finding_has_the_line_of_its_own_call(soc):
    def body(dst, src):
        library.tanh(dst, src, 256)
        library.tanh(dst[8:], dst, 256)

    error = finding(lambda dst, src: body(dst, src), soc)
    assert error.lines[-1].line == body.__code__.co_firstlineno + 2
    assert "library.tanh(dst[8:], dst, 256)  (in the library's tanh)" in str(error)


@pytest.mark.parametrize(
    ("soc", "body", "kind", "words"),
    [
        ("Ascend910A", lambda d, s: library.sin(d, s), "unsupported", "no sin for Ascend910A; the vendor lists it for"),
        (A2, lambda d, s: library.sin(d.view("int32"), s), "unsupported", "sin takes float16, float32, not int32"),
        (A2, lambda d, s: library.sin(d, s.view("float16")), "invalid-call", "must have one dtype"),
        (A2, lambda d, s: library.sin(d, s, full_range=True), "unsupported", "only a 950"),
        (A2, lambda d, s: library.sin(d, 3), "wrong-memory", "expected a tensor in UB"),
        (A2, lambda d, s: library.sin(d, s, -1), "out-of-range", "the count is -1"),
        (A2, lambda d, s: library.sin(d), "invalid-call", "missing a required argument: 'src'"),
        (A2, lambda d, s: library.power(d, 2, 3), "invalid-call", "must be a tensor"),
        (A2, lambda d, s: library.softmax(d, s, (4, 10)), "misaligned", "a multiple of 8 elements"),
        (A2, lambda d, s: library.softmax(d, s, 4), "invalid-call", "the shape is"),
        (A2, lambda d, s: library.sin(d, s, 256, kernel.alloc("uint8", 160)), "ub-overflow", "192 bytes of scratch"),
        (A2, lambda d, s: library.softmax(d, s, (4, 64), kernel.alloc("uint8", 64)), "ub-overflow", "but has 64"),
        (REGISTERS, micro.vector_function(lambda d, s: library.sin(d, s)), "invalid-call", "inside a vector function"),
    ],
)
def test_wrong_calls(soc, body, kind, words):
    error = finding(body, soc)
    assert (error.kind, words in str(error)) == (kind, True), error


@pytest.mark.filterwarnings("ignore:library-scratch")
def test_with_no_scratch_a_routine_takes_the_free_top_of_ub():
    def body(dst, src, free):
        kernel.alloc("uint8", kernel.pop_stack_buffer("uint8").size - free)
        library.sin(dst, src)

    np.testing.assert_allclose(in_ub(device(), lambda *t: body(*t, 192), X, X), np.sin(X), atol=2e-7)
    assert "leave that much of UB free" in str(finding(lambda *t: body(*t, 160)))
    np.testing.assert_allclose(in_ub(device(REGISTERS), lambda *t: body(*t, 0), X, X), np.sin(X), atol=2e-7)


@pytest.mark.filterwarnings("ignore:overwritten-unread")
@pytest.mark.parametrize(
    "body",
    [
        lambda kept, src, dst: library.sin(dst, src, 256, kept),
        lambda kept, src, dst: library.sin(dst, kept, is_reuse_source=True),
        lambda kept, src, dst: library.sigmoid(kept, src, 256, src),
        lambda kept, src, dst: library.layer_norm(
            dst, src, src[8:], kept, src[64:], src[64:], 1, (4, 64), is_reuse_source=True
        ),
    ],
)
def test_what_a_routine_may_work_in_is_lost(body):
    error = finding(body, A2, X, X, X)
    assert error.kind == "uninitialised" and "a library call used as its work space" in str(error)
    assert np.isfinite(in_ub(device(REGISTERS), body, X, X, X)).all()  # in registers, nothing is


@pytest.mark.parametrize(
    "body",
    [
        lambda x, y: library.silu(x, x),
        lambda x, y: library.reglu(x, x, y),
        lambda x, y: library.swiglu(x, y[:128], x[64:], count=128),
        lambda x, y: library.gelu(x[64:], x, 128),
    ],
)
def test_a_destination_that_spoils_a_source(body):
    error = finding(body)
    assert error.kind == "overlap" and "before it has finished with a source" in str(error)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (lambda x, y: library.reglu(x, y, x), np.maximum(X, 0) * X),
        (lambda x, y: library.tanh(x, x), np.tanh(X)),
        (lambda x, y: library.sin(x, x), np.sin(X)),
    ],
)
def test_in_place_warns_only_before_the_950(body, expected):
    with pytest.warns(sim.KernelWarning, match="library-in-place"):
        np.testing.assert_allclose(in_ub(device(), body, X, X), expected, atol=3e-7)
    np.testing.assert_allclose(in_ub(device(REGISTERS), body, X, X), expected, atol=3e-7)


def test_scratch_space_beyond_the_reported_size_is_left_alone():
    used = library.get_max_min_tmp_size(A2, "tanh", [64], 4).max_value // 4

    def body(kept, src):
        library.tanh(src[64:], src, 64, kept)
        kernel.duplicate(kept, 0, used)

    np.testing.assert_array_equal(in_ub(device(), body, X, X)[used:], X[used:])


def test_a_routine_starts_from_any_mask_and_leaves_a_full_one():
    def body(dst, src):
        kernel.set_mask_count()
        kernel.set_vector_mask(3)
        library.softmax(src, src, (2, 128))
        kernel.muls(dst, src, 1, None, 4)

    powers = np.exp(X.reshape(2, 128))
    np.testing.assert_allclose(in_ub(device(), body, X, X), (powers / powers.sum(1, keepdims=True)).ravel(), rtol=1e-6)


@pytest.mark.parametrize("call", [lambda d, s: library.tanh(d, s, 72), lambda d, s: library.softmax(d, s, (9, 8))])
def test_a_950_may_store_just_after_its_source(call):
    """The last load of a loop runs on into what the first trip stored."""
    together = in_ub(device(REGISTERS), lambda x: call(x[72:], x), X)
    np.testing.assert_array_equal(together[72:144], in_ub(device(REGISTERS), call, X, X)[:72])


def test_sizes():
    assert library.get_max_min_tmp_size(A2, "Sin", [4, 1024], 4) == (49152, 768)
    assert library.get_max_min_tmp_size(A2, "sin", [8], 4, True) == (512, 512)
    assert library.get_tmp_buffer_factor_size("Ascend310P3", "power", 2) == (16, 256)
    assert library.get_softmax_max_min_tmp_size(A2, "softmax", [2, 3, 128], 2) == (6 * 832, 832)
    assert library.get_softmax_rows_at_once(A2, "softmax", [48, 128], 4, 4, 30 * 800) == 24
    assert library.get_norm_max_min_tmp_size(A2, "rms_norm", [32, 64], 4) == (8320, 288)
    with pytest.raises(sim.SimError, match="no elementwise routine 'sine'"):
        library.get_max_min_tmp_size(A2, "sine", [8], 4)
