"""The panel that follows energies over a trajectory, and draws them while the frames come in."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import ipywidgets

from oclnb import display
from oclnb.errors import InputError, require_type, warn
from oclnb.formats.text import PathLike, as_path, stamp
from oclnb.physics import Settings, System
from oclnb.plots.trajectories import (
    MAP_TERMS,
    MAX_SERIES,
    plot_residue_energies,
    plot_residue_map,
    plot_series,
    usual_terms,
)
from oclnb.storage import free_path
from oclnb.trajectories import EnergySeries, Rerun
from oclnb.trajectories.results import means_table
from oclnb.widgets.core.card import Status
from oclnb.widgets.core.controls import FigureView, HtmlView, column, control, row, set_visible
from oclnb.widgets.core.export import given_line, python_cell
from oclnb.widgets.core.job import Job
from oclnb.widgets.core.outcome import Inputs, Outcome
from oclnb.widgets.core.panel import Panel, RuntimeLike
from oclnb.widgets.core.saving import saved_note

_VIEWS = _TIME, _MAP, _BY_RESIDUE, _MEANS = "Over time", "Residue map", "By residue", "Means"
_ROLES = {
    **dict.fromkeys((".gro", ".g96", ".pdb", ".ent", ".xyz", ".extxyz"), "conf"),
    **{".top": "top", ".mdp": "mdp", ".tpr": "tpr", ".ndx": "index"},
}
_FILES = "md.tpr, or conf.gro topol.top md.mdp; and any index.ndx"


@dataclass(frozen=True, eq=False)
class _Order(Inputs):
    """The arguments of `Rerun`, as the boxes give them."""

    device: str
    trajectory: str
    files: str
    settings: dict[str, Any]
    stamps: list[object] = field(metadata={"words": "files changed"})


class _Frames(NamedTuple):
    rerun: Rerun  # It goes on from where it was stopped.
    series: EnergySeries


class RerunPanel(Panel[_Order, _Frames]):
    """Every nonbonded energy over a trajectory: a plot against time, a residue map and the means.

    Args:
        rt: a `Runtime`, or a `ContextPanel` to follow.
        trajectory: an .xtc, .trr or the like. It can be typed in later, as can the files.
        files: a .tpr, or coordinates, a .top and an .mdp; and perhaps an .ndx.
        system, settings: these stand for all of the files but the .ndx.
        groups: names or MDAnalysis selections. By default they are the run's `energygrps`.
        residues: the atoms of a residue-by-residue map, such as "Protein".
        partner: a group, such as "LIG", with which each residue's whole energy is wanted.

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
        partner: str = "",
    ) -> None:
        self._given = None
        if system is not None or settings is not None:
            settings = require_type(settings or Settings(), Settings)
            self._given = require_type(system, System), settings
        listed = [files] if isinstance(files, str) or not isinstance(files, Iterable) else files
        names = shlex.join(as_path(name).as_posix() for name in listed)
        groups = groups if isinstance(groups, str) else ", ".join(map(str, groups))
        frames = str(as_path(trajectory)) if trajectory else ""
        for text in (residues, partner):
            require_type(text, str, "text")
        super().__init__("Trajectory", rt)

        label, example = ("Index", "index.ndx, if any") if self._given else ("Files", _FILES)
        usual = "Protein, SOL," if self._given else "energygrps, or: Protein,"
        self.boxes = boxes = {
            "trajectory": _box("Trajectory", "md.xtc", "260px", frames),
            "files": _box(label, example, "430px", names),
            "groups": _box("Groups", f"{usual} lys=resname LYS", "350px", groups),
            "residues": _box("Residue map of", "such as Protein", "250px", residues),
            "partner": _box("Each residue with", "such as LIG", "250px", partner),
            "every": control(
                ipywidgets.BoundedIntText, "Every", width="130px", value=1, min=1, max=10**9
            ),
        }
        self.track(**boxes)
        self.run_button = self.button("Run", self.run, starts=True, primary=True)
        self.save_button = self.button("Save CSV", self.save, tooltip="Every term of every frame")
        self.view_choice = control(ipywidgets.Dropdown, "Show", options=_VIEWS)
        self.terms_choice = ipywidgets.SelectMultiple(rows=16, layout={"width": "240px"})
        energies = [(label, name) for name, label in MAP_TERMS.items()]
        self.map_choice = control(ipywidgets.Dropdown, "Energy", options=energies)
        self.watch(self.refresh, self.view_choice, self.terms_choice, self.map_choice)
        self._figure, self._table = FigureView(), HtmlView(max_height="480px")
        self._terms = column(self.terms_choice, HtmlView(display.note("Ctrl-click adds a term.")))
        self._terms.layout.flex = "0 0 auto"
        first, second, *rest = boxes.values()
        buttons = self.run_button, self.stop_button, self.save_button
        self.arrange(
            [row(first, second), row(*rest), row(*buttons, self.view_choice, self.map_choice)],
            # The list comes first and never wraps, so it holds still when the picture changes size.
            [ipywidgets.HBox([self._terms, column(self._figure, self._table)])],
        )

    @property
    def result(self) -> EnergySeries | None:
        """The frames on show."""
        frames = self.outcome and self.outcome.value
        return frames.series if frames and len(frames.series) else None

    def run(self) -> EnergySeries:
        """Compute the frames and show them. After `stop`, it goes on if nothing has changed."""
        return self.perform("Reading the files", self._work).series

    def save(self, path: PathLike | None = None) -> Path:
        """Write every term of every frame as CSV, and any tables of residues beside it.

        Args:
            path: by default a name in the current folder that is still free.
        """
        if not (result := self.result):
            raise InputError("There is nothing to save yet. Press “Run” first.")
        usual = Path(f"{Path(result.name).stem}-energies.csv")
        saved = [result.save(free_path(usual) if path is None else as_path(path))]
        for ending, table in (("residues", result.residues), ("by-residue", result.by_residue)):
            if table is not None:
                saved.append(
                    table.save(free_path(saved[0].with_name(f"{saved[0].stem}-{ending}.csv")))
                )
        self.say(saved_note(*saved, instead_of=usual if path is None else None))
        return saved[0]

    def inputs(self) -> _Order:
        trajectory, files, groups, residues, partner, every = (
            box.value for box in self.boxes.values()
        )
        settings = {
            "groups": [part.strip() for part in groups.split(",") if part.strip()],
            "residues": residues.strip(),
            "partner": partner.strip(),
            "every": every > 1 and every,
        }
        chosen = {name: value for name, value in settings.items() if value}
        names = [trajectory.strip(), *_split(files, strict=False)]
        stamps: list[object] = [stamp(as_path(name)) for name in names if name]
        return _Order(self.rt.device.selector, trajectory.strip(), files.strip(), chosen, stamps)

    def _work(self, order: _Order, job: Job) -> _Frames:
        self.rt.require_results("energies")
        earlier = self.fresh_value(order)
        if earlier and not earlier.series.complete:
            rerun = earlier.rerun
            self.publish(earlier)
        else:
            keywords = self._keywords(order)
            make: Any = Rerun if self._given else Rerun.from_files
            rerun = job.stoppable(lambda: make(*self._given or (), order.trajectory, **keywords))
        for note in rerun.system.notes:
            warn(note)

        def frame_done(series: EnergySeries) -> None:
            job.progress(series.share_done, 1)
            job.stage(f"Frame {len(series):,}, at {series.time[-1]:g} ps")
            self.publish(_Frames(rerun, series))

        job.stage("Building")
        # On a runtime of its own, the job is safe from cells that use or close the panel's.
        return _Frames(rerun, rerun.run(order.device, progress=frame_done, stop=job.stopping))

    def status(self, value: _Frames | None) -> Status:
        if value is None:
            return "ready", "neutral"
        frames = display.format_count(len(value.series), "frame")
        if not value.series.complete:
            return f"stopped after {frames}; “Run” goes on", "warning"
        return frames, "warning" if value.series.notes else "good"

    def render(self, inputs: _Order | None, outcome: Outcome[_Order, _Frames] | None) -> None:
        series, view = self.result, self.view_choice.value
        if series is not None and series.names != self.terms_choice.options:
            self.put(self.terms_choice, usual_terms(series), series.names)
        terms, energy = self.terms_choice.value, self.map_choice.value
        set_visible(self._terms, series is not None and view == _TIME)
        set_visible(self.map_choice, view == _MAP)
        if not self.is_new("results", outcome, view, terms, energy):
            return
        figure, text = None, ""
        if series is None:
            pass
        elif view == _MEANS:
            text = means_table(series)
        elif view == _TIME:
            figure = plot_series(series, terms[:MAX_SERIES])
            if len(terms) > MAX_SERIES:
                text = display.note(f"The first {MAX_SERIES} of the chosen terms are drawn.")
        elif view == _BY_RESIDUE and series.by_residue is None:
            text = display.note("Name a group in “Each residue with”, and press “Run”.")
        elif view == _BY_RESIDUE and series.by_residue is not None:
            figure, text = plot_residue_energies(series), series.by_residue._repr_html_()
        elif series.residues is None:
            text = display.note("Name some atoms in “Residue map of”, and press “Run”.")
        else:
            figure, text = plot_residue_map(series, energy), series.residues._repr_html_()
        notes = [display.note(note, "warning") for note in (series.notes if series else ())]
        self._table.show(display.join(display.Html(text), *notes))
        self._figure.show(figure)

    def python(self, order: _Order) -> str:
        """The cell ends with what is on show."""
        keywords = "".join(f", {name}={value!r}" for name, value in self._keywords(order).items())
        lines = [f"rerun = oclnb.Rerun.from_files({order.trajectory!r}{keywords})"]
        if self._given:
            lines = [
                given_line("system", self._given[0]),
                f"settings = oclnb.{self._given[1]!r}",
                f"rerun = oclnb.Rerun(system, settings, {order.trajectory!r}{keywords})",
            ]
        last = "series"
        if self.view_choice.value == _TIME:
            terms = [] if self.stale else list(self.terms_choice.value)
            last = f"oclnb.plots.plot_series(series{f', {terms!r}' if terms else ''})"
        elif self.view_choice.value == _MAP and "residues" in order.settings:
            last = f"oclnb.plots.plot_residue_map(series, {self.map_choice.value!r})"
        elif self.view_choice.value == _BY_RESIDUE and "partner" in order.settings:
            last = "oclnb.plots.plot_residue_energies(series)"
        return python_cell(self.rt, *lines, "series = rerun.run(rt)", last)

    def _keywords(self, order: _Order) -> dict[str, Any]:
        """Those of `Rerun`, with each file under its role."""
        if not order.trajectory:
            raise InputError("Name the file of frames in “Trajectory”, such as md.xtc.")
        files: dict[str, str] = {}
        for name in _split(order.files, strict=True):
            role = _ROLES.get(Path(name.lower().removesuffix(".gz")).suffix)
            if role is None or (self._given and role != "index"):
                kinds = "an .ndx" if self._given else "a .tpr, .gro, .pdb, .top, .mdp or .ndx"
                raise InputError(f"is not {kinds} file. Put a name with spaces in quotes", name)
            if files.setdefault(role, name) != name:
                raise InputError(f"{files[role]} and {name} are of one kind; give one.")
        if run_file := files.pop("tpr", None):
            roles = ("conf", "top", "mdp") if files.keys() & {"conf", "top"} else ("conf",)
            files = dict.fromkeys(roles, run_file) | files
        elif not self._given and not files.keys() >= {"conf", "top", "mdp"}:
            raise InputError(f"Name the run in “Files”: {_FILES}.")
        return files | order.settings


def _split(text: str, *, strict: bool) -> list[str]:
    """The names in a box. While it is being typed in, a quotation mark may be open."""
    try:
        names = shlex.split(text.replace("\\", "\\\\"))
    except ValueError:
        if strict:
            raise InputError("A quotation mark among the files' names is open.") from None
        return []
    return [name.rstrip(",;") for name in names if name.rstrip(",;")]


def _box(label: str, example: str, width: str, text: str) -> Any:
    return control(ipywidgets.Text, label, width=width, placeholder=example, value=text)
