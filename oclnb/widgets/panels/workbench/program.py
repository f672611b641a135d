"""The workbench's tab that runs a captured kernel's program, with the edit in place of its own."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import ipywidgets

from oclnb import display
from oclnb.hints.diagnosis import Command
from oclnb.intercept import Replacement, replace_kernel
from oclnb.opencl.programs.options import join_words, split_words
from oclnb.opencl.programs.sources import StrPath
from oclnb.storage import free_path
from oclnb.widgets.core.bench import Bench
from oclnb.widgets.core.card import Status
from oclnb.widgets.core.controls import HtmlView, control, row
from oclnb.widgets.core.job import Job
from oclnb.widgets.core.outcome import IncompleteError, Outcome
from oclnb.widgets.core.saving import saved_note
from oclnb.widgets.core.tool import RunInputs, WorkloadTool
from oclnb.workers.worker import TIME_LIMIT_S

_INVITATION = "The program runs twice: as it is, and with your edit in place of its own kernel."


@dataclass(frozen=True, eq=False)
class _ProgramRun(RunInputs):
    command: Command = field(metadata={"words": "command changed"})


class ProgramPanel(WorkloadTool[_ProgramRun, Replacement]):
    """A file does not say which program it came from, so that is typed, or given by `use`."""

    def __init__(self, bench: Bench) -> None:
        super().__init__("Program", bench, None, None, TIME_LIMIT_S)
        self.own(self.time_limit_box)  # Not on show: a program runs until it ends or is stopped.
        self._given = Command((), str(Path.cwd()))
        self.command_box = control(ipywidgets.Text, "Command", placeholder="./blur photo.png")
        self.command_box.add_class("oclnb-code").layout.flex = "1 1 0"
        self.track(command=self.command_box)
        self.run_button = self.button("Run with the edit", self.run, starts=True, primary=True)
        self.patch_button = self.button("Save the patch", self.save_patch, when=self._patched)
        self._view = HtmlView()
        buttons = row(self.run_button, self.stop_button, self.patch_button)
        self.arrange([row(self.command_box), buttons], [self._view])

    def use(self, command: Command) -> None:
        """Run this program, in its folder and on its device."""
        self._given = command
        self.command_box.value = join_words(command.words)

    def run(self) -> Replacement:
        """Run the program as it is, and then with the edit."""
        return self.perform("Running the program", self._replace)

    def save_patch(self, path: StrPath | None = None) -> Path:
        """Write the edit that was run as a diff; by default to a new file in the working folder."""
        if (result := self._patched()) is None:
            raise IncompleteError("There is no patch yet. Edit the kernel, and run the program.")
        saved = result.save_patch(path or free_path(Path(f"{result.kernel}.patch")))
        self.say(saved_note(saved))
        return saved

    def inputs(self) -> _ProgramRun:
        if not (words := tuple(split_words(self.command_box.value))):
            raise IncompleteError("Type the command that starts the program of this kernel.")
        return _ProgramRun(*self.run_inputs(), self._given._replace(words=words))

    def status(self, value: Replacement | None) -> Status:
        if value is None:
            return "", "neutral"
        return value.after.outcome, "warning" if value.after.reason or value.remarks else "good"

    def render(
        self, inputs: _ProgramRun | None, outcome: Outcome[_ProgramRun, Replacement] | None
    ) -> None:
        if self.is_new("result", outcome):
            self._view.show(outcome.value if outcome else display.note(_INVITATION))

    def python(self, inputs: _ProgramRun) -> str:
        words, folder, device = inputs.command
        call = (
            f"oclnb.replace_kernel(edited, {list(words)!r}, device={device!r}, folder={folder!r})"
        )
        return self.cell(inputs.setup, f"print({call})", edited=inputs.setup.workload)

    def _replace(self, inputs: _ProgramRun, job: Job) -> Replacement:
        words, folder, device = inputs.command
        workload = inputs.setup.workload
        with self.pinning("program", inputs.setup.kernel):
            return replace_kernel(workload, words, device=device, folder=folder, stop=job.stopping)  # type: ignore[arg-type]

    def _patched(self) -> Replacement | None:
        result = self.fresh_value(self.read_inputs()[0])
        return result if result and result.patch else None
