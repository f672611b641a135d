"""The controls for a potential of the user's own: a menu, the formula, and a slider a parameter."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import ipywidgets

from oclnb import display
from oclnb.physics import Potential
from oclnb.widgets.core.controls import (
    HtmlView,
    column,
    control,
    replace_children,
    row,
    set_visible,
)
from oclnb.widgets.panels.nonbonded.choices import Choices

if TYPE_CHECKING:
    from oclnb.widgets.panels.nonbonded.panel import NonbondedPanel

OWN, TYPED = "own", "typed"
EXAMPLES: dict[str, Callable[[], Potential]] = {
    "Morse": Potential.morse,
    "Buckingham": Potential.buckingham,
    "Yukawa": Potential.yukawa,
    "Soft core": Potential.soft_core,
}
_FIRST_FORMULA = "c12 / r**12 - c6 / r**6"
_SLIDER_STEPS = 200


class ParameterSlider:
    """A slider from zero to twice the value, and a box for a value beyond it."""

    def __init__(self, panel: NonbondedPanel, name: str) -> None:
        self.slider = control(ipywidgets.FloatSlider, name, readout=False, continuous_update=False)
        self.box = control(ipywidgets.FloatText, width="7em", tooltip=name)
        self.widget = ipywidgets.HBox([self.slider, self.box])
        self._panel, self._has_range = panel, False

        def choose(value: float) -> None:
            assert panel.system.potential is not None
            panel.select(potential=panel.system.potential.replace(**{name: value}))

        panel.watch(lambda: choose(float(f"{self.slider.value:.9g}")), self.slider)
        panel.watch(lambda: choose(self.box.value), self.box)

    def show(self, value: float) -> None:
        slider = self.slider
        if not (self._has_range and slider.min <= value <= slider.max):
            end = float(f"{2 * value:.2g}") or 1.0
            with slider.hold_trait_notifications():
                slider.min, slider.max = sorted((0.0, end))
                slider.step = 10 ** math.floor(math.log10(abs(end) / _SLIDER_STEPS) + 0.5)
                slider.value = value
            self.box.step, self._has_range = slider.step, True
        self._panel.put(slider, value)
        self._panel.put(self.box, value)


class PotentialControls:
    """`menu` sits among the other choices. `widget` is hidden while Lennard-Jones is in use.

    In a layout, the panel places `code` below the curve, which then stands next to its sliders.
    """

    def __init__(self, panel: NonbondedPanel) -> None:
        self._panel = panel
        self.menu = control(ipywidgets.Dropdown, tooltip="The van der Waals potential")
        self.formula = control(ipywidgets.Text, "V(r) =", continuous_update=False)
        self.formula.layout.flex = "1 1 380px"
        self.formula.tooltip = "In kJ/mol, with r in nm. Each new name gets a slider."
        self.sliders: dict[str, ParameterSlider] = {}
        self._slider_row, self.remark = row().add_class("oclnb-sliders"), HtmlView()
        self.code = HtmlView(max_height="24em").add_class("oclnb-generated")
        self.code.add_class("oclnb-current")
        below = [self.remark] if panel.is_part else [self.code, self.remark]
        self.widget = column(row(self.formula), self._slider_row, *below)
        self.widget.add_class("oclnb-potential")
        self._shown: Potential | None = None
        self._typed: Potential | None = None  # The user's last, to go back to.
        self._wants_to_type = False
        panel.watch(self._menu_picked, self.menu)
        panel.watch(lambda: panel.select(potential=self.formula.value), self.formula)

    def render(self, choices: Choices) -> None:
        panel, potential, label = self._panel, choices.system.potential, OWN
        if choices.potential is not None:
            example = _examples_by_formula().get(choices.potential.formula)
            label = TYPED if self._wants_to_type or example is None else example
        if label == TYPED:
            self._typed = choices.potential
        own = "Lennard-Jones" if choices.source.system.potential is None else "The system's own"
        options = ((own, OWN), *((name, name) for name in EXAMPLES), ("Your formula…", TYPED))
        panel.put(self.menu, label, options)
        panel.put(self.formula, " ".join(((potential and potential.formula) or "").split()))
        self._show_sliders(potential)
        self._shown = potential
        set_visible(self.widget, potential is not None)
        if panel.is_new("potential", potential, choices.settings):
            self.formula.placeholder = repr(potential) if potential else ""
            self.code.show(_generated(potential, choices) if potential else None)
        still = f"That formula is not in use. The potential is still {self.formula.placeholder}."
        is_refused = self.formula.model_id in panel.bench.refusals
        self.remark.show(display.note(still, "warning") if is_refused else None)

    def _show_sliders(self, potential: Potential | None) -> None:
        parameters = potential.parameters if potential else {}
        numbers = {name: value for name, value in parameters.items() if isinstance(value, float)}
        same_formula = potential and self._shown and potential.formula == self._shown.formula
        kept = self.sliders if same_formula else {}
        self.sliders = {n: kept.get(n) or ParameterSlider(self._panel, n) for n in numbers}
        for name, value in numbers.items():
            self.sliders[name].show(value)
        replace_children(self._slider_row, [each.widget for each in self.sliders.values()])

    def _menu_picked(self) -> None:
        label = self.menu.value
        self._wants_to_type = label == TYPED
        if label == TYPED:
            self._panel.select(potential=self._typed or self._shown or _FIRST_FORMULA)
        else:
            self._panel.select(potential=EXAMPLES[label]() if label in EXAMPLES else None)
        if label != OWN and (self._panel.is_part or self._panel.last_run is None):
            self._panel.show_plot("potential")


@functools.cache
def _examples_by_formula() -> dict[str | None, str]:
    return {make().formula: name for name, make in EXAMPLES.items()}


def _generated(potential: Potential, choices: Choices) -> display.Html:
    force = potential.force_formula
    return display.join(
        display.Html("<details><summary>The force and the OpenCL function</summary>"),
        display.note(f"F(r) = {force}") if force else "",
        display.code_block(potential.opencl(choices.settings)),
        display.Html("</details>"),
    )
