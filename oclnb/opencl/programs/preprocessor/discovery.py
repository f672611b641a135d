"""What a source offers to be tuned, which defines it ignores, and which lines are switched off."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from oclnb import display
from oclnb.errors import InputError
from oclnb.opencl.programs.messages import Message
from oclnb.opencl.programs.preprocessor.defines import DefineValue, literal, macro_name, parse_value
from oclnb.opencl.programs.preprocessor.directives import Directive, ParsedFile, parse_file
from oclnb.opencl.programs.preprocessor.extensions import assemble_for, missing_extensions
from oclnb.opencl.programs.preprocessor.macros import Macro, is_compilers_own, parse_macro, tokenise
from oclnb.opencl.programs.preprocessor.unit import HAS_INCLUDE, Unit, assemble
from oclnb.opencl.programs.request import BuildRequest

if TYPE_CHECKING:
    from oclnb.opencl.hardware.devices import Device

_TESTS = ("if", "elif", "ifdef", "ifndef")
_CHOICES = re.compile(r"(.*?)\s*\[([^\[\]]*,[^\[\]]*)\]\.?")


@dataclass(frozen=True)
class Define:
    """A macro that a build may set.

    Attributes:
        name: the macro's name.
        kind: "bool" (0 or 1), "choice", "int", "float" or "text" for a macro with a default. One
            with no default is a "flag" if the source only asks whether it is defined, and "text" if
            the source also uses its value.
        default: the value that the source gives it, if any.
        choices: the values that its comment lists in square brackets.
        comment: the rest of that comment.
        file, line: where it was found.
    """

    name: str
    kind: str
    default: DefineValue = None
    choices: tuple[DefineValue, ...] = ()
    comment: str = ""
    file: str = field(default="", repr=False, compare=False)
    line: int = field(default=0, repr=False, compare=False)


@dataclass(frozen=True)
class Discovery:
    """What `discover` found.

    Attributes:
        defines: by name; first those with a default, in the order of the source.
        unused: given defines that no file mentions.
        overridden: given defines whose value the source changes, as after an `#undef`.
        problems: what would stop a build, such as a missing header or device extension.
        files: the text of the main file and of all that it can include.
        inactive: per file, the lines that these defines switch off.
        constants: the numbers that the source defines outright, which a given define replaces.
    """

    defines: Mapping[str, Define]
    unused: tuple[str, ...]
    overridden: tuple[str, ...]
    problems: tuple[Message, ...]
    files: Mapping[str, str] = field(repr=False)
    inactive: Mapping[str, frozenset[int]] = field(repr=False)
    constants: Mapping[str, Define] = field(repr=False)

    def _repr_html_(self) -> str:
        rows = [
            (
                define.name,
                "undefined" if define.default is None else literal(define.default),
                ", ".join(map(literal, define.choices)),
                define.comment,
            )
            for define in self.defines.values()
        ]
        unused = display.note(f"Never used: {', '.join(self.unused)}", "warning")
        table = display.html_table(("Define", "Default", "Choices", "Comment"), rows)
        problems = (display.note(problem, "bad") for problem in self.problems)
        return display.join(table, unused if self.unused else "", *problems)


def discover(request: BuildRequest, device: Device | None = None) -> Discovery:
    """Read a source and its includes without building.

    Args:
        request: what would be built.
        device: settles the macros of its extensions and version, which otherwise stay unknown.
    """
    tree = request.tree()
    unit = assemble_for(device, request, tree) if device else assemble(request, tree=tree)
    files = tree.reachable(unit.files)
    parsed = {file: parse_file(text) for file, text in files.items()}
    given = request.all_defines
    defaults: dict[str, Define] = {}
    for define in (d for file in parsed for d in _defaults(file, parsed[file])):
        known = defaults.get(define.name)
        if known is None or (_is_live(define, unit) and not _is_live(known, unit)):
            defaults[define.name] = define
    used = _mentioned(parsed, given)
    redefined = {macro.name for macro in _macros(parsed, unit.certain)}
    undefined = {d.rest for each in parsed.values() for d in each.directives if d.name == "undef"}
    redefined -= unit.replaced - undefined
    constants = (d for file in parsed for d in _constants(file, parsed[file]) if _is_live(d, unit))
    missing = missing_extensions(unit, device.extensions) if device else []
    return Discovery(
        defaults | {d.name: d for d in _tested(parsed, unit) if d.name not in defaults},
        unused=tuple(name for name in given if macro_name(name) not in used),
        overridden=tuple(name for name in given if macro_name(name) in redefined),
        problems=tuple(dict.fromkeys([*unit.problems, *missing])),
        files=files,
        inactive={
            file: frozenset(range(1, len(parsed[file].lines) + 1)) - unit.live[file]
            for file in files
        },
        constants={d.name: d for d in constants if d.name not in {*defaults, *undefined}},
    )


def check_overrides(request: BuildRequest) -> None:
    """Raise `InputError` for an override that no choice of defines could bring into the build."""
    if not request.overrides:
        return
    unit = assemble(request)
    included = request.includable(unit.files)
    unused = [file for file in request.overrides if str(file) not in included]
    if unused and not unit.problems:  # A fault in the source may have hidden some includes.
        headers = ", ".join(sorted({Path(file).name for file in included[1:]})) or "no file"
        raise InputError(
            f"overrides has a text for {unused[0]}, which {request.title} never includes, so it "
            f"would change nothing. The build can include {headers}"
        )


def _is_live(define: Define, unit: Unit) -> bool:
    return define.line in unit.live[define.file]


def _defaults(file: str, parsed: ParsedFile) -> Iterator[Define]:
    """Each `#ifndef X` that is followed by `#define X value`."""
    for test, definition in itertools.pairwise(parsed.directives):
        macro = parse_macro(definition.rest) if definition.name == "define" else None
        if not macro or macro.parameters is not None or not macro.body:
            continue
        if macro.name != test.if_undefined or is_compilers_own(macro.name):
            continue
        if macro.name == parsed.guard:
            continue
        comment = (
            _trailing_comment(parsed, definition)
            or _comment_above(parsed, definition.first)
            or _comment_above(parsed, test.first)
        )
        yield _describe(macro.name, macro.body, comment, file, test.first)


def _constants(file: str, parsed: ParsedFile) -> Iterator[Define]:
    """Each `#define X number`."""
    for directive in parsed.directives:
        macro = parse_macro(directive.rest) if directive.name == "define" else None
        if macro and macro.parameters is None and isinstance(_value(macro.body), int | float):
            comment = _trailing_comment(parsed, directive)
            yield _describe(macro.name, macro.body, comment, file, directive.first)


def _trailing_comment(parsed: ParsedFile, directive: Directive) -> str:
    text = "\n".join(parsed.lines[directive.first - 1 : directive.last])
    match = re.search(r'^(?:"[^"]*"|[^"])*?(/[/*].*)', text, re.DOTALL)
    return _prose(match[1].split("\n")) if match else ""


def _comment_above(parsed: ParsedFile, line: int) -> str:
    top = line
    while top > 1 and top - 1 not in parsed.directive_lines:
        if parsed.code[top - 2].strip() or not parsed.lines[top - 2].strip():
            break
        top -= 1
    return _prose(list(parsed.lines[top - 1 : line - 1]))


def _prose(lines: list[str]) -> str:
    stripped = (re.sub(r"^\s*(/[/*]+[!<]*|\*+(?!/))|\*+/\s*$|\\brief", "", line) for line in lines)
    return " ".join(" ".join(stripped).split())


def _value(text: str) -> DefineValue:
    """A default or choice. `true` and `false` become 1 and 0, as Python's do."""
    return {"true": True, "false": False}.get(text.strip().lower(), parse_value(text))


def _describe(name: str, body: str, comment: str, file: str, line: int) -> Define:
    default = _value(body)
    choices: list[DefineValue] = []
    if match := _CHOICES.fullmatch(comment):
        comment, choices = match[1], [_value(text) for text in match[2].split(",") if text.strip()]
        if default not in choices:
            choices.insert(0, default)
    if isinstance(default, bool) or set(choices) == {0, 1}:
        return Define(name, "bool", bool(default), (False, True), comment, file, line)
    kind = "choice" if choices else {int: "int", float: "float"}.get(type(default), "text")
    return Define(name, kind, default, tuple(dict.fromkeys(choices)), comment, file, line)


def _macros(parsed: Mapping[str, ParsedFile], lines: Mapping[str, set[int]]) -> list[Macro]:
    """What the source itself defines on these lines."""
    return [
        macro
        for file, content in parsed.items()
        for directive in content.directives
        if directive.name == "define" and directive.first in lines[file]
        if (macro := parse_macro(directive.rest))
    ]


def _tested(parsed: Mapping[str, ParsedFile], unit: Unit) -> list[Define]:
    """The macros that conditions ask about, but that the source does not define as it stands."""
    guards = {content.guard for content in parsed.values()}
    macros = _macros(parsed, unit.live)
    internal = {macro.name for macro in macros} | guards | {"defined", "true", "false"}
    bodies = {macro.name: macro.body for macro in macros if macro.parameters is None}
    valued = _used_as_values(parsed)
    found: dict[str, Define] = {}
    for file, content in parsed.items():
        for directive in content.directives:
            if directive.name not in _TESTS:
                continue
            for name, kind in _asked_about(directive, bodies):
                if not name.isidentifier() or name in internal or is_compilers_own(name):
                    continue
                kind = "text" if name in valued else kind
                if name not in found or (kind, found[name].kind) == ("text", "flag"):
                    comment = _trailing_comment(content, directive)
                    found[name] = Define(name, kind, None, (), comment, file, directive.first)
    return sorted(found.values(), key=lambda define: define.name.lower())


def _used_as_values(parsed: Mapping[str, ParsedFile]) -> set[str]:
    """Every word of the code, of the macros' bodies, and of `#include` and `#pragma` lines."""
    words: set[str] = set()
    for content in parsed.values():
        words.update(tokenise("\n".join(content.code)))
        for directive in content.directives:
            if directive.name == "define" and (macro := parse_macro(directive.rest)):
                words.update(set(tokenise(macro.body)).difference(macro.parameters or ()))
            elif directive.name in ("include", "pragma"):
                words.update(tokenise(directive.rest))
    return words


def _asked_about(test: Directive, bodies: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each word of a condition and of the macros in it, with the kind of define it would be."""
    texts, seen = [HAS_INCLUDE.sub("", test.rest)], set()
    for text in texts:
        tokens = [token for token in tokenise(text) if token not in "()"]
        for before, name in itertools.pairwise(["", *tokens]):
            is_flag = before == "defined" or "def" in test.name
            yield name, "flag" if is_flag else "text"
            if not is_flag and name in bodies and name not in seen:
                seen.add(name)
                texts.append(bodies[name])


def _mentioned(parsed: Mapping[str, ParsedFile], given: Mapping[str, DefineValue]) -> set[str]:
    """Every word of the source outside comments and strings, and of the defines' values."""
    texts = [literal(value) for value in given.values()]
    for content in parsed.values():
        texts += content.code
        texts += [directive.rest for directive in content.directives]
    return set(tokenise("\n".join(texts)))
