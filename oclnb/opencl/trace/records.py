"""Turns live operations into plain records on one clock."""

from __future__ import annotations

from collections.abc import Sequence

import pyopencl as cl

from oclnb.hints.recording import OperationRecord
from oclnb.opencl.trace.operation import Operation


def records_of(operations: Sequence[Operation]) -> list[OperationRecord]:
    """Starts are in milliseconds on the host's `perf_counter`. Unfinished ones get no time."""
    spans = [operation.trusted_span() for operation in operations]
    # Each command was issued before the driver queued it, so the largest difference between
    # those two moments is the closest to the true offset between the clocks.
    offset_ns = max(
        (
            int(operation.issued * 1e9)
            - operation.event.get_profiling_info(cl.profiling_info.QUEUED)
            for operation, span in zip(operations, spans, strict=True)
            if span and operation.event is not None
        ),
        default=0,
    )
    return [
        OperationRecord(
            operation.kind,
            operation.name,
            operation.queue,
            operation.nbytes,
            (span[0] + offset_ns) * 1e-6 if span else operation.issued * 1e3,
            operation.ms_so_far() if span else operation.known_ms,
            operation.copies,
            operation.source,
            operation.hints,
            operation.spec,
        )
        for operation, span in zip(operations, spans, strict=True)
    ]
