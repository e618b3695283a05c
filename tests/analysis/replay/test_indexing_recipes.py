"""Rows of gathers, scatters, sorts, pools, Resize and recurrent layers, in the forms that profiles have."""

import numpy as np
import pytest
from support.graph import model, node
from support.replay import record, text_of, written

import ascend_sim as sim
from ascend_sim import chips
from ascend_sim.analysis import replay
from ascend_sim.profiling.reading.profiler_csv import read_rows

A2, BLOCKED = sim.Device("Ascend910B2"), ("NC1HWC0", "NC1HWC0")
H, I32, I64 = "FLOAT16", "INT32", "INT64"


def row(op_type, inputs, outputs, *dtypes, **more):
    return record(op_type, inputs, outputs, ";".join(dtypes) or H, **more)


ROWS = [
    row("MaxPoolV3", "1,4,40,40,16", "1,4,20,20,16", formats=BLOCKED),
    row("AvgPoolV2", "1,4,35,35,16", "1,4,35,35,16", formats=BLOCKED),
    row("AdaptiveAvgPool3d", "2,1,14,14,64", "2,1,7,7,64"),
    row("MaxPoolGradWithArgmaxV1", "2,4,9,9,16;2,4,4,4,16;2,4,9,2,16", "2,4,9,9,16", H, H, "UINT16", formats=BLOCKED),
    row("AvgPoolV2Grad", "4;2,64,7,7", "2,64,14,14", I32, H, result=H),
    row("UpsampleBilinear2d", "1,64,20,20", "1,64,40,40"),
    row("ResizeNearestNeighborV2Grad", "1,64,40,40;2", "1,64,20,20", H, I32),
    row("GridSample", "2,20,20,32;2,50,4,2", "2,32,50,4"),
    row("ROIAlign", "1,16,50,50,16;100,5", "100,16,7,7,16", formats=("NC1HWC0;ND", "NC1HWC0")),
    row("GatherV3", "5000,128;12;1", "12,128", H, I64, I64),
    row("GatherNd", "50,60,8;30,2", "30,8", H, I32),
    row("EmbeddingBag", "5000,64;300;10", "10,64", H, I64, I64),
    row("Index", "500,8,64;1;3;40;40", "40,64", H, I64, I64, I64, I64),
    row("GatherElementsV2", "64,1000;64,10", "64,10", H, I32),
    row("NLLLoss", "64,1000;64;1000", "1;1", H, I64, H),
    row("RepeatInterleave", "30,4,128;1", "30,8,128", H, I64),
    row("ScatterNdUpdate", "4,500,128;4,2;4,128", "4,500,128", H, I64, H),
    row("ScatterUpdate", "500;20;20", "500", I32, I64, I32),
    row("InplaceIndexAdd", "500,64;20;20,64", "500,64", H, I32, H),
    row("EmbeddingDenseGradV2", "4,32,64;128;128", "5000,64", H, I32, I32),
    row("UnsortedSegmentSum", "128,64;128;1", "5000,64", H, I32, I32),
    row("IndexPutV2", "500,64;20,64;1;2;20", "500,64", H, H, I64, I64, I64),
    row("ScatterElementsV2", "64,1000;64,10;64,10", "64,1000", H, I64, H),
    row("Tril", "4,64,64", "4,64,64"),
    row("MaskedSelectV3", "64,100;64,100", "6400", H, "BOOL"),
    row("NonZero", "64,100", "2,6400", "BOOL", result=I64),
    row("OneHot", "64;1;1;1", "64,128", I32),
    row("Range", "1;1;1", "4096", I64),
    row("DSAGenBitMask", "1;1", "4096", I64, H, result="UINT8"),
    row("ArgMaxV2", "12,32000;1", "12", H, I64, result=I32),
    row("Cumsum", "12,32000;1", "12,32000", H, I64),
    row("TopKV2", "12,32000;1", "12,50;12,50", H, I32),
    row("Sort", "12,32000", "12,32000;12,32000"),
    row("UniqueWithCountsAndSorting", "900", "900;900;900"),
    row("NonMaxSuppressionV6", "1,900,4;1,3,900", "300,3", result=I32),
    row("DynamicRNN", "20,2,64;192,512;512", "20,2,128;20,2,128"),
    row("DynamicGRUV2", "20,4,1,16,16;4,24,16,16", "20,8,1,16,16", formats=("FRACTAL_NZ", "FRACTAL_NZ")),
]  # fmt: skip


def predictions(folder, records, device=A2):
    rows = read_rows(written(folder, text_of(records)))
    return [replay.predict(replay.prepare(device, each.call)) for each in rows]


@pytest.mark.parametrize("soc", ["Ascend310P3", "Ascend910B2", "Ascend950PR_9589"])
def test_each_form_has_a_schedule(tmp_path, soc):
    found = predictions(tmp_path, ROWS, sim.Device(soc))
    assert [given[1] for given, each in zip(ROWS, found, strict=True) if each.fidelity != "tile"] == []


def test_the_rows_above_cover_every_recipe():
    table = chips.read_table("indexing_operators.csv", "ascend_sim.analysis.replay")
    assert {replay.operators.find(each[1]).recipe for each in ROWS} == {each["recipe"] for each in table} - {"stream"}


@pytest.mark.parametrize(
    ("given", "op_type", "shapes", "constants", "attributes"),
    [
        (row("GatherElements", "90,4;9,4", "9,4", H, I64), "GatherElements", [(90, 4)], [np.zeros((9, 4), "q")], {}),
        (row("Cumsum", "9,700;1", "9,700", H, I64), "CumSum", [(9, 700)], [np.int64(1)], {}),
        (row("ResizeBilinearV2", "1,40,9,9;2", "1,40,18,18", H, I32), "Resize", [(1, 40, 9, 9)],
         [np.float32([]), np.float32([1, 1, 2, 2])], {"mode": "linear"}),
    ],
)  # fmt: skip
def test_a_row_has_the_schedule_of_its_node(tmp_path, given, op_type, shapes, constants, attributes):
    feeds, fixed = {"x": np.ones(shapes[0], "e")}, {f"c{at}": each for at, each in enumerate(constants)}
    proto = model([node(op_type, ",".join(["x", *fixed]), "y", **attributes)], feeds, "y", fixed)
    (task,) = (t for t in sim.InferenceSession(proto, A2.chip).estimate({"x": shapes[0]}).tasks if t.name == "n_y")
    (found,) = read_rows(written(tmp_path, text_of([given])))
    (launcher,) = replay.prepare(A2, found.call).executor.launchers
    own = launcher.cost.uncached
    assert (own.block_dim, own.read_bytes, own.written_bytes) == (task.block_dim, task.read_bytes, task.written_bytes)


def test_the_aicpu_moves_only_the_elements_that_it_picks(tmp_path):
    def rows(length):
        yield row("Index", f"{length},64;1;2;20", "20,64", H, I64, I64, I64, core="AI_CPU")
        yield row("IndexPut", f"{length},64;20,64;1;20", f"{length},64", H, H, I64, I64, core="AI_CPU")
        yield row("ViewCopy", f"{length};2;2;1;30,11;2;2;1", f"{length}", *[H, I64, I64, I64] * 2, core="AI_CPU")

    assert predictions(tmp_path, list(rows(10**3))) == predictions(tmp_path, list(rows(10**6)))


def test_shapes_that_do_not_fit_the_type_are_timed_by_their_bytes(tmp_path):
    odd = [row(each[1], "7", "3,5,1") for each in ROWS] + [row(each[1], ";", ";") for each in ROWS]
    assert all(each.predicted_us or each.reason for each in predictions(tmp_path, odd))
