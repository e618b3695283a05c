"""Other spellings of a row get the prediction of its usual one."""

import pytest
from support.replay import record, text_of, written

import ascend_sim as sim
from ascend_sim import chips
from ascend_sim.analysis import replay
from ascend_sim.analysis.replay import operators
from ascend_sim.profiling.reading.profiler_csv import OperatorCall, TensorDesc, read_rows

A2 = sim.Device("Ascend910B2")


def call(op_type, *tensors, core="AI_VECTOR_CORE", dtype="float16"):
    described = tuple(TensorDesc(dtype, shape) for shape in tensors)
    return OperatorCall(op_type, core, described[:-1], described[-1:])


def predicted(row):
    return replay.predict(replay.prepare(A2, row))


@pytest.mark.parametrize(
    ("name", "usual"),
    [
        ("aclnnAdd", "Add"), ("CastF16F32Kernel", "Cast"), ("SplitF16Output3Kernel", "Split"),
        ("RmsNormOperation", "RmsNorm"), ("MatMulV2_ND_ND_FP16_FP16_false_true_all", "MatMul"),
        ("Mul_" + "0123456789abcdef" * 2 + "_high_performance_210", "Mul"),
    ],
)  # fmt: skip
def test_a_kernel_is_known_by_the_operator_in_its_name(name, usual):
    assert operators.find(name) == operators.find(usual) is not None


def test_an_operator_without_a_model_takes_the_nearest_and_says_so():
    near, usual = (predicted(call(name, *[(64, 512)] * 3)) for name in ("HardSwishGradV2", "SigmoidGrad"))
    assert near.predicted_us == usual.predicted_us and "SigmoidGrad" in near.note and usual.note is None
    for row in chips.read_table("nearest_operators.csv", "ascend_sim.analysis.replay"):
        assert operators.find(row["like"]).like == "", row


@pytest.mark.parametrize(
    ("odd", "usual"),
    [
        (call("Abs", (4096,), (4096,), core="AIV", dtype="int64"), call("Abs", (4096,), (4096,), dtype="int64")),
        (call("Relu", (2,) * 12, (2,) * 12), call("Relu", (64, 64), (64, 64))),
        (call("Roll", (9, 8192), (9, 8192), dtype="uint1"), call("Roll", (9, 1024), (9, 1024), dtype="int8")),
        (call("Roll", (9, 8192), (9, 8192), dtype="qint32"), call("Roll", (9, 8192), (9, 8192), dtype="int32")),
        (call("Assign", *[(512, 512)] * 3), call("Identity", *[(512, 512)] * 2)),
        (
            call("ViewCopy", (1 << 28,), (2,), (2,), (1,), (512, 512), (2,), (2,), (1,), (1 << 28,)),
            call("Identity", *[(512, 512)] * 2),
        ),
    ],
)
def test_an_odd_form_is_timed_as_the_usual_one(odd, usual):
    assert predicted(odd).predicted_us == pytest.approx(predicted(usual).predicted_us)


def test_an_output_of_unknown_size_leaves_the_inputs_to_predict_from(tmp_path):
    (row,) = read_rows(written(tmp_path, text_of([record("Relu", "64,64", "-1,2")])))
    assert predicted(row.call).predicted_us == predicted(call("Relu", (64, 64), (64, 64))).predicted_us


def test_chips_with_one_kind_of_core_may_still_list_vector_cores():
    vector, on_ai_core, mixed = (
        call("Add", (9,), (9,), core=core) for core in ("AI_VECTOR_CORE", "AI_CORE", "MIX_AIV")
    )
    files = [vector], [vector, on_ai_core], [vector, mixed], [call("Add", (9,), (9,), dtype="bfloat16")]
    for soc, expected in (("Ascend310B4", [True, True, False, False]), ("Ascend310P3", [False, True, False, False])):
        assert [replay.could_be_from(chips.find(soc), calls) for calls in files] == expected


def test_atb_gives_a_blocked_matrix_with_its_rows_whole():
    def product(op_type, *shapes):
        x, w, y = (TensorDesc("float16", shape, "FRACTAL_NZ") for shape in shapes)
        return predicted(OperatorCall(op_type, "AI_CORE", (x, w), (y,))).predicted_us

    usual = product("MatMul", (16, 2, 16, 16), (16, 64, 16, 16), (64, 2, 16, 16))
    assert product("PpMatMulF16NzKernel", (1, 16, 32, 16), (1, 16, 1024, 16), (1, 64, 32, 16)) == usual is not None


@pytest.mark.parametrize(("op_type", "share"), [("AutomaticBufferFusionOp", 1), ("NLLLoss", 0)])
def test_a_fused_reduction_reads_all_its_input_and_a_loss_only_its_targets(op_type, share):
    (task,) = replay.prepare(A2, call(op_type, (256, 8192), (256,), (256,))).executor.launchers
    assert task.cost.demand.read_bytes / (256 * 8192 * 2) == pytest.approx(share, abs=0.05)
