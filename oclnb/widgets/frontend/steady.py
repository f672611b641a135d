"""HTML that can be read and clicked while it is being updated."""

from __future__ import annotations

from collections.abc import Callable

import traitlets

from oclnb import display
from oclnb.widgets.core.controls import HtmlView
from oclnb.widgets.frontend.bundled import BundledWidget, bundle_fault


class SteadyView(BundledWidget):
    """Like `HtmlView`, but an update keeps open what the reader has opened, and the scrolling.

    An element is known from one update to the next by its `data-key` attribute. A table scrolls
    sideways to a cell whose `data-reveal` attribute is new.
    """

    value = traitlets.Unicode().tag(sync=True)

    def __init__(self) -> None:
        super().__init__("steady", layout={"overflow": "auto"})

    def show(self, content: display.Html) -> None:
        self.value = content

    def on_pick(self, callback: Callable[[str], object]) -> None:
        """At a click on an element that has a `data-pick` attribute, pass that to `callback`."""
        self.on_msg(lambda widget, message, buffers: callback(message["pick"]))


def steady_view() -> SteadyView | HtmlView:
    """A `SteadyView`, or a plain view where this install has no bundles."""
    return HtmlView() if bundle_fault() else SteadyView()
