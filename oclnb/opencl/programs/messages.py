"""Compiler logs, read into messages with the user's own file and line."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oclnb.opencl.programs.preprocessor.unit import Unit

_SEVERITY = r"(?P<severity>(?:fatal )?error|warning|note|remark)"
_PLACE = r"(?P<file>\S.*?):(?P<line>\d{1,9})(?::(?P<column>\d{1,9}))?"
_FORMS = [
    re.compile(rf"{_SEVERITY}: {_PLACE}(?: <Spelling=.*?:\d+>)?: (?P<text>.*)"),  # PoCL
    re.compile(rf"{_PLACE}: {_SEVERITY}: (?P<text>.*)"),  # Clang, and so most others
    re.compile(rf"(?:ptxas )?{_SEVERITY}\s*: (?P<text>.*)", re.IGNORECASE),
]
# What drivers call the text that they were given.
_WHOLE_TEXT = re.compile(
    r"<kernel>|<source>|<stdin>|<program source>|program_source|\d+|input\.cl"
    r"|.*[/\\](CompileSource|tempfile_\w+\.cl|OCL\w+\.cl)"
)
_MAX_MESSAGE_LENGTH = 4000


@dataclass(frozen=True)
class Message:
    """One error, warning or note of a compiler.

    Attributes:
        severity: "error", "warning", "note" or "remark".
        text: what it says.
        file: an absolute path, or the name of a source that has no file.
        line, column: counted from 1.
    """

    severity: str
    text: str
    file: str | None = None
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        return (
            f"{place}: {self.severity}: {self.text}" if place else f"{self.severity}: {self.text}"
        )

    @property
    def place(self) -> str:
        """The file's last component, and the line."""
        return f"{os.path.basename(self.file)}:{self.line}" if self.file else ""


def read_log(raw: str, unit: Unit) -> tuple[str, tuple[Message, ...]]:
    """The log with real places in one spelling, and the messages in it, each of them once."""
    lines = []
    messages: dict[Message, None] = {}
    previous = None
    for line in raw.replace("\0", "").strip().splitlines():
        message = _parse(line, unit)
        if message is None:
            lines.append(line.rstrip())
            continue
        # PoCL reports a preprocessor's warning once for each of its passes.
        if message not in messages or previous is None or lines[-1] != str(previous):
            lines.append(str(message) if message.file else line)
        messages[message] = None
        previous = message
    return "\n".join(lines), tuple(messages)


def collisions(messages: Iterable[Message], unit: Unit, defines: Container[str]) -> list[Message]:
    """A note for each error at a given define's name, where the compiler sees only its value."""
    notes = {}
    for error in messages:
        if error.severity != "error" or not (error.file and error.line and error.column):
            continue
        line = "".join(unit.files.get(error.file, "").split("\n")[error.line - 1 : error.line])
        name = re.split(r"\W", line[error.column - 1 :])[0]
        if name in defines and name not in notes:
            text = f"{name} is one of the given defines, so the compiler sees its value here"
            notes[name] = replace(error, severity="note", text=text)
    return list(notes.values())


def _parse(line: str, unit: Unit) -> Message | None:
    line = line[:_MAX_MESSAGE_LENGTH]
    match = next(filter(None, (form.fullmatch(line) for form in _FORMS)), None)
    if match is None:
        return None
    severity = match["severity"].lower().removeprefix("fatal ")
    if "file" not in match.groupdict():
        return Message(severity, match["text"])
    file, number = match["file"], int(match["line"])
    if file not in unit.files and _WHOLE_TEXT.fullmatch(file):
        file, number = unit.locate(number)
    return Message(severity, match["text"], file, number, int(match["column"] or 0) or None)
