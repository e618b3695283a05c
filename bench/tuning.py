"""How fast `sim.tune` searches, and whether it picks a good variant of the vendor's add study.

python bench/tuning.py [FOLDER]

FOLDER holds the measurements as `kernels.csv`. Without it, only the speed is measured.
"""

import argparse
import csv
import os
import tempfile
from pathlib import Path

import numpy as np
import silicon_vector_kernels
from silicon_kernels import SOCS

import ascend_sim as sim
from ascend_sim import ascendc, kernel

ELEMENTS, MAX_SECONDS, MAX_LOSS = 1_000_000, 10, 0.05
BLOCKS, GRID = [8, 16, 24, 32, 40], {"tile": range(512, 5121, 512), "buffers": [1, 2]}
EXAMPLE = Path(__file__).parents[1] / "examples" / "add.asc"


def add(z, x, y, count, tile, buffers):
    pipe, queues = kernel.TPipe(), [kernel.TQue(position) for position in ("VECIN", "VECIN", "VECOUT")]
    for queue in queues:
        pipe.init_buffer(queue, buffers, 4 * tile)
    for start in range(kernel.get_block_idx() * tile, count, kernel.get_block_num() * tile):
        length = min(tile, count - start)
        for queue, source in zip(queues[:2], (x, y), strict=True):
            loaded = queue.alloc_tensor(np.float32)
            kernel.data_copy_pad(loaded, source[start:], length)
            queue.en_que(loaded)
        a, b, total = queues[0].de_que(), queues[1].de_que(), queues[2].alloc_tensor(np.float32)
        kernel.add(total, a, b, length)
        queues[2].en_que(total)
        queues[0].free_tensor(a)
        queues[1].free_tensor(b)
        total = queues[2].de_que()
        kernel.data_copy_pad(z[start:], total, length)
        queues[2].free_tensor(total)


def compiled_add(folder: Path):
    """The example, with its tile and its buffers as parameters."""
    text = EXAMPLE.read_text().partition("int main")[0].replace("Queue, 2,", "Queue, buffers,")
    text = text.replace("constexpr uint32_t TILE = 4096;", "").replace("TILE", "tile")
    (folder / "add.asc").write_text(text.replace("uint32_t count)", "uint32_t count, uint32_t tile, uint8_t buffers)"))
    return ascendc.compile(folder / "add.asc", soc="Ascend910B4").add


def is_fast(language: str, function) -> bool:
    with sim.Device("Ascend910B4", threads=1) as dev:
        x, y = map(dev.tensor, np.random.default_rng(0).standard_normal((2, ELEMENTS), np.float32))
        start = sum(os.times()[:4])  # with that of the workers
        tuning = sim.tune(function, BLOCKS, dev.empty(ELEMENTS, np.float32), x, y, ELEMENTS, configs=GRID)
        seconds = sum(os.times()[:4]) - start
    timed = sum(each.error is None for each in tuning.candidates)
    print(f"{language}: {timed} candidates of {ELEMENTS:,} elements in {seconds:.1f} s (at most {MAX_SECONDS})")
    return seconds < MAX_SECONDS and timed == 100


def picks_well(soc: str, rows: dict[str, dict[str, str]]) -> bool:
    """Search the variants at their full size. The scalar loop is pruned: its 200 million calls would take too long."""
    with sim.Device(SOCS.get(soc, soc)) as dev:
        cases = {name: silicon_vector_kernels.case_of(row, dev.chip) for name, row in rows.items()}

        def study(z, x, y, variant):
            cases[variant].function(z, x, y, *cases[variant].arguments)

        size, dtype = next(case for case in cases.values() if case.parts == 1).tensors[0]
        x, y = (dev.tensor(np.resize(each, size)) for each in np.random.default_rng(0).random((2, 9973)).astype(dtype))
        tuning = sim.tune(
            study, lambda config: int(rows[config["variant"]]["cores"]), dev.empty(size, dtype), x, y,
            configs={"variant": list(rows)}, prune=lambda config: config["variant"] == "scalar_loop",
        )  # fmt: skip
    measured, picked = {name: float(row["duration_us"]) for name, row in rows.items()}, tuning.best_config["variant"]
    loss = measured[picked] / min(measured.values()) - 1
    print(f"\n{tuning}\n{soc}: {picked} measured {loss:.1%} above the best (at most {MAX_LOSS:.0%})")
    return loss <= MAX_LOSS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    folder, studies = parser.parse_args().folder, {}
    with tempfile.TemporaryDirectory() as scratch:
        met = [is_fast("Python", add), is_fast("C++", compiled_add(Path(scratch)))]
    for row in csv.DictReader((folder / "kernels.csv").read_text().splitlines()) if folder else ():
        if row["kernel"] == "add":
            studies.setdefault(row["soc"], {})[row["variant"]] = row
    met += [picks_well(soc, rows) for soc, rows in studies.items()]
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
