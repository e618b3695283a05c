"""ONNX's own node cases for the cube operators."""

import functools
import importlib
import warnings

import numpy as np
import pytest
from onnx.backend.test.case import node as node_cases

from ascend_sim import backend

OPERATORS = ["Conv", "ConvInteger", "ConvTranspose", "Gemm", "MatMul", "MatMulInteger", "QLinearConv", "QLinearMatMul"]


@functools.cache
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in OPERATORS:
            importlib.import_module(f"{node_cases.__name__}.{name.lower()}")
    found = node_cases._NodeTestCases
    return {case.name: case for case in found if all(node.op_type in OPERATORS for node in case.model.graph.node)}


@pytest.mark.parametrize("name", sorted(cases()))
def test_a_case_passes_at_its_own_tolerance(name):
    case = cases()[name]
    for inputs, (expected,) in case.data_sets:
        (actual,) = backend.prepare(case.model).run(list(inputs))
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(actual, expected, rtol=case.rtol, atol=case.atol)
