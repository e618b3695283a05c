"""Judges each of a model's outputs in the way that suits it."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ascend_sim.analysis.deviation import MAX_FINITE, Deviation, worst
from ascend_sim.analysis.judging.classes import Agreement, agreement, class_axis, lost_probability
from ascend_sim.analysis.judging.detections import Detections, compare_sets
from ascend_sim.analysis.judging.selections import selections
from ascend_sim.dtypes import Array
from ascend_sim.graph.ir import Node, Type, Value
from ascend_sim.graph.onnx.importer import Model
from ascend_sim.graph.onnx.protos import Port

_K = TypeVar("_K")
_V = TypeVar("_V")
_Pairs = dict[str, tuple[Array, Array]]
"""The actual and the expected array of each output."""
_MAX_ROW_WIDTH = 128


class Judgement(NamedTuple):
    outputs: dict[str, Deviation]
    detections: dict[tuple[str, ...], Detections]
    """By the outputs that share an order."""
    classes: dict[str, Agreement]

    @property
    def relative_error(self) -> float:
        return max((deviation.relative_error for deviation in self.outputs.values()), default=0)


def combined(runs: Sequence[Judgement]) -> Judgement:
    """Each output's figures are those of its worst run. Counts add up."""
    return Judgement(
        {name: worst(each) for name, each in _by_key([run.outputs for run in runs]).items()},
        {names: sum(each[1:], each[0]) for names, each in _by_key([run.detections for run in runs]).items()},
        {name: sum(each[1:], each[0]) for name, each in _by_key([run.classes for run in runs]).items()},
    )


def _by_key(runs: Sequence[Mapping[_K, _V]]) -> dict[_K, list[_V]]:
    return {key: [run[key] for run in runs if key in run] for key in dict.fromkeys(key for run in runs for key in run)}


def _in_order(actual: Any, expected: Any) -> Deviation:
    found = Deviation()
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        pairs = list(zip(actual, expected, strict=True))
    else:
        pairs = [(actual, expected)]
    for got, wanted in pairs:
        if Type.of(got).dtype and Type.of(wanted).dtype:
            found.add(got.astype(np.int64) if got.dtype == np.int32 else got, wanted)  # indices are often narrowed
        elif isinstance(got, dict) and isinstance(wanted, dict):
            found.add(np.array(list(got.values())), np.array(list(wanted.values())))
        elif isinstance(got, list) or not np.array_equal(got, wanted):
            found.max_error = math.inf
    return found


def _are_numbers(*values: Any) -> bool:
    types = (Type.of(value).dtype if isinstance(value, np.ndarray) and value.ndim else None for value in values)
    return all(dtype and dtype.kind != "complex" for dtype in types) and len({value.ndim for value in values}) == 1


def _is_ranking(pairs: _Pairs, axis: int) -> bool:
    """Whether the outputs are only the indices of a whole sort. As a set, those are always the same."""
    return all(
        wanted.dtype.kind in "iu" and (np.sort(np.moveaxis(wanted, axis, -1)) == np.arange(wanted.shape[axis])).all()
        for _, wanted in pairs.values()
    )


def _count_first_places(rows: _Pairs, axis: int, deviations: Mapping[str, Deviation]) -> None:
    """Where a TopK gives only indices, no score shows how close a swap was. Its first place is judged as an ArgMax."""
    if all(wanted.dtype.kind in "iu" and wanted.size and got.shape == wanted.shape for got, wanted in rows.values()):
        for name, (got, wanted) in rows.items():
            differs = got.take(0, axis) != wanted.take(0, axis)
            deviations[name].labels, deviations[name].wrong_labels = differs.size, int(np.count_nonzero(differs))


def _row_axis(pairs: _Pairs, anchor: str, selection: Node, value: Value, port: Port) -> int | None:
    """The axis along which the output `anchor` lists what was chosen. None if it is no such list."""
    got, wanted = pairs[anchor]
    if changed := [at for at in range(wanted.ndim) if got.shape[at] != wanted.shape[at]]:
        return changed[0] if len(changed) == 1 else None
    k = selection.attributes.get("k", (given := selection.input(1)) and given.number)
    k = k if selection.op_type == "TopK" and k and not math.isnan(k) else None
    if axes := [at for at, size in enumerate(wanted.shape) if size == k]:
        if value.producer is selection:
            return int(selection.attributes.get("axis", -1)) % wanted.ndim
        return 1 if 1 in axes and wanted.ndim > 2 else axes[0]
    has_flat_scores = any(w.shape == wanted.shape[:1] and w.dtype.name in MAX_FINITE for _, w in pairs.values())
    is_open = [not isinstance(dim, int) for dim in port.description.shape or ()]
    if wanted.ndim > 1 and is_open[:1] == [False] and is_open.count(True) == 1:
        axis = is_open.index(True)
    elif wanted.ndim == 2:  # scores and labels of one image, or else packed rows
        axis = int(len(wanted) == 1 and len(pairs) > 1 and all(w.shape == wanted.shape for _, w in pairs.values()))
    else:
        axis = int(not has_flat_scores and (wanted.ndim == 3 or (wanted.ndim > 3 and len(wanted) == 1)))
    is_other = k and (wanted.shape[axis] == 1 or math.prod(wanted.shape[axis + 1 :]) > _MAX_ROW_WIDTH)
    return None if is_other else axis


class Judge:
    """`tolerance` bounds each output's relative error. Unmatched detections below `min_score` do not count.

    `partial_sorts` are the TopK nodes that are known to leave some elements out.
    """

    def __init__(
        self, model: Model, tolerance: float, min_score: float = 0.0, partial_sorts: Collection[Node] = ()
    ) -> None:
        self.tolerance, self.min_score, self._partial_sorts = tolerance, min_score, partial_sorts
        self.selections = selections(model.graph)
        self._ports = {port.description.name: port for port in model.outputs}
        self._values = {p.description.name: v for p, v in zip(model.outputs, model.graph.outputs, strict=True)}
        self._names = [port.description.name for port in model.outputs]

    def outputs(self, actual: Sequence[Any], expected: Sequence[Any]) -> dict[str, Deviation]:
        """Judge two lists of all the model's outputs."""
        return self.judge(*(dict(zip(self._names, each, strict=True)) for each in (actual, expected))).outputs

    def judge(self, actual: Mapping[str, Any], expected: Mapping[str, Any], *, logits: str | None = None) -> Judgement:
        """Judge the outputs that `expected` has. `logits` names a decoder's scores."""
        found, groups = Judgement({}, {}, {}), dict[Node, _Pairs]()
        numbers = {name: (actual[name], e) for name, e in expected.items() if _are_numbers(actual[name], e)}
        for name, pair in numbers.items():
            if selection := self.selections.get(self._values[name]):
                groups.setdefault(selection, {})[name] = pair
        for selection, pairs in groups.items():
            if rows := self._rows(pairs, selection):
                deviations, counts = compare_sets(*rows, self.tolerance, self.min_score)
                if selection.op_type == "TopK" and selection.attributes.get("sorted", 1):
                    _count_first_places(*rows, deviations)
                found.outputs.update(deviations)
                found.detections[counts.outputs] = counts
        outputs = {name: found.outputs.get(name) or _in_order(actual[name], expected[name]) for name in expected}
        for name, (got, wanted) in numbers.items():
            if name in found.outputs or got.shape != wanted.shape or not got.size or got.dtype.name not in MAX_FINITE:
                continue
            if (axis := -1 if name == logits else class_axis(name, self._values[name], got.shape)) is not None:
                found.classes[name] = agreement(got, wanted, axis)
                if name == logits or "logit" in name.lower():
                    outputs[name].least_error = lost_probability(got, wanted, axis)
        return found._replace(outputs=outputs)

    def _rows(self, pairs: _Pairs, selection: Node) -> tuple[_Pairs, int] | None:
        """The outputs that have a row for each detection, unlike a count of them, and the axis of those rows."""
        anchor = max(pairs, key=lambda name: (pairs[name][1].ndim == 3, pairs[name][1].size, pairs[name][0].size))
        if (axis := _row_axis(pairs, anchor, selection, self._values[anchor], self._ports[anchor])) is None:
            return None
        leading = [each.shape[: axis + 1] for each in pairs[anchor]]
        rows = {
            name: (got, wanted)
            for name, (got, wanted) in pairs.items()
            if [got.shape[: axis + 1], wanted.shape[: axis + 1]] == leading
            and got.shape[axis + 1 :] == wanted.shape[axis + 1 :]
        }
        may_keep_all = selection.op_type == "TopK" and selection not in self._partial_sorts
        return None if may_keep_all and _is_ranking(rows, axis) else (rows, axis)
