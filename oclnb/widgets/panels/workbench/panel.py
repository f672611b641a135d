"""One editor, with every tool beside it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import ipywidgets

from oclnb.errors import InputError, UnsupportedError
from oclnb.nonbonded import NonbondedRun
from oclnb.opencl import DeviceError, Runtime
from oclnb.opencl.context import ALL_LEVELS
from oclnb.opencl.hardware.devices import no_device_message
from oclnb.opencl.hardware.selection import DeviceLike
from oclnb.opencl.programs.preprocessor.declarations import kernel_definition
from oclnb.opencl.programs.sources import StrPath, file_to_edit
from oclnb.physics import Settings, System
from oclnb.profiling import Place, Profile
from oclnb.widgets.core import hand
from oclnb.widgets.core.controls import ADVANCED, HtmlView, column, set_class, set_visible
from oclnb.widgets.core.kernel import EditedKernel
from oclnb.widgets.core.outcome import Inputs
from oclnb.widgets.core.panel import Panel
from oclnb.widgets.core.saving import saved_note
from oclnb.widgets.core.tool import GivenWorkload, given_kernel_workload
from oclnb.widgets.frontend import BundledWidget, bundle_fault
from oclnb.widgets.panels.assembly import AssemblyPanel
from oclnb.widgets.panels.context import ContextPanel
from oclnb.widgets.panels.debugger import DebugPanel
from oclnb.widgets.panels.hints import HintPanel
from oclnb.widgets.panels.kernel import KernelPanel
from oclnb.widgets.panels.kernel.saving import WorkloadSaver
from oclnb.widgets.panels.nonbonded import NonbondedPanel
from oclnb.widgets.panels.profile import ProfilePanel
from oclnb.widgets.panels.run import RunPanel
from oclnb.widgets.panels.sweep import SweepPanel
from oclnb.widgets.panels.workbench.program import ProgramPanel
from oclnb.widgets.panels.workbench.result import ResultPanel
from oclnb.widgets.panels.workbench.style import STYLE_SHEET
from oclnb.widgets.parts.viewer.still import display_widget
from oclnb.workers import IsolatedRun
from oclnb.workloads import KernelWorkload, WorkloadLike, as_workload

_FIRST_FILE, _FIRST_LINE = "interactions.clh", "const real repulsion ="
_FIRST_SCREEN_LINES = 30


class _Tool(NamedTuple):
    label: str
    make: Callable[..., Panel[Any, Any]]
    starts_when_opened: bool = False


_TOOLS = {
    "run": _Tool("Result", ResultPanel),
    "profile": _Tool("Profile", ProfilePanel, starts_when_opened=True),
    "assembly": _Tool("Assembly", AssemblyPanel, starts_when_opened=True),
    "sweep": _Tool("Sweep", SweepPanel),
    "compare": _Tool("A/B", lambda bench: RunPanel(bench, compares_only=True)),
    "debug": _Tool("Debug", DebugPanel, starts_when_opened=True),
    "program": _Tool("Program", ProgramPanel),
}


@dataclass(frozen=True, eq=False)
class _Showing(Inputs):
    tool: str
    inputs: object
    outcome: object


class Workbench(Panel[_Showing, None]):
    """Edit a kernel on the left, and get its result, hints, profile and assembly on the right.

    While there is no device, asking for any part but `context` raises `DeviceError`.

    Args:
        device, diagnostics, levels: as for `ContextPanel`.
        workload: a `KernelWorkload`, or the path of a .oclnb file. A .cl file, which may be a new
            one, can be edited and compiled but has no input to run on. By default the workbench
            has the nonbonded kernel.
        system, settings: for the nonbonded kernel, as for `NonbondedPanel`.

    Example:
        bench = oclnb.Workbench(workload="blur.oclnb")
        bench.profile().findings
    """

    _style_sheet = STYLE_SHEET
    _is_followed = True

    def __init__(
        self,
        device: DeviceLike | Runtime | ContextPanel = None,
        diagnostics: bool | None = None,
        *,
        workload: WorkloadLike | StrPath | None = None,
        levels: str | Iterable[str] = ALL_LEVELS,
        system: System | str | None = None,
        settings: Settings | None = None,
    ) -> None:
        if workload is not None and (system is not None or settings is not None):
            raise InputError("system= and settings= are for the nonbonded kernel, not workload=")
        if isinstance(device, KernelWorkload):
            raise InputError("the first argument is the device; write Workbench(workload=...)")
        self._given = None if workload is None else _open(workload)
        self._atoms = system, settings
        super().__init__("oclnb")
        self.add_class("oclnb-workbench")
        self._parts: tuple[KernelPanel, HintPanel] | None = None
        self._tools: dict[str, Panel[Any, Any]] = {}
        self._tool = "run"
        self._saver: WorkloadSaver | None = None
        self._first_view: tuple[Place, str] | None = None
        self._labels = labels = {name: tool.label for name, tool in _TOOLS.items()}
        file = Path(workload) if isinstance(workload, str | os.PathLike) else None
        self._archive = None if file is None or file.suffix == ".cl" else file
        if self._archive is None:
            del labels["program"]  # Only a saved workload can be a capture.
        if workload is None:
            labels["run"] = "Energies"
        self.tool_choice = ipywidgets.ToggleButtons(
            options=[(label, name) for name, label in labels.items()],
            style={"button_width": "auto"},
        ).add_class("oclnb-tools")
        self.watch(lambda: self.show_tool(self.tool_choice.value), self.tool_choice)
        self.more_toggle = ipywidgets.ToggleButton(
            description="More settings", layout={"width": "auto", "flex": "0 0 auto"}
        ).add_class("oclnb-quiet")
        self.watch(self.refresh, self.more_toggle)
        self._tool_column, self._form_error = self.own(column()), self.own(HtmlView())
        self.own(self.tool_choice)
        self.own(self.more_toggle)
        try:
            self.context = self.own(
                ContextPanel(device, diagnostics, levels=levels, bench=self.bench)
            )
            self._card.add_to_title(self.context).add_class("oclnb-top")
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
        """The editor, with the defines and the build options."""
        return self._opened()[0]

    @property
    def hints(self) -> HintPanel:
        """The panel with the hints of the last run."""
        return self._opened()[1]

    @property
    def nonbonded(self) -> NonbondedPanel:
        """The panel that chooses the physics, runs, and shows the energies."""
        if not isinstance(panel := self.tool("run"), NonbondedPanel):
            raise UnsupportedError('this workbench has no atoms; its result is in tool("run")')
        return panel

    @property
    def sweep(self) -> SweepPanel:
        """The panel that sweeps the kernel's defines."""
        return self.tool("sweep")

    @property
    def comparison(self) -> RunPanel:
        """The A/B panel. Build A is the unedited kernel, until another is kept."""
        return self.tool("compare")

    def tool(self, name: str) -> Any:
        """The panel of a tool, which is made on first use.

        Args:
            name: "run", "profile", "assembly", "sweep", "compare", "debug", or for a .oclnb file
                "program".
        """
        if not isinstance(name, str) or name not in self._labels:
            raise InputError(f"{name!r} is not one of {', '.join(self._labels)}")
        self._opened()
        if name not in self._tools:
            self._add(name, _TOOLS[name].make(self.bench))
        return self._tools[name]

    def show_tool(self, name: str) -> None:
        """Open the tab of the tool called `name`, as for `tool`. Shift+Enter then runs that one."""
        panel = self.tool(name)
        self._tool = name
        if (marks := self.bench.marks.get(name)) and marks.costs:
            self.bench.mark(name, marks)  # The margin shows the costs that came last.
        self.refresh()
        if hand.is_acting() and _TOOLS[name].starts_when_opened and panel.outcome is None:
            panel.press_main_button()

    def run(self) -> NonbondedRun | IsolatedRun | None:
        """Check and time the kernel, and show the result. On the dry-run device it is None."""
        self.show_tool("run")
        return self.tool("run").run()

    def profile(self) -> Profile:
        """Find why the kernel is slow, and put each line's cost in the editor's margin."""
        self.show_tool("profile")
        return self.tool("profile").run()

    def save_workload(self, path: StrPath | None = None) -> Path:
        """Write the workload with its edits, defines and options, as for `oclnb hints --replace`.

        Args:
            path: the .oclnb file. By default it is NAME-edited.oclnb in the working folder, which
                replaces no file but an earlier save of this workbench.
        """
        editor = self.kernel
        if self._saver is None or self.bench.problem is None:
            raise UnsupportedError("only a workbench that was given a KernelWorkload can save one")
        self.bench.reload()
        workload = self.bench.problem.workload(self.rt, editor.kernel)
        assert isinstance(workload, KernelWorkload)
        with self.waiting("Saving"):
            saved = self._saver.save(workload) if path is None else workload.save(path)
        editor.say(saved_note(saved))
        return saved

    def inputs(self) -> _Showing:
        tool = self._tools.get(self._tool)
        return _Showing(self._tool, tool and tool.read_inputs()[0], tool and tool.outcome)

    def render(self, inputs: _Showing | None, outcome: object) -> None:
        self.put(self.tool_choice, self._tool)
        set_class(self, "oclnb-folded", not self.more_toggle.value)
        if self._parts is None:
            return
        kernel = self.bench.require_kernel()
        holds_defines = self._archive and kernel.changed_since(self._first_kernel)
        set_class(self, "oclnb-unedited", not (kernel.edits or holds_defines))
        self._tool_column.children = list(self._tools.values())
        for name, tool in self._tools.items():
            set_visible(tool, name == self._tool)
        # The other tools need the room, but a sweep and a comparison bring hints of their own.
        set_visible(self.hints, self._tool in ("run", "sweep", "compare"))
        # The form stays on show above every tool, so what it refuses must show there too.
        error, shown = self._tools["run"].error, self._tools[self._tool].error
        is_hidden = isinstance(error, InputError) and str(error) != str(shown)
        self._form_error.show(self.describe(error) if is_hidden and not self._given else None)

    def python(self, inputs: _Showing) -> str:
        """That of the tool on show."""
        return self._tools.get(inputs.tool, self.context).to_python()

    def _ipython_display_(self) -> None:
        if isinstance(panel := self._tools.get("run"), NonbondedPanel):
            panel.plots.viewer.still.display_after(self)
        else:
            display_widget(self)

    def _opened(self) -> tuple[KernelPanel, HintPanel]:
        if self._parts is None:
            raise DeviceError(str(self.context.error or no_device_message()))
        return self._parts

    def _open_parts(self) -> None:
        """They need a device, which may come only later."""
        if self._parts is not None or self.bench.runtime is None:
            return
        self.bench.point_at(None)
        top, form = [self.context], []
        if self._given is None:
            nonbonded = NonbondedPanel(self.bench, *self._atoms)
            self._add("run", nonbonded)
            top, form = [self.context, nonbonded.form.system_row], [nonbonded.form.widget]
        else:
            self.bench.change(**self._given)
            self._add("run", ResultPanel(self.bench))
        self._first_kernel = self.bench.require_kernel()
        kernel, hints = self.own(KernelPanel(self.bench)), self.own(HintPanel(self.bench))
        self._parts = kernel, hints
        hints.plot_choice.description = "Draw"
        for widget in (*self.context.level_boxes.values(), kernel.define_controls.new_define):
            widget.add_class(ADVANCED)
        if self._given is None:
            self._show_the_physics()
        elif given := given_kernel_workload(self.bench.problem):
            self._show_the_kernel(given.kernel)
            self._offer_saving(kernel)
        kernel.on_run(lambda: self._tools[self._tool].press_main_button())
        kernel.on_change(lambda kernel: self._kernel_changed())
        self._card.add_to_title(*top, self.more_toggle)
        answers = column(self._tool_column, hints).add_class("oclnb-answers")
        right = column(self.tool_choice, answers).add_class("oclnb-right")
        columns = ipywidgets.Box([kernel, right]).add_class("oclnb-columns")
        self.arrange([*form, self._form_error], [columns])
        self._tools["run"].builds_ahead.start()

    def _add(self, name: str, tool: Panel[Any, Any]) -> None:
        self._tools = {**self._tools, name: self.own(tool)}
        tool.whole = self
        if box := getattr(tool, "time_limit_box", None):
            box.add_class(ADVANCED)
        self.refresh()

    def _offer_saving(self, editor: KernelPanel) -> None:
        """The sources of a .oclnb file have no files of their own, so there Save keeps it all."""
        area = editor.source_area
        self._saver = WorkloadSaver((self._archive or Path(editor.request.title)).stem)
        tooltip = "Write the workload with your edits to a new .oclnb file"
        if self._archive:
            area.save_action, area.save_button.tooltip = self.save_workload, f"{tooltip} (Ctrl+S)"
        else:
            button = editor.button("Save as .oclnb", self.save_workload, tooltip=tooltip)
            area.toolbar.children += (button,)

    def _show_the_physics(self) -> None:
        """The main file of a tuned kernel is hard to read, and Lennard-Jones is five lines."""
        kernel = self.bench.require_kernel()
        file = kernel.find(_FIRST_FILE)
        self._open_at(file, kernel.found.files[file].partition(_FIRST_LINE)[0].count("\n") + 1)

    def _show_the_kernel(self, name: str | None) -> None:
        """It may be in a header, or far down among a program's other kernels."""
        kernel = self.bench.require_kernel()
        file, line = kernel_definition(kernel.found, name) or (kernel.base.main_file, 1)
        if file != kernel.base.main_file or line > _FIRST_SCREEN_LINES:
            self._open_at(file, line)

    def _open_at(self, file: str, line: int) -> None:
        self._first_view = Place(file, 0), self.bench.require_kernel().base.main_file
        self.bench.point_at(Place(file, 0))
        self.kernel.editor.scroll_to(line)

    def _kernel_changed(self) -> None:
        kernel = self.bench.require_kernel()
        if self._first_view and self.bench.cursor == self._first_view[0]:
            # The first view gives way to another kernel, and to a file that code has edited.
            place, main_file = self._first_view
            if kernel.edits and place.file not in kernel.edits:
                self.bench.point_at(Place(next(iter(kernel.edits)), 0))
            elif kernel.base.main_file != main_file:
                self._first_view = None
                self.bench.point_at(None)
        self.refresh()


def _open(workload: WorkloadLike | StrPath) -> dict[str, Any]:
    """The `problem` and the `kernel` for a bench. A problem brings its own kernel."""
    if not isinstance(workload, str | os.PathLike):
        return {"problem": GivenWorkload(as_workload(workload)), "kernel": None}
    if Path(workload).suffix != ".cl":
        return _open(KernelWorkload.load(workload))
    path = file_to_edit(workload)
    return {"problem": None, "kernel": EditedKernel.of(path, source=None if path.exists() else "")}
