"""Names the function behind a call, with binutils, as far as the program's symbols allow."""

from __future__ import annotations

import linecache
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_TIME_LIMIT_S = 60
# OpenCL's C++ bindings and the standard library are never the caller that anyone looks for.
_WRAPPER = re.compile(r"(cl|std|boost::compute)::|cl(Create|Enqueue|SVM)[A-Z]")
_SYMBOL = re.compile(r"^([0-9a-f]+) ([0-9a-f]+) [tTwWi] (.*)$", re.MULTILINE)


class StackFrame(NamedTuple):
    function: str
    file: str = ""
    line: int = 0


class Sites:
    """Gives each chain of callers a key while the program runs, and its name afterwards."""

    def __init__(self) -> None:
        self._sites: dict[str, tuple[str, int]] = {}
        self._chains: dict[str, Sequence[str]] = {}
        self._functions: dict[str, str] = {}

    def site(self, library: bytes, offset: int) -> str:
        key = f"{os.fsdecode(library)}+{offset:#x}"
        self._sites[key] = os.fsdecode(library), offset
        return key

    def function(self, site: str) -> str:
        """The name of the function that starts at a site."""
        if site not in self._functions:
            library, offset = self._sites[site]
            self._functions[site] = _frames(library, [offset])[offset][-1].function
        return self._functions[site]

    def place(self, chain: Sequence[str]) -> str:
        """The key of some sites, innermost first."""
        key = "\n".join(["", *chain])
        self._chains[key] = chain
        return key

    def named(self) -> tuple[dict[str, str | None], dict[str, str]]:
        """Each key's name, such as "main, prog.c:12", and the source line behind each name."""
        offsets = defaultdict(list)
        for library, offset in self._sites.values():
            offsets[library].append(offset)
        frames = {library: _frames(library, wanted) for library, wanted in offsets.items()}
        names: dict[str, str | None] = {}
        code = {}
        for key, chain in self._chains.items():
            sites = map(self._sites.__getitem__, chain)
            stack = [frame for library, offset in sites for frame in frames[library][offset]]
            own = (frame for frame in stack if not _WRAPPER.match(frame.function))
            if (frame := next(own, stack[-1] if stack else None)) is not None:
                place = f", {os.path.basename(frame.file)}:{frame.line}" if frame.line else ""
                name = names[key] = frame.function + place
                code[name] = linecache.getline(frame.file, frame.line).strip()[:200]
        return names, code


def _frames(library: str, offsets: Sequence[int]) -> dict[int, list[StackFrame]]:
    """For each offset, its function and then those that it was inlined into."""
    found: dict[int, list[StackFrame]] = defaultdict(list)
    questions = "".join(f"{offset:#x}\n" for offset in offsets)
    answers = _output(["addr2line", "-a", "-f", "-i", "-C", "-e", library], questions)
    for address, rest in re.findall(r"^0x([0-9a-f]+)\n((?:(?!0x).*\n)*)", answers, re.MULTILINE):
        for function, file, line in re.findall(r"(.*)\n(.*):(\d+|\?).*\n", rest):
            if line not in ("?", "0") and function != "??":
                found[int(address, 16)].append(StackFrame(_short(function), file, int(line)))
    # Without line numbers, addr2line takes any symbol before an address for its function.
    if missing := [offset for offset in offsets if offset not in found]:
        functions = list(_functions(library))
        for offset in missing:
            names = (name for start, end, name in functions if start <= offset < end)
            name = next(names, f"{os.path.basename(library)}+{offset:#x}")
            found[offset].append(StackFrame(_short(name)))
    return found


def _functions(library: str) -> Iterable[tuple[int, int, str]]:
    command = ["nm", "--defined-only", "-S", "-C", "-p"]
    table = _output([*command, library]) or _output([*command, "-D", library])
    for start, size, name in _SYMBOL.findall(table):
        yield int(start, 16), int(start, 16) + int(size, 16), name


def _short(name: str) -> str:
    """`void ns::copy<float>(float*, int) const` -> `ns::copy`."""
    name = name.replace("(anonymous namespace)::", "").replace("operator()", "operator_call")
    count = 1
    while count:
        name, count = re.subn(r"<[^<>]*>|\([^()]*\)|\[[^\[\]]*\]", "", name)
    words = re.sub(r" const\b| &+", "", name).partition("@")[0].split() or [name]
    return words[-1].replace("operator_call", "operator()")


def _output(command: list[str], questions: str = "") -> str:
    try:
        return subprocess.run(
            command,
            input=questions,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIME_LIMIT_S,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):  # The places then stay as offsets.
        return ""
