"""Hand-written kernels with published times, rebuilt with the kernel API, against those times.

python bench/silicon_kernels.py FOLDER [KERNEL...] [--pipes]

FOLDER holds the measurements as `kernels.csv`. A KERNEL is the start of a name, such as read.
"""

import argparse
import csv
import functools
import itertools
import statistics
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import silicon_cube_kernels
import silicon_library_kernels
import silicon_loop_kernels
import silicon_row_kernels
import silicon_vector_kernels

import ascend_sim as sim
from ascend_sim import chips
from ascend_sim.engine._runner import NeedsValues
from ascend_sim.runtime.context import context_of
from ascend_sim.timing.tapes import LaunchTapes
from ascend_sim.timing.task_timing import Timing

SOCS = {"Ascend950PR": "Ascend950PR_9589", "Atlas_A2_or_A3": "Ascend910B1"}
TOLERANCE, DISTINCT = 0.25, 1.15
VECTOR_KERNELS = ("add", "gelu", "read_ub")
SOURCES = {
    name: source
    for source in (
        silicon_vector_kernels, silicon_row_kernels, silicon_loop_kernels, silicon_cube_kernels, silicon_library_kernels
    )
    for name in source.KERNELS
}  # fmt: skip
KERNELS = tuple(SOURCES)
PIPES = {"vec_us": ("V", "AIV V"), "mac_us": ("M", "AIC M"), "mte1_us": ("MTE1", "AIC MTE1"),
         "mte2_us": ("MTE2", "AIC MTE2"), "mte3_us": ("MTE3", "AIV MTE3"), "fixpipe_us": ("FIX", "AIC FIX"),
         "scalar_us": ("S", "AIC S"), "mix_aiv_scalar_us": ("AIV S",)}  # fmt: skip
_MEMORY = {"dram_efficiency", "l2_read_efficiency", "l2_write_efficiency", "dram_turnaround", "dram_latency",
           "dram_copy_bytes", "misaligned_bytes", "bypass_burst_bytes", "same_span_penalty"}  # fmt: skip
CONSTANTS = {
    **dict.fromkeys(("gelu", "gelu_gauss", "nd_to_nz", "read_ub"), _MEMORY),
    "add": _MEMORY | {"scalar_access"},
    "read_l1_nd2nz": {"cube_row_bytes", "cube_misaligned_bytes", "same_span_burst_cycles"},
    "softmax_rows": {"cold_start_us"},
    "cube_then_vector": {"kernel_start_us"},
    "scalar_chain": {"scalar_operation"},
    "stream_ub_copy": {"core_dram_bytes_per_cycle"},
    **dict.fromkeys(("cube_serial", "fixpipe_loop"), frozenset({"write_latency"})),
}
"""The constants that a kernel's durations pin. The other kernels are in no fit."""


class Variant(NamedTuple):
    """A published count is converted to microseconds too."""

    chip: chips.Chip
    kernel: str
    name: str
    measured_us: float
    tapes: LaunchTapes
    case: silicon_vector_kernels.Case
    row: dict[str, str]

    def timing(self, chip: chips.Chip) -> Timing:
        return self.tapes.timing(chip, is_warm=self.case.is_warm)[0]

    def predicted_us(self, chip: chips.Chip | None = None) -> float:
        """Predict what was measured. A fit passes a `chip` with other constants."""
        chip = chip or self.chip
        timing = self.timing(chip)
        if self.row["count"]:
            return (timing.pipe_cycles["V"] if self.row["count_unit"] == "vector_cycles" else timing.cycles) / chip.mhz
        return timing.duration_us + (self.case.parts - 1) * timing.cycles / chip.mhz

    def result(self) -> "Result":
        return Result(self.chip.name, self.kernel, self.name, self.measured_us, self.predicted_us())

    def pipes(self) -> str:
        """Each pipe's measured and predicted microseconds."""
        busy, scale = self.timing(self.chip).pipe_cycles, self.case.parts / self.chip.mhz
        found = {column: next(filter(None, map(busy.get, pipes)), 0) for column, pipes in PIPES.items()}
        return "  ".join(
            f"{column.removesuffix('_us')} {float(self.row[column]):.4g}/{cycles * scale:.4g}"
            for column, cycles in found.items()
            if self.row[column]
        )


def rebuild(row: dict[str, str]) -> Variant:
    with sim.Device(SOCS.get(row["soc"], row["soc"]), threads=1) as dev:
        case, taped = SOURCES[row["kernel"]].case_of(row, dev.chip), []
        context = context_of(dev)
        context.on_tapes, context.core_pool.is_dry = taped.append, True
        tensors = [dev.empty((size,), dtype) for size, dtype in case.tensors]
        launch = functools.partial(dev.launch, case.function, int(row["cores"]), *tensors, *case.arguments, check=False)
        try:
            launch()
        except NeedsValues:
            context.core_pool.is_dry = False
            launch()
    name = f"{row['variant']} {row['shape']} by {row['tile']}" if row["variant"] == "once" else row["variant"]
    mhz = dev.chip.mhz if row["count_unit"] == "vector_cycles" else dev.chip.family.system_counter_mhz
    measured = float(row["count"]) / mhz if row["count"] else float(row["duration_us"])
    return Variant(dev.chip, row["kernel"], name.partition(" src")[0], measured, taped[0], case, row)


def variants(folder: Path, kernels: Collection[str] = KERNELS) -> Iterator[Variant]:
    """Where a kernel's counts have no clear unit, only their ratios count: they get the predictions' geometric mean."""
    with (folder / "kernels.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["kernel"] in kernels and "simt" not in row["variant"]]
    yield from (rebuild(row) for row in rows if row["flag"] != "scale_unclear")
    for name in kernels:
        found = [rebuild(row) for row in rows if row["flag"] == "scale_unclear" and row["kernel"] == name]
        scale = statistics.geometric_mean([each.predicted_us() / each.measured_us for each in found] or [1])
        yield from (each._replace(measured_us=each.measured_us * scale) for each in found)


class Result(NamedTuple):
    soc: str
    kernel: str
    variant: str
    measured_us: float
    predicted_us: float

    @property
    def error(self) -> float:
        return self.predicted_us / self.measured_us - 1


def misordered(results: list[Result]) -> list[tuple[Result, Result]]:
    """Return the pairs of a kernel's variants on one chip that clearly differ, but are predicted out of order."""
    return [
        (slow, fast)
        for slow, fast in itertools.permutations(results, 2)
        if (slow.soc, slow.kernel) == (fast.soc, fast.kernel)
        and slow.measured_us > DISTINCT * fast.measured_us
        and slow.predicted_us <= fast.predicted_us
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("kernels", nargs="*", default=[""])
    parser.add_argument("--pipes", action="store_true", help="also print measured/predicted us of each pipe")
    args = parser.parse_args()
    wanted = [name for name in KERNELS if name.startswith(tuple(args.kernels))]
    if not wanted:
        parser.error(f"the kernels are {', '.join(KERNELS)}")
    results = []
    print(f"{'':<60}{'measured us':>14}{'predicted us':>14}{'error':>8}")
    for variant in variants(args.folder, wanted):
        results.append(each := variant.result())
        name = f"{each.soc} {each.kernel} {each.variant}"
        print(f"{name:<60}{each.measured_us:>14,.1f}{each.predicted_us:>14,.1f}{each.error:>+8.0%}", end="")
        print(f"  {variant.pipes()}" if args.pipes else "", flush=True)
    errors, wrong = sorted(abs(each.error) for each in results), misordered(results)
    for slow, fast in wrong:
        print(f"out of order on {slow.soc}: {slow.kernel} {slow.variant} should be slower than {fast.variant}")
    print(f"median error {errors[len(errors) // 2]:.1%}, worst {errors[-1]:.1%}; {len(wrong)} pairs out of order")
    return int(errors[-1] > TOLERANCE or bool(wrong))


if __name__ == "__main__":
    raise SystemExit(main())
