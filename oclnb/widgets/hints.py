"""The panel that shows hints as they arrive."""

from __future__ import annotations

import itertools
import os
from pathlib import Path

import ipywidgets

from oclnb import display
from oclnb.errors import InputError, UnsupportedError
from oclnb.hints import HintGroup, Recording, SecondOpinion
from oclnb.hints.groups import groups_table
from oclnb.hints.log import NOTHING_YET
from oclnb.hints.recording import recording_of
from oclnb.opencl import DRY_RUN_MODELS, Runtime
from oclnb.opencl.hardware import dryrun
from oclnb.widgets.base import Panel
from oclnb.widgets.controls import FigureView, HtmlView, control, row, set_visible
from oclnb.widgets.export import python_cell
from oclnb.widgets.pacing import Throttle

MAX_ROWS = 100
_FILTERS = {
    "all": lambda hint: True,
    "bad": lambda hint: hint.level in ("bad", "error"),
    "good": lambda hint: hint.level == "good",
    "neutral": lambda hint: hint.level == "neutral",
    "copies": lambda hint: hint.copies is True,
    "zero-copy": lambda hint: hint.copies is False,
    "kernels": lambda hint: hint.kind.category == "kernel",
}
_PLOTS = ("none", "transfers", "timeline")
_PLOT_INTERVAL = 2.0  # Drawing takes the interpreter from the cell that is being watched.
_TIMELINE_OPERATIONS = 200


class HintPanel(Panel):
    """Shows the hints of a Runtime, also while a cell is running, or those of a Recording.

    Args:
        rt: a `Runtime` or a `Recording`.
    """

    def __init__(self, rt: Runtime | Recording) -> None:
        self.rt = _checked(rt)
        self.opinion: SecondOpinion | None = None
        super().__init__("Hints")
        self._table_updates = self.own(Throttle(self._draw_table))
        self._plot_updates = self.own(Throttle(self._draw_plot, interval=_PLOT_INTERVAL))
        self._build_controls()
        self.set_runtime(rt)

    def _build_controls(self) -> None:
        # Without a driver, the button stays, and says what to install.
        offered = dryrun.available_models() or DRY_RUN_MODELS
        models = [(name, model) for model, name in offered.items()]
        self.filter_choice = control(ipywidgets.Dropdown, "Show", options=list(_FILTERS))
        self.search_box = control(ipywidgets.Text, width="13em", placeholder="Name, kind or text")
        self.plot_choice = control(ipywidgets.Dropdown, "Plot", options=_PLOTS)
        self.model_choice = control(ipywidgets.Dropdown, "on", options=models)
        self.clear_button = self.button("Clear", self.clear, tooltip="Forget hints and trace")
        self.opinion_button = self.button(
            "Second opinion",
            self.second_opinion,
            primary=True,
            tooltip="Replay this run on Intel's driver, which needs no Intel GPU",
        )
        self.save_button = self.button("Save recording", self.save)
        self.trace_button = self.button("Save for Perfetto", self.save_chrome_trace)
        self.table = HtmlView(max_height="26em")
        self.figure = FigureView()
        self._origin, self._saved, self._opinion_view = HtmlView(), HtmlView(), HtmlView()
        self.watch(self._table_updates.flush, self.filter_choice, self.search_box)
        self.watch(self._plot_updates.flush, self.plot_choice)
        actions = self.opinion_button, self.model_choice, self.save_button, self.trace_button
        self.arrange(
            [
                self._origin,
                row(self.filter_choice, self.search_box, self.plot_choice, self.clear_button),
                self.table,
                self.figure,
                row(*actions),
                self._saved,
            ],
            [self._opinion_view],
        )

    def set_runtime(self, rt: Runtime | Recording) -> None:
        """Follow `rt`, another runtime, or show it if it is a recording."""
        _checked(rt)
        self._stop_watching()
        self.rt = rt
        live = isinstance(rt, Runtime)
        if live:
            rt.hints.watchers.append(self._changed)
        for widget in (self.clear_button, self.opinion_button, self.model_choice):
            set_visible(widget, live)
        status, tone, explanation = _origin(rt)
        self.set_status(status, tone)
        self._origin.show(display.note(explanation) if explanation else None)
        self.refresh()

    @property
    def shown(self) -> list[HintGroup]:
        """The groups that pass the filter, worst first."""
        return self._passing(self.rt.hints.groups())

    def filter(self, show: str = "all", text: str = "") -> list[HintGroup]:
        """Show only some of the hints, and return their groups.

        Args:
            show: "all", "bad", "good", "neutral", "copies", "zero-copy" or "kernels".
            text: words that a hint must all contain.
        """
        self._choose(self.filter_choice, show)
        with self.quietly():
            self.search_box.value = str(text)
        self._table_updates.flush()
        return self.shown

    def show_plot(self, plot: str) -> None:
        """Keep a plot below the hints. `plot` is "transfers", "timeline" or "none"."""
        self._choose(self.plot_choice, plot)
        self._plot_updates.flush()

    def refresh(self) -> None:
        """Redraw now. The panel does so by itself, up to ten times a second."""
        self._table_updates.flush()
        self._plot_updates.flush()

    def clear(self) -> int:
        """Forget the hints, the trace and the second opinion. Returns the number of hints."""
        rt = self._live("cleared")
        rt.trace.clear()
        count = rt.hints.clear()
        self._show_opinion(None)
        self.refresh()
        return count

    def second_opinion(self, model: str | None = None) -> SecondOpinion:
        """Replay the run on the dry-run device, and show what Intel's driver says of it.

        Args:
            model: a model's name, "integrated" or "discrete". By default it is the one chosen.
        """
        rt = self._live("replayed")
        if model is not None:
            self._choose(self.model_choice, dryrun.resolve(model))
        self._show_opinion(None)
        with self.busy("Replaying on Intel's driver"):
            opinion = rt.second_opinion(self.model_choice.value, progress=self.progress)
        self._show_opinion(opinion)
        return opinion

    def save(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write a recording to `path`; by default to a new file in the working folder."""
        return self._announce(recording_of(self.rt).save(path or _unused("hints")))

    def save_chrome_trace(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write the timeline for Perfetto or chrome://tracing. `path` is as for `save`."""
        return self._announce(recording_of(self.rt).save_chrome_trace(path or _unused("timeline")))

    def to_python(self) -> str:
        """A cell that prints the hints, and draws the plot on show."""
        if isinstance(self.rt, Runtime):
            live, lines = self.rt, ["# Run your transfers and kernels on rt here."]
        else:
            file = str(self.rt.path or "the file from Save recording")
            live, lines = None, [f"rt = oclnb.Recording.load({file!r})"]
        lines.append("print(rt.hints)")
        if live and self.opinion is not None:
            lines += ["if rt.trace:", f"    print(rt.second_opinion({self.model_choice.value!r}))"]
        if self.plot_choice.value != "none":
            lines.append(f"oclnb.plots.plot_{self.plot_choice.value}(rt)")
        return python_cell(live, *lines)

    def close(self) -> None:
        """Stop following the runtime, and close the panel."""
        if hasattr(self, "rt"):
            self._stop_watching()
        super().close()

    def _changed(self) -> None:
        self._table_updates()
        if self.plot_choice.value != "none":
            self._plot_updates()

    def _stop_watching(self) -> None:
        if self._changed in self.rt.hints.watchers:
            self.rt.hints.watchers.remove(self._changed)

    def _passing(self, groups: list[HintGroup]) -> list[HintGroup]:
        wanted, words = _FILTERS[self.filter_choice.value], self.search_box.value.lower().split()

        def found(group: HintGroup) -> bool:
            text = f"{group!r} {group.hint.kind.name} {group.hint.text}".lower()
            return all(word in text for word in words)

        return [group for group in groups if wanted(group.hint) and (not words or found(group))]

    def _draw_table(self) -> None:
        rt = self.rt
        groups = rt.hints.groups()
        passing = self._passing(groups)
        total, kept = (sum(group.count for group in some) for some in (groups, passing))
        summary = display.format_count(total, "hint")
        if kept < total:
            summary = f"{kept:,} of {summary} pass the filter"
        if len(passing) > MAX_ROWS:
            summary += f"; these are the {MAX_ROWS} worst of {len(passing):,} groups"
        if passing:
            self.table.show(groups_table(passing[:MAX_ROWS], caption=summary))
        else:
            self.table.show(display.note(f"{summary}." if groups else NOTHING_YET))
        self._judge_staleness()

    def _inputs(self) -> dict[str, object]:
        mark = self.rt.trace.mark() if isinstance(self.rt, Runtime) else None
        return {
            "the second opinion is about another runtime": self.rt,
            "more has run since the second opinion": mark,
        }

    def _draw_plot(self) -> None:
        if self.plot_choice.value == "none":
            self.figure.clear()
            return
        from oclnb.plots import plot_timeline, plot_transfers

        if self.plot_choice.value == "transfers":
            self.figure.show(plot_transfers(self.rt))
        else:
            self.figure.show(plot_timeline(self.rt, last=_TIMELINE_OPERATIONS))

    def _show_opinion(self, opinion: SecondOpinion | None) -> None:
        self.opinion = opinion
        self._opinion_view.show(opinion)
        self._remember_inputs(has_results=opinion is not None)

    def _choose(self, choice: ipywidgets.Dropdown, value: str) -> None:
        values = [option if isinstance(option, str) else option[1] for option in choice.options]
        if value not in values:
            raise InputError(f"{value!r} is not one of {', '.join(values)}")
        with self.quietly():
            choice.value = value

    def _live(self, done: str) -> Runtime:
        if not isinstance(self.rt, Runtime):
            raise UnsupportedError(f"a recording cannot be {done}")
        return self.rt

    def _announce(self, path: Path) -> Path:
        self._saved.show(display.note(f"Saved to {path.absolute()}"))
        return path


def _checked(rt: Runtime | Recording) -> Runtime | Recording:
    if not isinstance(rt, Runtime | Recording):
        raise InputError(f"HintPanel needs a Runtime or a Recording, not {type(rt).__name__}")
    return rt


def _origin(rt: Runtime | Recording) -> tuple[str, display.Tone, str]:
    """A badge and a sentence that say whose word the hints are."""
    if isinstance(rt, Recording):
        return "recording", "warning", f"{rt.label} ({rt.driver}), made on {rt.date}."
    if rt.silence_reason:
        more = "These are oclnb's estimates, for its own buffers; plain pyopencl calls go unseen."
        return "estimates", "warning", f"{rt.silence_reason} {more}"
    notes = ["A dry run: the hints are real, but no kernel runs."] if rt.dry_run else []
    if len(rt.levels) < 3:
        notes.append(f"The driver was asked for {' and '.join(rt.levels)} hints only.")
    return "from the driver", "good", " ".join(notes)


def _unused(stem: str) -> Path:
    names = (Path(f"{stem}-{number}.json") for number in itertools.count(1))
    return next(name for name in names if not name.exists())
