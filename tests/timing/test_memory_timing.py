"""The L2 and DRAM timing of a user's kernel, and the timeline of a launch."""

import dataclasses
import inspect

import numpy as np
import pytest
from support.kernel import device, flag

import ascend_sim as sim
from ascend_sim import chips, kernel
from ascend_sim.runtime.context import context_of

TILE, L2_BYTES = 16384, 1 << 22
CHIP = dataclasses.replace(device().chip, l2_bytes=L2_BYTES, vector_cores=16)
DRAM_RATE = CHIP.dram_gbps * 1e3 / CHIP.mhz * CHIP.timing("dram_efficiency")


def launch(body, size, blocks=16, threads=1, chip=CHIP, **options):
    """The task of `body(buffer, x)` for `size` bytes."""
    dev = sim.Device(chip, threads=threads)
    x = dev.tensor(np.zeros(size, np.uint8))
    return dev.launch(lambda x: body(kernel.alloc(np.uint8, 2 * TILE), x), blocks, x, check=False, **options)


def own_tiles(x):
    return [x[at:] for at in range(kernel.get_block_idx() * TILE, x.size, kernel.get_block_num() * TILE)]


def read(buffer, x, passes=1):
    for tile in passes * own_tiles(x):
        kernel.data_copy(buffer, tile, TILE)


def write(buffer, x):
    for tile in own_tiles(x):
        kernel.data_copy(tile, buffer, TILE)


def test_a_miss_adds_its_latency():
    cold, warm = (launch(lambda b, x: kernel.data_copy(b, x, 32), 32, 1, l2=l2) for l2 in ("cold", "warm"))
    assert cold.cycles - warm.cycles == CHIP.timing("dram_latency")
    assert (cold.bound, cold.read_bytes, cold.dram_bytes, warm.dram_bytes) == ("launch", 32, 32, 0)


def test_cores_share_dram_and_l2():
    size, chip = 1 << 24, device().chip
    cold, warm = (launch(read, size, 32, chip=chip, l2=l2) for l2 in ("cold", "warm"))
    assert cold.cycles == pytest.approx(size * (1 + CHIP.timing("dram_copy_bytes") / TILE) / DRAM_RATE, rel=0.05)
    l2_rate = chip.l2_gbps * 1e3 / chip.mhz * chip.timing("l2_read_efficiency")
    assert warm.cycles == pytest.approx(size / l2_rate, rel=0.06)
    assert (cold.bound, warm.bound) == ("DRAM", "L2")


def test_a_core_gets_the_bandwidth_that_the_others_leave():
    def only_the_first(buffer, x):
        for at in range(0, 0 if kernel.get_block_idx() else x.size, TILE):
            kernel.data_copy(buffer, x[at:], TILE)

    assert launch(only_the_first, 1 << 20).cycles == launch(only_the_first, 1 << 20, blocks=1).cycles


@pytest.mark.parametrize(("size", "from_dram"), [(L2_BYTES, 1), (2 * L2_BYTES, 3)])
def test_reading_again_hits_only_if_all_fits(size, from_dram):
    task = launch(lambda b, x: read(b, x, passes=3), size)
    assert (task.read_bytes, task.dram_bytes) == (3 * size, from_dram * size)


def test_what_one_core_has_read_is_there_for_the_others():
    def everything(buffer, x):
        for at in range(0, x.size, TILE):
            kernel.data_copy(buffer, x[at:], TILE)

    assert launch(everything, 1 << 20).dram_bytes == 1 << 20


@pytest.mark.parametrize("size", [L2_BYTES // 2, 3 * L2_BYTES])
def test_writes_reach_dram_only_when_they_are_pushed_out(size):
    task = launch(write, size)
    assert (task.written_bytes, task.dram_bytes) == (size, max(size - L2_BYTES, 0))


def test_reads_and_writes_draw_on_one_budget():
    def both(buffer, x):
        x.set_l2_cache_hint("DISABLE")
        for source, target in zip(own_tiles(x[: x.size // 2]), own_tiles(x[x.size // 2 :]), strict=True):
            kernel.data_copy(buffer, source, TILE)
            kernel.data_copy(target, buffer[TILE:], TILE)

    size = 1 << 23
    least = size * (1 + CHIP.timing("dram_turnaround") / 2) / DRAM_RATE
    assert least < launch(both, size).cycles < 1.2 * least


@pytest.mark.parametrize(
    ("hints", "passes_from_dram"),
    [
        ([("DISABLE",)], 3),
        ([(kernel.CacheMode.CACHE_MODE_DISABLE, "read")], 2),
        ([("DISABLE", kernel.CacheRwMode.WRITE)], 2),
        ([("DISABLE",), ("NORMAL",)], 1),
    ],
)
def test_the_hint_takes_a_tensor_past_l2(hints, passes_from_dram):
    def body(buffer, x):
        for hint in hints:
            x.set_l2_cache_hint(*hint)
        read(buffer, x, passes=2)
        write(buffer, x)

    assert launch(body, 1 << 20).dram_bytes == passes_from_dram << 20


def test_bad_hints_and_states_are_refused():
    with pytest.raises(sim.KernelError, match="'OFF' is not a CacheMode"):
        launch(lambda b, x: x.set_l2_cache_hint("OFF"), 32)
    with pytest.raises(sim.SimError, match='"cold" or "warm"'):
        launch(read, TILE, l2="hot")


def test_a_chip_may_have_no_l2_but_not_a_rate_of_zero():
    task = launch(lambda b, x: read(b, x, passes=2), 1 << 18, chip=dataclasses.replace(CHIP, l2_bytes=0))
    assert task.dram_bytes == task.read_bytes
    stopped = CHIP.family.timing | {"dram_efficiency": chips.Constant(0, "assumed")}
    with pytest.raises(sim.SimError, match="positive dram rate"):
        sim.Device(dataclasses.replace(CHIP, family=dataclasses.replace(CHIP.family, timing=stopped)))


def test_bursts_cost_whole_requests_and_more_if_misaligned():
    def cycles(length, offset):
        bursts = kernel.DataCopyExtParams(32, length, 1024 - length)
        return launch(lambda b, x: kernel.data_copy_pad(b, x[offset:], bursts), 1 << 16, 1, l2="warm").cycles

    assert cycles(32, 0) == cycles(128, 0) < cycles(130, 0) == cycles(256, 0) < cycles(384, 0) < cycles(256, 2)


def test_cores_that_read_the_same_bytes_at_once_get_in_each_others_way():
    def everything(shift):
        def body(buffer, x):
            for step in range(64):
                kernel.data_copy(buffer, x[(step + shift * kernel.get_block_idx()) % 64 * TILE :], TILE)

        return launch(body, 64 * TILE, l2="warm").cycles

    assert everything(0) > 1.3 * everything(4)


def test_views_of_one_tensor_share_its_lines():
    def run(first, second):
        buffer = kernel.alloc(np.uint8, TILE)
        kernel.data_copy(buffer, first[TILE:], TILE)
        kernel.data_copy(buffer, second, TILE)

    x = device().tensor(np.zeros(2 * TILE, np.uint8))
    assert device().launch(run, 1, x, x[TILE:], check=False).dram_bytes == TILE


@pytest.mark.parametrize("l2", ["cold", "warm"])
def test_times_depend_on_neither_threads_nor_recording(l2):
    def body(buffer, x):
        read(buffer, x, passes=2)
        write(buffer, x)

    ways = [{"threads": 1}, {"threads": 3}, {"threads": 3, "record": False}]
    first, *others = (launch(body, 2 * L2_BYTES, 37, l2=l2, **way) for way in ways)
    assert others == [first, first]


def test_a_launch_can_be_timed_again_for_other_constants():
    slower = CHIP.family.timing | {"dram_efficiency": chips.Constant(0.4, "assumed")}
    changed, dev, taped = (
        dataclasses.replace(CHIP, family=dataclasses.replace(CHIP.family, timing=slower)),
        sim.Device(CHIP),
        [],
    )
    context_of(dev).on_tapes = taped.append
    task = dev.launch(lambda x: read(kernel.alloc(np.uint8, TILE), x), 16, dev.empty(1 << 20, np.uint8), check=False)
    assert task.cycles < taped[0].timing(changed)[0].cycles == launch(read, 1 << 20, chip=changed).cycles


def load_and_double(x):
    buffer = kernel.alloc(np.float32, 1024)
    kernel.data_copy(buffer, x, 1024)
    flag("MTE2_V")
    kernel.muls(buffer, buffer, 2, 1024)


def test_the_timeline_says_what_waited_and_on_which_line():
    dev = sim.Device(dataclasses.replace(CHIP, vector_cores=2))
    x = dev.tensor(np.ones(1024, np.float32))
    with dev.profile():
        task = dev.launch(load_and_double, 3, x)
    plain = dev.launch(load_and_double, 3, x)
    assert plain == task and plain.timeline is None and task.operations == 3 * 1024

    copy, double, drain = (span for span in task.timeline.spans if span.block == 0)
    assert [(s.pipe, s.command) for s in (copy, double, drain)] == [("MTE2", "copy"), ("V", "vector"), ("S", "wait")]
    issued = 2 * CHIP.timing("scalar_issue") + 2 * CHIP.timing("scalar_flag")
    assert (copy.wait, double.start, double.wait) == (0, copy.end, copy.end - issued)
    first_line = inspect.getsourcelines(load_and_double)[1]
    assert [task.timeline.lines[span.site] for span in (copy, double)] == [(__file__, first_line + n) for n in (2, 4)]
    assert len({span.core for span in task.timeline.spans}) == 2
    assert task.cycles == np.ceil(max(span.end for span in task.timeline.spans))


def test_the_timeline_is_bounded(monkeypatch):
    monkeypatch.setattr("ascend_sim.timing.tapes._MAX_SPANS", 6)
    with device().profile():
        x = device().tensor(np.zeros(20 * TILE, np.uint8))
        task = device().launch(lambda x: read(kernel.alloc(np.uint8, TILE), x), 2, x, check=False)
    assert (len(task.timeline.spans), task.timeline.left_out) == (6, 2 * (10 + 1) - 6)
