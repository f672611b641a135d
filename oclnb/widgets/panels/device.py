"""The panel that shows what a device offers, alone or beside another."""

from __future__ import annotations

from dataclasses import dataclass

import ipywidgets

from oclnb import display
from oclnb.opencl import Inspection, Runtime, inspect_device, select_device
from oclnb.opencl.hardware.selection import DeviceLike
from oclnb.widgets.core.card import Status
from oclnb.widgets.core.controls import HtmlView, control, row
from oclnb.widgets.core.export import python_cell
from oclnb.widgets.core.job import Job
from oclnb.widgets.core.outcome import Inputs, Outcome
from oclnb.widgets.core.panel import Panel, RuntimeLike
from oclnb.widgets.panels.context import device_choices


@dataclass(frozen=True, eq=False)
class _Devices(Inputs):
    device: str | None
    other: str


class DevicePanel(Panel[_Devices, Inspection]):
    """Limits, extensions and OpenCL C features, searchable.

    Args:
        device: a name, a `Device`, a `Runtime`, or a `ContextPanel` to follow. By default it is
            the best device.
        other: a second device, to show beside the first.
    """

    def __init__(self, device: DeviceLike | RuntimeLike = None, other: DeviceLike = None) -> None:
        rt, named = (device, None) if isinstance(device, Runtime | Panel) else (None, device)
        self._picked = None if named is None else select_device(named).id  # type: ignore[arg-type]
        beside = "" if other is None else select_device(other).id
        super().__init__("Device inspector", rt)
        self._picked_on = self.bench.runtime
        choices = device_choices()
        self.device_choice = control(ipywidgets.Dropdown, "Device", options=choices, value=None)
        self.other_choice = control(
            ipywidgets.Dropdown, "Beside", options=[("nothing", ""), *choices], value=beside
        )
        self.search_box = control(
            ipywidgets.Text, "Search", width="22em", placeholder="atomic, fp64, local memory…"
        )
        self.differences_box = control(ipywidgets.Checkbox, "Only differences")
        self.watch(self._pick, self.device_choice)
        self.watch(self.refresh, self.other_choice, self.search_box, self.differences_box)
        self._table = HtmlView().add_class("oclnb-scroll")
        self._table.layout.height = "32em"  # Fixed, so that the page stays put while typing.
        self._options = HtmlView()
        menus = row(self.device_choice, self.other_choice)
        self.arrange(
            [menus, row(self.search_box, self.differences_box)], [self._table, self._options]
        )
        with self.showing_errors():
            self.inspect()
        self.on_change(lambda panel: self.inspect() if self.stale else None)

    @property
    def inspection(self) -> Inspection | None:
        """The rows on show."""
        everything = self.outcome.value if self.outcome else None
        if everything is None:
            return None
        found = everything.search(self.search_box.value)
        only_differences = len(everything.devices) > 1 and self.differences_box.value
        return found.differences() if only_differences else found

    def inspect(self) -> Inspection:
        """Ask the chosen devices, and return all their rows. The panel does so by itself."""
        return self.perform("Asking the driver", _inspect)

    def inputs(self) -> _Devices:
        """The menu's choice holds until the context that the panel follows changes."""
        rt = self.bench.runtime
        is_picked = rt is None or (self._picked is not None and rt is self._picked_on)
        return _Devices(self._picked if is_picked else self.rt.device.id, self.other_choice.value)

    def device_name(self) -> str:
        everything = self.outcome and self.outcome.value
        return everything.devices[0].name if everything else ""

    def status(self, value: Inspection | None) -> Status:
        shown = self.inspection
        return f"{len(shown.rows)} of {len(value.rows)} rows" if value and shown else "", "neutral"

    def render(
        self, inputs: _Devices | None, outcome: Outcome[_Devices, Inspection] | None
    ) -> None:
        everything = outcome and outcome.value
        if inputs is not None and (inputs.device or everything):
            self.put(self.device_choice, inputs.device or select_device().id)
        self.differences_box.disabled = not self.other_choice.value
        self._table.show(self.inspection)
        self._options.show(everything and _option_strings(everything))

    def python(self, inputs: _Devices) -> str:
        words = self.search_box.value.strip()
        ids = [repr(each) for each in (inputs.device or select_device().id, inputs.other) if each]
        call = f"oclnb.inspect_device({', '.join(ids)})"
        call += f".search({words!r})" if words else ""
        call += ".differences()" if inputs.other and self.differences_box.value else ""
        return python_cell(None, call)

    def _pick(self) -> None:
        self._picked, self._picked_on = self.device_choice.value, self.bench.runtime


def _inspect(inputs: _Devices, job: Job) -> Inspection:
    first = select_device(inputs.device)
    return inspect_device(first, inputs.other) if inputs.other else inspect_device(first)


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
