"""Stops a command's outputs from overwriting its input files."""

from __future__ import annotations

import argparse
import contextlib
import os
from collections.abc import Iterator

from ascend_sim import chips
from ascend_sim.cli.common import sources
from ascend_sim.cli.common.report import UsageError
from ascend_sim.errors import SimError
from ascend_sim.host import files

_FILE_FLAGS = "model", "model_flag", "source", "files", "operators"
_ATC_FILE_FLAGS = "atc_insert_op_conf", "atc_fusion_switch_file", "atc_modify_mixlist", "atc_op_precision_mode"


def _given(args: argparse.Namespace, *names: str) -> list[str]:
    values = (getattr(args, name, None) or [] for name in names)
    return [each for value in values for each in ([value] if isinstance(value, str) else value)]


def _external_data(path: str) -> list[str]:
    from ascend_sim.graph.onnx import external, protos  # onnx is slow to import

    try:
        model = protos.read_model(files.read_bytes(path, limit=protos.MAX_BYTES))
    except SimError:
        return []  # the command reports the error itself
    return [os.path.join(os.path.dirname(path), location) for location in external.locations(model)]


def _paths(args: argparse.Namespace) -> Iterator[str]:
    yield from _given(args, *_FILE_FLAGS, *_ATC_FILE_FLAGS)
    for source in _given(args, "input") if _given(args, "output", "report") else ():
        yield from sources.paths(source)
    # calibrate may overwrite its first chip file, and compare its keep_dtype list.
    yield from filter(chips.is_path, _given(args, "soc")[args.command == "calibrate" :])
    if args.command != "compare":
        yield from _given(args, "atc_keep_dtype")
    if any(map(os.path.exists, _given(args, "output", "report"))):  # otherwise, avoid reading the model twice
        for model in filter(os.path.isfile, _given(args, "model", "model_flag")):
            yield from _external_data(model)


@contextlib.contextmanager
def protected(args: argparse.Namespace) -> Iterator[None]:
    with files.protecting(_paths(args)):
        for output in _given(args, "output"):
            files.require_replaceable(output, UsageError)  # fail before the work
        yield
