"""The workbench's tab that runs a captured kernel's program, with the edit in place of its own."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import ipywidgets

from oclnb import display
from oclnb.errors import Error
from oclnb.hints.diagnosis import Command
from oclnb.intercept import Replacement, replace_kernel
from oclnb.intercept.native.output import collecting_output
from oclnb.intercept.virtual.poses import POSES
from oclnb.opencl.hardware.devices import real_devices
from oclnb.opencl.programs.options import join_words, split_words
from oclnb.opencl.programs.sources import StrPath
from oclnb.storage import free_path
from oclnb.widgets.core.bench import Bench
from oclnb.widgets.core.card import Status
from oclnb.widgets.core.controls import HtmlView, control, row, text_box
from oclnb.widgets.core.job import Job
from oclnb.widgets.core.outcome import IncompleteError, Outcome
from oclnb.widgets.core.saving import saved_note
from oclnb.widgets.core.tool import RunInputs, WorkloadTool, given_kernel_workload
from oclnb.workers.worker import TIME_LIMIT_S

_INVITATION = "The program runs twice: as it is, and with your edit in place of its own kernel."
_MOST_NAMES = 6


@dataclass(frozen=True, eq=False)
class _ProgramRun(RunInputs):
    command: Command = field(metadata={"words": "command or device changed"})


class _TwoRuns(NamedTuple):
    result: Replacement | None  # None after an error, which the output may explain.
    printed: list[str]  # By each run.


class ProgramPanel(WorkloadTool[_ProgramRun, _TwoRuns]):
    """A file does not say which program it came from, so that is typed, or given by `use`."""

    def __init__(self, bench: Bench) -> None:
        super().__init__("Program", bench, None, None, TIME_LIMIT_S)
        self.add_class("oclnb-program")
        self.own(self.time_limit_box)  # Not on show: a program runs until it ends or is stopped.
        self._given = Command((), str(Path.cwd()))
        self.command_box = text_box("Command", placeholder="./blur photo.png")
        self.command_box.add_class("oclnb-code").layout.flex = "1 1 16em"
        workload = given_kernel_workload(bench.problem)
        captured_on = workload and workload.captured_on
        devices = [] if captured_on else [("The program's own choice", "")]
        devices += [(device.name, device.selector) for device in real_devices()]
        devices += [(pose.name, selector) for selector, pose in POSES.items()]
        self.device_choice = control(
            ipywidgets.Dropdown, "Runs on", options=devices, value=captured_on or "", width="22em"
        )
        self.track(command=self.command_box)
        self.watch(self.refresh, self.device_choice)
        self.run_button = self.button("Run with the edit", self.run, starts=True, primary=True)
        self.patch_button = self.button("Save the patch", self.save_patch, when=self._patched)
        self._view = HtmlView()
        buttons = row(self.run_button, self.stop_button, self.patch_button)
        self.arrange([row(self.command_box, self.device_choice), buttons], [self._view])

    def use(self, command: Command) -> None:
        """Run this program, in its folder and on its device."""
        self._given = command
        self.command_box.value = join_words(command.words)
        if (device := command.device) is not None:
            if device not in (selector for _, selector in self.device_choice.options):
                self.device_choice.options += ((device, device),)
            self.device_choice.value = device

    def run(self) -> Replacement:
        """Run the program as it is, and then with the edit."""
        result = self.perform("Running the program", self._replace).result
        assert result is not None
        return result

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
        command = self._given._replace(words=words, device=self.device_choice.value or None)
        return _ProgramRun(*self.run_inputs(), command)

    def status(self, value: _TwoRuns | None) -> Status:
        if value is None or (result := value.result) is None:
            return "", "neutral"
        return result.after.outcome, "warning" if result.after.reason or result.remarks else "good"

    def render(
        self, inputs: _ProgramRun | None, outcome: Outcome[_ProgramRun, _TwoRuns] | None
    ) -> None:
        if outcome is None:
            self._view.show(display.note(_INVITATION))
        elif self.is_new("result", outcome):
            result, printed = outcome.value or _TwoRuns(None, [])
            parts = [result._repr_html_(), display.note(_what_is_checked(result))] if result else []
            self._view.show(display.join(*parts, *_outputs(printed)))

    def python(self, inputs: _ProgramRun) -> str:
        words, folder, device = inputs.command
        call = (
            f"oclnb.replace_kernel(edited, {list(words)!r}, device={device!r}, folder={folder!r})"
        )
        return self.cell(inputs.setup, f"print({call})", edited=inputs.setup.workload)

    def _replace(self, inputs: _ProgramRun, job: Job) -> _TwoRuns:
        words, folder, device = inputs.command
        workload = inputs.setup.workload
        with self.pinning("program", inputs.setup.kernel), collecting_output() as printed:
            try:
                result = replace_kernel(
                    workload,  # type: ignore[arg-type]
                    words,
                    device=device,
                    folder=folder,
                    stop=job.stopping,
                )
            except Error:
                if any(printed):
                    self.publish(_TwoRuns(None, printed))
                raise
        return _TwoRuns(result, printed)

    def _patched(self) -> Replacement | None:
        report = self.fresh_value(self.read_inputs()[0])
        return report.result if report and report.result and report.result.patch else None


def _what_is_checked(result: Replacement) -> str:
    launched = (row.name for row in result.after.costs if row.kind == "launch")
    others = [name for name in dict.fromkeys(launched) if name != result.kernel]
    names = ", ".join(others[:_MOST_NAMES]) + (" and more" if others[_MOST_NAMES:] else "")
    rest = f"other kernels ({names}) and its own results" if others else "own results"
    return (
        f"Only {result.kernel} is checked, and only on its captured launch. "
        f"The program's {rest} are unchecked."
    )


def _outputs(printed: list[str]) -> list[display.Html]:
    """What the program printed as it is, and with the edit if it got as far as that run."""
    headings = ["Output without the edit", "Output with the edit"]
    if len(printed) == 2 and printed[0] == printed[1]:
        headings = ["Output, the same in both runs"]
    return [
        display.join(display.Html(f"<b>{heading}</b>"), display.code_block(text or "(none)"))
        for heading, text in zip(headings, printed, strict=False)
    ]
