"""The root of oclnb's exceptions. Each package derives its own from these."""

from __future__ import annotations

import os
from typing import TypeVar

_T = TypeVar("_T")


class Error(Exception):
    """Base of every error that oclnb raises."""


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


def require_type(value: object, kind: type[_T], wanted: str | None = None) -> _T:
    """`value`, if it is a `kind`. `wanted` describes one that users do not know as oclnb.<name>."""
    if not isinstance(value, kind):
        wanted = wanted or f"an oclnb.{kind.__name__}"
        raise InputError(f"expected {wanted}, not {type(value).__name__}")
    return value
