"""The vendor's worked examples and boundary tables, against the simulator and against docs/vendor-values.md."""

import collections

import pytest
from support.published import boundary_cells
from support.published.printed_figures import agrees, documented_rows
from support.published.worked_examples import EXAMPLES

import ascend_sim as sim

TABLES = boundary_cells.read()
DIFFERING = {name for name, _ in documented_rows("Examples that differ")}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_matches_unless_the_manual_says_why_not(name):
    assert EXAMPLES[name].holds() == (name not in DIFFERING)


@pytest.mark.parametrize("call", sorted({table.call for table in TABLES}))
def test_a_cell_matches_unless_it_is_marked(call):
    surprises = []
    for table, cells in ((table, cells) for table, cells in TABLES.items() if table.call == call):
        if all(cell.reason == "lacking" for cell in cells):
            with pytest.raises(sim.KernelError, match="unsupported"):
                list(boundary_cells.results(table, cells))
            continue
        for cell, lanes in zip(cells, boundary_cells.results(table, cells), strict=True):
            if boundary_cells.matches(table, cell, lanes) == bool(cell.reason):
                surprises.append((table, cell, lanes))
    assert surprises == []


def test_the_manual_has_the_counts():
    reasons = collections.Counter(cell.reason for cells in TABLES.values() for cell in cells if cell.reason)
    assert reasons == {mark: int(count) for mark, count, _ in documented_rows("Cells that differ")}
    assert EXAMPLES.keys() >= DIFFERING
    totals = [[len(EXAMPLES), len(EXAMPLES) - len(DIFFERING)]]
    for level in ("kernel", "atomic", "micro"):
        cells = [cell for table, cells in TABLES.items() if table.call.startswith(level) for cell in cells]
        totals.append([len(cells), sum(not cell.reason for cell in cells)])
    assert totals == [[int(count.replace(",", "")) for count in row[2:]] for row in documented_rows("Results")]


@pytest.mark.parametrize(("value", "figure"), [(-0.0, "0"), (255.875, "256"), (2.7196, "2.719"), (0.0, "nan")])
def test_a_near_miss_is_no_match(value, figure):
    assert not agrees(value, figure, "float32")
