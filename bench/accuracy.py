"""The timing model against real chips, each figure beside its target.

python bench/accuracy.py FOLDER [--worst N]

FOLDER holds the measurements. This repeats the fit of `refit.py`, and changes no file.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import math
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import measurements
import reference_share
import refit
import silicon_decoders
import silicon_kernels
from harness import verdict
from measurements import Measured
from networks import NETWORKS
from refit import Ratios

import ascend_sim as sim
from ascend_sim import chips
from ascend_sim.analysis import replay
from ascend_sim.analysis.calibrate import percentiles
from ascend_sim.profiling.reading.profiler_csv import read_rows

MISS = 1e9  # stands for the ratio of a row with no prediction
TIMED_SOC, TIMED_ROWS = "Ascend910B2", 500


def scored(ratios: Ratios, subject: str) -> Ratios:
    return [(each, min(ratio, MISS)) for each, ratio in ratios if each.is_scored and each.subject == subject]


def errors(ratios: Ratios) -> tuple[float, float]:
    return percentiles([ratio for _, ratio in ratios])


def factor(ratio: float) -> float:
    return max(ratio, 1 / ratio)


def print_table(title: str, ratios: Ratios, key: Callable[[Measured], str]) -> None:
    groups: dict[str, Ratios] = defaultdict(list)
    for each, ratio in ratios:
        groups[key(each)].append((each, ratio))
    print(f"\n{title:20}{'rows':>6}{'no prediction':>15}{'median':>8}{'90th':>8}  predicted / measured")
    for name, own in sorted(groups.items()):
        (median, p90), found = errors(own), [ratio for _, ratio in own if ratio < MISS] or [math.nan]
        missing = sum(ratio >= MISS for _, ratio in own)
        print(f"{name:20}{len(own):6}{missing:15}{median:8.0%}{p90:8.0%}  {min(found):.2f} to {max(found):.2f}")


def print_worst(ratios: Ratios, count: int) -> None:
    for each, ratio in sorted(ratios, key=lambda pair: -factor(pair[1]))[:count]:
        print(f"  {ratio:8.2f}  {each.observation.chip.name} {each.publisher} {each.kind}: {each.name:.90}")


def within(label: str, error: float, target: float) -> bool:
    return verdict(label, 100 * error, 100 * target, unit="%", at_most=True)


def rows(title: str, ratios: Ratios, targets: tuple[float, float], worst: int) -> Iterator[bool]:
    print_table("Chip", ratios, lambda each: each.observation.chip.name)
    print_table("Publisher", ratios, lambda each: each.publisher)
    print_table("Class", ratios, lambda each: each.kind)
    print_worst(ratios, worst)
    print(f"\n{len(ratios)} {title}")
    yield from map(within, ("median error", "90th percentile"), errors(ratios), targets)


def print_errors(title: str, ratios: Ratios) -> None:
    if ratios:
        print("{} {}: median {:.1%}, 90th percentile {:.1%}".format(len(ratios), title, *errors(ratios)))


def operators(fits: refit.Fits, by_publisher: Ratios, worst: int) -> Iterator[bool]:
    by_shape, workloads = fits.by_shape(), scored(by_publisher, "workloads")
    yield from rows("operator rows, held out by shape", scored(by_shape, "ops"), (0.12, 0.40), worst)
    print_errors("of them, held out by publisher", scored(by_publisher, "ops"))
    unfitted = [(each, min(ratio, MISS)) for each, ratio in by_shape if not each.is_scored]
    print_errors(f"rows of the {measurements.UNFITTED_SOC}, in no fit", unfitted)
    yield from rows("rows of users' workloads, held out by publisher", workloads, (0.20, 0.60), worst)
    print_errors("of them never in view", [pair for pair in workloads if pair[0].is_unseen])


def networks(title: str, ratios: Ratios) -> Iterator[bool]:
    print(f"\n{len(ratios)} {title}; 90th percentile {errors(ratios)[1]:.1%}")
    yield within("median error", errors(ratios)[0], 0.12)
    yield verdict("worst", max(factor(ratio) for _, ratio in ratios), 1.6, at_most=True)
    ranges = [(*each.range_factors, ratio) for each, ratio in ratios]
    yield verdict("widest range", max(high / low for low, high, _ in ranges), 2.2, at_most=True)
    held = statistics.mean(low <= 1 / ratio <= high for low, high, ratio in ranges)
    yield verdict("measurements in their range", 100 * held, 75, unit="%")


def all_networks(ratios: Ratios, worst: int) -> Iterator[bool]:
    print_table("Chip", ratios, lambda each: each.observation.chip.name)
    print_table("Family", ratios, lambda each: each.kind)
    print_worst(ratios, worst)
    yield from networks("networks at batch 1, 8 and 32, held out by family", ratios)
    if unseen := [pair for pair in ratios if pair[0].is_unseen]:
        yield from networks("of them never in view", unseen)


def kernels(folder: Path) -> Iterator[bool]:
    results = [variant.result() for variant in silicon_kernels.variants(folder)]
    found, fitted = [abs(each.error) for each in results], [e for e in results if e.kernel in silicon_kernels.CONSTANTS]
    print(f"\n{len(results)} variants of kernels, with the shipped constants; {len(fitted)} are in the fit")
    yield within("median error", statistics.median(found), 0.10)
    yield within("worst error", max(found), silicon_kernels.TOLERANCE)
    yield verdict("pairs out of order", len(silicon_kernels.misordered(results)), 0, unit="", at_most=True)


def decoders(folder: Path) -> Iterator[bool]:
    found = list(silicon_decoders.compare(folder))
    print(f"\n{len(found)} speeds of decoders, in no fit")
    pinned = [factor(each.estimated_us / each.measured_us) for each in found if each.is_pinned]
    yield verdict(f"worst of the {len(pinned)} that ran as ONNX through ATC", max(pinned), 2, at_most=True)
    yield verdict("least estimate over its DRAM floor", min(each.estimated_us / each.floor_us for each in found), 1)


def assumed_time() -> Iterator[bool]:
    worst = max(reference_share.shares(), key=lambda each: each.share)
    print("\nThe largest share of time at `reference` fidelity")
    yield within(f"{worst.model} on {worst.soc}", worst.share, reference_share.MAX_SHARE)


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def estimate_resnet(batch: int) -> None:
    sim.InferenceSession(NETWORKS["ResNet-50"]((batch, 3, 224, 224)), TIMED_SOC).estimate()


def speeds(folder: Path) -> Iterator[bool]:
    """Time estimates and replay. Call this first, before any plan is cached."""
    print("Processor time")
    one, many = (seconds(functools.partial(estimate_resnet, batch)) for batch in (1, 256))
    yield verdict("estimate ResNet-50", one, 2, unit=" s", at_most=True)
    yield verdict("at batch 256", many / one, 2, at_most=True)
    files = [folder / "ops" / f"{soc}.csv" for soc in (TIMED_SOC, "Ascend910B4")]
    distinct = {row.call: row for row in itertools.chain.from_iterable(map(read_rows, files))}
    timed = list(distinct.values())[:TIMED_ROWS]
    taken = seconds(lambda: replay.replay(sim.Device(TIMED_SOC), timed))
    yield verdict(f"replay {len(timed)} distinct rows", taken, 30, unit=" s", at_most=True)


def print_drift(constants: refit.Constants) -> None:
    changes = {
        f"{name} of the {family}": abs(value - (shipped := chips.families()[family].timing[name].value))
        / max(value, shipped, 1e-9)
        for family, own in constants.items()
        for name, value in own.items()
    }
    name = max(changes, key=changes.__getitem__)
    print(f"\nThe shipped constants differ from this fit by at most {changes[name]:.0%} ({name})")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--worst", type=int, default=10, help="how many of the largest errors to list")
    args = parser.parse_args()
    met, fits = list(speeds(args.folder)), refit.Fits(measurements.read(args.folder))
    met += operators(fits, fits.by_publisher(), args.worst)
    met += all_networks(scored(fits.by_family(), "networks"), args.worst)
    met += [*kernels(args.folder), *decoders(args.folder), *assumed_time()]
    print_drift(fits.constants)
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
