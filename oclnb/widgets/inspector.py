"""The panel that shows what a device offers, alone or beside another."""

from __future__ import annotations

import ipywidgets

from oclnb import display
from oclnb.opencl import Inspection, inspect_device, select_device
from oclnb.opencl.hardware.selection import DeviceLike
from oclnb.widgets.base import OldPanel as Panel
from oclnb.widgets.connected import ContextLink, RuntimeLike, runtime_of
from oclnb.widgets.core.controls import HtmlView, control, row
from oclnb.widgets.core.export import python_cell
from oclnb.widgets.panels.context import device_choices


class DevicePanel(Panel):
    """Limits, extensions and OpenCL C features, searchable. `inspection` is what it shows.

    Args:
        device: a name, a `Device`, a `Runtime`, or a `ContextPanel` to follow. By default it is
            the best device.
        other: a second device, to show beside the first.
    """

    def __init__(self, device: DeviceLike | RuntimeLike = None, other: DeviceLike = None) -> None:
        first = runtime_of(device).device if isinstance(device, RuntimeLike) else device
        ids = [None if wish is None else select_device(wish).id for wish in (first, other)]
        super().__init__("Device inspector")
        self.inspection: Inspection | None = None
        choices = device_choices()
        self.device_choice = control(ipywidgets.Dropdown, "Device", options=choices, value=ids[0])
        self.other_choice = control(
            ipywidgets.Dropdown, "Beside", options=[("nothing", ""), *choices], value=ids[1] or ""
        )
        self.search_box = control(
            ipywidgets.Text, "Search", width="22em", placeholder="atomic, fp64, local memory…"
        )
        self.differences_box = control(ipywidgets.Checkbox, "Only differences")
        self._table = HtmlView().add_class("oclnb-scroll")
        self._table.layout.height = "32em"  # Fixed, so that the page stays put while typing.
        self._options = HtmlView()
        inputs = [self.device_choice, self.other_choice, self.search_box, self.differences_box]
        self.arrange([row(*inputs[:2]), row(*inputs[2:])], [self._table, self._options])
        self.watch(self.refresh, *inputs)
        self._link = ContextLink(self, self.set_runtime)
        self._link.follow(device)
        with self.showing_errors():
            self.refresh()

    def set_runtime(self, rt: RuntimeLike) -> None:
        """Show the device of `rt`, a `Runtime` or a `ContextPanel` to follow."""
        self.device_choice.value = runtime_of(rt).device.id
        self._link.follow(rt)

    def refresh(self) -> Inspection:
        """Show, and return, the rows that the controls ask for."""
        self.inspection = None
        try:
            first, other = select_device(self.device_choice.value), self.other_choice.value
            everything = inspect_device(first, other) if other else inspect_device(first)
        except Exception:
            self._table.clear()
            self._options.clear()
            self.set_status("")
            raise
        with self.quietly():
            self.device_choice.value = first.id
        self.name_device(first.name)
        self.differences_box.disabled = not other
        shown = everything.search(self.search_box.value)
        if other and self.differences_box.value:
            shown = shown.differences()
        self.inspection = shown
        self._table.show(shown)
        self._options.show(_option_strings(everything))
        self.set_status(f"{len(shown.rows)} of {len(everything.rows)} rows")
        return shown

    def to_python(self) -> str:
        """A cell that gives the rows on show."""
        other, words = self.other_choice.value, self.search_box.value.strip()
        ids = [repr(device) for device in (self.device_choice.value, other) if device]
        call = f"oclnb.inspect_device({', '.join(ids)})"
        call += f".search({words!r})" if words else ""
        call += ".differences()" if other and self.differences_box.value else ""
        return python_cell(None, call)


def _option_strings(inspection: Inspection) -> display.Html:
    parts = []
    for facts in inspection.devices:
        options = [facts.ext_option, facts.feature_option]
        summary = display.escape(f"-cl-ext= and -cl-feature= options for {facts.name}")
        blocks = display.join(*(display.code_block(option) for option in options if option))
        parts.append(
            f'<details><summary style="cursor:pointer">{summary}</summary>{blocks}</details>'
        )
    return display.Html("".join(parts))
