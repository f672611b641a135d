"""The root of oclnb's exceptions. Each package derives its own from these."""

from __future__ import annotations

import os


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
