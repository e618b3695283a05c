"""Ascend C kernels launched from Python."""

import io
import re

import ml_dtypes
import numpy as np
import pytest
from support import ROOT
from support.ascendc import A2, FOLDER, REGISTERS, calls_in, headers, line_of, needs_compiler, program
from support.kernel import device, fault, flag

import ascend_sim as sim
from ascend_sim import ascendc, kernel, micro
from ascend_sim.ascendc import marshalling

pytestmark = needs_compiler
DEV = device(REGISTERS)


def python_add(z, x, y, count):
    pipe, queues = kernel.TPipe(), [kernel.TQue("VECIN"), kernel.TQue("VECIN"), kernel.TQue("VECOUT")]
    for queue in queues:
        pipe.init_buffer(queue, 2, 4096 * 4)
    for start in range(kernel.get_block_idx() * 4096, count, kernel.get_block_num() * 4096):
        length = min(4096, count - start)
        a, b = queues[0].alloc_tensor(np.float32), queues[1].alloc_tensor(np.float32)
        kernel.data_copy_pad(a, x[start:], length)
        kernel.data_copy_pad(b, y[start:], length)
        queues[0].en_que(a)
        queues[1].en_que(b)
        a, b, total = queues[0].de_que(), queues[1].de_que(), queues[2].alloc_tensor(np.float32)
        kernel.add(total, a, b, length)
        queues[2].en_que(total)
        queues[0].free_tensor(a)
        queues[1].free_tensor(b)
        total = queues[2].de_que()
        kernel.data_copy_pad(z[start:], total, length)
        queues[2].free_tensor(total)


@micro.vector_function
def swish_tile(dst, src, count):
    narrow, x, t = micro.RegTensor(np.float16), micro.RegTensor(np.float32), micro.RegTensor(np.float32)
    for at in range(0, count, 64):
        mask = micro.update_mask(np.float32, count - at)
        micro.load_align(narrow, src[at:], dist="UNPACK_B16")
        micro.cast(x, narrow, mask, "cast_trait_bf16_2_float")
        micro.neg(t, x, mask)
        micro.exp(t, t, mask)
        micro.adds(t, t, 1, mask)
        micro.div(t, x, t, mask)
        micro.cast(narrow, t, mask, "cast_trait_float_2_half")
        micro.store_align(dst[at:], narrow, mask, dist="PACK_B32")


def python_swish(y, x, count):
    start = kernel.get_block_idx() * 16384
    src, dst, length = kernel.alloc(np.float16, 16384), kernel.alloc(np.float16, 16384), min(16384, count - start)
    kernel.data_copy_pad(src, x[start:], length)
    flag("MTE2_V")
    swish_tile(dst, src, length)
    flag("V_MTE3")
    kernel.data_copy_pad(y[start:], dst, length)


def test_a_kernel_has_the_bits_and_cycles_of_its_python_twin():
    add, swish = (ascendc.compile(ROOT / f"examples/{name}.asc")[name] for name in ("add", "swish"))
    inputs = np.random.default_rng(0).normal(0, 3, (2, 40_003))
    for soc, pair, arrays in [
        (A2, (add, python_add), inputs.astype(np.float32)),
        (REGISTERS, (add, python_add), inputs.astype(np.float32)),
        (REGISTERS, (swish, python_swish), inputs[:1].astype(np.float16)),
    ]:
        outcomes = []
        for function in pair:
            dev = sim.Device(soc, threads=2)
            out = dev.empty(40_003, arrays.dtype)
            task = dev.launch(function, 3, out, *map(dev.tensor, arrays), 40_003)
            outcomes.append((out.numpy().tobytes(), task.cycles, task.pipe_cycles))
        assert outcomes[0] == outcomes[1]
        x = arrays.astype(np.float64)
        np.testing.assert_allclose(out.numpy(), x.sum(0) if len(x) == 2 else x[0] / (1 + np.exp(-x[0])), 1e-3, 1e-6)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_kept_answer_ends_with_its_buffer(threads):
    dev = device(REGISTERS, threads=threads)
    answers = dev.tensor(np.zeros((2, 16), np.int32))
    dev.launch(program("kernels").asks_again, 2, answers)
    assert answers.numpy()[:, :4].tolist() == [[160, 161, 320, 321]] * 2


def padded(*parts):
    return np.concatenate([*parts, np.zeros(256)])[:256]


def launch_on(name, which, x, y, **options):
    z = DEV.empty(256, x.dtype)
    DEV.launch(program("kernels")[name], 1, z, DEV.tensor(x), DEV.tensor(y), which, **options)
    return z.numpy()


@pytest.mark.parametrize("log", [None, io.StringIO()], ids=["replayed", "logged"])
def test_tensor_calls(log):
    x, y = np.random.default_rng(1).normal(0, 1, (2, 256)).astype(np.float32)
    odd = np.arange(64) % 2
    expected = [
        padded((x - y)[:200]), padded(x[:64] * y[:64] * odd, np.zeros(64), x[64:128] * y[:64] * odd), 3 - x,
        np.where(x > 0.5, x, -1), padded([x.max()]), padded(x[1::2], np.zeros(127), [128]), x * y, x[::-1] + y,
        padded(x[:70] + 2), x[:128].repeat(2),
    ]  # fmt: skip
    for which, wanted in enumerate(expected):
        np.testing.assert_array_equal(launch_on("tensor_call", which, x, y, log=log), wanted, str(which))
    assert log is None or re.search(r"kernels\.asc:\d+ subs_from -> float32", log.getvalue())


def test_register_calls():
    x, y = np.random.default_rng(2).integers(-(2**31), 2**31, (2, 256), np.int32)
    expected = [
        np.where(x > 0, x, y), padded(x[:128].reshape(64, 2)[:, ::-1].ravel()),
        padded(np.zeros(5), x[3:13].view(np.uint32) >> 28), padded(x[:3], x[:9]),
        padded((x[:128].view(np.int64) * 2).view(np.int32)),
    ]  # fmt: skip
    for which, wanted in enumerate(expected):
        np.testing.assert_array_equal(launch_on("register_call", which, x, y), wanted, str(which))


def test_scalar_halves_round_as_numpy_does_and_raw_stores_count_as_written():
    exact = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (exact[:-2] + exact[1:-1]) / 2
    anything = np.random.default_rng(3).integers(0, 0x7F800000, 20_000, np.uint32).view(np.float32)
    x = np.concatenate([exact, ties, -np.nextafter(ties, 0), np.nextafter(ties, 1e9), anything, [65520]], dtype="f4")
    narrow, coarse, wide = DEV.empty(x.size, np.float16), DEV.empty(x.size, "bfloat16"), DEV.tensor(x)
    DEV.launch(program("kernels").truncate, 1, narrow, coarse, wide, x.size)
    with np.errstate(over="ignore"):
        assert narrow.numpy().tobytes() == x.astype(np.float16).tobytes()
    assert coarse.numpy().tobytes() == x.astype(ml_dtypes.bfloat16).tobytes()
    assert (wide.numpy() == narrow.numpy()).all()
    DEV.launch(lambda tensor: tensor.get_value(7), 1, narrow)


def test_a_template_takes_a_struct_and_a_half():
    z, tiling = DEV.empty(4, np.int16), np.array((10, 2.0), "i4,f4")
    task = DEV.launch(program("kernels")["ramp<int16_t, 4>"], 1, z, tiling, 3)
    assert (z.numpy().tolist(), task.name) == ([13, 15, 17, 19], "ramp<int16_t, 4>")


def test_blocks_wait_for_each_other():
    z = DEV.empty(40, np.int32)
    DEV.launch(program("kernels").rotate, 5, z, DEV.empty(40, np.int32))
    assert z.numpy()[::8].tolist() == [3, 4, 0, 1, 2]


@pytest.mark.parametrize(
    ("which", "kind", "marker", "words"),
    [
        (0, "wrong-memory", "load", "not in device memory"),
        (1, "read-after-write", "race", "SetFlag<HardEvent::MTE2_V>"),
        (2, "out-of-bounds", "overrun", "buffer `queue`"),
        (3, "queue-misuse", "destructor", "~Holder()"),
        (4, "deadlock", "alone", "waits for block 0"),
        (5, "assertion", "assertion", "does not hold: in block 1"),
        (6, "wrong-core", "cube", "cube"),
    ],
)
def test_a_finding_names_its_line_and_leaves_the_kernel_usable(which, kind, marker, words):
    x = DEV.tensor(np.ones(64, np.float32))
    error = fault(DEV, program("kernels").mistake, x, which, blocks=2)
    assert (error.kind, error.lines[-1]) == (kind, (str(FOLDER / "kernels.asc"), line_of("kernels", marker)))
    assert words in str(error)
    assert DEV.launch(program("kernels").mistake, 2, x, -1).cycles > 0


def test_printing(capfd):
    DEV.launch(program("kernels").mistake, 1, DEV.tensor(np.arange(64, dtype=np.float32)), 7)
    heading = "DumpTensor: desc=7, data_type=float32, position=UB, dump_size=2"
    assert capfd.readouterr().out == f"{heading}\n[0.000000, 1.000000]\n1.5 4\n"


def test_wrong_arguments_and_names():
    kernels, x = program("kernels"), DEV.tensor(np.ones(64, np.float32))
    for arguments, words in [
        ((x,), "passes 1 arguments"), ((x.view(np.int32), 0), "points to float32"), ((3, 0), "`x` is a pointer"),
        ((x, 2**31), "cannot hold"), ((x, x), "cannot take a tensor"),
    ]:  # fmt: skip
        assert words in str(fault(DEV, kernels.mistake, *arguments))
    assert "rotate" in kernels and not hasattr(kernels, "absent")
    with pytest.raises(sim.SimError, match="is a template"):
        kernels["ramp"]


def test_the_manual_lists_the_calls_of_the_headers_and_each_has_a_twin():
    texts, page = headers(), (ROOT / "docs/ascendc.md").read_text("utf-8")
    rows = re.findall(r"^\| [^|]+ \| `(\w+)\.h` \| (.*) \|$", page, re.M)
    assert {header: set(names.split(", ")) for header, names in rows} == {
        header: calls_in(text) for header, text in texts.items() if calls_in(text)
    }
    twins = re.findall(r'"((?:kernel|micro|own)\.[\w.]+)"', "".join(texts.values()).replace('" "', ""))
    assert len(twins) > 200 and all(callable(marshalling._named(twin)) for twin in twins)


def test_a_pool_lies_at_the_position_in_its_type(tmp_path):
    source = tmp_path / "pools.asc"
    source.write_text("""#include "kernel_operator.h"
using namespace AscendC;
template <TPosition position>
__aicore__ void CopyThroughPool(__gm__ float* y, __gm__ float* x)
{
    TPipe pipe;
    TBufPool<position> pool;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBufPool(pool, 256);
    pool.InitBuffer(buffer, 256);
    GlobalTensor<float> from, to;
    from.SetGlobalBuffer(x), to.SetGlobalBuffer(y);
    DataCopy(buffer.Get<float>(), from, 64);
    PipeBarrier<PIPE_ALL>();
    DataCopy(to, buffer.Get<float>(), 64);
}
__global__ __vector__ void in_ub(__gm__ float* y, __gm__ float* x) { CopyThroughPool<TPosition::VECCALC>(y, x); }
__global__ __vector__ void in_l1(__gm__ float* y, __gm__ float* x) { CopyThroughPool<TPosition::A1>(y, x); }
""")
    dev = sim.Device("Ascend910B4")
    pools, x = ascendc.compile(source, soc="Ascend910B4"), np.arange(64, dtype=np.float32)
    dev.launch(pools.in_ub, 1, y := dev.empty(64, np.float32), dev.tensor(x))
    assert y.numpy().tolist() == x.tolist()
    with pytest.raises(sim.SimError, match="L1"):
        dev.launch(pools.in_l1, 1, y, dev.tensor(x))
