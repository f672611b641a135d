"""The controls that choose a system, its physics and its kernel."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import ipywidgets

from oclnb import display
from oclnb.nonbonded import ELECTROSTATICS, KERNELS, STRATEGIES, VAN_DER_WAALS
from oclnb.nonbonded.flavours import Form
from oclnb.nonbonded.programs import default_kernel
from oclnb.physics.box import describe_box
from oclnb.widgets.core.controls import ADVANCED, HtmlView, column, control, row, set_visible
from oclnb.widgets.panels.nonbonded.choices import Choices
from oclnb.widgets.panels.nonbonded.files import FileRow
from oclnb.widgets.panels.nonbonded.potential import PotentialControls
from oclnb.widgets.panels.nonbonded.sources import FILES
from oclnb.widgets.parts.systems import GIVEN, SYSTEMS, system_options

if TYPE_CHECKING:
    from oclnb.widgets.panels.nonbonded.panel import NonbondedPanel


class ChoiceForm:
    """`inputs` holds the controls, by the keywords of `NonbondedPanel.select`."""

    def __init__(self, panel: NonbondedPanel) -> None:
        self._panel = panel
        menu, box = ipywidgets.Dropdown, ipywidgets.Checkbox
        self.inputs: dict[str, Any] = {
            "system": control(menu, "System"),
            "size": control(ipywidgets.IntText, "Size"),
            "kernel": control(menu, "Kernel", options=list(KERNELS)),
            "transfer": control(menu, "Transfers", options=list(STRATEGIES)),
            "coulomb": control(menu, "Coulomb", options=_labelled(ELECTROSTATICS)),
            "vdw": control(menu, "LJ", options=_labelled(VAN_DER_WAALS)),
            "cutoff": control(ipywidgets.FloatText, "Cut-off (nm)", step=0.05),
            "shift": control(box, "Shift"),
            "all_terms": control(box, "All terms"),
            "reciprocal": control(box, "Reciprocal sum"),
            "reference": control(box, "Verify"),
        }
        self.inputs["reference"].tooltip = "Hold the result against the float64 reference"
        self.inputs["all_terms"].tooltip = "Every nonbonded row of md.log: PME and 1-4 pairs too"
        self.inputs["reciprocal"].tooltip = "Sum Coulomb's reciprocal part exactly, not by PME"
        self.file_row, self.potential = FileRow(panel), PotentialControls(panel)
        self.upload, self.paths_box = self.file_row.upload, self.file_row.paths_box
        self._summary = HtmlView().add_class("oclnb-one-line")
        self.notes = HtmlView()
        """They come and go, so they belong below the buttons."""
        system, method = self._some("system size"), self._some("kernel transfer all_terms")
        physics = [*self._some("coulomb vdw"), self.potential.menu]
        physics += self._some("cutoff shift reciprocal")
        if panel.is_part:  # A layout places the system's row, and the panel the potential.
            self.system_row = row(*system, self._summary).add_class("oclnb-system")
            rows = [self.file_row.widget, row(*method, *physics).add_class(ADVANCED)]
        else:
            self.system_row = row(*system, *method, self._summary)
            rows = [self.system_row, self.file_row.widget, row(*physics), self.potential.widget]
        self.widget = column(*rows).add_class("oclnb-form")
        self.inputs["reference"].add_class(ADVANCED)
        self._tie()

    def _tie(self) -> None:
        panel, inputs = self._panel, self.inputs

        def follow(name: str) -> Callable[[], object]:
            return lambda: panel.select(**{name: inputs[name].value})

        for name in inputs.keys() - {"system", "coulomb", "vdw"}:
            panel.watch(follow(name), inputs[name])
        halves = self._some("coulomb vdw")
        panel.watch(lambda: panel.select(flavour=(halves[0].value, halves[1].value)), *halves)
        panel.watch(self._system_picked, inputs["system"])

    def render(self, choices: Choices) -> None:
        source, system, inputs = choices.source, choices.system, self.inputs
        kind, is_read = FILES if choices.uses_files else source.kind, choices.unread is None
        systems = [*system_options(self._panel.given_system), ("Your files…", FILES)]
        self._panel.put(inputs["system"], kind, systems)
        values = {
            "size": source.size or 0,
            "kernel": choices.kernel or default_kernel(self._panel.rt.device),
            "transfer": choices.transfer,
            "coulomb": choices.flavour.coulomb,
            "vdw": choices.flavour.vdw,
            "cutoff": choices.settings.rcoulomb,
            "shift": choices.shifted,
            "all_terms": choices.all_terms,
            "reciprocal": choices.sums_reciprocal,
            "reference": choices.checks,
        }
        for name, value in values.items():
            self._panel.put(inputs[name], value)
        if kind in SYSTEMS:
            inputs["size"].description = SYSTEMS[kind].unit
        inputs["kernel"].tooltip = KERNELS[inputs["kernel"].value]
        inputs["transfer"].tooltip = STRATEGIES[choices.transfer]
        set_visible(inputs["all_terms"], choices.has_more_terms)
        set_visible(inputs["reciprocal"], choices.settings.coulombtype == "ewald")
        set_visible(inputs["size"], kind in SYSTEMS)
        set_visible(self.file_row.widget, kind == FILES)
        self.file_row.render(choices.files)
        self.potential.render(choices)
        box = "" if kind in SYSTEMS else f", {describe_box(system.box)}"
        self._summary.show(f"{system.n_atoms:,} atoms{box}" if is_read else None)
        notes = "\n".join(choices.notes) if is_read else ""
        self.notes.show(display.note(notes, "warning") if notes else None)

    def _some(self, names: str) -> list[Any]:
        return [self.inputs[name] for name in names.split()]

    def _system_picked(self) -> None:
        kind = self.inputs["system"].value
        if kind == FILES:
            self._panel.load_files()
        else:
            self._panel.select(system=(kind == GIVEN and self._panel.given_system) or kind)


def _labelled(table: Mapping[str, Form]) -> list[tuple[str, str]]:
    return [(form.label, name) for name, form in table.items()]
