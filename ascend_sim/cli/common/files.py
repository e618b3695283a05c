"""Reads and writes array files, and writes lists of names. Pickles are never loaded."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from ascend_sim.cli.common.report import UsageError
from ascend_sim.cli.common.values import Value
from ascend_sim.dtypes import Array
from ascend_sim.errors import SimError
from ascend_sim.host import files, memory

_NPY_MAGIC, _ZIP_MAGIC = b"\x93NUMPY", b"PK"

replacing = functools.partial(files.atomic_write, refusal=UsageError)
read_bytes = functools.partial(files.read_bytes, refusal=UsageError)


def require_file(path: str) -> None:
    if not os.path.isfile(path):
        raise UsageError(f"cannot read {path}: {'it is not a file' if os.path.exists(path) else 'no such file'}")


def has_arrays(raw: bytes) -> bool:
    return raw.startswith(_NPY_MAGIC) or (raw.startswith(_ZIP_MAGIC) and zipfile.is_zipfile(io.BytesIO(raw)))


def parse_arrays(raw: bytes, path: str) -> Array | dict[str, Array]:
    """Parse a .npy array, or the named arrays of a .npz. The format is detected from the content."""
    stream = io.BytesIO(raw)
    if not raw.startswith((_NPY_MAGIC, _ZIP_MAGIC)):
        others = "raw bytes must end in .bin, and ONNX's test data in .pb"
        raise UsageError(f"cannot read {path}: it is not a .npy or .npz file; {others}")
    try:
        if raw.startswith(_NPY_MAGIC):
            return _read_array(stream)
        with zipfile.ZipFile(stream) as archive:
            memory.require(2 * sum(member.file_size for member in archive.infolist()), "its arrays")
            members = [name for name in archive.namelist() if name.endswith(".npy")]
            arrays = {name.removesuffix(".npy"): _read_array(io.BytesIO(archive.read(name))) for name in members}
    except Exception as error:  # NumPy and zipfile raise a dozen types for damaged files
        cause = "it holds pickled Python objects, which are never loaded" if "allow_pickle" in str(error) else error
        raise UsageError(f"cannot read {path}: {cause}") from None
    if not arrays:
        raise UsageError(f"cannot read {path}: it is an archive with no .npy arrays in it")
    return arrays


def _read_array(stream: io.BytesIO) -> Array:
    array: Array = np.lib.format.read_array(stream, allow_pickle=False)
    if extra := len(stream.read()):
        raise ValueError(f"{extra:,} bytes follow its array, so it is damaged or holds more than one")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def flatten(values: Mapping[str, Value]) -> dict[str, Array]:
    """Turn each sequence `s` into arrays `s/0`, `s/1`..., or into an empty array `s/` if it is empty."""
    arrays: dict[str, Array] = {}
    for name, value in values.items():
        if isinstance(value, list):
            entries = {f"{name}/{index}": item for index, item in enumerate(value)} or {f"{name}/": np.empty(0)}
        else:
            entries = {name: value}
        if clash := entries.keys() & arrays.keys():
            raise SimError(f"two outputs would both be saved as {min(clash)!r}")
        arrays |= entries
    return arrays


def take_sequence(arrays: dict[str, Array], name: str) -> list[Array] | None:
    """Remove and return the arrays of one flattened sequence, or None if there are none."""
    keys = {key for key in arrays if re.fullmatch(re.escape(name) + r"/\d*", key)}
    if not keys:
        return None
    found = {key: arrays.pop(key) for key in keys}
    wanted = [f"{name}/{index}" for index in range(len(keys - {f"{name}/"}))]
    if missing := [key for key in wanted if key not in found]:
        raise UsageError(f"the sequence {name!r} has no tensor {missing[0]!r}, though it has later ones")
    return [found[key] for key in wanted]


def write_names(path: str, names: list[str]) -> None:
    """Write a list for `--keep_dtype`."""
    from ascend_sim.graph.onnx.config_files import can_be_listed  # which imports all the operators

    for name in names:
        if not can_be_listed(name):
            raise SimError(f"a list of one name a line cannot hold {name!r}; give it with --keep-dtype")
    with replacing(path) as stream:
        stream.write("".join(f"{name}\n" for name in names).encode())


@contextlib.contextmanager
def npz_writer(path: str) -> Iterator[Callable[[Mapping[str, Value]], None]]:
    """Yield a function that adds values to a .npz file."""
    if not path.lower().endswith(".npz"):
        raise UsageError(f"outputs are saved as a .npz file, so {path!r} must end in .npz")
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:

        def add(values: Mapping[str, Value]) -> None:
            for name, array in flatten(values).items():
                # The format cannot name ml_dtypes types, so they are saved as raw bytes.
                stored = array.view(f"V{array.itemsize}") if array.dtype.isbuiltin == 2 else array
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, stored, allow_pickle=False)

        yield add
