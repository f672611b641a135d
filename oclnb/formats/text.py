"""Text files as people save them, and errors that point at a line."""

from __future__ import annotations

import bz2
import gzip
import io
import math
import os
import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, NamedTuple, cast

from oclnb import display
from oclnb.errors import InputError, UnsupportedError, set_for_block
from oclnb.storage import open_text

PathLike = str | os.PathLike[str]
Stamps = dict[Path, tuple[int, int] | None]

_noted: ContextVar[Stamps] = ContextVar("noted")

_BRING_TEXT = (
    "this is a binary run file. Give it alone, uncompressed and named .tpr, or bring the text "
    "files that it was made from: the .gro, the .top with its .itp files, and the .mdp"
)
_BRING_FRAME = (
    "this is no structure. Follow a trajectory with `oclnb rerun`, or save one frame as .gro with "
    "`gmx trjconv -dump`"
)
_BINARY = {
    **dict.fromkeys((".tpr", ".tpb", ".tpa"), _BRING_TEXT),
    **dict.fromkeys((".xtc", ".trr", ".tng", ".cpt", ".dcd"), _BRING_FRAME),
}
_SURELY_TEXT = 1000  # No binary format goes on for so many characters without a zero.
_BLOCK = 1 << 20  # how much of a file is in memory at a time
# What word processors and web pages put in place of plain characters.
_LOOKALIKES = {
    **dict.fromkeys("\u00a0\u2009\u202f", " "),
    **dict.fromkeys("\u2212\u2011\u2013", "-"),
    **dict.fromkeys("\u201c\u201d", '"'),
    **dict.fromkeys(("\ufeff", "\u200b", "ï»¿"), ""),  # the last is U+FEFF read as Windows-1252
}
NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")


class Line(NamedTuple):
    """Some text and where it came from. Text that stands for a binary file has the number 0."""

    text: str
    path: PathLike
    number: int

    def error(self, message: str) -> InputError:
        return InputError(message, self.path, self.number or None)

    def refusal(self, message: str) -> UnsupportedError:
        return UnsupportedError(message, self.path, self.number or None)

    def fields(self, at_least: int, layout: str) -> list[str]:
        fields = self.text.split()
        if len(fields) < at_least:
            raise self.error(f"expected {layout}, found {quoted(self.text)}")
        return fields

    def real(self, word: str, what: str) -> float:
        if NUMBER.fullmatch(word) and math.isfinite(value := float(word)):
            return value
        advice = "; write it with a decimal point" if re.fullmatch(r"-?\d+,\d+", word) else ""
        raise self.error(f"{what} must be a finite number, not {quoted(word)}{advice}")

    def integer(self, word: str, what: str) -> int:
        if (word.isdecimal() and len(word) < 19) or _INTEGER.fullmatch(word):
            return int(word)
        raise self.error(f"{what} must be a whole number, not {quoted(word)}")


def quoted(text: str) -> str:
    """A piece of a file, short enough for a message."""
    text = text.strip()
    return repr(text if len(text) <= 72 else text[:69] + "...")


@contextmanager
def located(path: PathLike, line: int | None = None) -> Iterator[None]:
    """Give a place to any InputError that has none."""
    try:
        yield
    except InputError as error:
        if error.path is not None:
            raise
        raise type(error)(error.reason, path, line) from None


def as_path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"expected the name of a file, not a {type(value).__name__}")
    return Path(os.path.expanduser(value))


def extension(path: Path) -> str:
    """In lower case and without any .gz. Refuses GROMACS's binary formats."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _BINARY:
        raise UnsupportedError(_BINARY[suffix], path)
    return suffix


def require_file(path: Path) -> None:
    if not os.path.isfile(path):
        raise InputError("not a regular file" if os.path.exists(path) else "no such file", path)
    _noted.get({}).setdefault(path.absolute(), stamp(path))


def stamp(path: Path) -> tuple[int, int] | None:
    """Differs once the file has been written to. None if it cannot be looked at."""
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_mtime_ns, found.st_size


def noting_files() -> AbstractContextManager[Stamps]:
    """Gives the `stamp` of each file that a reader opens meanwhile on this thread."""
    return set_for_block(_noted, {})


def read_lines(path: Path, max_bytes: int) -> Generator[str]:
    """The file's lines without their ends, whatever its encoding and even if it is gzipped.

    The file is read only as far as the lines are asked for.
    """
    extension(path)
    too_large = InputError(f"larger than the limit of {display.format_bytes(max_bytes)}", path)
    require_file(path)
    count = 0
    try:
        if path.stat().st_size > max_bytes:
            raise too_large
        with path.open("rb") as stored:
            is_gzip = stored.peek(2)[:2] == b"\x1f\x8b"
            file: io.BufferedIOBase = gzip.GzipFile(fileobj=stored) if is_gzip else stored
            file = bz2.BZ2File(stored) if path.suffix.lower() == ".bz2" else file
            with open_text(cast(IO[bytes], file)) as text:
                while block := text.read(_BLOCK) + text.readline(max_bytes):
                    if block.endswith("\r"):  # Perhaps the start of "\r\r\n".
                        block += text.readline(max_bytes)
                    if file.tell() > max_bytes:
                        raise too_large
                    whole, zero, _ = block.rstrip("\0").partition("\0")
                    if zero and (count or len(whole) > _SURELY_TEXT):
                        lines = _plain(whole, path).split("\n")
                        yield from lines[:-1]
                        raise InputError(
                            "is damaged: it holds zero bytes", path, count + len(lines)
                        )
                    lines = _plain(block, path).removesuffix("\n").split("\n")
                    count += len(lines)
                    yield from lines
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot be read: {reason}", path) from None


def _plain(text: str, path: Path) -> str:
    """With "\\n" line ends, and without what word processors put in place of plain characters."""
    text = text.rstrip("\0\x1a")
    if "\0" in text:
        raise InputError(_BRING_TEXT if "VERSION" in text[:32] else "this is not a text file", path)
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if not text.isascii():
        for fancy, plain in _LOOKALIKES.items():
            text = text.replace(fancy, plain)
    return text
