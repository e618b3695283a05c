"""The window geometry of convolutions and pools, from ONNX's attributes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ascend_sim.errors import invalid_argument
from ascend_sim.integers import ceil_div
from ascend_sim.ops.common.arguments import checked_int
from ascend_sim.runtime.tensor import Shape

_AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


class Axis(NamedTuple):
    """Tap t of window i lies at `i * stride + t * dilation - pad`: in the input, or when transposed in the output."""

    inputs: int
    outputs: int
    taps: int
    stride: int
    dilation: int
    pad: int
    end_pad: int = 0

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def windows_of(self, tap: int) -> tuple[slice, slice]:
        """Return the windows in which `tap` is inside the input, and the positions that it reads."""
        return _inside(tap * self.dilation - self.pad, self.stride, self.outputs, self.inputs)

    def taps_of(self, window: int) -> tuple[slice, slice]:
        """Return the taps of `window` that are inside the input, and the positions that they read."""
        return _inside(window * self.stride - self.pad, self.dilation, self.taps, self.inputs)

    def phases(self) -> Iterator[Phase]:
        """Split a transposed convolution into plain ones, by output position modulo the stride."""
        common = math.gcd(self.stride, self.dilation)
        for first in range(min(self.stride, self.outputs)):
            reach = first + self.pad
            taps = [t for t in reversed(range(self.taps)) if (reach - t * self.dilation) % self.stride == 0]
            pad = (taps[0] * self.dilation - reach) // self.stride if taps else 0
            outputs = len(range(first, self.outputs, self.stride))
            axis = Axis(self.inputs, outputs, len(taps), 1, self.dilation // common, pad)
            picked = slice(taps[0], None, -(self.stride // common)) if taps else slice(0)
            yield Phase(axis, picked, slice(first, None, self.stride))


class Phase(NamedTuple):
    axis: Axis
    taps: slice
    outputs: slice


def _inside(start: int, step: int, count: int, length: int) -> tuple[slice, slice]:
    """Of `count` positions from `start`, return the indices and values of those in `range(length)`."""
    first, stop = max(0, ceil_div(-start, step)), min(count, ceil_div(length - start, step))
    if first >= stop:
        return slice(0), slice(0)
    return slice(first, stop), slice(start + first * step, start + stop * step, step)


def _checked_list(values: Sequence[int] | None, what: str, count: int, minimum: int) -> list[int]:
    if values is None:
        return [minimum] * count
    listed = [checked_int(value, f"each of the {what}") for value in values]
    if len(listed) != count or min(listed) < minimum:
        raise invalid_argument(f"the {what} must be {count} numbers of at least {minimum}, not {listed}")
    return listed


class Window(NamedTuple):
    """A sliding window's attributes. `pads` lists all the starts, then all the ends."""

    strides: Sequence[int] | None = None
    dilations: Sequence[int] | None = None
    pads: Sequence[int] | None = None
    auto_pad: str = "NOTSET"

    @classmethod
    def of(
        cls, strides: list[int] | None, dilations: list[int] | None, pads: list[int] | None, auto_pad: str
    ) -> Window:
        """Build from a node's attributes. An empty attribute counts as absent."""
        return cls(strides or None, dilations or None, pads or None, auto_pad or "NOTSET")

    def _explicit_axes(self, image: Shape, kernel: Shape) -> Iterator[Axis]:
        """Yield each axis with its explicit padding. `outputs` is still 0."""
        rank = len(image)
        if self.auto_pad not in _AUTO_PADS:
            raise invalid_argument(f"auto_pad must be one of {', '.join(_AUTO_PADS)}, not {self.auto_pad!r}")
        if min(kernel) < 1:
            raise invalid_argument(f"a kernel cannot be empty, but this one has the shape {kernel}")
        strides, dilations = (
            _checked_list(self.strides, "strides", rank, 1),
            _checked_list(self.dilations, "dilations", rank, 1),
        )
        pads = _checked_list(self.pads, "pads", 2 * rank, 0)
        if self.auto_pad != "NOTSET" and any(pads):
            raise invalid_argument(f"the pads {pads} cannot be given together with auto_pad {self.auto_pad}")
        for at in range(rank):
            yield Axis(image[at], 0, kernel[at], strides[at], dilations[at], pads[at], pads[rank + at])

    def _start_pad(self, padding: int) -> int:
        return max(padding + (self.auto_pad != "SAME_UPPER"), 0) // 2

    def axes(self, image: Shape, kernel: Shape, *, ceil_mode: bool = False) -> tuple[Axis, ...]:
        """With `ceil_mode` the last window may overhang the padding, if it starts before the input ends."""
        found = []
        for axis in self._explicit_axes(image, kernel):
            if self.auto_pad.startswith("SAME"):
                outputs = ceil_div(axis.inputs, axis.stride)
                padding = max((outputs - 1) * axis.stride + axis.span - axis.inputs, 0)
                pad = self._start_pad(padding)
                found.append(axis._replace(outputs=outputs, pad=pad, end_pad=padding - pad))
                continue
            padded = axis.pad + axis.inputs + axis.end_pad
            steps = ceil_div(padded - axis.span, axis.stride) if ceil_mode else (padded - axis.span) // axis.stride
            if ceil_mode and steps * axis.stride >= axis.pad + axis.inputs:
                steps -= 1
            if steps < 0:
                raise invalid_argument(f"a window of {axis.span} does not fit in an axis of {padded}, with its pads")
            found.append(axis._replace(outputs=steps + 1))
        return tuple(found)

    def transposed_axes(
        self, image: Shape, kernel: Shape, output_padding: Sequence[int] | None, output_shape: Sequence[int] | None
    ) -> tuple[Axis, ...]:
        found, rank = [], len(image)
        extras = _checked_list(output_padding, "output_padding", rank, 0)
        if output_shape is not None:  # some exporters put the batch and the channels first
            output_shape = _checked_list(output_shape[2 * (len(output_shape) == rank + 2) :], "output_shape", rank, 0)
        for at, axis in enumerate(self._explicit_axes(image, kernel)):
            full = (axis.inputs - 1) * axis.stride + axis.span + extras[at]
            if output_shape is not None or self.auto_pad.startswith("SAME"):
                outputs = axis.inputs * axis.stride if output_shape is None else output_shape[at]
                found.append(axis._replace(outputs=outputs, pad=self._start_pad(full - outputs)))
            elif full < axis.pad + axis.end_pad:
                raise invalid_argument(f"the pads take {axis.pad + axis.end_pad} from an axis of only {full}")
            else:
                found.append(axis._replace(outputs=full - axis.pad - axis.end_pad))
        return tuple(found)
