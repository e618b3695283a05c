"""The host evaluator's contract, and what onnxruntime cannot be asked about."""

import math
import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.evaluator import Draw, assert_agrees, evaluate, ints, make_node

from ascend_sim.errors import SimError, Status
from ascend_sim.graph.reference import Evaluator, check_node, find_schema, library, table

X = np.arange(6, dtype=np.float32).reshape(2, 3)
IMAGE = X.reshape(1, 1, 2, 3)


def tensor(shape, element=TensorProto.FLOAT):
    return helper.make_tensor_type_proto(element, shape)


def test_a_schema_is_the_version_in_force():
    assert find_schema("ai.onnx", "Softmax", 12).since_version == 11
    assert find_schema("", "Upsample", 9).since_version == 9
    assert find_schema("", "Gelu", 19) is None
    assert find_schema("com.example", "Add", 1) is None


def test_every_version_of_every_operator_has_something_to_run_it():
    elsewhere = {"If", "Loop", "Scan", "SequenceMap", "Gradient"}
    for of in onnx.defs.get_all_schemas_with_history():
        node = onnx.NodeProto(op_type=of.name, domain=of.domain, output=["y"])
        if of.name in elsewhere or of.has_function or of.has_context_dependent_function or table.bind(node, of):
            continue
        try:
            assert library.bind(node, of, {of.domain: of.since_version})
        except (RuntimeError, ValueError, AttributeError, TypeError) as error:  # the node has no attributes
            assert "implementation" not in str(error), of.name


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (helper.make_node("Add", ["a"], ["y"]), "Add has 2 inputs, not 1"),
        (helper.make_node("Add", ["a", ""], ["y"]), "needs its input 'B'"),
        (helper.make_node("MaxPool", ["a"], ["x", "y", "z"], kernel_shape=[1]), "at most 2 outputs"),
        (helper.make_node("Relu", ["a"], ["y"], alpha=1.0), "no attribute 'alpha'"),
        (helper.make_node("Concat", ["a"], ["y"]), "needs the attribute 'axis'"),
        (helper.make_node("Elu", ["a"], ["y"], alpha=1), "must be of type FLOAT, not INT"),
        (helper.make_node("Add", ["a", "b"], ["y"], domain="other"), "imports no opset"),
    ],
)
def test_a_node_that_does_not_fit_its_schema_is_refused(node, cause):
    with pytest.raises(SimError, match=cause) as caught:
        check_node(node, {"": 18})
    assert caught.value.status == Status.INVALID_ARGUMENT


def test_an_unknown_operator_has_no_kernel():
    with pytest.raises(SimError, match="no operator Gelu in opset 18") as caught:
        check_node(helper.make_node("Gelu", ["a"], ["y"]), {"": 18})
    assert caught.value.status == Status.NO_KERNEL


def test_checking_does_not_import_the_library():
    program = (
        "import sys, onnx; from ascend_sim.graph.reference import check_node;"
        "check_node(onnx.helper.make_node('Abs', ['x'], ['y']), {'': 18}); print('onnx.reference' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "False\n"


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "cause"),
    [
        ("Add", [X, X.T], {}, "broadcast"),
        ("Add", [X, ints(1)], {}, "one type"),
        ("Sqrt", [ints(4)], {}, r"cannot be tensor\(int64\)"),
        ("Div", [ints(4), ints(0)], {}, "divided by zero"),
        ("Gather", [X, ints(2)], {}, "out of bounds"),
        ("GatherElements", [X, ints(0)], {}, "rank"),
        ("ScatterND", [X, ints(0), X], {}, "updates must have shape"),
        ("Split", [X, ints(1)], {}, "cannot be split"),
        ("SplitToSequence", [X, ints(1)], {}, "cannot be split"),
        ("SequenceInsert", [[], X, np.array(1)], {}, "out of range"),
        ("Tile", [X, ints(2)], {}, "do not fit rank"),
        ("TopK", [X, ints(4)], {"outputs": 2}, "k must be"),
        ("Resize", [X], {}, "scales and sizes"),
        ("Resize", [X, None, None, ints(2, 2)], {"mode": "area"}, "mode must be one of"),
        ("MaxPool", [IMAGE], {"kernel_shape": [1, 1], "strides": [0, 1]}, "strides"),
        ("Conv", [IMAGE, IMAGE], {"group": 2}, "do not fit"),
        ("Expand", [X, ints(2**28, 2**28, 1, 1)], {}, "too little memory"),
        ("OptionalGetElement", [None], {}, "input"),
    ],
)
def test_bad_input_is_an_error_that_names_the_cause(op_type, inputs, attributes, cause):
    with pytest.raises(SimError, match=cause):
        evaluate(op_type, 18, inputs, **attributes)


@pytest.mark.filterwarnings("error")
def test_results_are_arrays_of_the_right_type_and_nothing_warns():
    (mean,) = evaluate("ReduceMean", 13, [X[:0]], keepdims=0)
    assert (type(mean), mean.shape, mean.dtype) == (np.ndarray, (), np.float32)
    node = helper.make_node("TopK", ["x", "k"], ["values", "indices"])
    assert [y.dtype for y in Evaluator(node, {"ai.onnx": 11})([X, ints(1)])] == [np.float32, np.int64]
    node = helper.make_node("Unique", ["x"], ["y", "", "", "counts"])
    _, indices, inverse, counts = Evaluator(node, {"": 11})([ints(1, 1, 2)])
    assert (indices, inverse, counts.tolist()) == (None, None, [2, 1])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_floats_are_rounded_once(dtype):
    (totals,) = evaluate("CumSum", 14, [np.ones(4096, dtype), np.array(0)])
    assert (totals.dtype, totals[-1]) == (dtype, 4096)


def test_an_operator_with_only_a_function_body_runs_through_it():
    x = Draw().floats(2, 4, 3)
    assert_agrees("Mish", 18, [x])
    assert_agrees("Gelu", 20, [x], approximate="tanh")
    assert_agrees("GroupNormalization", 21, [x, x[0, :, 0], x[1, :, 0]], num_groups=2)


@pytest.mark.parametrize(("position", "expected"), [(2, [0, 1, 9]), (-1, [0, 9, 1]), (-2, [9, 0, 1])])
def test_an_element_is_inserted_anywhere_up_to_the_end(position, expected):
    (longer,) = evaluate("SequenceInsert", 11, [[ints(0), ints(1)], ints(9), np.array(position)])
    assert np.concatenate(longer).tolist() == expected


def test_optionals_are_their_element_or_none():
    assert evaluate("Optional", 18, [], type=tensor([2])) == [None]
    assert evaluate("OptionalGetElement", 18, evaluate("Optional", 18, [[X]]))[0][0] is X


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "mean", "deviation"),
    [
        ("RandomNormal", [], {"shape": [9999], "mean": 2.0, "scale": 3.0}, 2, 3),
        ("RandomUniformLike", [np.zeros(9999, np.float16)], {"high": 12.0, "seed": 0.5}, 6, math.sqrt(12)),
        ("Bernoulli", [np.full(9999, 0.2)], {"seed": 3.0}, 0.2, 0.4),
        ("Multinomial", [np.log([[8.0, 2.0]])], {"sample_size": 9999}, 0.2, 0.4),
        ("Dropout", [np.ones(9999), np.array(0.2), np.array(True)], {}, 1, 0.5),
    ],
)
def test_random_numbers_repeat_between_runs_but_not_between_calls(op_type, inputs, attributes, mean, deviation):
    one, other = (Evaluator(make_node(op_type, inputs, **attributes), {"": 18}) for _ in range(2))
    (first,), (second,) = one(inputs), one(inputs)
    assert np.array_equal(first, other(inputs)[0])
    assert not np.array_equal(first, second)
    assert (first.mean(dtype=float), first.std(dtype=float)) == pytest.approx((mean, deviation), rel=0.06)


def test_floats_out_of_an_integers_range_saturate():
    x = np.float32([np.nan, np.inf, -1e30, -2.9])
    assert evaluate("Cast", 13, [x], to=TensorProto.INT64)[0].tolist() == [0, 2**63 - 1, -(2**63), -2]
    assert evaluate("Cast", 13, [x], to=TensorProto.UINT32)[0].tolist() == [0, 2**32 - 1, 0, 0]


def test_erf_is_as_exact_as_its_type():
    x = np.concatenate([np.linspace(-7, 7, 3001), np.geomspace(1e-30, 1, 99)])
    for dtype, tolerance in ((np.float64, 5e-16), (np.float32, 7e-8)):
        expected = [math.erf(value) for value in x.astype(dtype)]
        np.testing.assert_allclose(evaluate("Erf", 13, [x.astype(dtype)])[0], expected, tolerance)


def test_versions_before_7_keep_their_meaning():
    assert evaluate("Add", 1, [X, X[:, 0]], broadcast=1, axis=0, consumed_inputs=[0])[0][1].tolist() == [6, 7, 8]
    assert evaluate("Reshape", 1, [X], shape=[3, -1])[0].shape == (3, 2)
    assert evaluate("Cast", 1, [X], to="INT8")[0].dtype == np.int8
    assert evaluate("Clip", 1, [X], max=1.0)[0].sum() == 5
    assert evaluate("PRelu", 6, [-X[None], np.float32([2, 3])])[0][0, :, 1].tolist() == [-2, -12]


def test_a_sparse_constant_is_made_dense():
    sparse = helper.make_sparse_tensor(*map(numpy_helper.from_array, (ints(7), ints(2))), [2, 2])
    assert evaluate("Constant", 13, [], sparse_value=sparse)[0].tolist() == [[0, 0], [7, 0]]


def test_a_map_is_cast_in_the_order_of_its_keys():
    given = [{2: 5.5, 0: 1.0}]
    assert evaluate("ai.onnx.ml.CastMap", 1, given)[0].tolist() == [[1, 5.5]]
    assert evaluate("ai.onnx.ml.CastMap", 1, given, map_form="SPARSE", max_map=3)[0].tolist() == [[1, 0, 5.5]]


@pytest.mark.parametrize("op_type", ["RNN", "GRU", "LSTM"])
def test_batch_first_recurrence_is_the_same_transposed(op_type):
    d, rows = Draw(), 4 * {"RNN": 1, "GRU": 3, "LSTM": 4}[op_type]
    x, h, rest = d.floats(5, 3, 2), d.floats(2, 3, 4), [d.floats(2, rows, 2), d.floats(2, rows, 4), None, None]
    y, last = evaluate(op_type, 14, [x, *rest, h], 2, direction="bidirectional")
    swapped = evaluate(op_type, 14, [x.swapaxes(0, 1), *rest, h.swapaxes(0, 1)], 2, direction="bidirectional", layout=1)
    np.testing.assert_allclose(swapped[0], y.transpose(2, 0, 1, 3), atol=1e-6)
    np.testing.assert_allclose(swapped[1], last.swapaxes(0, 1), atol=1e-6)


def test_inference_gives_what_follows_from_what_is_known():
    reshape = Evaluator(helper.make_node("Reshape", ["x", "shape"], ["y"]), {"": 18})
    assert reshape.infer([tensor([2, 3]), None], [None, ints(-1, 2)]) == [tensor([3, 2])]
    assert reshape.infer([tensor([2, 3]), None], [None, None]) == [tensor(None)]
    assert reshape.infer([None, None], [None, None]) == [None]
    with pytest.raises(SimError, match=r"(?i)dimension"):
        reshape.infer([tensor([2, 3]), None], [None, ints(-1, 4)])


@pytest.mark.parametrize(
    ("op_type", "opset", "inputs"),
    [
        ("Upsample", 10, [X, np.float32([1, 2])]),
        ("Pad", 18, [X, ints(1, 1), None, np.int32([1])]),
        ("com.microsoft.Gelu", 1, [X]),
    ],
)
def test_inference_takes_valid_nodes_that_onnx_would_refuse(op_type, opset, inputs):
    node = make_node(op_type, inputs)
    (inferred,) = Evaluator(node, {node.domain: opset}).infer([None] * len(inputs), inputs)
    assert inferred.tensor_type.elem_type == TensorProto.FLOAT
