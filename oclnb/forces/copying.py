"""Copies of large arrays on several cores, each of which can keep only so many loads in flight."""

from __future__ import annotations

import functools
import os
import threading
from queue import SimpleQueue

import numpy as np
from numpy.typing import DTypeLike

_MOST_THREADS = 4
_LEAST_ELEMENTS = 50_000  # For each thread. Waking one costs as much as copying these.

# An executor takes locks in Python, which a Ctrl-C can leave held. A SimpleQueue has no such gap.
_Task = tuple[np.ndarray, np.ndarray, "SimpleQueue[Exception | None]"]


def copy_into(target: np.ndarray, source: np.ndarray) -> None:
    """`target[...] = source`, for arrays of one shape."""
    parts = min(target.size // _LEAST_ELEMENTS, _MOST_THREADS, (os.cpu_count() or 1) // 2)
    if parts < 2:
        target[...] = source
        return
    tasks, rows = _tasks(os.getpid()), -(-len(target) // parts)
    outcomes: SimpleQueue[Exception | None] = SimpleQueue()
    for n in range(1, parts):
        tasks.put((target[n * rows :][:rows], source[n * rows :][:rows], outcomes))
    target[:rows] = source[:rows]
    for _ in range(1, parts):
        if error := outcomes.get():
            raise error


def converted(source: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """`source.astype(dtype)`."""
    target = np.empty(source.shape, dtype)
    copy_into(target, source)
    return target


@functools.cache
def _tasks(process: int) -> SimpleQueue[_Task]:
    """A forked `process` has none of its parent's threads."""
    tasks: SimpleQueue[_Task] = SimpleQueue()
    for _ in range(_MOST_THREADS - 1):
        threading.Thread(target=_serve, args=[tasks], name="oclnb copy", daemon=True).start()
    return tasks


def _serve(tasks: SimpleQueue[_Task]) -> None:
    while True:
        target, source, outcomes = tasks.get()
        outcome = None
        try:
            target[...] = source
        except Exception as error:
            outcome = error
        del target, source  # Their memory may be waiting for its last reference to go.
        outcomes.put(outcome)
