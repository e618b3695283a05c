"""ONNX's own node and `simple` cases for the supported operators, through `ascend_sim.backend`."""

import functools
import importlib
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case import model as model_cases
from onnx.backend.test.case import node as node_cases
from support_graph import assert_same

import ascend_sim as sim
from ascend_sim import backend

OPERATORS = [
    "Add", "Cast", "CastLike", "ConcatFromSequence", "Constant", "ConstantOfShape", "Dropout", "Flatten", "Identity",
    "Mul", "Reshape", "SequenceAt", "SequenceConstruct", "SequenceEmpty", "SequenceErase", "SequenceInsert",
    "SequenceLength", "Shape", "Size", "SplitToSequence", "Squeeze", "Unsqueeze",
]  # fmt: skip
MODULES = [name.lower() for name in OPERATORS]

# Each of these must be refused with a SimError, and must match at least one case.
REFUSED = {
    r"FNUZ|UINT4|INT2|FLOAT6": "the chips have no such dtype",
    r"(?i)e8m0": "the vendor's Cast operator has no e8m0 pair",
    r"INT4": "the vendor's Cast operator has int4 only from int32",
    r"test_identity_opt": "optional types are not supported",
    r"test_training_dropout(_default|_mask|_default_mask)?$": "Dropout is supported only at inference",
}


@functools.cache
def cases():
    """Only these operators' modules are imported, since making every case takes many seconds."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for path in Path(node_cases.__file__).parent.glob("*.py"):
            if path.stem.replace("_", "") in MODULES:
                importlib.import_module(f"{node_cases.__name__}.{path.stem}")
        found = [*node_cases._NodeTestCases, *model_cases.collect_testcases()]
    return {
        case.name: case
        for case in found
        if case.model is not None and all(node.op_type in OPERATORS for node in case.model.graph.node)
    }


def plain(value):
    if isinstance(value, list):
        return [plain(element) for element in value]
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def check(case):
    prepared = backend.prepare(case.model)
    for inputs, outputs in case.data_sets:
        assert_same(prepared.run(plain(list(inputs))), plain(list(outputs)))


@pytest.mark.parametrize("name", sorted(cases()))
def test_a_case_passes_exactly_or_is_refused_for_a_listed_reason(name):
    if any(re.search(pattern, name) for pattern in REFUSED):
        with pytest.raises(sim.SimError):
            check(cases()[name])
    else:
        check(cases()[name])


def test_the_cases_cover_every_operator_and_every_reason():
    assert {node.op_type for case in cases().values() for node in case.model.graph.node} == set(OPERATORS)
    assert [pattern for pattern in REFUSED if not any(re.search(pattern, name) for name in cases())] == []
    assert sum(name.startswith("test_sequence_model") for name in cases()) == 8


def test_the_rest_of_the_backend_interface():
    a, b = np.float32([0.1, 2]), np.float32([1e-3, 3])
    assert_same(backend.run_node(onnx.helper.make_node("Add", ["a", "b"], ["c"]), [a, b]), [a + b])
    add = cases()["test_add"].model
    assert backend.is_compatible(add) and backend.supports_device("CPU") and not backend.supports_device("CUDA")
    unknown = onnx.ModelProto.FromString(add.SerializeToString())
    unknown.graph.node[0].op_type = "Frobnicate"
    assert not backend.is_compatible(unknown)
    with pytest.raises(sim.SimError, match="2 inputs, but 1"):
        backend.run_model(add, [a])
