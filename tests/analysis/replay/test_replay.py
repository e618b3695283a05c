"""Rows become the tasks that our own operators would make."""

import dataclasses
import random

import numpy as np
import pytest
from support.replay import record, text_of, written

import ascend_sim as sim
from ascend_sim import chips
from ascend_sim.analysis import replay
from ascend_sim.analysis.replay import attribute_inference
from ascend_sim.ops import cube, layout, pooling
from ascend_sim.ops.common import placement
from ascend_sim.ops.reductions.reduce import reduce
from ascend_sim.ops.reductions.softmax import softmax
from ascend_sim.profiling.reading.profiler_csv import OperatorCall, TensorDesc, read_rows

A2 = sim.Device("Ascend910B2")
NZ, BLOCKED = ("FRACTAL_NZ", "FRACTAL_NZ"), ("NC1HWC0;FRACTAL_Z", "NC1HWC0")


def predictions(folder, records, device=A2, **options):
    return [each.prediction for each in replay.replay(device, read_rows(written(folder, text_of(records))), **options)]


def cycles(folder, row):
    (found,) = read_rows(written(folder, text_of([row])))
    return [launcher.cost.cycles for launcher in replay.prepare(A2, found.call).executor.launchers]


def half(*shape):
    return A2.empty(shape, np.float16)


@pytest.mark.parametrize(
    ("row", "operator"),
    [
        (
            record("BiasAdd", "8,64,32,32;64", "8,64,32,32"),
            lambda **at: sim.ops.add(half(8, 64, 32, 32), half(64, 1, 1), **at),
        ),
        (record("Cast", "999,77", "999,77", result="FLOAT"), lambda **at: sim.ops.cast(half(999, 77), "float32", **at)),
        (
            record("ReduceSumD", "40,300,64", "40,64"),
            lambda **at: reduce("ReduceSum", half(40, 300, 64), axes=[1], **at),
        ),
        (
            record("Transpose", "9,200,64", "64,9,200"),
            lambda **at: layout.transpose(half(9, 200, 64), perm=(2, 0, 1), **at),
        ),
        (
            record("ConcatD", "500,3;500,5", "500,8"),
            lambda **at: layout.concat(half(500, 3), half(500, 5), axis=1, **at),
        ),
        (
            record("MatMulV2", "128,512;1024,512", "128,1024", core="AI_CORE"),
            lambda **at: cube.matmul(half(128, 512), half(1024, 512), transpose_b=True, **at),
        ),
        (
            record("Conv2D", "8,4,56,56,16;36,8,16,16", "8,8,28,28,16", core="AI_CORE", formats=BLOCKED),
            lambda **at: cube.conv(
                half(8, 64, 56, 56), half(128, 64, 3, 3), window=cube.Window((2, 2), pads=[1] * 4), **at
            ),
        ),
        (
            record("Conv2D", "8,4,56,56,16;36,1,16,16", "8,4,56,56,16", core="AI_CORE", formats=BLOCKED),
            lambda **at: cube.conv(
                half(8, 64, 56, 56), half(64, 1, 3, 3), window=cube.Window(pads=[1] * 4), groups=64, **at
            ),
        ),
        (
            record("MaxPoolV3", "8,4,55,55,16", "8,4,27,27,16", formats=("NC1HWC0", "NC1HWC0")),
            lambda **at: pooling.max_pool(half(8, 64, 55, 55), kernel_shape=(3, 3), window=cube.Window((2, 2)), **at),
        ),
        (
            record("TransData", "8,3,50,50", "8,1,50,50,16", formats=("NCHW", "NC1HWC0")),
            lambda **at: layout.to_format(half(8, 3, 50, 50), "NC1HWC0", **at),
        ),
    ],
)
def test_a_row_has_the_cycles_of_our_operator(tmp_path, row, operator):
    executor = sim.Executor(A2)
    operator(executor=executor)
    expected = [each.cost.cycles for each in executor.launchers if each.op_type != "TransData" or row[1] == "TransData"]
    assert cycles(tmp_path, row) == expected


def test_a_product_of_stored_fractals_is_a_little_faster_than_one_of_plain_matrices(tmp_path):
    (blocked,) = cycles(
        tmp_path, record("MatMulV2", "32,8,16,16;32,64,16,16", "64,8,16,16", core="AI_CORE", formats=NZ)
    )
    (plain,) = cycles(tmp_path, record("MatMulV2", "128,512;1024,512", "128,1024", core="AI_CORE"))
    assert 0.75 * plain < blocked < plain


def test_what_the_shapes_say():
    assert attribute_inference.reduced_axes((32, 32, 7), (32,)) == [1, 2]
    assert attribute_inference.permutation((2, 7, 64, 64), (2, 7, 64, 64)) == [0, 1, 3, 2]
    assert attribute_inference.transposes((96, 32), (96, 48), (32, 48)) == (True, False)
    assert attribute_inference.window((224, 224), (11, 11), (55, 55)).strides == [4, 4]
    assert attribute_inference.with_rank((8,), (8, 25)) == (8, 1)


def test_every_type_that_our_operators_map_to_has_a_model():
    mapped = {row["vendor_op"] for row in placement.rows()}
    assert not [
        name for name in mapped | {"AutomaticBufferFusionOp", "DepthwiseConv2D"} if not replay.operator_class(name)
    ]
    assert [replay.operator_class(name) for name in ("GeLU", "ReduceMaxD", "MatMulV3", "ReLUV2", "Mystery")] == [
        "element-wise", "reduction", "matmul", "element-wise", None,
    ]  # fmt: skip


@pytest.mark.parametrize("soc", ["Ascend910A", "Ascend310B1", "Ascend910B2", "Ascend950PR_9589"])
def test_every_formula_compiles_to_instructions(soc):
    device, x = sim.Device(soc), TensorDesc("float16", (64, 256))
    for row in chips.read_table("operators.csv", "ascend_sim.analysis.replay"):
        if row["recipe"] == "formula" and row["argument"] not in ("Where", "MaskedFill", "Xor"):
            count = 1 if row["argument"] in ("Exp", "Log") else 4 if row["argument"] == "BatchNormalization" else 2
            call = OperatorCall(row["op_types"].split()[0], "AI_VECTOR_CORE", (x,) * count, (x,))
            assert replay.predict(replay.prepare(device, call)).fidelity == "instruction", row


def test_no_shapes_can_crash_a_recipe():
    rng, types = random.Random(0), ("float16", "float32", "int64", "int8", "bool", "bfloat16", "int4", "complex64")
    forms = ("ND", "ND", "NC1HWC0", "FRACTAL_Z", "FRACTAL_NZ", "NHWC")

    def some(least):
        shapes = [tuple(rng.choices((0, 1, 2, 16, 33), (1, 9, 9, 9, 9), k=rng.randrange(6))) for _ in range(2)]
        return tuple(
            TensorDesc(rng.choice(types), rng.choice(shapes), rng.choice(forms)) for _ in range(rng.randint(least, 3))
        )

    for row in chips.read_table("operators.csv", "ascend_sim.analysis.replay") * 4:
        call = OperatorCall(row["op_types"].split()[0], rng.choice(("", "AI_CORE", "AI_CPU")), some(0), some(0))
        found = replay.predict(replay.prepare(A2, call))
        assert found.reason or found.predicted_us > 0, call


def test_a_row_pays_for_one_launch(tmp_path):
    row = record("ReduceSum", "64,50,64,50", "50,50", "FLOAT", l2="cold", attributes="axes=0,2")
    parts, (found,) = cycles(tmp_path, row), predictions(tmp_path, [row])
    launch_us = A2.chip.timing("launch_us") + A2.chip.timing("launch_us_per_block") * A2.chip.vector_cores
    setup_us = A2.chip.timing("tiling_us") + A2.chip.timing("rows_setup_us")
    assert len(parts) > 1 and found.predicted_us <= sum(parts) / A2.chip.mhz + launch_us + setup_us + 1e-9


def test_the_state_of_l2_counts(tmp_path):
    rows = [record("MatMul", "16,2048;2048,8192", "16,8192", core="AI_CORE", l2=state) for state in ("warm", "cold")]
    warm, cold = predictions(tmp_path, rows)
    assert warm.predicted_us < cold.predicted_us


def test_only_a_kernel_for_dynamic_shapes_has_a_setup():
    timing = dict(A2.chip.family.timing)
    timing["transpose_setup_us"] = timing["transpose_setup_us"]._replace(value=A2.chip.timing("transpose_setup_us") + 5)
    slower = dataclasses.replace(A2.chip, family=dataclasses.replace(A2.chip.family, timing=timing))
    for is_static, added in ((False, 5), (True, 0)):
        call = OperatorCall(
            "Transpose", "", (TensorDesc("float16", (99, 7)),), (TensorDesc("float16", (7, 99)),), is_static=is_static
        )
        prepared = replay.prepare(A2, call)
        difference = replay.predict(prepared, slower).predicted_us - replay.predict(prepared).predicted_us
        assert difference == pytest.approx(added)


@pytest.mark.parametrize(
    ("op_type", "dtype", "inputs", "output", "constant", "trips"),
    [
        ("SwiGlu", "float32", [(9600, 202)], (9600, 101), "row_loop_cycles", 9600),
        ("SwiGlu", "float32", [(9600, 256)], (9600, 128), "row_loop_cycles", 0),
        ("Add", "float32", [(9600, 101), (101,)], (9600, 101), "row_loop_cycles", 9600),
        ("Add", "float32", [(9600, 128), (128,)], (9600, 128), "row_loop_cycles", 0),
        ("Maximum", "int64", [(9600, 128), (9600, 128)], (9600, 128), "wide_integer_cycles", 9600 * 128),
    ],
)
def test_the_cores_share_the_scalar_loops_of_such_a_kernel(op_type, dtype, inputs, output, constant, trips):
    slower = A2.chip.with_timing({constant: chips.Constant(A2.chip.timing(constant) + 1, "assumed")})
    call = OperatorCall(
        op_type, "AI_VECTOR_CORE", tuple(TensorDesc(dtype, shape) for shape in inputs), (TensorDesc(dtype, output),)
    )
    prepared = replay.prepare(A2, call)
    added_us = replay.predict(prepared, slower).predicted_us - replay.predict(prepared).predicted_us
    assert added_us * A2.chip.mhz == pytest.approx(trips / A2.chip.vector_cores, rel=0.03)


def test_the_export_of_a_softmax_and_a_reduction_names_their_axes(tmp_path):
    with A2.profile() as profile:
        softmax(A2.tensor(np.ones((64, 64, 64), np.float16)), axis=1)
        reduce("ReduceSum", A2.tensor(np.ones((64, 64, 64), np.float16)), axes=[1], keepdims=False)
    assert [task.attributes for task in profile.tasks] == [{"axes": [1]}] * 2
    profile.export(tmp_path)
    for row, task in zip(read_rows(next(tmp_path.glob("op_summary*.csv"))), profile.tasks, strict=True):
        assert replay.predict(replay.prepare(A2, row.call._replace(l2_state="cold"))).predicted_us == task.duration_us


def test_measured_times_do_not_change_a_prediction(tmp_path):
    first, second = predictions(tmp_path, [record("Gelu", "99,99", "99,99", us=us) for us in ("1", "5000")])
    assert first == second


def test_the_row_places_a_task_on_its_own_chip_and_the_table_on_another(tmp_path):
    rows = [record("Sqrt", "4096", "4096", "FLOAT", core="AI_CPU"), record("Abs", "4096", "4096", "INT64")]
    assert [each.engine for each in predictions(tmp_path, rows)] == ["AI_CPU", "AI_VECTOR_CORE"]
    assert [each.engine for each in predictions(tmp_path, rows, sim.Device("Ascend310P3"))] == [
        "AI_VECTOR_CORE",
        "AI_CPU",
    ]
    moved = predictions(tmp_path, rows, sim.Device("Ascend950PR_9589"), recorded_on=A2.chip)
    assert [each.engine for each in moved] == ["AI_VECTOR_CORE"] * 2


def test_any_type_that_ran_on_the_aicpu_has_a_prediction(tmp_path):
    known, unknown = predictions(
        tmp_path, [record(name, "9", "9", core="AI_CPU") for name in ("DequantizeLinear", "Odd")]
    )
    assert known.engine == unknown.engine == "AI_CPU" and unknown.predicted_us == known.predicted_us


def test_a_chip_without_bfloat16_is_timed_in_float16(tmp_path):
    rows = [record("Add", "64,64;64,64", "64,64", dtype) for dtype in ("DT_BF16", "FLOAT16")]
    changed, native = predictions(tmp_path, rows, sim.Device("Ascend310P3"))
    assert changed.predicted_us == native.predicted_us and "float16" in changed.note


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (record("hcom_allReduce_", "4", "4", core="HCCL"), "communication"),
        (record("MatmulAllReduce", "4", "4"), "communication"),
        (record("my_add_kernel", "4", "4"), "no model"),
        (record("Add", "N/A", "N/A", "N/A"), "no shapes"),
        (record("MatMul", "8,16;17,4", "8,4", core="AI_CORE"), "common depth"),
        (record("Relu", "4", "4", "STRING"), "dtype"),
        (record("Relu", "999999999,999999", "999999999,999999"), "memory"),
    ],
)
def test_a_row_with_no_model_says_why(tmp_path, row, reason):
    (found,) = predictions(tmp_path, [row])
    assert found.predicted_us is None and reason in found.reason
