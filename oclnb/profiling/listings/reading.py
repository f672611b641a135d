"""Reads the assembly text of LLVM's back ends, whose `.loc` directives give each source line."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping

from oclnb.emulator.place import Place
from oclnb.errors import InputError
from oclnb.profiling.listings.listing import AssemblyLine

_STRING = r'"((?:[^"\\]|\\.)*)"'
_FILE = re.compile(rf"^\s*\.file\s+(\d+)\s+{_STRING}(?:\s+{_STRING})?", re.MULTILINE)
_LOCATION = re.compile(r"\s*\.loc\s+(\d+)\s+(\d+)")
_FUNCTION = re.compile(
    r"\.type\s+([\w.$]+),[@%]function\n(.*?)^\.Lfunc_end", re.DOTALL | re.MULTILINE
)
# Labels that only the debugger's tables refer to.
_BOOKKEEPING = re.compile(r"(\.L|\$L__)(tmp|func_begin|func_end)\d+:")


def choose_kernel(wanted: str | None, names: Collection[str], title: str) -> str:
    """`wanted`, or the only kernel of the program called `title`."""
    if wanted is None and len(names) == 1:
        return next(iter(names))
    if wanted is None or wanted not in names:
        fault = "needs a kernel's name" if wanted is None else f"has no kernel {wanted!r}"
        raise InputError(f"{title} {fault}; its kernels: {', '.join(sorted(names)) or 'none'}")
    return wanted


def source_file(path: str, files: Iterable[str]) -> str | None:
    """Which of a build's `files` a compiler means. It puts a folder before a text's bare name."""
    path = os.path.abspath(path)
    return next((file for file in files if path == file or path.endswith(os.sep + file)), None)


def functions_in(text: str) -> dict[str, str]:
    """The text of each function of an ELF target, by name."""
    return dict(_FUNCTION.findall(text))


def with_callees(functions: Mapping[str, str], kernel: str) -> str:
    """The text of a kernel, followed by the functions that were not inlined into it."""
    needed = [kernel]
    for name in needed:  # The list grows as callees are found.
        words = set(re.findall(r"[\w$][\w.$]*", functions[name]))
        needed += [other for other in functions if other in words and other not in needed]
    return "\n".join(functions[name] for name in needed)


def read_lines(
    code: str, whole: str, files: Iterable[str], comment: str
) -> tuple[AssemblyLine, ...]:
    """The instructions and labels of `code`, each with its source line.

    Args:
        code: some functions.
        whole: the compiler's whole output, which numbers the files.
        files: the files of the build. Lines of any other, such as a driver's header, get no place.
        comment: a pattern for what starts a comment.
    """
    numbered = {
        number: source_file(os.path.join(*map(_unescaped, parts)), files)
        for number, *parts in _FILE.findall(whole)
    }
    lines, place = [], None
    for row in code.split("\n"):
        text = " ".join(re.split(comment, row)[0].split())
        if location := _LOCATION.match(text):
            file, line = numbered.get(location[1]), int(location[2])
            place = Place(file, line) if file and line else None
        elif text.endswith(":"):
            if not _BOOKKEEPING.fullmatch(text):
                lines.append(AssemblyLine(text))
        elif text and not text.startswith("."):
            lines.append(AssemblyLine(f"    {text}", place))
    return tuple(lines)


def _unescaped(text: str) -> str:
    """An assembler's string holds bytes past ASCII as octal escapes."""
    return os.fsdecode(text.encode().decode("unicode_escape").encode("latin-1"))
