"""The offer to open a capture, and the workbench that then takes the place of the hints."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from oclnb.errors import InputError
from oclnb.hints.diagnosis import Diagnosis
from oclnb.opencl.hardware.devices import real_devices
from oclnb.widgets.core.controls import column, row, set_class, set_visible
from oclnb.widgets.core.panel import Panel

if TYPE_CHECKING:
    from oclnb.widgets.panels.workbench import Workbench

STYLE_SHEET = """
.oclnb-has-workbench > .widget-vbox > :not(.oclnb-capture),
.oclnb-has-workbench > :is(.oclnb-notes, .oclnb-bar, .widget-hbox) { display: none; }
.oclnb-panel .oclnb-capture > .oclnb-workbench { border: none; padding: 0; margin: 0; }
"""


class CaptureOffer:
    """Lives in `panel`. Each capture keeps its workbench, and so its edits, until that closes."""

    def __init__(self, panel: Panel[Any, Any]) -> None:
        self._panel = panel
        self._latest: tuple[Path, Diagnosis] | None = None
        self._workbenches: dict[Path, Workbench] = {}
        self._shown: Workbench | None = None
        self.open_button = panel.button("Open", self.open, primary=True)
        self.back_button = panel.button("Back to the hints", self.back).add_class("oclnb-quiet")
        self._buttons = row(self.open_button, self.back_button)
        self.widget = column(self._buttons).add_class("oclnb-capture")

    def offer(self, path: Path, diagnosis: Diagnosis) -> None:
        """`path` has just been captured from the program of `diagnosis`."""
        self._latest = path.absolute(), diagnosis
        self._workbenches.pop(self._latest[0], None)

    def open(self) -> Workbench:
        """Show the latest capture in a workbench, on the program's device if that is a real one."""
        from oclnb.widgets.panels.workbench import Workbench  # It has a HintPanel of its own.

        if self._latest is None:
            raise InputError("nothing has been captured yet; press “Capture” beside a kernel")
        path, diagnosis = self._latest
        if path not in self._workbenches:
            used = (each for each in real_devices() if each.name == diagnosis.recording.device)
            with self._panel.waiting("Opening"):
                workbench = Workbench(next(used, None), workload=path)
            workbench.tool("program").use(diagnosis.command)
            self._workbenches[path] = self._panel.own(workbench)
        self._shown = self._workbenches[path]
        self._panel.refresh()
        return self._shown

    def back(self) -> None:
        """Show the hints again."""
        self._shown = None
        self._panel.refresh()

    def render(self) -> None:
        set_visible(self.widget, self._latest is not None)
        if self._latest is not None:
            self.open_button.tooltip = f"Edit and profile {self._latest[0].name} in the workbench"
        set_visible(self.open_button, self._shown is None)
        set_visible(self.back_button, self._shown is not None)
        set_class(self._panel, "oclnb-has-workbench", self._shown is not None)
        self.widget.children = [self._buttons, *filter(None, [self._shown])]
