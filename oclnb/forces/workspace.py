"""Buffers and values by name, handed to kernels by the names of their parameters."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from oclnb.errors import InputError
from oclnb.opencl import Runtime
from oclnb.opencl.memory.buffers import Buffer
from oclnb.opencl.programs import Kernel, Launch

# Work-items in a group, where a kernel leaves the choice to us. Fixed, because PoCL compiles a
# kernel anew for every size that it meets.
_GROUP = 64


class Workspace:
    """Buffers and values by name, which a kernel gets by the names of its parameters.

    An edited kernel may so drop, reorder or add parameters, as long as it keeps to these names.

    Args:
        rt: where buffers are made.
        values: the first entries.

    Example:
        space["stiffness"] = 100.0
        space.allocate("spring_energies", space["atoms"])
        launch = space.over_items(program.kernel("springs"), space["atoms"])
    """

    def __init__(self, rt: Runtime, **values: Any) -> None:
        self.rt = rt
        self._values = values
        # For each entry, the launches that have it, and as which argument.
        self._users: dict[str, list[tuple[weakref.ref[Launch], int]]] = {}
        self._parts: list[weakref.ref[Workspace]] = []

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def __setitem__(self, name: str, value: Any) -> None:
        """Launches that are already bound get the new value too."""
        last, self._values[name] = self._values.get(name), value
        # A trajectory sets a new box in a dozen launches for each frame, so that skips the checks.
        is_alike = type(value) is np.void and type(last) is np.void and value.dtype is last.dtype
        raw = value.tobytes() if is_alike and name in self._users else None
        for user, index in self._users.get(name, ()):
            if (launch := user()) and raw:
                launch._renew_struct(index, value, raw)
            elif launch:
                launch.set(index, value)
        for known in self._parts:
            if (part := known()) is not None:
                part[name] = value

    def extended(self, **values: Any) -> Workspace:
        """A workspace with these values as well. Dropping it frees only what it added."""
        return Workspace(self.rt, **{**self._values, **values})

    def part(self) -> Workspace:
        """A workspace with entries of its own, which gets every later change to this one."""
        part = self.extended()
        self._parts = [*(each for each in self._parts if each() is not None), weakref.ref(part)]
        return part

    def put(self, name: str, array: np.ndarray) -> Buffer:
        """Upload `array` to a new buffer, which becomes the entry `name`."""
        self[name] = buffer = self.rt.buffer(name, data=np.ascontiguousarray(array))
        return buffer

    def allocate(self, name: str, count: int, itemsize: int = 4, *, clear: bool = True) -> Buffer:
        """Make the entry `name` a buffer of `count` times `itemsize` bytes, zeros if `clear`."""
        buffer = self.rt.buffer(name, count * itemsize)
        if clear:
            buffer.fill(np.uint32(0))
        self[name] = buffer
        return buffer

    def over_items(self, kernel: Kernel, items: int, **own: Any) -> Launch:
        """A launch of `kernel` with at least `items` work-items. See `over_groups` for `own`."""
        return self.over_groups(kernel, -(-items // group_size(kernel)), **own)

    def over_groups(self, kernel: Kernel, groups: int, size: int = 0, **own: Any) -> Launch:
        """A launch of `kernel` with `groups` work-groups.

        Args:
            size: the work-items in a group; by default what the kernel requires, or 64.
            own: gives a parameter another value, or as text the name of another entry.
        """
        size = size or group_size(kernel)
        sources = {p.name: own.get(p.name, p.name) for p in kernel.parameters}
        entries = {name: entry for name, entry in sources.items() if isinstance(entry, str)}
        for name in entries.values():
            if name not in self._values:
                raise InputError(
                    f"{kernel.name} has a parameter `{name}`, for which there is no value. "
                    f"Parameters are matched by name, out of: {', '.join(sorted(self._values))}"
                )
        values = {**sources, **{name: self._values[entry] for name, entry in entries.items()}}
        launch = kernel.bind(max(groups, 1) * size, size, *values.values())
        for index, parameter in enumerate(sources):
            if entry := entries.get(parameter):
                alive = [user for user in self._users.get(entry, ()) if user[0]()]
                self._users[entry] = [*alive, (weakref.ref(launch), index)]
        return launch


# Entries that change from frame to frame: a workspace, a name, and the value in each frame.
Entries = list[tuple[Workspace, str, Any]]


def group_size(kernel: Kernel) -> int:
    required = kernel.info.required_size
    return required[0] if required else min(_GROUP, kernel.info.work_group_limit)
