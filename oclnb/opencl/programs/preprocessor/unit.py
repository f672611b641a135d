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
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from oclnb.opencl.programs.messages import Message
from oclnb.opencl.programs.preprocessor.branches import Branches, Group
from oclnb.opencl.programs.preprocessor.conditions import evaluate
from oclnb.opencl.programs.preprocessor.defines import literal
from oclnb.opencl.programs.preprocessor.directives import (
    CONDITIONALS,
    HEADER,
    Directive,
    ParsedFile,
    parse_file,
)
from oclnb.opencl.programs.preprocessor.macros import (
    UNDEFINED,
    ExpansionError,
    Macro,
    MacroTable,
    parse_macro,
)
from oclnb.opencl.programs.request import BuildRequest
from oclnb.opencl.programs.slips import advice_on_directive
from oclnb.opencl.programs.sources import SourceTree

DEFINES_FILE = "<defines>"
MAX_DEPTH = 64
MAX_LINES = 1_000_000
MAX_INCLUDES = 10_000

HAS_INCLUDE = re.compile(rf"__has_include\s*\(\s*({HEADER.pattern})\s*\)")
_SURPRISE = "this #include depends on a macro of the driver; pass that macro as a define too"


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
    replaced: set[str] = field(default_factory=set, repr=False)

    def locate(self, line: int) -> tuple[str, int]:
        """The file and line behind a line of `text`, for tools that ignore `#line`."""
        index = max(bisect.bisect_right(self.marks, line, key=lambda mark: mark[0]) - 1, 0)
        start, file, first = self.marks[index]
        return file, max(first + line - start, 1)


_latest: deque[tuple[object, SourceTree, Unit]] = deque(maxlen=16)


def assemble(
    request: BuildRequest,
    *,
    predefined: Mapping[str, str | None] | None = None,
    tree: SourceTree | None = None,
) -> Unit:
    """`predefined` says what to assume of the compiler's own macros; None is undefined.

    The latest units are given again while their files are as they were, so never change one.
    """
    tree, predefined = tree or request.tree(), predefined or {}
    defines = sorted(request.all_defines.items())
    prelude = "".join(f"#define {name} {literal(value)}\n" for name, value in defines)
    given = frozenset(request.defines)
    key = request.main_file, prelude, given, tuple(predefined.items()), tuple(tree.folders)
    for known_key, known_tree, unit in reversed(_latest.copy()):
        if known_key == key and tree.agrees_with(known_tree):
            return unit
    macros = MacroTable()
    for name, body in predefined.items():
        macros[name] = UNDEFINED if body is None else frozenset([Macro(name, None, body)])
    unit = _Assembler(tree, macros, given).run(prelude, request.main_file)
    if not unit.problems:
        _latest.append((key, tree, unit))
    return unit


class _TooLarge(Exception):
    pass


class _OpenIf(NamedTuple):
    group: Group
    line: int
    marks_before: int


class _Assembler:
    def __init__(self, tree: SourceTree, macros: MacroTable, given: frozenset[str]) -> None:
        self._tree = tree
        self._given = set(given)
        self._at = Branches(macros)
        self._unit = Unit()
        self._out: list[str] = []
        self._stack: list[str] = []
        self._includes = 0

    def run(self, prelude: str, main_file: str) -> Unit:
        try:
            self._walk(DEFINES_FILE, parse_file(prelude))
            self._paste(main_file)
        except _TooLarge:
            self._unit.problems = self._unit.problems[-1:]
        self._unit.text = "\n".join(self._out) + "\n"
        self._unit.macros = self._at.macros
        return self._unit

    def _paste(self, file: str) -> None:
        text = self._unit.files[file] = self._tree.text(file)
        parsed = parse_file(text)
        if parsed.guard:  # However reserved its name looks, a guard is not the compiler's.
            self._at.macros.setdefault(parsed.guard, UNDEFINED)
        self._stack.append(file)
        if any(map(_is_pragma_once, parsed.directives)):
            self._walk_once(file, parsed)
        else:
            self._walk(file, parsed)
        self._stack.pop()

    def _walk_once(self, file: str, parsed: ParsedFile) -> None:
        guard = f"OCLNB_ONCE_{_digest(file)}"
        self._out += [f"#ifndef {guard}", f"#define {guard}"]
        group = self._at.open()
        self._at.enter(group, _negate(self._at.macros.is_defined(guard)))
        if self._at.live:
            self._at.macros.define(Macro(guard, None, ""))
            self._walk(file, parsed)
        self._at.close(group)
        self._out.append("#endif")

    def _walk(self, file: str, parsed: ParsedFile) -> None:
        if parsed.unclosed_comment:
            self._problem(file, parsed.unclosed_comment, "this comment is never closed")
        ifs: list[_OpenIf] = []
        self._mark(file, 1)
        done = 0
        for directive in parsed.directives:
            self._out += parsed.lines[done : directive.first - 1]
            self._note(file, done + 1, directive.first - 1, self._at)
            lines = parsed.lines[directive.first - 1 : directive.last]
            if directive.name in CONDITIONALS:
                self._conditional(file, directive, lines, ifs)
            else:
                self._statement(file, directive, lines)
            done = directive.last
        self._out += [*parsed.lines[done:], ""]
        self._note(file, done + 1, len(parsed.lines), self._at)
        for unclosed in reversed(ifs):
            self._problem(file, unclosed.line, "this #if has no #endif")
            self._at.close(unclosed.group)

    def _conditional(
        self, file: str, directive: Directive, lines: Sequence[str], ifs: list[_OpenIf]
    ) -> None:
        name = directive.name
        test = HAS_INCLUDE.sub(
            lambda m: "1" if self._tree.find(m[1], file) else "0", directive.rest
        )
        self._out += (
            lines if test == directive.rest else [f"#{name} {test}"] + [""] * len(lines[1:])
        )
        if name.startswith("if"):
            ifs.append(_OpenIf(self._at.open(), directive.first, len(self._unit.marks)))
        if not ifs:
            self._problem(file, directive.first, f"#{name} without #if")
            return
        group, _, marks_before = ifs.pop() if name == "endif" else ifs[-1]
        self._note(file, directive.first, directive.last, group)
        if name == "endif":
            self._at.close(group)
        else:
            self._at.enter(group, _condition(name, test, group))
        # The compiler does not read the marks in a branch that it skips.
        if len(self._unit.marks) > marks_before:
            self._mark(file, directive.last + 1)

    def _statement(self, file: str, directive: Directive, lines: Sequence[str]) -> None:
        self._note(file, directive.first, directive.last, self._at)
        if directive.name == "include":
            self._include(file, directive)
            self._mark(file, directive.last + 1)
            return
        left_out = _is_pragma_once(directive) or self._is_replaced(file, directive)
        self._out += [""] * len(lines) if left_out else lines
        if left_out or not self._at.live:
            return
        if directive.name == "undef":
            self._given.discard(directive.rest)
            self._at.macros[directive.rest] = UNDEFINED
        elif directive.name == "define" and (macro := parse_macro(directive.rest)):
            self._at.macros.define(macro)
            if HEADER.fullmatch(macro.body):  # `#if` cannot compare strings; see _include_one_of.
                choice = f"OCLNB_CHOICE_{macro.name}"
                self._out += [f"#undef {choice}", f"#define {choice} 0x{_digest(macro.body)}"]
                self._mark(file, directive.last + 1)

    def _is_replaced(self, file: str, directive: Directive) -> bool:
        """Whether a given define takes the place of this `#define NAME value` of the source."""
        if directive.name != "define" or file == DEFINES_FILE or not self._at.live:
            return False
        macro = parse_macro(directive.rest)
        if not (macro and macro.body and macro.parameters is None and macro.name in self._given):
            return False
        self._unit.replaced.add(macro.name)
        return True

    def _include(self, file: str, directive: Directive) -> None:
        if not self._at.live:
            self._refuse(file, directive, _SURPRISE)
            return
        if written := HEADER.match(directive.rest):
            self._include_header(file, directive, written[0])
            return
        try:
            header = "".join(self._at.macros.expand(directive.rest))
        except ExpansionError:
            header = ""
        choices = sorted({macro.body for macro in self._at.macros.meanings(header) if macro})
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
        group = self._at.open()
        self._out.append("#if 0")
        for header in headers:
            self._out.append(f"#elif defined {name} && OCLNB_CHOICE_{name} == 0x{_digest(header)}")
            self._at.enter(group, None)
            self._include_header(file, directive, header)
        self._out.append("#else")
        self._at.enter(group, False)
        self._refuse(file, directive, f"#include {name} does not name a file")
        self._at.close(group)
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
        if self._at.certain:
            self._problem(file, directive.first, reason)
        self._mark(file, directive.first)
        self._out.append("#error " + _c_string(reason.replace('"', "'")))

    def _problem(self, file: str, line: int, reason: str) -> None:
        advice = advice_on_directive(self._unit.files.get(file, ""), line)
        words = f"{reason}. {advice}" if advice else reason
        self._unit.problems.append(Message("error", words, file, line))

    def _mark(self, file: str, line: int) -> None:
        self._out.append(f"#line {line} {_c_string(file)}")
        self._unit.marks.append((len(self._out) + 1, file, line))

    def _note(self, file: str, first: int, last: int, state: Branches | Group) -> None:
        if state.live:
            self._unit.live[file].update(range(first, last + 1))
        if state.certain:
            self._unit.certain[file].update(range(first, last + 1))


def _condition(name: str, test: str, group: Group) -> bool | None:
    if name == "else" or group.decided or not group.live:
        return True
    if name in ("if", "elif"):
        return evaluate(test, group.macros)
    defined = group.macros.is_defined(next(iter(test.split()), ""))
    return defined if name == "ifdef" else _negate(defined)


def _negate(value: bool | None) -> bool | None:
    return None if value is None else not value


def _is_pragma_once(directive: Directive) -> bool:
    return directive.name == "pragma" and directive.rest == "once"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def _c_string(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return '"' + escaped.replace("??", "?\\?") + '"'
