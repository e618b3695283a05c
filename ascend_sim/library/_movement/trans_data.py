"""TransData: NCDHW to and from the layouts whose innermost axis is sixteen channels."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ascend_sim.chips import Chip
from ascend_sim.errors import invalid_argument
from ascend_sim.integers import ceil_div, pieces, round_up
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, TmpSize, helper, ordered, refusal, routine
from ascend_sim.library._tiles import elements
from ascend_sim.library._tiles.grids import Grid
from ascend_sim.library._tiles.transposes import SIDE, transpose_square

__all__ = ["get_trans_data_max_min_tmp_size", "trans_data"]

_PLAIN, _BLOCKED = "NCDHW", ("NDC1HWC0", "FRACTAL_Z_3D")
_CHOICES = f"TransData converts five sizes of {_PLAIN} to or from {' or '.join(_BLOCKED)}"


def _blocked_format(src_format: str, dst_format: str, shape: Sequence[int]) -> str | None:
    other = dst_format if src_format == _PLAIN else src_format
    return other if _PLAIN in (src_format, dst_format) and other in _BLOCKED and len(shape) == 5 else None


@routine({"A2 950": "int16 uint16 float16 bfloat16"})
def trans_data(
    dst: LocalTensor, src: LocalTensor, src_format: str, dst_format: str, shape: Sequence[int],
    scratch: LocalTensor | None = None,
) -> None:  # fmt: skip
    """`shape` is that of NCDHW, in which each plane of H * W is padded to whole blocks. N and C are padded with 0."""
    dtype, shape = elements.common_type(dst, src), elements.extents(shape)
    if (layout := _blocked_format(src_format, dst_format, shape)) is None:
        raise refusal(f"{_CHOICES}, not {shape} from {src_format} to {dst_format}", "unsupported")
    images, channels, depth, height, width = shape
    to_blocked, is_fractal, plane = src_format == _PLAIN, layout == "FRACTAL_Z_3D", height * width
    plain, blocked = (src, dst) if to_blocked else (dst, src)
    padded_images, groups = round_up(images, SIDE) if is_fractal else images, ceil_div(channels, SIDE)
    space = Scratch(scratch)
    zeros, dump = space.take(dtype, SIDE), space.take(dtype, SIDE)
    ordered.duplicate(elements.as_bits(zeros), 0, SIDE)
    for image, level, group in itertools.product(
        range(padded_images if to_blocked else images), range(depth), range(groups)
    ):
        slab = level * groups + group
        if is_fractal:
            pixels = Grid(blocked[(slab * plane * padded_images + image) * SIDE :], padded_images * SIDE)
        else:
            pixels = Grid(blocked[(image * depth * groups + slab) * plane * SIDE :], SIDE)
        present = range(group * SIDE, min((group + 1) * SIDE, channels) * (image < images))
        starts = [((image * channels + channel) * depth + level) * round_up(plane, SIDE) for channel in present]
        for at, count in pieces(plane, SIDE):
            by_channel, by_pixel = (
                [plain[start + at :] for start in starts],
                [pixels.at(at + n, 0) for n in range(count)],
            )
            written, read = (by_pixel, by_channel) if to_blocked else (by_channel, by_pixel)
            transpose_square(written + [dump] * (SIDE - len(written)), read + [zeros] * (SIDE - len(read)))


@helper
def get_trans_data_max_min_tmp_size(chip: Chip, shape: Sequence[int], src_format: str, dst_format: str) -> TmpSize:
    """`shape` is that of NCDHW. These are the vendor's figures; ours needs two blocks."""
    if (layout := _blocked_format(src_format, dst_format, shape)) is None:
        raise invalid_argument(f"{_CHOICES}, not {shape} from {src_format} to {dst_format}")
    images, channels, depth, height, width = shape
    volume = depth * round_up(height * width, SIDE)
    image, padded_images = round_up(channels, SIDE) * volume, round_up(images, SIDE)
    if layout == "NDC1HWC0":
        count = image + (volume if src_format == _PLAIN else SIDE * SIDE)
    elif src_format == _PLAIN:
        count = padded_images * image + max(channels * volume, padded_images * depth * height * width)
    else:
        count = padded_images * image * (2 if images % SIDE or channels % SIDE else 1)
    return TmpSize(2 * count, 2 * count)
