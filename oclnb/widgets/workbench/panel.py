"""Device, kernel, run and hints in one card."""

from __future__ import annotations

from collections.abc import Iterable

import ipywidgets

from oclnb.errors import InputError
from oclnb.nonbonded.programs import default_kernel
from oclnb.opencl import DeviceError, Runtime
from oclnb.opencl.context import ALL_LEVELS
from oclnb.opencl.hardware.devices import no_device_message
from oclnb.opencl.hardware.selection import DeviceLike
from oclnb.physics import Settings, System
from oclnb.widgets.base import Panel
from oclnb.widgets.controls import column, set_visible
from oclnb.widgets.export import runtime_call
from oclnb.widgets.hints import HintPanel
from oclnb.widgets.kernel import KernelPanel
from oclnb.widgets.nonbonded import NonbondedPanel
from oclnb.widgets.tuning import RunPanel, SweepPanel
from oclnb.widgets.workbench.context import StandInContextPanel
from oclnb.widgets.workbench.style import STYLE_SHEET
from oclnb.workers import NonbondedRun
from oclnb.workloads import Workload
from oclnb.workloads.workload import fingerprint

_TOOLS = {"run": "Energies", "sweep": "Sweep", "compare": "A/B"}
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
        device: DeviceLike | Runtime = None,
        diagnostics: bool | None = None,
        *,
        levels: str | Iterable[str] = ALL_LEVELS,
        system: System | str | None = None,
        settings: Settings | None = None,
    ) -> None:
        self.context = StandInContextPanel(device, diagnostics, levels=levels)
        self._start = system, settings
        self._parts: tuple[KernelPanel, NonbondedPanel, HintPanel] | None = None
        self._sweep: SweepPanel | None = None
        self._comparison: RunPanel | None = None
        self._shared: Workload | None = None
        self._built_for: NonbondedRun | None = None
        super().__init__("oclnb workbench")
        self.add_class("oclnb-workbench")
        self._build_controls()
        try:
            self._follow_context()
        except BaseException:
            self.close()
            raise
        self.context.on_change(lambda context: self._follow_context())

    def _build_controls(self) -> None:
        self.tool_choice = ipywidgets.ToggleButtons(
            options=[(label, name) for name, label in _TOOLS.items()],
            style={"button_width": "auto"},
        ).add_class("oclnb-tools")
        self.watch(lambda: self.show_tool(self.tool_choice.value), self.tool_choice)
        self._tools, self._rest = column(), column()
        self.own(self._tools)
        self._title_row.children = [self._header, self.tool_choice, self.python_toggle]
        set_visible(self.tool_choice, False)
        self.context.add_class("oclnb-inline")
        set_visible(self.context.python_toggle, False)
        self.arrange([self.context, self._rest])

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
            self._sweep = SweepPanel(self.kernel.rt, workload, space, editor=self.kernel)
            self._add_tool(self._sweep)
        return self._sweep

    @property
    def comparison(self) -> RunPanel:
        """Build A starts as the shipped kernel, and again whenever the problem changes."""
        if self._comparison is None:
            self._comparison = RunPanel(
                self.kernel.rt,
                self.nonbonded.shipped,
                self.kernel,
                hints_from=self.context.stand_in,
            )
            self._add_tool(self._comparison)
        return self._comparison

    def run(self) -> NonbondedRun | None:
        """What Run does: see `NonbondedPanel.run`."""
        return self.nonbonded.run()

    def show_tool(self, name: str) -> None:
        """What to do with the kernel: "run", "sweep" or "compare"."""
        if not isinstance(name, str) or name not in _TOOLS:
            raise InputError(f"{name!r} is not one of {', '.join(_TOOLS)}")
        shown = getattr(self, {"run": "nonbonded", "sweep": "sweep", "compare": "comparison"}[name])
        for tool in self._tools.children:
            set_visible(tool, tool is shown)
        with self.quietly():
            self.tool_choice.value = name

    def to_python(self) -> str:
        """A cell that repeats the run, and collects its hints, without the workbench."""
        if self._parts is None:
            return self.context.to_python()
        cell, other = self.nonbonded.to_python(), self.context.stand_in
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
        rt, stand_in = self.context.runtime, self.context.stand_in
        if rt is None:
            return
        _, nonbonded, hints = self._parts or self._open_panels(rt)
        for tool in filter(None, (nonbonded, self._comparison)):
            tool.hints_from = stand_in
        nonbonded.set_runtime(rt)
        if hints.opinion is not None:
            hints.clear()  # A second opinion would otherwise outstay its runtime.
        hints.set_runtime(stand_in or rt)
        if (stand_in or rt).dry_run and (stand_in or rt).diagnostics:
            hints.set_status("from Intel's driver, in a dry run", "good")
        # The dry run has no times to add to a replay, and its hints are Intel's already.
        for widget in (hints.opinion_button, hints.model_choice):
            set_visible(widget, stand_in is None and not rt.dry_run)

    def _open_panels(self, rt: Runtime) -> tuple[KernelPanel, NonbondedPanel, HintPanel]:
        file = f"nonbonded/{default_kernel(rt.device).replace('-', '_')}.cl"
        kernel = self.own(KernelPanel(rt, file, build=False))
        kernel.compact()
        nonbonded = NonbondedPanel(rt, *self._start, editor=kernel, clear_hints=True)
        hints = HintPanel(rt).add_class("oclnb-hints").add_class("oclnb-inline")
        hints.opinion_button.button_style = ""  # Run is the one to press first.
        hints.table.layout.max_height = "13.6em"
        self._parts = kernel, nonbonded, hints
        self._shared = nonbonded.shipped
        self._tools.children = [nonbonded]
        self._rest.children = [kernel, self._tools, hints]
        for panel in self._parts:
            set_visible(panel.python_toggle, False)
        set_visible(self.tool_choice, True)
        # This fires on the editor's changes too, and before the tools hear of them.
        nonbonded.on_change(lambda nonbonded: self._follow_nonbonded())
        return self._parts

    def _add_tool(self, tool: Panel) -> None:
        set_visible(tool, False)
        self._tools.children = [*self._tools.children, tool]

    def _share_workload(self) -> None:
        workload, before = self.nonbonded.shipped, self._shared
        if before is None or workload is before:
            return
        self._shared = workload
        if self._sweep is not None:
            self._sweep.set_workload(workload)
            if workload.request.path != before.request.path:
                self._sweep.space_editor.set(_first_space(workload))
        if self._comparison is not None:
            self._comparison.set_workload(workload)
            if fingerprint(workload) != fingerprint(before):
                self._comparison.keep_as_a(workload)

    def _follow_nonbonded(self) -> None:
        self._share_workload()
        kernel, nonbonded = self.kernel, self.nonbonded
        run, known = nonbonded.last_run, self._built_for
        self._built_for = run
        if run is not known and run and run.build and not nonbonded.stale:
            kernel.show_build(run.build)
        self.notify()


def _first_space(workload: Workload) -> dict[str, Iterable[object]]:
    numbers = {
        name: [choice for choice in define.choices if isinstance(choice, int)]
        for name, define in workload.tunable().items()
    }
    longest = sorted(numbers.items(), key=lambda item: -len(item[1]))
    return {name: choices for name, choices in longest[:_SWEPT_AT_FIRST] if choices}
