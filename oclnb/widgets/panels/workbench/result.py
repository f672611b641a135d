"""The workbench's first tab for a workload: its verdict and its time."""

from __future__ import annotations

from typing import Any

from oclnb import display
from oclnb.errors import InputError
from oclnb.opencl import BuildError
from oclnb.widgets.core.bench import Bench
from oclnb.widgets.core.controls import set_visible
from oclnb.widgets.core.tool import GivenWorkload
from oclnb.widgets.panels.run import RunPanel
from oclnb.workers import run_isolated
from oclnb.workloads import KernelCrashError, KernelTimeoutError, KernelWorkload, Workload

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
            starts=True,
            tooltip="Hold later edits and variants against this kernel's output",
        )
        self._actions.children += (self.reference_button,)
        self.refresh()

    def take_as_reference(self) -> None:
        """Hold later edits against the kernel as it is now, in place of the unedited one.

        It is run first. If it does not build or run, that is raised, and the reference stays.
        """
        with self.job.working("Trying the edit") as job:
            self.bench.reload()
            inputs = self.current_inputs()
            if (workload := _without_answer(inputs.setup.workload)) is None:
                raise InputError("the workload has an answer of its own, which no edit can replace")
            reference = workload.replace(expected=None)
            rt, limit = inputs.setup.rt, inputs.time_limit
            with self.pinning("run", inputs.setup.kernel):
                run_isolated(rt, reference, samples=1, time_limit=limit, stop=job.stopping)
            self.bench.change(problem=GivenWorkload(reference))

    def render(self, inputs: Any, outcome: Any) -> None:
        super().render(inputs, outcome)
        self._a_view.clear()
        if outcome is None:
            self._view.show(display.note(_INVITATION) if inputs else None)
        if self.reference_button is not None:
            can_take = inputs and _without_answer(self.workload) and not self.rt.dry_run
            is_edited = can_take and not inputs.a.equals(inputs.setup)
            has_failed = isinstance(self.error, BuildError | KernelCrashError | KernelTimeoutError)
            set_visible(self.reference_button, bool(is_edited) and not has_failed)


def _without_answer(workload: Workload) -> KernelWorkload | None:
    return workload if isinstance(workload, KernelWorkload) and workload.unedited else None
