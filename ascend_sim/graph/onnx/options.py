"""The converter's options, whether they come from a command line or from `InferenceSession`."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ascend_sim.dtypes import DType
from ascend_sim.graph.onnx.config_files import GRAPH_FUSION, UB_FUSION, ImplModes, Mixlist
from ascend_sim.graph.onnx.input_shapes import InputShapes

_UB_PASS = re.compile("Tbe|Ub|VirtualOp")  # how the vendor names its UB fusions


@dataclass(frozen=True, kw_only=True)
class Options:
    """`flag_values.parse` makes these from ATC's flags."""

    precision_mode: str = "fp16"
    keep_dtype: tuple[str, ...] = ()
    mixlist: Mixlist = field(default_factory=Mixlist)
    impl_modes: ImplModes = field(default_factory=lambda: ImplModes({}, {}))
    allow_hf32: bool = True
    fusion: bool = True
    fusion_switches: Mapping[str, Mapping[str, bool]] = field(default_factory=dict)
    """For graph fusions and for UB fusions: whether each named pass is on, or "ALL" the others."""
    input_shapes: InputShapes = field(default_factory=InputShapes)
    input_fp16_nodes: tuple[str, ...] = ()
    insert_op_conf: str | None = None
    """The path of an AIPP file."""
    enable_small_channel: bool = False
    l2_fusion: bool = True
    out_nodes: tuple[str, ...] = ()
    output_types: Mapping[str | None, DType] = field(default_factory=dict)
    """By entry of `out_nodes`, or under None for every output."""

    def runs(self, vendor_name: str) -> bool:
        """Whether the fusion pass that the vendor calls `vendor_name` is on."""
        switches = self.fusion_switches.get(UB_FUSION if _UB_PASS.search(vendor_name) else GRAPH_FUSION, {})
        return self.fusion and switches.get(vendor_name, switches.get("ALL", True))

    def for_each_gear(self, *, at_upper_ends: bool = False) -> list[Options]:
        """These options for each gear, in the order given. Without gears, ranges stay open unless `at_upper_ends`."""
        shapes = self.input_shapes
        cases = shapes.cases() if shapes.gears or at_upper_ends else [None]
        return [dataclasses.replace(self, input_shapes=dataclasses.replace(shapes, chosen=case)) for case in cases]


def names(given: Iterable[str] | None) -> tuple[str, ...]:
    """Normalise a list of names, a single name or None."""
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    return () if given is None else tuple(map(str, given if is_list else [given]))
