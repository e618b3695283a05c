"""The forms in which profiles show convolutions and products."""

import pytest
from support.replay import record, text_of, written

import ascend_sim as sim
from ascend_sim.analysis import replay
from ascend_sim.analysis.replay.formulas import FORMULAS
from ascend_sim.profiling.reading.profiler_csv import read_rows

EDGE = sim.Device("Ascend310B4")
IMAGE = "1,4,40,40,16"


def prepared(folder, op_type, inputs, outputs, layouts="NC1HWC0;FRACTAL_Z", dtype="FLOAT16", **more):
    formats = layouts, more.pop("layout", "NC1HWC0")
    row = record(op_type, inputs, outputs, dtype, core="AI_CORE", formats=formats, **more)
    (found,) = read_rows(written(folder, text_of([row])))
    return replay.prepare(EDGE, found.call)


def task(*arguments, **options):
    (launcher,) = prepared(*arguments, **options).executor.launchers
    return launcher


@pytest.mark.parametrize(
    ("row", "sizes"),
    [
        (("Conv2D", f"{IMAGE};36,1,16,16", IMAGE), (4, 1600, 16, 9 * 16)),
        (("DepthwiseConv2D", f"{IMAGE};4,5,5,1,16,16", IMAGE, "NC1HWC0;C1HWNCoC0"), (4, 1600, 16, 25 * 16)),
        # 7 groups of 24 channels, merged in pairs
        (("Conv2D", "1,11,8,8,16;108,3,16,16", "1,11,8,8,16"), (4, 64, 48, 9 * 48)),
        (("Conv2D", "1,1,64,64,4;13,4,16,16", "1,4,32,32,16", "NC1HWC0_C04;FRACTAL_Z_C04"), (1, 1024, 64, 49 * 4)),
        (("Conv2D", f"{IMAGE};36,8,16,16", "1,8,20,20,16"), (1, 400, 128, 9 * 64)),
        # The weights of these two are those of the forward convolution, from 64 channels to 128.
        (("Conv2DTranspose", "1,8,20,20,16;16,8,16,16", IMAGE), (1, 1600, 64, 4 * 128)),
        (("Conv2DBackpropInput", "4;36,8,16,16;1,8,20,20,16", IMAGE, "ND;FRACTAL_Z;NC1HWC0"), (1, 1600, 64, 9 * 128)),
        (("Conv2D", "1,24,8,8;48,12,3,3", "1,48,8,8", "NCHW;NCHW"), (1, 64, 48, 9 * 32)),
    ],
)
def test_the_weights_give_the_groups_and_the_kernel(tmp_path, row, sizes):
    layout = "NCHW" if row[-1] == "NCHW;NCHW" else "NC1HWC0"
    assert task(tmp_path, *row, layout=layout).schedule[:4] == sizes


def test_a_convolution_along_one_axis_has_all_its_taps_there(tmp_path):
    launcher = task(tmp_path, "Conv2D", "1,4,1,515,16;16,1,16,16", "1,4,1,512,16")
    assert (launcher.inputs[1].shape[2:], launcher.attributes["strides"]) == ((1, 4), [1, 1])


def test_a_convolution_with_aipp_reads_the_raw_image(tmp_path):
    row = "Conv2D", "1,64,64,3;9,2,16,16", "1,2,32,32,16", "NHWC;FRACTAL_Z", "UINT8;FLOAT16"
    schedule = task(tmp_path, *row, result="FLOAT16").schedule
    assert (schedule.a_bytes, schedule.k, schedule.format.element_bytes) == (64 * 64 * 3, 9 * 16, 2)


def test_fused_operators_take_vector_work_unless_fixpipe_applies_them(tmp_path):
    def busy(fused):
        launcher = task(tmp_path, "Conv2D", f"{IMAGE};4,4,16,16", IMAGE, attributes=f"fused={fused}")
        return launcher.cost.pipe_cycles.get("V", 0)

    repeats = 64 * 40 * 40 / 128
    assert busy("Relu") == 0 and repeats <= busy("Mul") == busy("Unheard") < busy("Sigmoid+Mul") - 3 * repeats


def test_a_residual_is_read(tmp_path):
    layouts = "NC1HWC0;FRACTAL_Z;ND;NC1HWC0"
    plain = task(tmp_path, "Conv2D", f"{IMAGE};4,4,16,16", IMAGE)
    added = task(tmp_path, "Conv2D", f"{IMAGE};4,4,16,16;64;{IMAGE}", IMAGE, layouts)
    assert added.cost.demand.read_bytes - plain.cost.demand.read_bytes == 64 * 40 * 40 * 2


def test_a_gradient_is_not_taken_for_a_residual(tmp_path):
    row = "Conv2DBackpropInput", f"4;36,4,16,16;{IMAGE}", IMAGE, "ND;FRACTAL_Z;NC1HWC0"
    assert task(tmp_path, *row).cost.demand.read_bytes == 2 * (64 * 40 * 40 + 9 * 64 * 64)


def test_a_fully_connection_takes_images_and_a_convolutions_weights(tmp_path):
    row = "FullyConnection", "8,32,7,7,16;1568,64,16,16", "8,64,1,1,16"
    assert task(tmp_path, *row).schedule[:4] == (1, 8, 1024, 512 * 49)


def test_each_operand_of_a_product_has_its_own_layout(tmp_path):
    plain, blocked = (
        task(tmp_path, "MatMulV2", f"1,1024;{weights}", "1,4096", f"ND;{layout}", layout="ND")
        for weights, layout in (("1024,4096", "ND"), ("256,64,16,16", "FRACTAL_NZ"))
    )
    assert [each.schedule.nd2nz(EDGE.chip) for each in (plain, blocked)] == [(True, True), (True, False)]
    assert plain.cost.cycles > blocked.cost.cycles


@pytest.mark.parametrize("weights", ["0,4,16,16", "3,0,16,16", "7,5,3"])
def test_odd_weights_get_a_time_or_a_reason(tmp_path, weights):
    found = prepared(tmp_path, "Conv2D", f"{IMAGE};{weights}", IMAGE)
    assert found.executor or "not those of a Conv2D" in found.reason


def test_the_vector_unit_reorders_a_plain_operand_where_there_is_no_nd2nz(tmp_path):
    def busy(left, layout):
        row = record(
            "MatMulV2", f"{left};128,4,16,16", "4096,64", core="AI_CORE", formats=(f"{layout};FRACTAL_NZ", "ND")
        )
        (found,) = read_rows(written(tmp_path, text_of([row])))
        return replay.prepare(sim.Device("Ascend310P3"), found.call).executor.launchers[0].cost.pipe_cycles["V"]

    repeats = 4096 * 2048 / 128 / 8
    assert busy("4096,2048", "ND") - busy("128,256,16,16", "FRACTAL_NZ") == pytest.approx(repeats, rel=0.3)


def test_any_formula_can_be_fused_behind_a_convolution_which_may_be_listed_too(tmp_path):
    def predicted(fused):
        found = prepared(tmp_path, "Conv2D", f"{IMAGE};36,4,16,16", IMAGE, attributes=f"fused={fused}")
        return replay.predict(found).predicted_us

    assert [name for name in FORMULAS if not predicted(f"Sigmoid+{name}")] == []
    assert predicted("Conv,Relu") == predicted("Relu")


def test_a_row_of_the_random_number_unit_is_not_taken_for_the_aicpus(tmp_path):
    (row,) = read_rows(written(tmp_path, text_of([record("DSARandomNormal", "1", "2048", "FLOAT", core="DSA_SQE")])))
    assert "DSA" in replay.prepare(sim.Device("Ascend910B3"), row.call).reason
