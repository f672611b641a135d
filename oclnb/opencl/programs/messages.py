"""Compiler logs, read into messages with the user's own file and line."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from oclnb.errors import warn
from oclnb.opencl.programs import slips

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
_MAX_QUOTE_LENGTH = 200
UNDECLARED = re.compile(r"""(?:use of undeclared identifier|unknown type name) ['"](\w+)['"]""")
COMPILER_SAYS = " (The compiler says: "
"""In the message for a slip, this stands between the plain words and the compiler's."""
_ABOUT_A_BRACE = re.compile("expected '}'|extraneous closing brace")
# How a log ends. Other lines under a message only show its place.
_VERDICT = re.compile(r"^\S.*(?:failed|generated\.|done\.?$|successfully)")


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
    """The log with real places in one spelling, and the messages in it, each of them once.

    A newcomer's slip is put in plain words at its own line, whether or not the compiler saw it.
    """
    entries: list[_Entry] = []
    seen: set[Message | None] = set()
    for line in raw.replace("\0", "").strip().splitlines():
        message = _parse(line, unit)
        # PoCL reports a preprocessor's warning once for each of its passes.
        if message is None or message not in seen or entries[-1].message is None:
            entries.append(_Entry(str(message) if message and message.file else line, message))
        seen.add(message)
    entries = _with_slips(entries, unit)
    messages = dict.fromkeys(entry.message for entry in entries if entry.message)
    return "\n".join(entry.text.rstrip() for entry in entries), tuple(messages)


def slip_warnings(file: str, text: str, live: Container[int] | None = None) -> list[Message]:
    """A warning for each slip that builds. `live` holds the lines that the compiler may see."""
    found = (each for each in slips.silent_slips(text) if live is None or each.line in live)
    return [Message("warning", each.advice, file, each.line, each.column) for each in found]


def warn_of_slips(
    file: str, text: str, live: Container[int] | None = None, *, stacklevel: int
) -> None:
    """Give `slip_warnings` as Python's warnings, to a caller who may never look at a log."""
    for message in slip_warnings(file, text, live):
        warn(quoted(message, text), stacklevel=stacklevel + 1)


def quoted(message: Message, text: str) -> str:
    """The message above its line of `text`, as a source within a cell has no numbers to go by."""
    line = "".join(text.split("\n")[(message.line or 1) - 1 :][:1])
    return f"{message}\n{message.line:5} | {line[:_MAX_QUOTE_LENGTH]}"


class _Entry(NamedTuple):
    """A piece of a log, and the message in it, if it is one."""

    text: str
    message: Message | None


def _with_slips(entries: list[_Entry], unit: Unit) -> list[_Entry]:
    """Each slip takes the place of the compiler's message, and of those that follow from it."""
    said = [entry.message for entry in entries if entry.message]
    brace = _brace_at_fault(said, unit)
    kept: list[_Entry] = []
    explained: set[tuple[str | None, int | None]] = set()
    is_replaced = False
    for entry in entries:
        message = entry.message
        if message is None or message.severity == "note":
            if not (is_replaced and (message or not _VERDICT.search(entry.text))):
                kept.append(entry)
            continue
        plain = brace if brace and _follows_from(brace, message) else _in_plain_words(message, unit)
        place = (plain or message).file, (plain or message).line
        is_replaced = plain is not None or place in explained
        if not is_replaced:
            kept.append(entry)
        elif plain and place not in explained:
            kept.append(_Entry(quoted(plain, unit.files[plain.file or ""]), plain))
            if plain.severity == "error":
                explained.add(place)
    told = {(entry.message.file, entry.message.line) for entry in kept if entry.message}
    for file, text in unit.files.items():
        for warning in slip_warnings(file, text, unit.live.get(file, ())):
            if (file, warning.line) not in told:
                kept.append(_Entry(quoted(warning, text), warning))
    return kept


def _in_plain_words(message: Message, unit: Unit) -> Message | None:
    text, line, words = unit.files.get(message.file or ""), message.line, message.text
    if text is None or line is None:
        return None
    if message.severity != "error":
        here = (each for each in slips.silent_slips(text) if each.line == line)
        advice = next((each.advice for each in here if re.search(each.compiler, words)), "")
    elif not (
        advice := slips.advice_on(words, text, line) or slips.advice_on_directive(text, line)
    ):
        name = UNDECLARED.match(words)
        advice = slips.advice_on_name(name[1], text, line) if name else ""
        return replace(message, text=f"{words.rstrip('?')}. {advice}") if advice else None
    return replace(message, text=f"{advice}{COMPILER_SAYS}{words})") if advice else None


def _brace_at_fault(messages: Iterable[Message], unit: Unit) -> Message | None:
    for message in messages:
        text = unit.files.get(message.file or "")
        if text and _ABOUT_A_BRACE.match(message.text) and (slip := slips.unmatched_brace(text)):
            words = f"{slip.advice}{COMPILER_SAYS}{message.text})"
            return replace(message, text=words, line=slip.line, column=slip.column)
    return None


def _follows_from(brace: Message, message: Message) -> bool:
    """Past a brace without a partner, the compiler misreads everything."""
    is_later = message.file == brace.file and (message.line or 0) > (brace.line or 0)
    return is_later or bool(_ABOUT_A_BRACE.match(message.text))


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
