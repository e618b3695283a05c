"""ONNX's own node and `simple` cases, through `ascend_sim.backend`."""

import re
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import model as model_cases
from support import ROOT
from support.graph import assert_same
from support.onnx_cases import fidelity_of, node_cases

import ascend_sim as sim
from ascend_sim import backend

# Each of these must fail, and must match at least one case.
REFUSED = {"image_decoder": "it needs Pillow, which is not a dependency"}
DIFFERENT = {
    "bernoulli": "the expected values are NumPy's random numbers",
    "small_log_probability.*expanded(_ver18)?$": "the function body itself loses the digits that the case expects",
    "attention_4d_causal_fp16_expanded": "two elements are one float16 step from values that NumPy summed in float16",
    "averagepool_3d_dilations_large.*pad_is_1.*True": "the case counts padding that ceil_mode adds",
}


def outcome(case):
    try:
        return fidelity_of(case)
    except sim.SimError:
        return "refused"
    except AssertionError:
        return "different"


def expected_failure(name):
    for kind, reasons in (("refused", REFUSED), ("different", DIFFERENT)):
        if any(re.search(pattern, name) for pattern in reasons):
            return kind
    return None


@pytest.mark.skipif(not onnx.__version__.startswith("1.24."), reason="the cases are those of onnx 1.24")
def test_every_node_case_passes_or_fails_for_a_listed_reason_and_the_manual_has_the_counts():
    outcomes = {case.name: outcome(case) for case in node_cases()}
    failures = {name: kind for name, kind in outcomes.items() if kind in ("refused", "different")}
    assert failures == {name: kind for name in outcomes if (kind := expected_failure(name))}
    assert [pattern for pattern in REFUSED | DIFFERENT if not any(re.search(pattern, name) for name in outcomes)] == []
    manual = (ROOT / "docs" / "conformance.md").read_text()
    documented = {kind: int(count.replace(",", "")) for kind, count in re.findall(r"\| `(\w+)` \| ([\d,]+) \|", manual)}
    assert documented == Counter(outcomes.values())


@pytest.mark.parametrize("case", [c for c in model_cases.collect_testcases() if c.model], ids=lambda case: case.name)
def test_a_simple_model_passes(case):
    if "gradient" in case.name:
        with pytest.raises(sim.SimError, match="Gradient"):
            fidelity_of(case)
    else:
        assert fidelity_of(case) in ("instruction", "tile", "reference", "none")


def test_the_rest_of_the_backend_interface():
    a, b = np.float32([0.1, 2]), np.float32([1e-3, 3])
    add = onnx.helper.make_node("Add", ["a", "b"], ["c"])
    assert_same(backend.run_node(add, [a, b]), [a + b])
    ports = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2]) for name in "abc"]
    model = onnx.helper.make_model(onnx.helper.make_graph([add], "add", ports[:2], ports[2:]))
    assert backend.is_compatible(model) and backend.supports_device("CPU") and not backend.supports_device("CUDA")
    with pytest.raises(sim.SimError, match="2 inputs, but 1"):
        backend.run_model(model, [a])
    model.graph.node[0].op_type = "Frobnicate"
    assert not backend.is_compatible(model)
