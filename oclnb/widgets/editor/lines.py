"""What an editor shows on its lines, and what it reports."""

from __future__ import annotations

import dataclasses
import difflib
from collections.abc import Iterable
from dataclasses import dataclass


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
