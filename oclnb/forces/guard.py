"""Keeps state on a device right through interrupts, threads and assignments.

An evaluation is many commands, and each leaves buffers as the next expects them: sums at zero, the
list in step with the positions. Ctrl-C can stop it anywhere, even while a buffer is replaced. So
nothing is repaired: after a call that did not finish, the next one builds the state anew.
"""

from __future__ import annotations

import functools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Concatenate, ParamSpec, TypeVar

from oclnb.errors import InputError


class ReadOnlyError(InputError, AttributeError):
    """An attribute was assigned that the device would never hear of."""


class Guarded(ABC):
    """The owner of state on a device, which only its `guarded` methods may touch."""

    _READ_ONLY: ClassVar[Mapping[str, str]]
    """Names that cannot be assigned after `__init__`, each with what to do instead."""

    def __init__(self) -> None:
        """Call this last: from here on the names in `_READ_ONLY` are fixed."""
        self._unfinished = False
        self._lock = threading.RLock()

    @abstractmethod
    def _recover(self) -> None:
        """Replace the state on the device, trusting nothing that the last call may have changed."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._READ_ONLY and "_lock" in vars(self):
            kind = type(self).__name__
            raise ReadOnlyError(f"{kind}.{name} cannot be assigned; {self._READ_ONLY[name]}")
        super().__setattr__(name, value)


_Owner = TypeVar("_Owner", bound=Guarded)
_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")


def guarded(
    method: Callable[Concatenate[_Owner, _Arguments], _Value],
) -> Callable[Concatenate[_Owner, _Arguments], _Value]:
    """Run a method in one thread at a time, from a clean state. It must call no guarded one."""

    @functools.wraps(method)
    def call(self: _Owner, /, *args: _Arguments.args, **keywords: _Arguments.kwargs) -> _Value:
        with self._lock:
            if self._unfinished:
                self._recover()
            self._unfinished = True
            value = method(self, *args, **keywords)
            self._unfinished = False
            return value

    return call
