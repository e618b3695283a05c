"""A loaded model on a simulated chip."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ascend_sim.chips import Soc
from ascend_sim.errors import invalid_argument
from ascend_sim.graph import loading
from ascend_sim.graph.execute import feeds, gears
from ascend_sim.graph.execute.dry_run import open_inputs
from ascend_sim.graph.execute.runner import Runner, State
from ascend_sim.graph.execute.schedule import LazyProfile
from ascend_sim.graph.onnx import dimensions, flag_values, flags
from ascend_sim.graph.onnx.protos import ModelSource, NodeArg
from ascend_sim.profiling.profile import Profile
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Shape, as_shape

_MAX_EARLY_BYTES = 1 << 30
"""A session reads this much external data at once, and no longer depends on the files. More waits for a run."""


class InferenceSession:
    """Runs an ONNX model, given as a path, bytes or a `ModelProto`, as onnxruntime's class of this name does.

    In `fp16`, the converter's default, float32 is computed in float16, except by the nodes that `keep_dtype` names.
    `origin` keeps the model's types; `allow_fp32_to_fp16`, `mixed_float16` and `mixed_bfloat16` lie between.
    `fusion` allows the converter's fusions, and `allow_hf32` its rounding of a float32 Conv's operands.

    `atc_flags` are ATC's other flags, such as `input_shape="x:-1,3"` and `dynamic_batch_size=[1, 8]`.
    """

    def __init__(
        self, model: ModelSource, soc: Soc, *, precision_mode: str = "fp16", keep_dtype: Iterable[str] = (),
        fusion: bool = True, threads: int | None = None, allow_hf32: bool = True, **atc_flags: Any,
    ) -> None:  # fmt: skip
        self.device = Device(soc, threads=threads)
        self._profile: LazyProfile | None = None
        if precision_mode != "fp16" or "precision_mode_v2" not in atc_flags:
            atc_flags["precision_mode"] = precision_mode
        given = flag_values.checked(atc_flags | {"keep_dtype": keep_dtype, "allow_hf32": allow_hf32})
        options = flag_values.parse(given, fusion=bool(fusion))
        if unused := flag_values.unused(given):
            warnings.warn(flags.unused_line(unused), stacklevel=2)
        loaded = loading.read(model, needs_weights=False)
        if not loaded.weights.missing and loaded.weights.nbytes <= _MAX_EARLY_BYTES:
            loaded.weights.require()
        self._gears = gears.compilers(loaded, options, [self.device])
        self._state = State()
        self._runners = {gear: Runner(gear, self._state) for gear in self._gears}
        self._inputs = gears.common_ports([gear.model.inputs for gear in self._gears])
        self._outputs = gears.common_ports([gear.model.outputs for gear in self._gears])
        self._shapes = options.input_shapes

    @property
    def last_profile(self) -> Profile | None:
        """The tasks and the peak memory of the last run that succeeded."""
        return self._profile.get() if self._profile else None

    def _runner_for(self, shapes: Mapping[str, Shape]) -> Runner:
        self._shapes.require(shapes)
        return self._runners[gears.gear_for(self._gears, shapes)]

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that a run must be fed. One with an initializer is a constant, and is not among them."""
        return [copy.deepcopy(port.description) for port in self._inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [copy.deepcopy(port.description) for port in self._outputs]

    def run(
        self, output_names: Iterable[str] | None, input_feed: Mapping[str, Any], run_options: object = None
    ) -> list[Any]:
        """The named outputs, or all for None: an array for a tensor, and a list of arrays for a sequence.

        All outputs are always computed, and `run_options` is ignored. A run that fails leaves the state as it was.
        """
        outputs = [port.description.name for port in self._outputs]
        if output_names is not None and (
            isinstance(output_names, str | Mapping) or not isinstance(output_names, Iterable)
        ):
            raise invalid_argument("the first argument of run is a list of output names, or None for all")
        wanted = list(output_names or outputs)
        known = set(outputs)
        if unknown := [name for name in wanted if not (isinstance(name, str) and name in known)]:
            raise invalid_argument(f"{unknown[0]!r} is not an output; the outputs are {', '.join(map(repr, outputs))}")
        is_dynamic = self._shapes.gears or self._shapes.ranged
        given = feeds.checked(self._inputs, input_feed) if is_dynamic else {}
        runner = self._runner_for({name: value.shape for name, value in given.items() if isinstance(value, np.ndarray)})
        results, self._profile = runner.run(input_feed)
        named = dict(zip(outputs, results, strict=True))
        return [named[name] for name in wanted]

    def estimate(self, input_shapes: Mapping[str, Sequence[int]] | None = None) -> Profile:
        """The tasks, time and memory of a run on inputs of these shapes, without computing any value.

        An input may be left out if the model fixes its shape, or other inputs give its named dimensions. The profile's
        `notes` name the nodes that could not be timed, because their shapes or trip counts depend on data.
        With gears or ranges, the default is the largest.
        """
        if not isinstance(given := input_shapes or {}, Mapping):
            raise invalid_argument(f"the input shapes are a dict of shapes by input name, not a {type(given).__name__}")
        shapes = {name: as_shape(shape) for name, shape in given.items()}
        if ends := self._shapes.upper_ends:
            shapes = ends | dimensions.completed(open_inputs(self._inputs), shapes)
        return self._runner_for(shapes).estimate(shapes)

    def reset_state(self) -> None:
        """Forget what the streaming operators hold, as if no run had happened."""
        self._state.reset()
