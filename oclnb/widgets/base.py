"""What every panel has: a title, a status, a progress bar, an error area, and a tidy end."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, Self, TypeVar

import ipywidgets

from oclnb import display
from oclnb.errors import Error, InputError, UnsupportedError
from oclnb.widgets.core.controls import HtmlView, changed_in_browser, column, dispose, set_visible
from oclnb.widgets.core.pacing import INTERVAL, Stopwatch
from oclnb.widgets.core.theme import STYLE_SHEET
from oclnb.widgets.frontend import keep_messages_on_main_shell
from oclnb.widgets.wording import in_panel
from oclnb.workloads import StoppedError

_log = logging.getLogger("oclnb")
_LONGEST_CLICK = 0.4  # seconds


class _OldClosable(Protocol):
    def close(self) -> None: ...


_Owned = TypeVar("_Owned", bound=_OldClosable)


class OldPanel(ipywidgets.VBox):
    """A card with a title, then controls, then any error, then results.

    A subclass calls `arrange` once, defines `to_python`, and offers each action as a public method
    that raises on failure. `button` and `watch` tie such methods to controls, and show what they
    raise.

    Args:
        title: shown at the top of the card.
    """

    _style_sheet = ""
    """A subclass's own CSS."""
    _refusing_until = 0.0
    """Pressing Run makes a text box send its value. If that is refused, the click that follows must
    not wipe the message away and run with the old value, whichever panel the button is in."""

    def __init__(self, title: str) -> None:
        keep_messages_on_main_shell()
        self._owned: list[_OldClosable] = []
        self._listeners: list[Callable[[Any], object]] = []
        super().__init__()
        self.add_class("oclnb-panel")
        self.title = title
        self.error: BaseException | None = None
        """What the error area shows."""
        self._status: tuple[str, display.Tone] = ("", "neutral")
        self._stale_reason = ""
        self._inputs_on_show: dict[str, object] = {}
        self._activity = ""
        self._device_name = ""
        self._stopwatch = Stopwatch(self._draw_header)
        self._drawing_header = threading.RLock()
        self._editing_thread: threading.Thread | None = None
        self._quiet = threading.local()  # A hand may change a control while a job sets others.
        self._next_progress = 0.0
        self._buttons: list[ipywidgets.Button] = []

        self._header = ipywidgets.HTML(layout={"flex": "1 1 0"})
        self.python_toggle = ipywidgets.ToggleButton(
            description="As Python",
            tooltip="Show a cell that does the same without a panel",
            layout={"width": "auto", "flex": "0 0 auto"},
        ).add_class("oclnb-quiet")
        self.python_toggle.observe(self._draw_python, "value")
        set_visible(self.python_toggle, type(self).to_python is not OldPanel.to_python)
        self._python_view = HtmlView().add_class("oclnb-python")
        self._bar = ipywidgets.FloatProgress(
            max=1.0, layout={"width": "auto", "height": "4px", "visibility": "hidden"}
        ).add_class("oclnb-bar")
        self._controls = column()
        self._error_view = HtmlView()
        self._results = column().add_class("oclnb-results")
        style = f"<style>{STYLE_SHEET}{self._style_sheet}</style>"
        sheet = ipywidgets.HTML(style, layout={"display": "none"})
        self._title_row = ipywidgets.HBox([self._header, self.python_toggle])
        # Whatever comes and goes lies below the controls, so that they hold still.
        changing = [self._error_view, self._python_view, self._results]
        self.children = [sheet, self._title_row, self._bar, self._controls, *changing]
        self._draw_header()

    def arrange(
        self, controls: list[ipywidgets.Widget], results: list[ipywidgets.Widget] | None = None
    ) -> None:
        """Fill the card. The results are what `mark_stale` dims.

        Args:
            controls: the widgets above the error area.
            results: those below it.
        """
        self._controls.children = controls
        self._results.children = results or []

    def to_python(self) -> str:
        """The panel's state as a cell that runs by itself, and needs no widget."""
        raise UnsupportedError(f"{type(self).__name__} has no state to export")

    def _draw_python(self, *event: object) -> None:
        try:
            shown = display.code_block(self.to_python()) if self.python_toggle.value else None
        except Error as error:
            shown = display.note(in_panel(str(error)), "warning")
        self._python_view.show(shown)

    # Actions

    def guarded(self, action: Callable[[], object]) -> Callable[..., None]:
        """A handler that runs `action()` and shows what it raises, which Jupyter would hide."""

        def handler(*event: object) -> None:
            if getattr(self._quiet, "on", False):
                return
            self.clear_error()
            with self.showing_errors():
                action()
            self._draw_python()

        return handler

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        """Show what the block raises, in place of raising it."""
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            self.show_error(error)

    def button(
        self,
        label: str,
        action: Callable[[], object],
        *,
        primary: bool = False,
        tooltip: str = "",
        while_busy: bool = False,
    ) -> ipywidgets.Button:
        """A button whose failures the panel shows.

        Args:
            label: its text.
            action: called with no argument at each click.
            primary: whether it stands out as the panel's main action.
            tooltip: shown under the pointer.
            while_busy: whether it stays usable during `busy`, as Stop must.
        """
        button = ipywidgets.Button(
            description=label,
            tooltip=tooltip,
            button_style="primary" if primary else "",
            layout={"width": "auto", "flex": "0 0 auto"},
        )
        handler = self.guarded(action)

        def clicked(button: ipywidgets.Button) -> None:
            # The second half of a double click may have left the browser before the button rested.
            if not button.disabled and (while_busy or time.monotonic() >= OldPanel._refusing_until):
                handler()

        button.on_click(clicked)
        if not while_busy:
            self._buttons.append(button)
        return button

    def watch(self, action: Callable[[], object], *controls: ipywidgets.Widget) -> None:
        """Run `action()`, guarded, whenever one of the controls gets a new value."""

        def edited() -> None:
            outer, self._editing_thread = self._editing_thread, threading.current_thread()
            OldPanel._refusing_until = 0.0
            try:
                action()
            except InputError:
                if any(map(changed_in_browser, controls)):
                    OldPanel._refusing_until = time.monotonic() + _LONGEST_CLICK
                raise
            finally:
                self._editing_thread = outer

        for control in controls:
            control.observe(self.guarded(edited), "value")

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """Set controls from code without running their handlers."""
        outer, self._quiet.on = getattr(self._quiet, "on", False), True
        try:
            yield
        finally:
            self._quiet.on = outer

    def on_change(self, callback: Callable[[Self], object]) -> None:
        """Call `callback(panel)` after each change that others may need to follow."""
        self._listeners.append(callback)

    def off_change(self, callback: Callable[[Self], object]) -> None:
        """Stop calling `callback`, which was given to `on_change`."""
        if callback in self._listeners:
            self._listeners.remove(callback)

    def notify(self) -> None:
        """Tell the `on_change` callbacks."""
        self._draw_python()
        for callback in list(self._listeners):
            callback(self)

    # Errors and status

    def show_error(self, error: BaseException) -> None:
        """Show `error` between the controls and the results, and keep it as `self.error`."""
        self.error = error
        if isinstance(error, KeyboardInterrupt | StoppedError):
            text = "Stopped." if isinstance(error, StoppedError) else "Interrupted."
            self._error_view.show(display.note(text, "warning"))
            return
        if isinstance(error, Error):
            text = in_panel(str(error))
        else:
            text = f"{type(error).__name__}: {error}"
            _log.debug("Unexpected error in %r", self, exc_info=error)
        summary, _, details = text.partition("\n")
        # Compiler logs and tables depend on their columns lining up.
        log = display.code_block(details) if details.strip() else ""
        self._error_view.show(display.join(display.note(summary, "bad"), log))

    def clear_error(self) -> None:
        """Empty the error area."""
        self.error = None
        self._error_view.clear()

    def set_status(self, text: str, tone: display.Tone = "neutral") -> None:
        """Show `text`, a few words, beside the title. `tone` is its colour, such as "good"."""
        self._status = (text, tone)
        self._draw_header()

    def name_device(self, name: str) -> None:
        """Show `name`, that of the device that the panel works on, in the title's row."""
        self._device_name = name
        self._draw_header()

    @property
    def stale(self) -> bool:
        """Whether something has changed since the results shown were made."""
        return bool(self._stale_reason)

    def mark_stale(self, reason: str = "settings changed") -> None:
        """Dim the results, and show `reason` beside the title."""
        self._stale_reason = reason
        self._results.add_class("oclnb-stale")
        self._draw_header()

    def mark_fresh(self) -> None:
        """Show the results at full strength again."""
        self._stale_reason = ""
        self._results.remove_class("oclnb-stale")
        self._draw_header()

    def _inputs(self) -> dict[str, object]:
        """All that the results depend on, each under the words to show when it has changed."""
        return {}

    def _remember_inputs(self, *, has_results: bool = True) -> None:
        """The results on show belong to the inputs as they are now."""
        self._inputs_on_show = self._inputs() if has_results else {}
        self.mark_fresh()

    def _change_since(self, inputs: dict[str, object]) -> str:
        """The words for the first of some earlier `_inputs` that has changed; empty if none has."""
        try:
            now = self._inputs() if inputs else {}
        except InputError:  # A half-typed define, or a file that is gone.
            return "settings changed"
        return next((what for what, old in inputs.items() if now.get(what) != old), "")

    def _judge_staleness(self) -> None:
        """Dim the results while any input differs from the one that they were made with."""
        if change := self._change_since(self._inputs_on_show):
            self.mark_stale(change)
        else:
            self.mark_fresh()

    @contextmanager
    def busy(self, activity: str) -> Iterator[None]:
        """Show what the panel is doing and for how long, and rest its buttons meanwhile.

        Args:
            activity: the first stage, such as "Building". `stage` names the later ones.
        """
        outer, self._activity = self._activity, activity
        # Pressing a button makes a text box send its value. If that rested the button, the
        # browser would drop the click before the finger came up.
        editing = self._editing_thread is threading.current_thread()
        paused = [button for button in self._buttons if not (button.disabled or editing)]
        for button in paused:
            button.disabled = True
        if not outer:
            self._stopwatch.start()
            self.add_class("oclnb-busy")
        self._draw_header()
        try:
            yield
        finally:
            self._activity = outer
            for button in paused:
                button.disabled = False
            if not outer:
                self._stopwatch.stop()
                self.remove_class("oclnb-busy")
                self._bar.layout.visibility = "hidden"
                self._next_progress = 0.0
            self._draw_header()

    def stage(self, activity: str) -> None:
        """Inside `busy`, say that the work has come to `activity`. The clock runs on."""
        if self._activity:
            self._activity = activity
            self._draw_header()

    def progress(self, done: float, total: float) -> None:
        """Move the bar under the title. Call it as often as you like, inside `busy`.

        Args:
            done, total: in any one unit.
        """
        now = time.monotonic()
        if now >= self._next_progress or done >= total:
            self._next_progress = now + INTERVAL
            self._bar.value = done / total if total else 1.0
            self._bar.layout.visibility = "visible"

    def _draw_header(self) -> None:
        with self._drawing_header:
            text, tone = self._status
            if self._activity:
                text, tone = f"{self._activity}… {self._stopwatch.seconds} s", "neutral"
            elif self._stale_reason:
                text, tone = f"Stale: {self._stale_reason}", "warning"
            badge = display.badge(text, tone) if text else ""
            title, name = display.escape(self.title), display.escape(self._device_name)
            device = f'<small class="oclnb-device" title="{name}">on {name}</small>' if name else ""
            self._header.value = f'<div class="oclnb-title"><b>{title}</b>{badge}{device}</div>'

    # Lifetime

    def own(self, resource: _Owned) -> _Owned:
        """Close `resource` with the panel: a Throttle, a worker, a widget that is not shown."""
        self._owned.append(resource)
        return resource

    def close(self) -> None:
        """Close everything that the panel owns or shows."""
        if self.comm is None:  # Closed already, or collected before it was ever opened.
            return
        self._listeners.clear()
        while self._owned:
            resource = self._owned.pop()
            if isinstance(resource, ipywidgets.Widget):
                dispose(resource)
            else:
                resource.close()
        super().close()
        dispose(*self.children, self.layout)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"
