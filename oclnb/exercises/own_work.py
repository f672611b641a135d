"""An answer is one file of the student's own: it may not borrow the solution, or a classmate's."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import pyopencl

from oclnb.exercises.verdicts import Mistake
from oclnb.opencl import BuildRequest
from oclnb.opencl.programs.preprocessor.directives import parse_file
from oclnb.opencl.programs.preprocessor.unit import assemble
from oclnb.opencl.programs.sources import absolute, kernel_roots

_ONE_FILE = "An answer is one file, and must hold all of your code itself."
# Spellings of an include that oclnb leaves to the driver, and so cannot follow.
_OTHER_DIRECTIVES = ("import", "include_next", "embed", "__include_macros")
_OTHER_HASHES = re.compile(r"%:|\?\?[=/]")


def require_own_kernel(answer: BuildRequest, starter: Callable[[], str]) -> None:
    """Raise `Mistake` if the answer includes a file, but for the starter's and for libraries."""
    unit = assemble(answer)
    for file in unit.files:
        if file == answer.main_file or _is_library(Path(file)):
            continue
        if file not in assemble(answer.replace(source=starter())).files:
            raise Mistake("not your own", f"Your code includes `{Path(file).name}`. {_ONE_FILE}")
    spliced = parse_file(re.sub(r"\\[ \t]*\n", "", unit.files[answer.main_file]))
    code = "\n".join([*spliced.code, *(each.rest for each in spliced.directives)])
    has_other = any(each.name in _OTHER_DIRECTIVES for each in spliced.directives)
    if has_other or _OTHER_HASHES.search(re.sub(r'"[^"\n]*"', "", code)):
        advice = f"Your code has a directive that may bring in another file. {_ONE_FILE}"
        raise Mistake("not your own", advice)


def _is_library(file: Path) -> bool:
    shipped = absolute(kernel_roots()[-1])
    if file.is_relative_to(shipped):
        return not file.is_relative_to(shipped / "exercises")
    return file.is_relative_to(absolute(os.path.dirname(pyopencl.__file__)))


@contextlib.contextmanager
def requiring_own_function(function: str, own: CodeType) -> Iterator[None]:
    """In a worker: raise `Mistake` if other code than `own` defines `function` meanwhile.

    An import, `exec` and `runpy` all end in the same audit event, whatever the file is called.
    """

    def watch(code: object) -> None:
        inner = code.co_consts if isinstance(code, CodeType) and code is not own else ()
        if any(isinstance(each, CodeType) and each.co_name == function for each in inner):
            advice = f"Your code takes `{function}` from somewhere else. {_ONE_FILE}"
            raise Mistake("not your own", advice)

    watches = _watches_of_exec()
    watches.append(watch)
    try:
        yield
    finally:
        watches.remove(watch)


@functools.cache
def _watches_of_exec() -> list[Callable[[object], None]]:
    """Each of these gets all code that is about to run. An audit hook cannot be taken away."""
    watches: list[Callable[[object], None]] = []

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            for watch in watches:
                watch(arguments[0])

    sys.addaudithook(hook)
    return watches
