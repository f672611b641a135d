"""What an editor shows on its lines, and what it reports."""

from __future__ import annotations

import dataclasses
import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

_PARTICULARS = re.compile(r"`[^`]*`|(?<!\w)'[^']*'|\d[\d,.]*")  # Names and numbers.
_SHARE_OF_WORDS = 0.8
_MOST_LINES = 8


@dataclass(frozen=True)
class LineMessage:
    """A message that is shown under its line.

    Attributes:
        line: counted from 1. A line past the end means the last one.
        severity: "error" or "warning". Anything else is shown as a note.
        text: plain text.
        outdated: whether the text has been edited since. Such a message is shown faintly.
    """

    line: int
    severity: str
    text: str
    outdated: bool = False


@dataclass(frozen=True)
class LineCost:
    """One line's entry in the margin of costs.

    Attributes:
        label: a few characters, such as "12 %".
        weight: the length of the bar behind the label, from 0 to 1.
        tooltip: plain text that is shown under the pointer.
    """

    label: str
    weight: float = 0.0
    tooltip: str = ""


@dataclass(frozen=True)
class Typing:
    """A text as the user has typed it.

    Attributes:
        document: the name under which it was given to `Editor.show`.
        text: all of it.
        overtakes: whether it replaces a text that Python had set, but the user had not yet seen.
    """

    document: str
    text: str
    overtakes: bool = False


def after_edit(messages: Iterable[LineMessage], before: str, after: str) -> list[LineMessage]:
    """The messages on lines that an edit left alone, at their new places and marked as outdated."""
    messages = list(messages)
    if not messages:
        return []
    blocks = difflib.SequenceMatcher(None, before.split("\n"), after.split("\n"))
    return [
        dataclasses.replace(message, line=message.line + new - old, outdated=True)
        for old, new, length in blocks.get_matching_blocks()
        for message in messages
        if old < message.line <= old + length
    ]


def group_alike(messages: Sequence[LineMessage]) -> dict[int, list[int]]:
    """The index of each message that is like no earlier one, with those of its repeats.

    Repeats differ in little but names and numbers. No error counts as one.
    """
    words = [set(_PARTICULARS.sub("", message.text).split()) for message in messages]
    repeats: dict[int, list[int]] = {}

    def are_alike(a: int, b: int) -> bool:
        kinds = {(messages[each].severity, messages[each].outdated) for each in (a, b)}
        shared, together = len(words[a] & words[b]), len(words[a] | words[b])
        return len(kinds) == 1 and shared >= _SHARE_OF_WORDS * together

    for index, message in enumerate(messages):
        first = next((each for each in repeats if are_alike(each, index)), None)
        if first is None or message.severity == "error":
            repeats[index] = []
        else:
            repeats[first].append(index)
    return repeats


def fold_repeats(messages: Sequence[LineMessage]) -> list[dict[str, Any]]:
    """The messages for the browser. Of warnings or notes that are alike, only the first has a box.

    That one lists the lines of the others, which are marked as `folded`.
    """
    repeats = group_alike(messages)
    shown: list[dict[str, Any]] = [
        {**dataclasses.asdict(message), "folded": index not in repeats}
        for index, message in enumerate(messages)
    ]
    for first, others in repeats.items():
        if others:
            places = sorted({messages[index].line for index in others})
            listed = ", ".join(map(str, places[:_MOST_LINES]))
            listed += ", …" if places[_MOST_LINES:] else ""
            where = f"lines {listed}" if places[1:] else f"line {listed}"
            shown[first]["text"] += f"\n{len(others)} more like this, at {where}."
    return shown
