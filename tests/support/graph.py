"""Builders for small ONNX models."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

import ascend_sim as sim
from ascend_sim.runtime.context import context_of

A5, A2, P3 = "Ascend950PR_9589", "Ascend910B4", "Ascend310P3"


def node(op_type, inputs, outputs, **attributes):
    """Make a node from comma-separated names. It is named after its first output."""
    names = outputs.split(",")
    attributes = {k: numpy_helper.from_array(v) if isinstance(v, np.ndarray) else v for k, v in attributes.items()}
    return helper.make_node(op_type, inputs.split(",") if inputs else [], names, f"n_{names[0]}", **attributes)


def _described(name, example):
    is_sequence = isinstance(example, list)
    array = np.asarray(example[0] if is_sequence else example)
    make = helper.make_tensor_sequence_value_info if is_sequence else helper.make_tensor_value_info
    return make(name, helper.np_dtype_to_tensor_dtype(array.dtype), None if is_sequence else [None] * array.ndim)


def model(nodes, feeds, outputs, constants=None, opset=18, domains=()):
    """The inputs take their types and ranks from `feeds`."""
    graph = helper.make_graph(
        nodes, "test", [_described(*feed) for feed in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs.split(",")],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()],
    )  # fmt: skip
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(domain, 1) for domain in domains)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def run(nodes, feeds, outputs, constants=None, soc=A5, opset=18, precision_mode="origin", **options):
    """The outputs and the tasks."""
    proto = model(nodes, feeds, outputs, constants, opset)
    session = sim.InferenceSession(proto, soc, precision_mode=precision_mode, **options)
    context_of(session.device).core_pool.checks_built_ins = True
    return session.run(None, feeds), session.last_profile.tasks


def by_onnxruntime(proto, feeds):
    """Run onnxruntime without its fusions, which are looser than the converter's and take any Pow for a square."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.graph_optimization_level = 3, onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, feeds)


def assert_same(actual, expected):
    """Assert equal values, shapes and dtypes, for arrays or lists of arrays."""
    if isinstance(expected, list | tuple):
        assert isinstance(actual, list | tuple) and len(actual) == len(expected)
        for one, other in zip(actual, expected, strict=True):
            assert_same(one, other)
        return
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    wide = np.float64 if expected.dtype.kind in "Vf" else expected.dtype
    np.testing.assert_array_equal(actual.astype(wide), expected.astype(wide))


def body(nodes, inputs, outputs):
    """A graph for If, Loop or Scan. Its inputs and outputs take their types and ranks from examples."""
    return helper.make_graph(
        nodes, "body", *([_described(*port) for port in ports.items()] for ports in (inputs, outputs))
    )
