"""A control for each build option."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import ipywidgets

from oclnb import display
from oclnb.opencl.programs import BuildOptions
from oclnb.opencl.programs.options import LANGUAGES, SWITCHES, join_words
from oclnb.widgets.core.controls import HtmlView, column, control, row

if TYPE_CHECKING:
    from oclnb.widgets.panels.kernel.panel import KernelPanel


class OptionControls:
    """`inputs` holds a control for each field of `BuildOptions`, by name."""

    def __init__(self, panel: KernelPanel) -> None:
        self._panel = panel
        self.inputs: dict[str, Any] = {
            switch.name: control(ipywidgets.Checkbox, switch.metadata["label"])
            for switch in SWITCHES
        }
        for switch in SWITCHES:
            self.inputs[switch.name].tooltip = switch.metadata["about"]
        versions = [("default", ""), *((version, version) for version in LANGUAGES)]
        self.inputs["language"] = control(ipywidgets.Dropdown, "OpenCL C", options=versions)
        self.inputs["extra"] = control(
            ipywidgets.Text, "Flags", placeholder="any other flags", continuous_update=False
        ).add_class("oclnb-code")
        self.inputs["extra"].layout.flex = "1 1 14em"
        self.remarks = HtmlView()
        self.widget = column(row(*self.inputs.values()), self.remarks)
        for name in self.inputs:
            self._tie(name)

    def render(self, options: BuildOptions, vendor: str) -> None:
        in_force = options.with_environment()
        remarks = []
        for switch in SWITCHES:
            box, variable = self.inputs[switch.name], switch.metadata["variable"]
            self._panel.put(box, bool(getattr(in_force, switch.name)))
            box.disabled = variable in os.environ
            if box.disabled:
                remarks.append(f"{variable} is set, and decides “{box.description}”.")
        self._panel.put(self.inputs["language"], options.language or "")
        self._panel.put(self.inputs["extra"], join_words(options.extra))
        if foreign := options.foreign_flags(vendor):
            remarks.append(f"Left out, as another vendor's: {' '.join(foreign)}")
        self.remarks.show(display.note(" ".join(remarks), "warning") if remarks else None)

    def _tie(self, name: str) -> None:
        def apply() -> None:
            value = self.inputs[name].value
            self._panel.set_options(**{name: (value or None) if name == "language" else value})

        self._panel.watch(apply, self.inputs[name])
