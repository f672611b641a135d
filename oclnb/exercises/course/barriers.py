"""A race that cannot hide.

A missing barrier often goes unnoticed, so the input is made to show it on any device:

- Partners sit at opposite ends of a group. A CPU runs the work-items one after another, so the
  first reads before the last has written. The read is in no loop, since PoCL may put a barrier of
  its own before a loop that all work-items run alike.
- A group spans several warps, and one half of it has hundreds of times the work of the other.
  Lockstep holds only within a warp, so on a GPU the idle half reads long before the busy half
  writes.
- The counts differ from group to group and check to check, so stale local memory is no help.
- Should the numbers be right all the same, a source is refused unless a local barrier
  stands between its write and its read.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from oclnb.exercises.kernel_exercise import Case, KernelExercise
from oclnb.exercises.verdicts import Mistake
from oclnb.opencl.programs.preprocessor.directives import parse_file
from oclnb.workloads import Output

_GROUP = 128
_GROUPS = 8
_BARRIER = re.compile(r"\b(work_group_)?barrier\s*\(")


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    n = _GROUP * _GROUPS
    group, place = np.divmod(np.arange(n), _GROUP)
    busy = (place < _GROUP // 2) == (group % 2 == 1)
    lengths = np.where(busy, rng.integers(1500, 2000, n), rng.integers(1, 5, n))
    first = np.r_[0, lengths.cumsum()].astype(np.uint32)
    distances, cutoff = rng.random(first[-1], np.float32), np.float32(rng.uniform(0.4, 0.6))
    counts = np.add.reduceat(distances < cutoff, first[:-1].astype(int), dtype=int)
    totals = counts + counts[group * _GROUP + _GROUP - 1 - place]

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
                "partner has written to `shared` by the time that it is read?",
            )

    outputs = [Output(n, np.uint32), Output(n, np.uint32)]
    yield Case([cutoff, first, distances, *outputs], n, verdict, _GROUP)


def _review(source: str) -> None:
    """Refuses only what is surely a race: a barrier in a macro or a function may be anywhere."""
    parsed = parse_file(source)
    code, macros = "\n".join(parsed.code), "\n".join(each.rest for each in parsed.directives)
    declared = re.search(r"\b(?:__)?local\b[\w\s]*?(\w+)\s*\[", code)
    if declared is None:
        return
    luck, name = "The numbers are right on this device, but only by luck.", declared[1]
    before, after = macros + code[: declared.end()], code[declared.end() :]
    between_uses = "".join(re.split(rf"\b{name}\b", after)[1:-1])
    if between_uses and not _BARRIER.search(before + between_uses):
        advice = f"{luck} No barrier stands between the write to `{name}` and the read."
        raise Mistake("race", advice)
    if _BARRIER.search(code + macros) and "CLK_LOCAL_MEM_FENCE" not in code + macros:
        advice = f"{luck} A barrier orders only the memory that its flag names: `{name}` is local."
        raise Mistake("wrong fence", advice)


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
