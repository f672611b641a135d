"""Adds up another program's operations in bounded memory, for scripts and native programs alike.

The latest operations are kept whole, for the timeline. Older ones are counted into sets of like
operations, and only one example of each set is judged. That happens at the very end, because a
native program's buffer gets its name from a launch that may come long after its first transfer.
"""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from oclnb.hints import Hint, HintLog, OperationRecord, Recording, Total, parse_hint
from oclnb.hints.estimates import CACHE_LINE, PAGE, MemorySpec, TransferSpec
from oclnb.hints.groups import OTHERS, Tally
from oclnb.hints.recording import Origin, build_recording
from oclnb.opencl.trace.operation import Operation
from oclnb.opencl.trace.recorder import COPYING_KINDS, MAX_OPERATIONS
from oclnb.opencl.trace.records import records_of
from oclnb.opencl.trace.specs import LaunchSpec

UNNAMED = "buffer"
MAX_SETS = 5_000
"""Past this, launches of one kernel count as alike whatever their sizes. Past twice this, new
names merge."""
_MAX_UNFINISHED = 100_000


def is_vague(name: str) -> bool:
    """Whether a name, such as the `buffer2` of a clearing kernel, may give way to a better one."""
    return name.rstrip("0123456789") == UNNAMED


@dataclass(kw_only=True, eq=False)
class OperationSet(Tally):
    """Operations that a driver could not tell apart.

    `memory` is what they are named after, if that name may still change. `told` holds the hints of
    a second opinion, which stand in for the example's own.
    """

    example: Operation
    memory: MemorySpec | None
    told: tuple[Hint, ...] | None = None


class Ledger:
    """Takes operations from any thread."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._latest: deque[tuple[Operation, MemorySpec | None]] = deque()
        self._sets: dict[Hashable, OperationSet] = {}
        self._unfinished: deque[tuple[Operation, OperationSet]] = deque(maxlen=_MAX_UNFINISHED)
        self._closed: list[tuple[Operation, OperationSet]] = []
        self._loose = HintLog()
        self._loose_times: deque[tuple[float, Hint]] = deque(maxlen=MAX_OPERATIONS)

    def add(self, operation: Operation, memory: MemorySpec | None = None) -> None:
        """With `memory`, the operation takes whatever name that has in the end."""
        with self._lock:
            self._latest.append((operation, memory))
            if len(self._latest) > MAX_OPERATIONS:
                self._count(*self._latest.popleft())

    def mark_failed(self, operation: Operation) -> None:
        """Set it apart from those that did their work, unless it has been counted already."""
        with self._lock:
            if any(each is operation for each, _ in reversed(self._latest)):
                operation.kind, operation.spec = f"failed {operation.kind}", None

    def add_hint(self, hint: Hint, at: float) -> None:
        """A hint that no operation caused, `at` seconds on their clock. Makes no OpenCL call."""
        self._loose.add(hint)
        self._loose_times.append((at, hint))

    def running(self) -> list[Operation]:
        """The latest operations that have not ended yet."""
        with self._lock:
            return [operation for operation, _ in self._latest if not operation.done]

    def close(self) -> list[OperationSet]:
        """Count the rest, and return all the sets."""
        with self._lock:
            self._closed = [(entry[0], self._count(*entry)) for entry in self._latest]
            self._latest.clear()
            while self._unfinished:
                _add_time(*self._unfinished.popleft())
            for alike in self._sets.values():
                if alike.memory is not None:
                    alike.example.name = alike.memory.name
            return list(self._sets.values())

    def recording(
        self, origin: Origin, places: Mapping[str, str | None] | None = None
    ) -> Recording:
        """Everything, after `close`. `places` translates each operation's `where`."""
        log = HintLog()
        for group in self._loose.groups():
            log.add(group.hint, count=group.count)
        totals: dict[Hashable, Total] = {}
        hints_of: dict[int, tuple[Hint, ...]] = {}
        observed = 0
        for alike in self._sets.values():
            example = alike.example
            where = example.where if places is None else places.get(example.where or "")
            hints = example.hints if alike.told is None else alike.told
            hints_of[id(alike)] = tuple(replace(hint, where=where) for hint in hints)
            for hint in hints_of[id(alike)]:
                log.add(hint, count=0).add(alike)
            key = example.kind, example.name, example.copies, example.source
            totals.setdefault(key, Total(*key)).add(alike)
            if example.kind in COPYING_KINDS or (example.kind == "launch" and origin.levels):
                observed += alike.count
        records, messages = self._records(hints_of), self._loose_times.copy()
        return build_recording(origin, records, messages, log.groups(), totals.values(), observed)

    def _records(self, hints_of: Mapping[int, tuple[Hint, ...]]) -> Iterator[OperationRecord]:
        by_clock: dict[object, list[tuple[Operation, OperationSet]]] = defaultdict(list)
        for operation, alike in self._closed:
            by_clock[operation.setting].append((operation, alike))
        for pairs in by_clock.values():
            records = records_of([operation for operation, _ in pairs])
            for record, (_, alike) in zip(records, pairs, strict=True):
                yield replace(record, name=alike.example.name, hints=hints_of[id(alike)])

    def _count(self, operation: Operation, memory: MemorySpec | None) -> OperationSet:
        said = tuple(_gist(*message) for message in operation.messages)
        crowding = len(self._sets) // MAX_SETS
        if memory is not None and not is_vague(memory.name):
            operation.name, memory = memory.name, None
        key = _key(operation, memory, said, crowding=0)
        if crowding and key not in self._sets:
            memory = None
            key = _key(operation, None, said, crowding)
        if (alike := self._sets.get(key)) is None:
            if crowding > 1:
                operation.name, operation.where = OTHERS, None
            alike = self._sets[key] = OperationSet(example=operation, memory=memory)
        alike.count += 1
        alike.total_bytes += operation.nbytes
        self._unfinished.append((operation, alike))
        while self._unfinished and self._unfinished[0][0].done:
            _add_time(*self._unfinished.popleft())
        if len(self._unfinished) > 1:  # One that never ends must not hold up the others.
            self._unfinished.rotate(-1)
        return alike


def _add_time(operation: Operation, alike: OperationSet) -> None:
    if (ms := operation.ms_so_far()) is not None:
        alike.total_ms += ms
        alike.timed += 1


@lru_cache(maxsize=1024)
def _gist(text: str, level: int | None) -> Hashable:
    return parse_hint(text, level).repeat_key


def _key(
    operation: Operation, memory: MemorySpec | None, said: Hashable, crowding: int
) -> Hashable:
    spec: Any = operation.spec
    if isinstance(spec, LaunchSpec):
        sizes = spec.local_size is None if crowding else (spec.global_size, spec.local_size)
        shape: Hashable = (None if crowding > 1 else spec.request, sizes)
    elif isinstance(spec, TransferSpec):
        aligned = spec.page_offset % CACHE_LINE == 0, spec.nbytes % CACHE_LINE == 0
        manner = spec.in_place, spec.blocking, spec.mode, spec.rectangle is None
        shape = _memory_key(spec.memory), aligned, manner
    else:
        shape = _memory_key(spec)
    subject = () if crowding > 1 else (memory or operation.name, operation.where)
    return operation.setting, operation.kind, subject, shape, said


def _memory_key(memory: MemorySpec | None) -> Hashable:
    """What decides whether memory is shared."""
    if memory is None:
        return None
    address = (memory.address or 0) | PAGE if memory.backing == "host" else 0
    layout = address & -address, memory.nbytes % CACHE_LINE == 0, len(memory.shape)
    flags = memory.type, memory.backing, memory.pinned, memory.access
    return flags, layout, _memory_key(memory.parent)
