"""Cycles, derived term by term from the chips' constants."""

import math

import numpy as np
import pytest
from support.kernel import A2, REGISTERS, device, every_family, flag

from ascend_sim import kernel, micro

CHIP = device().chip
ISSUE, READ, WRITE, INTERVAL = map(CHIP.timing, ("scalar_issue", "read_latency", "write_latency", "copy_interval"))
READ_RATE, WRITE_RATE = (gibps * 2**30 / (CHIP.mhz * 1e6) for gibps in (CHIP.core_read_gibps, CHIP.core_write_gibps))
FILL_START, ADD_START, ADD_CYCLES = 24, 24, 1  # Duplicate takes one cycle a repeat too
QUEUE_DEPTH = 32


def timed(body, soc=A2, blocks=1, **options):
    """The task of `body(a, b, x)`, for two buffers and a global tensor that is in L2."""

    def run(x):
        body(kernel.alloc(np.float32, 20000), kernel.alloc(np.float32, 20000), x)

    x = device(soc).tensor(np.zeros(16384, np.float32))
    return device(soc).launch(run, blocks, x, check=False, l2="warm", **options)


def fill(tensor, repeats):
    kernel.duplicate(tensor, 0, 64 * repeats)


def test_one_instruction_on_each_pipe():
    assert timed(lambda a, b, x: fill(a, 100)).cycles == ISSUE + 100 + FILL_START
    assert timed(lambda a, b, x: kernel.add(a, b, b, 6400)).cycles == ISSUE + 100 * ADD_CYCLES + ADD_START
    ragged = ISSUE + 101 * ADD_CYCLES + CHIP.timing("partial_repeat") + ADD_START
    assert timed(lambda a, b, x: kernel.add(a, b, b, 6401)).cycles == ragged
    assert timed(lambda a, b, x: kernel.data_copy(a, x, 4096)).cycles == math.ceil(ISSUE + 16384 / READ_RATE + READ)
    assert timed(lambda a, b, x: kernel.data_copy(x, a, 4096)).cycles == math.ceil(ISSUE + 16384 / WRITE_RATE + WRITE)


def test_only_dependent_instructions_pay_the_start_again():
    assert timed(lambda a, b, x: (fill(a, 50), fill(b, 50))).cycles == ISSUE + 100 + FILL_START
    assert timed(lambda a, b, x: (fill(a, 50), fill(a, 50))).cycles == ISSUE + 2 * (50 + FILL_START)
    with_barrier = timed(lambda a, b, x: (fill(a, 50), kernel.pipe_barrier("V"), fill(b, 50)), auto_sync=False)
    assert with_barrier.cycles == ISSUE + 2 * (50 + FILL_START)


def test_pipes_overlap_unless_a_flag_joins_them():
    apart = timed(lambda a, b, x: (kernel.data_copy(a, x, 8), fill(b, 200)))
    assert apart.cycles == max(ISSUE + INTERVAL + READ, 2 * ISSUE + 200 + FILL_START)
    assert apart.pipe_cycles == {"S": 2 * ISSUE, "V": 200 + FILL_START, "MTE2": INTERVAL + READ, "MTE3": 0}
    joined = timed(lambda a, b, x: (kernel.data_copy(a, x, 8), flag("MTE2_V"), fill(b, 200)))
    assert joined.cycles == ISSUE + INTERVAL + READ + 200 + FILL_START


@pytest.mark.parametrize("lead", [-1, 0, 1])
@pytest.mark.parametrize("wait_first", [False, True])
def test_a_flag_delays_its_pipe_only_until_it_is_up(lead, wait_first):
    """V becomes free a cycle before the flag is set, in the same cycle, or a cycle after."""
    raised = ISSUE + INTERVAL + READ
    busy = int(raised - 2 * ISSUE + lead)

    def body(a, b, x):
        kernel.data_copy(a, x, 8)
        fill(b, busy)
        for step in (kernel.set_flag, kernel.wait_flag)[:: -1 if wait_first else 1]:
            step("MTE2_V")
        fill(a, 10)

    assert timed(body).cycles == raised + max(lead, 0) + 10 + FILL_START


@pytest.mark.parametrize("copies", [QUEUE_DEPTH, QUEUE_DEPTH + 8, QUEUE_DEPTH + 9, 100])
def test_a_full_queue_stalls_the_scalar_unit(copies):
    def body(a, b, x):
        for at in range(copies):
            kernel.data_copy(a[8 * at :], x, 8)
        for _ in range(5):
            fill(b, 256)

    room_for_the_last = ISSUE + (copies - 1 - QUEUE_DEPTH) * INTERVAL  # when the copy 32 before it starts
    first_fill = max(copies * ISSUE, room_for_the_last) + ISSUE
    assert first_fill > ISSUE * (copies + 1) or copies <= QUEUE_DEPTH + 8
    assert timed(body).cycles == first_fill + 5 * (256 + FILL_START)


@pytest.mark.parametrize(("blocks", "rounds"), [(1, 1), (40, 1), (41, 2), (80, 2), (81, 3)])
def test_blocks_beyond_the_cores_run_in_rounds(blocks, rounds):
    assert timed(lambda a, b, x: fill(a, 100), blocks=blocks).cycles == rounds * (ISSUE + 100 + FILL_START)


def test_the_next_block_goes_to_the_core_that_is_free_first():
    task = timed(lambda a, b, x: fill(a, 10 if kernel.get_block_idx() else 200), blocks=41)
    assert task.cycles == ISSUE + 200 + FILL_START


@pytest.mark.parametrize(
    "meet", [kernel.sync_all, lambda: (kernel.cross_core_set_flag(1, "V", 0), kernel.cross_core_wait_flag(0))]
)
def test_blocks_leave_a_barrier_after_the_slowest_arrives(meet):
    def body(a, b, x):
        fill(a, (200, 10)[kernel.get_block_idx()])
        meet()
        fill(b, (10, 100)[kernel.get_block_idx()])

    expected = (ISSUE + 200 + FILL_START) + CHIP.timing("sync_all") + (ISSUE + 100 + FILL_START)
    assert timed(body, blocks=2).cycles == expected


def test_the_system_counter_follows_the_scalar_unit():
    ticks = []

    def body(a, b, x):
        for _ in range(10):
            fill(a, 250)
        ticks.append(kernel.get_system_cycle())
        kernel.pipe_barrier("ALL")
        ticks.append(kernel.get_system_cycle())

    cycles = timed(body).cycles
    assert ticks == [int(each * 50 / CHIP.mhz) for each in (10 * ISSUE, cycles)]


@pytest.mark.parametrize(
    ("dst", "src1", "cycles_a_repeat"),
    [
        (0x20000, 0x10100, 1),
        (0x10000, 0x4000, 2),  # the sources are in the same groups
        (0x14100, 0x10000, 2),  # ... even if in different banks
        (0x4000, 0x10100, 1),
        (0x4020, 0x10100, 2),  # a write meets the next repeat's read in one bank
        (0x10100, 0x10100, 1),
    ],
)
def test_operands_conflict_in_the_banks_of_ub(dst, src1, cycles_a_repeat):
    def run():
        ub = kernel.alloc(np.float32, 0x24000 // 4)
        kernel.add(ub[dst // 4 :], ub, ub[src1 // 4 :], 4096)

    assert device().launch(run, 1, check=False).cycles == ISSUE + 64 * cycles_a_repeat + ADD_START


@pytest.mark.parametrize(
    ("soc", "stride", "cycles_a_repeat"),
    [(A2, 16, 8), (A2, 8, 4), (A2, 17, 1), (REGISTERS, 8, 8), (REGISTERS, 4, 4), (REGISTERS, 9, 1)],
)
def test_blocks_that_are_written_to_one_group_take_turns(soc, stride, cycles_a_repeat):
    def run(repeats):
        src, dst = kernel.alloc(np.float32, 16384), kernel.alloc(np.float32, 16384)
        kernel.abs(dst, src, mask=64, repeat=repeats, params=kernel.UnaryRepeatParams(stride, 1, 1, 8))

    short, long = (device(soc).launch(run, 1, repeats, check=False).cycles for repeats in (100, 200))
    loads = soc == REGISTERS and cycles_a_repeat > 1  # a store with a conflict keeps loads out of UB too
    assert 0 <= long - short - 100 * cycles_a_repeat <= 100 * loads


TILE, TILES = 4096, 8


def with_flags(y, x, buffers):
    tiles = [(kernel.alloc(np.float32, TILE), kernel.alloc(np.float32, TILE)) for _ in range(buffers)]
    for slot in range(buffers):
        kernel.set_flag("V_MTE2", slot); kernel.set_flag("MTE3_V", slot)  # fmt: skip
    for step in range(TILES):
        slot, at = step % buffers, (kernel.get_block_idx() * TILES + step) * TILE
        src, dst = tiles[slot]
        kernel.wait_flag("V_MTE2", slot)
        kernel.data_copy(src, x[at:], TILE)
        flag("MTE2_V", slot)
        kernel.wait_flag("MTE3_V", slot)
        kernel.muls(dst, src, 2, TILE)
        kernel.set_flag("V_MTE2", slot)
        flag("V_MTE3", slot)
        kernel.data_copy(y[at:], dst, TILE)
        kernel.set_flag("MTE3_V", slot)
    for slot in range(buffers):
        kernel.wait_flag("V_MTE2", slot); kernel.wait_flag("MTE3_V", slot)  # fmt: skip


def with_queues(y, x, buffers):
    pipe, inbox, outbox = kernel.TPipe(), kernel.TQue("VECIN"), kernel.TQue("VECOUT")
    pipe.init_buffer(inbox, buffers, 4 * TILE)
    pipe.init_buffer(outbox, buffers, 4 * TILE)
    for step in range(TILES):
        at = (kernel.get_block_idx() * TILES + step) * TILE
        src = inbox.alloc_tensor(np.float32)
        kernel.data_copy(src, x[at:], TILE)
        inbox.en_que(src)
        src, dst = inbox.de_que(), outbox.alloc_tensor(np.float32)
        kernel.muls(dst, src, 2, TILE)
        inbox.free_tensor(src)
        outbox.en_que(dst)
        dst = outbox.de_que()
        kernel.data_copy(y[at:], dst, TILE)
        outbox.free_tensor(dst)


@every_family
@pytest.mark.parametrize("all_cores", [False, True])
@pytest.mark.parametrize("run", [with_flags, with_queues])
def test_double_buffering_is_faster(soc, all_cores, run):
    dev = device(soc)
    blocks = dev.chip.vector_cores if all_cores else 1
    values, cycles = np.arange(blocks * TILES * TILE, dtype=np.float32), []
    for buffers in (1, 2):
        y = dev.empty(values.size, np.float32)
        cycles.append(dev.launch(run, blocks, y, dev.tensor(values), buffers).cycles)
        assert (y.numpy() == 2 * values).all()
    assert cycles[1] < cycles[0]


@micro.vector_function
def chains(call, count, length):
    """`count` independent chains, each of `length` dependent instructions."""
    mask, registers = micro.create_mask(np.float32), [micro.RegTensor(np.float32) for _ in range(count)]
    for _ in range(length):
        for register in registers:
            if call == "add":
                micro.add(register, register, register, mask)
            else:
                micro.reduce(register, register, mask, "MAX")


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize(
    ("call", "count", "cycles_a_step"),
    [
        ("add", 1, 7 - 4),  # a result is forwarded four cycles before its latency is over
        ("add", 6, 7 - 4),  # the two units fit six instructions into that time
        ("add", 16, 16 // 2),
        ("reduce", 20, 20),  # single issue
    ],
)
def test_the_scoreboard_issues_two_instructions_a_cycle(call, count, cycles_a_step, record):
    short, long = (
        timed(lambda *_, length=length: chains(call, count, length), REGISTERS, record=record).cycles
        for length in (20, 30)
    )
    assert long - short == 10 * cycles_a_step
