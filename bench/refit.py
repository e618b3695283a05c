"""Fits the shipped timing constants, as `ascend-sim calibrate` does, and writes `chips/data/fitted.toml`.

python bench/refit.py FOLDER

FOLDER holds the measurements: `ops/`, `workloads/`, `kernels.csv` and `models.csv`. The fit starts from the values of
`families.toml`. Tilings are chosen with the shipped constants, so after a large change, run it twice.
"""

from __future__ import annotations

import argparse
import dataclasses
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import measurements
import numpy as np
from measurements import Measured

from ascend_sim import chips
from ascend_sim.analysis.calibrate import folds, percentiles
from ascend_sim.analysis.calibrate.fitting import Fitter, Vector
from ascend_sim.chips import Calibration, Chip, files

FITTED = Path(chips.__file__).parent / "data" / "fitted.toml"
FAMILIES = ("910B", "950", "310P", "310B", "910")  # each after the one that it borrows from
SAME_CORES = {"910_93": "910B"}  # fitted together
_MIN_GROUP = 6  # a smaller group counts for less
_HELD = 80  # the percentage of measurements that a range is meant to hold

Constants: TypeAlias = dict[str, dict[str, float]]
Ratios: TypeAlias = list[tuple[Measured, float]]
"""Measurements, each with its predicted over measured time."""


def with_constants(chip: Chip, constants: Constants) -> Chip:
    return dataclasses.replace(chip, family=chips.family_with(chip.family.name, constants))


class Fits:
    """The fit to all the measurements, and fits that leave some out."""

    def __init__(self, measured: Sequence[Measured]) -> None:
        self.measured = measured
        self._slopes: dict[str, list[Vector]] = defaultdict(list)
        self._done: dict[Hashable, dict[str, float]] = {}
        self.constants = self.without(lambda _: False)

    def _family(self, name: str, earlier: Constants, is_left_out: Callable[[Measured], bool]) -> dict[str, float]:
        names = {name, *(other for other, first in SAME_CORES.items() if first == name)}
        own = [each for each in self.measured if each.observation.weight and each.observation.chip.family.name in names]
        left_out = tuple(map(is_left_out, own))
        key = name, left_out, tuple(chips.family_with(name, earlier).timing.values())
        if key not in self._done:
            starts = {chip: with_constants(chip, earlier) for chip in {each.observation.chip for each in own}}
            observations = [each.observation._replace(chip=starts[each.observation.chip]) for each in own]
            fitter = Fitter(observations, self._slopes[name])
            found = fitter.fit(np.array(left_out) if self._slopes[name] else None)
            self._done[key], self._slopes[name] = {key: each.value for key, each in found.items()}, fitter.slopes
        return self._done[key]

    def without(self, is_left_out: Callable[[Measured], bool]) -> Constants:
        """Fit every family again, so that what is left out cannot come back through a borrowed constant."""
        constants: Constants = {}
        for name in FAMILIES:
            constants[name] = self._family(name, constants, is_left_out)
        return constants

    def _ratios(self, wanted: Iterable[Measured], is_left_out: Callable[[Measured], bool]) -> Ratios:
        constants = self.without(is_left_out)
        fitted = {chip: with_constants(chip, constants) for chip in {each.observation.chip for each in self.measured}}
        return [(each, each.ratio(fitted[each.observation.chip])) for each in wanted]

    def _groups(self, subjects: tuple[str, ...], key: Callable[[Measured], Hashable]) -> dict[Hashable, list[Measured]]:
        groups = defaultdict(list)
        for each in self.measured:
            if each.subject in subjects:
                groups[key(each)].append(each)
        return groups

    def in_fit(self, subject: str) -> Ratios:
        return self._ratios((each for each in self.measured if each.subject == subject), lambda _: False)

    def by_shape(self) -> Ratios:
        fold_of, found = folds(each.observation.shape for each in self.measured if each.subject == "ops"), Ratios()
        for fold, rows in self._groups(("ops",), lambda each: fold_of[each.observation.shape]).items():
            found += self._ratios(rows, lambda each, fold=fold: fold_of.get(each.observation.shape) == fold)
        return found

    def by_publisher(self) -> Ratios:
        found = Ratios()
        for publisher, rows in self._groups(("ops", "workloads"), lambda each: each.publisher).items():
            found += self._ratios(rows, lambda each, publisher=publisher: each.publisher == publisher)
        return found

    def by_family(self) -> Ratios:
        """A family is left out on every chip, together with any profile of it."""
        found = Ratios()
        for family, networks in self._groups(("networks",), lambda each: each.kind).items():
            publishers = {each.publisher for each in networks}

            def is_related(each: Measured, family: Hashable = family, publishers: set[str] = publishers) -> bool:
                return each.kind == family if each.subject == "networks" else each.publisher in publishers

            found += self._ratios(networks, is_related)
        return found


def _percentile(errors: list[tuple[str, float]], percent: float) -> float:
    """Each error has its group. A user's workload is one more group, so all count the same, whatever their size."""
    counts = Counter(group for group, _ in errors)
    weights = [1 / max(counts[group], _MIN_GROUP) for group, _ in errors]
    return float(np.percentile([error for _, error in errors], percent, weights=weights, method="inverted_cdf"))


class HeldOut(NamedTuple):
    operators: Ratios
    """By publisher."""
    networks: Ratios
    """By family."""

    def error_factors(self) -> dict[str, list[float]]:
        """Too few families tell on which side a network errs, so its range is symmetric.

        Nearly all networks have one publisher, so the spread between the operators' publishers is added.
        """
        operators, networks = ([(each, -math.log(r)) for each, r in ratios if each.is_scored] for ratios in self)
        by_publisher = [(each.publisher, error) for each, error in operators]
        biases = [statistics.median(e for p, e in by_publisher if p == name) for name in dict(by_publisher)]
        unseen = [pair for pair in networks if pair[0].is_unseen]
        own = max(
            _percentile([(each.kind, abs(error)) for each, error in some], _HELD) for some in (networks, unseen) if some
        )
        width = math.hypot(own, np.percentile(np.abs(biases), _HELD))
        ends = [_percentile(by_publisher, percent) for percent in ((100 - _HELD) / 2, (100 + _HELD) / 2)]
        widths = {"operator": ends, "network": [-width, width]}
        return {name: [round(math.exp(end), 3) for end in pair] for name, pair in widths.items()}

    def records(self) -> dict[str, Calibration]:
        by_chip = defaultdict(list)
        for each, ratio in (*self.operators, *self.networks):
            if each.observation.chip.name != measurements.UNFITTED_SOC:
                by_chip[each.observation.chip.name].append((each.subject == "networks", ratio))
        found = {}
        for name, rows in sorted(by_chip.items()):
            subjects = " and ".join(("operators", "networks")[kind] for kind in sorted({kind for kind, _ in rows}))
            median, p90 = (round(error, 3) for error in percentiles([ratio for _, ratio in rows]))
            found[name] = Calibration(f"published times of {subjects}", len(rows), median, p90, held_out=True)
        return found


def text_of(constants: Constants, held_out: HeldOut) -> str:
    tables = {
        **{f'timing."{name}"': values for name, values in constants.items()},
        **{f'calibration."{name}"': record._asdict() for name, record in held_out.records().items()},
        "errors": held_out.error_factors(),
    }
    lines = ["# Written by bench/refit.py. docs/accuracy.md gives the method."]
    for title, table in tables.items():
        lines += ["", f"[{title}]", *files.entries(table)]
    return "\n".join([*lines, ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    fits = Fits(measurements.read(parser.parse_args().folder))
    FITTED.write_text(text_of(fits.constants, HeldOut(fits.by_publisher(), fits.by_family())), encoding="utf-8")
    print(f"Wrote {FITTED}")


if __name__ == "__main__":
    main()
