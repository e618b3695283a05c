"""Turns the values of ATC's flags into `Options`. A value is ATC's text, or the natural Python value.

The rules are those of the manual's page for each flag, and of api/atc in hicann/ge at ffdcbc9f7.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping
from typing import Any

from ascend_sim import dtypes
from ascend_sim.dtypes import DType
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.graph.onnx import config_files, flags, input_shapes
from ascend_sim.graph.onnx.config_files import GRAPH_FUSION, UB_FUSION, ImplModes, Mixlist
from ascend_sim.graph.onnx.options import Options, names

_OUTPUT_TYPES = {
    "FP32": "float32", "FP16": "float16", "UINT8": "uint8", "INT8": "int8", "UINT16": "uint16", "INT16": "int16",
    "UINT32": "uint32", "INT32": "int32", "UINT64": "uint64", "INT64": "int64", "DOUBLE": "float64",
    "FP8E5M2": "float8_e5m2", "FP8E4M3FN": "float8_e4m3fn",
}  # fmt: skip
_SELECTABLE_MODES = (
    "high_performance", "high_precision", "high_performance_for_all", "high_precision_for_all",
    "enable_float_32_execution", "enable_hi_float_32_execution",
)  # fmt: skip
_BUFFER_MODES = ("l1_optimize", "l2_optimize", "off_optimize")  # the manual says that the first is the same as off
_OVERRIDDEN_BY = {
    "op_select_implmode": "op_precision_mode", "optypelist_for_implmode": "op_precision_mode",
    "input_shape": "input_shape_range",
}  # fmt: skip
_Given = Mapping[str, Any]


def _listed(given: Any, separator: str = ";") -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, given.split(separator)))) if isinstance(given, str) else names(given)


def _path(given: _Given, flag: str) -> str:
    if not isinstance(given[flag], str | os.PathLike):
        raise invalid_argument(f"--{flag} takes the path of a file, not {given[flag]!r:.80}")
    return os.fsdecode(given[flag])


def _is_on(given: _Given, flag: str, *, default: bool) -> bool:
    if isinstance(value := given.get(flag, default), str):
        return flags.one_of(flag, value.lower(), ("0", "1", "false", "true")) in ("1", "true")
    return bool(value)


def _output_type(given: Any) -> DType:
    if isinstance(given, str) and given.strip() in ("HIF8", "HIF4"):
        raise invalid_argument(f"ATC takes --output_type={given} for the 950, but we cannot simulate it")
    try:
        name = dtypes.of(given).name
    except (SimError, TypeError, ValueError):
        name = ""
    if name not in _OUTPUT_TYPES.values():
        name = _OUTPUT_TYPES[flags.one_of("output_type", given, _OUTPUT_TYPES)]
    return dtypes.of(name)


def _output_types(given: Any, out_nodes: tuple[str, ...]) -> dict[str | None, DType]:
    if isinstance(given, str) and ":" in given:
        given = {node.strip(): dtype for node, _, dtype in (entry.rpartition(":") for entry in _listed(given))}
    if not isinstance(given, Mapping):
        return {} if given is None else {None: _output_type(given)}
    if unlisted := [node for node in given if node not in out_nodes]:
        raise invalid_argument(
            f'--output_type names {unlisted[0]!r}, so --out_nodes must too, as in --out_nodes="node:0" '
            '--output_type="node:0:FP16"'
        )
    return {node: _output_type(dtype) for node, dtype in given.items()}


def _fusion_switches(given: _Given) -> dict[str, dict[str, bool]]:
    in_file = {}
    if "fusion_switch_file" in given:
        in_file = config_files.read_fusion_switches(_path(given, "fusion_switch_file"))
    inline, entries = {}, given.get("optimization_switch")
    if isinstance(entries, Mapping):
        entries = [f"{name}:{on if isinstance(on, str) else 'on' if on else 'off'}" for name, on in entries.items()]
    for entry in _listed(entries):
        if (found := config_files.switch(entry)) is None:
            raise invalid_argument(f'--optimization_switch takes the form "PassName:off;PassName:on", not {entry!r}')
        inline[found[0]] = found[1]
    return {section: in_file.get(section, {}) | inline for section in (GRAPH_FUSION, UB_FUSION)}


def _impl_modes(given: _Given) -> ImplModes:
    types = _listed(given.get("optypelist_for_implmode"), ",")
    if types and "op_select_implmode" not in given:
        raise invalid_argument("--optypelist_for_implmode needs --op_select_implmode")
    mode = flags.one_of("op_select_implmode", given.get("op_select_implmode", "high_performance"), _SELECTABLE_MODES)
    if "op_precision_mode" in given:
        return config_files.read_impl_modes(_path(given, "op_precision_mode"))
    if types and not mode.endswith("_for_all"):
        return ImplModes(dict.fromkeys(types, mode), {})
    # Alone, high_performance is the default. It is for a list of operators that the vendor does not publish.
    return ImplModes({}, {}, None if mode == "high_performance" else mode.removesuffix("_for_all"))


def _precision_mode(given: _Given) -> Any:
    if "precision_mode" in given and "precision_mode_v2" in given:
        raise invalid_argument("--precision_mode and --precision_mode_v2 cannot be used together")
    return given.get("precision_mode", given.get("precision_mode_v2", "fp16"))


def _mixlist(given: _Given) -> Mixlist:
    if "modify_mixlist" not in given:
        return Mixlist()
    if "mix" not in str(_precision_mode(given)):
        raise invalid_argument("--modify_mixlist needs a mixed mode, such as --precision_mode=allow_mix_precision")
    return config_files.read_mixlist(_path(given, "modify_mixlist"))


def _input_shapes(given: _Given, input_format: str) -> input_shapes.InputShapes:
    if "insert_op_conf" in given and input_format != "NCHW":
        raise invalid_argument(f"--insert_op_conf needs --input_format=NCHW, not {input_format}")
    if "insert_op_conf" in given and "dynamic_dims" in given:
        raise invalid_argument("--insert_op_conf and --dynamic_dims cannot be used together")
    gears = {flag: given[flag] for flag in input_shapes.GEAR_FLAGS if flag in given}
    return input_shapes.parse(given.get("input_shape"), given.get("input_shape_range"), gears, input_format)


def _out_nodes(given: Any) -> tuple[str, ...]:
    entries = _listed(given)
    if len({re.fullmatch(r".+:\s*\d+", entry) is None for entry in entries}) > 1:
        raise invalid_argument('--out_nodes takes either results of nodes, as in "Conv_3:0", or tensor names; not both')
    return tuple(re.sub(r"\s*:\s*(\d+)$", r":\1", entry) for entry in entries)


def unused(given: Collection[str]) -> list[str]:
    """Those of these flags that have no effect here, or that ATC ignores because of another."""
    return [name for name in given if flags.atc_flags()[name].kind == "unused" or _OVERRIDDEN_BY.get(name) in given]


def checked(values: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse unknown options, and drop those that None or "" leaves unset."""
    known = flags.of_kind("option") | flags.of_kind("unused")
    if unknown := [name for name in values if name not in known]:
        raise invalid_argument(f"there is no option {unknown[0]!r}{flags.suggestion(unknown[0], known)}")
    given = {name: value for name, value in values.items() if (value if isinstance(value, str) else value is not None)}
    flags.check_unused({name: value for name, value in given.items() if known[name].kind == "unused"})
    return given


def parse(given: _Given, *, fusion: bool = True) -> Options:
    """Read the `checked` flags and their files. `keep_dtype` is a list of names."""
    input_format = flags.one_of("input_format", given.get("input_format", "NCHW"), ("NCHW", "NCDHW", "ND"))
    out_nodes, impl_modes = _out_nodes(given.get("out_nodes")), _impl_modes(given)
    buffers = flags.one_of("buffer_optimize", given.get("buffer_optimize", "l2_optimize"), _BUFFER_MODES)
    return Options(
        precision_mode=_precision_mode(given), keep_dtype=names(given.get("keep_dtype")), mixlist=_mixlist(given),
        impl_modes=impl_modes,
        allow_hf32=_is_on(given, "allow_hf32", default=True) and impl_modes.of("Conv2D") != "enable_float_32_execution",
        fusion=flags.one_of("oo_level", given.get("oo_level", "O3"), ("O1", "O3")) == "O3" and fusion,
        fusion_switches=_fusion_switches(given), input_shapes=_input_shapes(given, input_format),
        input_fp16_nodes=_listed(given.get("input_fp16_nodes")),
        insert_op_conf=_path(given, "insert_op_conf") if "insert_op_conf" in given else None,
        enable_small_channel=_is_on(given, "enable_small_channel", default=False),
        l2_fusion=buffers == "l2_optimize" and fusion, out_nodes=out_nodes,
        output_types=_output_types(given.get("output_type"), out_nodes),
    )  # fmt: skip
