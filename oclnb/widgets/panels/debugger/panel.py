"""The debugger's controls, and the step that they have led to."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import ipywidgets

from oclnb import display
from oclnb.debugging import Debugger, DebugStep, debug
from oclnb.errors import InputError
from oclnb.opencl.programs import Message
from oclnb.profiling import Place
from oclnb.profiling.counters.models import model_named
from oclnb.widgets.core.bench import Marks
from oclnb.widgets.core.card import Status
from oclnb.widgets.core.controls import column, control, row, set_visible
from oclnb.widgets.core.job import Job
from oclnb.widgets.core.outcome import Outcome
from oclnb.widgets.core.panel import RuntimeLike
from oclnb.widgets.core.tool import RunInputs, WorkloadTool
from oclnb.widgets.frontend.steady import SteadyView, steady_view
from oclnb.widgets.panels.debugger.view import STYLE_SHEET, PickedElement, step_html
from oclnb.widgets.panels.kernel import KernelPanel
from oclnb.widgets.parts import defines
from oclnb.widgets.parts.source_view import SourceView
from oclnb.workloads import WorkloadLike

_Move = Callable[[DebugStep], DebugStep]

# A work-group of the nonbonded kernels has tens of thousands of steps, so it is run only as far as
# the user goes: at first this many steps, and then each time so many times as far.
_FIRST_STEPS, _FURTHER = 1000, 4
_STRIDES = {
    "line": "line",
    "line, over helpers": "over",
    "turn of the loop": "turn",
    "barrier": "barrier",
}
_FAULTS = {
    None: "fault",
    "race": "race",
    "stray": "stray access",
    "unwritten": "unwritten read",
    "barrier": "divergent barrier",
    "nan": "NaN",
    "wrong": "wrong output",
}


@dataclass(frozen=True, eq=False)
class _Debugging(RunInputs):
    model: str | None


class DebugPanel(WorkloadTool[_Debugging, Debugger]):
    """Steps through a kernel on the virtual GPU, and shows what a whole work-group holds.

    Args:
        rt: a `Runtime`, or a `ContextPanel` to follow.
        workload: a `KernelWorkload` or a `Nonbonded`.
        editor: a `KernelPanel`. Its source and defines are debugged, and it marks the line too.
            Without one, this panel has controls for the defines.
        model: a key of `oclnb.profiling.MODELS`, which gives the width of a warp. By default it is
            NVIDIA's, unless the workload needs wider warps.
        time_limit: seconds allowed for running a work-group, or for finding a fault.

    Attributes:
        step: the one on show, or None.

    Example:
        panel = oclnb.DebugPanel(rt, workload)
        panel.run()
        panel.forward("barrier")
    """

    _style_sheet = defines.STYLE_SHEET + STYLE_SHEET

    def __init__(
        self,
        rt: RuntimeLike,
        workload: WorkloadLike | None = None,
        editor: KernelPanel | None = None,
        *,
        model: str | None = None,
        time_limit: float = 60.0,
    ) -> None:
        self._model = None if model is None else model_named(model).name
        super().__init__("Debug", rt, workload, editor, time_limit)
        self.add_class("oclnb-kernel")
        self.step: DebugStep | None = None
        self._item: int | None = None
        self._picked: PickedElement | None = None
        self._file: str | None = None

        self.run_button = self.button(
            "Debug", self.run, starts=True, primary=True, tooltip="Start from the first line"
        )
        kinds = [(words, kind or "") for kind, words in _FAULTS.items()]
        self.fault_box = control(ipywidgets.Dropdown, width="10.5em", options=kinds)
        self.stride_box = control(ipywidgets.Dropdown, "by", options=list(_STRIDES.items()))
        self.track(run_to=self.fault_box, step_by=self.stride_box)
        self.find_button = self.button(
            "Run to the first", lambda: self.run_to(self.fault_box.value or None), starts=True
        )
        self.back_button = self._step_button(
            "◀ Back", lambda: self.back(self.stride_box.value), lambda step: step.number
        )
        self.forward_button = self._step_button(
            "Forward ▶",
            lambda: self._move_by_hand(lambda step: step.forward(self.stride_box.value)),
            lambda step: not step.is_last or step.trace.is_partial,
        )
        self.cursor_button = self._step_button(
            "To cursor", self._to_cursor, lambda step: not self.stale
        )
        set_visible(self.cursor_button, self.is_part)
        self.group_box = control(ipywidgets.IntText, "Group", width="8em")
        self.watch(
            lambda: self.start(functools.partial(self.go_to, self.group_box.value)), self.group_box
        )
        self.slider = control(ipywidgets.IntSlider, "Step", max=0, continuous_update=False)
        self.slider.layout.flex = "1 1 12em"
        self.watch(
            lambda: self.show(DebugStep(self._current().trace, self.slider.value)), self.slider
        )

        self.define_controls = defines.DefineControls(self)
        self.source = SourceView(self, self._line_clicked, height="484px")
        self.view = steady_view()
        if isinstance(self.view, SteadyView):
            self.view.on_pick(lambda pick: self.handler(lambda: self.pick(pick))())
        source = column(self.source.file_box, self.source.editor)
        set_visible(source, not self.is_part)  # There the shared editor marks the line.
        self._views = ipywidgets.HBox([source, self.view]).add_class("oclnb-debug-views")
        self._stepping = row(
            self.back_button,
            self.forward_button,
            self.stride_box,
            self.cursor_button,
            self.group_box,
            self.slider,
        )
        actions = row(
            self.run_button, self.find_button, self.fault_box, self.stop_button, self.time_limit_box
        ).add_class("oclnb-actions")
        self.arrange(
            [actions, self.define_controls.fixed, self.define_controls.widget],
            [self._stepping, self._views],
        )

    @property
    def debugger(self) -> Debugger | None:
        """What `oclnb.debug` gave for the kernel on show."""
        return self.outcome.value if self.outcome else None

    def run(self) -> DebugStep:
        """Open the kernel as it is now, at the first step of the work-group on show."""
        self.perform("Debugging", self._open)
        return self._current()

    def run_to(self, kind: str | None = None) -> DebugStep | None:
        """Show the launch's first fault, and return its step. None if it has none.

        Args:
            kind: as for `Debugger.run_to`.
        """
        with self.job.working("Searching") as job:
            debugger = self._fresh_debugger()
            job.stage("Searching")
            if step := debugger.run_to(kind):
                self._item = self._picked = None
                return self.show(step)
            self.say(display.note(f"The launch has no {_FAULTS[kind]}.", "good"))
            return None

    def go_to(self, group: int, number: int = 0) -> DebugStep:
        """Show a step of any work-group.

        Args:
            group, number: as for `Debugger.step`.
        """
        with self.job.working("Running the work-group"):
            debugger = self._fresh_debugger()
            first = number == 0
            return self.show(
                debugger.first_steps(_FIRST_STEPS, group) if first else debugger.step(number, group)
            )

    def forward(self, by: str = "line") -> DebugStep:
        """Show a later step; `by` is "line", "over", "turn" or "barrier"."""
        return self._move(lambda step: step.forward(by))

    def back(self, by: str = "line") -> DebugStep:
        """Show an earlier step; `by` is as for `forward`."""
        return self.show(self._current().back(by))

    def show(self, step: DebugStep) -> DebugStep:
        """Show `step`, which must come from this panel's `debugger`, and mark its line."""
        self.step, self._file = step, None
        if self.outcome is not None:
            fault = step.fault
            places = dict.fromkeys(each.place for each in fault.culprits) if fault else ()
            messages = tuple(Message("error", fault.text, *place) for place in places if fault)
            kernel = self.outcome.inputs.setup.kernel
            self.bench.mark("debug", Marks(kernel, messages, focus=step.place, current=step.place))
        return step

    def close(self) -> None:
        if self.comm is not None and self.step is not None:
            self.bench.mark("debug", None)
        super().close()

    def inputs(self) -> _Debugging:
        setup, time_limit, hints_from = self.run_inputs()
        anywhere = replace(setup, device="")  # The virtual GPU is the same on every device.
        return _Debugging(anywhere, time_limit, hints_from, self._model)

    def device_name(self) -> str:
        device = super().device_name()
        return f"the virtual GPU, not {device}" if device else "the virtual GPU"

    def status(self, value: Debugger | None) -> Status:
        if value is None or self.step is None:
            return "", "neutral"
        if fault := self.step.fault:
            return _FAULTS[fault.kind], "bad"
        trace = self.step.trace
        count = f"{len(trace.steps):,} or more" if trace.is_partial else f"{len(trace.steps) - 1:,}"
        return f"step {self.step.number:,} of {count}", "neutral"

    def render(
        self, inputs: _Debugging | None, outcome: Outcome[_Debugging, Debugger] | None
    ) -> None:
        self.define_controls.render()
        debugger, step = outcome and outcome.value, self.step
        for each in (self._stepping, self._views):
            set_visible(each, bool(debugger and step))
        if not debugger or step is None:
            return
        self.put(self.group_box, step.group)
        self.slider.max = len(step.trace.steps) - 1
        self.put(self.slider, step.number)
        if self.is_new("step", step, step.fault, step.culprit, self._item, self._picked):
            self.view.show(step_html(step, self._item, self._picked))
        if not self.is_part and self.is_new("source", debugger, step.place, self._file):
            is_away = self._file not in (None, step.place.file)
            self.source.show(
                debugger.sources, {}, Place(self._file or "", 0) if is_away else step.place
            )

    def python(self, inputs: _Debugging) -> str:
        """The cell also draws the step on show."""
        step = self.step if self.fresh_value(inputs) else None
        options = f"model={inputs.model!r}, time_limit={inputs.time_limit:g}"
        lines = [
            f"debugger = oclnb.debug(current, {options})",
            f"step = debugger.step({step.number}, group={step.group})"
            if step
            else "step = debugger.step()",
            "print(step)",
            "oclnb.plots.plot_step(step)",
        ]
        return self.cell(inputs.setup, *lines, current=inputs.setup.workload)

    def _open(self, inputs: _Debugging, job: Job) -> Debugger:
        setup, group = inputs.setup, self.step.group if self.step else 0
        with self.pinning("debug", setup.kernel):
            debugger = debug(
                setup.workload, model=inputs.model, time_limit=inputs.time_limit, stop=job.stopping
            )
        step = debugger.first_steps(_FIRST_STEPS, group if group < debugger.groups else 0)
        self.step = self._item = self._picked = None
        self.publish(debugger)
        self.show(step)
        return debugger

    def _fresh_debugger(self) -> Debugger:
        self.bench.reload()
        inputs = self.current_inputs()
        debugger = self.fresh_value(inputs) or self.perform("Debugging", self._open)
        debugger.time_limit = inputs.time_limit
        return debugger

    def _current(self) -> DebugStep:
        if self.step is None or self.debugger is None:
            raise InputError("there is no step yet; press “Debug”")
        return self.step

    def _move(self, move: _Move) -> DebugStep:
        """Show where `move` leads, after running the work-group as far as that needs."""
        step, debugger = self._current(), self.debugger
        assert debugger is not None
        while (found := _within_reach(step, move)) is None:
            with self.job.working("Running the work-group") as job:
                debugger.stop, count = job.stopping, _FURTHER * len(step.trace.steps)
                step = DebugStep(debugger.first_steps(count, step.group).trace, step.number)
        return self.show(found)

    def _move_by_hand(self, move: _Move) -> None:
        if (found := _within_reach(self._current(), move)) is None:
            self.start(functools.partial(self._move, move))
        else:
            self.show(found)

    def _step_button(
        self, label: str, action: Callable[[], object], test: Callable[[DebugStep], object]
    ) -> ipywidgets.Button:
        return self.button(
            label, action, when=lambda: self.step and not self.running and test(self.step)
        )

    def _to_cursor(self) -> None:
        if not (self.bench.cursor and self.bench.cursor.line):
            raise InputError("click on a line of the source first")
        self._line_clicked(self.bench.cursor)

    def _line_clicked(self, place: Place) -> None:
        if place.line:
            self._move_by_hand(functools.partial(_next_at, place))
        else:
            self._file = place.file

    def pick(self, words: str) -> None:
        """Answer a click on the part of the view that has `words` as its `data-pick`."""
        word, *arguments = words.split()
        step, debugger = self._current(), self.debugger
        if self.running or debugger is None:
            return
        if word == "item":
            self._item = int(arguments[0])
        elif word == "element":
            picked = PickedElement(arguments[0], *map(int, arguments[1:]))
            self._picked = None if picked == self._picked else picked
        elif word == "step" and int(arguments[0]) < len(step.trace.steps):
            self.show(DebugStep(step.trace, int(arguments[0])))
        elif word == "side" and step.fault:
            self.start(lambda: self.show(debugger.side_of_race(step, int(arguments[0]))))
        elif word == "writer" and self._picked:
            self.start(functools.partial(self._find_writer, debugger, self._picked))
        self.refresh()

    def _find_writer(self, debugger: Debugger, picked: PickedElement) -> None:
        self.job.stage("Searching")
        if write := debugger.writer_of_byte(picked.array, picked.offset):
            self._item = write.item
            self.show(write.step.forward())
        else:
            self.say(display.note("No work-item of the launch writes that element."))


def _within_reach(step: DebugStep, move: _Move) -> DebugStep | None:
    """Where a `move` forward leads, or None if that may lie past the end of a partial trace."""
    if not step.trace.is_partial:
        return move(step)
    found = move(step)
    return None if found.is_last else found


def _next_at(place: Place, step: DebugStep) -> DebugStep:
    """A line that a partial trace lacks may yet be reached, so that leads to the trace's end."""
    if step.trace.is_partial and not step.trace.visits(place):
        return DebugStep(step.trace, len(step.trace.steps) - 1)
    return step.next_at(place)
