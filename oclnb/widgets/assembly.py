"""The panel that shows a kernel's machine code beside its source."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import ipywidgets

from oclnb import display
from oclnb.errors import Error
from oclnb.opencl import BuildRequest, Device
from oclnb.opencl.programs import DefineValue
from oclnb.opencl.programs.export import build_call
from oclnb.opencl.programs.preprocessor.discovery import discover
from oclnb.profiling import Listing, ListingChanges, Place, assembly, compare_listings
from oclnb.profiling.listings.targets import kernels_in, request_of
from oclnb.widgets.connected import RuntimeLike, RuntimePanel
from oclnb.widgets.core.controls import HtmlView, control, row, set_visible
from oclnb.widgets.core.export import python_cell
from oclnb.widgets.editor import Editor, LineCost
from oclnb.widgets.kernel import KernelPanel
from oclnb.widgets.kernel.defines import DefineControls
from oclnb.widgets.kernel.style import STYLE_SHEET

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


class AssemblyPanel(RuntimePanel):
    """Shows a kernel's assembly beside its source. A click on a line of either marks the other.

    Changing a define compiles again, and the panel then says what that changed in the code.

    Args:
        rt: a `Runtime`, or a `ContextPanel` to follow.
        program: anything that `oclnb.assembly` takes, or a `KernelPanel`, whose source and defines
            this panel then follows.
        kernel: the kernel's name; by default the first.
        target: as for `oclnb.assembly`; by default the maker of the device of `rt`.
        build: whether to compile at once.

    Attributes:
        listing: the `Listing` on show, or None.
        changes: the `ListingChanges` since the listing before it, if that is comparable.

    Example:
        oclnb.AssemblyPanel(rt, "examples/transpose.cl", target="amd")
    """

    _style_sheet = STYLE_SHEET + _CHANGES_SIDE_BY_SIDE

    def __init__(
        self,
        rt: RuntimeLike,
        program: object,
        kernel: str | None = None,
        *,
        target: str | None = None,
        build: bool = True,
    ) -> None:
        self._followed = program if isinstance(program, KernelPanel) else None
        self._request, own_kernel = request_of(program)
        self._follows_device = target is None
        self.listing: Listing | None = None
        self.changes: ListingChanges | None = None
        super().__init__("Assembly", rt)
        self.add_class("oclnb-kernel")
        self._build_controls(target or _target_of(self.rt.device))
        self._offer_choices(kernel or own_kernel)
        if self._followed is not None:
            self._followed.on_change(self._source_changed)
        if build:
            with self.showing_errors():
                self.compile()

    def _build_controls(self, target: str) -> None:
        targets = [(label, value) for value, label in {target: target, **_TARGETS}.items()]
        self.target_box = control(ipywidgets.Dropdown, "Target", options=targets, value=target)
        self.kernel_box = control(ipywidgets.Dropdown, "Kernel")
        self.file_box = control(ipywidgets.Dropdown, "File")
        self.compile_button = self.button("Compile", self.compile, primary=True)
        self.define_controls = DefineControls(self)
        set_visible(self.define_controls.widget, self._followed is None)
        self.source_view = Editor(read_only=True, height="380px")
        self.code_view = Editor(language="assembly", read_only=True, height="380px")
        for view in (self.source_view, self.code_view):
            view.layout.flex = "1 1 0"
        self.summary_view = HtmlView()
        self.changes_view = HtmlView().add_class("oclnb-changes")

        self.watch(self._target_chosen, self.target_box)
        self.watch(self.compile, self.kernel_box)
        self.watch(self._show_source, self.file_box)
        self.source_view.observe(lambda change: self._mark_instructions(change.new), "chosen_line")
        self.code_view.observe(lambda change: self._mark_source(change.new), "chosen_line")
        choices = row(self.compile_button, self.target_box, self.kernel_box, self.file_box)
        views = ipywidgets.HBox([self.source_view, self.code_view], layout={"grid_gap": "8px"})
        self.arrange(
            [choices, self.define_controls.widget], [self.summary_view, views, self.changes_view]
        )

    @property
    def request(self) -> BuildRequest:
        """What `compile` would compile now."""
        return self._request if self._followed is None else self._followed.request

    @property
    def defines(self) -> dict[str, DefineValue]:
        """The defines that have been given."""
        return dict(self.request.defines)

    def set_defines(self, defines: Mapping[str, Any]) -> None:
        """Add or change `defines`, a mapping of names to values, and compile."""
        if self._followed is None:
            self._request = self._request.with_defines(defines)
        else:
            self._followed.set_defines(defines)
        self.compile()

    def remove_define(self, name: str) -> None:
        """Take back the define `name`, so that the source's default applies, and compile."""
        if self._followed is None:
            others = {key: value for key, value in self.defines.items() if key != name}
            self._request = self._request.replace(defines=others)
        else:
            self._followed.remove_define(name)
        self.compile()

    def compile(self) -> Listing:
        """Compile the chosen kernel for the chosen target, and show it."""
        self._offer_choices(self.kernel_box.value)
        self._judge_staleness()
        try:
            with self.busy("Compiling"):
                listing = assembly(
                    self.request, self.kernel_box.value, target=self.target_box.value
                )
        except Error:
            self.set_status("failed", "bad")
            raise
        before, self.listing = self.listing, listing
        if before is None or (before.target, before.kernel) != (listing.target, listing.kernel):
            self.changes = None
        elif before != listing:  # Compiling the same again leaves the last change on show.
            self.changes = compare_listings(before, listing)
        self._show(listing)
        self._remember_inputs()
        self.set_status(display.format_count(listing.operations.total(), "instruction"))
        return listing

    def to_python(self) -> str:
        """The panel's state as a cell that runs by itself, and needs no widget."""
        return python_cell(
            None,
            f"request = {build_call(self.request, 'oclnb.opencl.BuildRequest')}",
            f"oclnb.assembly(request, {self.kernel_box.value!r}, target={self.target_box.value!r})",
        )

    def close(self) -> None:
        """Close the panel, and stop following its `KernelPanel`."""
        if self._followed is not None:
            self._followed.off_change(self._source_changed)
        super().close()

    def _inputs(self) -> dict[str, object]:
        request = self.request
        return {
            "source changed": discover(request).files,
            "defines or options changed": request.command(""),
            "kernel changed": self.kernel_box.value,
            "target changed": self.target_box.value,
        }

    def _source_changed(self, panel: KernelPanel) -> None:
        self._judge_staleness()

    def _target_chosen(self) -> None:
        self._follows_device = False
        self.compile()

    def _runtime_changed(self) -> None:
        if self._follows_device:
            with self.quietly():
                self.target_box.value = _target_of(self.rt.device)
        self._judge_staleness()

    def _offer_choices(self, kernel: str | None) -> None:
        """A kernel that was asked for by name stays on offer: a macro may declare it."""
        found = discover(self.request)
        names = kernels_in(found)
        if kernel is not None and kernel not in names and (self.listing is None or not names):
            names.append(kernel)
        self.define_controls.show(found, self.defines, {})
        with self.quietly():
            self.kernel_box.options = names
            self.kernel_box.value = kernel if kernel in names else next(iter(names), None)
        set_visible(self.kernel_box, len(names) > 1)

    def _show(self, listing: Listing) -> None:
        self.summary_view.show(listing.summary())
        self.changes_view.show(self.changes)
        self.code_view.text = listing.text
        self.code_view.chosen_line = None
        used = {self.request.main_file, *(place.file for place in listing.by_line)}
        files, shown = [file for file in listing.sources if file in used], self.file_box.value
        with self.quietly():
            self.file_box.options = [(os.path.basename(file), file) for file in files]
            self.file_box.value = shown if shown in files else files[0]
        set_visible(self.file_box, len(files) > 1)
        self._show_source()
        self._mark_instructions(self.source_view.chosen_line)

    def _show_source(self) -> None:
        """The margin counts the instructions of each line."""
        if self.listing is None:
            return
        file, counts = self.file_box.value, self.listing.by_line
        most = max(counts.values(), default=1)
        if file != self.source_view.document:
            self.source_view.chosen_line = None
        self.source_view.show(self.listing.sources[file], document=file)
        self.source_view.highlighted = set()
        costs: Any = {
            place.line: LineCost(
                str(count), count / most, display.format_count(count, "instruction")
            )
            for place, count in counts.items()
            if place.file == file
        }
        self.source_view.costs = costs

    def _mark_instructions(self, line: int | None) -> None:
        self._mark(None if line is None else Place(self.file_box.value, line))

    def _mark_source(self, row_number: int | None) -> None:
        lines = self.listing.lines if self.listing else ()
        if row_number is not None and row_number <= len(lines):
            if place := lines[row_number - 1].place:
                self.file_box.value = place.file
            self._mark(place)

    def _mark(self, place: Place | None) -> None:
        """Mark a source line and all the instructions that come from it."""
        lines = self.listing.lines if self.listing and place else ()
        self.source_view.highlighted = {place.line} if place else set()
        self.code_view.highlighted = {n for n, line in enumerate(lines, 1) if line.place == place}


def _target_of(device: Device) -> str:
    if device.kind == "cpu":
        return "cpu"
    return device.vendor if device.vendor in _TARGETS else "amd"
