"""RNN, GRU and LSTM: one loop over time and directions, and a cell for each."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.graph.reference.arguments import choice, require
from ascend_sim.graph.reference.routines.arithmetic import softsign
from ascend_sim.graph.reference.routines.indexing import checked_lengths, reversed_within
from ascend_sim.graph.reference.table import routine

_Activation: TypeAlias = Callable[[Array], Any]

# Each function, and the defaults of its alpha and beta, if it takes them.
ACTIVATIONS: dict[str, tuple[Callable[..., Any], tuple[float, ...]]] = {
    "relu": (lambda x: np.maximum(x, 0), ()),
    "tanh": (np.tanh, ()),
    "sigmoid": (lambda x: 1 / (1 + np.exp(-x)), ()),
    "affine": (lambda alpha, beta, x: alpha * x + beta, (1, 0)),
    "leakyrelu": (lambda alpha, x: np.where(x < 0, alpha * x, x), (0.01,)),
    "thresholdedrelu": (lambda alpha, x: np.where(x > alpha, x, 0), (1,)),
    "scaledtanh": (lambda alpha, beta, x: alpha * np.tanh(beta * x), (1, 1)),
    "hardsigmoid": (lambda alpha, beta, x: np.clip(alpha * x + beta, 0, 1), (0.2, 0.5)),
    "elu": (lambda alpha, x: np.where(x < 0, alpha * np.expm1(x), x), (1,)),
    "softsign": (softsign, ()),
    "softplus": (lambda x: np.logaddexp(x, 0), ()),
}


@dataclass(frozen=True)
class _Cell:
    """One time step in one direction. It maps the projected input and the states to the next states.

    Weights are [gate, hidden, hidden], transposed to multiply on the right. Gates are [gate, batch, hidden].
    """

    weights: Array
    bias: Array
    peepholes: Array | None
    activations: Sequence[_Activation]
    clip: float | None
    input_forget: int
    linear_before_reset: int
    rounded: _Activation

    def gate(self, activation: int, x: Array) -> Any:
        return self.activations[activation](x if self.clip is None else np.clip(x, -self.clip, self.clip))

    def rnn(self, x: Array, h: Array) -> tuple[Array, ...]:
        return (self.gate(0, (x + h @ self.weights + self.bias)[0]),)

    def gru(self, x: Array, h: Array) -> tuple[Array, ...]:
        update, reset = self.gate(0, x[:2] + h @ self.weights[:2] + self.bias[:2])
        if self.linear_before_reset:
            hidden_term = reset * (h @ self.weights[2] + self.bias[2])
        else:
            hidden_term = (reset * h) @ self.weights[2] + self.bias[2]
        return ((1 - update) * self.gate(1, x[2] + hidden_term) + update * h,)

    def lstm(self, x: Array, h: Array, c: Array) -> tuple[Array, ...]:
        i, o, f, candidate = x + self.rounded(h) @ self.weights + self.bias
        if self.peepholes is not None:
            i, f = i + self.peepholes[0] * c, f + self.peepholes[2] * c
        i = self.gate(0, i)
        c = (1 - i if self.input_forget else self.gate(0, f)) * c + i * self.gate(1, candidate)
        o = self.gate(0, o if self.peepholes is None else o + self.peepholes[1] * c)
        return o * self.activations[2](c), c


# Step function, gate count, state count and default activations.
_KINDS: dict[str, tuple[Callable[..., tuple[Array, ...]], int, int, list[str]]] = {
    "RNN": (_Cell.rnn, 1, 1, ["Tanh"]),
    "GRU": (_Cell.gru, 3, 1, ["Sigmoid", "Tanh"]),
    "LSTM": (_Cell.lstm, 4, 2, ["Sigmoid", "Tanh", "Tanh"]),
}


@routine(*_KINDS)
def rnn(
    x: Array,
    w: Array,
    r: Array,
    b: Array | None = None,
    lengths: Array | None = None,
    initial_h: Array | None = None,
    initial_c: Array | None = None,
    peepholes: Array | None = None,
    *,
    op_type: str,
    direction: str,
    hidden_size: int | None = None,
    layout: int = 0,
    activations: Sequence[str] = (),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    clip: float | None = None,
    input_forget: int = 0,
    linear_before_reset: int = 0,
    rounded: _Activation = np.asarray,
) -> tuple[Array, ...]:
    """`rounded` is applied to an LSTM's input and state before each matrix product."""
    step, gates, state_count, defaults = _KINDS[op_type]
    # The first GRU's schema misspells its own default.
    direction = "forward" if direction == "foward" else direction
    backwards = choice("direction", direction, {"forward": [False], "reverse": [True], "bidirectional": [False, True]})
    require(x.ndim == 3 and r.ndim == 3, "X and R must have rank 3")
    x, ways, hidden = x.swapaxes(0, layout), len(backwards), hidden_size or r.shape[2]
    steps, batch, features = x.shape
    state_shape = (batch, ways, hidden) if layout else (ways, batch, hidden)
    w, r = _shaped("W", w, x, ways, gates * hidden, features), _shaped("R", r, x, ways, gates * hidden, hidden)
    b = _shaped("B", b, x, ways, 2 * gates * hidden).reshape(ways, 2, gates, 1, hidden)
    peepholes = None if peepholes is None else _shaped("P", peepholes, x, ways, 3 * hidden).reshape(ways, 3, hidden)
    initial = [_shaped("an initial state", given, x, *state_shape) for given in (initial_h, initial_c)[:state_count]]
    lengths = np.full(batch, steps) if lengths is None else checked_lengths(lengths, x)
    functions = _activations(activations or defaults * ways, activation_alpha, activation_beta)
    require(
        len(functions) >= len(defaults) * ways, f"{len(defaults) * ways} activations are needed, not {len(functions)}"
    )

    y, last = np.zeros((steps, ways, batch, hidden), x.dtype), np.zeros((state_count, ways, batch, hidden), x.dtype)
    for way, backward in enumerate(backwards):
        cell = _Cell(
            np.ascontiguousarray(r[way].reshape(gates, hidden, hidden).swapaxes(1, 2)),
            b[way, 1],
            None if peepholes is None else peepholes[way],
            functions[way * len(defaults) :],
            clip,
            input_forget,
            linear_before_reset,
            rounded,
        )
        projected = rounded(reversed_within(x, lengths) if backward else x).reshape(steps * batch, features) @ w[way].T
        projected = projected.reshape(steps, batch, gates, hidden).swapaxes(1, 2) + b[way, 0]
        states = tuple(state.swapaxes(0, layout)[way] for state in initial)
        endings = set(lengths.tolist())
        for time in range(max(endings, default=0)):
            states = step(cell, projected[time], *states)
            y[time, way] = states[0]
            if time + 1 in endings:
                last[:, way, lengths == time + 1] = np.stack(states)[:, lengths == time + 1]
        y[:, way][np.arange(steps)[:, None] >= lengths] = 0
        if backward:
            y[:, way] = reversed_within(y[:, way], lengths)
    return np.moveaxis(y, 2, 0) if layout else y, *(state.swapaxes(0, layout) for state in last)


def _shaped(name: str, given: Array | None, like: Array, *shape: int) -> Array:
    if given is None:
        return np.zeros(shape, like.dtype)
    require(given.shape == shape, f"{name} must have shape {list(shape)}, not {list(given.shape)}")
    return given


def _activations(names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]) -> list[_Activation]:
    """Bind the activations. Each consumes an alpha or a beta only if it takes one."""
    supplies, functions = (iter(alphas), iter(betas)), []
    for name in names:
        function, defaults = choice("an activation", name.lower(), ACTIVATIONS)
        functions.append(functools.partial(function, *map(next, supplies, defaults)))
    return list(functions)
