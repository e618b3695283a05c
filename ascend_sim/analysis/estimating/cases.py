"""A model with one chip, one set of options and one set of shapes, from which other such cases follow."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

from ascend_sim.analysis.estimate import Estimate, estimate_of
from ascend_sim.errors import SimError, Status, invalid_argument
from ascend_sim.graph import loading
from ascend_sim.graph.batch_axis import BatchAxis
from ascend_sim.graph.compiler import Compiler
from ascend_sim.graph.execute.dry_run import DryRun, dry_run, open_inputs
from ascend_sim.graph.onnx import dimensions
from ascend_sim.graph.onnx.importer import Model
from ascend_sim.graph.onnx.input_shapes import InputShapes, Shapes

_NODES_IN_ALL = 6000  # about three seconds of dry runs


class Case(NamedTuple):
    source: Model
    """As its file has it."""
    compiler: Compiler
    shapes: Shapes
    """Of the inputs that the compiler's model leaves open."""
    axis: BatchAxis | None
    gear: int | None = None

    @property
    def model_shapes(self) -> Shapes:
        """The shape of each input, as `--input_shape` takes it."""
        ports = {port.description.name: port for port in self.compiler.model.inputs}
        given = dimensions.completed(open_inputs(self.compiler.model.inputs), self.shapes)
        fed = {name: ports[name] for port in self.source.inputs if (name := port.description.name) in ports}
        known = {name: shape for name, port in fed.items() if (shape := given.get(name, port.fixed_shape)) is not None}
        return {name: tuple(int(dim or 0) for dim in fed[name].model_dims(shape)) for name, shape in known.items()}

    @property
    def batch_size(self) -> int | None:
        return self.axis.size(self.model_shapes) if self.axis else None

    def affordable_runs(self, low: int, high: int) -> int:
        """How many dry runs to spend on one question. It depends on the model's size, and never on the clock."""
        return min(max(_NODES_IN_ALL // (1 + sum(1 for _ in self.source.graph.all_nodes())), low), high)

    def changed(self, shapes: Shapes | None = None, **changes: Any) -> Case:
        """The same model with these options, converted for fixed shapes."""
        shapes = shapes or self.model_shapes
        options = dataclasses.replace(self.compiler.options, input_shapes=InputShapes(shapes, chosen=shapes), **changes)
        model = loading.adapt(loading.copy(self.source), options)
        return self._replace(compiler=Compiler(model, self.compiler.device, options), shapes={})

    def with_batch(self, size: int) -> Case:
        if self.axis is None:
            raise invalid_argument(
                "the model's batch axis cannot be told; give --batch-axis, or the whole shapes in --input-shape"
            )
        if size == self.batch_size:
            return self
        return self.changed(self.axis.resized(self.model_shapes, size))

    @property
    def _exported_batch(self) -> int | None:
        """The batch size that the file fixes, if this case has another."""
        fixed = self.axis.size({p.description.name: p.type.shape or () for p in self.source.inputs}) if self.axis else 0  # type: ignore[misc]
        return fixed if fixed and fixed != self.batch_size else None

    def _require_batch_kept(self, g: DryRun, exported: int) -> None:
        """A Reshape to the exported size may swallow the other samples without an error."""
        port, value = self.source.outputs[0], g.compiled.graph.outputs[0]
        if not self.compiler.options.out_nodes and (port.type.shape or ())[:1] == (value.shape or ())[:1] == (
            exported,
        ):
            raise invalid_argument(f"its output {port.description.name!r} gets the shape {list(value.shape or ())}")

    def estimate(self, *, is_resized: bool = False) -> Estimate:
        """`is_resized` says that the batch size is ours, and not one of the user's shapes."""
        exported = self._exported_batch if is_resized else None
        try:
            g = dry_run(self.compiler, self.shapes)
            if exported:
                self._require_batch_kept(g, exported)
        except SimError as error:
            if not exported or error.status == Status.OUT_OF_MEMORY:
                raise
            raise invalid_argument(
                f"the model was exported for a batch of {exported}, and cannot take {self.batch_size}: {error}. "
                "Export it with an open batch axis"
            ) from None
        g.profile.batch_size = self.batch_size
        return estimate_of(g)._replace(gear=self.gear)
