"""Host code with a hint to get rid of."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from oclnb.exercises.host_exercise import HostCase, HostExercise, HostRun
from oclnb.exercises.judging import Suspect, agrees, judge
from oclnb.exercises.verdicts import Mistake
from oclnb.hints import HintGroup

_PROGRAM = "exercises/springs.cl"
_DT = 0.05
_USE_THE_KERNEL = "Leave all the arithmetic to that kernel: the exercise is about the transfers."
_FEW_COPIES = 4  # In and out, each by a map and an unmap.
# No fixed matrix gives this spring's steps, so NumPy cannot learn them from a launch or a define.
_SOFT_SPRING = "(2.0f / (1.0f + state[i].x * state[i].x))"


class _Springs:
    """What springs.cl computes. The answer is not told the stiffness, so it needs the kernel."""

    def __init__(self, rng: np.random.Generator, stiffness: float) -> None:
        # An odd length, so that no plain array is a whole number of cache lines by luck.
        self.state = rng.normal(size=(2 * int(rng.integers(500, 2000)) + 1, 2)).astype(np.float32)
        self.defines = {"STIFFNESS": stiffness}
        self._step = np.array([[1 - _DT**2 * stiffness, _DT], [-_DT * stiffness, 1]])

    def after(self, n_steps: int) -> np.ndarray:
        return self.state @ np.linalg.matrix_power(self._step, n_steps).T

    def check(self, run: HostRun, n_steps: int) -> None:
        found = run.result
        if found is None or found.shape != self.state.shape or found.dtype.kind != "f":
            advice = f"Return the state as a NumPy array of floats, of shape {self.state.shape}."
            raise Mistake("no result", advice)
        if "launch" not in run.operations:
            raise Mistake("no launch", "The kernel `step` is never launched.")
        if not run.uploaded:
            raise Mistake(
                "nothing uploaded",
                "Nothing was uploaded before the kernel ran, so it worked on whatever the new "
                "buffer happened to hold. A size only reserves memory: `state` must get there too.",
            )
        last_launch = max(at for at, kind in enumerate(run.operations) if kind == "launch")
        if not {"read", "map"} & set(run.operations[last_launch:]):
            raise Mistake(
                "not fetched",
                "Nothing is read or mapped after the last launch. A launch only joins a queue: "
                "the host may look at the result once a buffer's `read`, `download` or `mapped` "
                "has waited for it.",
            )
        suspects = [
            Suspect(
                "nothing uploaded",
                0,
                "The result is all zeros: `state` was not uploaded to the buffer that the kernel "
                "works on, or you return another buffer's contents.",
            ),
            Suspect("unchanged", self.state, "What you return is the state before any step."),
            Suspect(
                "restarted",
                self.after(1),
                "The result is that of a single step. Is the first state uploaded again and again?",
            ),
            Suspect("a step short", self.after(n_steps - 1), "The result is one step short."),
            Suspect("a step over", self.after(n_steps + 1), "The result is one step too far."),
        ]
        judge("state", found, self.after(n_steps), suspects)
        if (launches := run.operations.count("launch")) < n_steps:
            advice = f"The result is right, but `step` ran {launches} of the {n_steps} steps."
            raise Mistake("not the kernel", f"{advice} {_USE_THE_KERNEL}")


def _soft_spring_case(rng: np.random.Generator, *n_steps: int) -> HostCase:
    """The same call with another kernel, which an answer that only launches it cannot notice."""
    state = _Springs(rng, 0).state
    x, v = state.T.astype(float)
    for _ in range(n_steps[0] if n_steps else 1):
        v = v - _DT * 2 * x / (1 + x * x)
        x = x + _DT * v

    def verdict(run: HostRun) -> None:
        if np.shape(run.result) != state.shape or not agrees(run.result, np.c_[x, v]):
            advice = "The result is right for one kind of spring, and wrong when `step` is another."
            raise Mistake("not the kernel", f"{advice} {_USE_THE_KERNEL}")

    return HostCase([state, *n_steps], verdict, {"STIFFNESS": _SOFT_SPRING})


def _stiffness(rng: np.random.Generator) -> float:
    return float(rng.choice([1.7, 2.3, 3.1]))  # Each value costs a build.


def _copies(run: HostRun) -> list[HintGroup]:
    """A buffer's first contents are a copy too, whatever its hint says of sharing afterwards."""
    return [g for g in run.hints.groups() if g.hint.copies or g.hint.action == "initialise"]


def _listing(groups: Sequence[HintGroup]) -> str:
    return "\n".join(map(repr, groups[:6]))


def _round_trip_cases(rng: np.random.Generator) -> Iterator[HostCase]:
    springs, n_steps = _Springs(rng, _stiffness(rng)), int(rng.integers(30, 60))

    def verdict(run: HostRun) -> None:
        springs.check(run, n_steps)
        copies = _copies(run)
        count = sum(group.count for group in copies)
        if count <= _FEW_COPIES:
            return
        if run.operations.count("create") >= n_steps:
            cause = "buffer in the loop"
            why = "Each step makes a new buffer, as a launch does when it is given a NumPy array."
        elif run.operations.count("map") >= n_steps:
            cause, why = "map in the loop", "On a card with its own memory, a map copies too."
        elif run.operations.count("write") >= n_steps:
            cause, why = "round trips", "Each step uploads what the device already has."
        else:
            cause, why = "reads in the loop", "Only the last state is wanted on the host."
        advice = f"The result is right, but {n_steps} steps took {count} copies, where 2 would do."
        raise Mistake(cause, f"{advice} {why}", _listing(copies))

    yield HostCase([springs.state, n_steps], verdict, springs.defines)
    yield _soft_spring_case(rng, n_steps)


ROUND_TRIPS = HostExercise(
    name="round-trips",
    title="There and back again",
    task="This loop is right, but on a graphics card it spends its time on the bus. Press Check "
    "to see the hints, and then make the repeated ones go away: the number of copies must not "
    "grow with `n_steps`. The hints are oclnb's estimates for a card with its own memory.",
    nudges=[
        "What does the host do with `state` between two steps?",
        "A buffer keeps its contents from one launch to the next. Upload once, and read once.",
    ],
    lesson="The cheapest transfer is the one that never happens. This is why a fast simulation "
    "keeps whole steps on the GPU, and fetches positions only to save them.",
    function="simulate",
    program=_PROGRAM,
    cases=_round_trip_cases,
    integrated=False,
)

_REMEDIES = {
    "create": (
        "misaligned",
        "The device cannot share your array: its address and its size must both be multiples of "
        "64 bytes, and NumPy promises neither.",
    ),
    "initialise": ("copied in", "A buffer made with `data=` starts as a copy of the array."),
    "write": ("uploaded", "An upload from a separate array is a copy, however it is aligned."),
    "read": (
        "read copies",
        "The buffer now shares memory with the host, but reading it into another array is still "
        "a copy. Look at the bytes where they are.",
    ),
}


def _zero_copy_case(springs: _Springs) -> HostCase:
    def verdict(run: HostRun) -> None:
        springs.check(run, 1)
        if copies := _copies(run):
            actions = {group.hint.action for group in copies}
            cause, why = next((_REMEDIES[a] for a in _REMEDIES if a in actions), ("copies", ""))
            raise Mistake(cause, f"The result is right, but it is copied. {why}", _listing(copies))

    return HostCase([springs.state], verdict, springs.defines)


def _zero_copy_cases(rng: np.random.Generator) -> list[HostCase]:
    """Several, since one array in four has a good address by luck."""
    stiffness = _stiffness(rng)
    return [*(_zero_copy_case(_Springs(rng, stiffness)) for _ in range(8)), _soft_spring_case(rng)]


ZERO_COPY = HostExercise(
    name="zero-copy",
    title="No copy at all",
    task="An integrated GPU uses the host's own memory, so OpenCL should not need to copy "
    "anything. Here it does, for two separate reasons. Press Check to see the hints, and make "
    "them go away. NumPy's own copies do not count. The hints are oclnb's estimates for an "
    "integrated Intel GPU, whichever device you have.",
    nudges=[
        "`oclnb.aligned_empty` takes the same arguments as `np.empty`.",
        "`with shared.mapped(np.float32, state.shape) as array:` lends you the buffer's own "
        "bytes, until the block ends.",
    ],
    lesson="Zero-copy needs both: memory that the device can share, and a map in place of a read. "
    "A card with its own memory copies all the same.",
    function="advance",
    program=_PROGRAM,
    cases=_zero_copy_cases,
)
