"""The root of oclnb's exceptions. Each package derives its own from these."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, Self, TypeVar

_T = TypeVar("_T")
_collected: ContextVar[list[str] | None] = ContextVar("collected warnings", default=None)


class Error(Exception):
    """Base of every error that oclnb raises.

    Attributes:
        parameter: the argument or function that the message names, if a control may stand for it.
        for_scripts: a last part of the message, which is of use only to someone who writes code.
    """

    parameter = ""
    for_scripts = ""

    def about(self, parameter: str = "", *, for_scripts: str = "") -> Self:
        """This error, with those two attributes set."""
        self.parameter, self.for_scripts = parameter, for_scripts
        return self

    def worded(self, labels: Mapping[str, str]) -> str:
        """The message for someone with controls, whose `labels` are given by parameter."""
        message = str(self).removesuffix(self.for_scripts).rstrip()
        label = labels.get(self.parameter)
        return message.replace(self.parameter, f"“{label}”", 1) if label else message

    def __str__(self) -> str:
        message = super().__str__()
        return f"{message} {self.for_scripts}" if self.for_scripts else message


class KernelError(Error):
    """The fault is in a kernel, so a notebook shows no traceback through Python."""

    def _render_traceback_(self) -> list[str]:
        """IPython's hook."""
        return f"{type(self).__name__}: {self}".splitlines()


class InputError(Error, ValueError):
    """An argument or file is malformed. The message starts with the file and line, if known."""

    def __init__(
        self, message: str, path: str | os.PathLike[str] | None = None, line: int | None = None
    ) -> None:
        self.reason = message
        self.path = None if path is None else os.fspath(path)
        self.line = line
        place = ":".join(str(part) for part in (self.path, line) if part is not None)
        super().__init__(f"{place}: {message}" if place else message)


class UnsupportedError(InputError):
    """The input is valid, but asks for something that oclnb or the device cannot do."""


class CheckError(Error, AssertionError):
    """A result failed a check, or there was nothing to check."""


def warn(text: str, stacklevel: int = 2) -> None:
    """Give the user a warning: into the list of `collecting_warnings`, or else Python's way."""
    collected = _collected.get()
    if collected is None:
        warnings.warn(text, stacklevel=stacklevel + 1)
    else:
        collected.append(text)


def collecting_warnings() -> AbstractContextManager[list[str]]:
    """Gives a list for what this thread passes to `warn`. Other threads notice nothing."""
    return set_for_block(_collected, [])


@contextmanager
def set_for_block(variable: ContextVar[Any], value: _T) -> Iterator[_T]:
    """Give `variable` a value, on this thread and until the block ends. Gives that value."""
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


def require_type(value: object, kind: type[_T], wanted: str | None = None) -> _T:
    """`value`, if it is a `kind`. `wanted` describes one that users do not know as oclnb.<name>."""
    if not isinstance(value, kind):
        wanted = wanted or f"an oclnb.{kind.__name__}"
        raise InputError(f"expected {wanted}, not {type(value).__name__}")
    return value
