"""What the tuning panels share: a workload that follows an editor, and work in the background."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import ipywidgets

from oclnb import display
from oclnb.errors import Error, InputError
from oclnb.opencl import BuildError, Runtime
from oclnb.opencl.programs import Message
from oclnb.profiling import MemoryReport
from oclnb.widgets.background import BackgroundJob
from oclnb.widgets.connected import RuntimeLike, RuntimePanel
from oclnb.widgets.core.controls import HtmlView, control
from oclnb.widgets.core.export import python_cell
from oclnb.widgets.kernel import KernelPanel
from oclnb.widgets.tuning.problems import name_problem, workload_lines
from oclnb.widgets.wording import in_panel
from oclnb.workers import collect_hints
from oclnb.workers.child import Stage
from oclnb.workers.worker import check_time_limit, watching_stages
from oclnb.workloads import StoppedError, Workload, WrongResultError
from oclnb.workloads.space import Variant
from oclnb.workloads.workload import WorkloadLike, as_workload, fingerprint

_STAGES: dict[Stage, str] = {
    "building": "building",
    "running": "first launch",
    "checking": "checking the result",
    "timing": "timing",
}


class OldProblem(Protocol):
    """A panel whose controls choose the workload of others, as in the workbench."""

    @property
    def fits(self) -> bool: ...

    def require_fit(self) -> None: ...

    def python_lines(self, **builds: Workload) -> list[str]: ...


class WorkloadPanel(RuntimePanel):
    """Its methods block and raise. Its buttons `start` them on a thread, so that Stop is heard."""

    def __init__(
        self,
        title: str,
        rt: RuntimeLike,
        workload: WorkloadLike,
        editor: KernelPanel | None,
        time_limit: float,
    ) -> None:
        check_time_limit(time_limit)
        self.editor = editor
        self.problem: OldProblem | None = None
        """Where the workload is chosen, if that is in another panel."""
        self.hints_from: Runtime | None = None
        self.clear_hints = False
        self.hints_subject = ""
        """What the runtimes' hints are about since the last action, such as "the last run"."""
        self.hints_began = 0.0
        self._hints_inputs: dict[str, object] = {}
        self._verdict: tuple[str, display.Tone] | None = None  # Of the last run, not of a check.
        self._last_error: Exception | None = None
        self._given = as_workload(workload)
        self._editor_runtime = editor.rt if editor else None
        self._occupied = threading.Lock()
        super().__init__(title, rt)
        self._job = self.own(BackgroundJob(self.showing_errors))
        self._stop = self._job.stopping
        self._aside = self.own(HtmlView())
        self.time_limit_box = control(ipywidgets.FloatText, "Time limit (s)", value=time_limit)
        self.stop_button = self.button("Stop", self.stop, while_busy=True)
        self.stop_button.disabled = True
        if editor is not None:
            editor.on_change(self._editor_changed)

    @property
    def workload(self) -> Workload:
        """The workload with the editor's current source, defines and options."""
        return self._given.with_request(self.editor.request) if self.editor else self._given

    @property
    def running(self) -> bool:
        """Whether one of the panel's actions is under way."""
        return self._occupied.locked() or self._job.running

    @property
    def hints_outdated(self) -> str:
        """What has changed since the hints were made; empty if nothing has."""
        return self._change_since(self._hints_inputs)

    def set_workload(self, workload: WorkloadLike) -> None:
        """Run `workload`, a `KernelWorkload` or a `Nonbonded`, from now on."""
        self._given = as_workload(workload)
        self._follow_workload()

    def start(self, action: Callable[[], object]) -> None:
        """Run one of the panel's methods in the background, and show what it raises."""
        if self.running:
            raise self._occupied_error()
        self._job.start(action)

    def wait(self) -> None:
        """Wait for what `start` or a button began, and raise what it raised."""
        self._job.wait()
        if self.error is not None:
            raise self.error

    def stop(self) -> None:
        """Ask the action that is under way to end."""
        if self.running:
            self._stop.set()

    def close(self) -> None:
        """Stop any action, and close the panel."""
        super().close()
        if editor := getattr(self, "editor", None):
            editor.off_change(self._editor_changed)
        self.editor = self.problem = None

    def _run_at_shift_enter(self, button: ipywidgets.Button) -> None:
        """Make Shift+Enter in the editor build there, and then press `button` here."""
        editor = self.editor
        if editor is None:
            return

        def build_and_run() -> None:
            editor.build()
            if self.editor is not None:  # This panel is still open.
                button.click()

        editor.on_run(build_and_run)

    def _starter(self, label: str, action: Callable[[], object], **look: Any) -> ipywidgets.Button:
        """A button that starts `action`. The second half of a double click does nothing."""
        return self.button(label, lambda: None if self.running else self.start(action), **look)

    @contextmanager
    def _working(self, activity: str) -> Iterator[Workload]:
        """One action at a time. Its results are stale if the kernel changed while it ran."""
        self._require_problem()
        if not self._occupied.acquire(blocking=False):
            raise self._occupied_error()
        try:
            self.clear_error()
            self._aside.clear()
            self._verdict = self._last_error = None
            self.stop_button.disabled = False
            with self._busy_in_stages(activity):
                self._remember_inputs()
                yield self.workload
        except (StoppedError, KeyboardInterrupt):
            self.set_status("stopped", "warning")
            raise
        except Exception as error:
            self._last_error = error
            self.set_status("wrong" if isinstance(error, WrongResultError) else "failed", "bad")
            raise
        finally:
            self._verdict = self._status
            self.stop_button.disabled = True
            self._stop.clear()
            self._occupied.release()

    @contextmanager
    def _busy_in_stages(self, activity: str) -> Iterator[None]:
        def announce(stage: Stage) -> None:
            self.stage(f"{activity}: {_STAGES[stage]}")

        with self.busy(activity), watching_stages(announce):
            yield

    @contextmanager
    def _checking_memory(self) -> Iterator[tuple[Workload, Callable[[MemoryReport], None]]]:
        """Gives the workload, and a function for its report. A clean one undoes no bad verdict."""
        self._judge_staleness()
        verdict, error = (None, None) if self.stale else (self._verdict, self._last_error)

        def conclude(report: MemoryReport) -> None:
            self._pin(report.messages)
            found = "no memory faults" if report.ok else "memory faults"
            text, tone = verdict or ("", "neutral")
            self.set_status(f"{text}; {found}" if text else found, tone if report.ok else "bad")
            if tone == "bad" and error is not None:
                self.show_error(error)

        try:
            with self._working("Oclgrind") as workload, self._pinning():
                yield workload, conclude
        finally:
            self._verdict, self._last_error = verdict, error

    def _begin_hints(self, subject: str) -> None:
        """The hints that arrive from now on are about `subject`, as the inputs are now."""
        for rt in (self.rt, self.hints_from):
            if rt is not None and self.clear_hints:
                rt.trace.clear()
                rt.hints.clear()
        self.hints_subject, self._hints_inputs = subject, dict(self._inputs_on_show)
        self.hints_began = time.monotonic()
        self.notify()

    def _keep_only_hints_of(self, subject: str, workload: Workload, variant: Variant) -> None:
        """After many builds have run, launch one again, so that its hints stand alone."""
        if self.clear_hints and not self._stop.is_set():
            self._begin_hints(subject)
            for rt in (self.rt, self.hints_from):
                if rt is not None:
                    self._repeat_on(rt, workload, variant)

    def _repeat_on(self, rt: Runtime, workload: Workload, variant: Variant | None = None) -> None:
        """For the sake of its hints. The results stand, even if `rt` will not take the kernel."""
        try:
            with self._busy_in_stages("Intel's dry run" if rt.dry_run else "Collecting hints"):
                limit = self.time_limit_box.value
                collect_hints(rt, workload, variant, time_limit=limit, stop=self._stop)
        except StoppedError:
            raise
        except Error as error:
            text = f"No hints from {rt.device.name}. {in_panel(str(error))}"
            self._aside.show(display.note(text, "warning"))

    @contextmanager
    def _pinning(self) -> Iterator[None]:
        """Replace what is pinned in the editor with the messages of a build that fails."""
        self._pin(())
        try:
            yield
        except BuildError as error:
            self._pin(error.messages)
            raise

    def _pin(self, messages: Sequence[Message]) -> None:
        if self.editor is not None and not self.stale:
            self.editor.pin(messages)

    def _require_problem(self) -> None:
        if self.problem is not None:
            self.problem.require_fit()

    def _inputs(self) -> dict[str, object]:
        if self.problem is not None and not self.problem.fits:
            raise InputError("there is nothing to run")
        workload = self.workload
        return {
            "device changed": self.rt.device.id,
            "kernel edited": (workload.request.source, dict(workload.request.overrides)),
            "settings changed": fingerprint(workload),
        }

    def _editor_changed(self, editor: KernelPanel) -> None:
        before, self._editor_runtime = self._editor_runtime, editor.rt
        if editor.rt is not before:
            self.set_runtime(editor.rt)
        self._follow_workload()
        self.notify()

    def _runtime_changed(self) -> None:
        if self.editor is not None:
            self.editor.set_runtime(self.rt)
        self._follow_workload()

    def _follow_workload(self) -> None:
        """Called when the workload, its kernel or the device may have changed."""
        self._judge_staleness()

    def _problem_in_words(self) -> str:
        if self.problem is not None and not self.problem.fits:
            return "The system that is chosen above cannot be run yet."
        return name_problem(self._given)

    def _cell(self, *lines: str, **builds: Workload) -> str:
        """A cell that makes each of `builds` under its name, and then runs `lines`."""
        if self.problem is not None:
            self.problem.require_fit()
            return python_cell(self.rt, *self.problem.python_lines(**builds), *lines)
        return python_cell(self.rt, *workload_lines(self._given, builds), *lines)

    def _occupied_error(self) -> InputError:
        return InputError("The panel is still at work. Wait for it, or press “Stop”.")
