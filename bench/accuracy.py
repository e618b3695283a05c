"""The timing model against real chips, each figure beside its target.

python bench/accuracy.py FOLDER

FOLDER holds the measurements. This repeats the fit of `refit.py`, and changes no file.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import refit
import silicon_kernels
import silicon_models
from harness import verdict
from networks import NETWORKS
from silicon_library_kernels import KERNELS as LIBRARY_KERNELS

import ascend_sim as sim
from ascend_sim import chips
from ascend_sim.analysis import replay
from ascend_sim.analysis.calibrate import FOLDS, percentiles
from ascend_sim.profiling.reading.profiler_csv import read_rows

MISS = 1e9  # the ratio of a row with no prediction
TIMED_SOC, TIMED_ROWS = "Ascend910B2", 500


class RowRatio(NamedTuple):
    soc: str
    operator_class: str
    ratio: float


def held_out_rows(folder: Path, families: dict[str, refit.FamilyFit]) -> Iterator[RowRatio]:
    """Compare every row with the prediction of a fit that did not see its shape."""
    predicted = {
        (each.chip.name, call): ratio * each.measured_us
        for family in families.values()
        for call, each, ratio in zip(family.calls, family.fit.observations, family.fit.held_out, strict=True)
    }
    for path in sorted((folder / "ops").glob("*.csv")):
        for row in read_rows(path):
            ratio = predicted.get((path.stem, row.call), MISS * row.duration_us) / row.duration_us
            yield RowRatio(path.stem, replay.operator_class(row.call.op_type) or "no model", ratio)


def print_table(title: str, results: list[RowRatio], key: Callable[[RowRatio], str]) -> None:
    groups = defaultdict(list)
    for each in results:
        groups[key(each)].append(each.ratio)
    print(f"\n{title:20}{'rows':>6}{'no prediction':>15}{'median':>8}{'90th':>8}")
    for name, ratios in sorted(groups.items()):
        median, p90 = percentiles(ratios)
        print(f"{name:20}{len(ratios):6}{sum(ratio > MISS / 2 for ratio in ratios):15}{median:8.0%}{p90:8.0%}")


def within(label: str, error: float, target: float) -> bool:
    return verdict(label, 100 * error, 100 * target, unit="%", at_most=True)


def operators(folder: Path, families: dict[str, refit.FamilyFit]) -> Iterator[bool]:
    results = list(held_out_rows(folder, families))
    counted = [each for each in results if each.soc != refit.UNFITTED_SOC]
    print_table("Chip", results, lambda each: each.soc)
    print_table("Class", counted, lambda each: each.operator_class)
    print(f"\n{len(counted)} rows of all chips but {refit.UNFITTED_SOC}, held out by shape in {FOLDS} folds")
    median, p90 = percentiles([each.ratio for each in counted])
    yield within("median error", median, 0.18)
    yield within("90th percentile", p90, 0.55)
    median, p90 = percentiles([each.ratio for each in counted if each.operator_class == "matmul"])
    yield within("matmul, median error", median, 0.12)
    yield within("matmul, 90th percentile", p90, 0.41)


def kernels(variants: Iterable[silicon_kernels.Variant], relation: str, is_exact: bool = True) -> Iterator[bool]:
    results = [variant.result() for variant in variants]
    errors = [abs(each.error) for each in results]
    print(f"\n{len(results)} hand-written kernels, {relation}; median error {statistics.median(errors):.1%}")
    if is_exact:
        yield within("worst error", max(errors), silicon_kernels.TOLERANCE)
    yield verdict("pairs out of order", len(silicon_kernels.misordered(results)), 0, unit="", at_most=True)


def models(folder: Path, family: refit.FamilyFit) -> Iterator[bool]:
    median, p90 = percentiles(family.fit.held_out)
    print(f"\n{len(family.calls)} ResNets and VGGs on {refit.MODELS_SOC}, held out by model; 90th percentile {p90:.0%}")
    yield within("median error", median, 0.30)
    others = silicon_models.compare(folder, lambda row: not row.is_target)
    for soc in sorted({row.soc for row, _ in others}):
        ratios = [predicted / row.measured_us for row, predicted in others if row.soc == soc]
        median, p90 = percentiles(ratios)
        print(f"{len(ratios)} other rows of models on {soc}, in no fit: median {median:.0%}, 90th percentile {p90:.0%}")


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
    rows = list(distinct.values())[:TIMED_ROWS]
    taken = seconds(lambda: replay.replay(sim.Device(TIMED_SOC), rows))
    yield verdict(f"replay {len(rows)} distinct rows", taken, 30, unit=" s", at_most=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    met, variants = list(speeds(folder)), list(silicon_kernels.variants(folder, refit.FITTED_KERNELS))
    families = refit.fit_families(folder, variants)
    met += [*operators(folder, families), *kernels(variants, "in the fit")]
    others = [name for name in silicon_kernels.KERNELS if name not in (*refit.FITTED_KERNELS, *LIBRARY_KERNELS)]
    met += kernels(silicon_kernels.variants(folder, others), "in no fit")
    met += kernels(silicon_kernels.variants(folder, LIBRARY_KERNELS), "on our Matmul, scaled down", is_exact=False)
    met += models(folder, families[chips.find(refit.MODELS_SOC).family.name])
    fits = families, refit.with_shipped_vector_constants(families)
    is_current = refit.FITTED.read_text() in map(refit.text_of, fits)
    print(f"\nThe shipped constants {'are those of this fit' if is_current else 'differ from this fit; run refit.py'}")
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
