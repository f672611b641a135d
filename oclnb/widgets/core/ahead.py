"""Keeps the compilers one step ahead of the Run button."""

from __future__ import annotations

import os
import threading
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from oclnb.errors import InputError
from oclnb.opencl import Runtime
from oclnb.opencl.programs.compilation.cache import BuildCache
from oclnb.widgets.core.job import Job
from oclnb.workers.ahead import BackgroundBuilder

if TYPE_CHECKING:
    from oclnb.widgets.core.tool import RunInputs, WorkloadTool

_TYPING_REST_S = 0.2  # The editor sends typing every 0.15 s.
_CHOICE_REST_S = 0.03


class BuildsAhead:
    """Once started, builds what a tool would run whenever that has changed and come to rest.

    The device and the runtime that gives hints have builders of their own, which work side by side.
    """

    def __init__(self, tool: WorkloadTool[Any, Any]) -> None:
        self._tool = tool
        self._builders: dict[tuple[Runtime, int], BackgroundBuilder] = {}
        self._inputs: RunInputs | None = None
        self._lock = threading.RLock()
        self._is_on = False

    def start(self) -> None:
        """Builds reach a run through the cache, so there are none while that is switched off."""
        try:
            self._is_on = os.environ.get("OCLNB_BUILD_AHEAD") != "0" and BuildCache().enabled
        except InputError:  # The first run reports the variable at fault.
            return
        if self._is_on:
            self._tool.bench.observe(self._follow, "revision")
            self._follow()

    def before_run(self, inputs: RunInputs, job: Job) -> None:
        """Start the builds for the hints at once, and wait for any that the device has begun."""
        self._follow()
        for builder in self._builders_of(inputs.hints_from, inputs):
            builder.hurry()
        self.wait_for(inputs.setup.rt, inputs, job)

    def wait_for(self, rt: Runtime, inputs: RunInputs, job: Job) -> None:
        """Wait until `inputs` are built for `rt`, if that is what its builders are working on."""
        for builder in self._builders_of(rt, inputs):
            job.note_worker_stage("building")
            builder.wait(job.check)

    def cancel(self) -> None:
        """Give up the builds that are under way. The next change starts new ones."""
        for builder in list(self._builders.values()):
            builder.cancel()

    def join(self) -> None:
        """Wait until the builders have nothing left to do."""
        for builder in list(self._builders.values()):
            builder.join()

    def close(self) -> None:
        with self._lock:
            if self._is_on:
                self._is_on = False
                self._tool.bench.unobserve(self._follow, "revision")
            self._keep_builders(())

    def _follow(self, change: object = None) -> None:
        with self._lock:
            if not self._is_on:
                return
            inputs, earlier = self._tool.read_inputs()[0], self._inputs
            if _are_alike(inputs, earlier):
                return
            self._inputs = inputs
            if inputs is None:
                return self.cancel()
            wanted = {
                (rt, number): make
                for rt in _runtimes(inputs)
                for number, make in enumerate(self._tool.builds_for(rt, inputs))
            }
            self._keep_builders(wanted)
            is_typed = earlier and inputs.setup.kernel.edits != earlier.setup.kernel.edits
            for key, make in wanted.items():
                self._builders[key].build(make, _TYPING_REST_S if is_typed else _CHOICE_REST_S)

    def _builders_of(self, rt: Runtime | None, inputs: RunInputs) -> list[BackgroundBuilder]:
        with self._lock:
            found = [builder for key, builder in self._builders.items() if key[0] is rt]
            return found if _are_alike(inputs, self._inputs) else []

    def _keep_builders(self, keys: Collection[tuple[Runtime, int]]) -> None:
        for key in self._builders.keys() - keys:
            self._builders.pop(key).close()
        for key in keys:
            if key not in self._builders:
                self._builders[key] = BackgroundBuilder(key[0], lambda: self._tool.running)


def _runtimes(inputs: RunInputs) -> list[Runtime]:
    return [rt for rt in (inputs.setup.rt, inputs.hints_from) if rt is not None]


def _are_alike(one: RunInputs | None, other: RunInputs | None) -> bool:
    if one is None or other is None:
        return one is other
    return _runtimes(one) == _runtimes(other) and not one.changed_since(other)
