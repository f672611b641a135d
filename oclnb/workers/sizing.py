"""Finds out how the sizes of a captured launch follow its defines and its local size."""

from __future__ import annotations

import functools
import itertools
import math
import re
import threading
from collections.abc import Iterator

import numpy as np

from oclnb.errors import Error
from oclnb.opencl import Runtime
from oclnb.workers import jobs
from oclnb.workers.child import Target
from oclnb.workers.worker import Call
from oclnb.workloads import KernelWorkload, Local, StoppedError
from oclnb.workloads.space import LOCAL_SIZE, Variant
from oclnb.workloads.workload import PickledWorkload, source_texts

_MOST_DEFINES = 2  # Each guess takes a build.
_TIME_LIMIT_S = 5.0


def with_following_sizes(
    rt: Runtime, workload: KernelWorkload, stop: threading.Event | None = None
) -> KernelWorkload:
    """The same launch, with expressions for those sizes that must change with a variant.

    A launch shows only numbers, so each guess is tried with groups of another size, and the first
    that gives the right answer is kept. Every guess gives the captured sizes for the captured
    variant.
    """
    if workload.local_size is None:
        return workload
    whole, sides = (np.atleast_1d(size or ()).tolist() for size in workload.resolve({})[0])
    counts = [length // side for length, side in zip(whole, sides, strict=True)]
    grown = workload.replace(args=[_growing(arg, sides) for arg in workload.args])
    if not re.search(r"\bget_(local_id|local_size|group_id)\b", "".join(source_texts(workload))):
        return grown
    by_groups = [f"{count} * {LOCAL_SIZE}[{axis}]" for axis, count in enumerate(counts)]
    guesses = [grown]
    if not workload.uneven_groups:
        guesses.append(grown.replace(global_size=", ".join(by_groups)))
    is_right = functools.partial(_is_right, rt, stop)
    if workload.lock_step and not is_right(workload, {}):
        return workload  # This device can judge no guess.
    for name, side in itertools.islice(_defines_like(workload, sides), _MOST_DEFINES):
        variants = ({name: value} for value in dict.fromkeys([_another(side), 2 * side]))
        variant: Variant | None = next((v for v in variants if not is_right(grown, v)), None)
        if variant is None:
            continue  # The groups need not follow it.
        text = ", ".join(name if each == side else str(each) for each in sides)
        for guess in guesses:
            if is_right(tied := guess.replace(local_size=text), variant):
                return tied
    longest = max(sides)
    other = {LOCAL_SIZE: tuple(_another(side) if side == longest else side for side in sides)}
    return next((guess for guess in guesses if is_right(guess, other)), grown)


def _growing(arg: object, sides: list[int]) -> object:
    """Room that is a multiple of the group grows with it. It never shrinks: it may be a table."""
    if not isinstance(arg, Local) or isinstance(arg.nbytes, str) or arg.nbytes % math.prod(sides):
        return arg
    items = " * ".join(f"{LOCAL_SIZE}[{axis}]" for axis in range(len(sides)))
    return Local(f"max({arg.nbytes}, {arg.nbytes // math.prod(sides)} * {items})")


def _defines_like(workload: KernelWorkload, sides: list[int]) -> Iterator[tuple[str, int]]:
    """The defines whose value is a side of the group."""
    defaults = {name: define.default for name, define in workload.tunable().items()}
    for name, value in (defaults | workload.request.all_defines).items():
        if type(value) is int and value > 1 and value in sides:
            yield name, value


def _another(side: int) -> int:
    return side // 2 if side % 2 == 0 else 2 * side


def _is_right(
    rt: Runtime, stop: threading.Event | None, workload: KernelWorkload, variant: Variant
) -> bool:
    sent, job = PickledWorkload.of(workload), functools.partial(jobs.verify, variant=variant)
    try:
        Call(job, [sent], sent.label(variant), Target.of(rt), _TIME_LIMIT_S, stop=stop).run()
    except StoppedError:
        raise
    except Error:
        return False
    return True
