"""A timeline in the Trace Event format, which Perfetto and Chrome read."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oclnb.storage import FileKind

if TYPE_CHECKING:
    from oclnb.hints.recording import OperationRecord, Recording

_CHROME_TRACE = FileKind("a Chrome trace", rb'\s*\{\s*"traceEvents"')


def save_chrome_trace(recording: Recording, path: str | os.PathLike[str]) -> Path:
    """The device is the process, each queue a thread, and each hint an instant."""
    queues = dict.fromkeys(operation.queue for operation in recording.operations)
    threads = {queue: number for number, queue in enumerate(queues, 1)}
    remark = " (order of calls only; it has no times)" if recording.dry_run else ""
    if recording.timer_fault:
        remark = f" (times of calls only, because {recording.timer_fault})"
    events = [_naming("process_name", 0, recording.label + remark)]
    events += [_naming("thread_name", thread, queue) for queue, thread in threads.items()]
    for operation in recording.operations:
        events += _events(operation, threads[operation.queue])
    document = {"traceEvents": events, "displayTimeUnit": "ms"}
    return _CHROME_TRACE.write(path, json.dumps(document).encode())


def _naming(what: str, thread: int, name: str) -> dict[str, Any]:
    return {"ph": "M", "pid": 1, "tid": thread, "name": what, "args": {"name": name}}


def _events(operation: OperationRecord, thread: int) -> Iterator[dict[str, Any]]:
    instant = {"ph": "i", "s": "t", "pid": 1, "tid": thread, "ts": operation.start_ms * 1000}
    if operation.kind != "message":
        facts = {"bytes": operation.nbytes, "copies": operation.copies, "by": operation.source}
        event = instant | {"name": f"{operation.kind} {operation.name}", "cat": operation.kind}
        if operation.ms is not None:
            del event["s"]
            event |= {"ph": "X", "dur": operation.ms * 1000}
        yield event | {"args": facts}
    for hint in operation.hints:
        told = {"kind": hint.kind.name, "level": hint.level, "text": hint.text}
        yield instant | {"name": f"{hint.source}: {hint.title}", "cat": "hint", "args": told}
