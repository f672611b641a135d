"""Follows energies over a trajectory, and draws them while the frames come in."""

from __future__ import annotations

import threading
import time
import warnings
from collections.abc import Iterable
from pathlib import Path

import ipywidgets

from oclnb import display
from oclnb.errors import InputError, require_type
from oclnb.formats.text import PathLike, as_path
from oclnb.physics import Settings, System
from oclnb.plots.trajectories import (
    MAP_TERMS,
    MAX_SERIES,
    plot_residue_map,
    plot_series,
    usual_terms,
)
from oclnb.trajectories import EnergySeries, Rerun
from oclnb.trajectories.results import means_table
from oclnb.widgets.background import BackgroundJob, RerunWatch
from oclnb.widgets.connected import RuntimeLike, RuntimePanel
from oclnb.widgets.controls import FigureView, HtmlView, column, control, row, set_visible
from oclnb.widgets.export import python_cell
from oclnb.widgets.pacing import INTERVAL
from oclnb.widgets.saving import saved_note, unused
from oclnb.widgets.trajectories.form import RerunForm

_TIME, _MAP, _MEANS = "Over time", "Residue map", "Means"
_PAUSES_PER_DRAWING = 8  # Between two pictures, frames get this many times as long as one took.


class RerunPanel(RuntimePanel):
    """Every nonbonded energy over a trajectory: a plot against time, a residue map and the means.

    Args:
        rt: a `Runtime`, or a `ContextPanel` to follow.
        trajectory: an .xtc, .trr or the like. It can be typed in later, as can the files.
        files: a .tpr, or coordinates, a .top and an .mdp; and perhaps an .ndx.
        system, settings: these stand for all of the files but the .ndx.
        groups: names or MDAnalysis selections. By default they are the run's `energygrps`.
        residues: the atoms of a residue-by-residue map, such as "Protein".

    Attributes:
        result: the `EnergySeries` on show, or None.

    Example:
        oclnb.RerunPanel(rt, "md.xtc", files="md.tpr", groups=["Protein", "SOL"])
    """

    def __init__(
        self,
        rt: RuntimeLike,
        trajectory: PathLike | None = None,
        *,
        files: Iterable[PathLike] | PathLike = (),
        system: System | None = None,
        settings: Settings | None = None,
        groups: Iterable[str] | str = (),
        residues: str = "",
    ) -> None:
        given = None
        if system is not None or settings is not None:
            given = require_type(system, System), require_type(settings or Settings(), Settings)
        super().__init__("Trajectory", rt)
        self.result: EnergySeries | None = None
        self._rerun: Rerun | None = None
        self._notes: tuple[str, ...] = ()
        self._next_picture = self._next_count = 0.0
        self._occupied, self._drawing = threading.Lock(), threading.RLock()
        self._job = self.own(BackgroundJob(self.showing_errors))
        self.own(RerunWatch(self.stop))

        self.form = RerunForm(trajectory, files, given, groups, require_type(residues, str, "text"))
        self.run_button = self.button("Run", self.start, primary=True)
        self.stop_button = self.button("Stop", self.stop, while_busy=True)
        self.stop_button.disabled = True
        self.save_button = self.button("Save CSV", self.save, tooltip="Every term of every frame")
        self.view_choice = control(ipywidgets.Dropdown, "Show", options=[_TIME, _MAP, _MEANS])
        self.terms_choice = ipywidgets.SelectMultiple(rows=16, layout={"width": "240px"})
        self.map_choice = control(
            ipywidgets.Dropdown, "Energy", options=[(v, k) for k, v in MAP_TERMS.items()]
        )
        self._figure, self._table = FigureView(), HtmlView(max_height="480px")
        self._remarks, self._saved = HtmlView(), HtmlView()
        hint = HtmlView(display.note("Ctrl-click adds a term."))
        self._term_list = column(self.terms_choice, hint)
        self._term_list.layout.flex = "0 0 auto"
        # The list comes first and never wraps, so it holds still when the picture changes size.
        self._shown = ipywidgets.HBox([self._term_list, column(self._figure, self._table)])
        buttons = row(
            self.run_button, self.stop_button, self.save_button, self.view_choice, self.map_choice
        )
        self.arrange([self.form, buttons], [self._saved, self._remarks, self._shown])
        self.watch(self._judge_staleness, *self.form.boxes)
        self.watch(self._draw, self.view_choice, self.terms_choice, self.map_choice)
        self.set_status("ready")
        self._draw()

    @property
    def running(self) -> bool:
        """Whether frames are being computed."""
        return self._occupied.locked() or self._job.running

    def run(self) -> EnergySeries:
        """Compute the frames and show them. After `stop`, it goes on if nothing has changed."""
        if not self._occupied.acquire(blocking=False):
            raise InputError("The panel is still at work. Wait for it, or press “Stop”.")
        try:
            self.clear_error()
            self.stop_button.disabled = False
            with self.busy("Reading the files"):
                return self._run()
        except BaseException as error:
            interrupted = isinstance(error, KeyboardInterrupt)
            self.set_status(*(("stopped", "warning") if interrupted else ("failed", "bad")))
            raise
        finally:
            self.stop_button.disabled = True
            self._job.stopping.clear()
            self._occupied.release()

    def start(self) -> None:
        """`run` in the background, so that other cells can run meanwhile."""
        if not self.running:
            self._job.start(self.run)

    def wait(self) -> None:
        """Wait for what `start` began, and raise what it raised."""
        self._job.wait()
        if self.error is not None:
            raise self.error

    def stop(self) -> None:
        """Ask the run to end after its present frame. What is done stays."""
        if self.running:
            self._job.stopping.set()

    def save(self, path: PathLike | None = None) -> Path:
        """Write every term of every frame as CSV, and any residue map beside it.

        Args:
            path: by default a name in the current folder that is still free.
        """
        if not (result := self.result):
            raise InputError("There is nothing to save yet. Press “Run” first.")
        usual = Path(f"{Path(result.name).stem}-energies.csv")
        saved = [result.save(unused(usual) if path is None else as_path(path))]
        if result.residues is not None:
            beside = saved[0].with_name(f"{saved[0].stem}-residues.csv")
            saved.append(result.residues.save(unused(beside)))
        self._saved.show(saved_note(*saved, instead_of=usual if path is None else None))
        return saved[0]

    def to_python(self) -> str:
        """A cell that runs the same frames, and ends with what is on show."""
        last = "series"
        if self.view_choice.value == _TIME:
            terms = [] if self.stale else list(self.terms_choice.value)
            last = f"oclnb.plots.plot_series(series{f', {terms!r}' if terms else ''})"
        elif self.view_choice.value == _MAP and self.form.residues.value.strip():
            last = f"oclnb.plots.plot_residue_map(series, {self.map_choice.value!r})"
        lines = self.form.order().python_lines()
        return python_cell(self.rt, *lines, "series = rerun.run(rt)", last)

    def _inputs(self) -> dict[str, object]:
        order = self.form.order()
        return {
            "device changed": self.rt.device.id,
            "settings changed": order,
            "files changed": order.stamps(),
        }

    def _run(self) -> EnergySeries:
        self.rt.require_results("energies")
        self._judge_staleness()
        rerun = self._rerun
        if rerun is None or self.stale or rerun.result.complete:
            rerun = self._begin()
        self.stage("Building")
        try:
            # On a runtime of its own, the job is safe from cells that use or close the panel's.
            result = rerun.run(
                self.rt.device.selector, progress=self._frame_done, stop=self._job.stopping
            )
        finally:
            self._show(rerun.result)
        frames = display.format_count(len(result), "frame")
        if result.complete:
            self.set_status(frames, "warning" if result.notes else "good")
        else:
            self.set_status(f"stopped after {frames}; “Run” goes on", "warning")
        return result

    def _begin(self) -> Rerun:
        """The results on show are given up only once the new files have been read."""
        inputs = self._inputs()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            self._rerun = self.form.order().make()
        self._notes = (*(str(warning.message) for warning in caught), *self._rerun.system.notes)
        self._inputs_on_show = inputs
        self._judge_staleness()
        self._saved.clear()
        self._show(self._rerun.result)
        return self._rerun

    def _frame_done(self, series: EnergySeries) -> None:
        self.progress(series.share_done, 1)
        if (now := time.monotonic()) >= self._next_count:
            self._next_count = now + 2 * INTERVAL
            self.stage(f"Frame {len(series):,}, at {series.time[-1]:g} ps")
        if now >= self._next_picture and len(series) > 1:
            self._show(series)
            self._next_picture = now + (1 + _PAUSES_PER_DRAWING) * (time.monotonic() - now)

    def _show(self, series: EnergySeries) -> None:
        with self._drawing:
            self.result = series if len(series) else None
            if len(series) and series.names != self.terms_choice.options:
                with self.quietly():
                    self.terms_choice.options = series.names
                    self.terms_choice.value = usual_terms(series)
            notes = [display.note(text, "warning") for text in (*self._notes, *series.notes)]
            self._remarks.show(display.join(*notes))
            self._draw()

    def _draw(self) -> None:
        with self._drawing:
            result, view, terms = self.result, self.view_choice.value, self.terms_choice.value
            set_visible(self._term_list, result is not None and view == _TIME)
            set_visible(self.map_choice, view == _MAP)
            figure, text = None, None
            if result is None:
                pass
            elif view == _MEANS:
                text = means_table(result)
            elif view == _TIME:
                figure = plot_series(result, terms[:MAX_SERIES])
                if len(terms) > MAX_SERIES:
                    text = display.note(f"The first {MAX_SERIES} of the chosen terms are drawn.")
            elif result.residues is None:
                text = display.note("Name some atoms in “Residue map of”, and press “Run”.")
            else:
                figure = plot_residue_map(result, self.map_choice.value)
                text = display.Html(result.residues._repr_html_())
            self._table.show(text)
            if figure is None:
                self._figure.clear()
            else:
                self._figure.show(figure)
