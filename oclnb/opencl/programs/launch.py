"""A kernel with its sizes and arguments, ready to be enqueued."""

from __future__ import annotations

import itertools
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyopencl as cl

from oclnb.errors import InputError
from oclnb.opencl.errors import from_pyopencl, translated
from oclnb.opencl.hardware.limits import check_launch
from oclnb.opencl.memory.alignment import address_of
from oclnb.opencl.memory.buffers import Buffer, Memory
from oclnb.opencl.programs.arguments import convert
from oclnb.opencl.programs.signatures import Parameter
from oclnb.opencl.trace.operation import Operation, WaitFor, events_of
from oclnb.opencl.trace.specs import LaunchSpec, size_is_required

if TYPE_CHECKING:
    from oclnb.opencl.programs.kernel import Kernel

Size = int | Sequence[int]


@dataclass
class _Staged:
    """A NumPy argument, and the buffer that stands for it on the device."""

    array: np.ndarray
    buffer: Buffer
    written: bool = False


class Launch:
    """A kernel with its sizes and arguments set. Call it to run it; see `Kernel.bind`.

    Args:
        kernel: the kernel.
        handle: the `pyopencl.Kernel` that holds the arguments.
        global_size: the number of work-items, as one number or one for each dimension.
        local_size: the same for one work-group, or None to let the driver choose.
        args: the kernel's arguments.
    """

    def __init__(
        self,
        kernel: Kernel,
        handle: cl.Kernel,
        global_size: Size,
        local_size: Size | None,
        args: Sequence[Any],
    ) -> None:
        if len(args) != len(kernel.parameters):
            raise InputError(
                f"{kernel.signature} takes {len(kernel.parameters)} arguments after the global "
                f"and local sizes, but {len(args)} were given"
            )
        self.kernel = kernel
        self.global_size = _size("global", global_size)
        self.local_size = None if local_size is None else _size("local", local_size)
        self._rt = kernel.program.rt
        self._handle = handle
        self._args: list[Any] = [None] * len(args)
        self._staged: dict[int, _Staged] = {}
        self._memories: dict[int, Memory] = {}
        self._spec: LaunchSpec | None = None
        for index, value in enumerate(args):
            self._set(index, value)
        self._check()

    def __call__(self, queue: cl.CommandQueue | None = None, wait_for: WaitFor = None) -> Operation:
        """Enqueue the kernel, and record that in the trace."""
        queue = queue or self._rt.queue
        events = events_of(wait_for)
        if self._spec is None:
            request, name = self.kernel.program.request, self.kernel.name
            self._spec = LaunchSpec.of(request, name, self.global_size, self.local_size, self._args)
            # Only a driver advises on a size that was given.
            if self._rt.diagnostics and size_is_required(self._handle, self._rt.device.cl):
                self._spec = self._spec._replace(size_is_required=True)
        if self._staged:
            self._refuse_overlaps()
            self._upload(queue, events)
        operation = self._rt.trace.record(
            "launch",
            self.kernel.name,
            lambda: self._enqueue(queue, events),
            queue=queue,
            spec=self._spec,
        )
        if self._staged:
            self._download(queue)
        return operation

    def enqueue(
        self, queue: cl.CommandQueue | None = None, after: list[cl.Event] | None = None
    ) -> cl.Event:
        """Enqueue the kernel and nothing else: no trace, no hints tied to it. For hot loops.

        Args:
            queue: the queue to use; by default the runtime's main one.
            after: events that must end first.
        """
        if self._staged:
            raise InputError(f"{self.kernel.name}: enqueue() moves no arrays, so bind buffers")
        try:
            return self._enqueue(queue or self._rt.queue, after)
        except cl.Error as error:
            raise from_pyopencl(error, f"for {self.kernel.name}") from None

    def set(self, index: int | str, value: Any) -> None:
        """Change one argument.

        Args:
            index: its position, counted from 0, or its name.
            value: anything that the kernel takes there.
        """
        parameters = self.kernel.parameters
        if isinstance(index, str):
            index = next((i for i, p in enumerate(parameters) if p.name == index), index)
        if isinstance(index, str) or not 0 <= index < len(parameters):
            raise InputError(f"{self.kernel.signature} has no argument {index!r}")
        self._set(index, value)
        if parameters[index].space == "local":
            self._check()

    def _renew_struct(self, index: int, value: np.void, raw: bytes) -> None:
        """`set` without its checks, for a struct of the type that this argument has already."""
        self._handle._set_arg_buf(index, raw)  # type: ignore[attr-defined]
        self._args[index], self._spec = value, None

    def release(self) -> None:
        """Free the buffers that were made for NumPy arguments."""
        for staged in self._arrays():
            staged.buffer.release()

    def _enqueue(self, queue: cl.CommandQueue, events: list[cl.Event] | None) -> cl.Event:
        for memory in self._memories.values():
            memory.cl  # noqa: B018 (raises after release, where the driver would crash)
        return cl.enqueue_nd_range_kernel(
            queue, self._handle, self.global_size, self.local_size, None, events
        )

    def _set(self, index: int, value: Any) -> None:
        parameter = self.kernel.parameters[index]
        value = convert(self.kernel.name, parameter, value)
        staged = self._stage(parameter, value) if isinstance(value, np.ndarray) else None
        value = staged.buffer if staged else value
        raw: Any = value.tobytes() if isinstance(value, np.generic) else value
        if isinstance(value, cl.MemoryObjectHolder) and value.context != self._rt.context:
            # One driver crashes on the handles of another.
            raise InputError(
                f"{self.kernel.name}: `{parameter}` was given memory of another context; "
                "make it on this Runtime's context"
            )
        if isinstance(value, Memory):
            if value.rt is not self._rt:
                raise InputError(
                    f"{self.kernel.name}: `{parameter}` was given {value.name!r}, "
                    "which belongs to another Runtime"
                )
            raw = value.cl
        try:
            if raw is None:  # pyopencl's set_arg refuses a null pointer.
                self._handle._set_arg_null(index)  # type: ignore[attr-defined]
            elif isinstance(raw, bytes):  # set_arg would first try other types, for 10 µs.
                self._handle._set_arg_buf(index, raw)  # type: ignore[attr-defined]
            else:
                self._handle.set_arg(index, raw)
        except cl.Error as error:
            raise from_pyopencl(error, f"for `{parameter}` of {self.kernel.name}") from None
        self._args[index], self._spec = value, None
        self._staged.pop(index, None)
        self._memories.pop(index, None)
        if staged:
            self._staged[index] = staged
        if isinstance(value, Memory):
            self._memories[index] = value

    def _stage(self, parameter: Parameter, array: np.ndarray) -> _Staged:
        """An array given twice gets one buffer, as do two writable views of the same elements."""
        read_only = parameter.const or parameter.space == "constant" or not array.flags.writeable
        for known in self._staged.values():
            both_written = known.written and not read_only
            if known.array is array or (both_written and _layout(known.array) == _layout(array)):
                known.written |= not read_only
                return known
        return _Staged(array, self._rt.buffer(parameter.name, array.nbytes), not read_only)

    def _refuse_overlaps(self) -> None:
        """Writing one array back must not undo what the kernel wrote through another argument."""
        written = {each.buffer: each.array for each in self._staged.values() if each.written}
        hosts = {
            memory: memory.host
            for index, memory in self._memories.items()
            if isinstance(memory, Buffer) and memory.host is not None
            if not self.kernel.parameters[index].const
        }
        for (one, array), (other, second) in itertools.combinations((written | hosts).items(), 2):
            if one in written and np.shares_memory(array, second):
                raise InputError(
                    f"{self.kernel.name}: the arrays of `{one.name}` and `{other.name}` overlap, "
                    "and the kernel may write both, so writing one back would undo the other. "
                    "Pass a copy, or declare the parameter that is only read as const"
                )

    def _arrays(self) -> list[_Staged]:
        return list({id(staged): staged for staged in self._staged.values()}.values())

    def _upload(self, queue: cl.CommandQueue, events: list[cl.Event] | None) -> None:
        for staged in self._arrays():
            staged.buffer.upload(np.ascontiguousarray(staged.array), queue=queue, wait_for=events)

    def _download(self, queue: cl.CommandQueue) -> None:
        """The dry run makes the transfer, for its hints, but its zeros never reach the array."""
        for staged in self._arrays():
            if staged.written:
                array = staged.array
                direct = array.flags.c_contiguous and not self._rt.dry_run
                target = array if direct else np.empty(array.shape, array.dtype)
                staged.buffer.download(target, queue=queue)
                if not direct and not self._rt.dry_run:
                    array[...] = target

    def _check(self) -> None:
        with translated(f"for {self.kernel.name}"):
            device, sizes = self._rt.device, (self.global_size, self.local_size)
            flags = self.kernel.program.request.options.flags(device.vendor)
            check_launch(device, self._handle, *sizes, flags)

    def __repr__(self) -> str:
        return f"<Launch of {self.kernel.name}, global {self.global_size}, local {self.local_size}>"


def _layout(array: np.ndarray) -> tuple[object, ...]:
    """Equal for two arrays that cover the same bytes in the same order."""
    order = None if array.flags.c_contiguous else (array.shape, array.strides)
    return address_of(array), array.nbytes, order


def _size(which: str, size: Any) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, size if isinstance(size, Sequence) else [size]))
    except TypeError:
        given = re.sub(r"\s+", " ", repr(size))[:60]
        raise InputError(
            f"the {which} size must be an integer or a tuple of them, not {given}; "
            "a launch starts kernel(global_size, local_size, ...)"
        ) from None
