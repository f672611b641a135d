"""The panel that sets up a sweep, and plots it while it runs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import ipywidgets

from oclnb import display
from oclnb.errors import InputError
from oclnb.plots import plot_sweep
from oclnb.storage import free_path
from oclnb.tuning import Sweep, SweepResult
from oclnb.widgets.core.card import Status
from oclnb.widgets.core.controls import (
    ADVANCED,
    FigureView,
    HtmlView,
    beside,
    column,
    control,
    row,
    set_visible,
    text_box,
)
from oclnb.widgets.core.export import given_line
from oclnb.widgets.core.job import Job
from oclnb.widgets.core.kernel import EditedKernel
from oclnb.widgets.core.outcome import Outcome
from oclnb.widgets.core.panel import RuntimeLike
from oclnb.widgets.core.saving import saved_note
from oclnb.widgets.core.tool import RunInputs, WorkloadTool, problem_in_words
from oclnb.widgets.panels.kernel import KernelPanel
from oclnb.widgets.panels.sweep.space import SpaceEditor, TypedSpace, present_values
from oclnb.workers.measurement import Measurement
from oclnb.workers.worker import TIME_LIMIT_S
from oclnb.workloads import Workload, WorkloadLike
from oclnb.workloads.expressions import Restriction
from oclnb.workloads.space import DEVICE, LOCAL_SIZE, format_value
from oclnb.workloads.workload import varied

_AUTOMATIC = ("automatic", "")
_SETTING = {"words": "settings changed"}


@dataclass(frozen=True, eq=False)
class _SweepOrder(RunInputs):
    space: TypedSpace
    where: str = field(metadata=_SETTING)
    samples: int = field(metadata=_SETTING)
    path: str = field(compare=False)
    budget: int = field(compare=False)


class _Swept(NamedTuple):
    sweep: Sweep
    result: SweepResult
    measured_nothing: bool = False

    def rival(self, workload: Workload | None = None) -> Measurement | None:
        """The variant that `workload`, by default the swept one, has, if none is clearly faster."""
        present = present_values(workload or self.sweep.workload)
        for point in self.result.leaders:
            if all(present.get(name) == value for name, value in point.variant.items()):
                return point
        return None


class SweepPanel(WorkloadTool[_SweepOrder, _Swept]):
    """Tries variants of a workload, and plots their times as they come.

    Each kernel that the editor turns to keeps its own parameters and its own measurements.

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
        workload: WorkloadLike | None = None,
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
        given = None if space is None else TypedSpace.of(space)
        self._outcomes: dict[str, Outcome[_SweepOrder, _Swept]] = {}  # By kernel, the latest last.
        super().__init__("Sweep", rt, workload, editor, time_limit)
        self.executor = executor
        self._function = where if callable(where) else None
        self.space_editor = SpaceEditor(self, given)
        hint = "a function was given" if self._function else "such as A * B <= 64"
        text = "" if callable(where) else where or ""
        self.where_box = text_box("Only where", value=text, placeholder=hint)
        self.where_box.add_class("oclnb-code").disabled = self._function is not None
        self.path_box = text_box(
            "Keep in", value=str(path or ""), placeholder="sweep.json, to resume"
        )
        for box in (self.where_box, self.path_box):
            box.layout.width, box.style.description_width = "40em", "8em"
        self.where_box.layout.flex, self.where_box.layout.max_width = "1 1 18em", "40em"
        self.budget_box = control(ipywidgets.IntText, "Budget (0: all)", value=budget or 0)
        self.samples_box = control(ipywidgets.IntText, "Samples", value=samples)
        self.track(where=self.where_box, path=self.path_box)
        self.track(budget=self.budget_box, samples=self.samples_box)

        self.start_button = self.button("Start", self.run, starts=True, primary=True)
        self.start_button.layout.width = "6.5em"  # As wide as "Resume", so that nothing moves.
        self.new_button = self.button("New sweep", self.clear, when=lambda: not self.running)
        self.best_button = self.button("Use the best defines", self.use_best)
        set_visible(self.best_button, not self.shows_defines)
        kinds = [_AUTOMATIC, ("line", "line"), ("heat map", "heat map")]
        self.kind_choice = control(ipywidgets.Dropdown, "Plot", options=kinds)
        self.x_choice = control(ipywidgets.Dropdown, "Across", options=[_AUTOMATIC])
        self.y_choice = control(ipywidgets.Dropdown, "Rows or lines", options=[_AUTOMATIC])
        views = self.kind_choice, self.x_choice, self.y_choice
        self.watch(self.refresh, *views)
        self.export_box = text_box(value="sweep.csv", width="14em")
        self.export_button = self.button("Save", self.save, tooltip="As .csv or .json")
        self._table, self.figure = HtmlView(), FigureView()
        self._caption = HtmlView().add_class("oclnb-when-stale")
        self._problem_view = HtmlView().add_class("oclnb-one-line")
        export = row(self.export_box, self.export_button)
        answers = beside(self.figure, self._table)
        self._measurements = column(self._caption, answers, row(*views), export)
        limits = row(self.budget_box, self.samples_box, self.time_limit_box)
        self.arrange(
            [
                row(self.start_button, self.stop_button, self.new_button, self.best_button),
                row(self._problem_view),
                self.space_editor.view,
                row(self.where_box, self.space_editor.adder),
                self.path_box.add_class(ADVANCED),
                limits.add_class("oclnb-actions").add_class(ADVANCED),
            ],
            [self._measurements],
        )
        if (kept := self.path_box.value.strip()) and Path(kept).expanduser().exists():
            with self.showing_errors():
                self.perform("Reading", lambda order, job: self._prepare(order))

    @property
    def outcome(self) -> Outcome[_SweepOrder, _Swept] | None:
        """That of the kernel on the bench, or else the latest."""
        outcomes, kernel = dict(self._outcomes), self.bench.kernel
        own = outcomes.get(kernel.base.main_file) if kernel else None
        return own or next(reversed(outcomes.values()), None)

    @outcome.setter
    def outcome(self, outcome: Outcome[_SweepOrder, _Swept] | None) -> None:
        file = outcome and outcome.inputs.setup.kernel.base.main_file
        others = {name: each for name, each in self._outcomes.items() if name != file}
        self._outcomes = {**others, file: outcome} if file and outcome else {}

    @property
    def result(self) -> SweepResult | None:
        """What has been measured so far, or None before the first sweep."""
        swept = self.outcome and self.outcome.value
        return swept.result if swept else None

    def run(self) -> SweepResult:
        """Start the sweep, or resume it if it is unfinished and its settings are unchanged."""
        swept = self.perform("Sweeping", self._sweep)
        if swept.measured_nothing:
            why = "Every variant is measured already. Press “New sweep” to measure them again."
            if len(swept.result.points) < swept.result.size:
                why = "The budget is used up. Raise it to measure more variants."
            self.say(display.note(why, "warning"))
        return swept.result

    def clear(self) -> None:
        """Forget the measurements. A file that keeps them is left as it is, and no longer used."""
        with self.job.working("Clearing"):
            self.outcome = None
            self.path_box.value = ""

    def save(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Export the measurements to `path`, a .csv or .json.

        By default it is the name in the box, with a number added if that file exists.
        """
        target = Path(path or self.export_box.value.strip()).expanduser()
        if target.suffix.lower() not in (".csv", ".json"):
            raise InputError("the name must end in .csv or .json", target)
        asked, target = target, target if path else free_path(target)
        self._measured().save(target)
        self.say(saved_note(target, instead_of=asked))
        return target

    def use_best(self) -> None:
        """Give the editor the defines of the fastest verified variant, if that is a clear gain."""
        if self.shows_defines:
            raise InputError("there is no KernelPanel to set the defines in: give editor=")
        result, outcome = self._measured(), self.outcome
        assert outcome is not None and outcome.value is not None
        if outcome.inputs.setup.kernel.base.main_file != self.kernel.base.main_file:
            raise InputError(
                f"This sweep was of {result.name}, and the kernel is now {self.request.title}. "
                "Press “Start” to sweep that."
            )
        if change := self.setup().changed_since(outcome.inputs.setup):
            raise InputError(f"This sweep is stale: {change}. Press “Start” to measure again.")
        if rival := outcome.value.rival(self.workload):
            self.say(display.note(f"No variant is clearly faster than {rival.label}, which stays."))
            return
        best = (outcome.value.rival() or result.best).variant

        def with_best(kernel: EditedKernel) -> EditedKernel:
            defines = varied(kernel.request, best).defines
            return kernel.without_defines(kernel.defines).with_defines(defines)

        self.bench.edit(with_best)
        if rest := [f"{n}={format_value(best[n])}" for n in (LOCAL_SIZE, DEVICE) if n in best]:
            self.say(display.note(f"Not set, as no define: {', '.join(rest)}.", "warning"))

    def inputs(self) -> _SweepOrder:
        setup, time_limit, hints_from = self.run_inputs()
        space = self.space_editor.typed(setup)
        return _SweepOrder(
            replace(setup, swept=frozenset(space.names)),
            time_limit,
            hints_from,
            space,
            self.where_box.value.strip(),
            self.samples_box.value,
            self.path_box.value.strip(),
            self.budget_box.value,
        )

    def _prepare(self, order: _SweepOrder) -> _Swept:
        sweep = Sweep(
            order.setup.workload,
            order.space.values(),
            where=self._function or order.where,
            path=order.path or None,
            samples=order.samples,
            time_limit=order.time_limit,
        )
        return _Swept(sweep, sweep.result)

    def _sweep(self, order: _SweepOrder, job: Job) -> _Swept:
        sweep, earlier = self._prepare(order).sweep, self.fresh_value(order)
        if earlier and len(sweep.result.points) < len(earlier.result.points) < sweep.result.size:
            sweep.result = earlier.result

        def advance(result: SweepResult) -> None:
            done, total = len(result.points), min(order.budget or result.size, result.size)
            job.progress(done, total)
            job.stage(f"Sweeping, {done} of {total} done")
            self.publish(_Swept(sweep, result))

        self.begin_hints("all variants of the sweep", order)
        advance(before := sweep.result)
        budget, executor = order.budget or None, self.executor
        rt, stop = order.setup.rt, job.stopping
        with self.pinning("sweep", order.setup.kernel):
            result = sweep.run(rt, budget=budget, executor=executor, progress=advance, stop=stop)
        swept = _Swept(sweep, result, result == before and not job.stopping.is_set())
        if result.ranking and self.clear_hints:
            self.publish(swept, at_once=True)
            point = swept.rival() or result.best
            variant = {name: value for name, value in point.variant.items() if name != DEVICE}
            which = "the best variant" if point is result.best else "a variant tied with the best"
            self.keep_only_hints_of(f"{which}, {point.label}", order, job, variant)
        return swept

    def status(self, value: _Swept | None) -> Status:
        if value is None:
            return "", "neutral"
        return value.result.summary(), "good" if value.result.ranking else "warning"

    def render(
        self, inputs: _SweepOrder | None, outcome: Outcome[_SweepOrder, _Swept] | None
    ) -> None:
        fresh = self.fresh_value(inputs)
        unfinished = fresh and 0 < len(fresh.result.points) < fresh.result.size
        self.start_button.description = "Resume" if unfinished else "Start"
        if inputs is None:
            self._problem_view.show("What is chosen cannot be run yet.")
        else:
            setup = self.setup()
            self.space_editor.render(setup)
            self._problem_view.show(problem_in_words(setup.workload))
        swept = outcome and outcome.value
        set_visible(self._measurements, bool(swept))
        if not swept:
            return
        options = (_AUTOMATIC, *((name, name) for name in swept.result.axes))
        for choice in (self.x_choice, self.y_choice):
            if tuple(choice.options) != options:
                self.put(choice, "", options)
        if self.is_new("results", swept.result, self._view()):
            self._caption.show(f"These results are for {problem_in_words(swept.sweep.workload)}")
            self._table.show(swept.result)
            self.figure.show(plot_sweep(swept.result, **self._view()))

    def python(self, order: _SweepOrder) -> str:
        """The cell also plots the sweep."""
        lines = [given_line("where", self._function)] if self._function else []
        if self.executor:
            lines.append("# To run elsewhere, as the panel did, give run() an executor.")
        view = "".join(f", {key}={value!r}" for key, value in self._view().items())
        lines += [
            "sweep = oclnb.Sweep(",
            "    current,",
            f"    {order.space.values()!r},",
            f"    where={'where' if self._function else repr(order.where or None)},",
            f"    path={order.path or None!r},",
            f"    samples={order.samples},",
            f"    time_limit={order.time_limit:g},",
            ")",
            f"result = sweep.run(rt{f', budget={order.budget}' if order.budget else ''})",
            "print(result.report())",
            f"oclnb.plots.plot_sweep(result{view})",
        ]
        return self.cell(order.setup, *lines, current=order.setup.workload)

    def choices(self) -> dict[str, Any]:
        return super().choices() | self.space_editor.choices()

    def restore(self, choices: Mapping[str, Any]) -> None:
        super().restore(choices)
        self.space_editor.restore(choices)

    def _measured(self) -> SweepResult:
        if self.result is None:
            raise InputError("nothing has been measured yet")
        return self.result

    def _view(self) -> dict[str, Any]:
        view = {"x": self.x_choice.value, "y": self.y_choice.value, "kind": self.kind_choice.value}
        if view["x"] == view["y"]:
            del view["y"]
        return {key: value for key, value in view.items() if value}
