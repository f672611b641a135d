"""A race that cannot hide.

A missing barrier often goes unnoticed, so the input is made to show it on any device:

- Partners sit at opposite ends of a group. A CPU runs the work-items one after another, so the
  first reads before the last has written. The read is in no loop, since PoCL may put a barrier of
  its own before a loop that all work-items run alike.
- A group spans several warps, and one half of it has hundreds of times the work of the other.
  Lockstep holds only within a warp, so on a GPU the idle half reads long before the busy half
  writes.
- The counts differ from group to group and check to check, so stale local memory is no help.
- Should the numbers be right all the same, a source is refused unless a barrier for the right
  memory, local or global, stands between its write and its read.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from oclnb.exercises.kernel_exercise import Case, KernelExercise
from oclnb.exercises.stepping import SmallInput
from oclnb.exercises.verdicts import Mistake
from oclnb.opencl.programs.preprocessor.directives import parse_file
from oclnb.workloads import Output

_GROUP = 128
_GROUPS = 8
_BARRIER = re.compile(r"\b(?:work_group_)?barrier\s*\(([^;]*)")
_LOCAL_ARRAY = re.compile(r"\b(?:__)?local\b[\w\s]*?(\w+)\s*\[[^]]*\]")


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    n = _GROUP * _GROUPS
    group, place = np.divmod(np.arange(n), _GROUP)
    busy = (place < _GROUP // 2) == (group % 2 == 1)
    lengths = np.where(busy, rng.integers(1500, 2000, n), rng.integers(1, 5, n))
    first = np.r_[0, lengths.cumsum()].astype(np.uint32)
    distances, cutoff = rng.random(first[-1], np.float32), np.float32(rng.uniform(0.4, 0.6))
    counts, totals = _counts_and_totals(first, distances < cutoff)

    def verdict(found_counts: np.ndarray, found_totals: np.ndarray) -> None:
        if miscounted := (found_counts != counts).sum():
            raise Mistake(
                "wrong counts",
                f"{miscounted:,} of the {n:,} counts are wrong, and the starter had them right. If "
                "you put a barrier in the loop: all work-items must reach it equally often, or "
                "anything may happen.",
            )
        if (wrong := found_totals != totals).any():
            at = wrong.argmax()
            raise Mistake(
                "race",
                f"Every work-item's own count is right, but {wrong.sum():,} of the {n:,} totals "
                f"are not. Work-item {at}, for one, added {int(found_totals[at]) - counts[at]:,}, "
                f"while its partner counted {totals[at] - counts[at]:,}. What makes sure that the "
                "partner has stored its count by the time that it is read?",
            )

    outputs = [Output(n, np.uint32), Output(n, np.uint32)]
    yield Case([cutoff, first, distances, *outputs], n, verdict, _GROUP, smaller=_small_inputs)


def _small_inputs(mistake: Mistake) -> Iterator[SmallInput]:
    """The debugger finds a race without being shown it, so a few distances for each atom do."""
    for n in _GROUP, 2 * _GROUP:
        lengths = 1 + np.arange(n) % 3
        first = np.r_[0, lengths.cumsum()].astype(np.uint32)
        distances = np.resize([0.1, 0.3, 0.7, 0.4, 0.9], first[-1]).astype(np.float32)
        counts, totals = _counts_and_totals(first, distances < 0.5)
        outputs = [Output(n, np.uint32), Output(n, np.uint32)]
        yield SmallInput([0.5, first, distances, *outputs], n, [counts, totals], _GROUP)


def _counts_and_totals(first: np.ndarray, within: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counts = np.add.reduceat(within, first[:-1].astype(int), dtype=int)
    return counts, counts + counts.reshape(-1, _GROUP)[:, ::-1].ravel()


def _review(source: str) -> None:
    """Refuses only what is surely a race: a barrier in a macro or a function may be anywhere."""
    parsed = parse_file(source)
    helpers, _, body = "\n".join(parsed.code).partition("count_neighbours")
    elsewhere = "\n".join([helpers, *(f"{each.rest};" for each in parsed.directives)])
    spaces = {"counts": "global", "totals": "global"}
    spaces |= dict.fromkeys(_LOCAL_ARRAY.findall(body), "local")
    body = _LOCAL_ARRAY.sub("", body)
    faults = [
        _fault(name, space, between, elsewhere, body)
        for name, space in spaces.items()
        for between in _exchanges(name, body)
    ]
    # One sound exchange is enough, as the others may be a work-item's reads of its own element.
    if faults and all(faults):
        raise faults[-1]  # type: ignore[misc]


def _exchanges(array: str, body: str) -> Iterator[str]:
    """The code between each read of `array` and the write before it, if their indices differ."""
    written = None
    for use in re.finditer(rf"\b{array}\s*\[([^]]*)\]\s*([-+]?=(?!=))?", body):
        if use[2]:
            written = use
        elif written and use[1].split() != written[1].split():
            yield body[written.end() : use.start()]


def _fault(array: str, space: str, between: str, elsewhere: str, body: str) -> Mistake | None:
    luck = "The numbers are right on this device, but only by luck."
    flags = " ".join(_BARRIER.findall(f"{between};{elsewhere}"))
    if not flags:
        advice = f"{luck} No barrier stands between the write to `{array}` and the read."
        return Mistake("race", advice)
    if re.search(r"\b(?!CLK_)[A-Za-z_]", flags):  # A macro or a variable holds the flags.
        flags += elsewhere + body
    if f"CLK_{space.upper()}_MEM_FENCE" not in flags:
        advice = f"A barrier orders only the memory that its flag names: `{array}` is {space}."
        return Mistake("wrong fence", f"{luck} {advice}")
    return None


MISSING_BARRIER = KernelExercise(
    name="missing-barrier",
    title="Too soon",
    kind="Bug hunt",
    task="Each work-item counts its atom's neighbours, and adds the count of a partner, which it "
    "gets through local memory. The arithmetic is right, and many of the totals are not. Mend it.",
    nudges=[
        "Some atoms have 2 distances to look at, and some 2,000. Who reaches the last line "
        "first, and what is in `shared` by then?",
        "`barrier(CLK_LOCAL_MEM_FENCE)` holds each work-item until its whole group has arrived. "
        "All must reach it, so it cannot go in a loop whose length differs between them.",
    ],
    lesson="Work-items keep in step only at a barrier. With equal work and a group of one warp, "
    "this bug would have passed every test on a GPU; `oclnb.check_memory` finds such races.",
    kernel="count_neighbours",
    cases=_cases,
    review=_review,
)
