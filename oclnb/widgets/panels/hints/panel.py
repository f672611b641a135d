"""The panel that shows hints as they arrive."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ipywidgets

from oclnb import display
from oclnb.errors import Error, InputError, UnsupportedError
from oclnb.hints import HintGroup, Recording, SecondOpinion
from oclnb.hints.diagnosis import Diagnosis
from oclnb.hints.log import NOTHING_YET
from oclnb.hints.recording import recording_of, with_times
from oclnb.hints.sections import in_sections
from oclnb.intercept import capture
from oclnb.intercept.native.output import collecting_output
from oclnb.opencl import DRY_RUN_MODELS, Runtime
from oclnb.opencl.hardware import dryrun
from oclnb.plots import plot_timeline, plot_transfers
from oclnb.storage import free_path
from oclnb.widgets.core.bench import Bench
from oclnb.widgets.core.card import Status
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
from oclnb.widgets.core.job import Job
from oclnb.widgets.core.outcome import Inputs, Outcome
from oclnb.widgets.core.pacing import Throttle
from oclnb.widgets.core.panel import Panel, RuntimeLike
from oclnb.widgets.core.saving import saved_note
from oclnb.widgets.frontend.steady import steady_view
from oclnb.widgets.panels.hints.listing import STYLE_SHEET, hint_list
from oclnb.widgets.panels.hints.opening import STYLE_SHEET as OFFER_STYLE, CaptureOffer
from oclnb.widgets.panels.hints.times import STYLE_SHEET as TIMES_STYLE, TimeTable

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


@dataclass(frozen=True, eq=False)
class _Watched(Inputs):
    source: Runtime | Recording = field(metadata={"words": "the runtime changed"})
    mark: int | None = field(metadata={"words": "more has run since the second opinion"})
    model: str


class HintPanel(Panel[_Watched, SecondOpinion]):
    """Shows the hints of a Runtime, also while a cell is running, or those of a Recording.

    Args:
        rt: a `Runtime`, a `Recording`, a `Diagnosis`, or a `ContextPanel` to follow.
    """

    _style_sheet = STYLE_SHEET + TIMES_STYLE + OFFER_STYLE

    def __init__(self, rt: RuntimeLike | Recording | Diagnosis) -> None:
        self._take_recording(rt)
        super().__init__("Hints", rt if self._recording is None else None)
        self.add_class("oclnb-hints")
        self._watching: Runtime | Recording | None = None
        self._plot_number = 0
        self._table_updates = self.own(Throttle(self.refresh))
        self._plot_updates = self.own(Throttle(self._renew_plot, interval=_PLOT_INTERVAL))

        # Without a driver, the button stays, and says what to install.
        offered = dryrun.available_models() or DRY_RUN_MODELS
        models = [(name, model) for model, name in offered.items()]
        self.filter_choice = control(ipywidgets.Dropdown, "Show", options=list(_FILTERS))
        self.search_box = control(ipywidgets.Text, width="13em", placeholder="Name, kind or text")
        self.plot_choice = control(ipywidgets.Dropdown, "Plot", options=_PLOTS)
        self.model_choice = control(ipywidgets.Dropdown, "on", options=models)
        views = self.filter_choice, self.search_box, self.plot_choice
        self.track(show=self.filter_choice, search=self.search_box, plot=self.plot_choice)
        self.watch(self.refresh, self.model_choice)
        self.clear_button = self.button("Clear", self.clear, tooltip="Forget hints and trace")
        self.opinion_button = self.button(
            "Second opinion",
            self.second_opinion,
            starts=True,
            primary=not self.is_part,
            tooltip="Replay this run on Intel's driver, which needs no Intel GPU",
        )
        self.save_button = self.button("Save recording", self.save)
        self.trace_button = self.button("Save for Perfetto", self.save_chrome_trace)
        self.table = steady_view().add_class("oclnb-hint-list")
        self.table.layout.max_height = None if self.is_part else "26em"
        self.capture_offer = CaptureOffer(self)
        self.time_table, self.figure = TimeTable(self), FigureView()
        self._origin, self._opinion_view = HtmlView().add_class("oclnb-hint-origin"), HtmlView()
        self._ending = HtmlView()
        self._listing = column(self.table, self.figure).add_class("oclnb-results")
        actions = self.save_button, self.trace_button, self.opinion_button, self.model_choice
        self._watch_source()
        self.arrange(
            [
                row(*views, self.clear_button).add_class("oclnb-hint-filters"),
                row(*actions, self.stop_button).add_class("oclnb-hint-actions"),
                self._ending,
                self.time_table,
                self.capture_offer.widget,
                self._listing,
                self._origin,
            ],
            [self._opinion_view],
        )

    @property
    def rt(self) -> Any:
        """The `Runtime` or `Recording` whose hints are shown."""
        return self._recording or self.bench.stand_in or self.bench.rt

    def set_runtime(self, rt: RuntimeLike | Recording | Diagnosis) -> None:
        """Show `rt`, which is another runtime, a recording, or a `ContextPanel` to follow."""
        self._take_recording(rt)
        if self._recording is None:
            self.bench.use(rt)
        self._bench_changed(None)

    @property
    def opinion(self) -> SecondOpinion | None:
        """The second opinion on show."""
        outcome = self._own_outcome()
        return outcome.value if outcome else None

    @property
    def stale(self) -> bool:
        """Whether the hints or the second opinion are about something that has changed."""
        return bool(self._hints_outdated() or (self._own_outcome() and super().stale))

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
        self.search_box.value = str(text)
        return self.shown

    def show_plot(self, plot: str) -> None:
        """Keep a plot below the hints. `plot` is "transfers", "timeline" or "none"."""
        self._choose(self.plot_choice, plot)

    def clear(self) -> int:
        """Forget the hints, the trace and the second opinion. Returns the number of hints."""
        rt = self._live("cleared")
        rt.trace.clear()
        if self._timed_on is not None:
            self._timed_on.trace.clear()
        count, self.outcome = rt.hints.clear(), None
        self._renew_plot()
        return count

    def second_opinion(self, model: str | None = None) -> SecondOpinion:
        """Replay the run on the dry-run device, and show what Intel's driver says of it.

        Args:
            model: a model's name, "integrated" or "discrete". By default it is the one chosen.
        """
        rt = self._live("replayed")
        if model is not None:
            self._choose(self.model_choice, dryrun.resolve(model))

        def replay(watched: _Watched, job: Job) -> SecondOpinion:
            def progress(done: int, total: int) -> None:
                job.check()
                job.progress(done, total)

            return rt.second_opinion(watched.model, progress=progress)

        return self.perform("Replaying on Intel's driver", replay)

    def save(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write a recording to `path`; by default to a new file in the working folder."""
        return self._announce(recording_of(self.rt).save(path or free_path(Path("hints.json"))))

    def save_chrome_trace(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write the timeline for Perfetto or chrome://tracing. `path` is as for `save`."""
        target = path or free_path(Path("timeline.json"))
        return self._announce(self._timeline().save_chrome_trace(target))

    def capture(self, kernel: str, path: str | os.PathLike[str] | None = None) -> Path:
        """Run the diagnosed program again, and save one launch as a `KernelWorkload`.

        Args:
            kernel: the kernel whose first launch is saved.
            path: the file; by default a new one in the working folder, named after the kernel.
        """
        if self._diagnosis is None or self._diagnosis.command is None:
            raise UnsupportedError("there is no program to run again here; use `oclnb capture`")
        words, folder, device = self._diagnosis.command
        activity = f"Running the program again for {kernel}"
        with self.job.working(activity) as job, collecting_output() as printed:
            try:
                workload = capture(words, kernel, device=device, folder=folder, stop=job.stopping)
            except Error:
                if any(printed):
                    self.say(display.code_block("".join(printed)))
                raise
            finally:
                job.check()
            saved = workload.save(path or free_path(Path(f"{kernel}.oclnb")))
            self.capture_offer.offer(saved, self._diagnosis)
            return self._announce(saved)

    def close(self) -> None:
        """Stop following the runtime, and close the panel."""
        super().close()
        self._watch_source()

    # The panel

    def inputs(self) -> _Watched:
        source = self.rt
        mark = source.trace.mark() if isinstance(source, Runtime) else None
        return _Watched(source, mark, self.model_choice.value)

    def device_name(self) -> str:
        return self._recording.device if self._recording else self.rt.device.name

    def idle_status(self, outcome: Outcome[_Watched, SecondOpinion] | None, change: str) -> Status:
        if self._own_outcome() is None:
            outcome, change = None, ""
        return super().idle_status(outcome, self._hints_outdated() or change)

    def status(self, value: SecondOpinion | None) -> Status:
        return _origin(self.rt, self._timed_on)[:2]

    def render(
        self, inputs: _Watched | None, outcome: Outcome[_Watched, SecondOpinion] | None
    ) -> None:
        source, is_live = self.rt, self._recording is None
        set_visible(self.clear_button, is_live)
        for widget in (self.opinion_button, self.model_choice):
            set_visible(widget, is_live and self._timed_on is None)
        set_visible(self.stop_button, self.running)
        if self.is_new("origin", source, self._diagnosis):
            self._render_origin()
            can_capture = self._diagnosis is not None and self._diagnosis.command is not None
            self.time_table.show(
                [] if is_live else source.costs, self.capture if can_capture else None
            )
        self.capture_offer.render()
        self._render_table()
        set_class(self._listing, "oclnb-stale", bool(self._hints_outdated()))
        if self.is_new("opinion", self._own_outcome()):
            self._opinion_view.show(self.opinion)
        if self.is_new("plot", plot := self.plot_choice.value, source, self._plot_number):
            if plot == "timeline":
                self.figure.show(plot_timeline(self._timeline(), last=_TIMELINE_OPERATIONS))
            else:
                self.figure.show(plot_transfers(source) if plot == "transfers" else None)

    def python(self, inputs: _Watched) -> str:
        """The cell prints the hints, and draws the plot on show."""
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

    def _take_recording(self, rt: RuntimeLike | Recording | Diagnosis) -> None:
        if not isinstance(rt, Runtime | Panel | Bench | Recording | Diagnosis):
            raise InputError(
                f"HintPanel needs a Runtime, a ContextPanel or a Recording, not {type(rt).__name__}"
            )
        self._diagnosis = rt if isinstance(rt, Diagnosis) else None
        self._recording = recording_of(rt) if isinstance(rt, Recording | Diagnosis) else None

    @property
    def _timed_on(self) -> Runtime | None:
        """The real device, while `rt` is the dry run that stands in for it."""
        return self.bench.runtime if self.rt is self.bench.stand_in else None

    def _bench_changed(self, change: object) -> None:
        self._watch_source()
        self.refresh()

    def _watch_source(self) -> None:
        before, now = getattr(self, "_watching", None), None if self.comm is None else self.rt
        if now is not before:
            self._watching = now
            if isinstance(before, Runtime):
                before.hints.watchers.remove(self._hint_arrived)
            if isinstance(now, Runtime):
                now.hints.watchers.append(self._hint_arrived)

    def _hint_arrived(self) -> None:
        self._table_updates()
        if self.plot_choice.value != "none":
            self._plot_updates()

    def _renew_plot(self) -> None:
        self._plot_number += 1
        self.refresh()

    def _own_outcome(self) -> Outcome[_Watched, SecondOpinion] | None:
        """A second opinion does not outstay its runtime."""
        return self.outcome if self.outcome and self.outcome.inputs.source is self.rt else None

    def _hints_outdated(self) -> str:
        """What has changed on the bench since one of its tools brought the hints."""
        if (about := self.bench.hints_about) is None or not self.rt.hints.total:
            return ""
        try:
            return self.bench.setup().changed_since(about.setup)
        except Error:
            return "settings changed"

    def _render_origin(self) -> None:
        """The error of a program that did not finish comes before its hints."""
        found = self._diagnosis
        notes = found.notes() if found else [self._where_they_come_from()]
        ended_early = found is not None and found.outcome != "finished"
        self._ending.show(display.note(notes.pop(), "bad") if ended_early else None)
        self._origin.show(display.prose(" ".join(notes)))

    def _where_they_come_from(self) -> str:
        status, _, explanation = _origin(self.rt, self._timed_on)
        if status != "estimates":
            return explanation
        has_box = self.is_part or self.bench.leader is not None
        works = self.rt.device.supports_diagnostics or (self.is_part and dryrun.available_models())
        advice = " Tick “Intel diagnostics” for hints from Intel's driver."
        return explanation + advice if has_box and works else explanation

    def _sections(self) -> dict[str, list[HintGroup]]:
        if self.is_part and self._recording is None and self.bench.hints_about is None:
            return {}  # What the runtime has so far is about other work than the workbench's.
        timed = self._timed_on or self.rt
        totals = timed.trace.totals() if isinstance(timed, Runtime) else timed.totals
        return in_sections(self.rt.hints.groups(), totals)

    def _passing(self, groups: list[HintGroup]) -> list[HintGroup]:
        wanted, words = _FILTERS[self.filter_choice.value], self.search_box.value.lower().split()

        def found(group: HintGroup) -> bool:
            text = f"{group!r} {group.hint.kind.name} {group.hint.text}".lower()
            return all(word in text for word in words)

        return [group for group in groups if wanted(group.hint) and (not words or found(group))]

    def _render_table(self) -> None:
        everything = self._sections()
        groups = [group for found in everything.values() for group in found]
        passing = {heading: self._passing(found) for heading, found in everything.items()}
        total = sum(group.count for group in groups)
        kept = sum(group.count for found in passing.values() for group in found)
        count = display.format_count(total, "hint")
        count += f" from {self.bench.hints_about.subject}" if self.bench.hints_about else ""
        if kept < total:
            count = f"{kept:,} of {count} pass the filter"
        sections = {heading: found for heading, found in passing.items() if found}
        self.table.show(hint_list(sections, count=f"{count}." if groups else NOTHING_YET))

    def _timeline(self) -> Recording:
        """A dry run has no times, so they come from the device whose run it repeated."""
        hinted = recording_of(self.rt)
        return with_times(hinted, recording_of(self._timed_on)) if self._timed_on else hinted

    def _choose(self, choice: ipywidgets.Dropdown, value: str) -> None:
        values = [option if isinstance(option, str) else option[1] for option in choice.options]
        if value not in values:
            raise InputError(f"{value!r} is not one of {', '.join(values)}")
        choice.value = value

    def _live(self, done: str) -> Runtime:
        if not isinstance(self.rt, Runtime):
            raise UnsupportedError(f"a recording cannot be {done}")
        return self.rt

    def _announce(self, path: Path) -> Path:
        self.say(saved_note(path))
        return path


def _origin(rt: Runtime | Recording, timed_on: Runtime | None) -> tuple[str, display.Tone, str]:
    """A badge and a sentence that say whose word the hints are."""
    if isinstance(rt, Recording):
        return "recording", "warning", f"{rt.label} ({rt.driver}), made on {rt.date}."
    if rt.silence_reason:
        more = (
            "These are oclnb's estimates, for its own buffers. To see plain pyopencl calls too, "
            "begin their cell with %%hints, or run `oclnb hints script.py`."
        )
        return "estimates", "warning", f"{rt.silence_reason} {more}"
    notes = ["A dry run: the hints are real, but no kernel runs."] if rt.dry_run else []
    if timed_on is not None:
        notes.append(f"Energies and times come from {timed_on.device.name}.")
    if len(rt.levels) < 3:
        notes.append(f"The driver was asked for {' and '.join(rt.levels)} hints only.")
    status = "from Intel's driver, in a dry run" if rt.dry_run else "from the driver"
    return status, "good", " ".join(notes)
