"""Estimates a decoder's time to the first token, its tokens a second, and its longest context."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from ascend_sim.analysis.estimate import Estimate
from ascend_sim.analysis.estimating import position_limit
from ascend_sim.analysis.estimating.cases import Case
from ascend_sim.analysis.stepping.decoder import Decoder
from ascend_sim.errors import SimError, Status, invalid_argument
from ascend_sim.graph import loading
from ascend_sim.graph.batch_axis import BatchAxis
from ascend_sim.graph.compiler import Compiler
from ascend_sim.graph.ir import Constant, Value
from ascend_sim.graph.onnx import dimensions
from ascend_sim.graph.onnx.importer import Model
from ascend_sim.graph.onnx.input_shapes import Shapes
from ascend_sim.integers import ceil_div

MAX_CONTEXT = 1 << 20  # the search ends here
_MAX_SAMPLES, _MAX_PROBES = 12, 12
_CONTEXT_TOLERANCE = 0.02
_MAX_UNCACHED_GROWTH = 4  # without a cache, memory grows with the square of the length
_BLIND_GROWTH = 16  # until two steps differ in memory
_PIECES = 4  # into which a prompt is cut, each time that it does not fit
_FRACTAL = 16


class Time(NamedTuple):
    duration_us: float
    range_us: tuple[float, float]


class Context(NamedTuple):
    tokens: int | None
    """None if nothing grows with it."""
    limited_by: Literal["memory", "positions", "shapes", "search", "nothing"]
    node: str = ""
    """The node that reads the table of positions."""


class Generation(NamedTuple):
    prompt_length: int
    new_tokens: int
    first_token: Time
    step: Time
    """The mean of the steps after the first token."""
    context: Context
    prompt_runs: int
    has_cache: bool
    prompt: Estimate
    """The run that takes the prompt, or a middle one of several."""
    middle: Estimate
    """A step about halfway."""
    prompt_case: Case
    middle_case: Case

    @property
    def batch_size(self) -> int:
        return self.middle.profile.batch_size or 1

    @property
    def tokens_per_second(self) -> float:
        """For the whole batch."""
        return self.batch_size * 1e6 / self.step.duration_us

    @property
    def fits(self) -> bool:
        longest = self.context.tokens
        return self.prompt.fits and (longest is None or self.prompt_length + self.new_tokens - 1 <= longest)


def _with_constant(model: Model, name: str, value: bool, shape: tuple[int, ...]) -> Model:
    """A copy whose nodes read a constant in place of an input. An If then keeps only the branch that runs."""
    copy = loading.copy(model)
    at = [port.description.name for port in copy.inputs].index(name)
    constant = Constant.of(np.full(shape, value, copy.inputs[at].element))
    copy.graph.inputs[at].replace_with(Value(name, constant=constant))
    return copy


def with_given_sizes(decoder: Decoder, given: Shapes) -> Decoder:
    """Take the open sizes of the caches, other than their batch and length, from the user's shapes."""
    inputs = dict(decoder.inputs)
    sizes = dimensions.named_sizes({name: port.description.shape for name, port in inputs.items()}, given)
    for name in decoder.pairs:
        port, kept = inputs[name], (0, decoder.caches.get(name))
        dims = list(port.description.shape or ())
        for axis, dim in enumerate(dims):
            if axis not in kept and not isinstance(dim, int) and "batch" not in str(dim):
                dims[axis] = given[name][axis] if len(given.get(name, ())) == len(dims) else sizes.get(dim or "", dim)
        inputs[name] = dataclasses.replace(port, description=dataclasses.replace(port.description, shape=dims or None))
    return dataclasses.replace(decoder, inputs=inputs)


def limit_of(model: Model, decoder: Decoder, upper_ends: Shapes) -> Context | None:
    """The most tokens that the model itself can take."""
    limits = [Context(decoder.capacity, "shapes")] if decoder.capacity else []
    limits += [Context(upper_ends[n][axis] + 1, "shapes") for n, axis in decoder.caches.items() if n in upper_ends]
    positions = [name for name, role in decoder.roles.items() if role in ("positions", "slots")]
    if table := position_limit.find(model, positions, decoder.named("mask")):
        limits.append(Context(table[0], "positions", table[1]))
    return min(limits, key=lambda limit: limit.tokens or 0, default=None)


class _Runs:
    """The dry runs of one decoder on one chip. Runs with the same shapes are made once."""

    def __init__(self, case: Case, decoder: Decoder, batch: int) -> None:
        self.decoder, self.batch, self.base = decoder, batch, case
        self._branches: dict[bool, Case] = {}
        self._done: dict[object, Estimate] = {}
        self.peaks: dict[int, int] = {}
        """The memory of each step so far, by its context."""

    def _branch(self, has_past: bool) -> Case:
        if (switch := self.decoder.named("switch")) is None:
            return self.base
        if has_past not in self._branches:
            shape, compiler = self.decoder.role_shape(switch, self.batch, 1, 0), self.base.compiler
            source = _with_constant(self.base.source, switch, has_past, shape)
            model = loading.adapt(loading.copy(source), compiler.options)
            own = Compiler(model, compiler.device, compiler.options)
            self._branches[has_past] = self.base._replace(source=source, compiler=own)
        return self._branches[has_past]

    def case(self, tokens: int, past: int) -> Case:
        return self._branch(past > 0)._replace(shapes=self.base.shapes | self.decoder.shapes(self.batch, tokens, past))

    def estimate(self, case: Case) -> Estimate:
        if (key := (case.compiler, *case.shapes.items())) not in self._done:
            self._done[key] = case.estimate()
            self._done[key].profile.batch_size = self.batch
        return self._done[key]

    def prompt_case(self, tokens: int, past: int) -> Case:
        try:
            self.estimate(case := self.case(tokens, past))
        except SimError as error:
            if past or error.status == Status.OUT_OF_MEMORY or not self.decoder.caches:
                raise
            self.estimate(case := self.case(tokens, 1))  # an exporter may have assumed that the cache is never empty
        return case

    def step_case(self, context: int) -> Case:
        """The run that has `context` tokens to attend to, with the new one."""
        fixed = self.decoder.step_tokens
        return self.case(fixed or 1, context - 1) if self.decoder.pairs else self.case(fixed or context, 0)

    def step(self, context: int) -> Estimate:
        found = self.estimate(self.step_case(context))
        self.peaks[context] = found.profile.peak_bytes or 0
        return found


def _samples(steps: range, most: int, *, are_lengths: bool = True) -> dict[int, int]:
    """Cut the steps into equal parts. Return a step from the middle of each, with the size of its part.

    A length of whole fractals needs fewer layout conversions than the 15 around it, so it stands only for itself.
    """
    count = min(most, len(steps))
    parts = (steps[a:b] for a, b in itertools.pairwise(len(steps) * at // count for at in range(count + 1)))
    found = {}
    for at, part in enumerate(parts):
        middle = (len(part) - 1 + at % 2) // 2
        near = sorted(part[max(middle - 2, 0) : middle + 3], key=lambda step: abs(step - part[middle]))
        found[next((step for step in near if step % _FRACTAL > 1 or not are_lengths), near[0])] = len(part)
    return found


def _total(samples: Mapping[int, int], run: Callable[[int], Estimate], divisor: int = 1) -> Time:
    """The steps share their errors, so their ranges add."""
    profiles = [run(step).profile for step in samples]
    times = np.array([(profile.duration_us, *profile.duration_range_us) for profile in profiles])
    total, low, high = (np.average(times, 0, list(samples.values())) * sum(samples.values()) / divisor).tolist()
    return Time(total, (low, high))


def _next_probe(peaks: Mapping[int, int], memory: int, low: int) -> float:
    """The context at which memory would be full, by the secant through the two nearest steps."""
    (a, b) = (sorted(peaks, key=lambda context: abs(peaks[context] - memory)) * 2)[:2]
    slope = (peaks[a] - peaks[b]) / (a - b or 1)
    return a + (memory - peaks[a]) / slope if slope > 0 else low * _BLIND_GROWTH


def _longest(runs: _Runs, limit: Context | None, memory: int) -> Context:
    """Search for the longest step that fits. Memory is nearly linear in the context, so a few secants find it."""
    decoder, peaks = runs.decoder, runs.peaks
    if not decoder.caches and (decoder.pairs or decoder.step_tokens):  # every step has the same shapes
        return (limit or Context(None, "nothing")) if max(peaks.values()) <= memory else Context(0, "memory")
    end = limit if limit and (limit.tokens or 0) <= MAX_CONTEXT else Context(MAX_CONTEXT, "search")
    most, failures = end.tokens or 0, dict[int, SimError]()
    for probes in itertools.count():
        high = min((*failures, *(context for context, peak in peaks.items() if peak > memory), most + 1))
        low = max((context for context, peak in peaks.items() if peak <= memory and context < high), default=0)
        if low >= most:
            return end
        guess = _next_probe(peaks, memory, low)
        is_near = min(high, guess if guess >= low else high) <= low * (1 + _CONTEXT_TOLERANCE) < most
        if is_near or high - low == 1 or probes == _MAX_PROBES:
            break
        probe = int(guess * (1 - _CONTEXT_TOLERANCE / 2)) if guess <= most else most
        probe = probe if decoder.pairs else min(probe, max(low, 1) * _MAX_UNCACHED_GROWTH)
        probe = probe if low < probe < high else 2 if not low and probe < 2 < high else math.isqrt(low * high) or 1
        try:
            runs.step(probe := max(probe, low + 1))
        except SimError as error:
            failures[probe] = error
    return Context(low, "shapes" if high in failures and failures[high].status != Status.OUT_OF_MEMORY else "memory")


def _prompt_width(runs: _Runs, length: int, *, steps_fit: bool) -> int:
    """How many tokens of the prompt each run takes: all, if the model and the memory allow it."""
    decoder, width = runs.decoder, length
    if decoder.step_tokens or not decoder.pairs:
        return decoder.step_tokens or length
    while width > 1:
        try:
            last = (length - 1) // width  # it needs the most memory
            found = runs.estimate(runs.prompt_case(width, width * (last if steps_fit else last // 2)))
            if found.fits or not steps_fit:
                break
        except SimError as error:
            if error.status != Status.OUT_OF_MEMORY:
                return 1  # its input is open, but its nodes were traced for one token
        width = ceil_div(width, _PIECES)
    return width


def generation(case: Case, decoder: Decoder, batch: int, prompt_length: int, new_tokens: int) -> Generation:
    """`case.shapes` has the inputs that the decoder does not make, such as an encoder's states."""
    compiler = case.compiler
    limit = limit_of(compiler.model, decoder, compiler.options.input_shapes.upper_ends)
    if limit and limit.tokens and (needed := prompt_length + new_tokens - 1) > limit.tokens:
        why = f"the table of node {limit.node!r} ends there" if limit.node else "its input shapes fix that"
        raise invalid_argument(
            f"a prompt of {prompt_length:,} and {new_tokens:,} new tokens need {needed:,} positions, "
            f"but the model takes at most {limit.tokens:,}: {why}"
        )
    axis = case.axis or BatchAxis({decoder.tokens: 0}, is_guess=True)
    runs, most = _Runs(case._replace(axis=axis), decoder, batch), case.affordable_runs(2, _MAX_SAMPLES)
    first = min(prompt_length + 1, limit.tokens if limit and limit.tokens else prompt_length + 1)
    contexts = range(first, first + max(new_tokens - 1, 1))
    steps = _samples(contexts, most)
    step = _total(steps, runs.step, len(contexts))

    steps_fit = all(runs.step(context).fits for context in steps)
    width = _prompt_width(runs, prompt_length, steps_fit=steps_fit)
    pieces = _samples(range(ceil_div(prompt_length, width)), most if steps_fit else 1, are_lengths=width == 1)
    first_token = _total(pieces, lambda piece: runs.estimate(runs.prompt_case(width, piece * width)))

    context, middle = _longest(runs, limit, compiler.device.chip.dram_bytes), list(steps)[len(steps) // 2]
    prompt = runs.prompt_case(width, list(pieces)[len(pieces) // 2] * width)
    return Generation(
        prompt_length, new_tokens, first_token, step, context, ceil_div(prompt_length, width), bool(decoder.pairs),
        runs.estimate(prompt), runs.step(middle), prompt, runs.step_case(middle),
    )  # fmt: skip
