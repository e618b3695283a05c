"""A sequence of runs, in which outputs may become the next run's inputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ascend_sim.analysis.deviation import MAX_FINITE
from ascend_sim.analysis.stepping.decoder import length_axis
from ascend_sim.analysis.stepping.pairing import is_cache
from ascend_sim.dtypes import Array
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.graph.onnx import dimensions
from ascend_sim.graph.onnx.input_shapes import InputShapes
from ascend_sim.host import memory

if TYPE_CHECKING:
    from ascend_sim.graph.onnx.protos import Port

Values = dict[str, Any]
Run = Callable[[Values], Values]
"""Runs the model once, from inputs to outputs by name."""


class Misfit(SimError):
    """An output does not fit the input that it is paired with."""


class Step(NamedTuple):
    outputs: Values
    """Of a decoder, only those that are no cache, and only the last token's scores."""
    tokens: Array | None = None
    """The token that a decoder chose for each sequence."""
    scores: Array | None = None
    """What it chose them from."""


def zeros(port: Port, shape: Sequence[int]) -> Array:
    assert port.element is not None
    memory.require(math.prod(shape) * port.element.itemsize, f"an input of shape {list(shape)}")
    return np.zeros(shape, port.element)


def fed_back(port: Port, output: str, value: Any) -> Any:
    """Check that an output fits its input. Floats are left to the run, which may be a widened one."""
    if isinstance(value, list) != port.is_sequence or not isinstance(value, list | np.ndarray):
        raise Misfit(f"{output!r} cannot be fed back as {port.description.name!r}: their types differ")
    if isinstance(value, list):
        return value
    dims, wanted = port.description.shape, port.element
    sizes = zip(dims or (), value.shape, strict=False)
    fits = dims is None or (len(dims) == value.ndim and all(a == b or not isinstance(a, int) for a, b in sizes))
    if not fits or (value.dtype.kind in "iub") != (np.dtype(wanted).kind in "iub"):
        raise Misfit(
            f"the output {output!r} is {value.dtype}{list(value.shape)}, so it cannot be fed back as "
            f"{port.description.name!r}, which is {wanted}{'' if dims is None else dims}"
        )
    return value.astype(wanted) if value.dtype.kind in "iub" else value


@dataclass
class Steps:
    """Runs with inputs of their own. Those in `pairs` start at zero unless they are given, and then take outputs."""

    inputs: Mapping[str, Port]
    feeds: Callable[[int], Values]
    """The given and seeded inputs of a step. Each call for one step must give the same."""
    count: int
    pairs: Mapping[str, str] = field(default_factory=dict)
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The user's sizes for open dimensions."""
    unpadded: Callable[[int, Values], Values] = lambda number, outputs: outputs
    """A step's outputs without the samples that only fill its batch."""

    def run(self, run: Run, forced: Sequence[Array | None] = ()) -> Iterator[Step]:
        """Yield each step. A decoder goes on from the tokens in `forced`, where it has some, and not from its own."""
        yield Step(self.unpadded(0, outputs := run(self.start())))
        for number in range(1, self.count):
            state = {name: fed_back(self.inputs[name], out, outputs[out]) for name, out in self.pairs.items()}
            yield Step(self.unpadded(number, outputs := run(self.feeds(number) | state)))

    def start(self) -> Values:
        """The inputs of the first run."""
        feed = self.feeds(0)
        return feed | {name: self._initial(name, feed) for name in self.pairs if name not in feed}

    @property
    def logits(self) -> str | None:
        """The output from which a decoder chooses its tokens."""
        return None

    @property
    def has_several_runs(self) -> bool:
        return self.count > 1

    def prepared(self, feed: Values, ranges: InputShapes) -> Values:
        """Give floats their input's type, since the ends of a pair may differ in width, and check ATC's ranges."""
        arrays = {name: value for name, value in feed.items() if isinstance(value, np.ndarray)}
        ranges.require({name: array.shape for name, array in arrays.items()})
        floats = {name: array for name, array in arrays.items() if array.dtype.name in MAX_FINITE}
        with np.errstate(over="ignore"):
            return feed | {name: array.astype(self.inputs[name].element, copy=False) for name, array in floats.items()}

    def known_shapes(self, feed: Values) -> dict[str, tuple[int, ...]]:
        """The shapes that follow from `feed` and from the user's sizes."""
        declared = {name: port.description.shape for name, port in self.inputs.items()}
        given = {name: value.shape for name, value in feed.items() if isinstance(value, np.ndarray)}
        return dimensions.completed(declared, {**self.shapes, **given})

    def _initial(self, name: str, feed: Values) -> Any:
        port, known = self.inputs[name], self.known_shapes(feed)
        if port.is_sequence:
            return []
        if name in known:
            return zeros(port, known[name])
        sizes = dimensions.named_sizes({n: p.description.shape for n, p in self.inputs.items()}, known)
        dims, axis = port.description.shape or [None], length_axis(port) if is_cache(port) else None
        shape = [d if isinstance(d, int) else sizes.get(d or "", 0 if at == axis else -1) for at, d in enumerate(dims)]
        if -1 in shape:
            example = ",".join(str(abs(size)) for size in shape)
            raise invalid_argument(
                f'the state {name!r} has an open shape: give its first size, as in --input-shape "{name}:{example}", '
                "or an --input file"
            )
        return zeros(port, shape)
