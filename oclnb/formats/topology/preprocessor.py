"""The preprocessor of GROMACS topologies: includes, defines, conditionals and continued lines.

It looks like C's, but is not: to grompp a directive's name runs to the first space, and the name
after #ifdef or #undef runs to the end of the line, comment and all. Where that matters, this does
as grompp does and leaves a note. A directive that grompp refuses is read as it was meant.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from oclnb import display
from oclnb.formats.gmx import gmx_programs
from oclnb.formats.scanning import Notes
from oclnb.formats.text import Line, quoted, read_lines
from oclnb.formats.topology.macros import Macros

MAX_TOPOLOGY_BYTES = 256_000_000  # of all files together, counted each time one is included
MAX_INCLUDES = 10_000
MAX_DEPTH = 64

_DIRECTIVE = re.compile(r"\s*#\s*(\w*)(\s*)(.*)")
_BRANCHES = ("ifdef", "ifndef", "else", "endif")


def library_folders() -> list[Path]:
    """Where force fields live: GMXLIB, then GMXDATA, then beside any gmx that is found."""
    folders = [Path(name) for name in os.environ.get("GMXLIB", "").split(os.pathsep) if name]
    if data := os.environ.get("GMXDATA"):
        older = Path(data, "gromacs", "top")
        folders.append(older if os.path.isdir(older) else Path(data, "top"))
    for program in gmx_programs():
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

    def __init__(
        self, defines: Mapping[str, str], include_dirs: Iterable[Path], notes: Notes
    ) -> None:
        self.folders = [*include_dirs, *library_folders()]
        self._macros, self._notes = Macros(defines, notes), notes
        self._open: list[Path] = []
        self._bytes = self._includes = 0
        self._follow_grompp = True  # until a directive comes that grompp would refuse

    def lines(self, path: Path) -> Iterator[Line]:
        """Yield each line that has content, without its comment and with defines replaced."""
        pieces: list[Line] = []
        for line in map(self._macros.expand, self._active_lines(path, None)):
            if line.text.rstrip().endswith("\\"):
                pieces.append(line._replace(text=line.text.removesuffix("\\")))
                continue
            if pieces:
                line, pieces = self._joined([*pieces, line]), []
            if text := line.text.partition(";")[0].strip():
                yield Line(text, line.path, line.number)
        if pieces and (text := self._joined(pieces).text.partition(";")[0].strip()):
            yield pieces[0]._replace(text=text)

    def _joined(self, pieces: list[Line]) -> Line:
        """As in grompp, a backslash continues the line even at the end of a comment."""
        in_comment = False
        for piece in pieces:
            if in_comment and piece.text.partition(";")[0].strip():
                self._notes.add(piece, "grompp skips this line: the comment above ends with '\\'.")
            in_comment |= ";" in piece.text
        return pieces[0]._replace(text=" ".join(piece.text for piece in pieces))

    def _active_lines(self, path: Path, origin: Line | None) -> Iterator[Line]:
        texts = list(read_lines(path, MAX_TOPOLOGY_BYTES))
        self._bytes += sum(map(len, texts)) + len(texts)
        if origin and self._bytes > MAX_TOPOLOGY_BYTES:
            limit = display.format_bytes(MAX_TOPOLOGY_BYTES)
            raise origin.error(f"with this file the topology passes the limit of {limit}")
        self._open.append(path.resolve())
        conditionals: list[_Conditional] = []
        active = True
        for number, text in enumerate(texts, 1):
            line = Line(text, path, number)
            directive = _DIRECTIVE.match(text) if "#" in text else None
            if directive is None:
                if active:
                    yield line
                continue
            name, rest = directive[1].lower(), directive[3].strip()
            if directive[1] != name or (rest and not directive[2]) or name in ("if", "elif"):
                if active:
                    self._follow_grompp = False
                elif self._follow_grompp:
                    if name in (*_BRANCHES, "if", "elif"):
                        self._notes.add(line, f"grompp skips {quoted(text)} as no directive.")
                    continue
            if name in (*_BRANCHES, "if", "elif"):
                self._branch(name, rest, line, conditionals)
                active = all(conditional.taken for conditional in conditionals)
            elif active and name == "include":
                yield from self._active_lines(self._find(rest, line), line)
            elif active:
                self._obey(name, rest, line)
        for conditional in conditionals:
            message = "this conditional has no #endif. As in grompp, it ends with its file."
            self._notes.add(conditional.opening, message)
        self._open.pop()

    def _branch(self, name: str, rest: str, line: Line, stack: list[_Conditional]) -> None:
        if name in ("if", "elif"):
            raise line.refusal(f"GROMACS topologies have no #{name}; use #ifdef or #ifndef")
        if name in ("ifdef", "ifndef"):
            if len(stack) >= MAX_DEPTH:
                raise line.error(f"conditionals are nested more than {MAX_DEPTH} deep")
            matters = all(conditional.taken for conditional in stack)
            is_defined = matters and self._macro_named(name, rest, line) in self._macros
            stack.append(_Conditional(line, is_defined == (name == "ifdef")))
        elif not stack:
            raise line.error(f"#{name} has no #ifdef or #ifndef before it")
        elif name == "endif":
            stack.pop()
        else:
            if stack[-1].in_else:
                message = "this conditional already has an #else. As in grompp, each reverses it."
                self._notes.add(line, message)
            stack[-1].taken, stack[-1].in_else = not stack[-1].taken, True

    def _macro_named(self, directive: str, rest: str, line: Line) -> str:
        """The name after #ifdef, #ifndef or #undef."""
        if not rest:
            raise line.error(f"#{directive} needs a name")
        meant = re.split(r"[\s;]|/[*/]", rest)[0]
        if rest not in self._macros and meant != rest:
            self._notes.add(
                line,
                f"grompp takes all of {quoted(rest)} as the name, so this #{directive} never sees "
                f"that {meant} is defined. Move the comment to a line of its own.",
            )
        return rest

    def _obey(self, name: str, rest: str, line: Line) -> None:
        if name == "error":
            raise line.error(f"#error {rest}")
        if name == "undef":
            self._macros.undefine(self._macro_named(name, rest, line))
        elif name != "define":
            raise line.error(f"{quoted(line.text)} is no directive. Comments start with ';'.")
        elif not rest:
            raise line.error("#define needs a name")
        else:
            macro, *value = rest.split(None, 1)
            if ";" in macro:
                self._notes.add(line, f"grompp takes all of {quoted(macro)} as the name.")
            self._macros.define(macro, "".join(value))

    def _find(self, argument: str, line: Line) -> Path:
        named = re.match(r'["<]([^"<>]+)', argument)  # grompp does not ask for the closing quote
        if not named:
            raise line.error('#include needs a file name in quotes, as in #include "spc.itp"')
        name = named[1].replace("\\", "/")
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
