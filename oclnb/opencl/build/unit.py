"""A source with its includes and defines written out as one self-contained text.

Drivers disagree on how `-I` and `-D` are quoted, and some cache builds by the main file's text
alone. So they get neither: defines become `#define` lines, includes are pasted in, and `#line`
marks keep the real places. Every `#if` stays for the compiler to decide. We follow conditions only
to know which includes matter, and assume nothing about macros that a compiler may predefine.
"""

from __future__ import annotations

import bisect
import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from oclnb.opencl.build.conditions import evaluate
from oclnb.opencl.build.defines import literal
from oclnb.opencl.build.directives import Directive, ParsedFile, parse_file
from oclnb.opencl.build.macros import UNDEFINED, ExpansionError, Macro, MacroTable, parse_macro
from oclnb.opencl.build.messages import Message
from oclnb.opencl.build.request import BuildRequest
from oclnb.opencl.build.sources import SourceTree

DEFINES_FILE = "<defines>"
MAX_DEPTH = 64
MAX_LINES = 1_000_000
MAX_INCLUDES = 10_000

HEADER = re.compile(r'"[^"]+"|<[^>]+>')
HAS_INCLUDE = re.compile(rf"__has_include\s*\(\s*({HEADER.pattern})\s*\)")


@dataclass
class Unit:
    """`text` is what the driver compiles. `problems` are faults that make compiling pointless."""

    text: str = field(default="", repr=False)
    files: dict[str, str] = field(default_factory=dict, repr=False)
    problems: list[Message] = field(default_factory=list)
    macros: MacroTable = field(default_factory=MacroTable, repr=False)
    # Per file: lines that the compiler may see, and lines that it is sure to see.
    live: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set), repr=False)
    certain: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set), repr=False)
    marks: list[tuple[int, str, int]] = field(default_factory=list, repr=False)

    def locate(self, line: int) -> tuple[str, int]:
        """The file and line behind a line of `text`, for tools that ignore `#line`."""
        index = max(bisect.bisect_right(self.marks, line, key=lambda mark: mark[0]) - 1, 0)
        start, file, first = self.marks[index]
        return file, max(first + line - start, 1)


def assemble(
    request: BuildRequest,
    *,
    predefined: Mapping[str, str | None] | None = None,
    tree: SourceTree | None = None,
) -> Unit:
    """`predefined` says what to assume of the compiler's own macros; None is undefined."""
    assembler = _Assembler(tree or request.tree())
    for name, body in (predefined or {}).items():
        assembler.macros[name] = UNDEFINED if body is None else frozenset([Macro(name, None, body)])
    defines = sorted(request.all_defines.items())
    return assembler.run(
        "".join(f"#define {name} {literal(value)}\n" for name, value in defines), request.main_file
    )


class _TooLarge(Exception):
    pass


@dataclass
class _Group:
    """An open `#if`. `outcomes` holds the macros after each branch that may have been taken."""

    line: int
    live: bool
    certain: bool
    macros: MacroTable
    marks: int
    decided: bool = False
    outcomes: list[MacroTable] = field(default_factory=list)


class _Assembler:
    def __init__(self, tree: SourceTree) -> None:
        self.macros = MacroTable()
        self._tree = tree
        self._unit = Unit()
        self._out: list[str] = []
        self._stack: list[str] = []
        self._includes = 0
        self._live = self._certain = True

    def run(self, defines: str, main_file: str) -> Unit:
        try:
            self._walk(DEFINES_FILE, parse_file(defines))
            self._paste(main_file)
        except _TooLarge:
            self._unit.problems = self._unit.problems[-1:]
        self._unit.text = "\n".join(self._out) + "\n"
        self._unit.macros = self.macros
        return self._unit

    def _paste(self, file: str) -> None:
        text = self._unit.files[file] = self._tree.text(file)
        parsed = parse_file(text)
        self._stack.append(file)
        if any(_is_pragma_once(directive) for directive in parsed.directives):
            guard = f"OCLNB_ONCE_{_digest(file)}"
            self._out += [f"#ifndef {guard}", f"#define {guard}"]
            group = self._open(0)
            self._branch(group, _negate(self.macros.is_defined(guard)))
            if self._live:
                self.macros.define(Macro(guard, None, ""))
                self._walk(file, parsed)
            self._close(group)
            self._out.append("#endif")
        else:
            self._walk(file, parsed)
        self._stack.pop()

    def _walk(self, file: str, parsed: ParsedFile) -> None:
        if parsed.unclosed_comment:
            self._problem(file, parsed.unclosed_comment, "this comment is never closed")
        groups: list[_Group] = []
        self._mark(file, 1)
        done = 0
        for directive in parsed.directives:
            self._out += parsed.lines[done : directive.first - 1]
            self._note(file, done + 1, directive.first - 1)
            self._directive(file, parsed, directive, groups)
            done = directive.last
        self._out += [*parsed.lines[done:], ""]
        self._note(file, done + 1, len(parsed.lines))
        for group in reversed(groups):
            self._problem(file, group.line, "this #if has no #endif")
            self._close(group)

    def _directive(
        self, file: str, parsed: ParsedFile, directive: Directive, groups: list[_Group]
    ) -> None:
        name, rest = directive.name, directive.rest
        lines = list(parsed.lines[directive.first - 1 : directive.last])
        if name in ("if", "elif") and "__has_include" in rest:
            rest = HAS_INCLUDE.sub(lambda m: "1" if self._tree.find(m[1], file) else "0", rest)
            lines = [f"#{name} {rest}"] + [""] * (len(lines) - 1)
        if name in ("if", "ifdef", "ifndef"):
            groups.append(self._open(directive.first))
        if name in ("if", "ifdef", "ifndef", "elif", "else", "endif"):
            self._out += lines
            self._conditional(file, directive, rest, groups)
            return
        self._note(file, directive.first, directive.last)
        if name == "include":
            self._include(file, directive)
            self._mark(file, directive.last + 1)
            return
        self._out += [""] * len(lines) if _is_pragma_once(directive) else lines
        if self._live and name == "undef":
            self.macros[rest] = UNDEFINED
        elif self._live and name == "define" and (macro := parse_macro(rest)):
            self.macros.define(macro)
            if not self._certain and HEADER.fullmatch(macro.body):
                choice = f"OCLNB_CHOICE_{macro.name}"
                self._out += [f"#undef {choice}", f"#define {choice} 0x{_digest(macro.body)}"]
                self._mark(file, directive.last + 1)

    def _conditional(
        self, file: str, directive: Directive, test: str, groups: list[_Group]
    ) -> None:
        name = directive.name
        if not groups:
            self._problem(file, directive.first, f"#{name} without #if")
            return
        group = groups[-1]
        self._note(file, directive.first, directive.last, group)
        if name == "endif":
            self._close(groups.pop())
        elif not group.live or group.decided or name == "else":
            self._branch(group, True, first=name.startswith("if"))
        elif name in ("if", "elif"):
            self._branch(group, evaluate(test, group.macros), first=name == "if")
        else:
            defined = group.macros.is_defined(next(iter(test.split()), ""))
            self._branch(group, defined if name == "ifdef" else _negate(defined))
        # The compiler does not read the marks in a branch that it skips.
        if not name.startswith("if") and len(self._unit.marks) > group.marks:
            self._mark(file, directive.last + 1)

    def _open(self, line: int) -> _Group:
        return _Group(line, self._live, self._certain, self.macros, len(self._unit.marks))

    def _branch(self, group: _Group, taken: bool | None, *, first: bool = True) -> None:
        if self._live and not first:
            group.outcomes.append(self.macros)
        self._live = group.live and not group.decided and taken is not False
        sure = self._live and taken is True and not group.outcomes
        self._certain = group.certain and sure
        self.macros = MacroTable(group.macros) if self._live and not sure else group.macros
        group.decided |= taken is True

    def _close(self, group: _Group) -> None:
        outcomes = group.outcomes + [self.macros] * self._live
        if not group.decided or not outcomes:
            outcomes.append(group.macros)
        self.macros = outcomes[0] if len(outcomes) == 1 else MacroTable.merged(outcomes)
        self._live, self._certain = group.live, group.certain

    def _include(self, file: str, directive: Directive) -> None:
        if not self._live:
            self._refuse(file, directive, "an #include depends on a macro that oclnb cannot see")
            return
        try:
            literal_name = HEADER.match(directive.rest)
            header = (
                literal_name[0] if literal_name else "".join(self.macros.expand(directive.rest))
            )
        except ExpansionError:
            header = ""
        choices = sorted({macro.body for macro in self.macros.meanings(header) if macro})
        if HEADER.fullmatch(header):
            self._include_header(file, directive, header)
        elif choices and all(map(HEADER.fullmatch, choices)):
            self._include_one_of(file, directive, header, choices)
        else:
            self._refuse(file, directive, f"#include {directive.rest} does not name a file")

    def _include_one_of(
        self, file: str, directive: Directive, name: str, headers: list[str]
    ) -> None:
        """An include through a macro whose value the compiler will choose."""
        group = self._open(directive.first)
        # A header named outside all doubtful branches has left no choice mark, so it comes last.
        marked = "\n".join(self._out)
        headers.sort(key=lambda header: f"_{name} 0x{_digest(header)}" not in marked)
        for index, header in enumerate(headers):
            test = f"OCLNB_CHOICE_{name} == 0x{_digest(header)}"
            last = index == len(headers) - 1
            self._out.append(f"#{'elif' if index else 'if'} {f'defined {name}' if last else test}")
            self._branch(group, None, first=not index)
            self._include_header(file, directive, header)
        self._close(group)
        self._out.append("#endif")

    def _include_header(self, file: str, directive: Directive, header: str) -> None:
        found = self._tree.find(header, file)
        self._includes += 1
        if found is None:
            folders = ", ".join(self._tree.search_path(header, file))
            self._refuse(file, directive, f"cannot find {header}; looked in {folders}")
        elif len(self._stack) >= MAX_DEPTH:
            cycle = " -> ".join([*dict.fromkeys(self._stack), found])
            self._problem(file, directive.first, f"includes nest without end: {cycle}")
            raise _TooLarge
        elif len(self._out) > MAX_LINES or self._includes > MAX_INCLUDES:
            limits = f"{MAX_LINES:,} lines or {MAX_INCLUDES:,} includes"
            self._problem(file, directive.first, f"the source is over the limit of {limits}")
            raise _TooLarge
        else:
            self._paste(found)

    def _refuse(self, file: str, directive: Directive, reason: str) -> None:
        """An error now, or from the compiler should it reach this line."""
        if self._certain:
            self._problem(file, directive.first, reason)
        self._mark(file, directive.first)
        self._out.append(f"#error {_c_string(reason.replace(chr(34), chr(39)))}")

    def _problem(self, file: str, line: int, reason: str) -> None:
        self._unit.problems.append(Message("error", reason, file, line))

    def _mark(self, file: str, line: int) -> None:
        self._out.append(f"#line {line} {_c_string(file)}")
        self._unit.marks.append((len(self._out) + 1, file, line))

    def _note(self, file: str, first: int, last: int, group: _Group | None = None) -> None:
        if group.live if group else self._live:
            self._unit.live[file].update(range(first, last + 1))
        if group.certain if group else self._certain:
            self._unit.certain[file].update(range(first, last + 1))


def _negate(value: bool | None) -> bool | None:
    return None if value is None else not value


def _is_pragma_once(directive: Directive) -> bool:
    return directive.name == "pragma" and directive.rest == "once"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def _c_string(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return '"' + escaped.replace("??", "?\\?") + '"'
