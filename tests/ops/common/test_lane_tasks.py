"""With the checker off, an elementwise task runs straight on its tensors. It must give what the checked cores give."""

import numpy as np
import pytest
from support.ops import bits_of, device

from ascend_sim import ops
from ascend_sim.isa._lane_loops import take_overflows
from ascend_sim.launch.plan import Plan
from ascend_sim.ops import elementwise

EVERY_HALF = np.arange(1 << 16, dtype=np.uint16).view(np.float16)


def on_both(family, operator, *arrays):
    """The bits and the overflow flags, from the checked cores and then from the fast path."""
    found = []
    for dev in device(family), device(family, threads=2, checked=False):
        take_overflows()
        found.append((bits_of(operator(*map(dev.tensor, arrays)).numpy()).tobytes(), take_overflows()))
    return found


@pytest.mark.parametrize("family", ["310P", "910B", "950"])
@pytest.mark.parametrize("op_type", ["Sigmoid", "Softplus", "Sign"])
def test_a_table_gives_the_bits_of_the_instructions(family, op_type):
    x = np.concatenate([EVERY_HALF, np.random.default_rng(0).standard_normal(5003).astype(np.float16)])
    (expected, _), (actual, _) = on_both(family, lambda x: elementwise.apply(op_type, x), x)
    assert actual == expected


@pytest.mark.parametrize(("largest", "overflows"), [(3, False), (300, True)])
def test_a_table_raises_the_flags_of_its_inputs_only(largest, overflows):
    x = np.ones(70 << 10, np.float16)
    x[54321] = largest
    expected, actual = on_both("910B", lambda x: elementwise.apply("Pow", x, 3.0), x)
    assert actual == expected and bool(actual[1]) is overflows


@pytest.mark.parametrize(
    ("first", "second"),
    [((5, 3, 49), (3, 1)), ((2, 2500), (2, 1)), ((3, 2100), (2100,)), ((7, 1, 48), (9, 1)), ((1,), (1,)), ((33,), ())],
)
@pytest.mark.parametrize(("op_type", "dtype"), [("Sub", np.float16), ("Greater", np.float32)])
def test_operands_broadcast(first, second, op_type, dtype):
    random = np.random.default_rng(1)
    a, b = (np.asarray(random.standard_normal(shape), dtype) for shape in (first, second))
    dev = device("310P", checked=False)
    result = elementwise.apply(op_type, dev.tensor(a), dev.tensor(b), any_layout=True).numpy()
    np.testing.assert_array_equal(result, a - b if op_type == "Sub" else a > b)


@pytest.mark.parametrize(
    ("src", "dst"),
    [("int64", "int32"), ("int16", "uint8"), ("float16", "int8"), ("float32", "int64"), ("int64", "float32"),
     ("int8", "float16"), ("float16", "float32"), ("float32", "int16"), ("float32", "float16"), ("float32", "bool")],
)  # fmt: skip
def test_a_vector_function_gives_the_bits_of_the_cores(src, dst):
    x = np.random.default_rng(2).integers(0, 256, 3001 * np.dtype(src).itemsize, np.uint8).view(src)
    x[:1500] = np.arange(1500) % 200 - 100
    expected, actual = on_both("950", lambda x: ops.cast(x, dst), x)
    assert actual == expected


@pytest.mark.parametrize("family", ["310P", "950"])
def test_no_plan_runs_with_the_checker_off(monkeypatch, family):
    monkeypatch.delattr(Plan, "run")
    dev, x = device(family, checked=False), np.float32([1, 70000, -3.3])
    np.testing.assert_array_equal(ops.cast(dev.tensor(x), np.float16).numpy()[::2], x[::2].astype(np.float16))


@pytest.mark.parametrize("op_type", ["Max", "Min", "Relu"])
def test_finite_halves_are_selected_in_the_order_of_their_values(op_type):
    """Registers with no infinity or NaN take a path of their own, which compares the bits."""
    a = EVERY_HALF[np.isfinite(EVERY_HALF)]
    b = np.zeros_like(a) if op_type == "Relu" else np.random.default_rng(3).permutation(a)
    b[a == 0] = 0 if op_type == "Relu" else -a[a == 0]
    dev = device("310P", checked=False)
    result = elementwise.apply(op_type, *map(dev.tensor, (a,) if op_type == "Relu" else (a, b))).numpy()
    is_greater = (a > b) | ((a == b) & np.signbit(b))
    assert result.tobytes() == np.where(is_greater ^ (op_type == "Min"), a, b).tobytes()
