"""Keeps the compilers one step ahead of the Run button."""

from __future__ import annotations

import functools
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
        self._builders: dict[Runtime, BackgroundBuilder] = {}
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
        if builder := self._builder_of(inputs.hints_from, inputs):
            builder.hurry()
        self.wait_for(inputs.setup.rt, inputs, job)

    def wait_for(self, rt: Runtime, inputs: RunInputs, job: Job) -> None:
        """Wait until `inputs` are built for `rt`, if that is what its builder is working on."""
        if builder := self._builder_of(rt, inputs):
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
            self._keep_builders(_runtimes(inputs))
            is_typed = earlier and inputs.setup.kernel.edits != earlier.setup.kernel.edits
            for rt, builder in self._builders.items():
                make = functools.partial(self._tool.workload_to_build, rt, inputs)
                builder.build(make, _TYPING_REST_S if is_typed else _CHOICE_REST_S)

    def _builder_of(self, rt: Runtime | None, inputs: RunInputs) -> BackgroundBuilder | None:
        with self._lock:
            return self._builders.get(rt) if rt and _are_alike(inputs, self._inputs) else None

    def _keep_builders(self, runtimes: Collection[Runtime]) -> None:
        for rt in self._builders.keys() - runtimes:
            self._builders.pop(rt).close()
        for rt in runtimes:
            if rt not in self._builders:
                self._builders[rt] = BackgroundBuilder(rt, lambda: self._tool.running)


def _runtimes(inputs: RunInputs) -> list[Runtime]:
    return [rt for rt in (inputs.setup.rt, inputs.hints_from) if rt is not None]


def _are_alike(one: RunInputs | None, other: RunInputs | None) -> bool:
    if one is None or other is None:
        return one is other
    return _runtimes(one) == _runtimes(other) and not one.changed_since(other)
