"""Device, kernel, run and hints in one card."""

from __future__ import annotations

from collections.abc import Iterable

import ipywidgets

from oclnb.errors import InputError
from oclnb.nonbonded import NonbondedRun
from oclnb.nonbonded.programs import default_kernel
from oclnb.opencl import DeviceError, Runtime
from oclnb.opencl.context import ALL_LEVELS
from oclnb.opencl.hardware.devices import no_device_message
from oclnb.opencl.hardware.selection import DeviceLike
from oclnb.physics import Settings, System
from oclnb.widgets.base import OldPanel as Panel
from oclnb.widgets.connected import RuntimeLike
from oclnb.widgets.core.bench import Bench
from oclnb.widgets.core.controls import column, set_visible
from oclnb.widgets.core.export import runtime_call
from oclnb.widgets.frontend import BundledWidget, bundle_fault
from oclnb.widgets.hints import HintPanel
from oclnb.widgets.kernel import KernelPanel
from oclnb.widgets.nonbonded import NonbondedPanel
from oclnb.widgets.panels.context import ContextPanel
from oclnb.widgets.tuning import RunPanel, SweepPanel
from oclnb.widgets.tuning.base import WorkloadPanel
from oclnb.widgets.viewer.still import display_widget
from oclnb.widgets.workbench.style import STYLE_SHEET
from oclnb.workers.isolation import ready_a_worker
from oclnb.workloads import Workload
from oclnb.workloads.workload import fingerprint

_TOOLS = {"run": "Energies", "sweep": "Sweep", "compare": "A/B"}
_PANELS = {"run": "nonbonded", "sweep": "sweep", "compare": "comparison"}
# With these, the workbench fits a notebook in a window of 1280 by 720 pixels.
_EDITOR_HEIGHT, _HINTS_HEIGHT = "clamp(256px, 100vh - 464px, 560px)", "170px"
_SWEPT_AT_FIRST = 1  # Each variant is a build, so a first sweep should be short.


class Workbench(Panel):
    """Pick a device, edit the nonbonded kernel, run it, and read its energies, times and hints.

    It takes the arguments of `ContextPanel`, and the `system` and `settings` of `NonbondedPanel`.
    Its panels are `context`, `kernel`, `nonbonded`, `hints`, `sweep` and `comparison`. While there
    is no device, asking for any but the first raises `DeviceError`.
    """

    _style_sheet = STYLE_SHEET

    def __init__(
        self,
        device: DeviceLike | RuntimeLike = None,
        diagnostics: bool | None = None,
        *,
        levels: str | Iterable[str] = ALL_LEVELS,
        system: System | str | None = None,
        settings: Settings | None = None,
    ) -> None:
        self.context = ContextPanel(device, diagnostics, levels=levels, bench=Bench())
        self._start = system, settings
        self._parts: tuple[KernelPanel, NonbondedPanel, HintPanel] | None = None
        self._sweep: SweepPanel | None = None
        self._comparison: RunPanel | None = None
        self._shared: Workload | None = None
        self._built_for: NonbondedRun | None = None
        self._fits = True
        self._readied_at: float | None = None
        self._passed_on: BaseException | None = None
        super().__init__("oclnb")
        self.add_class("oclnb-workbench")
        self._build_controls()
        # This must hear of a new runtime before the panels do, which follow the context too.
        self.context.on_change(lambda context: self._follow_context())
        try:
            self._follow_context()
        except BaseException:
            self.close()
            raise

    def _build_controls(self) -> None:
        self.tool_choice = ipywidgets.ToggleButtons(
            options=[(label, name) for name, label in _TOOLS.items()],
            style={"button_width": "auto"},
        ).add_class("oclnb-tools")
        self.watch(lambda: self.show_tool(self.tool_choice.value), self.tool_choice)
        self._tools = self.own(column())
        self._title_row.add_class("oclnb-top")
        self._title_row.children = [
            self._header,
            self.context,
            self.tool_choice,
            self.python_toggle,
        ]
        set_visible(self.tool_choice, False)
        # Below the panels, the exported cell would be out of sight.
        others = [child for child in self.children if child is not self._python_view]
        others.insert(others.index(self._controls), self._python_view)
        page = [] if bundle_fault() else [BundledWidget("page").add_class("oclnb-page")]
        self.children = [*others, *page]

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
        if self._sweep is None:
            workload = self.nonbonded.shipped
            space = _first_space(workload)
            self._sweep = SweepPanel(self.context, workload, space, editor=self.kernel)
            self._add_tool(self._sweep)
        return self._sweep

    @property
    def comparison(self) -> RunPanel:
        """Build A starts as the shipped kernel, and again whenever the problem changes."""
        if self._comparison is None:
            self._comparison = RunPanel(self.context, self.nonbonded.shipped, self.kernel)
            _keep_to_comparing(self._comparison)
            self._add_tool(self._comparison)
        return self._comparison

    def run(self) -> NonbondedRun | None:
        """What Run does: see `NonbondedPanel.run`."""
        return self.nonbonded.run()

    def show_tool(self, name: str) -> None:
        """What to do with the kernel: "run", "sweep" or "compare"."""
        if not isinstance(name, str) or name not in _TOOLS:
            raise InputError(f"{name!r} is not one of {', '.join(_TOOLS)}")
        shown = getattr(self, _PANELS[name])
        for tool in self._tools.children:
            set_visible(tool, tool is shown)
        set_visible(self._plots, name == "run")
        with self.quietly():
            self.tool_choice.value = name
        self._passed_on = None
        self._pass_on_error()
        self.notify()

    def _ipython_display_(self) -> None:
        if self._parts is None:
            display_widget(self)
        else:
            self.nonbonded.plots.viewer.still.display_after(self)

    def to_python(self) -> str:
        """A cell that does what the tool on show does, without the workbench."""
        if self._parts is None:
            return self.context.to_python()
        if self.tool_choice.value != "run":
            return self._tool_on_show().to_python()
        cell, other = self.nonbonded.to_python(), self.context.bench.stand_in
        if other is None:
            return cell
        lines = cell.splitlines()
        hinting = [
            f"intel = {runtime_call(other)}",
            "oclnb.workers.collect_hints(intel, nb)",
            "print(intel.hints)",
        ]
        return "\n".join([*lines[:-1], *hinting, lines[-1], ""])  # The plot must stay last.

    def _opened(self) -> tuple[KernelPanel, NonbondedPanel, HintPanel]:
        if self._parts is None:
            raise DeviceError(str(self.context.error or no_device_message()))
        return self._parts

    def _follow_context(self) -> None:
        if self.context.runtime is None:
            return
        hints = (self._parts or self._open_panels(self.context.runtime))[2]
        for tool in self._tools.children:
            tool.hints_from = self.context.bench.stand_in
        if hints.opinion is not None:
            hints.clear()  # A second opinion would otherwise outstay its runtime.

    def _open_panels(self, rt: Runtime) -> tuple[KernelPanel, NonbondedPanel, HintPanel]:
        file = f"nonbonded/{default_kernel(rt.device).replace('-', '_')}.cl"
        kernel = self.own(KernelPanel(self.context, file, build=False))
        kernel.compact()
        kernel.editor.layout.height = _EDITOR_HEIGHT
        nonbonded = NonbondedPanel(self.context, *self._start, editor=kernel, clear_hints=True)
        kernel.on_run(self._press_main_button)
        kernel.on_change(lambda kernel: self._get_ready_for_edits())
        hints = HintPanel(self.context)
        hints.opinion_button.button_style = ""  # Run is the one to press first.
        hints.table.layout.height = _HINTS_HEIGHT
        self._parts = kernel, nonbonded, hints
        self._shared = nonbonded.shipped
        self._tools.children = [nonbonded]
        form, self._plots = nonbonded.lend_parts()
        parts = kernel, column(self._tools, hints), self._plots.add_class("oclnb-plots")
        self.arrange([form, ipywidgets.Box(parts).add_class("oclnb-columns")])
        for panel in self._parts:
            set_visible(panel.python_toggle, False)
        set_visible(self.tool_choice, True)
        # This fires on the editor's changes too, and before the tools hear of them.
        nonbonded.on_change(lambda nonbonded: self._follow_nonbonded())
        return self._parts

    def _add_tool(self, tool: WorkloadPanel) -> None:
        tool.problem, tool.hints_from, tool.clear_hints = (
            self.nonbonded,
            self.context.bench.stand_in,
            True,
        )
        tool.set_workload(self.nonbonded.shipped)
        tool.on_change(lambda tool: self._follow_tool())
        self.kernel.on_run(self._press_main_button)  # A new tool may have taken the key.
        set_visible(tool, False)
        set_visible(tool.python_toggle, False)
        self._tools.children = [*self._tools.children, tool]

    def _tool_on_show(self) -> WorkloadPanel:
        return getattr(self, _PANELS[self.tool_choice.value])

    def _press_main_button(self) -> None:
        name = self.tool_choice.value
        if name == "run":
            self.nonbonded.run_button.click()
        else:
            (self.sweep.start_button if name == "sweep" else self.comparison.compare_button).click()

    def _get_ready_for_edits(self) -> None:
        """While the user types, start the worker that is to run the edit. Once after each run."""
        request, tools = self.kernel.request, self._tools.children
        last_run = max(tool.hints_began for tool in tools)
        edited = request.source is not None or request.overrides
        if edited and self._readied_at != last_run and not any(tool.running for tool in tools):
            self._readied_at = last_run
            ready_a_worker(self.kernel.rt, self.nonbonded.shipped)

    def _follow_tool(self) -> None:
        """The hints are those of whichever tool ran last, and are as old as its inputs."""
        tool = max(self._tools.children, key=lambda tool: tool.hints_began)
        self.hints.describe(tool.hints_subject, outdated=tool.hints_outdated)
        self.notify()

    def _pass_on_error(self) -> None:
        """The form stays on show above every tool, so what it refuses must show there too."""
        error, before = self.nonbonded.error, self._passed_on
        self._passed_on = error if isinstance(error, InputError) else None
        if self._passed_on is before:
            return
        for tool in self._tools.children[1:]:
            if self._passed_on is not None:
                tool.show_error(self._passed_on)
            elif before is not None and tool.error is before:
                tool.clear_error()

    def _share_workload(self) -> None:
        workload, before = self.nonbonded.shipped, self._shared
        fitted, self._fits = self._fits, self.nonbonded.fits
        if before is None or (workload is before and fitted == self._fits):
            return
        self._shared = workload
        for tool in self._tools.children[1:]:
            tool.set_workload(workload)
        if self._sweep is not None and workload.request.path != before.request.path:
            self._sweep.space_editor.set(_first_space(workload))
        if self._comparison is not None and fingerprint(workload) != fingerprint(before):
            self._comparison.keep_as_a(workload)

    def _follow_nonbonded(self) -> None:
        self._share_workload()
        self._pass_on_error()
        kernel, nonbonded = self.kernel, self.nonbonded
        run, known = nonbonded.last_run, self._built_for
        self._built_for = run
        if run is not known and run and run.build and not nonbonded.stale:
            kernel.show_build(run.build)
        self._follow_tool()


def _keep_to_comparing(panel: RunPanel) -> None:
    """Running and checking memory have their buttons under "Energies"."""
    panel.title = "Compare builds A and B"
    panel.compare_button.button_style = "primary"
    set_visible(panel.run_button, False)
    set_visible(panel.check_button, False)
    panel.set_status("")


def _first_space(workload: Workload) -> dict[str, Iterable[object]]:
    numbers = {
        name: [choice for choice in define.choices if isinstance(choice, int)]
        for name, define in workload.tunable().items()
    }
    longest = sorted(numbers.items(), key=lambda item: -len(item[1]))
    return {name: choices for name, choices in longest[:_SWEPT_AT_FIRST] if choices}
