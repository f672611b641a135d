"""Kernels that are right already, and are judged by the profiler's counts."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oclnb.exercises.judging import Suspect, judge
from oclnb.exercises.kernel_exercise import Case, KernelExercise, Submission
from oclnb.exercises.stepping import SmallInput
from oclnb.exercises.verdicts import Mistake
from oclnb.profiling import Profile
from oclnb.workloads import Output

_ALLOWANCE = 1.25  # How far above the least possible count an answer may be.
_ACTIVE_SHARE = 0.9
_FLOPS_PER_STEP = 3  # Of either law in divergence.cl.
_ODD_GROUPS_RETURN = " if ((get_group_id(0) + get_group_id(1)) % 2) return;"


def _counted(
    make_case: Callable[[np.random.Generator], Case],
    judge_counts: Callable[[Profile, Case], None],
    **texts: Any,
) -> KernelExercise:
    """An exercise that needs the right result, the right counts, and every work-group at work."""

    def probe(submission: Submission, rng: np.random.Generator) -> None:
        case = make_case(rng)
        profile = submission.profile(case)
        try:
            judge_counts(profile, case)
        except Mistake as mistake:
            size = f"This check had n = {case.args[0]:,}. Another may have more or less to count."
            mistake.details = "\n".join([*map(str, profile.findings), size, profile.model.caveat])
            raise
        _require_all_groups(submission, case)

    return KernelExercise(
        kind="Make the count go down",
        extra=True,
        cases=lambda rng: [make_case(rng)],
        probe=probe,
        **texts,
    )


def _require_all_groups(submission: Submission, case: Case) -> None:
    """Counts are sums, so they are as good if one group does everything. Stop half, and look."""
    opening = rf"\b{submission.kernel}\s*\([^)]*\)\s*\{{"
    source = re.sub(opening, rf"\g<0>{_ODD_GROUPS_RETURN}", submission.source)
    if source == submission.source or not (outputs := submission.launch_changed(case, source)):
        return
    if not 0.2 < np.isnan(outputs[0]).mean() < 0.8:
        raise Mistake(
            "work not shared",
            "The result and the counts are right, but a few work-groups do nearly all the work. "
            "Each group runs on one compute unit, so the rest of a GPU would stand idle.",
        )


def _require_coalesced(profile: Profile, floats: int, advice: str) -> None:
    """`floats` is how many the kernel has to read and write."""
    totals, model = profile.totals, profile.model
    sectors, least = totals.sum_of("global", "sectors"), 4 * floats // model.sector
    if sectors > _ALLOWANCE * least:
        raise Mistake(
            "scattered",
            f"The result is right, but it moves {sectors:,} sectors of {model.sector} bytes where "
            f"{least:,} would do. {advice}",
        )
    if sectors < least:
        raise Mistake(
            "not counted",
            "The result is right, but the profiler cannot see how all of it is read and written. "
            "Index the arrays yourself.",
        )
    requests, least = totals.sum_of("global", "requests"), floats // model.lanes
    if requests > 2 * least:
        raise Mistake(
            "idle lanes",
            f"The result is right, but it takes {requests:,} requests where {least:,} would do. "
            f"Let all {model.lanes} lanes of a warp take part in each.",
        )


def _blend_case(rng: np.random.Generator) -> Case:
    n, share = 32 * int(rng.integers(2, 5)), float(rng.uniform(0.3, 0.7))
    a, b = rng.uniform(1, 2, (2, n, n)).astype(np.float32)
    right = a.astype(float) + share * b
    advice = "The result is transposed. Read and write all three grids at the same index."
    suspects = [Suspect("transposed", right.T, advice)]

    def inputs(row: int, column: int) -> dict[str, Any]:
        i = row * n + column
        return {f"a[{i}]": a.flat[i], f"b[{i}]": b.flat[i], "share": share}

    def verdict(found: np.ndarray) -> None:
        judge("blended", found, right, suspects, inputs=inputs)

    def smaller(mistake: Mistake) -> Iterator[SmallInput]:
        for m in 32, n:
            args = [m, share, a[:m, :m].copy(), b[:m, :m].copy(), Output((m, m))]
            yield SmallInput(args, (m, m), right[:m, :m], (32, 4))

    return Case([n, share, a, b, Output((n, n))], (n, n), verdict, (32, 4), smaller=smaller)


def _blend_counts(profile: Profile, case: Case) -> None:
    advice = "Neighbouring work-items should touch neighbouring elements, in all three grids."
    _require_coalesced(profile, 3 * case.args[0] ** 2, advice)


COALESCE = _counted(
    _blend_case,
    _blend_counts,
    name="coalesce",
    title="Side by side",
    task="This kernel is right, but on a GPU it moves eight times the bytes that it needs. Memory "
    "moves in sectors of 32 bytes, and the 32 work-items of a warp ask for theirs together. Press "
    "Check to see the profiler's counts, and then make the waste go away.",
    nudges=[
        "The work-items of a warp differ in `get_global_id(0)`. How far apart are their elements?",
        "Any work-item may take any element. Let `get_global_id(0)` choose the column.",
    ],
    lesson="Let the first dimension of a launch run along the index that is contiguous in memory. "
    "The accesses of a warp then coalesce, and every byte that moves is used.",
    kernel="blend",
)


def _transpose_case(rng: np.random.Generator) -> Case:
    n = 32 * int(rng.integers(2, 5))
    grid = rng.uniform(1, 2, (n, n)).astype(np.float32)
    tiles = grid.reshape(n // 32, 32, n // 32, 32)
    suspects = [
        Suspect("not transposed", grid, "That is a copy of the grid, and not its transpose."),
        Suspect(
            "tiles not transposed",
            tiles.transpose(2, 1, 0, 3).reshape(n, n),
            "Each tile goes to the right place, but is not transposed itself. What is written "
            "into `tile` along a row must be read along a column.",
        ),
    ]

    def inputs(row: int, column: int) -> dict[str, Any]:
        return {f"grid[{column} * n + {row}]": grid[column, row], "n": n}

    def verdict(found: np.ndarray) -> None:
        judge("transposed", found, grid.T, suspects, inputs=inputs)

    def smaller(mistake: Mistake) -> Iterator[SmallInput]:
        for m in 32, 64, n:
            counted = np.arange(m * m, dtype=np.float32).reshape(m, m)  # Each is its own index.
            yield SmallInput([m, counted, Output((m, m))], (m, m // 4), counted.T, (32, 8))

    return Case([n, grid, Output((n, n))], (n, n // 4), verdict, (32, 8), smaller=smaller)


def _transpose_counts(profile: Profile, case: Case) -> None:
    floats = 2 * case.args[0] ** 2
    turns, least = profile.totals.sum_of("local", "wavefronts"), floats // profile.model.lanes
    if conflicts := profile.totals.bank_conflicts:
        raise Mistake(
            "bank conflict",
            f"The result is right, but {conflicts:,} of the {turns:,} turns of local memory are "
            "taken only because lanes of one warp want different words of the same bank.",
        )
    advice = "Keep the tile: it is what lets a warp both read and write along a row."
    _require_coalesced(profile, floats, advice)
    if turns > 2 * least:
        raise Mistake(
            "idle lanes",
            f"No lanes meet in a bank, but local memory still takes {turns:,} turns where "
            f"{least:,} would do. Let the lanes of a warp use it together.",
        )


BANK_CONFLICT = _counted(
    _transpose_case,
    _transpose_counts,
    name="bank-conflict",
    title="All at one bank",
    task="Local memory has 32 banks: word k is in bank k % 32, and a bank gives one word in each "
    "turn. This transpose is right, but one of its lines takes 32 turns where 1 would do. Make "
    "the conflict go away, and keep the accesses to global memory as they are.",
    nudges=[
        "The lanes of a warp differ in `x`. In which banks are `tile[0][y]` and `tile[1][y]`?",
        "A row of the tile may be longer than the part that you use.",
    ],
    lesson="A column of a tile whose rows are 32 words long lies in a single bank. One word of "
    "padding in each row spreads it over all 32.",
    kernel="transpose",
)


def _relax_case(rng: np.random.Generator) -> Case:
    n, steps, dt = 128 * int(rng.integers(4, 9)), int(rng.integers(40, 60)), 0.01
    start = rng.uniform(0.5, 1.2, n).astype(np.float32)
    even, odd = _relaxed(start, steps, dt)
    index = np.arange(n)
    advice = "The law must still follow from the particle's index: even or odd."
    suspects = [
        Suspect("wrong law", np.where(first_law, even, odd), advice)
        for first_law in (index < n // 2, index // 32 % 2 == 0, index % 2 == 1, True, False)
    ]
    right = np.where(index % 2 == 0, even, odd)

    def inputs(i: int) -> dict[str, Any]:
        return {f"start[{i}]": start[i], "steps": steps, "dt": dt}

    def verdict(found: np.ndarray) -> None:
        judge("end", found, right, suspects, inputs=inputs)

    def smaller(mistake: Mistake) -> Iterator[SmallInput]:
        for m, few in (128, 2), (n, steps):
            expected = np.where(index % 2 == 0, *_relaxed(start, few, dt))[:m]
            yield SmallInput([m, few, dt, start[:m], Output(m)], m, expected, 64)

    return Case([n, steps, dt, start, Output(n)], n, verdict, 64, smaller=smaller)


def _relaxed(start: np.ndarray, steps: int, dt: float) -> tuple[np.ndarray, np.ndarray]:
    """Where each particle would end under the even law, and under the odd one."""
    even = odd = start.astype(float)
    for _ in range(steps):
        even, odd = even + dt * np.cos(even), odd - dt * odd * odd
    return even, odd


def _relax_counts(profile: Profile, case: Case) -> None:
    totals, (n, steps, *_) = profile.totals, case.args
    if totals.active_share < _ACTIVE_SHARE:
        raise Mistake(
            "divergent",
            f"The result is right, but only {totals.active_share:.0%} of a warp's lanes take part "
            f"in the average instruction, and the aim is {_ACTIVE_SHARE:.0%}. While some lanes "
            "run one branch, the others wait.",
        )
    done, least = totals["float_operations"], _FLOPS_PER_STEP * n * steps
    if done > 1.5 * least:
        raise Mistake(
            "both branches",
            f"No lane waits, but the kernel does {done:,} float operations where {least:,} would "
            "do. To work out both laws and throw one away costs as much as to wait.",
        )


DIVERGENCE = _counted(
    _relax_case,
    _relax_counts,
    name="divergence",
    title="Half of them wait",
    task="The 32 lanes of a warp run one instruction together, so where they take different "
    "branches, the warp runs both in turn. This kernel is right, but half of its lanes are always "
    "waiting. Keep nine in ten at work, with no more arithmetic than now.",
    nudges=[
        "A branch costs nothing if all 32 neighbouring work-items go the same way.",
        "Work-item `me` need not take particle `me`. Give the even particles to the first half of "
        "the work-items, and the odd ones to the rest.",
    ],
    lesson="What matters is not whether a kernel branches, but whether neighbours branch alike. "
    "Sorting the data by kind does the same, and keeps the accesses coalesced too.",
    kernel="relax",
)
