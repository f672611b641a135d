"""What the tuning panels share: a workload that follows an editor, and work in the background."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ipywidgets

from oclnb.errors import InputError
from oclnb.opencl import BuildError
from oclnb.opencl.programs import Message
from oclnb.opencl.programs.export import build_call
from oclnb.widgets.background import BackgroundJob
from oclnb.widgets.connected import RuntimeLike, RuntimePanel, runtime_of
from oclnb.widgets.controls import control
from oclnb.widgets.export import python_cell
from oclnb.widgets.kernel import KernelPanel
from oclnb.workers.worker import check_time_limit
from oclnb.workloads import StoppedError, Workload
from oclnb.workloads.nonbonded_workload import WorkloadLike, as_workload
from oclnb.workloads.workload import fingerprint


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
        runtime_of(rt)
        check_time_limit(time_limit)
        self.editor = editor
        self._given = as_workload(workload)
        self._occupied = threading.Lock()
        super().__init__(title, rt)
        self._job = self.own(BackgroundJob(self.showing_errors))
        self._stop = self._job.stopping
        self.time_limit_box = control(
            ipywidgets.FloatText, "Time limit (s)", value=time_limit, width="12em"
        )
        self.stop_button = self.button("Stop", self.stop, while_busy=True)
        self.stop_button.disabled = True
        if editor is not None:
            editor.on_change(lambda editor: self._follow_editor())

    @property
    def workload(self) -> Workload:
        """The workload with the editor's current source, defines and options."""
        return self._given.with_request(self.editor.request) if self.editor else self._given

    @property
    def running(self) -> bool:
        """Whether one of the panel's actions is under way."""
        return self._occupied.locked() or self._job.running

    def set_workload(self, workload: WorkloadLike) -> None:
        """Run `workload`, a `KernelWorkload` or a `Nonbonded`, from now on."""
        self._given = as_workload(workload)
        self._judge_staleness()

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
        self.editor = None

    def _starter(self, label: str, action: Callable[[], object], **look: Any) -> ipywidgets.Button:
        """A button that starts `action`. The second half of a double click does nothing."""
        return self.button(label, lambda: None if self.running else self.start(action), **look)

    @contextmanager
    def _working(self, activity: str) -> Iterator[Workload]:
        """One action at a time. Its results are stale if the kernel changed while it ran."""
        if not self._occupied.acquire(blocking=False):
            raise self._occupied_error()
        try:
            self.clear_error()
            self.stop_button.disabled = False
            with self.busy(activity):
                self._remember_inputs()
                yield self.workload
        except (StoppedError, KeyboardInterrupt):
            self.set_status("stopped", "warning")
            raise
        except Exception:
            self.set_status("failed", "bad")
            raise
        finally:
            self.stop_button.disabled = True
            self._stop.clear()
            self._occupied.release()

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

    def _inputs(self) -> dict[str, object]:
        return {"device changed": self.rt.device.id, "settings changed": fingerprint(self.workload)}

    def _follow_editor(self) -> None:
        if self.editor is not None:
            self.set_runtime(self.editor.rt)
            self._judge_staleness()

    def _cell(self, *lines: str, **builds: Workload) -> str:
        """Arrays and functions cannot be written out, so the cell starts from `workload`."""
        opening = ["# `workload` is the one that the panel was given."]
        for name, build in builds.items():
            if build.request.is_like(self._given.request):
                opening.append(f"{name} = workload")
            else:
                opening.append(
                    f"request = {build_call(build.request, 'oclnb.opencl.BuildRequest')}"
                )
                opening.append(
                    f"{name} = oclnb.workloads.as_workload(workload).with_request(request)"
                )
        return python_cell(self.rt, *opening, *lines)

    def _occupied_error(self) -> InputError:
        return InputError("the panel is still at work: wait for it, or stop it")
