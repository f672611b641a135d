"""One file split into lines, code without comments, and preprocessor directives."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass

CONDITIONALS = ("if", "ifdef", "ifndef", "elif", "else", "endif")
HEADER = re.compile(r'"[^"]+"|<[^>]+>')

_IF_UNDEFINED = re.compile(r"!\s*defined\s*\(?\s*(\w+)\s*\)?")
_COMMENT_OR_LITERAL = re.compile(
    r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|//(?:\\\n|[^\n])*|/\*.*?(?:\*/|\Z)""", re.DOTALL
)
_DIRECTIVE = re.compile(r"\s*#\s*(\w*)(.*)", re.DOTALL)
_SPLICE = re.compile(r"\\[ \t]*\n")
_LOGICAL_LINE = re.compile(r"(?:\\[ \t]*\n|[^\n])*\n")


@dataclass(frozen=True)
class Directive:
    """`#name rest`, on lines `first` to `last`, counted from 1."""

    name: str
    rest: str
    first: int
    last: int

    @property
    def if_undefined(self) -> str | None:
        """The X of `#ifndef X` or `#if !defined(X)`."""
        if self.name == "ifndef":
            return self.rest
        match = _IF_UNDEFINED.fullmatch(self.rest) if self.name == "if" else None
        return match[1] if match else None


@dataclass(frozen=True)
class ParsedFile:
    """`code` is `lines` without comments and directives."""

    lines: tuple[str, ...]
    code: tuple[str, ...]
    directives: tuple[Directive, ...]
    unclosed_comment: int | None

    @functools.cached_property
    def directive_lines(self) -> frozenset[int]:
        return frozenset(n for d in self.directives for n in range(d.first, d.last + 1))

    @functools.cached_property
    def guard(self) -> str | None:
        """The macro of an `#ifndef` that wraps the whole file, and more than its own `#define`."""
        if len(self.directives) < 3:
            return None
        first, second, *inner, last = self.directives
        if second.name != "define" or second.rest.split()[:1] != [first.if_undefined]:
            return None
        depth = 0
        for directive in inner:
            depth += directive.name.startswith("if") - (directive.name == "endif")
            if depth < 0:
                return None
        outside = "".join(self.code[: first.first] + self.code[last.last :]).strip()
        return first.if_undefined if not outside and (inner or "".join(self.code).strip()) else None


@functools.lru_cache(maxsize=256)
def parse_file(text: str) -> ParsedFile:
    text = text.removesuffix("\n")
    lines = tuple(text.split("\n"))
    unclosed = None

    def blank(match: re.Match[str]) -> str:
        nonlocal unclosed
        found = match.group()
        if found[0] != "/":
            return found
        if found[1] == "*" and not found[2:].endswith("*/"):
            unclosed = text.count("\n", 0, match.start()) + 1
        # A comment never ends a directive, however many lines it covers.
        return " " + "\\\n" * found.count("\n") + " "

    code: list[str] = []
    directives = []
    for logical in _LOGICAL_LINE.findall(_COMMENT_OR_LITERAL.sub(blank, text) + "\n\n"):
        count = logical.count("\n")
        if match := _DIRECTIVE.match(_SPLICE.sub("", logical)):
            last = min(len(code) + count, len(lines))
            directives.append(Directive(match[1], match[2].strip(), len(code) + 1, last))
            code += [""] * count
        else:
            code += _SPLICE.sub("\n", logical).split("\n")[:-1]
    return ParsedFile(lines, tuple(code[: len(lines)]), tuple(directives), unclosed)
