"""What a rerun of a notebook would leave on the screen, and so in the saved file.

nbval compares all that a kernel sends. A front end saves only what remains after outputs have been
cleared, updated in place, caught by an `Output` widget, or printed over.
"""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionComplete

Output = Mapping[str, Any]


class Screen:
    """Follows a kernel's messages as a front end does. nbclient knows the rules."""

    def __init__(self) -> None:
        self._client = NotebookClient(nbformat.v4.new_notebook(), record_timing=False)
        self._cells = self._client.nb.cells
        self._request: str | None = None
        self.can_still_change = False

    def start_cell(self, kernel_client: Any, request: str) -> None:
        """What answers that execution request belongs to a new cell."""
        self._client.kc, self._request = kernel_client, request
        self._client.clear_before_next_output = False
        self._cells.append(nbformat.v4.new_code_cell())
        self.can_still_change = False

    def receive(self, message: dict[str, Any]) -> None:
        if message["parent_header"].get("msg_id") != self._request:
            return
        if message["msg_type"] == "display_data" and message["content"].get("transient"):
            self.can_still_change = True
        with contextlib.suppress(CellExecutionComplete):
            self._client.process_message(message, self._cells[-1], len(self._cells) - 1)

    @property
    def outputs(self) -> list[Output]:
        """Those of the current cell. A later cell may update them, if `can_still_change`."""
        return self._cells[-1].outputs


def settled(outputs: Sequence[Output], *, keep_tails: bool) -> Iterator[Output]:
    """Copies of the outputs, with one for each stream, as it reads once the cursor has stopped.

    Where a short line is printed over a longer one, JupyterLab keeps the longer one's tail, and
    nbconvert does not.
    """
    streams: dict[str, str] = {}
    for output in outputs:
        if output["output_type"] == "stream":
            streams[output["name"]] = streams.get(output["name"], "") + output["text"]
        else:
            yield copy.deepcopy(output)
    for name, text in streams.items():
        lines = (_printed_over(line, keep_tails) for line in text.split("\n"))
        yield nbformat.v4.new_output("stream", name=name, text="\n".join(lines))


def _printed_over(line: str, keep_tails: bool) -> str:
    shown = ""
    for attempt in filter(None, line.split("\r")):
        first, *after_backspaces = attempt.split("\b")
        for rest in after_backspaces:
            first = first[:-1] + rest
        shown = first + (shown[len(first) :] if keep_tails else "")
    return shown
