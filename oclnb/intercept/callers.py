"""Finds the user's own line of Python behind a call, however deep in a library it was made."""

from __future__ import annotations

import csv
import importlib.metadata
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
    """`main` is the file name that the code was compiled under, and `title` what to call it.

    `package` is the file or folder of a module that counts as the user's even if it is installed.
    """

    def __init__(self, main: str, title: str, namespace: dict[str, Any], package: str = "") -> None:
        self._main, self._title, self.namespace = main, title, namespace
        self._package = package
        self._home = os.path.dirname(package or main) or os.getcwd()
        self._is_library: dict[str, bool] = {}
        self._installed: dict[str, set[str]] = {}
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

    def variables(self) -> Iterator[tuple[str, Any]]:
        """The names and values that the user's code can see now, innermost first."""
        for frame, _ in self._stack():
            yield from list(frame.f_locals.items())
        yield from list(self.namespace.items())

    def _stack(self) -> Iterator[tuple[FrameType, int]]:
        return self._own(traceback.walk_stack(sys._getframe()))

    def _own(self, places: Iterable[tuple[FrameType, int]]) -> Iterator[tuple[FrameType, int]]:
        for frame, line in places:
            file = frame.f_code.co_filename
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if file not in self._is_library:
                self._is_library[file] = package in _PACKAGES or self._is_installed(file)
            if frame.f_globals is self.namespace or not self._is_library[file]:
                yield frame, line

    def _is_installed(self, file: str) -> bool:
        if self._package and (file + os.sep).startswith(self._package + os.sep):
            return False
        if file.startswith(self._libraries):
            return True
        # `pip install --target` puts packages anywhere, even beside the user's own modules.
        path = os.path.abspath(file)
        folders = (os.path.abspath(folder) for folder in sys.path)
        return any(path in self._files_in(f) for f in folders if path.startswith(f + os.sep))

    def _files_in(self, folder: str) -> set[str]:
        """The files that an installer has put into a folder."""
        if folder not in self._installed:
            # Only an installer writes a RECORD. A checkout's own .egg-info has none.
            packages = importlib.metadata.distributions(path=[folder])
            rows = (csv.reader((each.read_text("RECORD") or "").splitlines()) for each in packages)
            names = (row[0] for record in rows for row in record if row)
            self._installed[folder] = {os.path.normpath(os.path.join(folder, n)) for n in names}
        return self._installed[folder]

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
