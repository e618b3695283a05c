"""Builds the inputs for each run of a model, from files or from a random seed."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ascend_sim.analysis.random_inputs import random_array
from ascend_sim.cli.common.report import UsageError, notify
from ascend_sim.cli.common.sources import Given, Input, Reader, is_open
from ascend_sim.cli.common.tensor_files import Raw
from ascend_sim.cli.common.values import Value, type_of
from ascend_sim.dtypes import Array
from ascend_sim.graph.onnx import dimensions
from ascend_sim.graph.onnx.input_shapes import InputShapes, Shapes

if TYPE_CHECKING:
    from ascend_sim.graph.onnx.protos import Port

_SEEDED_SEQUENCE_LENGTH = 3


def _converted(array: Array, wanted: Input, path: str, rounded: list[str]) -> Array:
    """Convert to the input's dtype. Floats may be rounded, which `rounded` notes; any other change is an error."""
    target = wanted.dtype.numpy
    if array.dtype == target:
        return array
    if array.dtype == np.dtype(f"V{target.itemsize}") and target.isbuiltin == 2:
        return array.view(target)
    if array.dtype.kind in ("biufc" if wanted.dtype.kind == "complex" else "biuf"):
        with np.errstate(all="ignore"):
            converted = array.astype(target)
            restored = (converted if array.dtype.kind == "c" else converted.real).astype(array.dtype)
            # A round trip alone would miss a change of sign.
            if np.array_equal(restored, array, equal_nan=True) and np.array_equal(converted.real < 0, array.real < 0):
                return converted
            rounds = array.dtype.kind in "fc" and wanted.dtype.kind in ("float", "complex")
            if rounds and np.array_equal(np.isfinite(converted), np.isfinite(array)):
                rounded.append(f"the {array.dtype} values of {path} are rounded to {wanted.dtype}")
                return converted
    raise UsageError(f"{wanted}, which cannot hold the {array.dtype} values of {path}")


def _example(wanted: Input, dims: Sequence[int | str | None]) -> str:
    sizes = ",".join("1" if is_open(dim) else str(dim) for dim in wanted.port.model_dims(dims)) or "1"
    return f'--input-shape "{wanted.name}:{sizes}"'


def _raw_shape(raw: Raw, wanted: Input, dims: Sequence[int | str | None] | None, *, may_stack: bool) -> list[int]:
    """A raw file has the input's dtype, and its size settles one open dimension."""
    if wanted.is_sequence:
        raise UsageError(f"{wanted}, which a raw file such as {raw.path} cannot hold")
    sizes = [-1] if dims is None else [-1 if is_open(dim) else int(dim or 0) for dim in dims]
    has, fixed = f"{raw.path} has {len(raw.content):,} bytes", [size for size in sizes if size >= 0]
    unit = wanted.dtype.nbytes(math.prod(fixed))
    if -1 in sizes:
        count, rest = divmod(len(raw.content), unit or 1)
        if rest or not count or not unit:
            hint = f". That is the size of {fixed} in {other}" if (other := raw.other_type(fixed)) else ""
            raise UsageError(f"{wanted}, which takes a multiple of {unit:,} bytes, but {has}{hint}")
        last = len(sizes) - 1 - sizes[::-1].index(-1)
        shape = [count if at == last else size if size >= 0 else 1 for at, size in enumerate(sizes)]
        if dims is None or (sizes.count(-1) > 1 and count > 1):
            example = _example(wanted, shape)
            raise UsageError(f"{wanted}, and {has}, which fit several shapes: give its own, as in {example}")
        return shape
    if raw.fits(wanted.dtype, sizes):
        return sizes
    is_sample = len(sizes) > 1 and raw.fits(wanted.dtype, sizes[1:])
    if is_sample and may_stack:
        return [1, *sizes[1:]]
    hints = ["one sample (a folder or a list of such files is stacked into batches)"] * is_sample
    hints += [f"that shape in {other}"] if (other := raw.other_type(sizes)) else []
    hint = f". That is the size of {', or of '.join(hints)}" * bool(hints)
    raise UsageError(f"{wanted}, which takes {unit:,} bytes as {sizes}, but {has}{hint}")


def _stacked(series: list[Given], shapes: Shapes) -> list[Given]:
    """Like the vendor's benchmark tool, fill a fixed batch with a folder's single samples, and pad the last."""
    wanted, samples = series[0].wanted, [given.value for given in series if isinstance(given.value, np.ndarray)]
    batch = (shapes.get(wanted.name) or wanted.dims or [None])[0]
    if not isinstance(batch, int) or batch < 2 or len(samples) < len(series) or not all(g.folder for g in series):
        return series
    if len({(sample.shape, sample.dtype) for sample in samples}) > 1 or samples[0].shape[:1] != (1,):
        return series
    samples += [np.zeros_like(samples[0])] * (padding := -len(samples) % batch)
    padded = ", and the last is padded with zeros" * bool(padding)
    each = f"each file of {series[0].folder} is one {samples[0].dtype} sample"
    notify("warning", f"{each}, so {batch} make a batch{padded}")
    return [series[at]._replace(value=np.concatenate(samples[at : at + batch])) for at in range(0, len(series), batch)]


def given_shapes(gears: Sequence[Sequence[Port]], sources: list[str]) -> Shapes:
    """The shape of each tensor that the `--input` files give for the first run. A raw file's size picks a gear's."""
    reader, first = Reader(gears[0]), dict[str, Given]()
    for given in (given for source in sources for given in reader.read(source)):
        first.setdefault(given.wanted.name, given)
    shapes = {name: given.value.shape for name, given in first.items() if isinstance(given.value, np.ndarray)}
    for name, (wanted, raw, path, _) in first.items():
        if isinstance(raw, Raw):
            own = {port.fixed_shape for ports in gears for port in ports if port.description.name == name}
            fitting = sorted(shape for shape in own if shape is not None and raw.fits(wanted.dtype, shape))
            if len(fitting) > 1:
                raise UsageError(f"{path} has the size of two gears, {fitting[0]} and {fitting[1]}; give a .npy file")
            shapes |= {name: fitting[0]} if fitting else {}
    return shapes


class Feeds:
    """`sources` are the `--input` values. An input given several times gets one per run, then repeats the last.

    Unless `is_settled`, call `seed_all_but` before asking for a run's inputs.
    """

    def __init__(
        self, ports: Iterable[Port], sources: list[str], shapes: Shapes, ranges: InputShapes, seed: int, *,
        is_settled: bool = True,
    ) -> None:  # fmt: skip
        reader = Reader(ports)
        self._inputs, self._ranges = reader.inputs, ranges
        self._declared = {name: wanted.dims for name, wanted in self._inputs.items()}
        self.shapes, self._random = shapes, np.random.default_rng(seed)
        for name, shape in shapes.items():
            if not (wanted := reader.input(name, "--input-shape")).admits(shape):
                raise UsageError(f"{wanted}, but --input-shape gives {list(shape)}")
        self._read: dict[str, list[Given]] = {}
        for given in (given for source in sources for given in reader.read(source)):
            self._read.setdefault(given.wanted.name, []).append(given)
        self.raw: dict[str, str] = {}
        """The type and shape that each input's first raw file was read as."""
        self._shape_raw_files()
        files = {name: len(series) for name, series in self._read.items()}
        folders = {series[0].folder: len(series) for series in self._read.values() if series[0].folder}
        self._read = {name: _stacked(series, shapes) for name, series in self._read.items()}
        self.counts = {name: len(series) for name, series in self._read.items()}
        self._samples = {name: count for name, count in files.items() if count != self.counts[name]}
        self.runs_given = max(self.counts.values(), default=1)
        self.folder = next((folder for folder, count in folders.items() if count > 1), None)
        if len(set(folders.values()) - {1}) > 1:
            listed = ", ".join(f"{folder} has {count:,}" for folder, count in folders.items())
            raise UsageError(f"each input needs the same number of values, but {listed}")
        if is_settled:
            self.seed_all_but(())

    def _known(self, run: int) -> Shapes:
        values = {name: series[min(run, len(series) - 1)].value for name, series in self._read.items()}
        return {name: value.shape for name, value in values.items() if isinstance(value, np.ndarray)} | self.shapes

    @property
    def named_sizes(self) -> Mapping[str, int]:
        return dimensions.named_sizes(self._declared, self._known(0))

    def _shape_raw_files(self) -> None:
        """Inputs with fewer open dimensions come first, since they may settle those of the others."""
        for name in sorted(self._read, key=lambda name: sum(map(is_open, self._declared[name] or ()))):
            for run, given in enumerate(series := self._read[name]):
                if isinstance(raw := given.value, Raw):
                    known = {other: shape for other, shape in self._known(run).items() if other != name}
                    sizes, dims = dimensions.named_sizes(self._declared, known), given.wanted.dims
                    dims = self.shapes.get(name, dims and [sizes.get(d, d) if isinstance(d, str) else d for d in dims])
                    shape = _raw_shape(raw, given.wanted, dims, may_stack=given.folder is not None)
                    series[run] = given._replace(value=(array := raw.array(given.wanted.dtype, shape)))
                    self.raw.setdefault(name, type_of(array))

    def seed_all_but(self, made: Collection[str], loose: Collection[str] = ()) -> None:
        """Check the given values, and seed the other inputs, except those that the caller makes.

        Inputs in `loose` may have any shape, since the caller cuts them into runs.
        """
        rounded: list[str] = []
        self._given = {
            name: [self._checked(given, rounded, is_loose=name in loose) for given in series]
            for name, series in self._read.items()
        }
        if rounded:
            notify("warning", rounded[0] + f", as are {len(rounded) - 1:,} more arrays" * (len(rounded) > 1))
        self.seeded = [name for name in self._inputs if name not in self._given and name not in made]
        self._seeded_shapes = self._resolve_shapes()

    def for_run(self, run: int) -> dict[str, Value]:
        """Return one run's inputs. Call once per run, in order from 0: each call draws new seeded values."""
        feed = {name: values[min(run, len(values) - 1)] for name, values in self._given.items()}
        for name, shape in self._seeded_shapes.items():
            wanted = self._inputs[name]
            count = _SEEDED_SEQUENCE_LENGTH if wanted.is_sequence else 1
            is_image = wanted.port.aipp is not None
            tensors = [random_array(self._random, wanted.dtype, shape, is_image=is_image) for _ in range(count)]
            feed[name] = tensors if wanted.is_sequence else tensors[0]
        return feed

    def unpadded(self, ports: Sequence[Port], run: int, outputs: dict[str, Value]) -> dict[str, Value]:
        """Leave out the samples that fill the last batch, from the outputs that are declared with its first axis."""
        for name, samples in self._samples.items():
            batch, dim = len(self._given[name][0]), (self._declared[name] or [None])[0]
            count = samples - batch * min(run, self.counts[name] - 1)
            batched = (p.description.name for p in ports if dim and (p.description.shape or [None])[0] == dim)
            return outputs | {each: outputs[each][:count] for each in batched if isinstance(outputs[each], np.ndarray)}
        return outputs

    def _checked(self, given: Given, rounded: list[str], *, is_loose: bool) -> Value:
        wanted, value, path, _ = given
        assert not isinstance(value, Raw)
        if wanted.is_sequence and not isinstance(value, list):
            raise UsageError(f"{wanted}: give its tensors in a .npz file, as {wanted.name}/0, {wanted.name}/1...")
        if isinstance(value, list) and not wanted.is_sequence:
            raise UsageError(f"{wanted}, but {path} holds a sequence")
        tensors = value if isinstance(value, list) else [value]
        for array in tensors if not is_loose else ():
            if not wanted.admits(array.shape):
                raise UsageError(f"{wanted}, but {path} holds {type_of(array)}")
            self._ranges.require({wanted.name: array.shape})
            if (shape := self.shapes.get(wanted.name, array.shape)) != array.shape:
                raise UsageError(
                    f"--input-shape gives {wanted.name!r} {list(shape)}, but {path} holds {type_of(array)}"
                )
        tensors = [_converted(array, wanted, path, rounded) for array in tensors]
        return tensors if wanted.is_sequence else tensors[0]

    def _resolve_shapes(self) -> Shapes:
        shapes = self._ranges.upper_ends | dimensions.completed(self._declared, self._known(0))
        for name in self.seeded:
            if name not in shapes:
                wanted, sizes = self._inputs[name], self.named_sizes
                fed = [sizes.get(dim) if isinstance(dim, str) else dim for dim in wanted.dims or ()]
                raise UsageError(f"{wanted}: give its size, as in {_example(wanted, fed)}, or an --input file")
        return {name: shapes[name] for name in self.seeded}
