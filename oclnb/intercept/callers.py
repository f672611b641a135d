"""Finds the user's own line of Python behind a call, however deep in a library it was made."""

from __future__ import annotations

import linecache
import os
import re
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any

_PACKAGES = ("oclnb", "pyopencl", "pytools")
_ASSIGNMENT = re.compile(r"([\w.]+)(?:\[[^\]]*\]|\s*:[^=]+)?\s*=(?!=)")


class Callers:
    """`main` is the file name that the code was compiled under, and `title` what to call it."""

    def __init__(self, main: str, title: str, namespace: dict[str, Any]) -> None:
        self._main, self._title, self.namespace = main, title, namespace
        self._home = os.path.dirname(main) or os.getcwd()
        folders = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
        self._libraries = (
            "<",
            *(folder + os.sep for folder in [*folders, site.getusersitepackages()]),
        )
        self.code: dict[str, str] = {}
        """The text of each line that has been named."""

    def where(self) -> str | None:
        """Such as "script.py:12". None on a driver's own thread."""
        return next((self._name(*place) for place in self._stack()), None)

    def origin(self, error: BaseException) -> str | None:
        """The user's line that raised `error`, or that called what did."""
        places = list(self._own(traceback.walk_tb(error.__traceback__)))
        return self._name(*places[-1]) if places else None

    def variable(self) -> str | None:
        """The name that the value now being made is about to get."""
        for frame, line in self._stack():
            text = _text(frame, line)
            if ";" not in text.partition("#")[0] and (match := _ASSIGNMENT.match(text)):
                return match[1]
            if not text.startswith("return"):
                break
        return None

    def _stack(self) -> Iterator[tuple[FrameType, int]]:
        return self._own(traceback.walk_stack(sys._getframe()))

    def _own(self, places: Iterable[tuple[FrameType, int]]) -> Iterator[tuple[FrameType, int]]:
        for frame, line in places:
            file = frame.f_code.co_filename
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            library = package in _PACKAGES or file.startswith(self._libraries)
            if frame.f_globals is self.namespace or not library:
                yield frame, line

    def _name(self, frame: FrameType, line: int) -> str:
        file = frame.f_code.co_filename
        if file == self._main:
            where = f"{self._title}{line}"
        elif frame.f_globals is self.namespace:  # A function from another cell.
            where = f"{frame.f_code.co_name}(), line {line}"
        else:
            where = f"{file.removeprefix(self._home + os.sep)}:{line}"
        if where not in self.code:
            self.code[where] = _text(frame, line)
        return where


def _text(frame: FrameType, line: int) -> str:
    return linecache.getline(frame.f_code.co_filename, line or 0).strip()[:200]
