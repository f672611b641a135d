"""The plot beside a run's energies."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, NamedTuple

import ipywidgets

from oclnb import display, plots
from oclnb.errors import InputError
from oclnb.plots.style import Plot
from oclnb.widgets.core.controls import FigureView, HtmlView, column, control, set_class
from oclnb.widgets.nonbonded.choices import Choices
from oclnb.widgets.nonbonded.report import RunReport
from oclnb.widgets.viewer import AtomViewer

if TYPE_CHECKING:
    from oclnb.widgets.nonbonded.panel import NonbondedPanel


class _Kind(NamedTuple):
    label: str
    arguments: str


PLOTS = {
    "timings": _Kind("Time per stage", "run.timings"),
    "energies": _Kind("Energy terms", "run.result, run.comparison"),
    "force_error": _Kind("Force error", "run.comparison"),
    "atoms": _Kind("Atoms by energy", "system, run.result"),
    "3d": _Kind("Atoms in 3D", "system, run.result"),
    "potential": _Kind("V(r) and F(r)", "system, settings"),
    "cutoff": _Kind("Energy against cut-off", "rt, system, settings"),
}
_NEEDS_A_RUN = "Run first, on a real device. V(r) and F(r) need no run."


class PlotArea:
    """V(r) follows the controls. Every other plot belongs to the run on show."""

    def __init__(self, panel: NonbondedPanel) -> None:
        self._panel = panel
        self._drawn: object = None
        self._lock = threading.RLock()
        options = [(kind.label, name) for name, kind in PLOTS.items()]
        self.choice = control(ipywidgets.Dropdown, "Plot", options=options)
        self.figure, self._remark = FigureView(), HtmlView()
        self.viewer = AtomViewer()
        self.widget = column(self.figure, self.viewer, self._remark).add_class("oclnb-plot")
        panel.watch(lambda: panel.show_plot(self.choice.value), self.choice)

    def choose(self, name: str) -> None:
        if not isinstance(name, str) or name not in PLOTS:
            raise InputError(f"{name!r} is not one of {', '.join(PLOTS)}")
        with self._panel.quietly():
            self.choice.value = name

    def draw(self, choices: Choices, report: RunReport | None) -> None:
        """Nothing is drawn again unless what it shows has changed."""
        with self._lock:
            name = self.choice.value
            follows = name == "potential" or (name == "3d" and report is None)
            subject = name, (choices.system, choices.settings) if follows else report and report.run
            if subject == self._drawn:
                self.widget.remove_class("oclnb-old")
                return
            self._drawn = None
            if name != "3d":
                self.viewer.clear()
            try:
                outcome = self._plot(name, choices, report)
            except BaseException:
                self.figure.clear()
                raise
            if isinstance(outcome, str):
                self.figure.clear()
            else:
                self.figure.show(outcome)
            remark = outcome if isinstance(outcome, str) else self._footnote(name, report)
            self._remark.show(display.note(remark) if remark else None)
            for look, on in (("oclnb-current", follows), ("oclnb-wide", name != "timings")):
                set_class(self.widget, look, on)
            self.widget.remove_class("oclnb-old")
            self._drawn = subject

    def outdate(self) -> None:
        """Dim the plot of the last run until `draw` has replaced it."""
        set_class(self.widget, "oclnb-old", self.choice.value != "potential")

    def python(self, choices: Choices) -> list[str]:
        """The line that draws the plot in an exported cell, if there can be one."""
        name = self.choice.value
        no_run = self._panel.rt.dry_run and name != "potential"
        if no_run or (name == "force_error" and not choices.checks):
            return []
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
        editable = name == "cutoff" and self._panel.editor is not None
        return "Computed by the shipped kernel, without your edits." * editable

    def _plot(self, name: str, choices: Choices, report: RunReport | None) -> Plot | str:
        """The figure, or why there is none."""
        if name == "3d":
            return self._show_in_3d(choices, report)
        if name == "potential":
            try:
                return plots.plot_potential(choices.system, choices.settings)
            except InputError:  # The panel shows the same error.
                return "The potential does not fit these settings."
        if report is None:
            return "" if name == "timings" else _NEEDS_A_RUN
        run, system = report.run, report.choices.system
        if name == "cutoff":
            with self._panel.busy("Varying the cut-off"):
                settings, progress = report.choices.settings, self._panel.progress
                return plots.plot_cutoff(report.rt, system, settings, progress=progress)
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
