"""The panel that shows hints as they arrive."""

from __future__ import annotations

import os
from pathlib import Path

import ipywidgets

from oclnb import display
from oclnb.errors import InputError, UnsupportedError
from oclnb.hints import HintGroup, Recording, SecondOpinion
from oclnb.hints.diagnosis import Diagnosis
from oclnb.hints.log import NOTHING_YET
from oclnb.hints.recording import recording_of, with_times
from oclnb.hints.sections import in_sections
from oclnb.intercept import capture
from oclnb.opencl import DRY_RUN_MODELS, Runtime
from oclnb.opencl.hardware import dryrun
from oclnb.widgets.base import OldPanel as Panel
from oclnb.widgets.connected import ContextLink, RuntimeLike, runtime_of
from oclnb.widgets.core.bench import Bench
from oclnb.widgets.core.controls import (
    FigureView,
    HtmlView,
    column,
    control,
    row,
    set_class,
    set_visible,
)
from oclnb.widgets.core.export import given_line, python_cell
from oclnb.widgets.core.pacing import Throttle
from oclnb.widgets.core.saving import saved_note, unused
from oclnb.widgets.frontend.steady import steady_view
from oclnb.widgets.hint_list import STYLE_SHEET, hint_list
from oclnb.widgets.panels.context import ContextPanel
from oclnb.widgets.times import STYLE_SHEET as TIMES_STYLE, TimeTable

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
        rt: a `Runtime`, a `Recording`, a `Diagnosis`, or a `ContextPanel` to follow.
    """

    _style_sheet = STYLE_SHEET + TIMES_STYLE

    def __init__(self, rt: RuntimeLike | Recording | Diagnosis) -> None:
        self.rt = _source_of_hints(rt)
        self.opinion: SecondOpinion | None = None
        self._timed_on: Runtime | None = None  # The real device, while `rt` is its dry run.
        self._subject = self._outdated = ""
        super().__init__("Hints")
        self.add_class("oclnb-hints")
        self._link = ContextLink(self, self.set_runtime)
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
        self.table = steady_view().add_class("oclnb-hint-list")
        self.table.layout.max_height = "26em"
        self.time_table = TimeTable(self)
        self.figure = FigureView()
        self._origin = HtmlView().add_class("oclnb-hint-origin")
        self._saved, self._opinion_view = HtmlView(), HtmlView()
        self.watch(self._table_updates.flush, self.filter_choice, self.search_box)
        self.watch(self._plot_updates.flush, self.plot_choice)
        self._listing = column(self.table, self.figure).add_class("oclnb-results")
        filters = row(self.filter_choice, self.search_box, self.plot_choice, self.clear_button)
        actions = row(self.save_button, self.trace_button, self.opinion_button, self.model_choice)
        self.arrange(
            [
                filters.add_class("oclnb-hint-filters"),
                actions.add_class("oclnb-hint-actions"),
                self.time_table,
                self._saved.add_class("oclnb-hint-saved"),
                self._listing,
                self._origin,
            ],
            [self._opinion_view],
        )

    def set_runtime(self, rt: RuntimeLike | Recording | Diagnosis) -> None:
        """Show `rt`, which is another runtime, a recording, or a `ContextPanel` to follow."""
        source = _source_of_hints(rt)
        self._link.follow(rt)
        self._stop_watching()
        self.rt, self._subject, self._outdated = source, "", ""
        real = runtime_of(rt) if isinstance(rt, ContextPanel | Bench) else None
        self._timed_on = None if real is source else real
        if isinstance(source, Runtime):
            source.hints.watchers.append(self._changed)
        set_visible(self.clear_button, isinstance(source, Runtime))
        for widget in (self.opinion_button, self.model_choice):
            set_visible(widget, isinstance(source, Runtime) and self._timed_on is None)
        self.name_device(source.device.name if isinstance(source, Runtime) else source.device)
        status, tone, explanation = _origin(source, self._timed_on)
        self.set_status(status, tone)
        if status == "estimates" and self._link.bench and dryrun.available_models():
            explanation += " Tick “Intel diagnostics” for hints from Intel's driver."
        diagnosis = rt if isinstance(rt, Diagnosis) else None
        self._command = diagnosis.command if diagnosis else None
        self._origin.show(" ".join(diagnosis.notes()) if diagnosis else explanation)
        costs = source.costs if isinstance(source, Recording) else []
        self.time_table.show(costs, self.capture if self._command else None)
        self._saved.clear()
        self.refresh()

    def describe(self, subject: str, *, outdated: str = "") -> None:
        """Say what the hints on show belong to.

        Args:
            subject: such as "the last run". It is shown with the number of hints.
            outdated: what has changed since, such as "defines changed". That dims the hints.
        """
        if (subject, outdated) != (self._subject, self._outdated):
            self._subject, self._outdated = subject, outdated
            self._table_updates.flush()

    @property
    def shown(self) -> list[HintGroup]:
        """The groups that pass the filter, in the order of the list."""
        return [group for found in self._sections().values() for group in self._passing(found)]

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
        if self._timed_on is not None:
            self._timed_on.trace.clear()
        self._saved.clear()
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
        return self._announce(recording_of(self.rt).save(path or unused(Path("hints.json"))))

    def save_chrome_trace(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write the timeline for Perfetto or chrome://tracing. `path` is as for `save`."""
        target = path or unused(Path("timeline.json"))
        return self._announce(self._timeline().save_chrome_trace(target))

    def capture(self, kernel: str, path: str | os.PathLike[str] | None = None) -> Path:
        """Run the diagnosed program again, and save one launch as a `KernelWorkload`.

        Args:
            kernel: the kernel whose first launch is saved.
            path: the file; by default a new one in the working folder, named after the kernel.
        """
        if self._command is None:
            raise UnsupportedError("there is no program to run again here; use `oclnb capture`")
        words, folder, device = self._command
        self._saved.clear()
        with self.busy(f"Running the program again for {kernel}"):
            workload = capture(words, kernel, device=device, folder=folder)
        return self._announce(workload.save(path or unused(Path(f"{kernel}.oclnb"))))

    def to_python(self) -> str:
        """A cell that prints the hints, and draws the plot on show."""
        if isinstance(self.rt, Runtime):
            live, lines = self.rt, ["# Run your transfers and kernels on rt here."]
        elif self.rt.path is None:
            live, lines = None, [given_line("rt", self.rt)]
        else:
            live, lines = None, [f"rt = oclnb.Recording.load({str(self.rt.path)!r})"]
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

    def _sections(self) -> dict[str, list[HintGroup]]:
        timed = self._timed_on or self.rt
        totals = timed.trace.totals() if isinstance(timed, Runtime) else timed.totals
        return in_sections(self.rt.hints.groups(), totals)

    def _passing(self, groups: list[HintGroup]) -> list[HintGroup]:
        wanted, words = _FILTERS[self.filter_choice.value], self.search_box.value.lower().split()

        def found(group: HintGroup) -> bool:
            text = f"{group!r} {group.hint.kind.name} {group.hint.text}".lower()
            return all(word in text for word in words)

        return [group for group in groups if wanted(group.hint) and (not words or found(group))]

    def _draw_table(self) -> None:
        everything = self._sections()
        groups = [group for found in everything.values() for group in found]
        passing = {heading: self._passing(found) for heading, found in everything.items()}
        total = sum(group.count for group in groups)
        kept = sum(group.count for found in passing.values() for group in found)
        count = display.format_count(total, "hint")
        count += f" from {self._subject}" if self._subject else ""
        if kept < total:
            count = f"{kept:,} of {count} pass the filter"
        sections = {heading: found for heading, found in passing.items() if found}
        self.table.show(hint_list(sections, count=f"{count}." if groups else NOTHING_YET))
        outdated = self._outdated if groups else ""
        set_class(self._listing, "oclnb-stale", bool(outdated))
        if outdated:
            self.mark_stale(outdated)
        else:
            self._judge_staleness()

    def _timeline(self) -> Recording:
        """A dry run has no times, so they come from the device whose run it repeated."""
        hinted = recording_of(self.rt)
        return with_times(hinted, recording_of(self._timed_on)) if self._timed_on else hinted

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
            self.figure.show(plot_timeline(self._timeline(), last=_TIMELINE_OPERATIONS))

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
        self._saved.show(saved_note(path))
        return path


def _source_of_hints(rt: RuntimeLike | Recording | Diagnosis) -> Runtime | Recording:
    if isinstance(rt, Diagnosis):
        return recording_of(rt)
    if isinstance(rt, ContextPanel | Bench):
        return (rt if isinstance(rt, Bench) else rt.bench).stand_in or runtime_of(rt)
    if not isinstance(rt, Runtime | Recording):
        raise InputError(
            f"HintPanel needs a Runtime, a ContextPanel or a Recording, not {type(rt).__name__}"
        )
    return rt


def _origin(rt: Runtime | Recording, timed_on: Runtime | None) -> tuple[str, display.Tone, str]:
    """A badge and a sentence that say whose word the hints are."""
    if isinstance(rt, Recording):
        return "recording", "warning", f"{rt.label} ({rt.driver}), made on {rt.date}."
    if rt.silence_reason:
        more = "These are oclnb's estimates, for its own buffers; plain pyopencl calls go unseen."
        return "estimates", "warning", f"{rt.silence_reason} {more}"
    notes = ["A dry run: the hints are real, but no kernel runs."] if rt.dry_run else []
    if timed_on is not None:
        notes.append(f"Energies and times come from {timed_on.device.name}.")
    if len(rt.levels) < 3:
        notes.append(f"The driver was asked for {' and '.join(rt.levels)} hints only.")
    status = "from Intel's driver, in a dry run" if rt.dry_run else "from the driver"
    return status, "good", " ".join(notes)
