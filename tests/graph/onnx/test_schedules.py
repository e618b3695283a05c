"""Nodes whose values come from the reference, and whose time from a schedule."""

from pathlib import Path

import numpy as np
import pytest
from support.graph import A2, A5, P3, model, node

import ascend_sim as sim
from ascend_sim.analysis import replay
from ascend_sim.profiling.reading.profiler_csv import read_rows


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def picks(*shape):
    return np.zeros(shape, np.int64)


def session(op_type, inputs, constants=(), outputs="y", soc=A2, **attributes):
    feeds = {f"x{at}": x for at, x in enumerate(inputs)}
    fixed = {f"c{at}": x for at, x in enumerate(constants)}
    nodes = [node(op_type, ",".join([*feeds, *fixed]), outputs, **attributes)]
    return sim.InferenceSession(model(nodes, feeds, outputs, fixed), soc), feeds


def main_task(profile):
    (task,) = (task for task in profile.tasks if task.name == "n_y")
    return task


def estimated(*args, **keywords):
    made, feeds = session(*args, **keywords)
    return main_task(made.estimate({name: x.shape for name, x in feeds.items()}))


IMAGE, TWICE = ones(1, 3, 6, 6), [np.float32([]), np.float32([1, 1, 2, 2])]
NODES = [
    ("Resize", [IMAGE], TWICE, {"mode": "linear"}),
    ("RoiAlign", [IMAGE, ones(2, 4), picks(2)], [], {}),
    ("MaxPool", [IMAGE], [], {"kernel_shape": [2, 2], "outputs": "y,at"}),
    ("LRN", [IMAGE], [], {"size": 3}),
    ("Cos", [IMAGE], [], {}),
    ("TopK", [ones(3, 50)], [np.int64([7])], {"outputs": "y,at"}),
    ("ArgMin", [IMAGE], [], {"axis": 1}),
    ("CumSum", [IMAGE], [np.int64(2)], {}),
    ("Trilu", [IMAGE], [], {}),
    ("OneHot", [picks(5)], [np.int64(4), np.float32([0, 1])], {}),
    ("GatherElements", [ones(9, 4), picks(2, 4)], [], {}),
    ("GatherND", [IMAGE, picks(5, 2)], [], {}),
    ("ScatterND", [IMAGE, picks(1, 3), ones(1, 6)], [], {}),
    ("GRU", [ones(5, 2, 3)], [ones(1, 12, 3), ones(1, 12, 4)], {"hidden_size": 4}),
]


@pytest.mark.parametrize(("op_type", "inputs", "constants", "keywords"), NODES, ids=[each[0] for each in NODES])
@pytest.mark.parametrize("soc", [P3, A5])
def test_a_run_and_an_estimate_have_the_same_tile_task(soc, op_type, inputs, constants, keywords):
    made, feeds = session(op_type, inputs, constants, soc=soc, **keywords)
    made.run(None, feeds)
    task = main_task(made.last_profile)
    assert task.fidelity == "tile"
    assert task.duration_us == estimated(op_type, inputs, constants, soc=soc, **keywords).duration_us


@pytest.mark.parametrize(
    ("op_type", "constants", "keywords"), [("CumSum", [np.int64(1)], {}), ("Resize", TWICE, {"mode": "cubic"})]
)
def test_an_export_has_the_attributes_that_replay_needs(tmp_path, op_type, constants, keywords):
    made, feeds = session(op_type, [ones(1, 64, 64, 64)], constants, **keywords)
    profile = made.estimate({name: x.shape for name, x in feeds.items()})
    profile.export(tmp_path)
    (row,) = (row for row in read_rows(tmp_path / "kernel_details.csv") if row.name == "n_y")
    (result,) = replay.replay(sim.Device(A2), [row])
    assert result.prediction.predicted_us == pytest.approx(main_task(profile).duration_us, rel=0.2)


def test_a_resize_of_the_channels_has_no_schedule():
    assert estimated("Resize", [IMAGE], [np.float32([]), np.float32([1, 2, 1, 1])]).fidelity == "reference"


def test_a_concat_of_one_tensor_is_no_reference_task():
    made, _ = session("Concat", [IMAGE], axis=0)
    assert all(task.fidelity != "reference" for task in made.estimate({"x0": IMAGE.shape}).tasks)


def test_gather_elements_goes_over_its_indices_for_each_slice_of_a_large_input():
    def cycles(length):
        return estimated("GatherElements", [ones(length, 64), picks(500, 64)], soc="Ascend310B1").cycles

    # An access and three divisions for each slice, and two accesses to move. 1.28 MB are 7 slices of 3/4 of UB.
    access, division = map(sim.Device("Ascend310B1").chip.timing, ("scalar_access", "scalar_division"))
    for length, slices in (100, 1), (10_000, 7):
        assert cycles(length) == pytest.approx(32_000 * (slices * (access + 3 * division) + 2 * access), rel=0.05)


@pytest.mark.parametrize("soc", [A2, A5])
@pytest.mark.parametrize(
    ("op_type", "update", "keywords"),
    [("ScatterND", [picks(1, 1), ones(1, 1024)], {}), ("ScatterElements", [picks(1, 5), ones(1, 5)], {"axis": 1})],
)
def test_a_small_scatter_copies_its_large_input_on_all_cores(soc, op_type, update, keywords):
    x, chip = np.broadcast_to(np.float32(0), (8192, 1024)), sim.Device(soc).chip
    task = estimated(op_type, [x, *update], soc=soc, **keywords)
    assert task.block_dim > 0.9 * chip.vector_cores
    assert min(task.read_bytes, task.written_bytes) > 0.99 * 2 * x.size


def test_cores_share_a_long_row_only_where_they_have_sort32():
    def short_and_long(soc):
        return [estimated("TopK", [ones(1, length)], [np.int64([10])], "y,at", soc) for length in (4096, 20 * 4096)]

    short, long = short_and_long(P3)
    assert (short.block_dim, long.block_dim) == (1, 1) and long.cycles > 15 * short.cycles
    short, long = short_and_long(A2)
    assert (short.block_dim, long.block_dim) == (1, 20) and long.cycles < 2 * short.cycles


def test_suppression_takes_longer_for_each_box_that_it_keeps():
    def cycles(most):
        made, _ = session("NonMaxSuppression", [ones(1, 200, 4), ones(1, 1, 200)], [np.int64([most])])
        apart = np.arange(200, dtype="f")[None, :, None] + np.float32([0, 0, 0.5, 0.5])
        assert len(made.run(None, {"x0": apart, "x1": ones(1, 1, 200)})[0]) == most
        assert main_task(made.last_profile).fidelity == "tile"
        return main_task(made.last_profile).cycles

    assert cycles(200) > 10 * cycles(10)


def test_an_aicpu_sort_pays_for_each_comparison():
    task = estimated("TopK", [ones(4, 1000, dtype=np.float64)], [np.int64([7])], "y,at")
    chip = sim.Device(A2).chip
    assert (task.engine, task.fidelity) == ("AI_CPU", "reference")
    assert task.duration_us == pytest.approx(chip.timing("aicpu_launch_us") + 4 * 3 * chip.timing("aicpu_visit_ns"))


def test_usual_networks_spend_little_time_at_reference_fidelity(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "bench")
    import reference_share as bench
    import silicon_decoders as decoders
    from networks import transformers

    models = {
        "YOLO": bench.MODELS["YOLOv5s with its head"](), "ViT": transformers.vit(384, 1, 16, (1, 3, 224, 224)),
        "encoder": transformers.whisper_encoder(384, 1, (1, 80, 3000)), "Whisper": bench.whisper_decoder(layers=1),
        "LSTM": bench.lstm(layers=1),
        "decoder": decoders.build(decoders.Decoder(1, 256, 512, 4, 2), decoders.Step(1, 1, 64)),
    }  # fmt: skip
    assert [each for each in bench.shares(models, (P3,)) if each.share >= bench.MAX_SHARE] == []
    (unmodelled,) = bench.shares({"Det": fixed_determinant()}, (P3,))
    assert unmodelled.share > 0.5


def fixed_determinant():
    proto = model([node("Det", "x", "y")], {"x": ones(4, 4)}, "y")
    for dim in proto.graph.input[0].type.tensor_type.shape.dim:
        dim.dim_value = 4
    return proto
