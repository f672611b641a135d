"""The distance between two atoms, and the force."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

from oclnb import physics
from oclnb.exercises.course.drops import Drop, as_float4, force_case
from oclnb.exercises.judging import Suspect, judge, name_suspect
from oclnb.exercises.kernel_exercise import Case, KernelExercise
from oclnb.exercises.stepping import SmallInput, vector_output
from oclnb.exercises.verdicts import Mistake
from oclnb.workloads import Output

_PAIRS = 512


def _image_cases(rng: np.random.Generator) -> Iterator[Case]:
    """The answer comes first: each pair is a short vector, plus a whole number of boxes."""
    box = rng.uniform([2, 3, 4], [2.5, 3.5, 4.5]).astype(np.float32)
    right = rng.uniform(-0.49, 0.49, (_PAIRS, 3)) * box
    boxes = rng.integers(-3, 4, (_PAIRS, 3))
    b = rng.random((_PAIRS, 3)) * box
    d = right + boxes * box

    def example(wrong: np.ndarray) -> str:
        """The simplest component that a mistake gets wrong."""
        at = np.where(np.abs(wrong - right) > 0.1, np.abs(d / box), np.inf)
        pair, axis = np.unravel_index(np.argsort(at, axis=None)[10], at.shape)
        return (
            f"With an edge of {box[axis]:.2f} and d = {d[pair, axis]:.2f}, you get "
            f"{wrong[pair, axis]:.2f}, but the nearest image is at {right[pair, axis]:.2f}."
        )

    mistakes = {
        "one-sided": (
            d - box * np.trunc(d / box + 0.5),
            "Positive separations are all right, and those below minus half a box are all a box "
            "off.",
        ),
        "towards zero": (
            d - box * np.trunc(d / box),
            "The number of boxes is rounded towards zero, as by `fmod` or a cast, and not to the "
            "nearest.",
        ),
        "floor": (
            d - box * np.floor(d / box),
            "Your components lie between 0 and a whole edge. They should be within half an edge "
            "of zero.",
        ),
        "one box only": (
            d - box * np.sign(boxes),
            "You shift by one box at most, but atoms that have diffused may be several apart.",
        ),
        "cubic": (
            d - box[0] * np.rint(d / box[0]),
            "The x edge is used for all three directions, and this box is no cube.",
        ),
        "no image": (d, "The box is not used at all."),
    }
    suspects = [
        Suspect(cause, wrong, f"{why} {example(wrong)}") for cause, (wrong, why) in mistakes.items()
    ]
    suspects.append(Suspect("flipped sign", -right, "The vectors point from a to b: turn them."))
    edges, *ends = (np.insert(x, 3, 0, axis=-1).astype(np.float32) for x in (box, b + d, b))

    def inputs(i: int, axis: int) -> dict[str, np.ndarray]:
        return {f"a[{i}].xyz": ends[0][i, :3], f"b[{i}].xyz": ends[1][i, :3], "box.xyz": box}

    def smaller(mistake: Mistake) -> Iterator[SmallInput]:
        for count in 1, 2, _PAIRS:
            some = (mistake.row + np.arange(count)) % _PAIRS
            vectors, expected = vector_output(right[some])
            yield SmallInput([tuple(edges), *(end[some] for end in ends), vectors], count, expected)

    yield Case(
        [tuple(edges), *ends, Output((_PAIRS, 4))],
        _PAIRS,
        lambda found: judge("vectors", found[:, :3], right, suspects, inputs=inputs),
        smaller=smaller,
    )


MINIMUM_IMAGE = KernelExercise(
    name="minimum-image",
    title="The nearest image",
    kind="Bug hunt",
    task="In a periodic box, an atom meets the nearest image of its partner. With this kernel, "
    "atom i may feel atom j across a face of the box while j does not feel i, and the whole "
    "liquid starts to drift. Mend it. Atoms may lie several boxes apart.",
    nudges=[
        "Try `d / edges` = 0.8 by hand, and then −0.8. Which way does a conversion to int round?",
        "OpenCL has `floor`, `round` and `rint`, and all of them take a `float3`.",
    ],
    lesson="Adding ½ and truncating rounds only positive numbers. A test whose atoms all sit in "
    "the middle of a cube sees none of the mistakes that can be made here.",
    kernel="separations",
    cases=_image_cases,
)


def _lennard_jones_cases(rng: np.random.Generator) -> Iterator[Case]:
    liquid = physics.argon(int(rng.integers(150, 200)), seed=int(rng.integers(2**32)))
    drop = Drop(liquid.positions, rng)
    sigma, epsilon = rng.uniform(0.33, 0.35), rng.uniform(0.8, 1.2)
    c6, c12 = 4 * epsilon * sigma**6, 4 * epsilon * sigma**12
    system = physics.System.from_arrays(drop.positions, sigma=sigma, epsilon=epsilon)
    settings = physics.Settings(cutoff=drop.cutoff, pbc="no")
    r, within = drop.r, drop.within
    over_r = 12 * c12 / r**14 - 6 * c6 / r**8
    mistakes = {
        "no force": (0 * r, "Every force is zero: no pair adds anything to `force` yet."),
        "no cut-off": (over_r, "Pairs beyond the cut-off are counted too."),
        "squared cut-off": (
            over_r * (r**2 < drop.cutoff),
            "Too many pairs are counted: r² is compared with the cut-off, and not with its square.",
        ),
        "not normalised": (
            over_r * r * within,
            "Each pair's force is r times too large. `d` has the length r, so the direction is "
            "`d / r`.",
        ),
        "no derivative": (
            (c12 / r**14 - c6 / r**8) * within,
            "The factors 12 and 6 are missing: they come down when you differentiate r⁻¹² and r⁻⁶.",
        ),
        "half the pairs": (
            np.triu(over_r * within),
            "Each atom feels only those after it. A work-item writes no force but its own, so it "
            "must visit every partner.",
        ),
    }
    suspects = [Suspect(cause, drop.forces(f), why) for cause, (f, why) in mistakes.items()]
    advice = "Every force is NaN, or none is written. What does your formula give when j is i?"
    suspects.append(Suspect("self pair", np.nan, advice))
    yield force_case(
        system,
        settings,
        lambda some, atoms: [some.n_atoms, c6, c12, drop.cutoff, as_float4(some)],
        functools.partial(name_suspect, suspects=suspects),
    )


LENNARD_JONES = KernelExercise(
    name="lennard-jones",
    title="From potential to force",
    task="Two atoms closer than the cut-off have the energy V(r) = c12 / r¹² − c6 / r⁶, and "
    "others have none. Work out the force, and add it up for each atom.",
    nudges=[
        "The force on i is −dV/dr along the unit vector `d / r`. One value of j must be skipped.",
        "F = (12 c12 / r¹⁴ − 6 c6 / r⁸) d. All the powers are even, so `dot(d, d)` is enough.",
    ],
    lesson="Computing F / r and multiplying by d needs no square root. Each pair is visited twice "
    "here, which costs arithmetic but spares the work-items from writing to each other's forces.",
    kernel="lennard_jones",
    cases=_lennard_jones_cases,
)
