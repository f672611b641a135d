"""Core ipywidgets in the shared look, with labels that are never clipped."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import ipywidgets

from oclnb import display

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ADVANCED = "oclnb-advanced"
"""A CSS class for a control that the workbench shows only under "More settings"."""


def control(
    kind: type[ipywidgets.Widget], label: str = "", *, width: str = "auto", **traits: Any
) -> Any:
    """A labelled input: `control(ipywidgets.Dropdown, "Device", options=...)`."""
    if kind is ipywidgets.Checkbox:
        traits.setdefault("indent", False)
    return kind(
        description=label,
        style={"description_width": "initial"},
        layout={"width": width, "max_width": "100%"},
        **traits,
    )


def text_box(label: str = "", **traits: Any) -> Any:
    """A box whose text a button uses. It is sent whole, at Enter or when the box is left.

    Sent key by key, its end is held back while Python is busy, and the click overtakes that.
    """
    return control(ipywidgets.Text, label, continuous_update=False, **traits)


def plain_button(label: str, *, primary: bool = False, tooltip: str = "") -> ipywidgets.Button:
    """A button that is as wide as its label."""
    return ipywidgets.Button(
        description=label,
        tooltip=tooltip,
        button_style="primary" if primary else "",
        layout={"width": "auto", "flex": "0 0 auto"},
    )


def row(*children: ipywidgets.Widget) -> ipywidgets.HBox:
    """Side by side, wrapping on a narrow page."""
    return ipywidgets.HBox(children).add_class("oclnb-row")


def beside(*children: ipywidgets.Widget) -> ipywidgets.HBox:
    """A table and its figure: side by side where both fit, and else one above the other."""
    return ipywidgets.HBox(children).add_class("oclnb-beside")


def column(*children: ipywidgets.Widget) -> ipywidgets.VBox:
    return ipywidgets.VBox(children, layout={"min_width": "0"})


def set_visible(widget: ipywidgets.Widget, visible: bool) -> None:
    widget.layout.display = None if visible else "none"


def set_class(widget: ipywidgets.DOMWidget, name: str, on: bool) -> None:
    (widget.add_class if on else widget.remove_class)(name)


def dispose(*widgets: ipywidgets.Widget) -> None:
    """Close widgets along with their children, layouts and styles, which `close` leaves alive."""
    for widget in widgets:
        parts = [*getattr(widget, "children", ())]
        parts += [getattr(widget, name, None) for name in ("layout", "style")]
        widget.close()
        dispose(*(part for part in parts if isinstance(part, ipywidgets.Widget) and part.comm))


def replace_children(box: ipywidgets.Box, children: list[ipywidgets.Widget]) -> None:
    """Give a box new children, and dispose of those that it no longer holds."""
    before, box.children = box.children, children
    dispose(*(child for child in before if child not in children))


class HtmlView(ipywidgets.HTML):
    """Shows a result by its `_repr_html_`, `display.Html` as it is, and anything else as text."""

    def __init__(self, content: object = None, *, max_height: str | None = None) -> None:
        super().__init__(layout={"max_height": max_height, "overflow": "auto"})
        self.show(content)

    def show(self, content: object) -> None:
        if hasattr(content, "_repr_html_"):
            self.value = content._repr_html_()
        else:
            self.value = "" if content is None else display.escape(content)
        set_visible(self, bool(self.value))

    def clear(self) -> None:
        self.show(None)


class FigureView(ipywidgets.Image):
    """One image that is redrawn in place, so that nothing flickers, jumps or shows twice."""

    def __init__(self) -> None:
        layout = {"max_width": "100%", "height": "auto", "align_self": "flex-start"}
        super().__init__(format="png", layout={**layout, "display": "none"})

    def show(self, figure: Figure | None, png: bytes | None = None) -> None:
        """`png` is the figure's picture, if that has been drawn already."""
        from oclnb.plots.style import screen_size, to_png

        if figure is None:
            self.clear()
            return
        png = png or to_png(figure)
        with self.hold_sync():
            # With both sides known, the browser keeps the space while it decodes the new image.
            self.width, self.height = map(str, screen_size(figure))
            self.value = png
        set_visible(self, True)

    def clear(self) -> None:
        set_visible(self, False)
        self.value = b""
