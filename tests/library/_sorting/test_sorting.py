"""The sorts, each in the least scratch space that its helper gives."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from support.routines import A2, P310, REGISTERS, assert_holds, blank, numbers, padded, run

import ascend_sim as sim
from ascend_sim import kernel, library


def stable_order(x, descending):
    wide = x.astype("f8") if x.dtype.kind not in "iu" else np.array(x.tolist(), object)
    return np.argsort(-wide if descending else wide, kind="stable")


@pytest.mark.parametrize("soc", [P310, A2, REGISTERS])
@pytest.mark.parametrize(
    ("dtype", "repeat", "is_full"), [("f4", 3, True), ("f2", 21, True), ("f4", 16, True), ("f2", 3, False)]
)
def test_concat_sort_extract(soc, dtype, repeat, is_full):
    count = repeat * (16 if soc == P310 else 32)
    x, labels = numbers(count, dtype), np.arange(count, dtype="u4") * 1001

    def body(values, indices, x, labels, tmp):
        records, proposals = (kernel.alloc(dtype, library.get_sort_len(dtype, count)) for _ in range(2))
        library.sort(records, library.concat(x, proposals, count // 16), labels, repeat, tmp, is_full_sort=is_full)
        library.extract(values, indices, records, repeat)

    least = library.get_sort_tmp_size(soc, count, x.itemsize)
    values, indices = run(soc, body, blank(count, dtype), blank(count, "u4"), x, labels, scratch=least, keep=2)
    runs = np.arange(count).reshape(1 if is_full else repeat, -1)
    order = np.take_along_axis(runs, stable_order(x[runs], True), 1)
    assert_holds(values, x[order])
    assert_holds(indices, labels[order])


def test_sort_needs_only_the_real_size_of_its_scratch_space():
    def body(records, x, labels, tmp):
        library.sort(records, x, labels, 2, tmp)

    with pytest.raises(sim.KernelError, match=r"out-of-bounds.*it has 256 bytes"):
        run(A2, body, blank(128, "f4"), numbers(64, "f4"), np.arange(64, dtype="u4"), scratch=256)


@pytest.mark.parametrize(
    ("kind", "dtype", "count", "label_type"),
    [("RADIX_SORT", dtype, 300, None) for dtype in ("i1", "u2", bfloat16, "f4")]
    + [("RADIX_SORT", "i8", 70, "i8"), ("MERGE_SORT", "f2", 160, "u4"), ("MERGE_SORT", "f4", 96, None)],
)
@pytest.mark.parametrize("descending", [False, True])
def test_sort_values(kind, dtype, count, label_type, descending):
    x = numbers(count, dtype) * (2**40 + 1 if dtype == "i8" else 1)
    labels, merges = numbers(count, label_type or "u4", seed=1), kind == "MERGE_SORT"

    def body(values, indices, x, labels, tmp):
        given = labels if label_type else None
        library.sort_values(values, indices, x, given, count, tmp, kind=kind, is_descend=descending)

    least = library.get_sort_max_min_tmp_size(REGISTERS, (count,), x.itemsize, 4, True, merges, bool(label_type), True)
    outputs = blank(count * (8 // x.itemsize if merges else 1), x.dtype), blank(count, labels.dtype)
    values, indices = run(REGISTERS, body, *outputs, x, labels, scratch=least.min_value, keep=2)
    order = stable_order(x, descending)
    assert_holds(values[:count] if merges else values, x[order])
    assert_holds(indices, labels[order] if label_type else order)


@pytest.mark.parametrize(
    ("soc", "dtype", "algo"),
    [
        (A2, "f2", "MERGE_SORT"),
        (A2, "f4", "MERGE_SORT"),
        (REGISTERS, "f4", "MERGE_SORT"),
        (REGISTERS, "i1", "RADIX_SELECT"),
    ],
)
@pytest.mark.parametrize(
    ("width", "is_largest", "is_labelled"),
    [(150, True, True), (160, False, False), (29, False, True), (32, True, False)],
)
def test_top_k(soc, dtype, algo, width, is_largest, is_labelled):
    x, is_small, k = numbers((3, width), dtype), width <= 32, 11
    stored = padded(x, 32)
    labels = numbers(stored.shape if is_small else stored[:1].shape, "i4")

    def body(values, indices, x, labels, tmp):
        options = {"mode": "TOPK_NSMALL" if is_small else "TOPK_NORMAL", "algo": algo, "is_largest": is_largest}
        library.top_k(values, indices, x, (3, width), k, tmp, src_indices=labels if is_labelled else None, **options)

    least = library.get_top_k_max_min_tmp_size(
        soc, stored.shape[1], 3, x.itemsize, is_labelled, is_small, is_largest, algo == "MERGE_SORT"
    )
    outputs = [blank(3 * k, each) if is_small else padded(blank(3 * k, each).reshape(3, k)) for each in (dtype, "i4")]
    results = run(soc, body, *outputs, stored, labels, scratch=least.min_value, keep=2)
    values, indices = (each[: 3 * k].reshape(3, k) if is_small else each.reshape(3, -1)[:, :k] for each in results)
    order = stable_order(x, is_largest)[:, :k]
    np.testing.assert_array_equal(values, np.take_along_axis(x, order, 1))
    np.testing.assert_array_equal(indices, np.take_along_axis(labels, order, 1) if is_labelled else order)


@pytest.mark.parametrize("is_largest", [False, True])
def test_top_k_puts_nan_first_and_marks_finished_rows(is_largest):
    x = np.tile(np.arange(40, dtype="f4"), (2, 1))
    x[:, 7] = np.nan

    def body(indices, values, x, finished):
        library.top_k(values, indices, x, (2, 40), 2, is_largest=is_largest, finished=finished)

    indices = run(A2, body, blank(16, "i4"), blank(16, "f4"), padded(x, 32), np.array([False, True]))
    assert indices.reshape(2, 8)[:, :2].tolist() == [[7, 39 * is_largest], [40, 40]]


@pytest.mark.parametrize(
    ("soc", "call", "text"),
    [
        (A2, lambda y, i, x, tmp: library.sort(y, x, i.view("u4"), 2, tmp), "512 bytes of scratch space"),
        (A2, lambda y, i, x, tmp: library.sort(y, x, i, 1), "uint32 for the indices"),
        (A2, lambda y, i, x, tmp: library.top_k(y, i, x, (1, 20), 21), "k <= n"),
        (A2, lambda y, i, x, tmp: library.sort_values(y, None, x, None, 32), "950"),
        (P310, lambda y, i, x, tmp: library.top_k(y, i, x, (1, 32), 1), "the simulator lacks"),
        (
            REGISTERS,
            lambda y, i, x, tmp: library.sort_values(y, None, x, None, 40, kind="MERGE_SORT"),
            "multiple of 32",
        ),
    ],
)
def test_mistakes(soc, call, text):
    with pytest.raises(sim.KernelError, match=text):
        run(soc, call, blank(128, "f4"), blank(64, "i4"), blank(64, "f4"), scratch=256)
