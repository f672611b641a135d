"""A line of a kernel's source."""

from __future__ import annotations

import os
from typing import NamedTuple


class Place(NamedTuple):
    """A `line` of a source `file`, counted from 1. The file is named as in compiler messages."""

    file: str
    line: int

    def words(self, beside: str | None = None) -> str:
        """'tile.clh:12', or 'line 12'.

        Args:
            beside: the file that needs no naming.
        """
        return f"line {self.line}" if self.file == beside else str(self)

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"
