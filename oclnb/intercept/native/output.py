"""What watched programs print, for a caller that has no terminal to show it in."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import IO

from oclnb.errors import set_for_block

_KEPT_BYTES = 50_000
_collected: ContextVar[list[str] | None] = ContextVar("collected output", default=None)


def collecting_output() -> AbstractContextManager[list[str]]:
    """Gives a list with a text for each program that this thread runs. A long one keeps its end."""
    return set_for_block(_collected, [])


@contextmanager
def output_file() -> Iterator[IO[bytes] | None]:
    """Where a program is to print; None for our own streams, unless its output is collected."""
    if (collected := _collected.get()) is None:
        yield None
        return
    with tempfile.TemporaryFile() as file:
        try:
            yield file
        finally:
            skipped = file.seek(max(file.seek(0, os.SEEK_END) - _KEPT_BYTES, 0))
            start = f"[The first {skipped:,} bytes are left out.]\n" if skipped else ""
            collected.append(start + file.read(_KEPT_BYTES).decode(errors="replace"))
