"""Work-items, work-groups and defines."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from oclnb.exercises.judging import Suspect, judge
from oclnb.exercises.kernel_exercise import Case, KernelExercise, Submission
from oclnb.exercises.stepping import SmallInput, vector_output
from oclnb.exercises.verdicts import Mistake
from oclnb.workloads import InOut, Output

_GROUP = 64
_PER_ITEM = (4, 7, 1)


def _energy_cases(rng: np.random.Generator) -> Iterator[Case]:
    n = _GROUP * int(rng.integers(4, 12))
    atoms = np.c_[rng.normal(size=(n, 3)), rng.uniform(1, 40, n)].astype(np.float32)
    mass, speed = atoms[:, 3].astype(float), np.linalg.norm(atoms[:, :3].astype(float), axis=1)
    right = mass * speed**2 / 2
    suspects = [
        Suspect("no half", 2 * right, "Every energy is twice too large: the ½ is missing."),
        Suspect(
            "integer division",
            0,
            "Every energy is zero. If you wrote `1 / 2`, C divides whole numbers and gets 0: "
            "write `0.5f`.",
        ),
        Suspect(
            "mass in velocity",
            right + mass**3 / 2,
            "The mass has crept into v²: `dot` and `length` of a `float4` use all four "
            "components. Take `.xyz` first.",
        ),
        Suspect("not squared", mass * speed / 2, "That is ½ m |v|: the speed must be squared."),
        Suspect("no mass", right / mass, "That is ½ v²: the mass, in `.w`, is missing."),
        Suspect(
            "one component",
            mass * atoms[:, 0] ** 2 / 2,
            "Only the x component of the velocity is counted. v² is the sum over x, y and z.",
        ),
        Suspect(
            "local id",
            np.where(np.arange(n) < _GROUP, right, np.nan),
            f"Only the first {_GROUP} energies are written. `get_local_id` starts again from 0 in "
            "every work-group; another function numbers the work-items of the whole launch.",
        ),
    ]

    def verdict(found: np.ndarray) -> None:
        judge("energies", found, right, suspects, inputs=lambda i: {f"atoms[{i}]": atoms[i]})

    def smaller(mistake: Mistake) -> Iterator[SmallInput]:
        for count, group in (1, 1), (2, 2), (4, 2), (2 * _GROUP, _GROUP), (n, _GROUP):
            some = (mistake.row + np.arange(count)) % n
            yield SmallInput([atoms[some], Output(count)], count, right[some], group)

    yield Case([atoms, Output(n)], n, verdict, _GROUP, smaller=smaller)


KINETIC_ENERGY = KernelExercise(
    name="kinetic-energy",
    title="Your first kernel",
    task="Store each atom's kinetic energy, ½ m v², in `energies`. You need no loop: the host "
    "starts one work-item for each atom, and all of them run this same function.",
    nudges=[
        "A work-item knows only its own number, `get_global_id(0)`. Use it to index both arrays.",
        "`atoms[i].xyz` is a `float3`, and `dot(v, v)` is its length squared.",
    ],
    lesson="A kernel is the body of a loop, and the launch is the loop. Packing a fourth number "
    "beside x, y and z lets the device fetch all four at once.",
    kernel="kinetic_energy",
    cases=_energy_cases,
)


def _drift_case(rng: np.random.Generator, n: int) -> Case:
    launched = -(-n // _GROUP) * _GROUP
    # The arrays go on past atom n, so that a stray work-item does no harm and leaves a trace.
    positions, velocities = rng.normal(size=(2, launched + _GROUP, 4)).astype(np.float32)
    dt = float(rng.uniform(0.1, 0.5))
    right = (positions.astype(float) + dt * velocities)[:n, :3]

    def verdict(moved: np.ndarray) -> None:
        strays = int((~np.isnan(moved[n:])).any(axis=1).sum())
        if strays == 1 and launched > n + 1:
            advice = f"With n = {n}, `moved[{n}]` is written, but the last atom is number {n - 1}."
            raise Mistake("off by one", advice)
        if strays:
            raise Mistake(
                "spare work-items",
                f"With n = {n}, the kernel wrote {strays} elements beyond the last atom. Whole "
                f"groups of {_GROUP} make {launched} work-items: what should the spare ones do?",
            )
        index = np.arange(n)[:, None]
        suspects = [
            Suspect(
                "last atom",
                np.where(index < n - 1, right, np.nan),
                f"The last atom is left out. With n = {n}, work-item {n - 1} still has work to do.",
            ),
            Suspect(
                "last group",
                np.where(index < launched - _GROUP, right, np.nan),
                "The whole of the last work-group does nothing, but some of it has atoms to move.",
            ),
        ]
        judge("moved", moved[:n, :3], right, suspects, inputs=inputs)

    def inputs(i: int, axis: int) -> dict[str, Any]:
        return {f"positions[{i}]": positions[i], f"velocities[{i}]": velocities[i], "dt": dt}

    def smaller(mistake: Mistake) -> Iterator[SmallInput]:
        for count in 1, 2, _GROUP, _GROUP + 1, n:
            moved, expected = vector_output(right[:count])
            given = (np.insert(each[:count, :3], 3, 0, axis=1) for each in (positions, velocities))
            yield SmallInput([count, dt, *given, moved], count, expected, _GROUP)

    args = [n, dt, positions, velocities, Output(positions.shape)]
    return Case(args, n, verdict, _GROUP, smaller=smaller)


def _drift_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield _drift_case(rng, _GROUP * int(rng.integers(3, 12)) + int(rng.integers(5, 50)))
    yield _drift_case(rng, _GROUP * int(rng.integers(3, 12)))


_READ = re.compile(r"(&\s*)?\b(positions|velocities)\s*\[([^][]+)\]")
_WATCH = """long oclnb_watch(long i, uint n, __global float4 *moved)
{
    if (i >= 0 && i < n)
        return i;
    moved[n] = 0.0f;
    return 0;
}
"""


def _watched(read: re.Match[str]) -> str:
    """The same read, but one outside the array leaves a mark. To take an address is no read."""
    return read[0] if read[1] else f"{read[2]}[oclnb_watch({read[3]}, n, moved)]"


def _probe_reads(submission: Submission, rng: np.random.Generator) -> None:
    """A stray read changes no result. Watched indices show it anywhere, and a fence on a CPU."""
    n = _GROUP * 3 + 8 * int(rng.integers(1, 7))  # Whole cache lines, which a driver can share.
    case = _drift_case(rng, n)
    outputs = submission.launch_changed(case, _WATCH + _READ.sub(_watched, submission.source))
    exact = [*case.args[:2], case.args[2][:n], case.args[3][:n], Output((n, 4))]
    marked = outputs is not None and not np.isnan(outputs[0][n:]).all()
    if marked or submission.overruns(Case(exact, _GROUP * 4, case.judge, _GROUP)):
        raise Mistake(
            "read past the end",
            f"Every atom is moved to the right place. But with n = {n}, spare work-items still "
            "read beyond the last atom, and that can crash a program too. Test before you read.",
        )


LAST_GROUP = KernelExercise(
    name="last-group",
    title="The last work-group",
    kind="Bug hunt",
    task="This kernel moves every atom to the right place. Yet for most values of `n`, other "
    "data in the same program goes bad, and now and then the program crashes. Mend it.",
    nudges=[
        "Work-groups come whole. How many work-items run for 100 atoms, in groups of 64?",
        "The kernel never uses `n`. A work-item that has no atom must touch no memory.",
    ],
    lesson="A device checks no index. The host rounds a launch up to whole work-groups, so nearly "
    "every kernel begins with this test.",
    kernel="drift",
    cases=_drift_cases,
    probe=_probe_reads,
)


def _scale_case(rng: np.random.Generator, per_item: int) -> Case:
    n = 28 * int(rng.integers(10, 30)) + 1  # The last work-item has less than its share.
    values, factor = rng.uniform(1, 2, n).astype(np.float32), float(rng.uniform(2, 3))
    right, defines = values.astype(float) * factor, {"PER_ITEM": per_item}

    def verdict(found: np.ndarray) -> None:
        missed = found == values
        setting = f"With PER_ITEM = {per_item}"
        if per_item > 1 and np.array_equal(~missed, np.arange(n) <= per_item):
            raise Mistake(
                "macro precedence",
                f"{setting}, only {per_item + 1} of the {n} values are scaled: work-item 0 does "
                f"{per_item}, work-item 1 does one, and the rest none. So the loop starts in the "
                "right place and ends too soon. What does the compiler see as its end?",
            )
        if missed.any():
            raise Mistake(
                "values skipped",
                f"{setting}, {missed.sum()} of the {n} values are not scaled, and the first is "
                f"`values[{missed.argmax()}]`. There are {-(-n // per_item)} work-items, and each "
                "must take PER_ITEM values, whatever that define is.",
            )
        again = np.isclose(found, values * factor**2, rtol=1e-5)
        if again.any():
            advice = f"{setting}, `values[{again.argmax()}]` is scaled twice: the shares overlap."
            raise Mistake("shares overlap", advice)
        judge(
            "values", found, right, inputs=lambda i: {f"values[{i}]": values[i], "factor": factor}
        )

    def smaller(mistake: Mistake) -> Iterator[SmallInput]:
        for count in 1, per_item, 2 * per_item, 3 * per_item - 1, n:
            args = [count, factor, InOut(values[:count])]
            yield SmallInput(args, -(-count // per_item), right[:count], 1, defines)

    args = [n, factor, InOut(values)]
    return Case(args, -(-n // per_item), verdict, 1, defines, smaller=smaller)


_OWN_COPIES = """

__kernel void oclnb_own_copies(const uint n, const float factor, __global float *copies)
{
    scale(n, factor, copies + get_global_id(0) * n);
}
"""


def _probe_shares(submission: Submission, rng: np.random.Generator) -> None:
    """Each work-item gets a copy of the values to itself, which shows the ones that it takes."""
    for per_item in _PER_ITEM:
        case = _scale_case(rng, per_item)
        n, factor, _ = case.args
        copies = InOut(np.ones((-(-n // per_item), n), np.float32))
        apart = dataclasses.replace(case, args=[n, factor, copies])
        source = submission.source + _OWN_COPIES
        if outputs := submission.launch_changed(apart, source, "oclnb_own_copies"):
            taken = (outputs[0] != 1).sum(axis=1)
            if taken.max() > per_item:
                raise Mistake(
                    "work not shared",
                    f"The values are right, but with PER_ITEM = {per_item}, work-item "
                    f"{taken.argmax()} scales {taken.max()} of the {n}. Each must take at most "
                    "PER_ITEM, or the others wait for it and the define tunes nothing.",
                )
    case = _scale_case(rng, _PER_ITEM[0])
    if submission.overruns(case):
        advice = "The values are right, but the last work-item reads beyond them. Test first."
        raise Mistake("read past the end", advice)


ANY_DEFINE = KernelExercise(
    name="any-define",
    title="Right for one define only",
    kind="Bug hunt",
    task="This kernel passes its tests as it stands. But a sweep that sets `PER_ITEM` to anything "
    "but 1 finds it suspiciously fast, and wrong. Make it right for every value.",
    nudges=[
        "A macro is no function: its argument is pasted in as text.",
        "Write out `START(me + 1)` by hand. Which is done first, the + or the *?",
    ],
    lesson="Put brackets around a macro's arguments and its body, or use a function. And verify "
    "every variant before timing it: a kernel that skips its work is the fastest of all.",
    kernel="scale",
    cases=lambda rng: [_scale_case(rng, per_item) for per_item in _PER_ITEM],
    probe=_probe_shares,
)
