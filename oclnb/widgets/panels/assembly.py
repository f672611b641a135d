"""The panel that shows a kernel's machine code beside its source."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import ipywidgets

from oclnb import display
from oclnb.opencl import Device
from oclnb.opencl.programs.export import build_call
from oclnb.profiling import Listing, ListingChanges, Place, assembly, compare_listings
from oclnb.profiling.listings.targets import kernels_in, request_of
from oclnb.widgets.core import hand
from oclnb.widgets.core.bench import Marks
from oclnb.widgets.core.card import Status
from oclnb.widgets.core.controls import HtmlView, control, row, set_visible
from oclnb.widgets.core.export import python_cell
from oclnb.widgets.core.job import Job
from oclnb.widgets.core.kernel import EditedKernel
from oclnb.widgets.core.outcome import Inputs, Outcome
from oclnb.widgets.core.panel import RuntimeLike
from oclnb.widgets.core.tool import KernelTool
from oclnb.widgets.editor import Editor, LineCost
from oclnb.widgets.panels.kernel import KernelPanel
from oclnb.widgets.parts.defines import STYLE_SHEET, DefineControls
from oclnb.widgets.parts.source_view import SourceView

_TARGETS = {
    "amd": "AMD Instinct MI200",
    "amd:gfx1100": "AMD Radeon RX 7900",
    "intel": "Intel, integrated",
    "intel:discrete": "Intel, discrete",
    "nvidia": "NVIDIA (PTX)",
    "cpu": "This CPU",
}
_CHANGES_SIDE_BY_SIDE = """
.oclnb-changes table { display: inline-table; vertical-align: top; margin-right: 16px !important; }
"""
# What the window leaves for the listing, below the workbench's controls and the summary.
_IN_THE_WORKBENCH = "clamp(200px, 100vh - 520px, 950px)"


@dataclass(frozen=True, eq=False)
class _Compilation(Inputs):
    source: EditedKernel
    kernel: str | None
    target: str
    offered: tuple[str, ...] = field(compare=False)


class _Compiled(NamedTuple):
    listing: Listing
    changes: ListingChanges | None


class AssemblyPanel(KernelTool[_Compilation, _Compiled]):
    """Shows a kernel's assembly beside its source. A click on a line of either marks the other.

    Changing a define compiles again, and the panel then says what that changed in the code.

    Args:
        rt: a `Runtime`, or a `ContextPanel` to follow.
        program: anything that `oclnb.assembly` takes, or a `KernelPanel`, whose source and defines
            this panel then follows.
        kernel: the kernel's name; by default the first.
        target: as for `oclnb.assembly`; by default the maker of the device of `rt`.
        build: whether to compile at once.

    Example:
        oclnb.AssemblyPanel(rt, "examples/transpose.cl", target="amd")
    """

    _style_sheet = STYLE_SHEET + _CHANGES_SIDE_BY_SIDE

    def __init__(
        self,
        rt: RuntimeLike,
        program: object = None,
        kernel: str | None = None,
        *,
        target: str | None = None,
        build: bool = True,
    ) -> None:
        editor = program if isinstance(program, KernelPanel) else None
        request, own_kernel = (None, None) if program is None else request_of(program)
        source = EditedKernel.of(request) if request and not editor else None
        super().__init__("Assembly", rt, editor)
        self.add_class("oclnb-kernel")
        if source is not None:
            self.bench.change(kernel=source)
        self._named = kernel or own_kernel
        self._kernel_name, self._target = self._named, target
        self._chosen: Place | None = None
        self._last: _Compiled | None = None

        self.compile_button = self.button("Compile", self.compile, starts=True, primary=True)
        self.target_box = control(ipywidgets.Dropdown, "Target")
        self.kernel_box = control(ipywidgets.Dropdown, "Kernel")
        self.watch(lambda: self._pick(target=self.target_box.value), self.target_box)
        self.watch(lambda: self._pick(kernel=self.kernel_box.value), self.kernel_box)
        self.define_controls = DefineControls(self)
        self.source = SourceView(self, self._turn_to, height="380px")
        height = _IN_THE_WORKBENCH if self.is_part else "380px"
        self.code_view = Editor(language="assembly", read_only=True, height=height)
        self.code_view.observe(self.handler(self._instruction_clicked), "chosen_line")
        self.source.editor.layout.flex = self.code_view.layout.flex = "1 1 0"
        set_visible(self.source.editor, not self.is_part)  # There the shared editor has the counts.
        self.summary_view = HtmlView()
        self.changes_view = HtmlView().add_class("oclnb-changes")
        menus = self.target_box, self.kernel_box, self.source.file_box
        self._views = ipywidgets.HBox(
            [self.source.editor, self.code_view], layout={"grid_gap": "8px"}
        )
        defines = self.define_controls.fixed, self.define_controls.widget
        self.arrange(
            [row(self.compile_button, self.stop_button, *menus), *defines],
            [self.changes_view, self.summary_view, self._views],
        )
        if build and not self.is_part:
            with self.showing_errors():
                self.compile()

    @property
    def listing(self) -> Listing | None:
        """The listing on show."""
        return self.outcome.value.listing if self.outcome and self.outcome.value else None

    @property
    def changes(self) -> ListingChanges | None:
        """What has changed since the listing before it, if that is comparable."""
        return self.outcome.value.changes if self.outcome and self.outcome.value else None

    def set_defines(self, defines: Mapping[str, Any]) -> None:
        """Add or change `defines`, a mapping of names to values, and compile."""
        super().set_defines(defines)
        self._compile_again()

    def remove_define(self, name: str) -> None:
        """Take back the define `name`, so that the source's default applies, and compile."""
        super().remove_define(name)
        self._compile_again()

    def compile(self) -> Listing:
        """Compile the chosen kernel for the chosen target, and show it."""
        return self.perform("Compiling", self._compile).listing

    def inputs(self) -> _Compilation:
        source = self.kernel
        names = kernels_in(source.found)
        if self._named and self._named not in names and (self._last is None or not names):
            names.append(self._named)  # A macro may declare it.
        name = self._kernel_name if self._kernel_name in names else next(iter(names), None)
        target = self._target or _target_of(self.rt.device)
        return _Compilation(source, name, target, tuple(names))

    def _compile(self, inputs: _Compilation, job: Job) -> _Compiled:
        request = inputs.source.request
        with self.pinning("assembly", inputs.source):
            listing = job.stoppable(lambda: assembly(request, inputs.kernel, target=inputs.target))
        self.bench.mark("assembly", Marks(inputs.source, costs=_counts(listing)))
        before, changes = self._last or (None, None)
        if before is None or (before.target, before.kernel) != (listing.target, listing.kernel):
            changes = None
        elif before != listing:  # Compiling the same again leaves the last change on show.
            changes = compare_listings(before, listing)
        self._last = _Compiled(listing, changes)
        return self._last

    def status(self, value: _Compiled | None) -> Status:
        count = value and display.format_count(value.listing.operations.total(), "instruction")
        return count or "", "neutral"

    def render(
        self, inputs: _Compilation | None, outcome: Outcome[_Compilation, _Compiled] | None
    ) -> None:
        self.define_controls.render()
        if inputs is not None:
            targets = {inputs.target: inputs.target, **_TARGETS}
            options = [(label, name) for name, label in sorted(targets.items())]
            self.put(self.target_box, inputs.target, options)
            self.put(self.kernel_box, inputs.kernel, inputs.offered)
            set_visible(self.kernel_box, len(inputs.offered) > 1)
        listing, changes = (outcome and outcome.value) or (None, None)
        if self.is_new("listing", outcome):
            set_visible(self._views, listing is not None)
            self.summary_view.show(listing and listing.summary())
            self.changes_view.show(changes)
            self.code_view.text, self.code_view.chosen_line = listing.text if listing else "", None
        if outcome is None or listing is None:
            set_visible(self.source.file_box, False)
            return
        if self.fresh_value(inputs) and self.bench.cursor:  # The editor's lines are the listing's.
            self._chosen = self.bench.cursor
        if self.is_new("line", outcome, self._chosen):
            used = {outcome.inputs.source.find(None), *(place.file for place in listing.by_line)}
            sources = {file: text for file, text in listing.sources.items() if file in used}
            self.source.show(sources, _counts(listing), self._chosen)
            rows = enumerate(listing.lines if self._chosen else (), 1)
            self.code_view.highlighted = {n for n, line in rows if line.place == self._chosen}

    def python(self, inputs: _Compilation) -> str:
        return python_cell(
            None,
            f"request = {build_call(inputs.source.request, 'oclnb.opencl.BuildRequest')}",
            f"oclnb.assembly(request, {inputs.kernel!r}, target={inputs.target!r})",
        )

    def choices(self) -> dict[str, Any]:
        return super().choices() | {"target": self._target, "kernel": self._kernel_name}

    def restore(self, choices: Mapping[str, Any]) -> None:
        self._target = choices.get("target", self._target)
        self._kernel_name = choices.get("kernel", self._kernel_name)
        super().restore(choices)

    def _pick(self, *, target: str | None = None, kernel: str | None = None) -> None:
        self._target, self._kernel_name = target or self._target, kernel or self._kernel_name
        self.refresh()
        self._compile_again()

    def _compile_again(self) -> None:
        """Whatever is being compiled is out of date."""
        self.job.close()
        if hand.is_acting():
            self.start(self.compile)
        else:
            self.compile()

    def _instruction_clicked(self) -> None:
        number, lines = self.code_view.chosen_line, self.listing.lines if self.listing else ()
        if number is not None and number <= len(lines):
            self._turn_to(lines[number - 1].place)

    def _turn_to(self, place: Place | None) -> None:
        self._chosen = place or (self._chosen and Place(self._chosen.file, 0))
        if not self.stale:
            self.bench.point_at(self._chosen)


def _counts(listing: Listing) -> dict[Place, LineCost]:
    """The margin counts the instructions of each line."""
    most = max(listing.by_line.values(), default=1)
    return {
        place: LineCost(str(count), count / most, display.format_count(count, "instruction"))
        for place, count in listing.by_line.items()
    }


def _target_of(device: Device) -> str:
    if device.kind == "cpu":
        return "cpu"
    return device.vendor if device.vendor in _TARGETS else "amd"
