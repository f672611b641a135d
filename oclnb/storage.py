"""Reading text, and writing files so that a crash never leaves half of one."""

from __future__ import annotations

import csv
import io
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from oclnb.errors import InputError

MAX_FILE_BYTES = 512_000_000
_SAMPLE_BYTES = 16_000_000  # how much of a file decides its encoding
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


def write_atomically(path: str | os.PathLike[str], data: bytes) -> Path:
    """Replace `path` with `data` in one step; on failure the old file is untouched.

    As with `open`, a link is followed, permissions stay, and a pipe or device is written to.
    """
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(data)
        else:
            _replace(Path(os.path.realpath(target)), data)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", target) from None
    return target


def append_atomically(path: str | os.PathLike[str], data: bytes) -> Path:
    """Add all of `data` to the end of `path`; on failure or Ctrl-C the file is as it was."""
    target = Path(path)
    if not os.path.isfile(target):
        return write_atomically(target, data)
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


def _replace(file: Path, data: bytes) -> None:
    scratch = file.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        scratch.write_bytes(data)
        with suppress(OSError):  # There is no old file, or the file system has no modes.
            shutil.copymode(file, scratch)
        scratch.replace(file)
    finally:
        with suppress(OSError):
            scratch.unlink()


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
    """Write `content` under a header that names its format and version."""
    document = {"format": f"oclnb-{kind}", "version": version, **content}
    return write_atomically(path, json.dumps(document, indent=1, allow_nan=False).encode())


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
