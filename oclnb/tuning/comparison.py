"""Two builds side by side: time, error and hints."""

from __future__ import annotations

import dataclasses
import functools
import math
import threading
from dataclasses import dataclass

import numpy as np

from oclnb import display
from oclnb.errors import CheckError, Error
from oclnb.hints import Hint
from oclnb.hints.hint import LEVEL_TONES
from oclnb.opencl import Runtime
from oclnb.opencl.timing import Clock, Timing, check_samples, common_clock
from oclnb.workers import jobs
from oclnb.workers.child import Target
from oclnb.workers.isolation import collect_hints, failure, relay
from oclnb.workers.measurement import Measurement, clock_note
from oclnb.workers.worker import TIME_LIMIT_S, Call
from oclnb.workloads.errors import StoppedError
from oclnb.workloads.space import format_variant
from oclnb.workloads.workload import (
    PickledWorkload,
    Workload,
    WorkloadLike,
    as_workload,
    source_texts,
)

_SIGNIFICANCE = 0.01
_HEADER = ("", "Build", "Status", "Median (quartiles)", "Error")


@dataclass(frozen=True, repr=False)
class BuildComparison:
    """What changes from build A to build B. A build that failed has a reason and no time.

    Attributes:
        a, b: the measurement of each build.
        labels: each build's title, with what sets it apart from the other.
        gained: hints that only B causes.
        lost: hints that only A causes.
        silence_reason: why only estimates could be compared, if the driver sent no hints.
    """

    a: Measurement
    b: Measurement
    labels: tuple[str, str]
    gained: tuple[Hint, ...]
    lost: tuple[Hint, ...]
    silence_reason: str | None = None

    @property
    def clock(self) -> Clock:
        """The clock that both are compared by: the wall clock if any event time was flagged."""
        return common_clock([side.timing for side in (self.a, self.b) if side.timing])

    @property
    def speedup(self) -> float:
        """A's median time over B's. Raises `CheckError` unless both are verified."""
        a, b = self._timings()
        return a.median(self.clock) / b.median(self.clock)

    @property
    def significant(self) -> bool:
        """Whether one side won more of the paired samples than chance explains (a sign test)."""
        a, b = (np.array(timing.samples(self.clock)) for timing in self._timings())
        wins, losses = int((b < a).sum()), int((b > a).sum())
        tail = sum(math.comb(wins + losses, k) for k in range(min(wins, losses) + 1))
        return 2 * tail / 2 ** (wins + losses) < _SIGNIFICANCE

    def verdict(self) -> str:
        """The outcome in words, such as "B is 1.30 times faster"."""
        failed = [f"{name}: {side.status}" for name, side in self._sides() if not side.ok]
        if failed:
            return f"No comparison ({'; '.join(failed)})"
        if not self.significant:
            return "No difference beyond the noise"
        ratio = self.speedup
        return (
            f"B is {ratio:.2f} times faster" if ratio > 1 else f"B is {1 / ratio:.2f} times slower"
        )

    def report(self) -> str:
        """The verdict, both times, and the hints gained and lost, as plain text."""
        rows = [
            (name, label, side.verdict, *side.cells(self.clock)[1:])
            for (name, side), label in zip(self._sides(), self.labels, strict=True)
        ]
        lines = [self.verdict(), display.text_table(_HEADER, rows, numeric=(3, 4))]
        lines += [f"{name}: {side.reason}" for name, side in self._sides() if not side.ok]
        for change, hints in (("Gained", self.gained), ("Lost", self.lost)):
            lines += [f"{change} in B ({h.level}, {h.source}): {_brief(h)}" for h in hints]
        return "\n".join(lines)

    def __repr__(self) -> str:
        sides = f"A {self.a.status}, B {self.b.status}"
        return f"<BuildComparison: {sides}, {len(self.gained)} hints gained, {len(self.lost)} lost>"

    def _repr_html_(self) -> display.Html:
        rows = [
            (name, label, *side.cells(self.clock))
            for (name, side), label in zip(self._sides(), self.labels, strict=True)
        ]
        timings = [side.timing for side in (self.a, self.b) if side.timing]
        return display.join(
            display.html_table(_HEADER, rows, caption=self.verdict(), numeric=[3, 4]),
            *(display.code_block(f"{n}: {s.reason}", "bad") for n, s in self._sides() if not s.ok),
            clock_note(timings) if timings else "",
            self._hint_table(),
        )

    def _sides(self) -> list[tuple[str, Measurement]]:
        return [("A", self.a), ("B", self.b)]

    def _timings(self) -> tuple[Timing, Timing]:
        if self.a.timing is None or self.b.timing is None:
            raise CheckError(f"{self.verdict()}. {self.a.reason or self.b.reason}")
        return self.a.timing, self.b.timing

    def _hint_table(self) -> display.Html:
        rows = [
            (change, display.badge(hint.level, LEVEL_TONES[hint.level]), hint.source, _brief(hint))
            for change, hints in (("gained", self.gained), ("lost", self.lost))
            for hint in hints
        ]
        if rows:
            return display.html_table(["In B", "Level", "From", "Hint"], rows)
        if not (self.a.ok and self.b.ok):
            return display.Html()
        if self.silence_reason:
            return display.note(f"Our estimates of copies are the same. {self.silence_reason}")
        return display.note("No hints gained or lost.")


def compare_builds(
    rt: Runtime,
    a: WorkloadLike,
    b: WorkloadLike,
    *,
    samples: int = 21,
    hints_from: Runtime | None = None,
    time_limit: float = TIME_LIMIT_S,
    stop: threading.Event | None = None,
) -> BuildComparison:
    """Verify two workloads in a worker process, then time them in turns.

    Args:
        rt: the device.
        a, b: each a `KernelWorkload` or a `Nonbonded`.
        samples: timed launches of each, after the warm-up.
        hints_from: another runtime to ask for hints, such as Intel's dry run with diagnostics.
        time_limit: seconds allowed for one launch.
        stop: another thread can end the comparison by setting it.

    Example:
        oclnb.compare_builds(rt, workload, workload.with_defines({"TILE": 32})).verdict()
    """
    check_samples(samples)
    rt.require_results("results or times")
    a, b = as_workload(a), as_workload(b)
    workloads = [PickledWorkload.of(a.with_answer()), PickledWorkload.of(b.with_answer())]
    call = functools.partial(Call, target=Target.of(rt), time_limit=time_limit, stop=stop)
    hints: list[list[Hint]] = [[], []]
    verify = functools.partial(jobs.verify, variant={})
    sides = [
        _verify(call(verify, [pickled], pickled.label({}), listener=relay(rt, seen)))
        for pickled, seen in zip(workloads, hints, strict=True)
    ]
    verified = [index for index, side in enumerate(sides) if side.ok]
    if verified:
        label = " or ".join(workloads[index].label({}) for index in verified)
        job = functools.partial(jobs.interleave, samples=samples)
        timings = call(job, [workloads[index] for index in verified], label).run()
        for index, timing in zip(verified, timings, strict=True):
            sides[index] = dataclasses.replace(sides[index], timing=timing)
    if len(verified) < 2:
        hints = [[], []]  # A run that ended early would seem to have lost its hints.
    elif hints_from is not None:
        hints = [collect_hints(hints_from, w, time_limit=time_limit, stop=stop) for w in (a, b)]
    gained, lost = _only_in(hints[1], hints[0]), _only_in(hints[0], hints[1])
    silence = (hints_from or rt).silence_reason
    return BuildComparison(sides[0], sides[1], _labels(a, b), gained, lost, silence)


def _verify(call: Call) -> Measurement:
    try:
        error, caveat = call.run()
    except StoppedError:
        raise
    except Error as fault:
        return failure({}, call, fault)
    return Measurement({}, "ok", caveat, call.device, call.driver, error)


def _only_in(hints: list[Hint], others: list[Hint]) -> tuple[Hint, ...]:
    def key(hint: Hint) -> tuple[object, ...]:
        # Two builds may name their kernels differently, but a buffer's name matters.
        return hint.kind, None if hint.kind.category == "kernel" else hint.subject, hint.detail

    known = set(map(key, others))
    return tuple({key(hint): hint for hint in hints if key(hint) not in known}.values())


def _brief(hint: Hint) -> str:
    subject = f"{hint.subject}: " if hint.subject else ""
    return f"{subject}{hint.kind.title}" + (f" ({hint.detail})" if hint.detail else "")


def _labels(a: Workload, b: Workload) -> tuple[str, str]:
    """Each build's title, and what sets it apart from the other."""

    def label(this: Workload, other: Workload, changed: str) -> str:
        mine, theirs = this.request, other.request
        own = {
            n: v for n, v in mine.all_defines.items() if (n, v) not in theirs.all_defines.items()
        }
        parts = [mine.title, format_variant(own)]
        if mine.options != theirs.options:
            parts.append(repr(mine.options).removeprefix("BuildOptions(").removesuffix(")"))
        if mine.title == theirs.title and source_texts(this) != source_texts(other):
            parts.append(changed)
        return ", ".join(part for part in parts if part)

    return label(a, b, ""), label(b, a, "source differs from A's")
