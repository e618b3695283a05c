"""The windows that convolution and pooling slide over the spatial axes of [batch, channel, ...]."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.graph.reference.arguments import require
from ascend_sim.ops.common.windows import Axis, Window


@dataclass(frozen=True)
class Sliding:
    """The fields of `Axis` as arrays over all spatial axes. `counts` is the number of windows."""

    lengths: Array
    counts: Array
    kernel: Array
    strides: Array
    dilations: Array
    before: Array
    after: Array

    @classmethod
    def over(
        cls, lengths: Sequence[int], kernel_shape: Sequence[int], ceil_mode: int = 0, **attributes: Any
    ) -> Sliding:
        window = _window(lengths, kernel_shape, attributes)
        return cls._of(window.axes(tuple(lengths), tuple(kernel_shape), ceil_mode=bool(ceil_mode)))

    @classmethod
    def transposed(
        cls,
        counts: Sequence[int],
        kernel_shape: Sequence[int],
        output_padding: Sequence[int] = (),
        output_shape: Sequence[int] = (),
        **attributes: Any,
    ) -> Sliding:
        """The windows of a transposed convolution: one over the output for each input element."""
        window = _window(counts, kernel_shape, attributes)
        axes = window.transposed_axes(tuple(counts), tuple(kernel_shape), output_padding or None, output_shape or None)
        return cls._of([axis._replace(inputs=axis.outputs, outputs=axis.inputs) for axis in axes])

    @classmethod
    def _of(cls, axes: Sequence[Axis]) -> Sliding:
        return cls(*np.transpose(axes))

    @property
    def span(self) -> Any:
        return (self.kernel - 1) * self.dilations + 1

    @property
    def reach(self) -> Any:
        """The distance from the start of the first window to the end of the last."""
        return (self.counts - 1) * self.strides + self.span

    def padded(self, x: Array, fill: Any = 0) -> Array:
        """Pad `x` so that every window fits."""
        after = np.maximum(self.reach - self.before - self.lengths, 0)
        if not (self.before.any() or after.any()):
            return x
        return np.pad(x, [(0, 0), (0, 0), *zip(self.before, after, strict=True)], constant_values=fill)

    def taps(self) -> Iterator[tuple[Any, ...]]:
        """For each kernel position, yield the index of the padded elements that it reads."""
        for tap in np.ndindex(*self.kernel):
            starts = tap * self.dilations
            yield box(starts, starts + self.counts * self.strides, self.strides)


def _window(lengths: Sequence[int], kernel: Sequence[int], attributes: dict[str, Any]) -> Window:
    require(0 < len(lengths) == len(kernel), f"a kernel of {list(kernel)} does not fit spatial axes of {list(lengths)}")
    return Window(**{name: value for name, value in attributes.items() if value})


def box(*bounds: Iterable[int | None]) -> tuple[Any, ...]:
    """Slice the trailing axes. Each argument lists one of `slice`'s arguments for every axis."""
    return (..., *map(slice, *bounds))
