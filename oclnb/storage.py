"""Reading text, and writing files so that nothing is lost.

A crash never leaves half a file, and a read-only file stays. Whatever is saved under a name that
the user gives goes through a `FileKind`, which replaces only an earlier file of that kind.
"""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from oclnb.errors import InputError

MAX_FILE_BYTES = 512_000_000
_SAMPLE_BYTES = 16_000_000  # how much of a file decides its encoding
_START_BYTES = 65_536  # how much of a file decides its kind
_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252"


def read_bytes(path: str | os.PathLike[str], limit: int) -> bytes:
    """All of a file that may hold at most `limit` bytes. Any failure raises `InputError`."""
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from None
    if len(data) > limit:
        raise InputError(f"is over the limit of {limit // 10**6} MB", path)
    return data


def open_text(file: IO[bytes]) -> io.TextIOWrapper:
    """The text of a seekable file in UTF-8, UTF-16, UTF-32 or Windows-1252. Line ends are kept."""
    import chardet  # It takes a tenth of a second, which only those who read a file should pay.

    sample = file.read(_SAMPLE_BYTES)
    file.seek(0)
    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS.split())
    return io.TextIOWrapper(file, found["encoding"] or "utf-8", errors="replace", newline="")


@dataclass(frozen=True)
class FileKind:
    """A kind of output, which may replace an empty file or one of the same kind, and no other.

    A file is judged by its content. So no input is overwritten, whatever its name and whoever
    reads it, and yet a command can be run twice.

    Attributes:
        name: for messages, such as "a PNG image".
        start: a regular expression that matches how every such file starts.
    """

    name: str
    start: bytes

    def check(self, path: str | os.PathLike[str]) -> None:
        """Raise `InputError` if `write` would refuse `path`. Call it before any long work."""
        _check_writable(Path(path))
        if not os.path.isfile(path):
            return
        try:
            with open(path, "rb") as file:
                start = file.read(_START_BYTES).removeprefix(codecs.BOM_UTF8)
        except OSError as error:
            raise InputError(f"cannot be read, so it stays: {error.strerror}", path) from None
        if start and not re.match(self.start, start, re.DOTALL):
            raise InputError(
                f"exists and is not {self.name}, so it stays; choose another name", path
            )

    def write(self, path: str | os.PathLike[str], data: bytes | Iterable[bytes]) -> Path:
        """`write_atomically`, if `check` allows it."""
        self.check(path)
        return write_atomically(path, data)


PNG = FileKind("a PNG image", rb"\x89PNG\r\n")
NPY = FileKind("a NumPy array", rb"\x93NUMPY")


def json_kind(kind: str) -> FileKind:
    """The files that `save_json` writes with this `kind`."""
    header = rb'\s*\{.*?"format"\s*:\s*"oclnb-%s"' % kind.encode()
    return FileKind(f"an oclnb {kind} file", header)


def is_read_only(path: str | os.PathLike[str]) -> bool:
    """Whether an existing file is protected. Its mode counts for root too."""
    return os.path.exists(path) and not (os.stat(path).st_mode & 0o222 and os.access(path, os.W_OK))


def _check_writable(target: Path) -> None:
    folder = os.path.dirname(os.path.realpath(target))
    is_stream = os.path.exists(target) and not os.path.isfile(target)
    if os.path.isdir(target):
        fault = "it is a folder"
    elif is_read_only(target):
        fault = "it is read-only"
    elif is_stream:
        return
    elif not os.path.isdir(folder):
        fault = "its folder does not exist"
    elif not os.access(folder, os.W_OK):
        fault = "its folder is read-only"
    else:
        return
    raise InputError(f"cannot be written: {fault}", target)


def write_atomically(path: str | os.PathLike[str], data: bytes | Iterable[bytes]) -> Path:
    """Replace `path` with `data`, whole or in pieces, in one step; on failure the old file stays.

    It is for oclnb's own files, and for a document that the user is editing; outputs go through a
    `FileKind`. As with `open`, a link is followed, permissions stay, and a pipe is written to.
    """
    target = Path(path)
    pieces = [data] if isinstance(data, bytes) else data
    _check_writable(target)
    try:
        if target.exists() and not target.is_file():
            with target.open("wb") as stream:
                stream.writelines(pieces)
        else:
            _replace(Path(os.path.realpath(target)), pieces)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", target) from None
    return target


def append_atomically(path: str | os.PathLike[str], data: bytes) -> Path:
    """Add all of `data` to the end of `path`; on failure or Ctrl-C the file is as it was."""
    target = Path(path)
    if not os.path.isfile(target):
        return write_atomically(target, data)
    _check_writable(target)
    try:
        size = target.stat().st_size
        try:
            with target.open("ab") as file:
                file.write(data)
        except BaseException:
            with suppress(OSError):  # The first error is the one to report.
                os.truncate(target, size)
            raise
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", target) from None
    return target


def _replace(file: Path, pieces: Iterable[bytes]) -> None:
    scratch = file.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        with scratch.open("wb") as stream:
            with suppress(OSError):  # There is no old file, or the file system has no modes.
                shutil.copymode(file, scratch)
            stream.writelines(pieces)
        scratch.replace(file)
    finally:
        with suppress(OSError):
            scratch.unlink()


def make_private(folder: Path) -> None:
    """Make a folder that only this user can enter, or close an existing one to the others."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)


def free_path(path: Path, *other_suffixes: str, numbered: str = "") -> Path:
    """`path`, or if that exists the first free one of NAME-2, NAME-3 and so on.

    Args:
        path: the name to try first.
        other_suffixes: a name is free only if it is also free with each of these.
        numbered: what stands before the number, in place of "NAME-".
    """
    start = numbered or f"{path.stem}-"
    others = (path.with_name(f"{start}{n}{path.suffix}") for n in itertools.count(2))
    return next(
        name
        for name in itertools.chain([path], others)
        if not any(map(os.path.lexists, [name, *map(name.with_suffix, other_suffixes)]))
    )


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Rows as CSV. A leading apostrophe stops a spreadsheet from running text as a formula."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if _looks_like_formula(cell) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def _looks_like_formula(cell: object) -> bool:
    return isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))


def save_json(
    path: str | os.PathLike[str], kind: str, version: int, content: Mapping[str, Any]
) -> Path:
    """Write `json_bytes` as an output, which replaces only a file of the same `kind`."""
    return json_kind(kind).write(path, json_bytes(kind, version, content))


def json_bytes(kind: str, version: int, content: Mapping[str, Any]) -> bytes:
    """`content` under a header that names its format and version."""
    document = {"format": f"oclnb-{kind}", "version": version, **content}
    return json.dumps(document, indent=1, allow_nan=False).encode()


def load_json(
    path: str | os.PathLike[str],
    kind: str,
    newest: int,
    parse: Callable[[bytes], Any] = json.loads,
) -> dict[str, Any]:
    """Read a file that `save_json` wrote with this `kind`, at any version up to `newest`."""
    try:
        if os.path.getsize(path) > MAX_FILE_BYTES:
            raise InputError(f"is larger than the limit of {MAX_FILE_BYTES // 10**6} MB", path)
        document = parse(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from None
    except json.JSONDecodeError as error:
        raise InputError(f"is not valid JSON: {error.msg}", path, error.lineno) from None
    except (UnicodeDecodeError, RecursionError):
        raise InputError("is not a JSON text file", path) from None
    return checked_header(document, kind, newest, path)


def checked_header(
    document: object, kind: str, newest: int, path: str | os.PathLike[str]
) -> dict[str, Any]:
    """`document`, if it names this `kind` of format and a version up to `newest`."""
    if not isinstance(document, dict) or document.get("format") != f"oclnb-{kind}":
        raise InputError(f"is not an oclnb {kind} file", path)
    version = document.get("version")
    if type(version) is not int or not 1 <= version <= newest:
        raise InputError(
            f"has format version {version!r}; this oclnb reads up to version {newest}", path
        )
    return document
