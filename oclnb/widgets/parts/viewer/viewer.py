"""The 3D view as Python sees it: a system, its colouring, and frames to show."""

from __future__ import annotations

import threading
from typing import Any

import ipywidgets
import numpy as np
import traitlets
from numpy.typing import ArrayLike

from oclnb import display
from oclnb.errors import InputError, require_type
from oclnb.nonbonded import NonbondedRun, Result
from oclnb.physics import Comparison, System, arrays
from oclnb.physics.arrays import Floats
from oclnb.plots import plot_atoms
from oclnb.plots.style import Plot, to_png
from oclnb.widgets.core.controls import FigureView, HtmlView, control, dispose, row, set_visible
from oclnb.widgets.frontend import BundledWidget, bundle_fault
from oclnb.widgets.parts.viewer import colouring
from oclnb.widgets.parts.viewer.scene import Scene, is_water
from oclnb.widgets.parts.viewer.still import STYLE_SHEET, Still

_UNITS = {"energy": "kJ/mol", "force error": "kJ/mol/nm"}


class _Canvas(BundledWidget):
    """Its traits go one way, to the browser, where `browser/viewer.widget.ts` describes them."""

    scene: Any = traitlets.Dict().tag(sync=True)
    frame = traitlets.Bytes().tag(sync=True)


class AtomViewer(ipywidgets.VBox):
    """Atoms in 3D, with their bonds and box. Drag to turn, scroll to zoom, double-click to reset.

    A saved notebook keeps a still picture, which also stands in where a browser has no WebGL.

    Args:
        system: the atoms. At most 20,000 are drawn, around the middle or the worst atom.
        result: a `Result` or a `NonbondedRun`, to colour by each atom's energy.
        comparison: a `Comparison`, to colour by force error and mark the worst atom. A run has one.
        colour: "element", "energy" or "force error"; by default the last of those that is known.
        height: a CSS length.

    Example:
        water = oclnb.water(300)
        oclnb.AtomViewer(water, oclnb.Nonbonded(rt, water).compute())
    """

    def __init__(
        self,
        system: System | None = None,
        result: Result | NonbondedRun | None = None,
        comparison: Comparison | None = None,
        *,
        colour: str | None = None,
        height: str = "380px",
    ) -> None:
        super().__init__(layout={"min_width": "0", "flex": "1 1 auto"})
        self.add_class("oclnb-viewer")
        self._height = height
        self._lock = threading.RLock()
        self._canvas: _Canvas | None = None
        self._scene: Scene | None = None
        self._positions: Floats = np.empty((0, 3))
        self._values: dict[str, Floats] = {}
        self._worst: int | None = None
        self._framings = 0
        self._choosing = False
        self.fault = bundle_fault()
        """Why a still picture stands in for the 3D view, or None."""
        self.still = Still(lambda: None if self._scene is None else to_png(self.figure()))
        self.colour_box = control(ipywidgets.Dropdown, "Colour by", options=["element"])
        self.nearby_box = control(ipywidgets.Checkbox, "Only around the worst atom")
        self.water_box = control(ipywidgets.Checkbox, "Hide water")
        self.water_box.observe(lambda change: self._redraw(rebuild=True), "value")
        self.colour_box.observe(lambda change: self._redraw(rebuild=False), "value")
        self.nearby_box.observe(lambda change: self._redraw(rebuild=True), "value")
        self._key, self._flat, self._stage = HtmlView(), FigureView(), ipywidgets.Box()
        choices = row(self.colour_box, self.water_box, self.nearby_box)
        sheet = ipywidgets.HTML(STYLE_SHEET, layout={"display": "none"})
        self.children = [sheet, choices, self._stage, self._flat, self._key]
        self.clear()
        if system is not None:
            self.show(system, result, comparison, colour=colour)

    def show(
        self,
        system: System,
        result: Result | NonbondedRun | None = None,
        comparison: Comparison | None = None,
        *,
        colour: str | None = None,
    ) -> None:
        """Show other atoms or results. The arguments are those of the class."""
        require_type(system, System)
        if isinstance(result, NonbondedRun):
            comparison, result = result.comparison, result.result
        values = _values_of(system, result, comparison)
        options = ["element", *values]
        if colour is not None and colour not in options:
            raise InputError(
                f"these atoms can be coloured by {' or '.join(options)}, not {colour!r}"
            )
        with self._lock:
            self._values, self._positions = values, system.positions
            self._worst = None if comparison is None else comparison.worst_atom
            self._choosing, chosen = True, self.colour_box.value
            if tuple(options) != self.colour_box.options:
                self.colour_box.options, chosen = options, options[-1]
            self.colour_box.value = colour or chosen
            self.nearby_box.value &= self._worst is not None
            is_solution = 0 < int(is_water(system).sum()) < system.n_atoms
            self.water_box.value &= is_solution
            self._choosing = False
            set_visible(self.colour_box, bool(values))
            set_visible(self.water_box, is_solution and self.fault is None)
            set_visible(self.nearby_box, self._worst is not None and self.fault is None)
            self._build_scene(system)
            self._draw()

    def move(self, positions: ArrayLike) -> None:
        """Show the same atoms at other (N, 3) `positions` in nm. It is quick enough for a film."""
        with self._lock:
            if self._scene is None:
                raise InputError("there are no atoms to move: show a system first")
            self._positions = arrays.floats("positions", positions, (self._scene.system.n_atoms, 3))
            if self._canvas is not None and self.fault is None:
                self._canvas.frame = self._scene.place(self._positions).astype("<f4").tobytes()

    def keep_picture(self) -> None:
        """Bring the still picture up to date with the last `move`."""
        with self._lock:
            if self.fault is not None and self._scene is not None:
                self._flat.show(self.figure())
            self.still.update()

    def figure(self) -> Plot:
        """The still picture: the atoms on show, seen along z, as a matplotlib figure."""
        if self._scene is None:
            raise InputError("there are no atoms to draw: show a system first")
        name = self.colour_box.value
        label = f"{name.capitalize()} ({_UNITS.get(name)})"
        system = self._scene.system.with_positions(self._positions)
        return plot_atoms(system, self._values.get(name), label=label)

    def clear(self) -> None:
        """Show nothing."""
        with self._lock:
            set_visible(self, False)
            if self._scene is not None:
                self._scene = None
                self.still.update()

    def close(self) -> None:
        """Close the view and its parts."""
        if self.comm is not None:
            super().close()
            dispose(*self.children, self.layout)

    def _build_scene(self, system: System) -> None:
        before = self._scene
        self._scene = Scene(system, self._worst, self.nearby_box.value, self.water_box.value)
        # The user's angle and zoom stay for as long as the same part of space is on show.
        if before is None or before.remark or self._scene.remark or not _same_box(before, system):
            self._framings += 1

    def _redraw(self, *, rebuild: bool) -> None:
        with self._lock:
            if self._scene is not None and not self._choosing:
                if rebuild:
                    self._build_scene(self._scene.system)
                self._draw()

    def _draw(self) -> None:
        assert self._scene is not None
        set_visible(self, True)
        set_visible(self._stage, self.fault is None)
        if self.fault is None:
            self._publish(self._scene)
        else:
            self._key.show(display.note(f"This is a still picture, because {self.fault}."))
        self.keep_picture()

    def _publish(self, scene: Scene) -> None:
        name, atoms = self.colour_box.value, scene.atoms
        if name == "element":
            colours, key = colouring.by_element(scene.system.elements[atoms])
        else:
            colours, key = colouring.by_value(self._values[name][atoms], _UNITS[name])
        marked = np.flatnonzero(atoms == self._worst)
        worst = "" if self._worst is None else f"Worst: {scene.system.atom_label(self._worst)}"
        if self._canvas is None:
            self._canvas = _Canvas(
                "viewer", layout={"height": self._height, "width": "100%", "max_width": "560px"}
            )
            self._canvas.on_msg(lambda widget, event, buffers: self._fall_back(event["fault"]))
        with self._canvas.hold_sync():
            self.move(self._positions)
            self._canvas.scene = {
                "colours": colours.tobytes(),
                "radii": scene.radii.astype("<f4").tobytes(),
                "bonds": scene.bonds.astype("<u4").tobytes(),
                "box": None if scene.box is None else scene.box.tolist(),
                "marked": int(marked[0]) if marked.size else None,
                "framing": self._framings,
            }
        self._stage.children = [self._canvas]
        self._key.show(display.join(*filter(None, [key, worst, scene.remark]), separator=" · "))

    def _fall_back(self, fault: str) -> None:
        self.fault = fault
        set_visible(self.nearby_box, False)
        set_visible(self.water_box, False)
        self._redraw(rebuild=False)

    def _ipython_display_(self) -> None:
        self.still.display_after(self)

    def __repr__(self) -> str:
        atoms = "no" if self._scene is None else f"{self._scene.system.n_atoms:,}"
        return f"<AtomViewer of {atoms} atoms>"


def _values_of(
    system: System, result: Result | None, comparison: Comparison | None
) -> dict[str, Floats]:
    values = {}
    if result is not None:
        require_type(result, Result, "a Result or a NonbondedRun")
        values["energy"] = result.atom_lj + result.atom_coulomb
    if comparison is not None and require_type(comparison, Comparison).atom_errors.size:
        values["force error"] = comparison.atom_errors
    for each in values.values():
        if len(each) != system.n_atoms:
            raise InputError(
                f"the result has {len(each):,} atoms, and the system {system.n_atoms:,}"
            )
    return values


def _same_box(scene: Scene, system: System) -> bool:
    before = scene.system
    return before.n_atoms == system.n_atoms and np.array_equal(before.box, system.box)  # type: ignore[arg-type]
