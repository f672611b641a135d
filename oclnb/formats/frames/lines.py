"""The lines of a trajectory in text, which may end anywhere if it is still being written."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Self

from oclnb.formats.frames.frame import CutOff
from oclnb.formats.text import read_lines

MAX_TEXT_BYTES = 10**13


class FrameLines:
    """An iterator that can look ahead, and take a frame at a time.

    Attributes:
        number: of the next line.
        ends_abruptly: whether the file's last line lacks its end.
    """

    def __init__(self, path: Path) -> None:
        self.number, self._read, self._size = 1, 0, path.stat().st_size
        self._lines = read_lines(path, MAX_TEXT_BYTES)
        self._ahead: deque[str] = deque()
        self._last_shape: tuple[int, int] | None = None
        with path.open("rb") as file:
            file.seek(max(self._size - 4, 0))
            self.ends_abruptly = not file.read(4).rstrip(b"\0\x1a").endswith((b"\n", b"\r"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lines.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        text = self._ahead.popleft() if self._ahead else next(self._lines)
        self.number += 1
        self._read += len(text) + 1
        return text

    @property
    def share(self) -> float:
        """How much of the file has been taken."""
        return min(self._read / self._size, 1.0)

    def peek(self, ahead: int = 0) -> str:
        """A line that is still to be taken, or "" past the end."""
        self._ahead.extend(itertools.islice(self._lines, max(ahead + 1 - len(self._ahead), 0)))
        return self._ahead[ahead] if ahead < len(self._ahead) else ""

    def at_end(self) -> bool:
        """Whether only blank lines are left."""
        ahead = 0
        while not self.peek(ahead).strip():
            if (ahead := ahead + 1) > len(self._ahead):
                return True
        return False

    def put_back(self, texts: list[str]) -> None:
        self._ahead.extendleft(reversed(texts))
        self.number -= len(texts)
        self._read -= sum(map(len, texts)) + len(texts)

    def take(self, count: int) -> list[str]:
        """Raises `CutOff` if fewer are left."""
        if len(texts := list(itertools.islice(self, count))) < count:
            raise CutOff
        return texts

    def take_through(self, is_last: Callable[[str], bool]) -> list[str]:
        texts = []
        for text in self:
            texts.append(text)
            if is_last(text):
                return texts
        raise CutOff

    def take_frame(self, count: int) -> list[str]:
        """Lines that end a frame. Numbers that were cut short may still read as numbers.

        So where the file ends abruptly, its last line must look like that of the frame before.
        """
        texts = self.take(count)
        words = texts[-1].split() or [""]
        before, self._last_shape = self._last_shape, (len(words), len(words[-1].partition(".")[2]))
        if self.ends_abruptly and before and self._last_shape < before and self.at_end():
            raise CutOff
        return texts
