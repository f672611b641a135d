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
    """What became of one variant. Only a verified one has the status "ok", or a `timing`.

    Attributes:
        variant: the value of each parameter.
        status: "ok", "wrong", "build failed", "skipped", "crashed", "timed out" or "failed".
        reason: the error's message. For the status "ok" it is empty, unless the workload has no
            answer of its own. A second line then says if values are NaN or were never written.
        device, driver: their names, if the variant got as far as a device.
        error: the output's relative error, where the workload can tell.
        timing: the samples, in ms.
        time_limit: for a variant that timed out, the seconds that one launch was allowed.
        outside_cause: whether the failure may lie outside the kernel, as with a full disk.
    """

    variant: Variant
    status: Status
    reason: str = ""
    device: str = ""
    driver: str = ""
    error: float | None = None
    timing: Timing | None = None
    time_limit: float | None = None
    outside_cause: bool = False

    def deserves_retry(self, time_limit: float) -> bool:
        """Whether a sweep that resumes with `time_limit`, in seconds, measures this again."""
        return self.outside_cause or (self.time_limit is not None and self.time_limit < time_limit)

    @property
    def ok(self) -> bool:
        """Whether the variant was verified."""
        return self.status == "ok"

    @property
    def verdict(self) -> str:
        """The status in words: "ok" is "verified" only if the workload has an answer of its own."""
        if not self.ok:
            return self.status
        if not self.reason:
            return "verified"
        if self.error is not None:
            return "close to unedited" if self.error else "same as unedited"
        return "; ".join(["ran, unchecked", *self.reason.splitlines()[1:]])

    @property
    def label(self) -> str:
        """The variant in words, such as "TILE=16, local_size=8x8"."""
        return format_variant(self.variant) or "as given"

    def cells(self, clock: Clock | None = None) -> tuple[display.Html, str, str]:
        """The status, the time by `clock` (by default the best one) and the error, for a table."""
        tone: display.Tone = "good" if self.ok else "warning" if self.status == "skipped" else "bad"
        return (
            display.badge(self.verdict, tone),
            self.timing.describe(clock) if self.timing else "",
            "" if self.error is None else f"{self.error:.1e}",
        )

    def __repr__(self) -> str:
        return f"<Measurement {self.label}: {self.status}>"

    def _repr_html_(self) -> display.Html:
        table = display.html_table(
            ["Device", "Status", "Median (quartiles)", "Error"],
            [[self.device, *self.cells()]],
            numeric=[2, 3],
            caption=format_variant(self.variant) or None,
        )
        if self.ok:
            caveat = display.note(self.reason) if self.reason else ""
            return display.join(table, caveat, clock_note([self.timing]) if self.timing else "")
        return display.join(table, display.code_block(self.reason, "bad"))


def clock_note(timings: list[Timing]) -> display.Html:
    """Names the clock that times are compared by, and says why if it is the wall clock."""
    fault = next((timing.fault for timing in timings if timing.fault), None)
    if fault is None:
        return display.note("Timed by device events, which agree with the wall clock.")
    return display.note(f"Timed by the wall clock, launch overhead included: {fault}.", "warning")
