"""Environment variables that a driver reads as it starts, set for just that long."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_POCL_THREADS = re.compile(r"POCL_(AFFINITY|\w*(CU_COUNT|PTHREAD|COMPUTE_UNITS))")


@contextmanager
def variables_set(settings: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)


def pinning() -> dict[str, str]:
    """What gives each of PoCL's threads a core of its own, if it has the whole machine.

    Linux often wakes two of them on one core, and a kernel of a few ms ends before it parts them.
    PoCL pins thread n to core n, whichever cores it was given, and aborts if that is refused.
    """
    if sys.platform != "linux" or any(map(_POCL_THREADS.match, os.environ)):
        return {}
    every_core = os.sched_getaffinity(0) == set(range(os.cpu_count() or 0))
    return {"POCL_AFFINITY": "1"} if every_core else {}
