"""The panel that sets up a sweep, and plots it while it runs."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import ipywidgets

from oclnb import display
from oclnb.errors import InputError, collecting_warnings
from oclnb.plots import plot_sweep
from oclnb.tuning import Sweep, SweepResult
from oclnb.widgets.connected import RuntimeLike
from oclnb.widgets.core.controls import FigureView, HtmlView, column, control, row, set_visible
from oclnb.widgets.core.export import given_line
from oclnb.widgets.core.saving import saved_note, unused
from oclnb.widgets.kernel import KernelPanel
from oclnb.widgets.tuning.base import WorkloadPanel
from oclnb.widgets.tuning.problems import name_problem
from oclnb.widgets.tuning.space import SpaceEditor, suggestions
from oclnb.workers.worker import TIME_LIMIT_S
from oclnb.workloads import WorkloadLike
from oclnb.workloads.expressions import Restriction
from oclnb.workloads.space import DEVICE, LOCAL_SIZE, format_value
from oclnb.workloads.workload import fingerprint, varied

_AUTOMATIC = ("automatic", "")
_DRAWING_SHARE = 0.1  # No kernel is timed while the plot is drawn, so drawing must stay rare.


class SweepPanel(WorkloadPanel):
    """Tries variants of a workload, and plots their times as they come.

    Args:
        rt: a `Runtime`, or a `ContextPanel` to follow.
        workload: a `KernelWorkload` or a `Nonbonded`.
        space: the values to try. By default, the defines for which the source lists choices.
        editor: a `KernelPanel`. Its source is swept, and the best defines can be set there.
        where, path, samples, time_limit: as for `Sweep`.
        budget, executor: as for `Sweep.run`.
    """

    def __init__(
        self,
        rt: RuntimeLike,
        workload: WorkloadLike,
        space: Mapping[str, Iterable[object]] | None = None,
        *,
        editor: KernelPanel | None = None,
        where: Restriction | str | None = None,
        path: str | os.PathLike[str] | None = None,
        budget: int | None = None,
        samples: int = 7,
        time_limit: float = TIME_LIMIT_S,
        executor: Executor | None = None,
    ) -> None:
        super().__init__("Sweep", rt, workload, editor, time_limit)
        self.executor = executor
        self.sweep: Sweep | None = None
        self._function = where if callable(where) else None
        self._next_drawing = 0.0
        self._build_settings("" if callable(where) else where or "", path, budget, samples)
        self._build_results()
        if space is None:
            space = {n: d.choices for n, d in self.workload.tunable().items() if d.choices}
        self.space_editor.set(space)
        self._follow_workload()
        if path is not None and Path(path).expanduser().exists():
            self.sweep = self._prepare()
            self._remember_inputs()
            self._show_outcome()

    def _build_settings(self, where: str, path: object, budget: int | None, samples: int) -> None:
        self.space_editor = SpaceEditor(self.guarded(self._settings_changed))
        hint = "a function was given" if self._function else "such as A * B <= 64"
        self.where_box = control(ipywidgets.Text, "Only where", value=where, placeholder=hint)
        self.where_box.add_class("oclnb-code").disabled = self._function is not None
        self.path_box = control(
            ipywidgets.Text, "Keep in", value=str(path or ""), placeholder="sweep.json, to resume"
        )
        for box in (self.where_box, self.path_box):
            box.layout.width, box.style.description_width = "40em", "8em"
        self.where_box.layout.flex, self.where_box.layout.max_width = "1 1 18em", "40em"
        self.budget_box = control(ipywidgets.IntText, "Budget (0: all)", value=budget or 0)
        self.samples_box = control(ipywidgets.IntText, "Samples", value=samples)
        self.watch(self._settings_changed, self.where_box, self.samples_box)
        self.start_button = self._starter("Start", self.run, primary=True)
        self.start_button.layout.width = "6.5em"  # As wide as "Resume", so that nothing moves.
        self.new_button = self.button("New sweep", self.clear)
        self.best_button = self.button("Use the best defines", self.use_best)
        set_visible(self.best_button, self.editor is not None)

    def _build_results(self) -> None:
        self.kind_choice, self.x_choice, self.y_choice = choices = [
            control(ipywidgets.Dropdown, label, options=[_AUTOMATIC], value="")
            for label in ("Plot", "Across", "Rows or lines")
        ]
        self.kind_choice.options = [_AUTOMATIC, ("line", "line"), ("heat map", "heat map")]
        self.watch(self._draw, *choices)
        self.export_box = control(ipywidgets.Text, value="sweep.csv", width="14em")
        self.export_button = self.button("Save", self.save, tooltip="As .csv or .json")
        self._notes, self._table, self._saved = HtmlView(), HtmlView(), HtmlView()
        self.figure = FigureView()
        self._caption = HtmlView().add_class("oclnb-when-stale")
        self._problem_view = HtmlView().add_class("oclnb-one-line")
        export = row(self.export_box, self.export_button)
        self._outcome = column(
            self._caption, self._table, row(*choices), self.figure, export, self._saved
        )
        set_visible(self._outcome, False)
        limits = self.budget_box, self.samples_box, self.time_limit_box
        self.arrange(
            [
                row(self.start_button, self.stop_button, self.new_button, self.best_button),
                row(self._problem_view),
                self.space_editor.view,
                row(self.where_box, self.space_editor.adder),
                self.path_box,
                row(*limits).add_class("oclnb-actions"),
                self._notes,
                self._aside,
            ],
            [self._outcome],
        )

    @property
    def result(self) -> SweepResult | None:
        """What has been measured so far, or None before the first sweep."""
        return self.sweep.result if self.sweep else None

    def run(self) -> SweepResult:
        """Measure what is missing: start the sweep, or resume it if its settings are unchanged."""
        self._require_problem()
        self._judge_staleness()
        sweep = self._prepare()
        if not self.stale and self.result and len(self.result.points) > len(sweep.result.points):
            sweep.result = self.result
        with self._working("Sweeping"):
            self.sweep = sweep
            self._saved.clear()
            self._begin_hints("all variants of the sweep")
            self._advance(sweep.result)
            try:
                sweep.run(
                    self.rt,
                    budget=self.budget_box.value or None,
                    executor=self.executor,
                    progress=self._advance,
                    stop=self._stop,
                )
            finally:
                self._show_outcome()
            if sweep.result.ranking:
                best = sweep.result.best
                variant = {name: value for name, value in best.variant.items() if name != DEVICE}
                self._keep_only_hints_of(f"the best variant, {best.label}", sweep.workload, variant)
        self.notify()
        return sweep.result

    def clear(self) -> None:
        """Forget the measurements. A file that keeps them is left as it is, and no longer used."""
        if self.running:
            raise self._occupied_error()
        self.sweep = None
        self._remember_inputs(has_results=False)
        self.path_box.value = ""
        set_visible(self._outcome, False)
        self.set_status("")
        self._aside.clear()
        self._settings_changed()

    def save(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Export the measurements to `path`, a .csv or .json.

        By default it is the name in the box, with a number added if that file exists.
        """
        target = Path(path or self.export_box.value.strip()).expanduser()
        if target.suffix.lower() not in (".csv", ".json"):
            raise InputError("the name must end in .csv or .json", target)
        asked, target = target, target if path else unused(target)
        self._measured().save(target)
        self._saved.show(saved_note(target, instead_of=asked))
        return target

    def use_best(self) -> None:
        """Give the editor the defines of the fastest verified variant."""
        if self.editor is None:
            raise InputError("there is no KernelPanel to set the defines in: give editor=")
        editor, best = self.editor, self._measured().best.variant
        if not self._is_of_this_kernel():
            raise InputError(
                f"This sweep was of {self._measured().name}, and the kernel is now "
                f"{editor.request.title}. Press “Start” to sweep that."
            )
        defines = varied(editor.request, best).defines
        for name in editor.defines.keys() - defines.keys():
            editor.remove_define(name)
        editor.set_defines(defines)
        if rest := [f"{n}={format_value(best[n])}" for n in (LOCAL_SIZE, DEVICE) if n in best]:
            self._aside.show(display.note(f"Not set, as no define: {', '.join(rest)}.", "warning"))

    def to_python(self) -> str:
        """A cell that runs the same sweep, and plots it."""
        where = "where" if self._function else repr(self.where_box.value.strip() or None)
        budget = f", budget={self.budget_box.value}" if self.budget_box.value else ""
        view = "".join(f", {key}={value!r}" for key, value in self._view().items())
        return self._cell(
            *([given_line("where", self._function)] if self._function else []),
            *(
                ["# To run elsewhere, as the panel did, give run() an executor."]
                * bool(self.executor)
            ),
            "sweep = oclnb.Sweep(",
            "    current,",
            f"    {self.space_editor.space!r},",
            f"    where={where},",
            f"    path={self.path_box.value.strip() or None!r},",
            f"    samples={self.samples_box.value},",
            f"    time_limit={self.time_limit_box.value:g},",
            ")",
            f"result = sweep.run(rt{budget})",
            f"oclnb.plots.plot_sweep(result{view})",
            current=self.workload,
        )

    def _prepare(self) -> Sweep:
        """A warning from a thread would show in whichever cell ran last, so it is shown here."""
        with collecting_warnings() as caught:
            sweep = Sweep(
                self.workload,
                self.space_editor.space,
                where=self._function or self.where_box.value,
                path=self.path_box.value.strip() or None,
                samples=self.samples_box.value,
                time_limit=self.time_limit_box.value,
            )
        self._notes.show(display.join(*(display.note(w, "warning") for w in caught)))
        return sweep

    def _measured(self) -> SweepResult:
        if self.result is None:
            raise InputError("nothing has been measured yet")
        return self.result

    def _inputs(self) -> dict[str, object]:
        """Swept defines are left out, so that using the best ones does not outdate the sweep."""
        if self.problem is not None and not self.problem.fits:
            raise InputError("there is nothing to run")
        space, workload = self.space_editor.space, self.workload
        settings = space, self.where_box.value.strip(), self.samples_box.value
        return {
            "device changed": self.rt.device.id,
            "settings changed": (fingerprint(workload, swept=space), settings),
        }

    def _follow_workload(self) -> None:
        self.space_editor.offer(suggestions(self.workload))
        self._problem_view.show(self._problem_in_words())
        self._settings_changed()

    def _settings_changed(self) -> None:
        self._judge_staleness()
        result = self.result
        unfinished = result and not self.stale and 0 < len(result.points) < result.size
        self.start_button.description = "Resume" if unfinished else "Start"

    def _is_of_this_kernel(self) -> bool:
        return (
            self.sweep is not None
            and self.sweep.workload.request.path == self.workload.request.path
        )

    def _advance(self, result: SweepResult) -> None:
        done, total = len(result.points), min(self.budget_box.value or result.size, result.size)
        self.progress(done, total)
        self.stage(f"Sweeping: {done} of {total} done")
        if (began := time.monotonic()) >= self._next_drawing:
            self._draw()
            self._next_drawing = began + (time.monotonic() - began) / _DRAWING_SHARE

    def _show_outcome(self) -> None:
        result = self._measured()
        self.set_status(result.summary(), "good" if result.ranking else "warning")
        self._next_drawing = 0.0
        self._settings_changed()
        self._draw()

    def _view(self) -> dict[str, Any]:
        view = {"x": self.x_choice.value, "y": self.y_choice.value, "kind": self.kind_choice.value}
        if view["x"] == view["y"]:
            del view["y"]
        return {key: value for key, value in view.items() if value}

    def _draw(self) -> None:
        result = self._measured()
        options = (_AUTOMATIC, *((name, name) for name in result.axes))
        for choice in (self.x_choice, self.y_choice):
            if tuple(choice.options) != options:
                with self.quietly():
                    choice.options, choice.value = options, ""
        assert self.sweep is not None
        self._caption.show(f"These results are for {name_problem(self.sweep.workload)}")
        self._table.show(result)
        self.figure.show(plot_sweep(result, **self._view()))
        set_visible(self._outcome, True)
