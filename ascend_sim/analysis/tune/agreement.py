"""Compares what a candidate wrote with what the first candidate did."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array
from ascend_sim.runtime.tensor import Tensor, address_of, host_view, place_of

# Another tiling adds in another order. These allow for that, and other types must be equal.
_TOLERANCES = {"float64": 1e-9, "float32": 1e-4, "complex64": 1e-4, "float16": 4e-3, "bfloat16": 3e-2}


class Result(NamedTuple):
    values: Array
    stored: Array
    """Which elements the launch stored to. The values cannot tell, if the tensor held the result before."""


def _tensors(name: str, value: Any) -> Iterator[tuple[str, Tensor]]:
    if isinstance(value, Tensor):
        yield name, value
    for at, item in enumerate(value if type(value) in (list, tuple) else ()):
        yield from _tensors(f"{name}[{at}]", item)


def _stored(tensor: Tensor, stores: Sequence[range]) -> Array:
    found, base = np.zeros(tensor.size, bool), address_of(tensor)
    for store in stores if tensor.size else ():
        start, stop = (max(address - base, 0) * tensor.size for address in (store.start, store.stop))
        found[start // tensor.nbytes : -(-stop // tensor.nbytes)] = True
    return found


def compared(tensors: Mapping[str, Any], scratch: Collection[str]) -> dict[str, Tensor]:
    """A launch's tensors, but for its workspaces."""
    kept = (name for name in tensors if name not in scratch and "workspace" not in name.lower())
    return {label: tensor for name in kept for label, tensor in _tensors(name, tensors[name])}


def result(tensor: Tensor, stores: Sequence[range]) -> Result:
    """`stores` are the addresses that the launch wrote. The next launch overwrites the values."""
    return Result(host_view(tensor), _stored(tensor, stores))


def unwritten(tensors: Mapping[str, Tensor]) -> list[str]:
    """Describe each tensor of which only a part has ever been written."""
    found = []
    for name, tensor in tensors.items():
        allocation, start = place_of(tensor)
        if allocation.written is not None and (flags := allocation.written[start : start + tensor.nbytes]).any():
            count = (flags.size - np.count_nonzero(flags)) * tensor.size // flags.size
            found += [f"{count:,} of the {tensor.size:,} elements of `{name}`"] * bool(count)
    return found


def _wrong(got: Array, wanted: Array, tolerance: float) -> Array:
    """An element may be off by `tolerance` times the sum of its own magnitude and the typical one."""
    if not tolerance and got.dtype.kind in "iubV" and dtypes.of(got.dtype).kind != "float":
        return np.asarray(got != wanted)
    with np.errstate(all="ignore"):
        got, wanted = (each.astype(np.complex128 if each.dtype.kind == "c" else np.float64) for each in (got, wanted))
        sizes = np.abs(wanted)
        usual = sizes[np.isfinite(sizes) & (sizes > 0)]
        allowed = tolerance * (sizes + (np.median(usual) if usual.size else 0))
        is_close = np.isfinite(sizes) & (np.abs(got - wanted) <= allowed)
        return np.asarray(~(is_close | (got == wanted) | (np.isnan(got) & np.isnan(wanted))))


def difference(found: Mapping[str, Result], first: Mapping[str, Result], tolerance: float | None) -> str | None:
    """Say how the results differ, if they do."""
    if found.keys() != first.keys():
        return f"wrong-output: it has the tensors {', '.join(found)}, but the first candidate has {', '.join(first)}"
    for name, (got, _) in found.items():
        wanted = first[name].values
        if got.shape != wanted.shape:
            return f"wrong-output: `{name}` has the shape {got.shape}, but the first candidate's has {wanted.shape}"
        got, wanted = got.ravel(), wanted.ravel()
        if np.array_equal(got.view(np.uint8), wanted.view(np.uint8)):
            continue
        allowed = _TOLERANCES.get(got.dtype.name, 0) if tolerance is None else tolerance
        if (wrong := np.flatnonzero(_wrong(got, wanted, 0 if got.dtype.names else allowed))).size:
            return (
                f"wrong-output: `{name}` differs from the first candidate's in {wrong.size:,} of {got.size:,} "
                f"elements; element {wrong[0]:,} is {got[wrong[0]]!s}, not {wanted[wrong[0]]!s}"
            )
    for name, (_, stored) in found.items():
        if (skipped := np.flatnonzero(first[name].stored & ~stored)).size:
            return (
                f"wrong-output: it skips {skipped.size:,} elements of `{name}` that the first candidate writes; "
                f"the first is element {skipped[0]:,}"
            )
    return None
