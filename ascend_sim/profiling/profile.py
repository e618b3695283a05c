"""`Profile`: a list of tasks, in launch order."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ascend_sim import chips
from ascend_sim.chips import Chip
from ascend_sim.host.files import PathLike
from ascend_sim.profiling.reporting import tables, terminal
from ascend_sim.profiling.task import Task
from ascend_sim.profiling.time_range import Part, range_us

if TYPE_CHECKING:
    from ascend_sim.profiling.gains import Gain


class Profile:
    """The tasks that a device ran."""

    def __init__(self, soc: str | Chip) -> None:
        self.soc = soc.name if isinstance(soc, Chip) else soc
        self.chip = soc if isinstance(soc, Chip) else next((c for c in chips.all_chips() if c.name == soc), None)
        """None if `soc` is a name that no shipped chip has."""
        self.tasks: list[Task] = []
        self.peak_bytes: int | None = None
        """A model's peak device memory: weights, inputs, outputs and workspace."""
        self.weight_bytes: int | None = None
        self.live_bytes: dict[int, int] = {}
        """A model's live tensor bytes during each task, by task index. Weights are excluded."""
        self.notes: list[str] = []  # caveats about the figures
        self.input_shapes: dict[str, tuple[int, ...]] = {}
        """A model's inputs, by name."""
        self.batch_size: int | None = None
        """The samples in a model's run. None if its batch axis cannot be told."""
        self._gains: list[Gain] | None = None

    @property
    def duration_us(self) -> float:
        """The sum of the tasks' durations."""
        return sum(task.duration_us for task in self.tasks)

    @property
    def duration_range_us(self) -> tuple[float, float]:
        """`(low, high)` around `duration_us`, meant to hold 80% of measurements on a real chip."""
        parts = (Part((t.op_type, t.inputs), t.duration_us, t.fidelity == "reference") for t in self.tasks)
        return range_us(parts, self.chip)

    @property
    def samples_per_second(self) -> float | None:
        """For runs that follow each other on one chip. None without a `batch_size`."""
        return self.batch_size * 1e6 / self.duration_us if self.batch_size and self.duration_us else None

    def export(self, folder: PathLike, *, title: str | None = None) -> list[Path]:
        """Write an HTML page, a Chrome trace and the vendor's three tables in `folder`, and return their paths.

        They replace the files of an earlier export, and no others. `title` heads the page.
        """
        from ascend_sim.profiling.reporting.export import export  # most runs never need it

        return export(self, folder, title)

    def __str__(self) -> str:
        return tables.task_table(self, terminal.page_width())


def attach_gains(profile: Profile, gains: list[Gain]) -> None:
    """Give the profile's page the gains that were found by simulating its model again."""
    profile._gains = gains  # noqa: SLF001


def attached_gains(profile: Profile) -> list[Gain] | None:
    return profile._gains  # noqa: SLF001


def with_tasks(profile: Profile, tasks: list[Task]) -> Profile:
    """Copy `profile` with other tasks, for another run of the same launch."""
    copy = object.__new__(Profile)
    vars(copy).update(vars(profile), tasks=tasks, notes=list(profile.notes), live_bytes=dict(profile.live_bytes))
    return copy
