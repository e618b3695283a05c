"""The steps of `fix`: check, rewrite, verify, search for nodes to keep, check again, and publish."""

from __future__ import annotations

import dataclasses
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ascend_sim.analysis.check import Check, check
from ascend_sim.analysis.compare import compare
from ascend_sim.analysis.fix import output_files, writing
from ascend_sim.analysis.fix.draft import Draft
from ascend_sim.analysis.fix.rewriting import rewritten
from ascend_sim.analysis.fix.verification import Verification, verify
from ascend_sim.errors import SimError
from ascend_sim.graph import loading
from ascend_sim.graph.compiler import Compiler
from ascend_sim.graph.execute.dry_run import open_inputs
from ascend_sim.graph.onnx import config_files, dimensions, external, protos
from ascend_sim.graph.onnx.input_shapes import Shapes
from ascend_sim.graph.onnx.options import Options


class Precision(NamedTuple):
    """How far the rewritten model is from float32 in the precision mode, on the given inputs."""

    error: float
    with_kept: float | None
    """With the list that was found. None if there is no such list, or no need for one."""


class Outcome(NamedTuple):
    before: Check
    changes: dict[str, list[str]]
    assumptions: list[str]
    obstacles: dict[str, list[str]]
    """Why nodes were not rewritten."""
    verification: Verification | None
    after: Check | None = None
    """None if the outputs differ. Nothing is written then."""
    written: Sequence[Path] = ()
    keep_dtype: Sequence[str] = ()
    precision: Precision | None = None
    open_shapes: Mapping[str, Sequence[object]] = {}
    """The shapes that were timed, for the inputs that stay open."""


def _not_binary(feeds: Sequence[Mapping[str, Any]]) -> set[str]:
    arrays = ((name, value) for feed in feeds for name, value in feed.items() if isinstance(value, np.ndarray))
    return {name for name, value in arrays if value.dtype.kind in "iu" and ((value < 0) | (value > 1)).any()}


def _still_in_the_way(declined: Mapping[str, str], after: Check) -> dict[str, list[str]]:
    names = [*(name for blocker in after.blockers for name in blocker.nodes), *(node.name for node in after.on_aicpu)]
    found: dict[str, list[str]] = {}
    for name in filter(declined.__contains__, dict.fromkeys(names)):
        found.setdefault(declined[name], []).append(name)
    return found


class Job:
    """The sizes that the options fix are frozen. `given` has the shapes of the user's inputs."""

    def __init__(self, path: str, original: Compiler, given: Shapes, show: Callable[[str], None]) -> None:
        self._path, self._original, self._show = path, original, show
        stated = original.options.input_shapes
        self._sizes = {name: [d if isinstance(d, int) else -1 for d in dims] for name, dims in stated.dims.items()}
        shapes = stated.upper_ends | given
        show("checking")
        self.before = check(original, shapes)
        assumed = dict(self.before.assumed_shapes)
        for port in original.model.inputs:  # of a raw image, only the batch is as the model sees it
            if port.aipp and (shape := assumed.pop(port.description.name, None)):
                sizes = [dim for dim in (port.description.shape or ())[1:] if isinstance(dim, int)]
                assumed |= {port.description.name: (shape[0], *sizes)} if len(sizes) == len(shape) - 1 else {}
        self.shapes = dimensions.completed(open_inputs(original.model.inputs), shapes | assumed)

    def _load(self, path: str | Path, options: Options) -> Compiler:
        """For the same gear as the original."""
        model = loading.adapt(loading.read(path, needs_weights=False), options, must_run=False)
        return Compiler(model, self._original.device, options)

    def _flagged(self) -> set[str]:
        met = (name for each in self.before.findings for name in each.nodes)
        return {*met, *(node.name for node in self.before.on_aicpu)}

    def _kept(self, draft: Draft) -> list[str]:
        """The user's entries of `keep_dtype`, for the nodes that now do that work."""
        compiler = self._original
        origins = {node.name for node in compiler.precision.kept}
        types = [entry for entry in compiler.options.keep_dtype if entry.startswith("OpType::")]
        return [*types, *(node.name for node in draft.graph.all_nodes() if node.origin in origins)]

    def _verify(self, staging: Path, feeds: Sequence[Mapping[str, Any]]) -> Verification:
        self._show("verifying")
        whole = dataclasses.replace(self._original.options, out_nodes=(), output_types={}, keep_dtype=())
        pair = self._load(self._path, whole), self._load(staging, whole)
        try:
            loading.adapt(pair[0].model, Options())  # raises if a node cannot run
            return verify(*pair, feeds)
        except SimError as error:
            hint = "Give real inputs with -i, or sizes with --input-shape, or skip this step with --no-verify"
            raise SimError(f"the original cannot be run to verify the result: {error}\n{hint}.") from None

    def _search(
        self, fixed: Compiler, feed: Mapping[str, Any], tolerance: float, max_runs: int
    ) -> tuple[Precision, list[str] | None]:
        fixed.model.weights.require()
        found = compare(
            fixed, feed, tolerance, max_runs=max_runs, on_run=lambda run: self._show(f"precision, run {run}")
        )
        best, error = found.remedy, found.result.relative_error
        if best is None or best.relative_error > tolerance or not best.without_kernel <= found.result.without_kernel:
            return Precision(error, None), None
        types = [entry for entry in fixed.options.keep_dtype if entry.startswith("OpType::")]
        return Precision(error, best.relative_error), [*types, *best.keep_dtype]

    def run(
        self, output: Path, feeds: Sequence[Mapping[str, Any]], *, verifies: bool, search: tuple[float, int] | None
    ) -> Outcome:
        """`search` is the tolerance and the most runs of a search for nodes to keep, on the first of the `feeds`."""
        options, chip = self._original.options, self._original.device.chip
        stored = external.locations(protos.read_model(self._path, with_external_data=False))
        inputs = [self._path, *(os.path.join(os.path.dirname(self._path), location) for location in stored)]
        output_files.require_free([output, *[writing.data_path(output)] * bool(stored)], inputs)
        with output_files.staged(output) as staging, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "keep_dtype names")  # the original has warned
            self._show("rewriting")
            draft = rewritten(self._path, chip, self._sizes, self._flagged(), options.out_nodes, _not_binary(feeds))
            writing.write(draft, staging)
            kept, precision = self._kept(draft), None
            outcome = Outcome(self.before, draft.changes, draft.assumptions, draft.obstacles, None)
            declined = draft.declined
            del draft
            outcome = outcome._replace(verification=self._verify(staging, feeds) if verifies else None)
            if outcome.verification and not outcome.verification.passes:
                return outcome
            fixed = self._load(staging, dataclasses.replace(options, keep_dtype=tuple(kept)))
            if search and fixed.precision.name != "origin":
                precision, found = self._search(fixed, feeds[0], *search)
                kept = kept if found is None else found
                fixed = fixed.with_options(keep_dtype=tuple(kept))
            self._show("checking the result")
            after = check(fixed, self.shapes)
            if unlistable := [name for name in kept if not config_files.can_be_listed(name)]:
                raise SimError(f"a keep_dtype list of one name a line cannot hold {unlistable[0]!r}")
            if kept:
                output_files.keep_dtype_path(staging).write_text("".join(f"{name}\n" for name in kept), "utf-8")
            ports = {port.description.name: port for port in fixed.model.inputs}
            still_open = [name for name in open_inputs(fixed.model.inputs) if name in self.shapes]
            written = output_files.publish(staging, output, inputs)
            return outcome._replace(
                obstacles=outcome.obstacles | _still_in_the_way(declined, after), after=after,
                written=written, keep_dtype=kept, precision=precision,
                open_shapes={name: ports[name].model_dims(self.shapes[name]) for name in still_open},
            )  # fmt: skip
