"""The preprocessor of GROMACS topologies: includes, defines, conditionals and continued lines."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from oclnb import display
from oclnb.formats.text import Line, quoted, read_text

MAX_TOPOLOGY_BYTES = 256_000_000  # of all files together, counted each time one is included
MAX_INCLUDES = 10_000
MAX_DEPTH = 64
MAX_EXPANSION = 10_000  # characters that defines may add to one line

_DIRECTIVE = re.compile(r"#\s*(\w*)\s*(.*)")
_WORD = re.compile(r"\w+")
_PROGRAMS = ("gmx", "gmx_mpi", "gmx_d", "gmx_mpi_d")


def library_folders() -> list[Path]:
    """Where force fields live: GMXLIB, then GMXDATA, then beside any gmx on the path."""
    folders = [Path(name) for name in os.environ.get("GMXLIB", "").split(os.pathsep) if name]
    if data := os.environ.get("GMXDATA"):
        older = Path(data, "gromacs", "top")
        folders.append(older if os.path.isdir(older) else Path(data, "top"))
    for program in filter(None, map(shutil.which, _PROGRAMS)):
        for place in (Path(program).resolve(), Path(program).absolute()):
            folders.append(place.parent.parent / "share" / "gromacs" / "top")
    return folders


@dataclass
class _Conditional:
    opening: Line
    taken: bool
    in_else: bool = False


class Preprocessor:
    """Turns a topology into the lines that remain, each with its own file and number."""

    def __init__(self, defines: Mapping[str, str], include_dirs: Iterable[Path]) -> None:
        self.defines = dict(defines)
        self._has_values = any(defines.values())  # without any, lines need no search
        self.folders = [*include_dirs, *library_folders()]
        self._open: list[Path] = []
        self._bytes = self._includes = 0

    def lines(self, path: Path) -> Iterator[Line]:
        """Yield each line that has content, without its comment and with defines replaced."""
        pieces: list[Line] = []
        for line in self._active_lines(path, None):
            # As in GROMACS, a backslash continues the line even at the end of a comment.
            if line.text.endswith("\\"):
                pieces.append(line._replace(text=line.text[:-1]))
                continue
            if pieces:
                line, pieces = _joined([*pieces, line]), []
            if (cleaned := self._cleaned(line)).text:
                yield cleaned
        if pieces and (cleaned := self._cleaned(_joined(pieces))).text:
            yield cleaned

    def _cleaned(self, line: Line) -> Line:
        text = line.text.partition(";")[0].strip()
        if self._has_values and not self.defines.keys().isdisjoint(_WORD.findall(text)):
            text = self._expanded(text, line)
        return line if text == line.text else Line(text, line.path, line.number)

    def _active_lines(self, path: Path, origin: Line | None) -> Iterator[Line]:
        text = read_text(path, MAX_TOPOLOGY_BYTES)
        self._bytes += len(text)
        if origin and self._bytes > MAX_TOPOLOGY_BYTES:
            limit = display.format_bytes(MAX_TOPOLOGY_BYTES)
            raise origin.error(f"with this file the topology passes the limit of {limit}")
        self._open.append(path.resolve())
        conditionals: list[_Conditional] = []
        active = True
        for number, raw in enumerate(text.removesuffix("\n").split("\n"), 1):
            line = Line(raw.strip(), path, number)
            directive = _DIRECTIVE.match(line.text) if line.text.startswith("#") else None
            if directive is None:
                if active:
                    yield line
                continue
            name, rest = directive[1].lower(), directive[2].partition(";")[0].strip()
            if name in ("ifdef", "ifndef", "else", "endif", "if", "elif"):
                self._branch(name, rest, line, conditionals)
                active = all(conditional.taken for conditional in conditionals)
            elif active and name == "include":
                yield from self._active_lines(self._find(directive[2], line), line)
            elif active:
                self._obey(name, rest, line)
        if conditionals:
            raise conditionals[-1].opening.error("this conditional has no #endif")
        self._open.pop()

    def _branch(self, name: str, rest: str, line: Line, stack: list[_Conditional]) -> None:
        if name in ("if", "elif"):
            raise line.refusal(f"GROMACS topologies have no #{name}; use #ifdef or #ifndef")
        if name in ("ifdef", "ifndef"):
            if not rest:
                raise line.error(f"#{name} needs a name")
            if len(stack) >= MAX_DEPTH:
                raise line.error(f"conditionals are nested more than {MAX_DEPTH} deep")
            stack.append(_Conditional(line, (rest.split()[0] in self.defines) == (name == "ifdef")))
        elif not stack:
            raise line.error(f"#{name} has no #ifdef or #ifndef before it")
        elif name == "endif":
            stack.pop()
        elif stack[-1].in_else:
            raise line.error("this conditional already has an #else")
        else:
            stack[-1].taken, stack[-1].in_else = not stack[-1].taken, True

    def _obey(self, name: str, rest: str, line: Line) -> None:
        if name == "error":
            raise line.error(f"#error {rest}")
        if name not in ("define", "undef"):
            raise line.error(f"{quoted(line.text)} is no directive. Comments start with ';'.")
        if not rest:
            raise line.error(f"#{name} needs a name")
        macro, *value = rest.split(None, 1)
        if name == "define":
            self.defines[macro] = "".join(value)
            self._has_values |= bool(value)
        else:
            self.defines.pop(macro, None)

    def _find(self, argument: str, line: Line) -> Path:
        named = re.match(r'"([^"]+)"|<([^>]+)>', argument)
        if not named:
            raise line.error('#include needs a file name in quotes, as in #include "spc.itp"')
        name = (named[1] or named[2]).replace("\\", "/")
        folders = list(dict.fromkeys([Path(line.path).parent, *self.folders, self._open[0].parent]))
        path = next((folder / name for folder in folders if os.path.isfile(folder / name)), None)
        if path is None:
            tried = ", ".join(dict.fromkeys(os.path.abspath(folder) for folder in folders))
            raise line.error(
                f"cannot find {name}. Looked in: {tried}. Put it beside the topology, or name the "
                "folder that holds it in GMXLIB or include_dirs. GROMACS's own force fields are "
                "also found through GMXDATA or a gmx on the path."
            )
        self._includes += 1
        if self._includes > MAX_INCLUDES:
            raise line.error(f"more than {MAX_INCLUDES:,} files are included")
        # A file may meet itself once, because an include guard then ends the cycle.
        if self._open.count(real := path.resolve()) > 1:
            cycle = self._open[len(self._open) - 1 - self._open[::-1].index(real) :]
            raise line.error(f"include cycle: {' → '.join(each.name for each in [*cycle, real])}")
        if len(self._open) >= MAX_DEPTH:
            raise line.error(f"includes are nested more than {MAX_DEPTH} deep")
        return path

    def _expanded(self, text: str, line: Line) -> str:
        """Replace whole words. A define with no value is only a switch, and is left alone."""
        limit = len(text) + MAX_EXPANSION
        used: set[str] = set()
        while names := {w for w in _WORD.findall(text) if self.defines.get(w)} - used:
            for name in sorted(names):
                pieces = re.split(rf"\b{name}\b", text)
                if len(text) + (len(pieces) - 1) * len(self.defines[name]) > limit:
                    raise line.error(f"defines add more than {MAX_EXPANSION:,} characters here")
                text = self.defines[name].join(pieces)
            used |= names
        return text


def _joined(pieces: list[Line]) -> Line:
    return pieces[0]._replace(text=" ".join(piece.text for piece in pieces))
