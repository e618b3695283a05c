"""The cube's cycles."""

import dataclasses

import numpy as np
import pytest
from support.ops import SOCS, device

import ascend_sim as sim
from ascend_sim import chips, dtypes, kernel
from ascend_sim.launch import plan
from ascend_sim.ops import cube
from ascend_sim.ops.cube import program, tiling
from ascend_sim.ops.cube.formats import format_of
from ascend_sim.runtime.device import allocate
from ascend_sim.timing.task_timing import Misses


def planned(dev, operator, *shapes, dtype=np.float16, **options):
    """Build the task without running it."""
    ex = sim.Executor(dev)
    operator(*(allocate(dev, shape, dtype) for shape in shapes), executor=ex, **options)
    return ex.launchers[0]


def product_cost(dev, m, n, k, **options):
    return planned(dev, cube.matmul, (m, k), (k, n), **options).cost


def timed_with(family, **constants):
    chip = chips.find(SOCS[family])
    return sim.Device(chip.with_timing({k: chip.family.timing[k]._replace(value=v) for k, v in constants.items()}))


def changed(family, **fields):
    return sim.Device(dataclasses.replace(chips.find(SOCS[family]), **fields))


@kernel.cube
def by_hand(c, a, b):
    """One product of 16 x 16 matrices, each step after the last."""
    in_l1 = [kernel.alloc(np.float16, 256, position="A1") for _ in range(2)]
    left, right = (kernel.alloc(np.float16, 256, position=position) for position in ("A2", "B2"))
    sums = kernel.alloc(np.float32, 256, position="CO1")
    for tile, source in zip(in_l1, (a, b), strict=True):
        kernel.data_copy(tile, source, kernel.Nd2NzParams(1, 16, 16, 0, 16, 16, 1, 0))
    hand_over("MTE2_MTE1")
    for tile, source in zip((left, right), in_l1, strict=True):
        kernel.load_data(tile, source, kernel.LoadData2DParams(repeat_times=1, src_stride=1))
    hand_over("MTE1_M")
    kernel.mmad(sums, left, right, kernel.MmadParams(16, 16, 16))
    hand_over("M_FIX")
    kernel.fixpipe(c, sums, kernel.FixpipeParamsV220(16, 16, 16, 16, quant_pre="F322F16"))


def hand_over(event):
    kernel.set_flag(event, 0)
    kernel.wait_flag(event, 0)


def test_a_built_in_product_keeps_the_pipes_as_busy_as_the_same_kernel_written_by_hand():
    dev = device("910B")
    with dev.profile() as profile:
        dev.launch(by_hand, 1, *(dev.tensor(np.ones(256, np.float16)) for _ in range(3)))
    (own,), cost = profile.tasks, product_cost(dev, 16, 16, 16)
    built_in = cost.demand.timing(dev.chip, Misses(1024, 0))
    for pipe in ("MTE2", "MTE1", "M", "FIX"):
        assert built_in.pipe_cycles[pipe] == pytest.approx(own.pipe_cycles[pipe], rel=0.05), pipe
    assert (built_in.block_dim, built_in.cycles) == (1, pytest.approx(own.cycles, rel=0.05))


@pytest.mark.parametrize("family", ["310P", "910B", "950"])
@pytest.mark.parametrize("sizes", [(8192, 2048, 256), (1024, 1024, 8192), (16, 16384, 1024), (40000, 48, 80)])
def test_extrapolated_loops_take_about_as_long_as_all_their_trips(family, sizes, monkeypatch):
    chip, schedule = (dev := device(family)).chip, planned(dev, cube.matmul, sizes[::2], sizes[:0:-1]).schedule
    tiles, cold = tiling.choose(chip, schedule, 0, 0), Misses(schedule.a_bytes + schedule.b_bytes, 0)
    short = program.record(chip, schedule, tiles)
    monkeypatch.setattr(program, "loop", lambda trips, sample: plan.loop(trips, sample=trips))
    whole = program.record(chip, schedule, tiles)
    assert short.read_bytes == whole.read_bytes
    assert short.timing(chip, cold).cycles == pytest.approx(whole.timing(chip, cold).cycles, rel=0.03)


@pytest.mark.parametrize("family", SOCS)
def test_a_tape_does_not_grow_with_the_product(family):
    chip, form = device(family).chip, format_of(device(family).chip, dtypes.FLOAT16)

    def tape_bytes(side):
        schedule = cube.CubeSchedule(1, side, side, side, form, 2 * side**2, 2 * side**2, 2)
        return len(program.record(chip, schedule, tiling.choose(chip, schedule, 0, 0)).tapes[0])

    assert tape_bytes(1 << 20) < 2 * tape_bytes(1 << 14)


@pytest.mark.parametrize("family", SOCS)
def test_any_shape_fits_the_instructions_and_none_beats_the_peak(family):
    """Long rows, no depth, large strides and small memories all strain some instruction's fields."""
    small = {"l1_bytes": 65536, "l0a_bytes": 8192, "l0b_bytes": 8192, "l0c_bytes": 8192, "ub_bytes": 32768}
    for dev in (device(family), changed(family, **small)):
        launchers = [
            planned(dev, cube.matmul, (3, 100_001), (100_001, 5)),
            planned(dev, cube.matmul, (7, 70_001), (7, 70_003), transpose_a=True),
            planned(dev, cube.matmul, (5, 33, 0), (5, 0, 17)),
            planned(dev, cube.conv, (1, 3, 9000), (20, 3, 600), window=cube.Window(strides=(100,))),
            planned(dev, cube.conv, (2, 40, 9, 9, 2), (300, 40, 3, 3, 2)),
        ]
        for launcher in launchers:
            cost = launcher.schedule.cost(dev, extra_read_bytes=1 << 20, vector_cycles=5000)
            assert cost.cycles > max(cost.uncached.operations / 2 / 4096 / dev.chip.cube_cores, 5000)


def test_the_cube_has_a_launch_cost_of_its_own():
    dev = device("910B")
    cost, constant = product_cost(dev, 16, 16, 16), dev.chip.timing
    launch_us = constant("launch_us") + constant("launch_us_per_block") + constant("cube_launch_us")
    assert cost.duration_us == pytest.approx(launch_us + cost.cycles / dev.chip.mhz)


@pytest.mark.parametrize(("family", "least", "most"), [("910B", 1.2, 4), ("310P", 0.9, 1.1)])
def test_unaligned_rows_slow_a_cube_that_reads_plain_matrices(family, least, most):
    aligned, ragged = (product_cost(device(family), 1024, n, 4096).cycles for n in (1024, 1023))
    assert least < ragged / aligned < most


def test_short_pieces_of_rows_waste_dram():
    dev, x = device("910B"), (1, 8192)
    along_k = planned(dev, cube.matmul, x, (1024, 8192), transpose_b=True).cost
    assert product_cost(dev, 1, 1024, 8192).cycles > 1.3 * along_k.cycles


def test_operands_in_l2_are_read_sooner():
    cost = product_cost(device("910B"), 1, 4096, 4096)
    warm = cost.demand.timing(cost.chip, Misses(0, 0))
    assert (cost.uncached.bound, warm.dram_bytes) == ("DRAM", 0) and warm.cycles < 0.6 * cost.cycles


def test_ragged_edges_take_whole_fractals():
    dev = changed("950", cube_cores=1)
    busy = [product_cost(dev, *sizes).pipe_cycles["M"] for sizes in ((49, 49, 1009), (65, 64, 1024))]
    assert all(cycles >= fractals for cycles, fractals in zip(busy, (4 * 4 * 64, 5 * 4 * 64), strict=True))


@pytest.mark.parametrize("family", SOCS)
def test_a_large_product_is_bound_by_the_cube_and_a_thin_one_by_dram(family):
    dev = device(family)
    chip, large, thin = dev.chip, product_cost(dev, 4096, 4096, 4096), product_cost(dev, 1, 16384, 4096)
    dram_rate = chip.dram_gbps * 1e3 * chip.timing("dram_efficiency") / chip.mhz
    least = 4096**3 / 4096 / chip.cube_cores
    operand = 4096 * 4096 * 2
    if family == "310P":  # B does not stay in L2, and comes again for each 256 rows of A
        least = operand * 16 / dram_rate
    if family == "310B":  # its small L2 keeps a part of one operand at a time, and the other comes again for each
        least = operand * operand / (chip.l2_bytes * chip.timing("cube_l2_share")) / dram_rate
    assert 1 < large.cycles / least < 1.5
    assert 1 < thin.cycles / (16384 * 4096 * 2 / dram_rate) < 1.5
    assert all(max(cost.pipe_cycles.values()) < cost.cycles for cost in (large, thin))
    assert ("FIX" in large.pipe_cycles) != ("MTE3" in large.pipe_cycles) == (family in ("910", "310P"))


@pytest.mark.parametrize(("family", "hf32", "rate"), [("910B", False, 1024), ("950", False, 256), ("950", True, 2048)])
def test_float32_has_its_own_rates(family, hf32, rate):
    dev = device(family)
    cost = planned(dev, cube.conv, (8, 512, 32, 32), (512, 512, 1, 1), dtype=np.float32, hf32=hf32).cost
    assert cost.pipe_cycles["M"] * cost.block_dim == pytest.approx(8 * 1024 * 512 * 512 / rate, rel=0.12)


@pytest.mark.parametrize(
    "fewer", [{"cube_cores": 6}, {"l0c_bytes": 4096}, {"l2_gbps": 500}, {"dram_gbps": 100}, {"l0a_bytes": 2048}]
)
def test_a_lesser_chip_is_slower(fewer):
    sizes = 2048, 2048, 2048
    assert product_cost(changed("910B", **fewer), *sizes).cycles > 1.2 * product_cost(device("910B"), *sizes).cycles


@pytest.mark.parametrize("family", ["310P", "910B"])
def test_an_epilogue_hides_behind_the_cube_until_it_is_the_slower(family):
    dev = timed_with(family, epilogue_stall_share=0, epilogue_efficiency=1)
    launcher = planned(dev, cube.matmul, (4096, 1024), (1024, 4096))
    cost, alone = launcher.schedule.cost, launcher.cost.cycles
    assert cost(dev) == launcher.cost
    assert alone < cost(dev, vector_cycles=alone // 4).cycles < 1.1 * alone
    assert 3 * alone < cost(dev, vector_cycles=3 * alone).cycles < 3.5 * alone
    assert cost(dev, extra_read_bytes=1 << 30).duration_us > 2**30 / dev.chip.dram_gbps / 1e3


@pytest.mark.parametrize(("efficiency", "cycles"), [(1, 20_000), (0.5, 40_000)])
def test_a_wholly_stalled_epilogue_adds_its_cycles(efficiency, cycles):
    dev = timed_with("310B", epilogue_stall_share=1, epilogue_efficiency=efficiency)
    launcher = planned(dev, cube.matmul, (512, 1024), (1024, 512))
    added = launcher.schedule.cost(dev, vector_cycles=20_000).cycles - launcher.cost.cycles
    assert added == pytest.approx(cycles, rel=0.2)


@pytest.mark.parametrize(("side", "stride", "exposed"), [(1, 1, 0), (3, 1, 0.4), (3, 2, 0.8)])
def test_only_a_convolution_with_windows_stalls_on_its_copies(side, stride, exposed):
    shapes, window = ((1, 128, 160, 160), (128, 128, side, side)), cube.Window(strides=(stride, stride))
    free, stalled = (
        planned(timed_with("310B", window_stall_share=share), cube.conv, *shapes, window=window).cost
        for share in (0, 0.4)
    )
    shorter = min(free.pipe_cycles["MTE2"], free.pipe_cycles["M"])
    assert stalled.cycles - free.cycles == pytest.approx(exposed * shorter, rel=0.15)


def test_the_copies_of_weights_do_not_stall():
    shapes = (1, 512, 7, 7), (512, 512, 3, 3)  # the image is a hundredth of the bytes
    free, stalled = (planned(timed_with("310B", window_stall_share=s), cube.conv, *shapes).cost for s in (0, 1))
    assert 0 < stalled.cycles - free.cycles < 0.02 * free.pipe_cycles["M"]


@pytest.mark.parametrize(("mhz", "launch_us"), [(500, 2.5), (1000, 1.5)])
def test_a_part_of_the_launch_follows_the_clock(mhz, launch_us):
    chip = timed_with("310B", launch_us=0.5, launch_cycles=1000, launch_us_per_block=0, cube_launch_us=0).chip
    cost = product_cost(sim.Device(dataclasses.replace(chip, mhz=mhz)), 16, 16, 16)
    assert cost.duration_us - cost.cycles / mhz == pytest.approx(launch_us)


@pytest.mark.parametrize(("channels", "stalls"), [(16, False), (64, True)])
def test_a_loop_over_groups_has_its_own_stalls(channels, stalls):
    shapes = (1, channels, 80, 80), (channels, 1, 3, 3)
    free, stalled = (
        planned(timed_with("310B", group_stall_share=share), cube.conv, *shapes, groups=channels).cost.cycles
        for share in (0, 1)
    )
    assert stalled > 1.3 * free if stalls else stalled == free


@pytest.mark.parametrize(("family", "images", "cores"), [("910B", 32, 16), ("910B", 8, 24), ("310P", 5, 5)])
def test_a_convolution_cuts_its_batch_into_equal_parts_first(family, images, cores):
    dev = changed(family, cube_cores=24 if family == "910B" else 8)
    assert planned(dev, cube.conv, (images, 256, 98, 98), (256, 256, 3, 3)).cost.block_dim == cores


def test_a_tile_stays_inside_one_image():
    dev = device("310B")
    schedule = planned(dev, cube.conv, (32, 512, 7, 7), (512, 512, 1, 1)).schedule
    assert tiling.choose(dev.chip, schedule, 0, 0).rows <= 64 and schedule.stripes(48) == 2 * 32


@pytest.mark.parametrize(("family", "rows", "m"), [("310P", 50, 8 * 64), ("310P", 48, 8 * 48), ("910B", 50, 8 * 50)])
def test_fractals_pad_each_matrix_of_a_stack(family, rows, m):
    assert planned(device(family), cube.matmul, (8, rows, 64), (64, 64)).schedule.m == m


@pytest.mark.parametrize(("family", "stride", "passes"), [("310P", 2, 4), ("310P", 1, 0), ("310B", 2, 0)])
def test_the_older_chips_spread_a_transposed_convolutions_input_on_the_vector_unit(family, stride, passes):
    shapes, window = ((1, 128, 8, 8), (128, 64, 2, 2)), cube.Window(strides=(stride, stride))
    assert planned(device(family), cube.conv_transpose, *shapes, window=window).schedule.vector_passes == passes


def test_a_depthwise_convolution_is_bound_by_its_3d_loads():
    cost = planned(device("310B"), cube.conv, (1, 16, 166, 166), (16, 1, 7, 7), groups=16).cost
    assert cost.pipe_cycles["MTE1"] == pytest.approx(2 * 49 * 160 * 160 / 16, rel=0.1)
    assert cost.pipe_cycles["MTE1"] > cost.pipe_cycles["M"]


def test_dilated_windows_reach_more_rows():
    shapes, dev = ((1, 64, 65, 65), (64, 64, 3, 3)), device("310P")
    assert planned(dev, cube.conv, *shapes, window=cube.Window(dilations=(6, 6))).schedule.gather.halo == 12 * 65


def test_a_depthwise_convolution_fills_fractals_with_sixteen_channels():
    dev, x = device("310P"), (4, 64, 32, 32)
    depthwise = planned(dev, cube.conv, x, (64, 1, 3, 3), groups=64)
    assert depthwise.schedule[:4] == (4, 4 * 912, 16, 9 * 16)
    assert cube.window_sum_cost(dev, dtypes.FLOAT16, x, (3, 3), (4, 64, 30, 30)) == depthwise.cost


@pytest.mark.parametrize(("family", "combine"), [("310P", max), ("910B", sum), ("310B", sum), ("910", sum)])
@pytest.mark.parametrize("side", [32, 1024])
def test_only_on_a_310p_the_launch_of_an_int8_product_overlaps_its_work(family, combine, side):
    dev = device(family)
    operands = (side, side), (side, side)
    cost = planned(dev, cube.quantised_matmul, *operands, dtype=np.int8, quantisation=cube.Quantisation()).cost
    constant = dev.chip.timing
    launch_us = constant("launch_us") + constant("launch_us_per_block") * cost.block_dim + constant("cube_launch_us")
    launch_us += constant("launch_cycles") / dev.chip.mhz
    assert cost.duration_us == pytest.approx(combine([launch_us, cost.cycles / dev.chip.mhz]))
