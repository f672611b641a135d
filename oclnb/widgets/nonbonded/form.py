"""The controls that choose a system, its physics and its kernel."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import ipywidgets

from oclnb import display
from oclnb.nonbonded import ELECTROSTATICS, KERNELS, STRATEGIES, VAN_DER_WAALS
from oclnb.nonbonded.flavours import Form
from oclnb.nonbonded.programs import default_kernel
from oclnb.opencl.programs.options import split_words
from oclnb.physics import System
from oclnb.physics.box import describe_box
from oclnb.widgets.controls import HtmlView, column, control, row, set_visible
from oclnb.widgets.nonbonded.choices import Choices
from oclnb.widgets.nonbonded.sources import BUILDERS, FILES, GIVEN, Files

if TYPE_CHECKING:
    from oclnb.widgets.nonbonded.panel import NonbondedPanel


class ChoiceForm:
    """`inputs` holds the controls, by the keywords of `NonbondedPanel.select`."""

    def __init__(self, panel: NonbondedPanel) -> None:
        self._panel = panel
        self._given: System | None = None  # The caller's, to go back to.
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
            "reciprocal": control(box, "Reciprocal sum"),
            "reference": control(box, "Verify"),
        }
        self.inputs["reference"].tooltip = "Hold the result against the float64 reference"
        self.upload = ipywidgets.FileUpload(multiple=True, layout={"width": "auto"})
        self.paths_box = control(
            ipywidgets.Text,
            "or name them",
            width="32em",
            placeholder="conf.gro topol.top md.mdp, then Enter",
            continuous_update=False,
        )
        self._summary, self._files_note, self._notes = HtmlView(), HtmlView(), HtmlView()
        self._file_area = column(row(self.upload, self.paths_box), self._files_note)
        rows = [
            row(*self._some("system size kernel transfer"), self._summary),
            self._file_area,
            row(*self._some("coulomb vdw cutoff shift reciprocal")),
        ]
        self.widget = column(*rows, self._notes)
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
        panel.watch(lambda: panel.upload(_contents(self.upload.value)), self.upload)
        panel.watch(lambda: panel.load_files(*split_words(self.paths_box.value)), self.paths_box)

    def show(self, choices: Choices, files: Files, *, awaiting_files: bool) -> None:
        """Make the controls tell the truth about `choices`."""
        source, system, inputs = choices.source, choices.system, self.inputs
        if source.kind == GIVEN:
            self._given = system
        kind = FILES if awaiting_files else source.kind
        values = {
            "system": kind,
            "size": source.size or 0,
            "kernel": choices.kernel or default_kernel(self._panel.rt.device),
            "transfer": choices.transfer,
            "coulomb": choices.flavour.coulomb,
            "vdw": choices.flavour.vdw,
            "cutoff": choices.settings.rcoulomb,
            "shift": choices.shifted,
            "reciprocal": choices.sums_reciprocal,
            "reference": choices.checks,
        }
        with self._panel.quietly(), inputs["system"].hold_sync():
            inputs["system"].options = self._systems()
            for name, value in values.items():
                inputs[name].value = value
        if kind in BUILDERS:
            inputs["size"].description = BUILDERS[kind].unit
        inputs["kernel"].tooltip = KERNELS[inputs["kernel"].value]
        inputs["transfer"].tooltip = STRATEGIES[choices.transfer]
        set_visible(inputs["reciprocal"], choices.settings.coulombtype == "ewald")
        set_visible(inputs["size"], kind in BUILDERS)
        set_visible(self._file_area, kind == FILES)
        self._files_note.show(display.note(_about(files)))
        summary = f"{system.n_atoms:,} atoms"
        summary += f", {describe_box(system.box)}" * (kind not in BUILDERS)
        self._summary.show(None if awaiting_files else summary)
        notes = [] if awaiting_files else [*system.notes, *source.notes]
        self._notes.show(display.note("\n".join(notes), "warning") if notes else None)

    def _some(self, names: str) -> list[Any]:
        return [self.inputs[name] for name in names.split()]

    def _systems(self) -> tuple[tuple[str, str], ...]:
        given = [(f"{self._given.name:.30} (given)", GIVEN)] if self._given else []
        built = [(builder.label, name) for name, builder in BUILDERS.items()]
        return (*given, *built, ("Your files…", FILES))

    def _system_picked(self) -> None:
        kind = self.inputs["system"].value
        if kind == FILES:
            self._panel.load_files()
        else:
            self._panel.select(system=(kind == GIVEN and self._given) or kind)


def _labelled(table: Mapping[str, Form]) -> list[tuple[str, str]]:
    return [(form.label, name) for name, form in table.items()]


def _about(files: Files) -> str:
    held = f"Files: {', '.join(files.names)}. " if files.names else ""
    if not files.missing:
        return f"{held}A new file replaces the one of its kind."
    return (
        f"{held}Give {files.missing}, with any .itp files that the topology includes, and an .mdp "
        "if you have one. Jupyter cannot upload over 10 MB at once: name larger files."
    )


def _contents(value: Any) -> dict[str, bytes]:
    """ipywidgets 7 holds uploads by name, and 8 in a sequence."""
    named = value.items() if isinstance(value, Mapping) else ((f["name"], f) for f in value)
    return {name: bytes(file["content"]) for name, file in named}
