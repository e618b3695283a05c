"""Greedy generation: each chosen token is the next input, and the mask, the positions and the cache follow."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ascend_sim.analysis.deviation import MAX_FINITE
from ascend_sim.analysis.stepping.decoder import Decoder
from ascend_sim.analysis.stepping.steps import Run, Step, Steps, Values, fed_back, zeros
from ascend_sim.dtypes import Array
from ascend_sim.errors import invalid_argument


class _Text:
    """The sequences so far. `valid` and `positions` have a column for each cached token, and then each in `waiting`."""

    def __init__(self, decoder: Decoder, given: Values, cached: int | None) -> None:
        """`cached` is the length of the cache, if that is not fixed."""
        self.waiting = np.atleast_2d(given[decoder.tokens]).astype(np.int64)
        if self.waiting.ndim > 2 or not self.waiting.size:
            raise invalid_argument(f"a prompt has the shape [batch, tokens], not {list(self.waiting.shape)}")
        batch, length = self.waiting.shape
        name, numbered = decoder.named("mask"), given.get(decoder.named("positions") or "")
        if name in given:
            self.valid = self._valid(name, np.atleast_2d(given[name]), cached)
        else:
            slots = given.get(decoder.named("slots") or "", numbered)
            past = cached if cached is not None else 0 if slots is None else max(int(np.min(slots, initial=2**31)), 0)
            self.valid = np.ones((batch, min(past, decoder.capacity or past) + length), bool)
        self.positions = np.maximum(self.valid.cumsum(1) - 1, 0)
        if numbered is not None:
            if numbered.shape[-1:] != (length,) or numbered.size not in (length, batch * length):
                raise invalid_argument(f"the positions are {list(numbered.shape)}, but the prompt is {[batch, length]}")
            self.positions[:, self.past :] = numbered.reshape(-1, length)[:, : self.waiting.shape[1]]

    def _valid(self, name: str, mask: Array, cached: int | None) -> Array:
        (batch, length), valid = self.waiting.shape, mask != 0
        if mask.ndim > 2:
            raise invalid_argument(f"leave {name!r} out, or give it as [batch, tokens]: it is made for each step")
        if len(mask) != batch or mask.shape[1] < length or (cached is not None and mask.shape[1] != cached + length):
            raise invalid_argument(
                f"{name!r} has the shape {list(mask.shape)}, but the prompt is {[batch, length]}, "
                f"after {cached or 0} cached tokens"
            )
        used = np.flatnonzero(valid.any(0))
        if not used.size or not valid[:, used[-1]].all() or used[-1] < (cached or 0):
            raise invalid_argument(f"{name!r} pads some sequences on the right, but generation needs that on the left")
        end = int(used[-1]) + 1
        self.waiting = self.waiting[:, : end - (cached or 0)]
        start = 0 if cached is not None else min(int(used[0]), end - self.waiting.shape[1])
        return np.asarray(valid[:, start:end])

    @property
    def past(self) -> int:
        return int(self.valid.shape[1] - self.waiting.shape[1])

    def append(self, tokens: Array) -> None:
        self.waiting = np.hstack([self.waiting, tokens[:, None]])
        self.valid = np.pad(self.valid, ((0, 0), (0, 1)), constant_values=True)
        self.positions = np.hstack([self.positions, self.positions[:, -1:] + 1])


def _fitted(array: Array, length: int, *, at_end: bool = False) -> Array:
    """Pad the last axis with zeros."""
    padding = length - array.shape[-1]
    return np.pad(array, [*[(0, 0)] * (array.ndim - 1), (padding, 0) if at_end else (0, padding)])


@dataclass
class Generation(Steps):
    """Each step chooses one token. A model that takes one token a run needs several runs for its prompt."""

    decoder: Decoder = field(kw_only=True)

    def run(self, run: Run, forced: Sequence[Array | None] = ()) -> Iterator[Step]:
        decoder = self.decoder
        feed, text = self._start()
        for number in range(self.count):
            while text.waiting.size:
                count, followers = self._next_run(text)
                outputs = run(feed | followers)
                if not decoder.pairs:  # with no cache, every run takes the whole text
                    break
                if not text.past:
                    feed |= {name: outputs[output] for name, output in decoder.encoder_caches.items()}
                text.waiting = text.waiting[:, count:]
                if text.waiting.size or number + 1 < self.count:
                    feed |= {name: self._renewed(name, feed[name], outputs, count) for name in decoder.pairs}
            tokens, scores = self._choice(outputs[decoder.logits], len(text.valid), count)
            caches = {*decoder.pairs.values(), *decoder.encoder_caches.values()}
            results = {name: v for name, v in outputs.items() if name not in caches and not name.startswith("present")}
            yield Step(results if scores is None else results | {decoder.logits: scores}, tokens, scores)
            wanted = forced[number] if number < len(forced) else None
            text.append(tokens if wanted is None else wanted)

    @property
    def logits(self) -> str | None:
        return self.decoder.logits

    @property
    def has_several_runs(self) -> bool:
        return self.count > 1 or (self.decoder.step_tokens or math.inf) < self._prompt.waiting.shape[1]

    @functools.cached_property
    def _prompt(self) -> _Text:
        return self._start()[1]

    def start(self) -> Values:
        feed, text = self._start()
        return feed | self._next_run(text)[1]

    def _next_run(self, text: _Text) -> tuple[int, Values]:
        """How many tokens the next run takes, and the inputs that follow from the text."""
        count = min(self.decoder.step_tokens or text.waiting.shape[1], text.waiting.shape[1])
        return count, {name: self._follower(name, text, count) for name in self.decoder.roles}

    def _start(self) -> tuple[Values, _Text]:
        """The inputs that do not follow from the text, and the prompt."""
        decoder, given = self.decoder, self.feeds(0)
        batch, feed = len(np.atleast_2d(given[decoder.tokens])), dict(given)
        known = self.known_shapes({name: value for name, value in given.items() if name not in decoder.roles})
        for name in (*decoder.pairs, *decoder.encoder_caches):
            if name not in feed:
                shape = known[name] if name in known else decoder.state_shape(name, batch, 0)
                feed[name] = zeros(self.inputs[name], shape)
        for name in set(decoder.encoder_masks) - set(feed):
            source = "encoder_hidden_states" if decoder.tokens == "input_ids" else "input_ids"
            if not (found := known.get(name) or np.shape(given.get(source, ()))[:2]) or not all(found):
                raise invalid_argument(f'give the size of {name!r}, as in --input-shape "{name}:{batch},16"')
            feed[name] = np.ones_like(zeros(self.inputs[name], found))
        lengths = (feed[name].shape[axis] for name, axis in decoder.caches.items())
        text = _Text(decoder, given, max(lengths, default=None if decoder.pairs else 0))
        self._require_room(text)
        return feed, text

    def _require_room(self, text: _Text) -> None:
        decoder, (batch, length) = self.decoder, text.waiting.shape
        if decoder.batch not in (None, batch):
            raise invalid_argument(f"{decoder.tokens!r} takes {decoder.batch} sequences, but the prompt has {batch}")
        if (capacity := decoder.capacity) and text.past + length + self.count - 1 > capacity:
            most = capacity - text.past - length + 1
            raise invalid_argument(
                f"the model has room for {capacity} tokens, so after these {text.past + length} "
                + (f"--steps can be at most {most}" if most > 0 else "it has none left")
            )
        if decoder.pairs and (fixed := decoder.step_tokens or 1) > 1 and (self.count > 1 or length % fixed):
            raise invalid_argument(
                f"{decoder.tokens!r} takes exactly {fixed} tokens a run, so it cannot go on by one; "
                "export the model with an open length, or with a length of 1"
            )

    def _follower(self, name: str, text: _Text, count: int) -> Array:
        """The value of an input that follows from the text, for a run of the next `count` tokens."""
        decoder, port, past = self.decoder, self.inputs[name], text.past
        width = decoder.step_tokens or count
        shape, role = decoder.role_shape(name, len(text.valid), width, past), decoder.roles[name]
        value: Any
        if role == "mask":
            value = self._mask(name, text.valid[:, : past + count], width, shape)
        elif role in ("tokens", "positions"):
            value = _fitted(text.waiting[:, :count] if role == "tokens" else text.positions[:, past:][:, :count], width)
            value = value[0] if len(shape) == 1 else value
        elif role == "slots":
            value = past + np.arange(width) if shape[-1:] == (width,) else past
        else:
            total = past + count
            value = {"types": 0, "past_length": past, "total_length": total, "last_slot": total - 1}.get(role, past > 0)
        try:
            return np.broadcast_to(value, shape).astype(port.element)
        except ValueError:
            raise invalid_argument(f"{name!r} is {list(shape)}, which does not fit {np.shape(value)} values") from None

    def _mask(self, name: str, valid: Array, width: int, shape: tuple[int, ...]) -> Array:
        """A mask of more than two dimensions is causal. As floats, it is added to the scores."""
        if not shape or shape[-1] < valid.shape[1]:
            raise invalid_argument(f"{name!r} is {list(shape)}, which has no room for {valid.shape[1]} tokens")
        at_end, element = self.decoder.appends, np.dtype(self.inputs[name].element)
        if len(shape) < 3:
            return _fitted(valid[0] if len(shape) == 1 else valid, shape[-1], at_end=at_end)
        past = valid.shape[1] - width if self.decoder.pairs else 0
        causal = valid[:, None, :] & np.tri(width, valid.shape[1], past, bool)
        allowed = _fitted(causal, shape[-1], at_end=at_end).reshape(len(valid), *[1] * (len(shape) - 3), width, -1)
        return np.where(allowed, 0, -MAX_FINITE[element.name]) if element.name in MAX_FINITE else allowed

    def _renewed(self, name: str, old: Any, outputs: Values, count: int) -> Any:
        """An output may have only the new entries. A cache of fixed length keeps the latest."""
        decoder, new = self.decoder, outputs[self.decoder.pairs[name]]
        if isinstance(new, np.ndarray) and new.ndim == np.ndim(old):
            changed = [at for at in range(new.ndim) if new.shape[at] != old.shape[at]]
            axis = decoder.caches.get(name, changed[0] if len(changed) == 1 and decoder.appends else None)
            if axis is not None and set(changed) <= {axis}:
                if new.shape[axis] == count:
                    new = np.concatenate([old.astype(new.dtype), new], axis)
                if name not in decoder.caches:
                    new = new.take(range(-min(old.shape[axis], new.shape[axis]), 0), axis)
        return fed_back(self.inputs[name], decoder.pairs[name], new)

    def _choice(self, logits: Any, batch: int, count: int) -> tuple[Array, Array | None]:
        """The token after the last of `count`, and its scores."""
        if not isinstance(logits, np.ndarray) or not logits.size or logits.size % batch:
            raise invalid_argument(f"the output {self.decoder.logits!r} has no scores for {batch} sequences")
        is_token = logits.dtype.kind in "iu"
        rows = logits.reshape(batch, -1, 1 if is_token or logits.size == batch else logits.shape[-1])
        last = rows[:, min(count, rows.shape[1]) - 1]
        return (last[:, 0].astype(np.int64), None) if is_token else (last.astype(np.float32).argmax(1), last.copy())
