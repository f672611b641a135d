"""OpenCL C as lines of coloured HTML."""

from __future__ import annotations

import functools
import re

from pygments.lexers.c_cpp import CLexer
from pygments.token import Comment, Keyword, Literal, Name, _TokenType

from oclnb import display

MAX_COLOURED_CHARACTERS = 200_000

_QUALIFIER = re.compile(
    r"(__)?(kernel|global|local|constant|private|read_only|write_only|read_write)|__attribute__"
)
_TYPE = re.compile(
    r"(u?(char|short|int|long)|half|float|double)(2|3|4|8|16)?|bool|(image\w+|sampler|event)_t"
)
# The first that fits wins.
_CLASSES = {
    Comment.Preproc: "directive",
    Comment.PreprocFile: "directive",
    Comment: "comment",
    Keyword.Type: "type",
    Keyword: "keyword",
    Literal: "literal",
}


@functools.lru_cache(maxsize=32)
def highlight(text: str) -> tuple[str, ...]:
    """One piece of safe markup for each line."""
    text = text.removesuffix("\n")
    if len(text) > MAX_COLOURED_CHARACTERS:
        return tuple(map(display.escape, text.split("\n")))
    lines: list[list[str]] = [[]]
    for _, token, value in CLexer().get_tokens_unprocessed(text + "\n"):
        name = _class_of(token, value)
        for index, piece in enumerate(value.split("\n")):
            if index:
                lines.append([])
            safe = display.escape(piece)
            lines[-1].append(
                f'<span class="oclnb-{name}">{safe}</span>' if name and piece else safe
            )
    return tuple("".join(line) for line in lines[:-1])


def _class_of(token: _TokenType, value: str) -> str | None:
    if token in Name and _QUALIFIER.fullmatch(value):
        return "keyword"
    if token in Name and _TYPE.fullmatch(value):
        return "type"
    return next((name for kind, name in _CLASSES.items() if token in kind), None)
