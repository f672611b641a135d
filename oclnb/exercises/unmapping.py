"""Shows the use of a mapped array after its unmap, which most devices would let pass."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

import numpy as np

from oclnb.exercises.verdicts import Mistake
from oclnb.opencl import Buffer
from oclnb.opencl.trace.operation import Operation

_SPOILT = np.array([0x7FC0DEAD], np.uint32)  # A float32 NaN that no arithmetic makes by itself.


class UnmapWatch:
    """Lends a copy in place of each mapped array, and spoils that copy when its block ends."""

    def __init__(self) -> None:
        self._copies: list[np.ndarray] = []
        self._mapped: dict[Buffer, np.ndarray] = {}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Meanwhile, `Buffer.mapped` lends copies. This is only for a worker process."""
        really_mapped = Buffer.mapped

        @contextlib.contextmanager
        def mapped(buffer: Buffer, *args: Any, **options: Any) -> Iterator[np.ndarray]:
            with really_mapped(buffer, *args, **options) as real:
                before, lent = real.tobytes(), real.copy()
                view = lent.view()
                view.flags.writeable = real.flags.writeable
                try:
                    yield view
                finally:
                    if real.flags.writeable and lent.tobytes() != before:
                        real[...] = lent
                    raw = lent.reshape(-1).view(np.uint8)
                    raw[:] = np.resize(_SPOILT.view(np.uint8), raw.size)
                    view.flags.writeable = False
                    self._copies.append(lent)
                    if buffer.host is not None:
                        self._mapped[buffer] = buffer.host

        with mock.patch.object(Buffer, "mapped", mapped):
            yield

    def check(self, result: object, operations: Sequence[Operation]) -> None:
        """Raise `Mistake` if the result is, or was made from, an array that had been unmapped."""
        if not isinstance(result, np.ndarray) or result.dtype.kind != "f":
            return
        # A buffer's host array is the mapped one under another name, unless a read filled it since.
        was_read = any(each.kind == "read" for each in operations)
        gone = [*self._copies, *(() if was_read else self._mapped.values())]
        with np.errstate(all="ignore"):
            spoilt = (np.abs(result.astype(np.float32)).view(np.uint32) == _SPOILT[0]).any()
        if spoilt or any(np.may_share_memory(result, each) for each in gone):
            raise Mistake(
                "used after unmap",
                "The mapped array is used after its `with` block has ended. By then the memory "
                "is the device's again, and may hold anything or be gone. Copy what you need "
                "inside the block.",
            )
