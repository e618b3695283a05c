"""The chips, as data: one row of `data/socs.csv` and one section of `data/families.toml` each.

`data/fitted.toml` adds what was fitted to real chips, and is written by `bench/refit.py`.
"""

from __future__ import annotations

import csv
import dataclasses
import difflib
import functools
import operator
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any, NamedTuple, TypeAlias

from ascend_sim.errors import invalid_argument


class Constant(NamedTuple):
    """A timing constant, in core cycles unless its name gives a unit."""

    value: float
    basis: str


class Calibration(NamedTuple):
    """The data that a chip's constants were fitted to, and the errors of the fit."""

    source: str
    rows: int
    median_error: float
    p90_error: float
    held_out: bool  # whether each row's error comes from a fit that left it out


@dataclass(frozen=True, eq=False)
class Family:
    """The properties of a chip generation. `data/families.toml` describes the fields."""

    name: str
    instruction_set: str
    npu_arch: int
    cce_aicore: int
    vector_unit: str
    has_micro_api: bool
    has_fixpipe: bool
    has_split_cores: bool
    cube_pipes: str
    memories: Mapping[str, int]
    positions: Mapping[str, str]
    float_modes: list[str]
    saturating: list[str]
    event_ids: int
    copy_pad_bits: int
    has_compact_copy: bool
    has_sync_all: bool
    has_cross_core_flags: bool
    waits_by_pipe: bool
    has_ub_fusion: bool
    mixed_allowed: list[str]
    mixed_blocked: list[str]
    max_gears: int
    has_shape_ranges: bool
    atomic_add: str
    atomic_max_min: str
    scalar_atomics: str
    library_scratch_bytes: int
    reserved_ub_bytes: int
    malloc_spare_bytes: int
    system_workspace_bytes: int
    system_workspace_users: list[str]
    max_min_spr_results: int
    quirks: list[str]
    system_counter_mhz: int
    timing: Mapping[str, Constant]


@dataclass(frozen=True)
class Chip:
    """One chip. For a what-if study, give `Device` a chip file, or a copy changed with `dataclasses.replace`."""

    name: str
    family: Family
    product: str
    cube_cores: int
    vector_cores: int  # available to a vector kernel
    aicpu_cores: int
    mhz: float
    ub_bytes: int
    l1_bytes: int
    l0a_bytes: int
    l0b_bytes: int
    l0c_bytes: int
    l2_bytes: int
    dram_bytes: int
    dram_gbps: float
    l2_gbps: float
    core_read_gibps: float | None
    core_write_gibps: float | None
    cube_read_gibps: float | None  # one core's peak from global memory to L1
    assumed: str  # names the figures that are not published
    caution: str  # a warning for users who pick this chip by name
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        sizes = (f"{memory}_bytes" for memory in ("ub", "l1", "l0a", "l0b", "l0c", "dram"))
        for field in ("cube_cores", "vector_cores", "aicpu_cores", "mhz", *sizes, "dram_gbps", "l2_gbps"):
            if not getattr(self, field) > 0:
                raise invalid_argument(f"chip {self.name}: {field} must be positive, not {getattr(self, field)!r}")

    def memory_bytes(self, memory: str) -> int:
        """The size of a core's memory, such as "L1" or "BT". It is 0 if the chip has none."""
        size: int = getattr(self, f"{memory.lower()}_bytes", self.family.memories.get(memory, 0))
        return size

    def timing(self, constant: str) -> float:
        """The value of one of the family's timing constants."""
        return self.family.timing[constant].value

    def with_timing(self, constants: Mapping[str, Constant]) -> Chip:
        """A copy with these constants in place of its family's."""
        family = dataclasses.replace(self.family, timing={**self.family.timing, **constants})
        return dataclasses.replace(self, family=family) if constants else self


Soc: TypeAlias = str | os.PathLike[str] | Chip
"""A chip, its name, or the path of a chip file."""

FIGURES = tuple(
    field.name for field in dataclasses.fields(Chip) if field.name.endswith(("cores", "bytes", "mhz", "bps"))
)
_FAMILY_COLUMNS = ("families", "on")
figures_of = operator.attrgetter(*FIGURES)


def read_table(name: str, package: str = __name__) -> list[dict[str, str]]:
    """The rows of a CSV file in a package's `data` folder. A list of families gains those that share their rows."""
    rows = list(csv.DictReader((resources.files(package) / "data" / name).read_text("utf-8").splitlines()))
    sharing = {family: own["rows_of"] for family, own in _read_toml("families.toml").items() if "rows_of" in own}
    for row in rows:
        for column in row.keys() & _FAMILY_COLUMNS:
            listed = row[column].split()
            row[column] = " ".join(listed + [family for family, source in sharing.items() if source in listed])
    return rows


@functools.cache
def _read_toml(name: str) -> dict[str, Any]:
    return tomllib.loads((resources.files(__name__) / "data" / name).read_text("utf-8"))


def family_with(name: str, fitted: Mapping[str, Mapping[str, float]]) -> Family:
    """Build a family, with `fitted[family]` overriding the starting values in `families.toml`."""

    def fields(name: str) -> dict[str, Any]:
        own = dict(_read_toml("families.toml")[name])
        own.pop("rows_of", None)
        base = fields(own.pop("like")) if "like" in own else {"timing": {}}
        timing = {key: Constant(*entry) for key, entry in own.get("timing", {}).items()}
        timing |= {key: Constant(value, "fitted") for key, value in fitted.get(name, {}).items()}
        if "instruction_set" in own:
            timing = {k: c._replace(basis="assumed") for k, c in base["timing"].items() if c.basis == "fitted"} | timing
        return base | own | {"timing": base["timing"] | timing}

    return Family(name, **fields(name))


@functools.cache
def families() -> dict[str, Family]:
    return {name: family_with(name, _read_toml("fitted.toml")["timing"]) for name in _read_toml("families.toml")}


@functools.cache
def all_chips() -> tuple[Chip, ...]:
    """Every shipped chip."""
    records = {name: Calibration(**record) for name, record in _read_toml("fitted.toml")["calibration"].items()}

    def parse(column: str, cell: str) -> Any:
        if column == "family":
            return families()[cell]
        if column.endswith(("_cores", "_bytes", "mhz")):
            return int(cell)
        if column.endswith("bps"):
            return float(cell) if cell else None
        return cell

    return tuple(
        Chip(**{column: parse(column, cell) for column, cell in row.items()}, calibration=records.get(row["name"]))
        for row in read_table("socs.csv")
    )


def error_factors() -> Mapping[str, Sequence[float]]:
    """For an "operator" and a "network", the factors on an estimate between which 80% of measurements lie."""
    factors: Mapping[str, Sequence[float]] = _read_toml("fitted.toml")["errors"]
    return factors


def donors(family: str) -> list[Chip]:
    """The chips whose measurements gave this family its constants."""
    own = [chip for chip in all_chips() if chip.calibration and chip.family.name == family]
    return own or donors(_read_toml("families.toml")[family]["like"])


def named(soc: str) -> Chip:
    """The shipped chip called `soc`, in any letter case."""
    by_name = {chip.name.lower(): chip for chip in all_chips()}
    wanted = soc.strip().lower()
    if wanted in by_name:
        return by_name[wanted]
    containing = [name for name in by_name if wanted and wanted in name]
    close = containing or difflib.get_close_matches(wanted, by_name, 1, 0.8)
    hint = f" (did you mean {' or '.join(by_name[name].name for name in close[:4])}?)" if close else ""
    raise invalid_argument(f"unknown chip {soc!r}{hint}; the chips are {', '.join(c.name for c in all_chips())}")


def is_path(soc: object) -> bool:
    """Whether `soc` stands for a chip file. A shipped chip's name never does."""
    if not isinstance(soc, str):
        return isinstance(soc, os.PathLike)
    is_name = any(soc.strip().lower() == chip.name.lower() for chip in all_chips())
    return not is_name and (any(mark in soc for mark in (".", "/", os.sep)) or os.path.exists(soc))


def find(soc: Soc) -> Chip:
    """The chip called `soc`, or the one in that file."""
    from ascend_sim.chips import files  # avoids an import cycle

    if isinstance(soc, Chip):
        return soc
    return files.read(soc) if is_path(soc) else named(str(soc))
