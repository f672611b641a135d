"""Repeats traced operations on the dry-run device, with their sizes and alignments."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, replace
from typing import Any

import numpy as np
import pyopencl as cl

from oclnb.errors import Error, UnsupportedError
from oclnb.hints import Hint, Kind
from oclnb.hints.estimates import PAGE, MemorySpec, TransferSpec
from oclnb.opencl.memory.alignment import aligned_empty
from oclnb.opencl.memory.allocation import Scheduling
from oclnb.opencl.memory.buffers import Buffer
from oclnb.opencl.memory.images import Image
from oclnb.opencl.memory.svm import SharedArray
from oclnb.opencl.programs.arguments import layout
from oclnb.opencl.programs.signatures import Parameter
from oclnb.opencl.runtime import Runtime
from oclnb.opencl.trace.operation import Operation
from oclnb.opencl.trace.specs import LaunchSpec, LocalBytes, Opaque, Scalar, image_spec


def _memory_key(spec: MemorySpec | None) -> Hashable:
    """What the driver could tell apart: sizes, flags and alignment, but no address."""
    if spec is None:
        return None
    address = _alignment(spec.address) if spec.backing == "host" else 0
    return astuple(replace(spec, address=address, parent=None)), _memory_key(spec.parent)


def _alignment(address: int | None) -> int:
    """The smallest offset within a page that is aligned just as well as `address`."""
    offset = (address or 0) % PAGE
    return offset & -offset


def _array(shape: tuple[int, ...], dtype: Any, address: int | None) -> np.ndarray:
    """Aligned like `address`. Its last element is spare, so that no buffer gets padded."""
    flat = aligned_empty(math.prod(shape) + 1, dtype, offset=_alignment(address))
    return flat[:-1].reshape(shape)


class Player:
    """Makes the dry-run twin of each buffer and program once, and repeats operations on them."""

    def __init__(self, dry: Runtime) -> None:
        self._dry = dry
        self._memories: dict[Hashable, tuple[Any, Operation]] = {}
        self._programs: dict[Any, Any] = {}
        self._remarks: dict[tuple[Any, str], dict[Kind, Hint]] = {}

    def play(self, operation: Operation) -> Operation:
        spec = operation.spec
        if isinstance(spec, MemorySpec):
            return self._twin(spec)[1]
        mark = self._dry.trace.mark()
        if isinstance(spec, LaunchSpec):
            kernel = self._kernel(spec)
            if spec.arguments is None:
                arguments = map(self._stand_in, kernel.parameters)
            else:
                arguments = map(self._argument, spec.arguments)
            kernel(spec.global_size, spec.local_size, *arguments)
        elif spec.mode:
            self._map(spec)
        else:
            self._transfer(operation.kind, spec)
        self._dry.finish()
        return [op for op in self._dry.trace.since(mark) if op.kind == operation.kind][-1]

    def remarks_on(self, launch: LaunchSpec) -> Iterable[Hint]:
        """What the driver said when the kernel was created, such as that it spills."""
        return self._remarks.get((launch.request, launch.kernel), {}).values()

    def forget_memory(self) -> None:
        """Free the twins, which are as large as the buffers that they stand for."""
        self._memories.clear()

    def _twin(self, spec: MemorySpec) -> tuple[Any, Operation]:
        key = _memory_key(spec)
        if key not in self._memories:
            self._memories[key] = self._create(spec), self._dry.trace[-1]
        return self._memories[key]

    def _create(self, spec: MemorySpec) -> Any:
        dry, name = self._dry, spec.name
        if spec.parent is not None:
            return self._twin(spec.parent)[0].sub(spec.origin, spec.nbytes, name=name)
        if spec.type == "svm":
            return SharedArray(dry, name, spec.nbytes, np.uint8, fine_grained=spec.fine_grained)
        options: dict[str, Any] = {"access": spec.access}
        if keyword := {"copied": "data", "host": "host"}.get(spec.backing):
            address = spec.address if spec.backing == "host" else 0
            options[keyword] = _host_array(spec, spec.shape, spec.nbytes, address)
        if spec.type == "image":
            return Image(dry, name, spec.shape, spec.dtype, channels=spec.channels, **options)
        return Buffer(dry, name, spec.nbytes, pinned=spec.pinned, **options)

    def _kernel(self, launch: LaunchSpec) -> Any:
        request = launch.request

        def listen(hint: Hint) -> None:
            self._remarks.setdefault((request, hint.subject or ""), {})[hint.kind] = hint

        self._dry.trace.listeners.append(listen)
        try:
            return self._program(request).kernel(launch.kernel)
        finally:
            self._dry.trace.listeners.remove(listen)

    def _program(self, request: Any) -> Any:
        if request not in self._programs:
            try:
                self._programs[request] = request.build(self._dry)
            except Error as error:
                self._programs[request] = error
        if isinstance(outcome := self._programs[request], Error):
            raise outcome
        return outcome

    def _argument(self, argument: object) -> object:
        if isinstance(argument, MemorySpec):
            return self._twin(argument)[0]
        if isinstance(argument, Scalar):
            values = np.frombuffer(argument.data, argument.dtype)
            return values[0] if len(values) == 1 else values
        if isinstance(argument, LocalBytes):
            return cl.LocalMemory(argument.nbytes)
        if isinstance(argument, Opaque):
            raise UnsupportedError(f"a plain pyopencl {argument.type_name} cannot be replayed")
        return argument

    def _stand_in(self, parameter: Parameter) -> object:
        """Any argument that suits the parameter, since the dry run never reads it."""
        if parameter.space == "local":
            return cl.LocalMemory(16)
        if parameter.declared.endswith("sampler_t"):
            return cl.Sampler(
                self._dry.context, False, cl.addressing_mode.NONE, cl.filter_mode.NEAREST
            )
        if parameter.space == "object":
            axes = next((n for n in (1, 3) if f"image{n}d" in parameter.declared), 2)
            image = image_spec(MemorySpec("image", 0), (4,) * axes, 4)
            return self._twin(image)[0]
        if parameter.space != "value":
            return self._twin(MemorySpec("buffer", PAGE))[0]
        if parameter.builtin is None:
            return np.void(4)  # Intel's driver takes a struct of any size.
        width = layout(parameter.builtin)[1]
        return 0 if width == 1 else (0,) * width

    def _map(self, spec: TransferSpec) -> None:
        memory = self._twin(spec.memory)[0]
        part = (np.uint8, spec.nbytes) if isinstance(memory, Buffer) else ()
        with memory.mapped(*part, mode=spec.mode, **_offset(spec)):
            pass

    def _transfer(self, kind: str, spec: TransferSpec) -> None:
        memory = self._twin(spec.memory)[0]
        with self._other_end(memory, spec) as array:
            if spec.rectangle is not None:
                memory._move_rectangle(
                    kind, array, spec.rectangle, Scheduling(spec.blocking)
                ).wait()
            else:
                move = memory.download if kind == "read" else memory.upload
                move(array, blocking=spec.blocking, **_offset(spec)).wait()

    @contextmanager
    def _other_end(self, memory: Any, spec: TransferSpec) -> Iterator[np.ndarray]:
        """A host array like the one that the transfer had."""
        block = spec.rectangle
        start, size = (block.shift, block.host_extent) if block else (spec.offset, spec.nbytes)
        if spec.in_place and isinstance(memory, Buffer) and start >= 0:
            with memory.mapped(np.uint8) as whole:
                yield whole[start : start + size]
        elif spec.in_place and spec.region == spec.memory.shape != () and memory.host is not None:
            yield memory.host
        else:
            yield _host_array(spec.memory, spec.region, size, spec.page_offset)


def _offset(spec: TransferSpec) -> dict[str, int]:
    return {"offset": spec.offset} if spec.memory.type == "buffer" else {}


def _host_array(
    memory: MemorySpec, region: tuple[int, ...], nbytes: int, address: int | None
) -> np.ndarray:
    if memory.type != "image":
        return _array((nbytes,), np.uint8, address)
    pixel = (memory.channels,) if memory.channels > 1 else ()
    return _array((*region, *pixel), memory.dtype, address)
