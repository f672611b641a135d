"""Numbers read as grompp reads them, and notes on what that leaves out.

grompp uses C's scanf, which takes the longest start of the text that is a number and stops at the
first thing that is not one. So `8.0` is the count 8, and `4.0d-1` is 4.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from oclnb.errors import InputError
from oclnb.formats.text import NUMBER, Line, quoted

MAX_NOTES = 20

_HEXADECIMAL = r"[-+]?0x[0-9a-f]{1,16}(?:\.[0-9a-f]*)?(?:p[-+]?[0-9]{1,2})?"
_FIELDS = {
    "w": r"\S+",
    "i": r"[-+]?[0-9]+",
    "r": rf"{_HEXADECIMAL}|(?:{NUMBER.pattern})(?:,[0-9]+)?|[-+]?(?:nan|inf)\b",
}


class Notes:
    """Remarks for the user, each with its file and line. Only the first few are kept."""

    def __init__(self) -> None:
        self._texts: dict[str, None] = {}
        self._left_out = 0

    def add(self, line: Line, message: str) -> None:
        if len(self._texts) < MAX_NOTES:
            self._texts[str(line.error(message))] = None
        else:
            self._left_out += 1

    def __iter__(self) -> Iterator[str]:
        yield from self._texts
        if self._left_out:
            yield f"{self._left_out:,} more notes are not shown."

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Add the notes to any InputError, because an oddity is often the cause of a later one."""
        try:
            yield
        except InputError as error:
            if not self._texts:
                raise
            reason = "\nNote: ".join([error.reason, *self])
            raise type(error)(reason, error.path, error.line) from None


def scan(line: Line, layout: str, notes: Notes | None = None) -> list[Any]:
    """As many fields as can be read. In `layout`, w is a word, i an integer and r a real number.

    Whatever is left of the line is reported in `notes`.
    """
    found = _pattern(layout).match(line.text)
    assert found  # every field is optional
    words = found.groups()[: found.lastindex or 0]
    values = [_value(line, kind, word) for kind, word in zip(layout, words, strict=False)]
    rest = line.text[found.end() :]
    if notes is not None and not re.fullmatch(r"(\.0*)?\s*", rest):
        where = f"after {quoted(words[-1])}" if words else "at its start"
        notes.add(line, f"grompp stops reading this line {where}, so {quoted(rest)} is ignored.")
    return values


def leading_integer(line: Line, word: str, what: str, notes: Notes) -> int:
    """The whole number that `word` starts with."""
    if word.isdecimal() or not (values := scan(line._replace(text=word), "i")):
        return line.integer(word, what)
    if not re.fullmatch(r"[-+]?[0-9]+(\.0*)?", word):
        notes.add(line, f"grompp reads {quoted(word)} as {values[0]} for {what}.")
    return int(values[0])


def leading_real(line: Line, word: str, what: str, notes: Notes) -> float:
    """The real number that `word` starts with."""
    if NUMBER.fullmatch(word) or not (values := scan(line._replace(text=word), "r")):
        return line.real(word, what)
    notes.add(line, f"grompp reads {quoted(word)} as {values[0]:g} for {what}.")
    return float(values[0])


@lru_cache(maxsize=256)
def _pattern(layout: str) -> re.Pattern[str]:
    """Each field is tried only if the one before it was found."""
    fields = [rf"(?:\s*({_FIELDS[kind]}))?" for kind in layout]
    # (?(k)...) applies only if group k has matched.
    fields[1:] = [f"(?({k}){field})" for k, field in enumerate(fields[1:], 1)]
    return re.compile("".join(fields), re.IGNORECASE)


def _value(line: Line, kind: str, word: str) -> str | int | float:
    """A decimal comma is refused, although grompp would drop the digits after it."""
    if kind == "w":
        return word
    if kind == "i":
        return line.integer(word, "a number")
    return float.fromhex(word) if "x" in word.lower() else line.real(word, "a number")
