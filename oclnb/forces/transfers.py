"""Four ways to move an array between the host and the device."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike

from oclnb.errors import UnsupportedError
from oclnb.opencl import Operation, Runtime, aligned_empty
from oclnb.opencl.errors import translated

STRATEGIES = {
    "copy": "Write to and read from a buffer that the device owns",
    "map": "Map a buffer that the driver has put where the host can reach it",
    "aligned": "Map a buffer that lives in our own array, aligned to a page",
    "misaligned": "The same, with an array that starts 4 bytes off",
}


def check_strategy(strategy: str) -> None:
    if not isinstance(strategy, str) or strategy not in STRATEGIES:
        raise UnsupportedError(
            f"there is no transfer strategy {strategy!r}; choose from {', '.join(STRATEGIES)}"
        )


class Channel:
    """A buffer that starts out as zeros, with transfers by one strategy."""

    def __init__(
        self, rt: Runtime, name: str, shape: tuple[int, ...], dtype: DTypeLike, strategy: str
    ) -> None:
        check_strategy(strategy)
        self.shape, self._dtype = shape, np.dtype(dtype)
        nbytes = math.prod(shape) * self._dtype.itemsize
        self._staging = staging_array(rt, shape, dtype) if strategy == "copy" else None
        self._upload: Operation | None = None
        if strategy in ("copy", "map"):
            self.buffer = rt.buffer(name, nbytes, pinned=strategy == "map")
        else:
            host = aligned_empty(shape, dtype, offset=4 if strategy == "misaligned" else 0)
            self.buffer = rt.buffer(name, host=host)
        self.buffer.fill(np.uint32(0))

    @contextmanager
    def sending(self, *, blocking: bool = True) -> Iterator[np.ndarray]:
        """An array for the `with` block to fill, which then becomes the contents.

        Args:
            blocking: whether to wait for a copy. The main queue's next command does in any case.
        """
        if self._staging is None:
            with self.buffer.mapped(self._dtype, self.shape, "w") as mapped:
                yield mapped
        else:
            if self._upload is not None:
                self._upload.wait()
            yield self._staging
            self._upload = self.buffer.upload(self._staging, blocking=blocking)

    def send(self, array: np.ndarray) -> None:
        with self.sending() as target:
            target[...] = array

    @contextmanager
    def received(self) -> Iterator[np.ndarray]:
        """The contents as an array that is valid inside the `with` block only."""
        if self._staging is None:
            with self.buffer.mapped(self._dtype, self.shape, "r") as mapped:
                yield mapped
        else:
            self.buffer.download(self._staging)
            yield self._staging

    def receive(self, dtype: DTypeLike) -> np.ndarray:
        """The contents as a new array of `dtype`."""
        with self.received() as contents:
            return contents.astype(dtype)


def staging_array(rt: Runtime, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Host memory to copy through. For a card with its own memory it is pinned, for DMA."""
    if rt.device.unified_memory or rt.dry_run:
        return aligned_empty(shape, dtype)
    with translated("for pinned host memory"):
        nbytes = math.prod(shape) * np.dtype(dtype).itemsize
        pinned = cl.Buffer(rt.context, cl.mem_flags.ALLOC_HOST_PTR, nbytes)
        flags: Any = cl.map_flags.READ | cl.map_flags.WRITE
        return cl.enqueue_map_buffer(rt.queue, pinned, flags, 0, shape, np.dtype(dtype))[0]
