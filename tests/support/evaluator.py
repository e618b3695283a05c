"""Runs one node on the host evaluator and on onnxruntime, and draws random nodes to compare them on."""

import zlib

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from ascend_sim.graph.reference import Evaluator

onnxruntime.set_default_logger_severity(3)


def make_node(op_type, inputs, outputs=1, **attributes):
    domain, _, name = op_type.rpartition(".")
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    given = {key: value for key, value in attributes.items() if value is not None}
    return helper.make_node(name, names, [f"y{index}" for index in range(outputs)], domain=domain, **given)


def evaluate(op_type, opset, inputs, outputs=1, **attributes):
    node = make_node(op_type, inputs, outputs, **attributes)
    frozen = [np.broadcast_to(value, value.shape) if isinstance(value, np.ndarray) else value for value in inputs]
    return Evaluator(node, {node.domain: opset})(frozen)


def on_onnxruntime(op_type, opset, inputs, outputs=1, **attributes):
    node = make_node(op_type, inputs, outputs, **attributes)
    feeds = {name: np.asarray(value) for name, value in zip(node.input, inputs, strict=True) if name}
    ports = [helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), None) for n, x in feeds.items()]
    graph = helper.make_graph([node], "g", ports, [onnx.ValueInfoProto(name=name) for name in node.output])
    opsets = [helper.make_opsetid(*pair) for pair in ({"": 17} | {node.domain: opset}).items()]
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def assert_agrees(op_type, opset, inputs, outputs=1, **attributes):
    what = f"{op_type}-{opset} {[np.shape(x) if np.size(x) > 8 else x for x in inputs]} {attributes}"
    expected = on_onnxruntime(op_type, opset, inputs, outputs, **attributes)
    for ours, theirs in zip(evaluate(op_type, opset, inputs, outputs, **attributes), expected, strict=True):
        if not isinstance(theirs, np.ndarray):
            np.testing.assert_equal(ours, theirs, what)
        elif theirs.dtype.kind == "f":
            tolerance = {2: 2e-3, 4: 1e-4, 8: 1e-6}[theirs.itemsize]
            np.testing.assert_allclose(ours, theirs, tolerance, tolerance, err_msg=what, strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, what, strict=True)


class Draw:
    def __init__(self, *seeds):
        self.rng = np.random.default_rng(zlib.crc32(repr(seeds).encode()))

    def pick(self, *among):
        return among[self.rng.integers(len(among))]

    def number(self, low, high):
        """A random integer in [low, high]."""
        return int(self.rng.integers(low, high + 1))

    def numbers(self, low, high, count):
        return [self.number(low, high) for _ in range(count)]

    def shape(self, min_rank=1, most_rank=4, least=1):
        return self.numbers(least, 5, self.number(min_rank, most_rank))

    def axis(self, rank):
        return self.number(-rank, rank - 1)

    def floats(self, *shape, dtype=np.float32):
        return np.asarray(self.rng.standard_normal(shape), dtype)

    def integers(self, low, high, *shape, dtype=np.int64):
        return np.asarray(self.rng.integers(low, high + 1, shape), dtype)


def ints(*values):
    return np.array(values, np.int64)


def case(op_type, opset, inputs, outputs=1, **attributes):
    return {"op_type": op_type, "opset": opset, "inputs": inputs, "outputs": outputs, **attributes}
