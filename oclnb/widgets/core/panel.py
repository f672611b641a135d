"""The card that every panel is: it derives what it shows from its inputs, outcome and job."""

from __future__ import annotations

import logging
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any, Generic, Protocol, Self, TypeVar, cast

import ipywidgets

from oclnb import display
from oclnb.errors import Error, InputError, UnsupportedError, collecting_warnings
from oclnb.opencl import BuildError, Runtime
from oclnb.widgets.core import cells, hand
from oclnb.widgets.core.bench import Bench, runtime_of
from oclnb.widgets.core.card import Card, Status, copyable, error_note
from oclnb.widgets.core.controls import dispose, plain_button, set_visible
from oclnb.widgets.core.job import Job
from oclnb.widgets.core.outcome import IncompleteError, Inputs, InputsT, Outcome, ValueT
from oclnb.widgets.frontend import keep_messages_on_main_shell
from oclnb.workloads import StoppedError, WrongResultError

_log = logging.getLogger("oclnb")
_PAUSES_PER_DRAWING = 8  # Between two pictures, the work gets this many times as long as one took.
_SHORTEST_PAUSE_S = 0.1


class _Closable(Protocol):
    def close(self) -> None: ...


_Owned = TypeVar("_Owned", bound=_Closable)


class Panel(ipywidgets.VBox, Generic[InputsT, ValueT]):
    """The base of all panels. docs/architecture.md shows how to write one.

    Args:
        title: shown at the top of the card.
        rt: a `Runtime`, a `ContextPanel` to follow, or None. Given a `Bench`, the panel shares all
            of it, and is a part of the layout that made the bench.
        editor: a `KernelPanel`, whose bench the panel shares.
    """

    _style_sheet = ""
    """A subclass's own CSS."""
    _is_followed = False
    """Whether other panels follow this one, so that a rerun of its cell must keep its bench."""

    def __init__(
        self, title: str, rt: object = None, editor: Panel[Any, Any] | None = None
    ) -> None:
        if rt is not None and not isinstance(rt, Bench):
            runtime_of(rt)  # Refuses anything else before a widget is made.
        keep_messages_on_main_shell()
        self._is_arranged = False
        self._owned: list[_Closable] = []
        super().__init__()
        self.add_class("oclnb-panel")
        self.title = title
        self.is_part = isinstance(rt, Bench)
        self.whole: Panel[Any, Any] | None = None
        """The layout that this is a part of, which is drawn again whenever this is."""
        self.bench = self._take_slot(rt, editor)
        self.outcome: Outcome[InputsT, ValueT] | None = None
        self.job = Job(self.refresh, self._draw_title)
        self._errand = Job(self._draw_title, self._draw_title)
        self._under_way: Outcome[InputsT, ValueT] | None = None
        self._warnings: list[str] = []
        self._next_drawing = 0.0
        self._trouble: Outcome[Any, None] | None = None
        self._abandoned: Outcome[Any, None] | None = None  # A trouble that takes the verdict away.
        self._notice: Outcome[Any, display.Html] | None = None
        self._raised: BaseException | None = None
        self._main_action: Callable[[], object] | None = None
        self._main_button: ipywidgets.Button | None = None
        self._memory: cells.ChoiceStore | None = None
        self._recalled: list[str] = []
        self._listeners: list[Callable[[Any], object]] = []
        self._last_told: Any = None

        self._drawing = threading.RLock()
        self._drawer: threading.Thread | None = None
        self._drawing_fault: Exception | None = None
        self._drawn: dict[str, object] = {}
        self._tracked: dict[str, ipywidgets.ValueWidget] = {}
        self._last_put: weakref.WeakKeyDictionary[Any, object] = weakref.WeakKeyDictionary()
        self._refused: dict[str, Any] = {}
        self._conditions: weakref.WeakKeyDictionary[Any, Callable[[], object]]
        self._conditions = weakref.WeakKeyDictionary()
        self._card = Card(self._style_sheet, self.button("Undo", self._forget_choices))
        self.python_toggle = self._card.python_toggle
        self.python_toggle.observe(lambda change: self.refresh(), "value")
        set_visible(self.python_toggle, type(self).python is not Panel.python and not self.is_part)
        self.stop_button = self.own(plain_button("Stop"))
        self.stop_button.on_click(lambda button: self.stop())
        self._conditions[self.stop_button] = lambda: self.job.running
        self.children = self._card.parts

    # What a subclass defines

    def inputs(self) -> InputsT:
        """All that the work would use now, from the bench and the controls. Raises if refused."""
        return cast(InputsT, Inputs())

    def render(self, inputs: InputsT | None, outcome: Outcome[InputsT, ValueT] | None) -> None:
        """Make the widgets show the state. Nothing else writes to them, and this changes no state.

        It is called after every change, on any thread. `inputs` is None while they are refused.
        """

    def status(self, value: ValueT | None) -> Status:
        """A few words and their tone, for a fresh outcome's value or for no outcome at all."""
        return "", "neutral"

    def python(self, inputs: InputsT) -> str:
        """The same work as a cell."""
        raise UnsupportedError(f"{type(self).__name__} has no state to export")

    def explains(self, error: BaseException) -> bool:
        """Whether `error` is a verdict, such as a wrong result, which `render` shows by itself."""
        return False

    def choices(self) -> dict[str, Any]:
        """What a hand can set, as JSON values by name, to bring it back after a rerun."""
        return {name: control.value for name, control in self._tracked.items()}

    def restore(self, choices: Mapping[str, Any]) -> None:
        """Set some of `choices` again."""
        for name in choices.keys() & self._tracked.keys():
            self._tracked[name].value = choices[name]

    def _choice_in_words(self, name: str) -> str:
        """Such as: step by “barrier”. A name alone does not always say which control it is."""
        words, control = name.replace("_", " "), self._tracked.get(name)
        if control is None or isinstance(control.value, bool):
            return words
        value = getattr(control, "label", control.value)
        return f"{words} {value:g}" if isinstance(value, float) else f"{words} “{value}”"

    def heading(self) -> str:
        """The card's title."""
        return self.title

    def device_name(self) -> str:
        """What the title's row calls the device."""
        return self.bench.runtime.device.name if self.bench.runtime else ""

    # For everyone

    @property
    def rt(self) -> Runtime:
        """The runtime that the panel works on."""
        return self.bench.rt

    def set_runtime(self, rt: Any) -> None:
        """Work on the device of `rt` from now on. It is a `Runtime`, or a `ContextPanel`."""
        self.bench.use(rt)

    @property
    def stale(self) -> bool:
        """Whether something has changed since the results on show were made."""
        return bool(self.outcome and self.outcome.outdated_by(self.read_inputs()[0]))

    @property
    def error(self) -> BaseException | None:
        """What is wrong with the inputs as they are now, or what the last action on them raised."""
        inputs, refusal = self.read_inputs()
        if trouble := _if_about(self._trouble, inputs):
            return trouble.error
        if refusal is not None:
            return None if isinstance(refusal, IncompleteError) else refusal
        outcome = self.outcome
        is_fresh = outcome is not None and not outcome.outdated_by(inputs)
        return (outcome.error if outcome and is_fresh else None) or self._drawing_fault

    @property
    def running(self) -> bool:
        """Whether one of the panel's actions is under way."""
        return self.job.running

    def start(self, action: Callable[[], object] | None = None) -> None:
        """Call a method of the panel in the background, and show what it raises.

        Args:
            action: that method; by default the one behind the panel's main button.
        """
        action = action or self._main_action
        if action is None:
            raise UnsupportedError(f"{type(self).__name__} has nothing to start")

        def work() -> None:
            self._raised = self._trouble = None
            try:
                action()
            except BaseException as error:
                self._raised = error
                self._note_trouble(error)

        self.job.start(work)

    def wait(self) -> None:
        """Wait for what `start` or a button began, and raise what it raised."""
        self.job.wait()
        raised, self._raised = self._raised, None
        if raised is not None:
            raise raised

    def stop(self) -> None:
        """Ask the action that is under way to end."""
        self.job.stop()

    def to_python(self) -> str:
        """The panel's state as a cell that runs by itself, and needs no widget."""
        return self.python(self.current_inputs())

    def on_change(self, callback: Callable[[Self], object]) -> None:
        """Call `callback(panel)` after each change of its inputs or its result, on any thread."""
        self._last_told = self._last_told if self._listeners else self._followed()
        self._listeners.append(callback)

    def off_change(self, callback: Callable[[Self], object]) -> None:
        """Stop calling `callback`, which was given to `on_change`."""
        if callback in self._listeners:
            self._listeners.remove(callback)

    def close(self) -> None:
        """Stop any action, and close everything that the panel owns or shows."""
        if self.comm is None:  # Closed already, or collected before it was ever opened.
            return
        if self._is_arranged:
            self._is_arranged = False
            self.bench.unobserve(self._bench_changed, "revision")
            self.job.close()
            self.bench.withdraw(self._refused)
            self._listeners.clear()
            self.whole = None
        with self._drawing:
            super().close()
        while self._owned:
            resource = self._owned.pop()
            if isinstance(resource, ipywidgets.Widget):
                dispose(resource)
            else:
                resource.close()
        dispose(*self.children, self.layout)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    # Making the controls

    def arrange(
        self, controls: Sequence[ipywidgets.Widget], results: Sequence[ipywidgets.Widget] = ()
    ) -> None:
        """Fill the card and start drawing it, at the end of `__init__`. Stale results dim."""
        self._card.controls.children, self._card.results.children = controls, results
        if self._is_arranged:
            return self.refresh()
        if self._slot is not None:
            self._memory = cells.ChoiceStore(self._slot, self.choices())
            if chosen := self._memory.chosen:
                self._recalled = list(chosen)
                with self.showing_errors():
                    self.restore(chosen)
        self.bench.observe(self._bench_changed, "revision")
        self._is_arranged = True
        self.refresh()

    def button(
        self,
        label: str,
        action: Callable[[], object],
        *,
        starts: bool = False,
        when: Callable[[], object] = lambda: True,
        primary: bool = False,
        tooltip: str = "",
    ) -> ipywidgets.Button:
        """A button whose failures the panel shows.

        Args:
            label: its text.
            action: a public method, which is called with no argument.
            starts: whether that is long work, to `start`. The button then rests while any is done.
            when: says whether the button can be pressed.
            primary: whether it stands out as the panel's main action.
            tooltip: shown under the pointer.
        """
        button = plain_button(label, primary=primary, tooltip=tooltip)
        if starts and primary:
            self._main_action, self._main_button = action, button
        answer = self.handler((lambda: self.start(action)) if starts else action)

        def usable() -> object:
            return not (starts and self.job.running) and when()

        button.on_click(lambda button: answer() if usable() and hand.counts(button) else None)
        self._conditions[button] = usable
        return button

    def press_main_button(self) -> None:
        """What Shift+Enter in a shared editor does."""
        if self._main_button is not None:
            self._main_button.click()

    def track(self, **controls: ipywidgets.ValueWidget) -> None:
        """Controls that hold their own state, for `inputs` to read, by their parameters' names."""
        self._tracked.update(controls)
        self.bench.labels.update(
            {name: each.description.partition(" (")[0] for name, each in controls.items()}
        )
        self.watch(lambda: None, *controls.values())

    def watch(self, action: Callable[[], object], *controls: ipywidgets.ValueWidget) -> None:
        """Call `action()` when a hand changes one of the controls, which `render` sets with `put`.

        If it raises, a text stays in its box and nothing runs until it is mended. Any other control
        goes back to the value that is in use.
        """
        for control in controls:
            control.observe(self.handler(action, control), "value")

    def handler(self, action: Callable[[], object], control: Any = None) -> Callable[..., None]:
        """A callback that runs `action()` for a hand, and shows what it raises."""

        def handle(*event: object) -> None:
            if self._drawer is threading.current_thread():
                return
            self._trouble = None
            if self._is_arranged:
                self._recalled = []
            with hand.acting():
                with self.showing_errors():
                    action() if control is None else self._take_edit(action, control)
                self.refresh()

        return handle

    def own(self, resource: _Owned) -> _Owned:
        """Close `resource` with the panel: a watcher, a widget that is not among its children."""
        self._owned.append(resource)
        return resource

    # Working

    def current_inputs(self) -> InputsT:
        """`inputs()`, unless one of the panel's boxes holds a refused text."""
        for box in list(self._refused):
            if refusal := self.bench.refusals.get(box):
                raise refusal
        return self.inputs()

    def perform(self, activity: str, work: Callable[[InputsT, Job], ValueT]) -> ValueT:
        """Make the outcome of `work(inputs, job)` the panel's, and return or raise it.

        Work that is refused or stopped before it has published does not cost the earlier results.
        """
        with self.job.working(activity) as job, collecting_warnings() as warnings:
            self._trouble = self._notice = None
            inputs, earlier = self._inputs_from_disk(), self.outcome
            is_repeat = earlier is not None and not earlier.outdated_by(inputs)
            warnings += earlier.warnings if earlier and is_repeat else ()
            self._under_way, self._next_drawing = Outcome(inputs), 0.0
            self._warnings = warnings
            try:
                self.refresh()
                value = work(inputs, job)
                self._keep(value=value)
            except BaseException as error:
                has_results = earlier is not None and earlier.value is not None
                never_ran = isinstance(error, InputError | StoppedError | KeyboardInterrupt)
                if never_ran and has_results and self.outcome is earlier:
                    self._trouble = self._abandoned = Outcome(inputs, error=error)
                else:
                    self._keep(error=error)
                raise
            finally:
                self._under_way = self._notice = None
                self.refresh()
        return value

    def fresh_value(self, inputs: InputsT | None) -> ValueT | None:
        """The outcome's value, if it was made from inputs like these."""
        outcome = self.outcome
        return outcome.value if outcome and not outcome.outdated_by(inputs) else None

    @property
    def is_performing(self) -> bool:
        """Whether the outcome may still change."""
        return self._under_way is not None

    def publish(self, value: ValueT, *, at_once: bool = False) -> None:
        """Inside `perform`, show the result so far. It is drawn only as often as that is cheap."""
        self._keep(value=value)
        if at_once or time.monotonic() >= self._next_drawing:
            began = time.monotonic()
            self.refresh()
            pause = _PAUSES_PER_DRAWING * (time.monotonic() - began)
            self._next_drawing = time.monotonic() + max(pause, _SHORTEST_PAUSE_S)

    def waiting(self, activity: str) -> AbstractContextManager[Job]:
        """Show a clock during a slow change of state, behind which later clicks must queue."""
        return (self.job if self.job.is_mine else self._errand).working(activity, queue=True)

    def say(self, note: display.Html) -> None:
        """Show `note`, such as where a file went, until the inputs or the results change."""
        self._notice = Outcome(self.read_inputs()[0], note)
        self.refresh()

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        """Show what the block raises, in place of raising it. Jupyter would hide it."""
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            self._note_trouble(error)
            self.refresh()

    # Drawing

    def refresh(self) -> None:
        """Draw the panel from its state. It does so by itself after each change."""
        if not self._is_arranged or self._drawer is threading.current_thread():
            return
        with self._drawing:
            if self.comm is None:
                return
            self._drawer = threading.current_thread()
            try:
                self._draw()
            finally:
                self._drawer = None
            mended = [box for box, control in self._refused.items() if not _is_live(control)]
            for box in mended:
                del self._refused[box]
        self.bench.withdraw(mended)
        self._tell_listeners()
        if self.whole is not None:
            self.whole.refresh()

    def put(self, control: Any, value: object, options: Sequence[object] | None = None) -> None:
        """In `render`, show the state in a control. What a hand is doing there is left alone."""
        with control.hold_sync():
            if options is not None and tuple(options) != tuple(control.options):
                control.options = tuple(options)
                self._last_put.pop(control, None)
            is_refused = control.model_id in self.bench.refusals
            was_refused = control.model_id in self._refused and not is_refused
            if was_refused or self._last_put.get(control, self) != value:
                control.value = self._last_put[control] = value
                if control.model_id in self._refused:
                    self._refused[control.model_id] = None

    def is_new(self, view: str, *subject: object) -> bool:
        """In `render`, whether a `view` that is slow to draw last showed another `subject`."""
        is_new, self._drawn[view] = self._drawn.get(view, self) != subject, subject
        return is_new

    def _draw(self) -> None:
        (inputs, refusal), outcome = self.read_inputs(), self.outcome
        change = outcome.outdated_by(inputs) if outcome else ""
        is_earlier = self._under_way is not None and self._under_way is not outcome
        latest = _if_about(self._trouble, inputs)
        trouble = latest.error if latest else refusal
        failure = outcome.error if outcome and not is_earlier else None
        if change and isinstance(failure, BuildError):  # The editor keeps it faintly on its line.
            failure = None
        self._card.idle_status = self.idle_status(
            latest if latest and latest is self._abandoned else outcome, change
        )
        self._draw_title()
        for button, usable in list(self._conditions.items()):
            button.disabled = not usable()
        notice = _if_about(self._notice, inputs)
        self._card.show_notes(
            notice.value if notice else None,
            outcome.warnings if outcome else (),
            [self._choice_in_words(name) for name in self._recalled],
        )
        self._card.dim(stale=bool(change), superseded=is_earlier)
        try:
            self.render(inputs, outcome)
            self._drawing_fault = None
        except Exception as error:
            trouble, self._drawing_fault = trouble or error, error
            self._drawn.clear()
        self._card.show_errors(self.describe(trouble), self.describe(failure))
        self._draw_python()
        if self._memory is not None:
            self._memory.note(self.choices(), by_hand=hand.is_acting())

    def idle_status(self, outcome: Outcome[InputsT, ValueT] | None, change: str) -> Status:
        """The status while nothing runs. `change` says why the outcome is stale, if it is."""
        error = outcome.error if outcome else None
        if change:
            return f"Stale: {change}", "warning"
        if error is None or self.explains(error):
            return self.status(outcome.value if outcome else None)
        if isinstance(error, StoppedError | KeyboardInterrupt):
            return "stopped", "warning"
        return "wrong" if isinstance(error, WrongResultError) else "failed", "bad"

    def _draw_title(self) -> None:
        if self._is_arranged:
            self._card.show_title(self.heading(), self.device_name(), self._errand, self.job)

    def _draw_python(self) -> None:
        try:
            cell = copyable(self.to_python()) if self.python_toggle.value else None
        except Error as error:
            cell = display.note(error.worded(self.bench.labels), "warning")
        self._card.python.show(cell)

    def describe(self, error: BaseException | None) -> display.Html | None:
        """`error` in terms of the controls."""
        if error is None or self.explains(error):
            return None
        if not isinstance(error, Error):
            _log.debug("Unexpected error in %r", self, exc_info=error)
            return error_note(error, f"{type(error).__name__}: {error}")
        text, kernel = error.worded(self.bench.labels), self.bench.kernel
        is_log = isinstance(error, BuildError) and kernel is not None
        return error_note(error, kernel.with_short_names(text) if kernel and is_log else text)

    # Keeping the state

    def read_inputs(self) -> tuple[InputsT | None, Error | None]:
        """`current_inputs()`, or why they are refused."""
        try:
            return self.current_inputs(), None
        except Error as error:
            return None, error.with_traceback(None)

    def _inputs_from_disk(self) -> InputsT:
        try:
            self.bench.reload()
        except InputError as error:  # A file has gone, and no earlier result is good any more.
            if (inputs := self.read_inputs()[0]) is not None:
                self.outcome = Outcome(inputs, error=error)
            raise
        return self.current_inputs()

    def _keep(self, **result: Any) -> None:
        assert self._under_way is not None, "only the work of `perform` has results"
        warnings = tuple(dict.fromkeys(self._warnings))
        self.outcome = self._under_way = replace(self._under_way, warnings=warnings, **result)

    def _note_trouble(self, error: BaseException) -> None:
        if error in self.bench.refusals.values():
            return  # It is on show for as long as its box holds that text.
        if self.outcome is None or error is not self.outcome.error:
            self._trouble = Outcome(self.read_inputs()[0], error=error)

    def _take_edit(self, action: Callable[[], object], control: Any) -> None:
        box = control.model_id
        hand.note_edit(control, refused=False)
        self._refused.pop(box, None)
        self.bench.withdraw([box])
        before = self.bench.kernel, self.bench.problem
        try:
            action()
        except InputError as error:
            is_unused = before == (self.bench.kernel, self.bench.problem)
            if isinstance(control, ipywidgets.Text) and is_unused:
                self._refused[box] = control
                self.bench.refuse(box, error)
                return
            hand.note_edit(control, refused=True)
            raise
        finally:
            if box not in self._refused:
                self._last_put.pop(control, None)

    def _followed(self) -> Any:
        """What `on_change` callbacks are told of."""
        return self.read_inputs()[0], None if self._under_way else self.outcome

    def _tell_listeners(self) -> None:
        if not self._listeners:
            return
        (inputs, outcome), (old_inputs, old_outcome) = (now := self._followed()), self._last_told
        is_new_result = outcome is not None and outcome is not old_outcome
        if is_new_result or not _if_about(Outcome(old_inputs), inputs):
            self._last_told = now
            for callback in list(self._listeners):
                with self.showing_errors():
                    callback(self)

    def _bench_changed(self, change: object) -> None:
        self.refresh()

    def _take_slot(self, rt: object, editor: Panel[Any, Any] | None) -> Bench:
        """Take the place of the panel that this cell made when it last ran. Gives the bench."""
        kind = type(self).__name__
        if isinstance(rt, Bench):
            self._slot = rt.slot and rt.slot.part(kind)
            if self._slot:
                cells.occupants[self._slot] = self
            return rt
        self._slot, bench = cells.next_slot(kind), editor.bench if editor else None
        if self._slot:
            if (earlier := cells.occupants.get(self._slot)) is not None:
                earlier.close()
                if self._is_followed:
                    bench = earlier.bench
                    bench.follow(None)
            cells.occupants[self._slot] = self
        bench = bench or Bench()
        bench.slot = bench.slot or self._slot
        if rt is not None:
            bench.use(rt)
        return bench

    def _forget_choices(self) -> None:
        assert self._memory is not None
        self.restore({name: self._memory.given.get(name) for name in self._memory.chosen})
        self._memory.forget()


RuntimeLike = Runtime | Panel[Any, Any] | Bench
"""What a panel takes first: a runtime, a `ContextPanel` to follow, or the bench of a layout."""


def _if_about(remark: Outcome[Any, Any] | None, inputs: Any) -> Outcome[Any, Any] | None:
    """`remark`, if it was made on these very inputs. Inputs that are refused count as alike."""
    if remark is None or remark.inputs is None or inputs is None:
        return remark if remark and remark.inputs is inputs else None
    return None if remark.outdated_by(inputs) else remark


def _is_live(control: Any) -> bool:
    return control is not None and control.comm is not None
