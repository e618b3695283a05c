"""When an operator can work on a tensor that is in a blocked layout, and so saves two TransData tasks.

The conditions are those of `op_select_format` in the vendor's kernels of CANN 8.1.
"""

from __future__ import annotations

from collections.abc import Callable

from ascend_sim.dtypes import dtype_of
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.ops.cube.formats import FRACTAL_ROWS
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Tensor

_MAX_NORM_WIDTH = 4095
_PACKED_CHANNELS = (2, 4, 8)  # equal parts of these widths have a kernel that moves lanes inside a block


def _channel_block(tensor: Tensor) -> int:
    """C0 between operators. A float32 image has as many channels in a block as a float16 one."""
    return 8 * BLOCK_BYTES // min(dtype_of(tensor).bits, 16)


def _is_of_channels(launcher: Launcher) -> bool:
    return bool(launcher.attributes.get("axis", 0) % launcher.inputs[0].ndim == 1)


def _concat(launcher: Launcher) -> bool:
    if not _is_of_channels(launcher):
        return True
    widths, block = [part.shape[1] for part in launcher.inputs], _channel_block(launcher.inputs[0])
    is_packed = widths[0] in _PACKED_CHANNELS if len(set(widths)) == 1 else sum(widths) <= block
    return is_packed or not any(width % block for width in widths[:-1])


def _split(launcher: Launcher) -> bool:
    block = _channel_block(launcher.inputs[0])
    return not _is_of_channels(launcher) or not any(part.shape[1] % block for part in launcher.outputs)


def _slice(launcher: Launcher) -> bool:
    x, block = launcher.inputs[0], _channel_block(launcher.inputs[0])
    cuts = zip(*(launcher.attributes.get(key, ()) for key in ("axes", "starts", "ends", "steps")), strict=True)
    kept = [range(x.shape[1])[start:end:step] for axis, start, end, step in cuts if axis % x.ndim == 1]
    return all(r.step == 1 and r.start % block == 0 and (r.stop % block == 0 or r.stop == x.shape[1]) for r in kept)


def _pad(launcher: Launcher) -> bool:
    keeps_channels = launcher.outputs[0].shape[1:2] == launcher.inputs[0].shape[1:2]
    return keeps_channels and launcher.attributes.get("mode") == "constant"


def _layer_norm(launcher: Launcher) -> bool:
    rows, width = (1, *launcher.inputs[0].shape)[-2:]
    return rows % FRACTAL_ROWS == 0 and width <= _MAX_NORM_WIDTH


_RULES: dict[str, Callable[[Launcher], bool]] = {
    "ConcatD": _concat, "SplitV": _split, "StridedSlice": _slice, "PadV3": _pad, "LayerNorm": _layer_norm,
    "AddLayerNorm": _layer_norm, "Transpose": lambda launcher: launcher.inputs[0].ndim == 4,
    "SelectV2": lambda _: False,
}  # fmt: skip


def allows_blocks(launcher: Launcher) -> bool:
    """Whether this task's shapes and attributes let it keep the layout that `layouts.csv` lists for its type."""
    rule = _RULES.get(launcher.op_type)
    return rule is None or (launcher.fidelity != "reference" and rule(launcher))
