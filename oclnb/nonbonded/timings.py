"""How long each stage of an evaluation takes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from oclnb import display
from oclnb.opencl import Runtime
from oclnb.opencl.timing import EVENTS, WALL, time_launches

STAGES = {
    "upload": "positions to the device",
    "kernel": "the short-range forces on a built list, with clearing and reduction",
    "download": "forces to the host",
    "step": "positions in to short-range forces out, on a built list",
    "pairlist": "sorting the atoms and building the list",
    "terms": "the device's work for the further terms, such as PME",
    "full_step": "positions in to the forces of all terms out, on a built list",
}


@dataclass(frozen=True, repr=False)
class Timings:
    """Samples in ms of a forces-only evaluation, for each of `STAGES`.

    All are by the wall clock except "kernel" and "terms", which are by the device's events unless
    `fault` says why those cannot be trusted. The all-pairs kernel has no "pairlist". Only a
    calculation with further terms has "terms" and "full_step".
    """

    samples: Mapping[str, tuple[float, ...]]
    kernel: str
    device: str
    atoms: int
    fault: str | None = None

    def median(self, stage: str) -> float:
        """The median of a stage's samples, in ms."""
        return float(np.median(self.samples[stage]))

    def spread(self, stage: str) -> tuple[float, float]:
        """The lower and upper quartiles of a stage's samples, in ms."""
        low, high = np.percentile(self.samples[stage], [25, 75])
        return float(low), float(high)

    def clock(self, stage: str) -> str:
        """The name of the clock that timed a stage."""
        return EVENTS if stage in ("kernel", "terms") and self.fault is None else WALL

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
        return self.median("pairlist") if "pairlist" in self.samples else 0.0

    def __repr__(self) -> str:
        return f"<Timings of {self.kernel} on {self.atoms:,} atoms: {', '.join(self.samples)}>"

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
            for stage in self.samples
        ]
        return ("Stage", "Median", "Quartiles", "Clock", "What it covers"), rows


def wall_samples(
    rt: Runtime, repeats: int, action: Callable[[], object], before: Callable[[], object] = tuple
) -> tuple[float, ...]:
    """The times in ms of host code, each from an idle device until the device is idle again."""

    def finish(step: Callable[[], object]) -> tuple[()]:
        step()
        rt.finish()
        return ()  # No operation is left to wait for, or to ask for its time.

    return time_launches(lambda: finish(action), repeats, before=lambda: finish(before)).wall_ms
