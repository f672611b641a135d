"""The plot beside a run's energies."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import ipywidgets

from oclnb import display, plots
from oclnb.errors import InputError
from oclnb.opencl import Runtime
from oclnb.plots.style import Plot
from oclnb.widgets.core import hand
from oclnb.widgets.core.controls import FigureView, HtmlView, column, control, row, set_class
from oclnb.widgets.panels.nonbonded.choices import Choices
from oclnb.widgets.panels.nonbonded.report import RunReport
from oclnb.widgets.parts.viewer import AtomViewer

if TYPE_CHECKING:
    from oclnb.widgets.panels.nonbonded.panel import NonbondedPanel


class _Kind(NamedTuple):
    label: str
    arguments: str


PLOTS = {
    "timings": _Kind("Time per stage", "run.timings"),
    "energies": _Kind("Energy terms", "run.result, run.comparison"),
    "transfers": _Kind("Transfers and copies", "rt"),
    "force_error": _Kind("Force error", "run.comparison"),
    "atoms": _Kind("Atoms by energy", "system, run.result"),
    "3d": _Kind("Atoms in 3D", "system, run.result"),
    "potential": _Kind("V(r) and F(r)", "system, settings"),
    "cutoff": _Kind("Energy against cut-off", "rt, system, settings"),
}
# A layout has a button for each of the first, and a narrow menu for the rest.
_SHORTCUTS = {"energies": "Terms", "timings": "Times", "transfers": "Copies"}
_FURTHER = {
    "": "More…",
    "force_error": "Error",
    "atoms": "Atoms",
    "3d": "3D",
    "potential": "V(r)",
    "cutoff": "Cut-off",
}
_NEEDS_A_RUN = "Run first, on a real device. V(r) and F(r) need no run."


class PlotArea:
    """V(r) follows the controls. Every other plot belongs to the run on show."""

    def __init__(self, panel: NonbondedPanel) -> None:
        self._panel = panel
        self._name = "timings"
        self._is_in_front = False
        self._tabs: tuple[ipywidgets.ToggleButtons, ipywidgets.ToggleButtons] | None = None
        self._by_cutoff: tuple[RunReport, Plot] | None = None
        options = [(kind.label, name) for name, kind in PLOTS.items()]
        if panel.is_part:
            options = [(label, name) for name, label in _FURTHER.items()]
        self.choice = control(ipywidgets.Dropdown, "" if panel.is_part else "Plot", options=options)
        self.figure, self._remark = FigureView(), HtmlView()
        self.viewer = AtomViewer()
        self.widget = column(self.figure, self.viewer, self._remark).add_class("oclnb-plot")
        panel.watch(lambda: self.choose(self.choice.value or self._name), self.choice)

    def switcher(self) -> ipywidgets.HBox:
        """For a layout, where a narrow column has room for the numbers or a plot, and not both."""
        numbers = ipywidgets.ToggleButtons(
            options=["Numbers"],
            tooltips=["The table and the hints"],
            style={"button_width": "auto"},
        ).add_class("oclnb-tools")
        shortcuts = ipywidgets.ToggleButtons(
            description="Plots:",
            options=[(label, name) for name, label in _SHORTCUTS.items()],
            tooltips=[PLOTS[name].label for name in _SHORTCUTS],
            style={"button_width": "auto", "description_width": "initial"},
        ).add_class("oclnb-tools")
        self._tabs, self.choice.tooltip = (numbers, shortcuts), "Further plots"
        self._panel.watch(self.put_behind, numbers)
        self._panel.watch(lambda: self.choose(shortcuts.value), shortcuts)
        return row(numbers, shortcuts, self.choice).add_class("oclnb-switcher")

    def put_behind(self) -> None:
        """Show the numbers again, where the plot had taken their place."""
        self._is_in_front = False
        self._panel.refresh()

    def choose(self, name: str) -> None:
        if not isinstance(name, str) or name not in PLOTS:
            raise InputError(f"{name!r} is not one of {', '.join(PLOTS)}")
        panel, self._name, self._is_in_front = self._panel, name, True
        panel.refresh()
        report = panel.report
        if name == "cutoff" and report is not None and not panel.running:
            if hand.is_acting():
                panel.start(lambda: self.compute(report))
            else:
                self.compute(report)

    def compute(self, report: RunReport) -> None:
        """The plot against the cut-off takes runs of its own."""
        if self._name != "cutoff" or self._cutoff_plot(report) is not None:
            return
        with self._panel.job.working("Varying the cut-off") as job:

            def progress(done: int, total: int) -> None:
                job.check()
                job.progress(done, total)

            system, settings = report.choices.system, report.choices.settings
            self._by_cutoff = (
                report,
                plots.plot_cutoff(report.rt, system, settings, progress=progress),
            )

    def render(self, choices: Choices, report: RunReport | None) -> None:
        """During a run the last plot stays, dimmed: drawing takes longer than the numbers."""
        panel, name = self._panel, self._name
        if self._tabs is None:
            panel.put(self.choice, name)
        else:
            (numbers, shortcuts), front = self._tabs, name if self._is_in_front else ""
            panel.put(numbers, None if front else "Numbers")
            panel.put(shortcuts, front if front in _SHORTCUTS else None)
            panel.put(self.choice, front if front in _FURTHER else "")
            set_class(panel, "oclnb-plotting", self._is_in_front)
            set_class(panel, "oclnb-not-run", panel.outcome is None and not self._is_in_front)
        follows = name == "potential" or (name == "3d" and report is None)
        waits = panel.is_performing and not follows
        set_class(self.widget, "oclnb-waiting", waits)
        of_run = panel.outcome, report and self._cutoff_plot(report)
        subject = (choices.system, choices.settings) if follows else of_run
        if waits or not panel.is_new("plot", name, subject):
            return
        if name != "3d":
            self.viewer.clear()
        plot = self._plot(name, choices, report)
        self.figure.show(None if isinstance(plot, str) else plot)
        remark = plot if isinstance(plot, str) else self._footnote(name, report)
        self._remark.show(display.note(remark) if remark else None)
        set_class(self.widget, "oclnb-current", follows)
        set_class(self.widget, "oclnb-wide", name != "timings")

    def _cutoff_plot(self, report: RunReport) -> Plot | None:
        return self._by_cutoff[1] if self._by_cutoff and self._by_cutoff[0] is report else None

    def python(self, choices: Choices, hints_from: Runtime | None) -> list[str]:
        """The line that draws the plot in an exported cell, if there can be one."""
        name = self._name
        no_run = self._panel.rt.dry_run and name != "potential"
        if no_run or (name == "force_error" and not choices.checks):
            return []
        if name == "transfers" and hints_from is not None:
            return ["oclnb.plots.plot_transfers(intel)"]
        function = "atoms" if name == "3d" else name  # An exported cell needs no widget.
        return [f"oclnb.plots.plot_{function}({PLOTS[name].arguments})"]

    def _show_in_3d(self, choices: Choices, report: RunReport | None) -> str:
        if report is None:
            self.viewer.show(choices.system)
            return "After a run, the atoms can be coloured by energy and by force error."
        result = report.run.result if report.terms else None
        self.viewer.show(report.choices.system, result, report.run.comparison)
        return ""

    def _footnote(self, name: str, report: RunReport | None) -> str:
        if name == "timings" and report is not None and report.run.timings is None:
            return "A wrong kernel is not timed."
        is_edited = name == "cutoff" and self._panel.kernel.edits
        return "Computed by the shipped kernel, without your edits." if is_edited else ""

    def _plot(self, name: str, choices: Choices, report: RunReport | None) -> Plot | str:
        """The figure, or why there is none."""
        if name == "3d":
            return self._show_in_3d(choices, report)
        if name == "potential":
            try:
                return plots.plot_potential(choices.system, choices.settings)
            except InputError:  # The panel shows the same error.
                return "The potential does not fit these settings."
        if name == "transfers" and (outcome := self._panel.outcome) is not None:
            return plots.plot_transfers(outcome.inputs.hints_from or outcome.inputs.setup.rt)
        if report is None:
            return "" if name == "timings" else _NEEDS_A_RUN
        run, system = report.run, report.choices.system
        if name == "cutoff":
            return self._cutoff_plot(report) or "This plot needs runs of its own."
        if name == "timings" and run.timings is not None:
            return plots.plot_timings(run.timings)
        if name == "timings" and run.comparison is not None and run.comparison.smallest:
            return plots.plot_small_case(run.comparison.smallest)
        if name in ("timings", "force_error") or not report.terms:
            if run.comparison is None:
                return "This run was not checked against the reference."
            return plots.plot_force_error(run.comparison)
        if name == "atoms":
            return plots.plot_atoms(system, run.result)
        return plots.plot_energies(run.result, report.expected)
