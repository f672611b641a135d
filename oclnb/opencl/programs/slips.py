"""The first slips of someone who knows Python, found in OpenCL C and put in plain words.

Most are recognised by two things together: what the compiler says, and what stands on that line.
Those that a compiler lets pass are found in the text alone, and so on every driver alike.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oclnb.opencl.programs.preprocessor.directives import parse_file

_MOST_OF_A_KIND = 20
_LITERAL = re.compile(r""""(?:\\.|[^"\\]){0,400}+"|'(?:\\.|[^'\\])'""")
_BRACKETS = r"\((?:[^(){}]|\((?:[^()]|\([^()]{0,200}+\)){0,200}+\)){0,400}+\)"
_OPERAND = r"[\w.\[\]]{1,80}+"
_POWER = "C has no operator for a power. Write `x * x`, or `pow(x, 3.0f)`."
_COMMENT = "In C a comment starts with `//`, not with `#`."
_EQUALS = "`=` stores a value. To compare two, write `==`."
_CHAIN = "C cannot chain comparisons. Write `a < b && b < c`."
_SYNTAX = "expected|undeclared|implicit declaration|unknown type"
# Whoever shifts or masks bits knows what ^ does.
_BIT_WORK = re.compile(r"<<|>>|~|\b0[xX]|(?<![&|])[&|](?![&|])|\^\s*+(?![23]\b)|xor|shuffle")


class SourceSlip(NamedTuple):
    """A mistake, at a line and a column that are counted from 1.

    Attributes:
        advice: what is wrong and what to write, in a sentence or two.
        compiler: matches what a compiler says of it, if one notices.
    """

    line: int
    column: int
    advice: str
    compiler: str = "(?!)"


class _Sign(NamedTuple):
    """Patterns for a compiler's words and for the code. The advice may use the code's groups."""

    compiler: str
    code: str
    advice: str


# For a line with an error. The first that fits is given.
_IN_ERRORS = [
    _Sign("invalid preprocessing directive", "", _COMMENT),
    _Sign(_SYNTAX, "#", _COMMENT),
    _Sign("", "\"\"\"|'''", "C has no docstrings. A comment starts with `//`."),
    _Sign(_SYNTAX, r"^\s*def\s", "C has no `def`. Write `float f(float x) { return x; }`."),
    _Sign(
        _SYNTAX, r"^\s*(import|from)\s+\w", "C has no `import`. `sqrt` and the like are built in."
    ),
    _Sign(_SYNTAX, r"\belif\b", "C has no `elif`. Write `else if (...)`."),
    _Sign(
        _SYNTAX,
        r"\bfor\s*\(?\s*(?:\w+\s+)?(\w+)\s+in\b",
        r"C has no `for ... in`. Write `for (int \1 = 0; \1 < n; \1++) { ... }`.",
    ),
    _Sign(
        _SYNTAX,
        r"^[\s}]*(?:else\s+)?(if|while)\b(?:\s*[^\s(]|.*:\s*$)",
        r"Write `\1 (condition) { ... }`: C needs the brackets, and braces in place of a colon.",
    ),
    _Sign(_SYNTAX, r"\b(else|for)\b[^?]*:\s*$", r"After `\1`, C has braces in place of a colon."),
    _Sign(_SYNTAX, r"\band\b", "C has no `and`. Write `&&`."),
    _Sign(_SYNTAX, r"\bor\b", "C has no `or`. Write `||`."),
    _Sign(_SYNTAX, r"\bnot\b", "C has no `not`. Write `!`, as in `!(a < b)`."),
    _Sign(_SYNTAX, r"=[^;]+\sif\b[^;]+\selse\b", "For `a if test else b`, write `test ? a : b`."),
    _Sign("indirection requires|expected expression", r"[\w)\]]\s*\*\*", _POWER),
    _Sign("invalid operands", r"\^", f"`^` works on the bits of whole numbers. {_POWER}"),
    _Sign("assign", rf"\b(?:if|while)\s*\((?:{_BRACKETS}|[^;{{)])*?(?<=[\w\s)\]])=(?!=)", _EQUALS),
    _Sign(
        "cannot assign to variable .* const",
        "",
        "A `const` variable keeps its first value. To change it, declare it without `const`.",
    ),
    _Sign("chained comparison", "", _CHAIN),
    _Sign("'(True|False)'", "", "C writes `true` and `false` with small letters."),
    _Sign("'pass'", r"\bpass\s*;?\s*$", "C has no `pass`. Leave the braces empty."),
    _Sign("'print'", "", r'C has no `print`. Write `printf("%f\\n", x);`, or `%d` for an int.'),
    _Sign(
        "'len'|member reference",
        r"\blen\s*\(|\.(?:size|shape)\b",
        "An array does not know its length. Give that to the kernel as an argument.",
    ),
    _Sign(
        "'(np|numpy|math)'",
        r"\b(np|numpy|math)\.",
        r"A kernel has no `\1.`. Leave it out: `sqrt`, `exp`, `dot` and `M_PI_F` are built in.",
    ),
    _Sign(
        "too few arguments|no matching function",
        r"\bbarrier\s*\(\s*\)",
        "Say which memory the group waits for: `barrier(CLK_LOCAL_MEM_FENCE)` for `__local`.",
    ),
    _Sign("abs'", r"\babs\s*\(", "`abs` is for whole numbers. For a float, write `fabs`."),
    _Sign(
        "(min|max|pow|sqrt|exp|log|sin|cos)' is ambiguous",
        "",
        "This function needs all its numbers of one type, as a rule float. Write `2.0f` for 2, "
        "and `(float)i` for a whole number `i`.",
    ),
    _Sign("expected", r"[=(,*/+-]\s*(float|int)\s*\(", r"To convert a number, write `(\1)x`."),
    _Sign("expected ']'", r"\[[^]?]*:", "C has no slices. Take one element at a time."),
    _Sign(
        "address of function|subscript is not an integer|function type|pointer to integer",
        r"\b(get_\w+_(?:id|size))\b(?!\s*\()",
        r"`\1` is a function. Call it, as `\1(0)`.",
    ),
    _Sign(
        "expected",
        r"[\w)\]]\s*//=?\s*[\w(][^;]*;\s*$",
        "`//` starts a comment in C. To divide whole numbers, write `/`.",
    ),
    _Sign("expected ';'", "", "A semicolon is missing: every statement ends with `;`."),
    _Sign(r"expected '[)\]]'", "", "A bracket is not closed, or a sign before here is missing."),
    _Sign(r"extraneous '[)\]]'", "", "This bracket closes nothing."),
]
# For code that builds, and does not do what it seems to. These look at the whole text.
_IN_ANY_CODE = [
    _Sign(
        "empty body",
        rf"\bif\s*{_BRACKETS}[ \t]*;(?!\s*else\b)",
        "The `;` straight after `if (...)` ends it, so what follows always runs. Take it out.",
    ),
    _Sign(
        "empty body",
        rf"^([ \t]*+)(for|while)\s*{_BRACKETS}[ \t]*;(?=\s*\{{|[ \t]*\n\1[ \t]+\S)",
        r"The `;` straight after `\2 (...)` ends the loop, so what follows is not in it. "
        "Take it out.",
    ),
    _Sign(
        "misleading indentation",
        rf"^([ \t]*+)(if|for|while|else)\b(?: if)?[ \t]*(?:{_BRACKETS})?[ \t]*\n"
        r"(\1[ \t]++)(?!(?:if|for|do)\b)[^{};\n]++;[ \t]*\n\3(?!else\b)\w",
        r"Only the first of the indented lines belongs to this `\2`, as C ignores indentation. "
        "Put `{` and `}` around them.",
    ),
    _Sign("assign", rf"\bif\s*\(\s*{_OPERAND}\s*=(?!=)", _EQUALS),
    _Sign(
        "comparison result unused",
        rf"(?<=[;{{}}])\s*+{_OPERAND}\s*==[^?;&|\n]++;(?!.{{0,200}}\)\s*\{{?\s*$)",
        "`==` compares, and stores nothing. To store a value, write `=`.",
    ),
    _Sign("comparison", rf"\b(?:if|while)\s*\(\s*(?:{_OPERAND}\s*[<>]=?\s*){{2}}\w", _CHAIN),
    _Sign(
        "comma operator",
        r"\w\[[\w +*-]{1,80}+,[\w +*-]{1,80}+\]",
        "C takes only the last index of `[row, column]`. Write `[row * width + column]`.",
    ),
    _Sign(
        "(?!)",
        r"[=(]\s*(1\s*/\s*[2-9])\b(?!\.)",
        r"`\1` is 0, as C divides whole numbers. Write `1.0f` for the 1.",
    ),
]
_XOR = _Sign(
    r"\^|invalid operands",
    r"\^\s*[23]\b(?![^[\n]{0,200}\])",
    f"`^` works on the bits of whole numbers. {_POWER}",
)


def advice_on(words: str, text: str, line: int) -> str:
    """What to do about an error of which a compiler says `words`; "" if it is no known slip."""
    parsed = parse_file(text)
    if not 0 < line <= len(parsed.lines):
        return ""
    written, code = parsed.lines[line - 1][:400], _code_lines(text)[line - 1][:400]
    for sign in _IN_ERRORS:
        needs_comments = "//" in sign.code or '"""' in sign.code
        found = re.search(sign.code, written if needs_comments else code)
        if found and re.search(sign.compiler, words):
            return found.expand(sign.advice)
    return ""


def advice_on_name(name: str, text: str, line: int) -> str:
    """What to do about a name that a compiler does not know, if the line gives it a value."""
    code = "".join(_code_lines(text)[line - 1 : line])
    if not re.search(rf"(?:^|[;{{(])\s*{name}\s*=(?!=)", code):
        return ""
    return (
        f"A new variable needs a type in front, as in `float {name} = ...` or `int {name} = ...`."
    )


def advice_on_directive(text: str, line: int) -> str:
    """A comment such as "# if it is even" reads as a directive, which then makes no sense."""
    written = "".join(parse_file(text).lines[line - 1 : line])
    return _COMMENT if re.match(r"\s*# [a-z]+,? [a-z]+\b(?!\s*\()", written) else ""


@functools.lru_cache(maxsize=256)
def silent_slips(text: str) -> tuple[SourceSlip, ...]:
    """The slips in a source that need not stop it from building."""
    code = "\n".join(_code_lines(text))
    slips = []
    for sign in _IN_ANY_CODE if _BIT_WORK.search(code) else [*_IN_ANY_CODE, _XOR]:
        for found in itertools.islice(re.finditer(sign.code, code, re.MULTILINE), _MOST_OF_A_KIND):
            start = found.end() - len(found[0].lstrip())
            place = code.count("\n", 0, start) + 1, start - code.rfind("\n", 0, start)
            slips.append(SourceSlip(*place, found.expand(sign.advice), sign.compiler))
    return tuple(sorted(slips))


def unmatched_brace(text: str) -> SourceSlip | None:
    """The brace without a partner, going by the indentation. A compiler blames the file's end."""
    lines = _code_lines(text)
    surplus = sum(line.count("{") - line.count("}") for line in lines)
    unclosed = "The `{` on this line is never closed. Add a `}` where its block ends."
    unopened = "This `}` closes nothing. Take it out, or add the `{` that it belongs to."
    opened: list[_Mark] = []
    for mark in _marks(lines):
        last = opened[-1] if opened else None
        if last and surplus > 0 and mark.is_first:
            has_left = mark.indent < last.indent if mark.sign == "}" else mark.indent <= last.indent
            if has_left and mark.line > last.line:
                return SourceSlip(last.line, last.column, unclosed)
        if mark.sign == "{":
            opened.append(mark)
        elif mark.sign == "}":
            if last is None or (surplus < 0 and mark.indent > last.indent):
                return SourceSlip(mark.line, mark.column, unopened)
            opened.pop()
    return SourceSlip(opened[-1].line, opened[-1].column, unclosed) if opened else None


class _Mark(NamedTuple):
    """A brace, or whatever else a statement's line starts with, and that statement's indent."""

    sign: str
    line: int
    column: int
    indent: int
    is_first: bool


def _marks(lines: Sequence[str]) -> Iterator[_Mark]:
    indent = brackets = 0
    for number, line in enumerate(lines, 1):
        code = line.strip()
        start = len(line) - len(line.lstrip())
        begins = brackets <= 0 and not code.endswith(":")  # A label may stand further out.
        if begins:
            indent = len(line[:start].expandtabs(4))
        for found in re.finditer(r"^\S|[{}]", code):
            column = start + found.start() + 1
            yield _Mark(found[0], number, column, indent, begins and not found.start())
        brackets += line.count("(") - line.count(")")


@functools.lru_cache(maxsize=256)
def _code_lines(text: str) -> tuple[str, ...]:
    """Without comments, directives, or anything inside quotes."""
    return tuple(
        _LITERAL.sub(lambda each: "_" * len(each[0]), line) for line in parse_file(text).code
    )
