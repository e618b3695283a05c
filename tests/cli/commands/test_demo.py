"""`ascend-sim demo`."""

import pytest
from support.cli import call

from ascend_sim import chips
from ascend_sim.cli.commands import demo_model
from ascend_sim.isa import _lane_loops
from ascend_sim.ops.streaming import operators as streaming


def test_the_demo_fits_a_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    status, out, err = call("demo")
    assert (status, err) == (0, "")
    for wanted in ("Ascend950PR_9589", f"SIMD level {_lane_loops.LEVEL}", "Step 4", "RepeatWithPad", "match NumPy"):
        assert wanted in out
    assert max(map(len, out.splitlines())) <= 80


@pytest.mark.parametrize(
    "soc", {chip.family.name: chip.name for chip in chips.all_chips() if not chip.caution}.values()
)
def test_the_demo_matches_on_every_family_and_fills_on_both_engines(soc):
    result = call("demo", "--soc_version", soc.lower(), "--json")
    assert (result.status, result.json["soc"], result.json["matches_numpy"]) == (0, soc, True)
    _, pause, _, last = (run["profile"]["tasks"] for run in result.json["runs"])
    assert {task["engine"] for task in last if task["op_type"] == "Fill"} == {"AI_VECTOR_CORE", "AI_CPU"}
    assert "Fill" not in {task["op_type"] for task in pause}
    sequence_nodes = {node.op_type for node in demo_model.build().graph.node if "Sequence" in node.op_type}
    assert len(sequence_nodes) == 8
    assert sequence_nodes <= {task["op_type"] for task in last}


def test_a_wrong_operator_fails_the_demo(monkeypatch):
    right = streaming._source_slices
    monkeypatch.setattr(streaming, "_source_slices", lambda *args: right(*args)[::-1])
    status, out, _ = call("demo")
    assert status == 1
    assert "tracks DIFFERS" in out
    assert "match NumPy" not in out
