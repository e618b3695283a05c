"""Reductions: the order of their sums, and the indices of their extremes."""

import numpy as np
import pytest
from support.kernel import A2, REGISTERS, assert_same, device, device_of, every_model, in_ub, random_mask
from support.reference.repeats import active_lanes, dtype_of, positions

from ascend_sim import kernel


def numbers(rng, dtype, count, kind):
    """Sums that show their order, and extremes with many ties."""
    values = rng.normal(0, 30, count + 32 - count % 32)
    return (
        (values if kind == "sum" else np.clip(values, -40, 40))
        .astype(np.int64 if dtype.kind in "iu" else dtype)
        .astype(dtype)
    )


def rows_of(source, lanes, repeats, block_stride, repeat_stride):
    """Each repeat's lanes, with zero in those that are off."""
    rows = np.zeros((repeats, 256 // source.itemsize), source.dtype)
    for repeat, row in enumerate(rows):
        row[lanes] = source[positions(lanes, repeat, block_stride, repeat_stride, source.dtype)]
    return rows


def as_index(index, dtype):
    return np.array(index, f"u{dtype.itemsize}").view(dtype)[()]


def some_lanes(rng, dtype):
    while not (lanes := active_lanes(mask := random_mask(rng, dtype), dtype)).size:
        pass
    return mask, lanes


@every_model
@pytest.mark.parametrize("kind", ["sum", "max", "min"])
def test_totals(model, kind):
    rng = np.random.default_rng(9)

    def check(results, *extent):
        def body(dst, src, work):
            getattr(kernel, f"reduce_{kind}")(dst[1:], src, work, *extent, *([] if kind == "sum" else [True]))

        expected = np.ones(16, source.dtype)
        expected[1 : 1 + len(results)] = results
        assert_same(in_ub(device_of(model), body, np.ones(16, source.dtype), source, source[:1024]), expected, extent)

    for dtype in map(dtype_of, model.dtypes(f"reduce_{kind}")):
        width = 256 // dtype.itemsize
        source = numbers(rng, dtype, 260 * width, kind)
        source[130 * width + 3 : 130 * width + 5] = np.array([-99, 99]).astype(dtype)
        check([], 0)
        for count in (1, 7, width - 1, width, width + 1, 9 * width + 3, 259 * width + 1):
            if kind == "sum":
                sums = model.tree_sum(np.pad(source[:count], (0, -count % width)).reshape(-1, width))
                check([model.total(sums, in_sequence=model.column == "A2")], count)
            else:
                at = getattr(np, f"arg{kind}")(source[:count])
                check([source[at], as_index(at, dtype)], count)
        for repeats in (1, 5, 150):
            mask, lanes = some_lanes(rng, dtype)
            rows = rows_of(source, lanes, repeats, 1, 8)
            if kind == "sum":
                check([model.total(model.tree_sum(rows_of(source, lanes, repeats, 1, 9)), False)], mask, repeats, 9)
            else:
                repeat, lane = divmod(getattr(np, f"arg{kind}")(rows[:, lanes]), lanes.size)
                check([rows[repeat, lanes[lane]], as_index(repeat * width + lanes[lane], dtype)], mask, repeats, 8)


@every_model
@pytest.mark.parametrize(
    ("kind", "order"),
    [("sum", ""), ("max", "VALUE_INDEX"), ("min", "INDEX_VALUE"), ("max", "ONLY_INDEX"), ("min", "ONLY_VALUE")],
)
def test_each_repeat(model, kind, order):
    rng = np.random.default_rng(10)

    def body(dst, src):
        getattr(kernel, f"whole_reduce_{kind}")(dst, src, mask, 4, *strides, *([order] if order else []))

    for dtype in 3 * [*map(dtype_of, model.dtypes(f"whole_reduce_{kind}"))]:
        source, expected = numbers(rng, dtype, 2048, kind), np.ones(32, dtype)
        (mask, lanes), strides = some_lanes(rng, dtype), [int(rng.integers(low, 4)) for low in (1, 0, 0)]
        rows = rows_of(source, lanes, 4, *strides[1:])
        for repeat, row in enumerate(rows):
            results = [model.tree_sum(row)]
            if order:
                lane = lanes[getattr(np, f"arg{kind}")(row[lanes])]
                parts = {"VALUE": row[lane], "INDEX": as_index(lane, dtype)}
                results = [parts[word] for word in order.split("_") if word in parts]
                if order == "ONLY_INDEX" and dtype.itemsize == 2:
                    results.append(0)  # a lone index has 32 bits
            expected[repeat * strides[0] * len(results) :][: len(results)] = results
        assert_same(in_ub(device_of(model), body, np.ones(32, dtype), source), expected, mask, strides)


@every_model
@pytest.mark.parametrize("call", ["block_reduce_sum", "block_reduce_max", "block_reduce_min", "pair_reduce_sum"])
def test_each_block_and_pair(model, call):
    rng, kind = np.random.default_rng(11), call[-3:]

    def run(*extent):
        return in_ub(device_of(model), lambda *both: getattr(kernel, call)(*both, *extent), np.ones(512, dtype), source)

    def reduced(values):
        groups = [values[at : at + group] for at in range(0, values.size, group)]
        if kind == "sum":
            return [model.tree_sum(np.pad(part, (0, group - part.size))) for part in groups]
        return [getattr(part, kind)() for part in groups]

    for dtype in map(dtype_of, model.dtypes(call)):
        width, group = 256 // dtype.itemsize, 2 if call.startswith("pair") else 32 // dtype.itemsize
        source = numbers(rng, dtype, 1024, kind)
        for count in (0, 1, width, 2 * width + group + 1):
            expected = np.ones(512, dtype)
            expected[: -(-count // group)] = reduced(source[:count])
            assert_same(run(count), expected, count)
        for mask in (3, 2 * group, width):
            expected = np.ones(512, dtype)
            for repeat, row in enumerate(rows_of(source, np.arange(mask), 3, 2, 5)):
                expected[repeat * 2 * width // group :][: -(-mask // group)] = reduced(row[:mask])
            assert_same(run(3, mask, 2, 2, 5), expected, mask)


@pytest.mark.parametrize(("soc", "expected"), [(A2, 2048), ("Ascend310P3", 2050), (REGISTERS, 2050)])
def test_only_an_a2_adds_the_repeats_in_sequence(soc, expected):
    values = np.zeros(512, np.float16)
    values[::128] = 2048, 1, 1, 1  # 2048 + 1 rounds back to 2048, but 2048 + (1 + 1) does not
    got = in_ub(device(soc), lambda dst, src, work: kernel.reduce_sum(dst, src, work, 512), values[:16], values, values)
    assert got[0] == expected


def test_the_first_nan_is_the_maximum():
    values = np.arange(256, dtype=np.float32)
    values[[70, 200]] = np.nan
    got = in_ub(device(), lambda *tensors: kernel.reduce_max(*tensors, 256, 1), values[:8], values, values)
    assert np.isnan(got[0]) and got.view(np.uint32)[1] == 70
