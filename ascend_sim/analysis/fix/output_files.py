"""The files that `fix` writes. They are made in a hidden folder, and moved into place only when all are good."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from ascend_sim.analysis.fix.writing import data_path
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.host import files


def keep_dtype_path(path: Path) -> Path:
    return path.with_name(f"{path.name.removesuffix('.onnx')}.keep_dtype.txt")


def require_free(targets: Iterable[Path], inputs: Iterable[str]) -> None:
    """Refuse to replace a file that the command reads, or one of the model's data files."""
    inputs = list(inputs)
    for target in targets:
        files.require_replaceable(target)
        with files.protecting(inputs):
            files.require_replaceable(target)


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield where to write the model for now. Whatever is not published is deleted."""
    try:
        folder = tempfile.TemporaryDirectory(prefix=".ascend-sim-", dir=path.parent)
    except OSError as error:
        raise invalid_argument(f"cannot write {path}: {error.strerror}") from None
    try:
        with folder:
            yield Path(folder.name, path.name)
    except OSError as error:
        raise SimError(f"cannot write {path}: {error.strerror}") from None


def publish(staging: Path, path: Path, inputs: Iterable[str]) -> list[Path]:
    """Move the model and its companions into place, and return their paths. The model goes last."""
    pairs = [(name(staging), name(path)) for name in (keep_dtype_path, data_path, Path) if name(staging).exists()]
    require_free([target for _, target in pairs], inputs)
    for source, target in pairs:
        with contextlib.suppress(OSError):  # there may be no old file
            shutil.copymode(target, source)
        os.replace(source, target)
    return [target for _, target in reversed(pairs)]
