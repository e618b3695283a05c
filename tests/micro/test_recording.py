"""A recording is reused while it is right, and never once it is stale."""

import collections
import functools
import textwrap
import types

import numpy as np
import pytest
from support.micro import loaded, run

import ascend_sim as sim
from ascend_sim import kernel, micro
from ascend_sim.micro import _function


def fill(out, value):
    lanes = micro.RegTensor(out.dtype)
    micro.duplicate(lanes, value)
    micro.store_align(out, lanes, micro.create_mask(out.dtype, "VL8"))


def first(function, *scalars, dtype=np.float32, size=64, **options):
    return run(function, np.zeros(size, dtype), scalars=scalars, **options)[0][0]


@pytest.fixture
def recorded(monkeypatch):
    """The recordings that have been completed, in a cache that starts empty."""
    made, put = [], _function._Recordings.put
    monkeypatch.setattr(_function, "_RECORDINGS", _function._Recordings())
    monkeypatch.setattr(_function._Recordings, "put", lambda *args: (made.append(args[2]), put(*args)))
    return made


def test_a_recording_is_keyed_by_values_types_dtypes_and_chip(recorded):
    function, other = micro.vector_function(fill), sim.Device("Ascend950PR_9599")
    for _ in range(2):
        values = [1, 2, 1.0, True, np.float32(1), 0.0, -0.0]
        assert [str(first(function, value)) for value in values] == [str(float(value)) for value in values]
        assert first(function, 1, dtype=np.int32) == first(function, 1, device=other) == 1
        assert first(function, 1, size=128) == 1
        assert len(recorded) == 9


def test_a_size_that_is_read_is_part_of_the_key(recorded):
    function = micro.vector_function(lambda out: fill(out, len(out[8:])))
    assert [first(function, size=size) for size in (64, 128, 64)] == [56, 120, 56]
    assert len(recorded) == 2


def test_equal_arguments_that_act_differently_are_told_apart():
    function = micro.vector_function(lambda out, span: fill(out, span.start))
    assert [first(function, span) for span in (range(0), range(5, 5))] == [0, 5]


# Set-up, an expression that is then 1, a change that makes it 2, and whether the function can be recorded.
CHANGES = {
    "global": ("K = 1", "K", "K = 2", True),
    "in a comprehension": ("K = 1", "sum([K for _ in range(1)])", "K = 2", True),
    "in a lambda": ("K = 1", "(lambda: K)()", "K = 2", True),
    "module attribute": ("config.K = 1", "config.K", "config.K = 2", True),
    "nested module": ("config.inner = inner; inner.K = 1", "config.inner.K", "inner.K = 2", True),
    "shadowed builtin": ("", "abs(-1)", "abs = lambda x: 2", True),
    "builtin": ("__builtins__ = {'K': 1}", "K", "__builtins__['K'] = 2", True),
    "helper's builtin": ("__builtins__ = {'K': 1}\ndef k(): return K", "k()", "__builtins__['K'] = 2", True),
    "builtin that a global hid": ("__builtins__ = {'K': 2}; K = 1", "K", "del K", True),
    "private module attribute": ("config._K = 1", "config._K", "config._K = 2", True),
    "module property": (
        "K = 1; vars(config)['K'] = 1\nclass M(type(config)): K = property(lambda m: K)\nconfig.__class__ = M",
        "config.K", "K = 2", True,
    ),
    "helper": ("def k(): return 1", "k()", "def k(): return 2", True),
    "helper's global": ("K = 1\ndef k(): return K", "k()", "K = 2", True),
    "helper's code": ("def k(): return 1", "k()", "k.__code__ = (lambda: 2).__code__", True),
    "helper in a tuple": ("K = 1\nks = (lambda: K,)", "ks[0]()", "K = 2", True),
    "default": ("def k(x=1): return x", "k()", "k.__defaults__ = (2,)", True),
    "keyword default": ("def k(*, x=1): return x", "k()", "k.__kwdefaults__['x'] = 2", True),
    "keyword defaults": ("def k(*, x=1): return x", "k()", "k.__kwdefaults__ = {'x': 2}", True),
    "closure": ("k = (lambda x: lambda: x)(1)", "k()", "k.__closure__[0].cell_contents = 2", True),
    "inlined": ("K = 1\nk = micro.vector_function(lambda: K)", "k()", "K = 2", True),
    "decorated": ("K = 1\nk = wraps(micro.vector_function(fill))(lambda: K)", "k()", "K = 2", True),
    "wraps a call": ("K = 1\nk = wraps(micro.add)(lambda: K)", "k()", "K = 2", True),
    "named tuple": ("from collections import namedtuple\nT = namedtuple('T', 'k'); t = T(1)", "t.k", "t = T(2)", True),
    "enum": ("import enum\nE = enum.Enum('E', 'A B'); e = E.A", "e.value", "e = E.B", True),
    "list": ("K = [1]", "K[0]", "K[0] = 2", False),
    "dict": ("K = {0: 1}", "K[0]", "K[0] = 2", False),
    "array": ("K = np.ones(1)", "K[0]", "K[0] = 2", False),
    "list in a tuple": ("K = ([1],)", "K[0][0]", "K[0][0] = 2", False),
    "mutable default": ("K = [1]\ndef k(x=K): return x[0]", "k()", "K[0] = 2", False),
    "class attribute": ("class C: K = 1", "C.K", "C.K = 2", False),
    "bound method": ("K = {0: 1}; k = K.get", "k(0)", "K[0] = 2", False),
    "aliased module": ("config.K = 1", "(lambda c: c.K)(config)", "config.K = 2", False),
    "either module": ("config.K = inner.K = 1", "(config or inner).K", "config.K = 2", False),
    "function attribute": ("def k(): pass\nk.K = 1", "k.K", "k.K = 2", False),
    "vector function attribute": ("k = micro.vector_function(fill); k.K = 1", "k.K", "k.K = 2", False),
    "globals()": ("K = 1", "globals()['K']", "K = 2", False),
    "docstring": ("def k(): '1'", "int(k.__doc__)", "k.__doc__ = '2'", False),
    "made ufunc": ("K = 1; k = np.frompyfunc(lambda x: K, 1, 1)", "k(0)", "K = 2", False),
    "enum method": ("import enum\nK = 1\nclass E(enum.Enum):\n A = 0\n def k(e): return K", "E.A.k()", "K = 2", False),
    "enum of lists": ("import enum\nclass E(enum.Enum): A = [1]", "E.A.value[0]", "E.A.value[0] = 2", False),
    "private attribute": ("import enum\nE = enum.Enum('E', 'A'); E._K = 1", "E._K", "E._K = 2", False),
    "private state": ("import enum\nE = enum.Enum('E', 'A'); E.A._K = 1", "E.A._K", "E.A._K = 2", False),
    "hidden field": (
        "import collections\nclass T(collections.namedtuple('T', 'k')):\n __slots__ = (); k = 1\nt = T(0)",
        "t.k", "T.k = 2", False,
    ),
    "module named like enum": (
        "import enum\n__name__ = 'enums'; K = 1\nclass E(enum.Enum):\n A = 0\n def __call__(e): return K",
        "E.A()", "K = 2", False,
    ),
    "metaclass": (
        "import enum\nclass M(enum.EnumType): K = 1\nclass E(enum.Enum, metaclass=M): A = 0", "E.K", "M.K = 2", False,
    ),
    "NumPy subclass": ("class F(np.float32): K = [1]\nf = F(0)", "f.K[0]", "F.K[0] = 2", False),
    "frame": ("K = 1", "(x for x in ()).gi_frame.f_globals['K']", "K = 2", False),
    "tuple property": (
        "import typing\nK = 1\nclass T(typing.NamedTuple):\n x: int\n k = property(lambda self: K)\nt = T(0)",
        "t.k", "K = 2", False,
    ),
}  # fmt: skip


@pytest.mark.parametrize(("setup", "value", "change", "is_recorded"), CHANGES.values(), ids=CHANGES)
def test_a_change_is_seen(recorded, setup, value, change, is_recorded):
    names = {"__name__": "user", "micro": micro, "np": np, "fill": fill, "wraps": functools.wraps}
    names |= {name: types.ModuleType(name) for name in ("config", "inner")}
    exec(textwrap.dedent(setup) + f"\n@micro.vector_function\ndef function(out): fill(out, {value})", names)
    assert [first(names["function"]) for _ in range(2)] == [1, 1]
    exec(change, names)
    assert first(names["function"]) == 2
    assert len(recorded) == 2 * is_recorded


def test_a_function_that_is_marked_twice_is_watched():
    value = 1
    function = micro.vector_function(micro.vector_function(lambda out: fill(out, value)))
    assert first(function) == 1
    value = 2
    assert first(function) == 2


def test_an_attribute_that_a_class_gains_is_seen():
    point = collections.namedtuple("point", "x")
    function = micro.vector_function(lambda out, p, scaled: fill(out, p.scale if scaled else p.x))
    assert first(function, point(1), False) == 1
    for point.scale in (2, 3):
        assert first(function, point(1), True) == point.scale


def test_an_attribute_of_our_own_class_is_seen(monkeypatch):
    function = micro.vector_function(lambda out: fill(out, micro.RegTensor.scale))
    for scale in (2, 3):
        monkeypatch.setattr(micro.RegTensor, "scale", scale, raising=False)
        assert first(function) == scale


def test_the_block_index_is_never_recorded():
    function = micro.vector_function(lambda out: fill(out, kernel.get_block_idx()))
    assert run(function, np.zeros(24, np.int32), blocks=3)[0].tolist() == [0] * 8 + [1] * 8 + [2] * 8


def test_side_effects_happen_on_every_call(capsys):
    calls = 0

    @micro.vector_function
    def counts(out):
        nonlocal calls
        calls += 1
        fill(out, calls)

    prints = micro.vector_function(lambda out: print("here"))
    assert [first(counts), first(counts), first(prints), first(prints)] == [1, 2, 0, 0]
    assert capsys.readouterr().out == "here\nhere\n"


def guarded_read(src):
    try:
        return src.get_value(0)
    except:  # noqa: E722
        return -1


@pytest.mark.parametrize("read", [lambda t: t.get_value(0), lambda t: loaded(t).numpy()[0], guarded_read])
def test_data_is_read_on_every_call(recorded, read):
    function = micro.vector_function(lambda out, src: fill(out, read(src)))
    assert [run(function, np.zeros(8, np.int32), np.full(64, n, np.int32))[0][0] for n in (3, 4)] == [3, 4]
    assert not recorded


def test_a_warning_comes_on_every_call():
    function = micro.vector_function(lambda out: micro.arange(micro.RegTensor(np.int64), 0, "DECREASE_ORDER"))
    for _ in range(2):
        with pytest.warns(sim.KernelWarning, match="DECREASE_ORDER"):
            first(function)


def test_ctrl_is_read_at_replay(recorded):
    @micro.vector_function
    def double(values):
        lanes, mask = loaded(values), micro.create_mask(np.float16)
        micro.add(lanes, lanes, lanes, mask)
        micro.store_align(values, lanes, mask)

    found = [run(double, np.full(128, 60000, np.float16), ctrl={48: bit})[0][0] for bit in (1, 0, 1)]
    assert (found, len(recorded)) == ([np.inf, 65504, np.inf], 1)


def test_the_cache_drops_what_was_used_longest_ago(recorded, monkeypatch):
    monkeypatch.setattr(_function, "_MAX_RECORDED_OPS", 3 * _function._OPS_PER_ENTRY)
    function, counts = micro.vector_function(fill), []
    for value in (1, 2, 1, 3, 1, 2):
        assert first(function, value) == value
        counts.append(len(recorded))
    assert counts == [1, 2, 2, 3, 3, 4]


def test_more_tensors_than_a_recording_can_bind():
    function = micro.vector_function(lambda *outs: fill(outs[-1], 1))
    assert run(function, *[np.zeros(8, np.int32)] * 70)[-1][0] == 1
