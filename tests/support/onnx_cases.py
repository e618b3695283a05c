"""ONNX's own cases, run through `ascend_sim.backend` and judged by ONNX's own runner."""

import functools
import warnings

import onnx
from onnx import numpy_helper
from onnx.backend.test.case import node
from onnx.backend.test.runner import Runner

from ascend_sim import backend


@functools.cache
def node_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return list(node.collect_testcases(None))


def _plain(value):
    if isinstance(value, list | tuple):
        return [_plain(element) for element in value]
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def fidelity_of(case):
    """The lowest fidelity among the tasks of a passing case."""
    prepared = backend.prepare(case.model)
    for inputs, outputs in case.data_sets:
        for actual, expected in zip(prepared.run(_plain(inputs)), _plain(outputs), strict=True):
            # The runner cannot take a scalar within a sequence, so a sequence goes in as a list of outputs.
            pair = (expected, actual) if isinstance(expected, list) else ([expected], [actual])
            Runner.assert_similar_outputs(*pair, case.rtol, case.atol)
    used = {task.fidelity for task in prepared.session.last_profile.tasks}
    return next((fidelity for fidelity in ("reference", "tile", "instruction") if fidelity in used), "none")
