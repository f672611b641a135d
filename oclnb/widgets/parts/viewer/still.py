"""A still picture that a saved notebook keeps of a live 3D view.

A notebook saves no widget's state. So the picture is an output of its own, which follows the
widget's, and which is hidden for as long as that widget is alive.
"""

from __future__ import annotations

import base64
from collections.abc import Callable
from typing import Any

import ipywidgets
from IPython.core.getipython import get_ipython
from IPython.display import display

STYLE_SHEET = """<style>
.jp-OutputArea-child:has(.oclnb-has-still) + .jp-OutputArea-child { display: none; }
</style>"""
# One transparent pixel.
BLANK = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAAC0lEQVR4nGNgAAIAAAUAAXpeqz8AAAAASUVORK5CYII="
)


def display_widget(widget: ipywidgets.DOMWidget) -> None:
    """What IPython does for a widget that has no `_ipython_display_` of its own."""
    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    display(
        {"text/plain": repr(widget), "application/vnd.jupyter.widget-view+json": view}, raw=True
    )


class Still:
    """The outputs that hold the picture.

    Args:
        draw: gives the picture as a PNG, or None if there is nothing to show.
    """

    def __init__(self, draw: Callable[[], bytes | None]) -> None:
        self._draw = draw
        self._outputs: list[Any] = []

    def display_after(self, widget: ipywidgets.DOMWidget) -> None:
        """Show `widget` in the cell that is running, and the picture after it."""
        display_widget(widget.add_class("oclnb-has-still"))
        if hasattr(get_ipython(), "kernel"):
            self._outputs.append(display(self._picture(), raw=True, display_id=True))

    def update(self) -> None:
        if self._outputs:
            picture = self._picture()
            for output in self._outputs:
                output.update(picture, raw=True)

    def _picture(self) -> dict[str, str]:
        png = self._draw()
        return {"image/png": BLANK if png is None else base64.b64encode(png).decode()}
