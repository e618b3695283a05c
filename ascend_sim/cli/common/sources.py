"""Finds the input that each file, folder and array of `--input` is for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ascend_sim.cli.common import files, tensor_files
from ascend_sim.cli.common.report import UsageError
from ascend_sim.cli.common.short_report import some_of
from ascend_sim.cli.common.tensor_files import Raw
from ascend_sim.cli.common.values import Value
from ascend_sim.dtypes import Array, DType
from ascend_sim.errors import SimError
from ascend_sim.profiling.reporting.terminal import counted

if TYPE_CHECKING:
    from ascend_sim.graph.onnx.protos import Port

_MAX_NAMED = 8


class Input(NamedTuple):
    name: str
    dtype: DType
    dims: Sequence[int | str | None] | None
    """None if the rank is unknown."""
    is_sequence: bool
    port: Port

    @classmethod
    def of(cls, port: Port) -> Input:
        described = port.description
        if port.dtype is None:
            raise SimError(
                f"input {described.name!r} has the type {described.type}, which the command line cannot feed; "
                "InferenceSession can"
            )
        dims = (described.shape or None) if port.is_sequence else described.shape
        return cls(described.name, port.dtype, dims, port.is_sequence, port)

    def __str__(self) -> str:
        dims = "..." if self.dims is None else ",".join("?" if dim is None else str(dim) for dim in self.dims)
        return f"input {self.name!r} is {'a sequence of ' * self.is_sequence}{self.dtype}[{dims}]"

    def admits(self, shape: tuple[int, ...]) -> bool:
        return self.dims is None or (
            len(shape) == len(self.dims)
            and all(size == dim or is_open(dim) for size, dim in zip(shape, self.dims, strict=True))
        )


def is_open(dim: int | str | None) -> bool:
    return not isinstance(dim, int) or dim < 0


class Given(NamedTuple):
    """One run's value of one input."""

    wanted: Input
    value: Value | Raw
    path: str
    folder: str | None = None
    """The folder, or the list with commas, that has a file for each run."""


def _parts(path: str) -> list[str]:
    """The vendor's benchmark tool takes a list of files or folders, with commas."""
    return [path] if os.path.exists(path) or "," not in path else path.split(",")


def paths(source: str) -> Iterator[str]:
    """Every file that `source` may stand for. Names and paths may both contain "="."""

    def inside(path: str, depth: int) -> Iterator[str]:
        yield path
        if depth and os.path.isdir(path):
            found, folders = tensor_files.listed(path)
            yield from found
            yield from (each for folder in folders if os.access(folder, os.R_OK) for each in inside(folder, depth - 1))

    for at in range(source.count("=") + 1):
        for part in _parts(source.split("=", at)[-1]):
            yield from inside(part, 2)


class Reader:
    def __init__(self, ports: Iterable[Port]) -> None:
        self.inputs = {port.description.name: Input.of(port) for port in ports}

    @property
    def _known(self) -> str:
        return some_of(list(map(repr, self.inputs)), _MAX_NAMED) or "none"

    def input(self, name: str, origin: str) -> Input:
        if name not in self.inputs:
            raise UsageError(f"{origin} names {name!r}, which is no input of the model; its inputs are {self._known}")
        return self.inputs[name]

    def read(self, source: str) -> Iterator[Given]:
        # Names and paths may both contain "=".
        name = max((name for name in self.inputs if source.startswith(f"{name}=")), key=len, default=None)
        if name is None and "=" in source and not all(map(os.path.exists, _parts(source))):
            self.input(source.partition("=")[0], "--input")
        parts = _parts(source if name is None else source[len(name) + 1 :])
        names: Sequence[str | None] = [name]
        if name is None and len(parts) > 1 and len(self.inputs) > 1:
            names = list(self.inputs)
        each, rest = divmod(len(parts), len(names))
        if rest:
            has = f"the model has {counted(len(self.inputs), 'input')}: {self._known}"
            raise UsageError(f"--input lists {len(parts)} paths, and each input needs as many, but {has}")
        for at, path in enumerate(parts):  # all of the first input's files come first
            own, series = names[at // each], f"the list from {parts[at - at % each]}" if each > 1 else None
            if os.path.isdir(path):
                yield from self._folder(own, path)
            else:
                yield from (given._replace(folder=series) for given in self._file(own, path))

    def _folder(self, name: str | None, folder: str) -> Iterator[Given]:
        found, folders = tensor_files.listed(folder)
        runs = [path for path in folders if re.fullmatch(r"test_data_set_\d+", os.path.basename(path))]
        named = [path for path in folders if os.path.basename(path) in self.inputs and name is None]
        by_position = [path for path in found if tensor_files.position_of(path) is not None]
        is_series = name is not None or len(self.inputs) == 1
        if runs or (named and not found):
            for path in runs or named:
                yield from self._folder(name if runs else os.path.basename(path), path)
        elif by_position and (name is None or len(self.inputs) > 1):
            read = (given for path in by_position for given in self._file(None, path))
            yield from (given for given in read if name in (None, given.wanted.name))
        elif not found:
            raise UsageError(f"cannot read {folder}: it has no .bin, .npy, .npz or .pb files")
        elif is_series and len(suffixes := sorted({Path(path).suffix.lower() for path in found})) > 1:
            raise UsageError(f"cannot read {folder}: it has {' and '.join(suffixes)} files, and either may be meant")
        else:
            for path in found:
                yield from (given._replace(folder=folder if is_series else None) for given in self._file(name, path))

    def _file(self, name: str | None, path: str) -> Iterator[Given]:
        names, position = list(self.inputs), tensor_files.position_of(path)
        guess = names[0] if len(names) == 1 else Path(path).stem
        if name is None and position is not None:
            guess = names[position] if position < len(names) else Path(path).stem
        likely = self.inputs.get(name or guess)
        own_name, content = tensor_files.read(path, likely.port if likely else None)
        if not isinstance(content, dict):
            name = name or (own_name if own_name in self.inputs else guess)
            if name not in self.inputs:
                raise UsageError(
                    f"the file {path}, given with no NAME=, names {name!r}, which is no input of the model; its inputs "
                    f"are {self._known}. Give a file or a folder for each, as NAME=PATH"
                )
            yield Given(self.inputs[name], content, path)
        elif name is not None:
            yield Given(self.inputs[name], _pick(self.inputs[name], content, path), path)
        else:
            for wanted in self.inputs.values():
                if wanted.is_sequence and (tensors := files.take_sequence(content, wanted.name)) is not None:
                    yield Given(wanted, tensors, path)
            for key, array in content.items():
                yield Given(self.input(key, path), array, path)


def _pick(wanted: Input, arrays: dict[str, Array], path: str) -> Value:
    if wanted.is_sequence:
        tensors = files.take_sequence(arrays, wanted.name)
        return [arrays[key] for key in arrays if not key.endswith("/")] if tensors is None else tensors
    if wanted.name not in arrays and len(arrays) > 1:
        raise UsageError(f"{path} has no array {wanted.name!r}; it has {', '.join(map(repr, arrays))}")
    return arrays.get(wanted.name, next(iter(arrays.values())))
