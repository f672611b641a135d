"""One launch on the virtual GPU, as plain data."""

from __future__ import annotations

import copy
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oclnb import display
from oclnb.emulator.batch import Allowance, Batch, BoundKernel
from oclnb.emulator.grid import NDRange, usual_local_size
from oclnb.emulator.ir.types import IrType
from oclnb.emulator.lanes import Integers, Value
from oclnb.emulator.library.images import Texture
from oclnb.emulator.library.printing import Printout
from oclnb.emulator.memory import Region
from oclnb.emulator.observer import LaunchObserver
from oclnb.emulator.program import KernelParameter, VirtualProgram
from oclnb.emulator.translating.kernel import VirtualKernel
from oclnb.errors import InputError, UnsupportedError

MAX_GROUP_BYTES = 1 << 29
"""Of one work-group's registers, private memory and local memory."""
_BATCH_BYTES = 1 << 28
_BATCH_LANES = 1 << 15  # Enough to hide the cost of a NumPy call, and few enough for the caches.
_REGISTER_BYTES = 16  # A value, and what other lanes have or last read.


@dataclass(frozen=True)
class LocalSpace:
    """A `__local` argument."""

    nbytes: int


@dataclass(frozen=True, eq=False)
class Dispatch:
    """A kernel with its sizes and arguments. It can be pickled.

    Attributes:
        program, kernel: the program, and the kernel's name.
        global_size, local_size: in each dimension. Without a local size, the kernel's required
            one is taken, or else one that a driver might choose.
        args: for a pointer, a contiguous array, which the kernel changes in place, or None; for a
            value, its bytes or a NumPy scalar; a `LocalSpace`; a `Texture`; or for a sampler the
            sum of its `CLK_` constants.
        offset: of the global ids.
    """

    program: VirtualProgram
    kernel: str
    global_size: Sequence[int]
    local_size: Sequence[int] | None
    args: Sequence[Any]
    offset: Sequence[int] | None = None

    def grid(self, width: int) -> NDRange:
        """The sizes, for warps of `width` lanes. Raises `InputError` if they make no launch."""
        required = self.program.signature(self.kernel).required_size
        whole = _size("global", self.global_size)
        if self.local_size is not None:
            group = _size("local", self.local_size)
        else:
            group = required[: len(whole)] if required else usual_local_size(whole)
        if len(group) != len(whole):
            raise InputError(f"the global size {whole} and the local size {group} differ in length")
        if required and (*group, 1, 1)[:3] != required:
            raise InputError(f"{self.kernel} requires the local size {required}, not {group}")
        return NDRange(whole, group, tuple(self.offset or (0,) * len(whole)), width)

    def copy(self) -> Dispatch:
        """The same launch on arrays of its own, as they are now."""
        return replace(self, args=copy.deepcopy(self.args))

    def run(
        self,
        width: int = 32,
        *,
        optimise: bool = True,
        observer: LaunchObserver | None = None,
        groups: Sequence[int] | Integers | None = None,
        together: bool = False,
        allowance: Allowance | None = None,
    ) -> str:
        """Run it, and return what it printed.

        Args:
            width: the lanes of a warp.
            optimise: see `VirtualProgram.kernel`.
            observer: is told what happens.
            groups: the numbers of the work-groups to run; by default all.
            together: run all warps of a group in step. Otherwise they take turns between
                barriers, so that a missing barrier shows in the result.
            allowance: limits the time.

        Raises:
            UnsupportedError: the kernel needs something that cannot be emulated. Nothing has run.
            KernelFaultError, OutOfTimeError, HaltedError: it ended early.
        """
        kernel, grid = self.program.kernel(self.kernel, optimise=optimise), self.grid(width)
        binder = _Binder(kernel, self.program.signature(self.kernel).parameters, self.args)
        bound = BoundKernel(
            *(kernel, grid, binder.regions, binder.values, binder.textures, Printout()),
            *(observer or LaunchObserver(), allowance or Allowance()),
        )
        in_turn = kernel.shares_memory and not together
        size = _groups_in_a_batch(bound, width if in_turn else grid.group_span)
        chosen = range(grid.groups) if groups is None else groups
        with np.errstate(all="ignore"):
            for start in range(0, len(chosen), size):
                some = np.array(chosen[start : start + size], np.int64)
                Batch(bound, some, in_turn=in_turn).run()
        return bound.printout.text


class _Binder:
    """Turns the arguments into regions of memory, and the scalars that the code starts with."""

    def __init__(
        self, kernel: VirtualKernel, parameters: Sequence[KernelParameter], args: Sequence[Any]
    ) -> None:
        if len(args) != len(parameters):
            raise InputError(f"{kernel.name} takes {len(parameters)} arguments, not {len(args)}")
        self._kernel, self._args = kernel, args
        self.regions = list(kernel.variables)
        self.textures: list[Texture] = []
        self.values: list[Sequence[Value]] = []
        for index, parameter in enumerate(parameters):
            self.values.append(self._bind(index, parameter, args[index]))

    def _bind(self, index: int, parameter: KernelParameter, arg: Any) -> Sequence[Value]:
        space = parameter.space
        if space in ("global", "constant") and arg is None:
            return [np.int64(0)]
        if space in ("global", "constant") and isinstance(arg, np.ndarray):
            for earlier in self.regions:
                shared = earlier.argument is not None and self._args[earlier.argument] is arg
                if shared and earlier.space == space:
                    return [np.int64(earlier.start)]
            if arg.flags.c_contiguous:
                return self._region(index, parameter, space, arg.reshape(-1).view(np.uint8))
        if space == "local" and isinstance(arg, LocalSpace):
            return self._region(index, parameter, space, np.zeros(0, np.uint8), arg.nbytes)
        if space == "image" and isinstance(arg, Texture):
            self.textures.append(arg)
            return [np.int64(len(self.textures) - 1)]
        if space == "sampler" and isinstance(arg, int | np.integer):
            return [np.int64(arg)]
        if space == "value" and isinstance(arg, bytes | np.generic):
            raw = np.frombuffer(arg.tobytes() if isinstance(arg, np.generic) else arg, np.uint8)
            if len(raw) == parameter.nbytes:
                return self._value(index, parameter, raw, self._kernel.parameter_types[index])
        wanted = {
            "value": f"a value of {parameter.nbytes} bytes",
            "local": "a size of local memory",
            "image": "an image",
            "sampler": "a sampler",
        }.get(space, "a contiguous array")
        raise InputError(
            f"{self._kernel.name}: `{parameter.declared} {parameter.name}` needs {wanted}, not "
            f"{display.shorten(repr(arg), 60)}"
        )

    def _value(
        self, index: int, parameter: KernelParameter, raw: Value, kind: IrType
    ) -> Sequence[Value]:
        if kind.kind != "struct":
            return [raw[at : at + leaf.size].view(leaf.dtype)[0] for leaf, at in kind.leaves]
        if " readonly " in self._kernel.function.parameters[index]:
            return self._region(index, parameter, "private", raw)
        return self._region(index, parameter, "private", raw, len(raw))

    def _region(
        self, index: int, parameter: KernelParameter, space: str, data: Value, each: int = 0
    ) -> Sequence[Value]:
        """`each` is the size of an array of which every group or work-item has its own."""
        value = self._kernel.function.parameters[index].split()[-1]
        names = len(self.regions) + 1, parameter.name, value, space
        self.regions.append(Region(*names, each or len(data), data, each + -each % 8, index))
        return [np.int64(self.regions[-1].start)]


def _groups_in_a_batch(bound: BoundKernel, lanes_in_a_turn: int) -> int:
    strides = {"local": 0, "private": 0}
    for region in bound.regions:
        strides[region.space] = strides.get(region.space, 0) + region.stride
    for_an_item = strides["private"] + _REGISTER_BYTES * (bound.kernel.most_values + 8)
    needed = strides["local"] + bound.grid.group_span * for_an_item
    if needed > MAX_GROUP_BYTES:
        raise UnsupportedError(
            f"a work-group of {bound.kernel.name} needs {display.format_bytes(needed)} for its "
            f"variables, and the virtual GPU allows {display.format_bytes(MAX_GROUP_BYTES)}"
        )
    lanes = min(lanes_in_a_turn, bound.grid.group_items)
    return max(min(_BATCH_LANES // lanes, _BATCH_BYTES // needed), 1)


def _size(which: str, size: Sequence[int]) -> tuple[int, ...]:
    try:
        sizes = tuple(map(operator.index, size))
    except TypeError:
        sizes = ()
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1:
        raise InputError(f"the {which} size must be 1 to 3 positive integers, not {size!r:.60}")
    return sizes
