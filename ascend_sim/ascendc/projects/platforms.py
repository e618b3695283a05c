"""What the vendor's build and platform files call a chip."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from ascend_sim import chips
from ascend_sim.chips import Chip

CHIP_FOLDER = re.compile(r"arch\d+|ascend\d\w*|kirin\w+|mc62\w*")
"""Matches the name of a subfolder whose sources are for some chips only."""


class Platform(NamedTuple):
    soc_names: list[str]
    """For `AddConfig` and CMake's compute units."""
    short_name: str
    folders: list[str]
    """The usual names of its subfolders."""
    bias_table_types: list[str]


@functools.cache
def _platforms() -> dict[str, Platform]:
    platforms = {}
    for row in chips.read_table("platforms.csv", __package__):
        names = row["soc_names"].split()
        folders = row["folders"].split() + names
        platforms[row["family"]] = Platform(names, row["short_name"], folders, row["bias_table_types"].split())
    return platforms


def platform_of(chip: Chip) -> Platform:
    return _platforms()[chip.family.name]


def resource(chip: Chip, section: str, key: str) -> str | None:
    """Answer `GetPlatformRes`. Tiling functions use the intrinsics' entries to learn which data paths a chip has."""
    platform, family = platform_of(chip), chip.family
    per_core = 1000 / chip.mhz / chip.cube_cores
    has_ub_paths = not family.has_split_cores or family.has_micro_api
    sections: dict[str, dict[str, object]] = {
        "version": {"SoC_version": chip.name, "Short_SoC_version": platform.short_name, "NpuArch": family.npu_arch},
        "SoCInfo": {
            "ai_core_cnt": chip.cube_cores,
            "cube_core_cnt": chip.cube_cores,
            "vector_core_cnt": chip.vector_cores if family.has_split_cores else 0,
            "ai_cpu_cnt": chip.aicpu_cores,
            "l2_size": chip.l2_bytes,
            "memory_size": chip.dram_bytes,
            "core_type_list": "CubeCore,VectorCore" if family.has_split_cores else "AiCore",
            "cube_vector_combine": "split" if family.has_split_cores else "fuse",
        },
        "AICoreSpec": {
            "cube_freq": round(chip.mhz),
            "ub_size": chip.ub_bytes,
            "ubblock_size": 32,
            "vector_reg_width": 256,
            "l1_size": chip.l1_bytes,
            "l0_a_size": chip.l0a_bytes,
            "l0_b_size": chip.l0b_bytes,
            "l0_c_size": chip.l0c_bytes,
            "bt_size": chip.memory_bytes("BT"),
            "fb0_size": chip.memory_bytes("FB"),
        },
        "AICoreMemoryRates": {"ddr_rate": int(chip.dram_gbps * per_core), "l2_rate": int(chip.l2_gbps * per_core)},
        "AICoreintrinsicDtypeMap": {
            "Intrinsic_mmad": "f162f32,s32s8s8",
            "Intrinsic_data_move_l12bt": ",".join(platform.bias_table_types) or None,
            "Intrinsic_fix_pipe_l0c2out": "f32,s32" if family.has_fixpipe else None,
            "Intrinsic_data_move_out2l1_nd2nz": "s8,f16,f32" if family.has_fixpipe else None,
            "Intrinsic_data_move_l0c2ub": None if family.has_fixpipe else "f16,f32,s32",
            "Intrinsic_data_move_l12ub": "s8,f16,f32" if has_ub_paths else None,
            "Intrinsic_data_move_ub2l1": "s8,f16,f32" if has_ub_paths else None,
        },
    }
    value = sections.get(section, {}).get(key)
    return None if value is None else str(value)
