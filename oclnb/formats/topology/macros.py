"""The defines of a topology, replaced as grompp replaces them.

Unlike a C compiler, grompp goes through the defines once, in the order in which they were first
made, and keeps a comment as part of a value. A name may hold any character but a space.
"""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping

from oclnb.formats.scanning import Notes
from oclnb.formats.text import Line, quoted

MAX_EXPANSION = 10_000  # characters that defines may add to one line

_WORD = re.compile(r"\w+", re.ASCII)


class Macros:
    """A define with no value is only a switch, and is never replaced."""

    def __init__(self, defines: Mapping[str, str], notes: Notes) -> None:
        self._values: dict[str, str] = {}
        self._turns: dict[str, int] = {}  # when each is replaced
        self._counter = itertools.count()
        # Names with a value, by their first word, so that a line need not be searched for each.
        self._by_word: defaultdict[str, set[str]] = defaultdict(set)
        self._notes = notes
        for name, value in defines.items():
            self.define(name, value)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def define(self, name: str, value: str) -> None:
        if name not in self._values:
            self._turns[name] = next(self._counter)
        self._values[name] = value
        if name and value:
            self._by_word[first[0] if (first := _WORD.search(name)) else ""].add(name)

    def undefine(self, name: str) -> None:
        self._values.pop(name, None)

    def expand(self, line: Line) -> Line:
        if not self._by_word:
            return line
        text, turn = line.text, -1
        replaced: list[str] = []
        while waiting := [name for name in self._names_in(text) if self._turns[name] > turn]:
            name = min(waiting, key=self._turns.__getitem__)
            turn, value, pieces = self._turns[name], self._values[name], _split(text, name)
            if len(text) + (len(pieces) - 1) * len(value) > len(line.text) + MAX_EXPANSION:
                raise line.error(f"defines add more than {MAX_EXPANSION:,} characters here")
            after = name.join(pieces[1:]).partition(";")[0]
            if ";" in value and ";" not in pieces[0] and after.strip():
                self._notes.add(
                    line,
                    f"grompp keeps the comment of #define {name} in its value, "
                    f"which hides the rest of this line, {quoted(after)}.",
                )
            text = value.join(pieces)
            replaced.append(name)
        if not replaced:
            return line
        for name in sorted({*self._names_in(text.partition(";")[0])} - {*replaced}):
            self._notes.add(
                line,
                f"grompp does not replace {name} here, because it is defined before the define "
                "that uses it. Exchange the two #define lines.",
            )
        return line._replace(text=text)

    def _names_in(self, text: str) -> list[str]:
        words = self._by_word.keys() & ["", *_WORD.findall(text)]
        names = (name for word in words for name in self._by_word[word])
        return [name for name in names if self._values.get(name) and len(_split(text, name)) > 1]


def _split(text: str, name: str) -> list[str]:
    """The text around each place where `name` is not part of a longer word."""
    return re.split(rf"(?<!\w){re.escape(name)}(?!\w)", text, flags=re.ASCII)
