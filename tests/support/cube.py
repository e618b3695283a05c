"""Helpers for the cube operator tests."""

import numpy as np
import onnxruntime

import ascend_sim as sim
from support.graph import A5, model, node


def whole_numbers(rng, shape, dtype=np.float32, most=3):
    """Random integers whose products sum exactly in any order."""
    return rng.integers(-most, most + 1, shape).astype(dtype)


def any_bytes(rng, shape, dtype):
    limits = np.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max + 1, shape), dtype)


def _one_node(op_type, inputs, opset, attributes):
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    feeds = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    return model([node(op_type, ",".join(names), "y", **attributes)], feeds, "y", opset=opset), feeds


def simulated(op_type, *inputs, soc=A5, opset=21, precision_mode="origin", **attributes):
    """One node's result and its own tasks."""
    proto, feeds = _one_node(op_type, inputs, opset, attributes)
    session = sim.InferenceSession(proto, soc, precision_mode=precision_mode)
    return session.run(None, feeds)[0], [task for task in session.last_profile.tasks if task.op_type != "TransData"]


def by_onnxruntime(op_type, *inputs, opset=21, **attributes):
    """onnxruntime's result. Avoid uint8 times int8, where some processors saturate pairs of products."""
    proto, feeds = _one_node(op_type, inputs, opset, attributes)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, feeds)[0]
