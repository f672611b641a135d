"""Opens the debugger on a wrong answer: on the smallest input that fails, where it goes wrong."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from oclnb import display
from oclnb.debugging import Debugger, DebugStep, debug
from oclnb.emulator.checks import Culprit
from oclnb.opencl import BuildRequest, Runtime
from oclnb.workloads import InOut, KernelTimeoutError, KernelWorkload, Output

if TYPE_CHECKING:
    from oclnb.widgets import DebugPanel

_SEARCH_LIMIT_S = 10.0
_NO_FAULT = (
    "The debugger finds no wrong number here, and no race or stray access. So this is the "
    "smallest input, from its first line: watch what the work-items do, and which of them wait."
)
_SMALLEST = "This is the smallest input that goes wrong, so its numbers may not be the check's."
_ENDLESS = "On this input the kernel does not end. Step forward, and watch the loop's variables."


@dataclass(frozen=True)
class SmallInput:
    """A launch that is small enough to follow by hand. It keeps all that the starter promises.

    Attributes:
        args, global_size, expected, local_size, defines: as for a `KernelWorkload`.
    """

    args: Sequence[Any]
    global_size: int | Sequence[int]
    expected: Any
    local_size: int | Sequence[int] | None = None
    defines: Mapping[str, Any] = field(default_factory=dict)

    def workload(self, request: BuildRequest, kernel: str) -> KernelWorkload:
        """This launch of an answer."""
        return KernelWorkload(request, kernel=kernel, tolerance=1e-4, **vars(self))


def vector_output(right: np.ndarray) -> tuple[InOut, np.ndarray]:
    """The argument and the answer for `float4`s of which only x, y and z need be written."""
    start, expected = (np.insert(xyz, 3, 0, axis=1) for xyz in (right * np.nan, right))
    return InOut(start.astype(np.float32)), expected


def step_through(
    rt: Runtime,
    candidates: Callable[[], Iterable[KernelWorkload]],
    stop: threading.Event | None = None,
) -> DebugPanel:
    """A debugger at the fault of the first of the `candidates` that has one."""
    from oclnb.widgets import DebugPanel

    workload, remark = _first_that_fails(candidates(), stop)
    panel = DebugPanel(rt, workload)
    try:
        panel.run()
        if remark:
            panel.say(display.note(remark, "plain"))
        elif panel.debugger and (step := panel.debugger.run_to()):
            panel.show(step if step.culprit else _at_idle_item(panel.debugger, workload, step))
            panel.say(display.note(_SMALLEST, "muted"))
    except BaseException:
        panel.close()
        raise
    return panel


def _first_that_fails(
    candidates: Iterable[KernelWorkload], stop: threading.Event | None
) -> tuple[KernelWorkload, str]:
    """With a remark, if it has no fault that the debugger can stop at."""
    sound: list[KernelWorkload] = []
    for workload in candidates:
        try:
            if debug(workload, time_limit=_SEARCH_LIMIT_S, stop=stop).run_to():
                return workload, ""
        except KernelTimeoutError:
            if sound:  # It may only be too large for the virtual GPU.
                break
            return workload, _ENDLESS
        sound.append(workload)
    return sound[0], _NO_FAULT


def _at_idle_item(debugger: Debugger, workload: KernelWorkload, last: DebugStep) -> DebugStep:
    """Nobody writes the wrong element, so go to the start of the work-item whose share it is."""
    assert last.fault is not None
    grid, number = last.trace.grid, 0
    if last.fault.array and last.fault.offset and isinstance(workload.global_size, int):
        region = last.trace.arrays[last.fault.array].region
        output = workload.args[region.argument or 0]
        assert isinstance(output, Output)
        row = last.fault.offset // (output.dtype.itemsize * math.prod(output.shape[1:]))
        number = row // math.ceil(output.shape[0] / workload.global_size)
    group, item = divmod(number, last.trace.size)
    first = debugger.step(0, group)
    culprit = Culprit.of(grid, group * grid.group_span + item, first.place, "returns")
    fault = replace(last.fault, text=f"{last.fault.text} Step forward, and watch {culprit.who}.")
    return replace(first, fault=fault, culprit=culprit)
