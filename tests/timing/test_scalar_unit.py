"""The scalar unit's cycles are a count of each kind of work, times its constant."""

import numpy as np
import pytest
from support.kernel import A2, REGISTERS, flag

import ascend_sim as sim
from ascend_sim import chips, kernel, library, micro
from ascend_sim.runtime.context import context_of

KINDS = ("issue", "flag", "queue", "function", "access", "operation", "routine", "matmul_step")
TILES = 10


def chip_with(soc, **constants):
    return chips.find(soc).with_timing({name: chips.Constant(value, "assumed") for name, value in constants.items()})


def counts(function, soc=A2, sizes=(64 * TILES,), dtype=np.float32, threads=1, **options):
    """How much there is of each kind of work: time one launch's tapes with only that kind costing a cycle."""
    dev, taped = sim.Device(soc, threads=threads), []
    context_of(dev).on_tapes = taped.append
    dev.launch(function, threads, *(dev.tensor(np.zeros(size, dtype)) for size in sizes), check=False, **options)
    priced = {kind: chip_with(soc, **{f"scalar_{each}": int(each == kind) for each in KINDS}) for kind in KINDS}
    found = {kind: taped[0].timing(chip)[0].pipe_cycles["S"] for kind, chip in priced.items()}
    return {kind: count for kind, count in found.items() if count}


def through_a_queue(x):
    pipe, queue = kernel.TPipe(), kernel.TQue("VECIN")
    pipe.init_buffer(queue, 1, 256)
    for tile in range(TILES):
        kernel.data_copy(buffer := queue.alloc_tensor(np.float32), x[64 * tile :], 64)
        queue.en_que(buffer)
        buffer = queue.de_que()
        kernel.abs(buffer, buffer, 64)
        queue.free_tensor(buffer)


@pytest.mark.parametrize(("threads", "record"), [(1, True), (1, False), (2, True)])
def test_a_tile_through_a_queue_takes_four_queue_calls_and_their_flags(threads, record):
    shared, options = {"flag": 4 * TILES, "queue": 4 * TILES}, {"threads": threads, "record": record}
    assert counts(through_a_queue, **options) == shared | {"issue": 2 * TILES}
    assert counts(through_a_queue, REGISTERS, **options) == shared | {"issue": TILES, "function": TILES}


def test_accesses_and_declared_arithmetic_are_counted_apart():
    def run(x):
        buffer = kernel.alloc(np.float32, 8)
        for index in range(3):
            buffer.set_value(index, x.get_value(index))
            kernel.scalar_operations(5)
        flag("S_V")

    assert counts(run) == {"access": 6, "operation": 15, "flag": 2}


def test_a_routine_is_set_up_once_however_many_calls_it_makes():
    def run(x):
        library.gelu(kernel.alloc(np.float32, 64), kernel.alloc(np.float32, 64), 64)

    found = counts(run)
    assert found["routine"] == 1 and found["issue"] > 1


@pytest.mark.parametrize(("template", "constant", "times"), [("MDL", True, 1), ("MDL", False, 2), ("NORM", False, 3)])
def test_matmul_pays_for_each_base_block(template, constant, times):
    types, options = [library.MatmulType(np.float16)] * 3, library.MatmulTilingOptions(fix_split=(16, 16, 16))
    tiling = library.get_matmul_tiling(chips.find(A2), (32, 32, 32), *types, options=options)

    @kernel.cube
    def run(c, a, b):
        product = library.Matmul(*types, config=library.MatmulConfig(template, has_constant_tiling=constant))
        product.init(tiling)
        product.set_tensor_a(a)
        product.set_tensor_b(b)
        product.iterate_all(c)

    assert counts(run, sizes=(1024,) * 3, dtype=np.float16)["matmul_step"] == 8 * times


def test_slow_queue_calls_bound_a_kernel_of_small_tiles():
    dev = sim.Device(chip_with(A2, scalar_queue=1000))
    task = dev.launch(through_a_queue, 1, dev.tensor(np.zeros(64 * TILES, np.float32)), check=False)
    assert task.bound == "S" and task.cycles == pytest.approx(4000 * TILES, rel=0.01)


def test_only_a_cold_launch_fetches_its_code():
    def extra_us(l2):
        slow, fast = (sim.Device(chip_with(A2, kernel_start_us=2 * on, cold_start_us=5 * on)) for on in (1, 0))
        return slow.launch(lambda: None, 1, l2=l2).duration_us - fast.launch(lambda: None, 1, l2=l2).duration_us

    assert (extra_us("warm"), extra_us("cold")) == pytest.approx((2, 7))


def test_a_queued_vector_function_hides_its_start():
    def run(calls):
        buffer = kernel.alloc(np.float32, 640)
        for _ in range(calls):
            kernel.abs(buffer, buffer, 640)
            kernel.pipe_barrier("V")

    slow, fast = (sim.Device(chip_with(REGISTERS, function_start=start)) for start in (100, 0))
    assert slow.launch(run, 1, 5, check=False).cycles - fast.launch(run, 1, 5, check=False).cycles == 100


@micro.vector_function
def row_sums(dst, src, rows, registers):
    value, total = micro.RegTensor(np.float32), micro.RegTensor(np.float32)
    for row in range(rows):
        micro.duplicate(total, 0)
        for at in range(0, 64 * registers, 64):
            mask = micro.update_mask(np.float32, 64 * registers - at)
            micro.load_align(value, src[at:])
            micro.add(total, total, value, mask)
        micro.store_align(dst[64 * row :], total, mask)


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize(("registers", "is_loop"), [(1, False), (2, True), (3, True)])
def test_the_loops_of_a_vector_function_start_an_interval_apart(registers, is_loop, record):
    def run(rows):
        row_sums(kernel.alloc(np.float32, 4096), kernel.alloc(np.float32, 256), rows, registers)

    dev = sim.Device(chip_with(REGISTERS, loop_interval=50))
    few, many = (dev.launch(run, 1, rows, check=False, record=record).cycles for rows in (10, 30))
    assert many - few == 20 * 50 if is_loop else many - few < 20 * 5


def test_a_950_fills_from_a_tensor_without_the_scalar_unit():
    def run(y, x):
        src, dst = kernel.alloc(np.float32, 8), kernel.alloc(np.float32, 104)
        kernel.data_copy(src, x, 8)
        flag("MTE2_V")
        kernel.duplicate(dst, 0, 104)
        kernel.duplicate(dst, src, 100)
        flag("V_MTE3")
        kernel.data_copy(y, dst, 104)

    dev = sim.Device(chip_with(REGISTERS, scalar_access=10_000))
    y, x = dev.empty((104,), np.float32), dev.tensor(np.arange(3, 11, dtype=np.float32))
    assert dev.launch(run, 1, y, x).cycles < 10_000
    assert y.numpy().tolist() == [3] * 100 + [0] * 4
    old = sim.Device(A2)
    with pytest.raises(sim.KernelError, match="only on a 950"):
        old.launch(run, 1, old.empty((104,), np.float32), old.tensor(x.numpy()))
