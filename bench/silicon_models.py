"""Estimated against measured latency of whole models.

python bench/silicon_models.py FOLDER [MODEL...] [--batch N...] [--soc SOC] [--operators]

FOLDER holds `models.csv`, the published measurements. A MODEL is the start of a name, such as ResNet.
"""

from __future__ import annotations

import argparse
import csv
import itertools
import statistics
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from networks import FAMILIES, INT8_FORMS, NETWORKS, Net

import ascend_sim as sim
from ascend_sim import chips
from ascend_sim.chips import Chip
from ascend_sim.graph import loading
from ascend_sim.graph.compiler import Compiler
from ascend_sim.graph.execute.dry_run import dry_run
from ascend_sim.graph.execute.schedule import Schedule
from ascend_sim.graph.onnx import flag_values

_AIPP = "aipp_op {{ aipp_mode: static input_format: RGB888_U8 src_image_size_h: {} src_image_size_w: {} }}"
_DOUBTFUL = ("dynamic_shape", "bin_unknown")
_FAST_TYPES = ("Gelu", "Sigmoid")
"""The operators that a row's `high_performance` or `op_precision_mode` is assumed to be for."""


class Measurement(NamedTuple):
    model: str
    soc: str
    shape: tuple[int, ...]
    measured_us: float
    options: tuple[str, ...]
    """How it was converted: with any of `aipp`, `small_channel`, `high_performance` and `op_precision_mode`."""
    source: str = ""
    is_doubtful: bool = False
    """Whether it ran with dynamic shapes, which an estimate does not model, or on a chip that is only guessed."""
    form: tuple[type[Net], ...] = ()
    """How an int8 model is written."""

    @property
    def family(self) -> str:
        return FAMILIES[self.model]

    def flags(self, folder: Path) -> dict[str, object]:
        """ATC's flags for its options. The files that they name are written into `folder`."""
        flags: dict[str, object] = {"enable_small_channel": "small_channel" in self.options}
        if "aipp" in self.options:
            flags["insert_op_conf"] = path = folder / "aipp.cfg"
            path.write_text(_AIPP.format(*self.shape[2:]), encoding="utf-8")
        if "high_performance" in self.options:
            flags |= {"op_select_implmode": "high_performance", "optypelist_for_implmode": ",".join(_FAST_TYPES)}
        if "op_precision_mode" in self.options:
            flags["op_precision_mode"] = path = folder / "op_precision.ini"
            path.write_text("".join(f"{each}=high_performance\n" for each in _FAST_TYPES), encoding="utf-8")
        return flags

    def schedule(self, chip: Chip) -> Schedule:
        """Plan the model, as `estimate` does."""
        with tempfile.TemporaryDirectory() as folder:
            options = flag_values.parse(flag_values.checked(self.flags(Path(folder))), fusion=True)
            model = loading.adapt(loading.read(NETWORKS[self.model](self.shape, *self.form)), options)
        return dry_run(Compiler(model, sim.Device(chip), options), {}).timed

    def predicted_us(self) -> float:
        chip = chips.find(self.soc)
        return total_us(self.schedule(chip), chip)


def total_us(schedule: Schedule, chip: Chip) -> float:
    """`chip` may have other constants than the one that was planned for."""
    return sum(timing.duration_us for timing in schedule.timings(chip))


def rows(folder: Path, precision: str = "float16") -> Iterator[Measurement]:
    """Yield the measurements of the models that `networks` builds."""
    with open(folder / "models.csv", encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if row["precision"] == precision and row["model"] in NETWORKS:
                shape, options = tuple(map(int, row["input_shape"].split(","))), tuple(row["options"].split())
                measured_us, is_doubtful = float(row["latency_ms"]) * 1e3, row["flag"].startswith(_DOUBTFUL)
                yield Measurement(row["model"], row["soc"], shape, measured_us, options, row["source"], is_doubtful)


def compare(folder: Path, wanted: Callable[[Measurement], bool] = lambda _: True) -> list[tuple[Measurement, float]]:
    """Pair each row with its predicted microseconds."""
    return [(row, row.predicted_us()) for row in rows(folder) if wanted(row)]


def int8_ratios(measured: list[Measurement], form: str, *, has_aipp: bool = True) -> list[float]:
    """Predicted over measured time. The int8 rows were all measured with AIPP and small channels."""
    converted = (row if has_aipp else row._replace(options=()) for row in measured)
    return [row._replace(form=(INT8_FORMS[form],)).predicted_us() / row.measured_us for row in converted]


def print_int8(measured: list[Measurement]) -> None:
    print(f"\n{'int8, predicted / measured at batch':40}" + "".join(f"{row.shape[0]:6}" for row in measured))
    for has_aipp, form in itertools.product((True, False), INT8_FORMS):
        ratios = "".join(f"{ratio:6.2f}" for ratio in int8_ratios(measured, form, has_aipp=has_aipp))
        print(f"{form + (', as measured' if has_aipp else ', without AIPP'):40}{ratios}")


def print_operators(row: Measurement) -> float:
    """Print the predicted time of each type of operator, and return the total."""
    chip = chips.find(row.soc)
    timed, times, counts = row.schedule(chip), defaultdict[str, float](float), Counter[str]()
    for launcher, timing in zip(timed.launchers, timed.timings(chip), strict=True):
        kind = f"{launcher.op_type} ({'AICPU' if launcher.engine == 'AI_CPU' else launcher.fidelity})"
        times[kind] += timing.duration_us
        counts[kind] += 1
    total = sum(times.values())
    print(f"{row.model} {row.shape} on {row.soc}: {total:.0f} us, measured {row.measured_us:.0f}")
    for kind in sorted(times, key=times.__getitem__, reverse=True):
        print(f"    {kind:44}{counts[kind]:5}{times[kind]:11.0f} us{times[kind] / total:6.0%}")
    return total


def _summary(ratios: list[float]) -> str:
    error = statistics.median(abs(ratio - 1) for ratio in ratios)
    return f"{len(ratios):4} rows, median error {error:4.0%}, ratios {min(ratios):.2f} to {max(ratios):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", default=[""])
    parser.add_argument("--batch", type=int, nargs="+", help="only these batch sizes")
    parser.add_argument("--soc", default="", help="only chips whose name contains this")
    parser.add_argument("--operators", action="store_true", help="print each row's time by type of operator")
    args = parser.parse_args()

    def wanted(row: Measurement) -> bool:
        has_batch = args.batch is None or row.shape[0] in args.batch
        return row.model.startswith(tuple(args.models)) and args.soc in row.soc and has_batch

    families = defaultdict(list)
    print("batch: predicted / measured")
    measured = filter(wanted, rows(args.folder))
    for (model, soc, shape), group in itertools.groupby(measured, lambda row: (row.model, row.soc, row.shape[1:])):
        cells = []
        for row in group:
            ratio = (print_operators(row) if args.operators else row.predicted_us()) / row.measured_us
            families[row.family].append(ratio)
            cells.append(f"{row.shape[0]:5}: {ratio:.2f}")
        print(f"{model:26}{shape[-1]:5} {soc:12}{''.join(cells)}", flush=True)
    if families:
        print()
        for family, ratios in (*sorted(families.items()), ("All", [*itertools.chain(*families.values())])):
            print(f"{family:14}{_summary(ratios)}")
    if int8 := list(filter(wanted, rows(args.folder, "int8"))):
        print_int8(int8)


if __name__ == "__main__":
    main()
