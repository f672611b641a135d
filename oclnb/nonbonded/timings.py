"""How long each stage of an evaluation takes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from oclnb import display
from oclnb.opencl import Runtime
from oclnb.opencl.timing import Timing, time_launches

STAGES = {
    "upload": "positions to the device",
    "kernel": "the short-range forces on a built list, with clearing and reduction",
    "download": "forces to the host",
    "step": "positions in to short-range forces out, on a built list",
    "pairlist": "sorting the atoms and building the list",
    "terms": "the device's work for the further terms, such as PME",
    "full_step": "positions in to the forces of all terms out, on a built list",
}
_ON_DEVICE = ("kernel", "terms")
USUAL_REPEATS = 20
_FEWEST_REPEATS = 5  # These still have a median and quartiles that one outlier cannot move.
_MS_FOR_A_STAGE = 250


@dataclass(frozen=True, repr=False)
class Timings:
    """The `Timing` of each of `STAGES` in a forces-only evaluation.

    All are by the wall clock except "kernel" and "terms", which are by the device's events unless
    `fault` says why those cannot be trusted. The all-pairs kernel has no "pairlist". Only a
    calculation with further terms has "terms" and "full_step".
    """

    stages: Mapping[str, Timing]
    kernel: str
    device: str
    atoms: int

    @property
    def samples(self) -> dict[str, tuple[float, ...]]:
        """Each stage's times, in ms."""
        return {stage: timing.samples() for stage, timing in self.stages.items()}

    @property
    def fault(self) -> str | None:
        """Why the device's times are not to be trusted, or None if they are."""
        faults = (self.stages[stage].fault for stage in _ON_DEVICE if stage in self.stages)
        return next(filter(None, faults), None)

    def median(self, stage: str) -> float:
        """The median of a stage's samples, in ms."""
        return self.stages[stage].median()

    def spread(self, stage: str) -> tuple[float, float]:
        """The lower and upper quartiles of a stage's samples, in ms."""
        return self.stages[stage].spread()

    def clock(self, stage: str) -> str:
        """The name of the clock that timed a stage."""
        return self.stages[stage].clock

    @property
    def kernel_ms(self) -> float:
        """The median of the device's work for the short-range forces, on a built list."""
        return self.median("kernel")

    @property
    def step_ms(self) -> float:
        """The median from positions in to short-range forces out, on a built list."""
        return self.median("step")

    @property
    def pairlist_ms(self) -> float:
        """The median of sorting and searching; 0 for the all-pairs kernel."""
        return self.median("pairlist") if "pairlist" in self.stages else 0.0

    def __repr__(self) -> str:
        return f"<Timings of {self.kernel} on {self.atoms:,} atoms: {', '.join(self.stages)}>"

    def __str__(self) -> str:
        table = display.text_table(*self._table(), numeric=[1, 2])
        return "\n".join(filter(None, [self._title(), table, self._warning()]))

    def _repr_html_(self) -> str:
        table = display.html_table(*self._table(), caption=self._title(), numeric=[1, 2])
        return display.join(table, display.note(self._warning(), "warning") if self.fault else "")

    def _title(self) -> str:
        return f"{self.kernel}, {self.atoms:,} atoms, forces only, on {self.device}"

    def _warning(self) -> str:
        return f"The kernel is timed by the wall clock, because {self.fault}." if self.fault else ""

    def _table(self) -> tuple[Sequence[str], list[Sequence[str]]]:
        rows: list[Sequence[str]] = [
            (
                stage,
                display.format_ms(self.median(stage)),
                " to ".join(map(display.format_ms, self.spread(stage))),
                self.clock(stage),
                STAGES[stage],
            )
            for stage in self.stages
        ]
        return ("Stage", "Median", "Quartiles", "Clock", "What it covers"), rows


def repeats_that_fit(step_ms: float, most: int = USUAL_REPEATS) -> int:
    """How many samples to take by default: `most`, unless a stage would keep someone waiting."""
    if step_ms * most <= _MS_FOR_A_STAGE:
        return most
    return max(_FEWEST_REPEATS, int(_MS_FOR_A_STAGE / step_ms))


def time_on_host(
    rt: Runtime, repeats: int, action: Callable[[], object], before: Callable[[], object] = tuple
) -> Timing:
    """The times of host code, each from an idle device until the device is idle again."""

    def finish(step: Callable[[], object]) -> tuple[()]:
        step()
        rt.finish()
        return ()  # No operation is left to wait for, or to ask for its time.

    return time_launches(lambda: finish(action), repeats, before=lambda: finish(before))
