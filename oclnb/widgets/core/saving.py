"""What a Save button does besides writing: it replaces nothing, and offers a download."""

from __future__ import annotations

import base64
from pathlib import Path

from oclnb import display

MAX_DOWNLOAD_BYTES = 20_000_000  # A link holds its file, and is stored with the panel's state.


def saved_note(*paths: Path, instead_of: Path | None = None) -> display.Html:
    """Says where the files are, with a link to each for a server on another machine."""
    text = f"Saved {' and '.join(str(path.absolute()) for path in paths)}."
    if instead_of is not None and instead_of not in paths:
        text += f" The name {instead_of.stem} was taken, and nothing was replaced."
    return display.note(display.join(text, *map(_download_link, paths), separator=" "), "good")


def _download_link(path: Path) -> display.Html:
    name = display.escape(path.name)
    if not path.is_file() or path.stat().st_size > MAX_DOWNLOAD_BYTES:
        return display.Html(f"{name} is too large for a download link.")
    address = f"data:application/octet-stream;base64,{base64.b64encode(path.read_bytes()).decode()}"
    style = "color:inherit;text-decoration:underline;white-space:nowrap"
    return display.Html(
        f'<a download="{name}" href="{address}" style="{style}">Download {name}</a>'
    )
