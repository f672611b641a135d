"""What became of one variant of a kernel."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from oclnb import display
from oclnb.opencl.timing import Clock, Timing
from oclnb.workloads.space import Variant, format_variant

Status = Literal["ok", "wrong", "build failed", "skipped", "crashed", "timed out", "failed"]


@dataclass(frozen=True, repr=False)
class Measurement:
    """Only a variant whose output was verified has the status "ok" and a `timing`."""

    variant: Variant
    status: Status
    reason: str = ""
    device: str = ""
    """The name of the device, if the variant got as far as one."""
    driver: str = ""
    error: float | None = None
    """The output's relative error, where the workload can tell."""
    timing: Timing | None = None
    time_limit: float | None = None
    """For a variant that timed out, the seconds that one launch was allowed."""
    outside_cause: bool = False
    """Whether the failure may lie outside the kernel, as with a full disk or a lack of memory."""

    def deserves_retry(self, time_limit: float) -> bool:
        """Whether a sweep that resumes with this limit, in seconds, measures the variant again."""
        return self.outside_cause or (self.time_limit is not None and self.time_limit < time_limit)

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def label(self) -> str:
        return format_variant(self.variant) or "as given"

    def cells(self, clock: Clock | None = None) -> tuple[display.Html, str, str]:
        """The status, the time and the error, for a table."""
        tone: display.Tone = "good" if self.ok else "warning" if self.status == "skipped" else "bad"
        return (
            display.badge("verified" if self.ok else self.status, tone),
            self.timing.describe(clock) if self.timing else "",
            "" if self.error is None else f"{self.error:.1e}",
        )

    def __repr__(self) -> str:
        return f"<Measurement {self.label}: {self.status}>"

    def _repr_html_(self) -> display.Html:
        table = display.html_table(
            ["Variant", "Device", "Status", "Median (quartiles)", "Error"],
            [[self.label, self.device, *self.cells()]],
            numeric=[3, 4],
        )
        if self.timing:
            return display.join(table, clock_note([self.timing]))
        return display.join(table, display.code_block(self.reason, "bad"))


def clock_note(timings: list[Timing]) -> display.Html:
    """Names the clock that times are compared by, and says why if it is the wall clock."""
    fault = next((timing.fault for timing in timings if timing.fault), None)
    if fault is None:
        return display.note("Timed by device events, which agree with the wall clock.")
    return display.note(f"Timed by the wall clock, launch overhead included: {fault}.", "warning")
