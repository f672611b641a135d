"""Keeps this process's other tuning work off the machine while a kernel is being timed."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Gate:
    """Any number may build, verify or draw at once; one that times has the machine to itself.

    Those waiting to time go first, so that a stream of builds cannot starve them.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._sharing: set[int] = set()
        self._waiting = 0
        self._timing = False

    @property
    def is_awaited(self) -> bool:
        """Whether someone waits to time."""
        return self._waiting > 0

    @contextmanager
    def shared(self) -> Iterator[None]:
        thread = threading.get_ident()
        with self._changed:
            nested = thread in self._sharing
            self._changed.wait_for(lambda: nested or not (self._timing or self._waiting))
            self._sharing.add(thread)
        try:
            yield
        finally:
            with self._changed:
                if not nested:
                    self._sharing.discard(thread)
                self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._changed:
            self._sharing.discard(threading.get_ident())  # A progress callback may time a kernel.
            self._waiting += 1
            try:
                self._changed.wait_for(lambda: not (self._timing or self._sharing))
                self._timing = True
            finally:
                self._waiting -= 1
                self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._timing = False
                self._changed.notify_all()


GATE = Gate()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=GATE.reset)
