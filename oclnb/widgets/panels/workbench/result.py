"""The workbench's first tab for a workload: its verdict and its time."""

from __future__ import annotations

from typing import Any

from oclnb import display
from oclnb.errors import InputError
from oclnb.widgets.core.bench import Bench
from oclnb.widgets.core.controls import set_visible
from oclnb.widgets.core.tool import GivenWorkload
from oclnb.widgets.panels.run import RunPanel
from oclnb.workloads import KernelWorkload

_INVITATION = (
    "Press “Run”, or Shift+Enter in the editor, to check and time the kernel. "
    "“Profile” says why it is slow."
)


class ResultPanel(RunPanel):
    """A `RunPanel` that leaves the comparing of builds to another tab."""

    def __init__(self, bench: Bench) -> None:
        self.reference_button = None
        super().__init__(bench)
        self.title = "Result"
        self.add_class("oclnb-result")
        self._view.add_class("oclnb-measurement")
        for widget in (self.compare_button, self.keep_button):
            set_visible(widget, False)
        self.reference_button = self.button(
            "Take the edit as the reference",
            self.take_as_reference,
            when=lambda: not self.running,
            tooltip="Hold later edits and variants against this kernel's output",
        )
        self._actions.children += (self.reference_button,)
        self.refresh()

    def take_as_reference(self) -> None:
        """Hold later edits against the kernel as it is now, in place of the unedited one."""
        if (workload := self._without_answer()) is None:
            raise InputError("the workload has an answer of its own, which no edit can replace")
        self.bench.change(problem=GivenWorkload(workload.replace(expected=None)))

    def render(self, inputs: Any, outcome: Any) -> None:
        super().render(inputs, outcome)
        self._a_view.clear()
        if outcome is None:
            self._view.show(display.note(_INVITATION) if inputs else None)
        if self.reference_button is not None:
            is_edited = inputs and self._without_answer() and not inputs.a.equals(inputs.setup)
            set_visible(self.reference_button, bool(is_edited))

    def _without_answer(self) -> KernelWorkload | None:
        workload = self.workload
        return workload if isinstance(workload, KernelWorkload) and workload.unedited else None
