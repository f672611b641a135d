"""Device, kernel, run and hints in one card."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import ipywidgets

from oclnb.errors import InputError
from oclnb.nonbonded import NonbondedRun
from oclnb.opencl import DeviceError, Runtime
from oclnb.opencl.context import ALL_LEVELS
from oclnb.opencl.hardware.devices import no_device_message
from oclnb.opencl.hardware.selection import DeviceLike
from oclnb.physics import Settings, System
from oclnb.widgets.core.bench import Setup
from oclnb.widgets.core.controls import HtmlView, column, set_visible
from oclnb.widgets.core.outcome import Inputs
from oclnb.widgets.core.panel import Panel
from oclnb.widgets.frontend import BundledWidget, bundle_fault
from oclnb.widgets.panels.context import ContextPanel
from oclnb.widgets.panels.hints import HintPanel
from oclnb.widgets.panels.kernel import KernelPanel
from oclnb.widgets.panels.nonbonded import NonbondedPanel
from oclnb.widgets.panels.run import RunPanel
from oclnb.widgets.panels.sweep import SweepPanel
from oclnb.widgets.panels.workbench.style import STYLE_SHEET
from oclnb.widgets.parts.viewer.still import display_widget
from oclnb.workers.isolation import ready_a_worker

_TOOLS = {"run": "Energies", "sweep": "Sweep", "compare": "A/B"}
_PANELS = {"run": "nonbonded", "sweep": "sweep", "compare": "comparison"}
# With this, the workbench fits a notebook in a window of 1280 by 720 pixels.
_EDITOR_HEIGHT = "clamp(256px, 100vh - 464px, 560px)"
_Tool = TypeVar("_Tool", bound=Panel[Any, Any])


@dataclass(frozen=True, eq=False)
class _Showing(Inputs):
    tool: str
    setup: Setup | None
    outcome: object


class Workbench(Panel[_Showing, None]):
    """Pick a device, edit the nonbonded kernel, run it, and read its energies, times and hints.

    It takes the arguments of `ContextPanel`, and the `system` and `settings` of `NonbondedPanel`.
    Its panels are `context`, `kernel`, `nonbonded`, `hints`, `sweep` and `comparison`. While there
    is no device, asking for any but the first raises `DeviceError`.
    """

    _style_sheet = STYLE_SHEET
    _is_followed = True

    def __init__(
        self,
        device: DeviceLike | Runtime | ContextPanel = None,
        diagnostics: bool | None = None,
        *,
        levels: str | Iterable[str] = ALL_LEVELS,
        system: System | str | None = None,
        settings: Settings | None = None,
    ) -> None:
        super().__init__("oclnb")
        self.add_class("oclnb-workbench")
        self._start = system, settings
        self._parts: tuple[KernelPanel, NonbondedPanel, HintPanel] | None = None
        self._tools: dict[str, Panel[Any, Any]] = {}
        self._tool = "run"
        self._readied_for: object = self
        self.tool_choice = ipywidgets.ToggleButtons(
            options=[(label, name) for name, label in _TOOLS.items()],
            style={"button_width": "auto"},
        ).add_class("oclnb-tools")
        self.watch(lambda: self.show_tool(self.tool_choice.value), self.tool_choice)
        self._tool_column, self._form_error = self.own(column()), self.own(HtmlView())
        self.own(self.tool_choice)
        try:
            self.context = self.own(
                ContextPanel(device, diagnostics, levels=levels, bench=self.bench)
            )
            self._card.add_to_title(self.context, self.tool_choice).add_class("oclnb-top")
            if not bundle_fault():
                self.children = [*self.children, BundledWidget("page").add_class("oclnb-page")]
            self.arrange([])
            self._open_parts()
        except BaseException:
            self.close()
            raise
        self.context.on_change(lambda context: self._open_parts())

    @property
    def kernel(self) -> KernelPanel:
        """The editor of the nonbonded kernel."""
        return self._opened()[0]

    @property
    def nonbonded(self) -> NonbondedPanel:
        """The panel that chooses the physics, runs, and shows the energies."""
        return self._opened()[1]

    @property
    def hints(self) -> HintPanel:
        """The panel with the hints of the last run."""
        return self._opened()[2]

    @property
    def sweep(self) -> SweepPanel:
        """The panel that sweeps the kernel's defines. It is made on first use."""
        self._opened()
        made = self._tools.get("sweep")
        return made if isinstance(made, SweepPanel) else self._add("sweep", SweepPanel(self.bench))

    @property
    def comparison(self) -> RunPanel:
        """Build A starts as the shipped kernel, and again whenever the problem changes."""
        self._opened()
        if isinstance(made := self._tools.get("compare"), RunPanel):
            return made
        return self._add("compare", RunPanel(self.bench, compares_only=True))

    def run(self) -> NonbondedRun | None:
        """What Run does: see `NonbondedPanel.run`."""
        return self.nonbonded.run()

    def show_tool(self, name: str) -> None:
        """What to do with the kernel: "run", "sweep" or "compare"."""
        if not isinstance(name, str) or name not in _TOOLS:
            raise InputError(f"{name!r} is not one of {', '.join(_TOOLS)}")
        getattr(self, _PANELS[name])
        self._tool = name
        self.refresh()

    def inputs(self) -> _Showing:
        tool = self._tools.get(self._tool)
        inputs = tool and tool.read_inputs()[0]
        return _Showing(self._tool, inputs and inputs.setup, tool and tool.outcome)

    def render(self, inputs: _Showing | None, outcome: object) -> None:
        self.put(self.tool_choice, self._tool)
        set_visible(self.tool_choice, self._parts is not None)
        if self._parts is None:
            return
        self._tool_column.children = list(self._tools.values())
        for name, tool in self._tools.items():
            set_visible(tool, name == self._tool)
        set_visible(self._plots, self._tool == "run")
        # The form stays on show above every tool, so what it refuses must show there too.
        error, shown = self.nonbonded.error, self._tools[self._tool].error
        is_hidden = isinstance(error, InputError) and str(error) != str(shown)
        self._form_error.show(self.describe(error) if is_hidden else None)

    def python(self, inputs: _Showing) -> str:
        """That of the tool on show."""
        return self._tools.get(inputs.tool, self.context).to_python()

    def _ipython_display_(self) -> None:
        if self._parts is None:
            display_widget(self)
        else:
            self.nonbonded.plots.viewer.still.display_after(self)

    def _opened(self) -> tuple[KernelPanel, NonbondedPanel, HintPanel]:
        if self._parts is None:
            raise DeviceError(str(self.context.error or no_device_message()))
        return self._parts

    def _open_parts(self) -> None:
        """They need a device, which may come only later."""
        if self._parts is not None or self.bench.runtime is None:
            return
        nonbonded = self._add("run", NonbondedPanel(self.bench, *self._start))
        kernel, hints = self.own(KernelPanel(self.bench)), self.own(HintPanel(self.bench))
        kernel.editor.layout.height = _EDITOR_HEIGHT
        kernel.on_run(lambda: self._tools[self._tool].press_main_button())
        kernel.on_change(lambda kernel: self._get_ready_for_edits())
        self._plots = column(nonbonded.plots.choice, nonbonded.plots.widget)
        parts = kernel, column(self._tool_column, hints), self._plots.add_class("oclnb-plots")
        self._parts = kernel, nonbonded, hints
        columns = ipywidgets.Box(parts).add_class("oclnb-columns")
        self.arrange([nonbonded.form.widget, self._form_error], [columns])

    def _add(self, name: str, tool: _Tool) -> _Tool:
        self._tools = {**self._tools, name: self.own(tool)}
        tool.whole = self
        self.refresh()
        return tool

    def _get_ready_for_edits(self) -> None:
        """While the user types, start the worker that is to run the edit. Once after each run."""
        last_run, inputs = self.bench.hints_about, self.nonbonded.read_inputs()[0]
        is_idle = not any(tool.running for tool in self._tools.values())
        if inputs and inputs.setup.kernel.edits and self._readied_for is not last_run and is_idle:
            self._readied_for = last_run
            ready_a_worker(self.rt, inputs.setup.problem.workload(self.rt))
