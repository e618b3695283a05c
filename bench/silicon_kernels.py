"""Hand-written kernels with published times, rebuilt with the kernel API, against those times.

python bench/silicon_kernels.py FOLDER [KERNEL...]

FOLDER holds the measurements as `kernels.csv`. A KERNEL is the start of a name, such as read.
"""

import argparse
import csv
import itertools
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import silicon_cube_kernels
import silicon_library_kernels
import silicon_vector_kernels

import ascend_sim as sim
from ascend_sim import chips
from ascend_sim.runtime.context import context_of
from ascend_sim.timing.tapes import LaunchTapes

SOCS = {"Ascend950PR": "Ascend950PR_9589"}
TOLERANCE, DISTINCT = 0.20, 1.15
VECTOR_KERNELS = ("add", "gelu", "read_ub")
KERNELS = (*VECTOR_KERNELS, *silicon_cube_kernels.KERNELS, *silicon_library_kernels.KERNELS)


class Variant(NamedTuple):
    chip: chips.Chip
    kernel: str
    name: str
    measured_us: float
    tapes: LaunchTapes
    parts: int

    def predicted_us(self, chip: chips.Chip | None = None) -> float:
        """Predict the time. A fit passes a `chip` with other constants."""
        chip = chip or self.chip
        timing, _ = self.tapes.timing(chip)
        return timing.duration_us + (self.parts - 1) * timing.cycles / chip.mhz

    def result(self) -> "Result":
        return Result(self.chip.name, self.kernel, self.name, self.measured_us, self.predicted_us())


def variants(folder: Path, kernels: Collection[str] = KERNELS) -> Iterator[Variant]:
    with (folder / "kernels.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["kernel"] in kernels]
    for row in rows:
        with sim.Device(SOCS.get(row["soc"], row["soc"])) as dev:
            source = silicon_vector_kernels if row["kernel"] in VECTOR_KERNELS else silicon_cube_kernels
            source = silicon_library_kernels if row["kernel"] in silicon_library_kernels.KERNELS else source
            case, taped = source.case_of(row, dev.chip), []
            context_of(dev).on_tapes = taped.append
            tensors = [dev.tensor(np.zeros(size, dtype)) for size, dtype in case.tensors]
            dev.launch(case.function, int(row["cores"]), *tensors, *case.arguments, check=False)
        name = f"{row['variant']} {row['shape']} by {row['tile']}" if row["variant"] == "once" else row["variant"]
        yield Variant(dev.chip, row["kernel"], name, float(row["duration_us"]), taped[0], case.parts)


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
    args = parser.parse_args()
    wanted = [name for name in KERNELS if name.startswith(tuple(args.kernels))]
    if not wanted:
        parser.error(f"the kernels are {', '.join(KERNELS)}")
    results = [variant.result() for variant in variants(args.folder, wanted)]
    print(f"{'':<60}{'measured us':>14}{'predicted us':>14}{'error':>8}")
    for each in results:
        name = f"{each.soc} {each.kernel} {each.variant}"
        print(f"{name:<60}{each.measured_us:>14,.1f}{each.predicted_us:>14,.1f}{each.error:>+8.0%}")
    errors, wrong = sorted(abs(each.error) for each in results), misordered(results)
    for slow, fast in wrong:
        print(f"out of order on {slow.soc}: {slow.kernel} {slow.variant} should be slower than {fast.variant}")
    print(f"median error {errors[len(errors) // 2]:.1%}, worst {errors[-1]:.1%}; {len(wrong)} pairs out of order")
    exact = [each for each in results if each.kernel not in silicon_library_kernels.KERNELS]
    return int(any(abs(each.error) > TOLERANCE for each in exact) or bool(wrong))


if __name__ == "__main__":
    raise SystemExit(main())
