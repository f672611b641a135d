"""A device, its context and queues, and the record of what happened on them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakSet

import pyopencl as cl

from oclnb import display
from oclnb.errors import InputError
from oclnb.opencl.context import ALL_LEVELS, create_context, level_names
from oclnb.opencl.errors import DryRunError, translated
from oclnb.opencl.hardware.devices import DIAGNOSTICS_EXTENSION, Device
from oclnb.opencl.hardware.selection import DeviceLike, select_device
from oclnb.opencl.memory.buffers import Buffer
from oclnb.opencl.memory.images import Image
from oclnb.opencl.memory.svm import SharedArray
from oclnb.opencl.programs import BuildRequest, Launch, Program, build
from oclnb.opencl.programs.builder import build_request
from oclnb.opencl.trace.recorder import Trace

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from oclnb.hints import HintLog, SecondOpinion
    from oclnb.opencl.memory.alignment import Shape
    from oclnb.opencl.programs.sources import StrPath


class Runtime:
    """An OpenCL context that listens to its driver.

    Args:
        device: None (the best one that works), "gpu", "cpu", an id such as "0:1", part of a
            name, a `Device` or `pyopencl.Device`, or "intel-dry-run[:model]".
        diagnostics: ask for Intel's performance hints. A device without them still opens; see
            `silence_reason`. None means "if GMX_OCL_SHOW_DIAGNOSTICS is set".
        levels: the hints to ask for, out of "good", "bad" and "neutral".

    Example:
        with oclnb.Runtime("cpu") as rt:
            rt.buffer("x", data=np.zeros(256, np.float32))
            print(rt.hints)
    """

    def __init__(
        self,
        device: DeviceLike = None,
        diagnostics: bool | None = None,
        *,
        levels: str | Iterable[str] = ALL_LEVELS,
    ) -> None:
        if diagnostics not in (None, True, False):
            raise InputError(
                f"diagnostics is True or False, not {diagnostics!r}; levels= chooses among hints"
            )
        self.levels = level_names(levels)
        self.device: Device = select_device(device)
        wanted = diagnostics_by_default() if diagnostics is None else bool(diagnostics)
        self.diagnostics = wanted and self.device.supports_diagnostics
        """Whether the driver really sends hints."""
        self.make_launch: Callable[..., Launch] = Launch
        """What `Kernel.bind` makes its launches with. The profiler puts in its own."""
        self.before_close: WeakSet[Callable[[], object]] = WeakSet()
        """What `close` calls while the device can still be reached, if it is alive by then."""
        self._queues: dict[str, cl.CommandQueue] = {}
        self.trace = Trace(self)  # Drivers already talk while the context is being created.
        self._context: cl.Context | None = create_context(
            self.device, self.trace, self.levels if self.diagnostics else ()
        )
        self.new_queue("main")
        if not self.dry_run:
            self.trace.check_timer()

    @property
    def context(self) -> cl.Context:
        """The `pyopencl.Context`. Raises `InputError` once the runtime is closed."""
        if self._context is None:
            raise self._closed_error()
        return self._context

    @property
    def queue(self) -> cl.CommandQueue:
        """The main queue: in order, with profiling on."""
        try:
            return self._queues["main"]
        except KeyError:
            raise self._closed_error() from None

    @property
    def hints(self) -> HintLog:
        """What the driver has said so far, or oclnb's estimates where it is silent."""
        return self.trace.hints

    @property
    def dry_run(self) -> bool:
        """Whether the device is Intel's driver without a GPU, which runs no kernel."""
        return self.device.dry_run

    @property
    def closed(self) -> bool:
        """Whether `close` has been called."""
        return self._context is None

    @property
    def silence_reason(self) -> str | None:
        """Why the driver sends no hints, or None if it does."""
        if self.diagnostics:
            return None
        if self.device.supports_diagnostics:
            return "Intel diagnostics are off, so the driver sends no hints."
        return (
            f"This device's driver ({self.device.platform}) sends no hints: "
            f"it lacks {DIAGNOSTICS_EXTENSION}."
        )

    def new_queue(self, name: str, *, timed: bool = True) -> cl.CommandQueue:
        """Another in-order queue.

        Args:
            name: what the timeline calls it. The same name gives the same queue.
            timed: whether its events have times. If not, use it for `Launch.enqueue` only.
        """
        if name not in self._queues:
            properties: Any = cl.command_queue_properties.PROFILING_ENABLE if timed else 0
            with translated(f"for queue {name!r}"):
                queue = cl.CommandQueue(self.context, properties=properties)
            self._queues = {**self._queues, name: queue}  # Another thread may be going through it.
        return self._queues[name]

    def queue_name(self, queue: cl.CommandQueue) -> str:
        """The name given to `new_queue`, or "other" for a queue made with plain pyopencl.

        Args:
            queue: a queue of this runtime's context.
        """
        for name, known in self._queues.items():
            if known is queue or known == queue:
                return name
        return "other"

    def finish(self) -> None:
        """Wait until every queue is empty."""
        with translated():
            for queue in self._queues.values():
                queue.finish()

    def require_results(self, what: str = "results") -> None:
        """Raise `DryRunError` if this device runs no kernel.

        Args:
            what: what the caller needs, such as "energies", for the message.
        """
        if self.dry_run:
            raise DryRunError(
                f"The dry-run device runs no kernel, so it has no {what}: it only compiles, and "
                f"sends Intel's hints. For {what}, choose a real device."
            ).about(for_scripts="`Runtime()` opens the best one.")

    def buffer(self, name: str, nbytes: int | None = None, **options: Any) -> Buffer:
        """A named buffer whose transfers are traced.

        Args:
            name: what hints and the trace call it.
            nbytes: its size in bytes, unless `data` or `host` gives that.
            options: `data`, `host`, `pinned` and `access`, as for `Buffer`.
        """
        return Buffer(self, name, nbytes, **options)

    def image(self, name: str, shape: Shape, dtype: DTypeLike = "float32", **options: Any) -> Image:
        """A named image whose transfers are traced.

        Args:
            name: what hints and the trace call it.
            shape: in pixels and in NumPy's order, so (height, width).
            dtype: the type of one channel.
            options: `channels`, `data`, `host` and `access`, as for `Image`.
        """
        return Image(self, name, shape, dtype, **options)

    def svm(
        self, name: str, shape: Shape, dtype: DTypeLike = "float32", *, fine_grained: bool = False
    ) -> SharedArray:
        """A named, traced array in shared virtual memory.

        Args:
            name, shape, dtype, fine_grained: as for `SharedArray`.
        """
        return SharedArray(self, name, shape, dtype, fine_grained=fine_grained)

    def build(self, path: StrPath | None = None, **options: Any) -> Program:
        """Build a file or a source text. Raises `BuildError` with the compiler's log.

        Args:
            path: the main file, unless `source` is given.
            options: `source`, `defines`, `include_dirs`, `options`, `name` and `overrides`, as for
                `BuildRequest`.

        Example:
            program = rt.build("kernel.cl", defines={"TILE": 16})
        """
        return build(self, path, **options)

    def build_request(self, request: BuildRequest) -> Program:
        """Build what a request describes. `request.build(rt)` does the same.

        Args:
            request: the source, defines and options.
        """
        return build_request(self, request)

    def second_opinion(self, model: str = "integrated", **options: Any) -> SecondOpinion:
        """What Intel's driver says about the run so far, from a replay on the dry-run device.

        Args:
            model: "integrated", "discrete", or one of `DRY_RUN_MODELS`.
            options: `progress`, a function that is told how many steps are done and how many there
                are.
        """
        from oclnb.intercept.second_opinion import opinion_on  # It builds on this module.

        return opinion_on(self.trace, model, **options)

    def close(self) -> None:
        """Finish all work and let go of the context. Hints and the trace stay readable."""
        while self.before_close:
            self.before_close.pop()()
        for queue in self._queues.values():
            with suppress(cl.Error):  # A context that a kernel has broken must still close.
                queue.finish()
        self.trace.close()
        self._context, self._queues = None, {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _closed_error(self) -> InputError:
        return InputError(f"the Runtime on {self.device.name} is closed; open a new one")

    def __repr__(self) -> str:
        state = "closed" if self.closed else f"diagnostics {'on' if self.diagnostics else 'off'}"
        return f"<Runtime on {self.device.name}, {state}>"

    def _repr_html_(self) -> str:
        device = self.device
        rows = [
            ("Device", f"{device.name} ({device.id})"),
            ("Driver", f"{device.platform} {device.driver}"),
            ("Driver hints", self.silence_reason or ", ".join(self.levels)),
        ]
        return display.html_table((), rows, caption="Closed runtime" if self.closed else "Runtime")


def diagnostics_by_default() -> bool:
    """As in GROMACS, the variable counts when it is set, whatever its value."""
    return "GMX_OCL_SHOW_DIAGNOSTICS" in os.environ
