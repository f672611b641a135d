"""Kernel times from the device's events, cross-checked against the wall clock."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pyopencl as cl

from oclnb.display import Html, format_ms, note
from oclnb.errors import InputError

if TYPE_CHECKING:
    from oclnb.opencl.trace.operation import Operation

Enqueue = Callable[[], Sequence["Operation"]]
"""Starts the work that is to be timed, and returns its operations."""
Clock = Literal["device events", "wall clock"]
EVENTS: Clock = "device events"
WALL: Clock = "wall clock"

WARM_UPS = 2
MAX_SAMPLES = 100_000
# The faults looked for are gross (Apple silicon is out by 42 times), so the margins are wide
# enough for a coarse or drifting timer never to trip them.
_RATE_MARGIN = 1.5
_SLACK_NS = 20_000


class Reading(NamedTuple):
    """One launch as seen by both clocks, in nanoseconds."""

    wall_start: int
    wall_end: int
    events: Sequence[tuple[int, int]]
    """The start and end of each kernel, by the device's timer."""


@dataclass(frozen=True, repr=False)
class Timing:
    """Every sample from both clocks.

    Attributes:
        event_ms: by the device's events, in ms.
        wall_ms: by the wall clock, in ms. These include the overhead of a launch.
        fault: why the device's times are not to be trusted, or None if they are.
    """

    event_ms: tuple[float, ...]
    wall_ms: tuple[float, ...]
    fault: str | None = None

    @classmethod
    def from_readings(cls, readings: Sequence[Reading], *, warm_ups: int = 0) -> Timing:
        """Check the device's timer against the wall clock, and keep the samples.

        Args:
            readings: one for each launch, in ns.
            warm_ups: this many readings at the start help the check, but are not samples.
        """
        kept = readings[warm_ups:]
        return cls(
            tuple(sum(end - start for start, end in r.events) / 1e6 for r in kept),
            tuple((r.wall_end - r.wall_start) / 1e6 for r in kept),
            timer_fault(readings),
        )

    @property
    def clock(self) -> Clock:
        """The best clock that can be trusted: "device events", or else "wall clock"."""
        return EVENTS if self.fault is None else WALL

    def samples(self, clock: Clock | None = None) -> tuple[float, ...]:
        """Times in ms by `clock`, which defaults to the best one that can be trusted."""
        return self.event_ms if (clock or self.clock) == EVENTS else self.wall_ms

    def median(self, clock: Clock | None = None) -> float:
        """The median in ms, by `clock` as for `samples`."""
        return float(np.median(self.samples(clock)))

    def spread(self, clock: Clock | None = None) -> tuple[float, float]:
        """The lower and upper quartiles in ms, by `clock` as for `samples`."""
        low, high = np.percentile(self.samples(clock), [25, 75])
        return float(low), float(high)

    def describe(self, clock: Clock | None = None) -> str:
        """The median and quartiles by `clock`, as in "1.5 ms (1.4 to 1.7 ms)"."""
        low, high = self.spread(clock)
        return f"{format_ms(self.median(clock))} ({format_ms(low)[:-3]} to {format_ms(high)})"

    def __repr__(self) -> str:
        return f"<Timing: {len(self.wall_ms)} samples>"

    def _repr_html_(self) -> Html:
        text = f"{self.describe()}: median and quartiles of {len(self.wall_ms)}, by {self.clock}"
        return note(f"{text}, because {self.fault}", "warning") if self.fault else note(text)


def time_in_turns(
    turns: Sequence[tuple[Enqueue, Callable[[], object]]], samples: int, warm_ups: int = WARM_UPS
) -> list[Timing]:
    """Time several pieces of work in turns, so that drift in the machine affects all alike.

    Args:
        turns: for each piece, what starts it, and what is done before that, off the clock.
        samples: how many times of each piece are kept.
        warm_ups: how many rounds come before those.
    """
    readings: list[list[Reading]] = [[] for _ in turns]
    order = list(zip(turns, readings, strict=True))
    for _ in range(warm_ups + samples):
        for (launch, before), series in order:
            before()
            began = time.perf_counter_ns()
            operations = launch()
            for operation in reversed(operations):  # Only the wait for the last one takes time.
                operation.wait()
            series.append(Reading(began, time.perf_counter_ns(), _timestamps(operations)))
        order.reverse()  # No piece is always the one that runs in another's wake.
    return [Timing.from_readings(series, warm_ups=warm_ups) for series in readings]


def time_launches(
    launch: Enqueue, samples: int, *, before: Callable[[], object] = lambda: None
) -> Timing:
    """`time_in_turns` for a single piece of work."""
    return time_in_turns([(launch, before)], samples)[0]


def _timestamps(operations: Sequence[Operation]) -> list[tuple[int, int]]:
    """As the driver gives them, however absurd, so that `Timing` can say what is wrong."""
    try:
        return [(op.event.profile.start, op.event.profile.end) for op in operations if op.event]
    except cl.Error:
        return []


def common_clock(timings: Sequence[Timing]) -> Clock:
    """The wall clock includes launch overhead, so times to be compared must share one clock."""
    return WALL if any(timing.fault for timing in timings) else EVENTS


def check_samples(samples: int) -> None:
    if not (isinstance(samples, int | np.integer) and 1 <= samples <= MAX_SAMPLES):
        fault = f"samples must be a whole number from 1 to {MAX_SAMPLES}, not {samples!r}"
        raise InputError(fault).about("samples")


def timer_fault(readings: Sequence[Reading]) -> str | None:
    """Why the device's timestamps cannot be right, or None if they can."""
    if not all(reading.events for reading in readings):
        return "the driver gives no event times"
    if any(end < start for reading in readings for start, end in reading.events):
        return "the device's events end before they start"
    busy = np.array([sum(end - start for start, end in r.events) for r in readings], float)
    wall = np.array([r.wall_end - r.wall_start for r in readings], float)
    if np.median(busy) == 0:
        return "the device's events take zero time"
    if np.any(busy > _RATE_MARGIN * wall + _SLACK_NS):
        return (
            f"the device's events take {np.max(busy / wall):.3g} times longer than the wall clock"
        )
    return _rate_fault(readings[0], readings[-1])


def _rate_fault(first: Reading, last: Reading) -> str | None:
    """Compare the clocks over the whole series.

    One short event proves nothing, as launch overhead may dwarf a kernel. But the device's span
    from first launch to last must cover the wall time between them and fit in that around them.
    """
    span = max(end for _, end in last.events) - min(start for start, _ in first.events)
    between, around = last.wall_start - first.wall_end, last.wall_end - first.wall_start
    if span <= 0:
        return "the device's timer runs backwards"
    if span * _RATE_MARGIN + _SLACK_NS < between:
        return f"the device's timer runs {around / span:.3g} times slower than the wall clock"
    if span > around * _RATE_MARGIN + _SLACK_NS:
        return f"the device's timer runs {span / around:.3g} times faster than the wall clock"
    return None
