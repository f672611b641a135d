"""Runs a virtual device's launches on the emulator, and adds up their modelled costs."""

from __future__ import annotations

import itertools
import math
import struct
import threading
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from oclnb.emulator import Allowance, Dispatch, Texture
from oclnb.errors import InputError
from oclnb.intercept.virtual.kernels import KernelObject, KernelObjects
from oclnb.intercept.virtual.poses import Pose, ulong
from oclnb.intercept.virtual.requests import LayerRequest, StatusError, numbers
from oclnb.opencl.hardware.limits import allows_uneven_groups
from oclnb.profiling.counters.profiler import profile_launches
from oclnb.workloads.images import as_pixels, sampler_bits
from oclnb.workloads.virtual_trial import VirtualLaunch

_CODE = cl.status_code
_MEMORY_SPACES = ("global", "constant", "image")


class MemoryFacts(NamedTuple):
    """`Memory` in virtual_launch.c."""

    root: int
    origin: int
    size: int
    width: int
    height: int
    depth: int
    order: int
    channel_type: int


@dataclass
class _Prepared:
    """A launch that is enqueued. Its objects are still handles, until their contents come."""

    launch: VirtualLaunch
    memories: list[int]
    samplers: dict[int, int] = field(default_factory=dict)


class Launcher:
    """Each public method answers the request of its name, in virtual_launch.c.

    Attributes:
        costs: of all launches of each kernel under the model, by name, if they are `costed`.
        finished, running: the number of launches so far, and the kernel of the present one.
        stop: ends the present launch.
    """

    def __init__(self, kernels: KernelObjects, pose: Pose, *, costed: bool) -> None:
        self._kernels, self._model, self._costed = kernels, pose.model, costed
        self._has_uneven_groups = pose.has_uneven_groups
        self._numbers = itertools.count()
        self._prepared: dict[int, _Prepared] = {}
        self._seen: Counter[Hashable] = Counter()
        self._latest_cost: dict[Hashable, float] = {}
        self.costs: dict[str, float] = defaultdict(float)
        self.finished, self.running = 0, ""
        self.stop = threading.Event()

    def prepare(self, request: LayerRequest) -> bytes:
        """Check the launch as a driver does, and reply with its `Plan`."""
        kernel, dimensions = self._kernels.at(request.words[0]), request.words[1]
        whole, group, offset = map(numbers, request.fields)
        if not 1 <= dimensions <= 3:
            raise StatusError(_CODE.INVALID_WORK_DIMENSION)
        parameters = kernel.signature.parameters
        if len(kernel.arguments) < len(parameters):
            raise StatusError(_CODE.INVALID_KERNEL_ARGS)
        args = [kernel.arguments[index] for index in range(len(parameters))]
        dispatch = Dispatch(kernel.program, kernel.name, whole, group or None, args, offset)
        if _has_work(dispatch):
            self._check_limits(kernel, dispatch)

        def handles(*spaces: str) -> list[Any]:
            pairs = zip(parameters, args, strict=True)
            return list(dict.fromkeys(arg for each, arg in pairs if each.space in spaces and arg))

        number, samplers, memories = (
            next(self._numbers),
            handles("sampler"),
            handles(*_MEMORY_SPACES),
        )
        self._prepared[number] = _Prepared(VirtualLaunch(dispatch, kernel.request), memories)
        return ulong(number, len(samplers), len(memories), *samplers, *memories)

    def sampler(self, request: LayerRequest) -> None:
        number, handle, *modes = request.words
        self._prepared[number].samplers[handle] = sampler_bits(*modes)

    def launch(self, request: LayerRequest) -> bytes:
        """The fields are the facts and the contents of each memory. Replies with what changed."""
        prepared = self._prepared.pop(request.words[0])
        facts = [MemoryFacts(*struct.unpack("6Q2I", field)) for field in request.fields[::2]]
        before = [np.frombuffer(field, np.uint8) for field in request.fields[1::2]]
        arrays = _as_on_the_device(facts, before)
        objects: dict[int, Any] = {0: None, **prepared.samplers}
        for handle, memory, array in zip(prepared.memories, facts, arrays, strict=True):
            objects[handle], image_format = array, (memory.order, memory.channel_type)
            if memory.width:
                pixels = as_pixels(array, (memory.height, memory.width), image_format)
                objects[handle] = Texture(pixels, *image_format)
        dispatch = prepared.launch.dispatch
        args = [objects[arg] if isinstance(arg, int) else arg for arg in dispatch.args]
        printed = self._run(replace(prepared.launch, dispatch=replace(dispatch, args=args)))
        return b"".join([*map(_change, facts, before, arrays), printed.encode(errors="replace")])

    def _check_limits(self, kernel: KernelObject, dispatch: Dispatch) -> None:
        try:
            grid, chip = dispatch.grid(self._model.lanes), self._model.chip
        except InputError:
            raise StatusError(_CODE.INVALID_WORK_GROUP_SIZE) from None
        sizes = zip(grid.global_size, grid.local_size, strict=True)
        uneven = any(whole % group for whole, group in sizes) and not (
            self._has_uneven_groups and allows_uneven_groups(kernel.request.options.flags("clang"))
        )
        if grid.group_items > chip.group_items or uneven:
            raise StatusError(_CODE.INVALID_WORK_GROUP_SIZE)
        if kernel.local_bytes > chip.group_bytes:
            raise StatusError(_CODE.OUT_OF_RESOURCES)

    def _run(self, launch: VirtualLaunch) -> str:
        dispatch = launch.dispatch
        if not _has_work(dispatch):
            return ""
        self.running = dispatch.kernel
        untouched = self._to_be_costed(launch)
        printed = dispatch.run(self._model.lanes, allowance=Allowance(stop=self.stop))
        if untouched:
            profile, _ = profile_launches([untouched], self._model, math.inf, self.stop)
            self._latest_cost[_kind_of(launch)] = profile.verdict.cost
        if self._costed:
            self.costs[dispatch.kernel] += self._latest_cost[_kind_of(launch)]
        self.finished, self.running = self.finished + 1, ""
        return printed

    def _to_be_costed(self, launch: VirtualLaunch) -> VirtualLaunch | None:
        """A copy of the 1st, 2nd, 4th, 8th... launch of a kind, which stands for those after it."""
        self._seen[_kind_of(launch)] += 1
        if not self._costed or self._seen[_kind_of(launch)].bit_count() > 1:
            return None
        return replace(launch, dispatch=launch.dispatch.copy())


def _has_work(dispatch: Dispatch) -> bool:
    return min(dispatch.global_size, default=0) > 0


def _kind_of(launch: VirtualLaunch) -> Hashable:
    dispatch = launch.dispatch
    sizes = tuple(dispatch.global_size), tuple(dispatch.local_size or ())
    return hash(launch.request), dispatch.kernel, sizes


def _as_on_the_device(
    facts: Sequence[MemoryFacts], contents: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Copies in which the parts of one buffer share their memory."""
    ends: Counter[int] = Counter()
    for each in facts:
        ends[each.root] = max(ends[each.root], each.origin + each.size)
    roots = {root: np.zeros(end, np.uint8) for root, end in ends.items()}
    views = [roots[each.root][each.origin : each.origin + each.size] for each in facts]
    for view, content in zip(views, contents, strict=True):
        view[:] = content
    return views


def _change(memory: MemoryFacts, before: np.ndarray, after: np.ndarray) -> bytes:
    """No more than it must, as another queue may be writing the rest of a buffer."""
    differs = before != after
    if not differs.any():
        return ulong(0, 0)
    start, end = int(differs.argmax()), len(differs) - int(differs[::-1].argmax())
    if memory.width:
        start, end = 0, memory.size
    return ulong(start, end - start) + after[start:end].tobytes()
