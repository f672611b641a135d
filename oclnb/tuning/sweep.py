"""Tries the variants of a kernel, and keeps each measurement as soon as it is made."""

from __future__ import annotations

import dataclasses
import hashlib
import os
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from concurrent import futures
from contextlib import closing
from pathlib import Path

import numpy as np

from oclnb.display import Html
from oclnb.errors import InputError, warn
from oclnb.opencl import DRY_RUN, DryRunError, Runtime, select_device
from oclnb.opencl.programs.preprocessor.defines import checked_defines
from oclnb.opencl.programs.preprocessor.discovery import discover
from oclnb.opencl.timing import check_samples
from oclnb.tuning.dispatch import MAX_SUBMITTED, Dispatcher, Task, local_workers
from oclnb.tuning.files import GrowingFile
from oclnb.tuning.results import SweepResult
from oclnb.tuning.search import GridSearch, GuidedSearch
from oclnb.workers.child import Target
from oclnb.workers.gate import GATE
from oclnb.workers.measurement import Measurement
from oclnb.workers.worker import TIME_LIMIT_S, check_time_limit
from oclnb.workloads.expressions import Restriction
from oclnb.workloads.kernel_workload import KernelWorkload
from oclnb.workloads.space import DEVICE, defines_of, key_of, list_variants, plain_value, read_axes
from oclnb.workloads.workload import (
    PickledWorkload,
    Workload,
    WorkloadLike,
    as_workload,
    fingerprint,
    snapshot,
    source_texts,
)

_POLL_S = 0.1
_WHATEVER_THE_DATA = ("build failed", "skipped")

Progress = Callable[[SweepResult], object]


class Sweep:
    """Finds the fastest variant of a kernel that gives the right answer.

    Args:
        workload: a `KernelWorkload` or a `Nonbonded`.
        space: the values to try for each define, and for "local_size" and "device".
        where: which variants to try: text such as "TILE * UNROLL <= 64", or a function of one.
        path: a JSON file that takes each variant once measured. If it exists, the sweep resumes.
        samples: timed launches for each variant, after the warm-up.
        time_limit: seconds allowed for one launch.

    Example:
        sweep = oclnb.Sweep(workload, {"TILE": [8, 16, 32]}, path="sweep.json")
        sweep.run(rt).best.variant
    """

    def __init__(
        self,
        workload: WorkloadLike,
        space: Mapping[str, Iterable[object]],
        *,
        where: Restriction | str | None = None,
        path: str | os.PathLike[str] | None = None,
        samples: int = 7,
        time_limit: float = TIME_LIMIT_S,
    ) -> None:
        check_samples(samples)
        check_time_limit(time_limit)
        axes = read_axes(space)
        self.workload = snapshot(as_workload(workload))
        self.variants = list_variants(axes, where)
        self.path = None if path is None else Path(path).expanduser().absolute()
        self.samples = samples
        self.time_limit = time_limit
        name = self.workload.request.title
        mark = fingerprint(self.workload, swept=axes)
        self.result = SweepResult(
            name, mark, axes, len(self.variants), (), _data_digest(self.workload)
        )
        """What has been measured so far. It outlasts an interrupt."""
        self._indices = {key_of(variant): index for index, variant in enumerate(self.variants)}
        self._file: GrowingFile | None = None
        self._doubted: set[Hashable] = set()  # Variants that were verified on other data.
        self._keeping = threading.Lock()
        self._running = threading.Lock()
        self._check_defines()
        if self.path is not None:
            self._resume(self.path)

    def run(
        self,
        rt: Runtime | str | None = None,
        *,
        budget: int | None = None,
        executor: futures.Executor | None = None,
        progress: Progress | None = None,
        stop: threading.Event | None = None,
    ) -> SweepResult:
        """Measure the variants that are still missing.

        Those that failed for a reason outside the kernel, or timed out under a lower limit than
        the present one, count as missing.

        Args:
            rt: the device, as a `Runtime` (which then gets the hints and transfers) or by name.
            budget: stop once this many are measured in all, and try the most promising first.
            executor: where to run them, such as a Dask client's `get_executor()`.
            progress: called with the result so far after each variant, never during timing.
            stop: set it, from `progress` or another thread, to return what is done so far.
        """
        if budget is not None and not (isinstance(budget, int) and budget > 0):
            fault = f"budget must be a positive number of variants, not {budget!r}"
            raise InputError(fault).about("budget")
        if not isinstance(executor, futures.Executor | None):
            raise InputError(
                f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}; "
                "for Dask, pass client.get_executor()"
            )
        if not self._running.acquire(blocking=False):
            raise InputError("this sweep is running already")
        try:
            total = min(budget or len(self.variants), len(self.variants))
            target = self._target(rt, local=executor is None)
            settled = (p for p in self.result.points if not p.deserves_retry(self.time_limit))
            self._start_from(settled)
            with closing(self._dispatcher(rt, target, executor, total)) as dispatcher:
                stop = stop or threading.Event()
                self._measure(dispatcher, total, progress, stop)
                self._confirm_best(dispatcher, stop)
        finally:
            self._running.release()
        return self.result

    def __repr__(self) -> str:
        return f"<Sweep of {self.result.name}: {self.result.summary()}>"

    def _repr_html_(self) -> Html:
        return self.result._repr_html_()

    def _dispatcher(
        self,
        rt: Runtime | str | None,
        target: Target,
        executor: futures.Executor | None,
        total: int,
    ) -> Dispatcher:
        pickled = PickledWorkload.of(self.workload.with_answer())
        task = Task(pickled, target, self.samples, self.time_limit)
        listening = rt if isinstance(rt, Runtime) else None
        if executor is None:
            width = local_workers(total - len(self.result.points))
        elif total < len(self.variants):  # A guided search learns only from what has come back.
            width = min(max(2, total // 5), MAX_SUBMITTED)
        else:
            width = min(total, MAX_SUBMITTED)
        return Dispatcher(task, listening, self._keep, width, executor)

    def _measure(
        self, dispatcher: Dispatcher, total: int, progress: Progress | None, stop: threading.Event
    ) -> None:
        search = GridSearch(total)
        if total < len(self.variants):
            search = GuidedSearch(self.result.axes, self.variants)
        for known in self.result.points:
            self._tell(search, known)
        wanted = total - len(self.result.points)
        while not stop.is_set() and (wanted > 0 or dispatcher.busy):
            while wanted > 0 and dispatcher.has_room and (index := search.ask()) is not None:
                dispatcher.submit(self.variants[index])
                wanted -= 1
            if point := dispatcher.collect(_POLL_S):
                self._tell(search, point)
                if progress is not None:
                    with GATE.shared():
                        progress(self.result)

    def _confirm_best(self, dispatcher: Dispatcher, stop: threading.Event) -> None:
        """Verify the fastest variants until one is known to be right on the present data."""
        for point in self.result.ranking:
            if key_of(point.variant) in self._doubted and not stop.is_set():
                dispatcher.submit(point.variant)
                while dispatcher.busy and not stop.is_set():
                    dispatcher.collect(_POLL_S)
            if stop.is_set() or point in self.result.points:
                return

    def _tell(self, search: GridSearch, point: Measurement) -> None:
        milliseconds = point.timing.median() if point.timing else None
        search.tell(self._indices[key_of(point.variant)], milliseconds)

    def _start_from(self, points: Iterable[Measurement]) -> None:
        self.result = dataclasses.replace(self.result, points=tuple(points))
        self._file = None if self.path is None else GrowingFile(self.path, self.result)

    def _keep(self, point: Measurement) -> None:
        with self._keeping:
            if (key := key_of(point.variant)) in self._doubted:
                self._doubted.remove(key)
                if point.ok:  # The earlier time stays, to rank with the others from then.
                    return
                self._start_from(p for p in self.result.points if key_of(p.variant) != key)
            self.result = dataclasses.replace(self.result, points=(*self.result.points, point))
            if self._file:
                self._file.append(self.result)

    def _target(self, rt: Runtime | str | None, *, local: bool) -> Target:
        """Devices are checked here, unless an executor may find others on other machines."""
        target = Target.of(rt) if isinstance(rt, Runtime) else Target(_selector(rt))
        wishes = self.result.axes.get(DEVICE, (target.device,))
        if any(str(wish).strip().lower().startswith(DRY_RUN) for wish in wishes):
            raise DryRunError("The dry-run device runs no kernel, so it has no times to sweep.")
        if not local:
            return target
        devices = [select_device(_selector(wish)) for wish in wishes]
        earlier = {point.device for point in self.result.points if point.device}
        if others := earlier - {device.name for device in devices}:
            raise InputError(
                f"this sweep began on {min(others)}, so it cannot go on with {devices[0].name}",
                self.path,
            )
        return dataclasses.replace(target, device=devices[0].selector)

    def _check_defines(self) -> None:
        """Refuse bad values now, and warn of a sweep that would time one build over and over."""
        axes = defines_of(self.result.axes)
        for name, values in axes.items():
            for value in values:
                checked_defines({name: value})
        found = discover(self.workload.request.with_defines(defines_of(self.variants[0])))
        given, tunable = self.workload.request.defines, self.workload.tunable()
        fixed = (given.keys() & found.defines.keys()) - tunable.keys()
        for name in axes:
            if name in fixed:
                raise InputError(f"{name} follows from the problem and the device: leave it out")
            if name in found.unused and name not in tunable:  # A term may use it.
                warn(f"{self.result.name} never uses {name}", stacklevel=3)
            elif name in found.overridden:
                raise InputError(
                    f"{self.result.name} sets {name} itself, so sweeping it would change "
                    f"nothing: remove its #undef"
                )

    def _resume(self, path: Path) -> None:
        if path.suffix.lower() == ".csv":
            raise InputError("a sweep resumes from JSON, and not from a table.", path).about(
                for_scripts="For a table, use result.save()."
            )
        if not path.exists():
            return
        saved, new = SweepResult.load(path), self.result
        if saved.fingerprint not in (new.fingerprint, new.fingerprint.partition("-")[0]):
            difference = "another kernel, or other defines, options or input"
        elif (
            saved.axes != new.axes
            or saved.size != new.size
            or not all(key_of(point.variant) in self._indices for point in saved.points)
        ):
            difference = "other parameters, values or restrictions"
        else:
            if saved.fingerprint != new.fingerprint:
                doubt = "is too old to tell its box, charges and types, so they are not compared"
                warn(f"{path} {doubt}", stacklevel=3)
            self.result = dataclasses.replace(new, points=saved.points)
            if saved.data_digest not in ("", new.data_digest):
                # Verdicts that the data may have decided no longer hold.
                kept = tuple(p for p in saved.points if p.status in _WHATEVER_THE_DATA or p.ok)
                self.result = dataclasses.replace(new, points=kept, data_digest="mixed")
                self._doubted = {key_of(point.variant) for point in kept if point.ok}
            return
        raise InputError(f"holds a sweep of {difference}. Delete it, or choose another file", path)


def _data_digest(workload: Workload) -> str:
    """Changes with a kernel's arrays and functions, which its fingerprint leaves out."""
    if not isinstance(workload, KernelWorkload):
        return ""
    expected = workload.expected
    parts = [*workload.args, *(expected if isinstance(expected, list | tuple) else [expected])]
    digest = hashlib.sha256()
    if workload.unedited:
        digest.update(ascii(source_texts(workload.unedited)).encode())
    for part in (*parts, workload.check, workload.global_size, workload.local_size):
        if code := getattr(part, "__code__", None):
            constants = [c for c in code.co_consts if isinstance(c, int | float | str)]
            digest.update(ascii((code.co_code, code.co_names, constants)).encode())
        elif not (array := np.asarray(getattr(part, "array", part))).dtype.hasobject:
            digest.update(array.tobytes())
    return digest.hexdigest()[:32]


def _selector(device: object) -> str | None:
    return None if device is None else str(plain_value(DEVICE, device))
