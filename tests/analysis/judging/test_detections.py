"""Detections as sets, and class scores."""

import itertools

import numpy as np
import pytest
from support.graph import model, node

from ascend_sim.analysis.judging.classes import agreement
from ascend_sim.analysis.judging.matching import match
from ascend_sim.analysis.judging.outputs import Judge
from ascend_sim.graph import loading

BOXES = np.float32([[10, 10, 90, 90], [200, 20, 300, 80], [400, 400, 630, 600], [50, 300, 99, 500]])
SCORES, LABELS = np.float32([0.9, 0.8, 0.1, 0.05]), np.array([1, 2, 1, 7])


def judged(actual, expected, min_score=0.0, last="Gather"):
    nodes = [node("NonMaxSuppression", "x,x", "i"), *(node(last, "x,i", name) for name in expected)]
    loaded = loading.read(model(nodes, {"x": BOXES[None]}, ",".join(expected)))
    return Judge(loaded, 0.01, min_score).judge(actual, expected)


def separate(rows, boxes=BOXES, scores=SCORES, labels=LABELS):
    return {"boxes": boxes[rows], "scores": scores[rows], "labels": labels[rows]}


def batched(rows, **changes):
    return {name: array[None] for name, array in separate(rows, **changes).items()}


def packed(rows, **changes):
    return {"y": np.column_stack(list(separate(rows, **changes).values())).astype(np.float32)[None]}


@pytest.mark.parametrize("form", [separate, batched, packed])
@pytest.mark.parametrize(
    ("rows", "changes", "missing", "extra", "error"),
    [
        ([1, 0, 2], {}, 0, 0, 0),
        ([1, 0, 2], {"boxes": BOXES + 21}, 0, 0, 21 / 630),
        ([1, 0], {}, 1, 0, 1),
        ([], {}, 3, 0, 1),
        ([3, 1, 0, 2], {}, 0, 1, 1),
        ([0, 1, 3], {}, 1, 1, 1),
        ([0, 1, 3], {"scores": np.float32([0.9, 0.8, 0, 0.1])}, 0, 0, 0),  # a weak tie for the last place
        ([0, 1, 2], {"labels": np.array([2, 1, 1])}, 2, 2, 1),
        ([0, 1, 2], {"scores": np.float32([0.9, 0.5, 0.1])}, 1, 1, 1),
    ],
)
def test_only_the_order_is_free(form, rows, changes, missing, extra, error):
    found = judged(form(rows, **changes), form([0, 1, 2]))
    (counts,) = found.detections.values()
    assert (counts.missing, counts.extra, found.relative_error) == (missing, extra, pytest.approx(error))


@pytest.mark.parametrize("form", [separate, packed])
@pytest.mark.parametrize(("shift", "error"), [(1, 1 / 630), (4, 0.8)])
def test_a_small_box_is_measured_against_its_own_size(form, shift, error):
    boxes = np.float32([[10, 10, 15, 15], *BOXES[1:]])
    found = judged(form([0, 1, 2], boxes=boxes + shift), form([0, 1, 2], boxes=boxes))
    assert found.relative_error == pytest.approx(error)


def test_two_small_neighbours_may_swap():
    alike = {"boxes": np.float32([[10, 10, 14, 14], [14, 10, 18, 14], BOXES[2]]), "scores": SCORES[[0, 0, 1]]}
    alike["labels"] = np.ones(3, int)
    assert judged(separate([1, 0, 2], **alike), separate([0, 1, 2], **alike)).relative_error < 0.01


@pytest.mark.parametrize(("order", "error"), [([7, 2, 5], 0), ([5, 7, 2], 1)])
def test_the_first_of_a_list_of_classes_must_stay_first(order, error):
    nodes = [node("Constant", "", "k", value_ints=[3]), node("TopK", "x,k", "v,i")]
    judge = Judge(loading.read(model(nodes, {"x": np.zeros((1, 8), np.float32)}, "i")), 0.01)
    assert judge.judge({"i": np.array([order])}, {"i": np.array([[7, 5, 2]])}).relative_error == error


def test_a_confident_tie_for_the_last_place_is_a_wrong_box():
    scores = np.float32([0.9, 0.8, 0.7, 0.7])
    assert judged(separate([0, 1, 3], scores=scores), separate([0, 1, 2], scores=scores)).relative_error == 1


def test_weak_detections_can_be_left_out():
    assert [judged(packed([0, 1]), packed([0, 1, 2]), least).relative_error for least in (0.05, 0.2)] == [1, 0]


def test_masks_follow_their_boxes_and_count_by_pixel():
    masks = np.eye(200, dtype=bool)[:2]
    flipped = masks[::-1] ^ (np.arange(200) == 9)
    found = judged(separate([1, 0]) | {"masks": flipped}, separate([0, 1]) | {"masks": masks})
    assert found.relative_error == found.outputs["masks"].relative_error == 1 / 200


def test_a_sum_over_what_was_chosen_has_no_free_order():
    found = judged({"y": SCORES[::-1]}, {"y": SCORES}, last="ReduceSum")
    assert not found.detections and found.relative_error > 0.5


def test_matching_finds_as_many_pairs_as_trying_every_order():
    rng = np.random.default_rng(0)
    for _ in range(30):
        got, wanted = rng.random((2, 5, 1))
        near = np.abs(wanted - got.T) <= 0.15
        partners = match(got, wanted, np.ones(1), 0.15)
        paired = np.flatnonzero(partners >= 0)
        assert near[paired, partners[paired]].all() and len(set(partners[paired])) == len(paired)
        assert len(paired) == near[range(5), list(itertools.permutations(range(5)))].sum(1).max()


def test_agreement_counts_the_rank_of_the_best_class():
    wanted = np.tile(np.arange(8.0), (5, 1))
    got = wanted.copy()
    got[1, 7], got[2, 7], got[3], got[4, 0] = 2.5, 1.5, 0, np.nan  # fifth, sixth, last of equals, and no number
    found = agreement(got, wanted, -1)
    assert (found.rows, found.top1, found.top5) == (5, 1, 2)
