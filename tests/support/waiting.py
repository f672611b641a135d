"""Tests wait for a condition, never for a fixed time."""

import time


def wait_until(condition, *, patience=120):
    """Returns what `condition()` gave once it is true. Only a failing test needs the patience."""
    deadline = time.monotonic() + patience
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still not true after {patience} s"
        time.sleep(0.01)
    return found
