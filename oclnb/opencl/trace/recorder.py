"""The record of a runtime's transfers and launches, and of the hints that they caused.

Recording only appends to a queue. Parsing, estimating and adding up happen when somebody looks,
or when enough has piled up.
"""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from threading import get_ident
from typing import TYPE_CHECKING, Any, Protocol

import pyopencl as cl

from oclnb.errors import InputError
from oclnb.hints import Hint, HintLog, OperationRecord, Recording, Total, parse_hint
from oclnb.hints.groups import OTHERS, Tally, totals_table, totals_text
from oclnb.hints.recording import Origin, build_recording
from oclnb.opencl.errors import OpenCLError, from_pyopencl
from oclnb.opencl.timing import time_in_turns
from oclnb.opencl.trace.holding import Holding
from oclnb.opencl.trace.interrupts import pass_on_interrupts
from oclnb.opencl.trace.operation import (
    Message,
    Operation,
    Setting,
    WaitFor,
    events_of,
    memory_model,
)
from oclnb.opencl.trace.records import records_of

if TYPE_CHECKING:
    from oclnb.opencl.runtime import Runtime

MAX_OPERATIONS = 10_000
MAX_TOTALS = 1_000
_BATCH = 512
_TIMER_CHECK_BYTES = 1 << 18
COPYING_KINDS = frozenset({"create", "write", "read", "map", "unmap"})


class Observer(Protocol):
    """Follows every trace in the process, on whichever thread something happens."""

    def saw(self, trace: Trace, operation: Operation) -> None: ...

    def heard(self, hint: Hint) -> None:
        """A hint that no traced operation caused. It must make no OpenCL call."""


observers: list[Observer] = []
_traces: list[weakref.ref[Trace]] = []


def trace_of(context: cl.Context) -> Trace | None:
    """The trace of the open Runtime whose context this is."""
    for trace in (reference() for reference in _traces.copy()):
        rt = None if trace is None else trace._runtime()
        if rt is not None and getattr(rt, "_context", None) == context:
            return trace
    return None


class Trace:
    """The record of a runtime's transfers and launches: `rt.trace`.

    Iterating gives the latest 10,000 operations. `totals()` and `hints` cover them all.

    Args:
        rt: the runtime to record.

    Example:
        start = rt.trace.mark()
        buffer.upload(values)
        rt.trace.since(start)
    """

    def __init__(self, rt: Runtime) -> None:
        self._runtime = weakref.ref(rt)
        self.device = rt.device
        self.hints = HintLog(catch_up=_weakly(self._catch_up))
        self.locate: Callable[[], str | None] | None = None
        """Names the line of Python at work, if hints should be told apart by that."""
        self.listeners: list[Callable[[Hint], object]] = []
        """Told of each hint that no traced operation caused. They must make no OpenCL call."""
        self.levels = rt.levels if rt.diagnostics else ()
        """The levels of hint that the driver was asked for."""
        self._hints_without_operation: deque[tuple[float, Hint]] = deque(maxlen=MAX_OPERATIONS)
        self._setting = Setting(memory_model(rt.device), rt.diagnostics, rt.dry_run)
        self._kinds_with_hints = COPYING_KINDS | {"launch"} if rt.diagnostics else COPYING_KINDS
        self._listening: dict[int, list[Message]] = {}  # By thread, during a traced call.
        self._paused: set[int] = set()
        self._new: deque[Operation] = deque()
        self._holding = Holding()
        # The callback never takes this lock, so it may be held across OpenCL calls.
        self._lock = threading.RLock()
        self._operations: deque[Operation] = deque(maxlen=MAX_OPERATIONS)
        self._untimed: deque[tuple[Operation, list[Tally]]] = deque(maxlen=MAX_OPERATIONS)
        self._totals: dict[tuple[Any, ...], Total] = {}
        self._count = 0
        _traces.append(weakref.ref(self, _traces.remove))
        pass_on_interrupts()

    @property
    def timer_fault(self) -> str | None:
        """Why the device's times are not to be trusted, and so are left out; None if they are."""
        return self._setting.timer_fault

    @property
    def origin(self) -> Origin:
        """The device that a recording of this trace is labelled with."""
        device = self.device
        driver = f"{device.platform} {device.driver}"
        return Origin(device.name, driver, device.dry_run, self.levels, self.timer_fault)

    @property
    def busy(self) -> bool:
        """Whether this thread is inside a call that is being recorded, or is paused."""
        thread = get_ident()
        return thread in self._listening or thread in self._paused

    def check_timer(self) -> None:
        """Hold a few writes' events against the wall clock, as `Timing` does with launches."""
        queue, data = self._queue(None), bytes(_TIMER_CHECK_BYTES)
        pause = partial(time.sleep, 0.0005)  # Two clocks can be compared only if time passes.
        with self.paused(), suppress(cl.Error, OpenCLError):
            buffer = cl.Buffer(queue.context, cl.mem_flags.READ_ONLY, len(data))
            write = partial(cl._cl._enqueue_write_buffer, queue, buffer, data)
            turn = (lambda: [self.record("write", "timer check", write, queue=queue)]), pause
            self._setting = replace(self._setting, timer_fault=time_in_turns([turn], 3, 0)[0].fault)

    def on_message(self, text: str, level: int | None = None) -> None:
        """Take a message from the context's callback, on any thread. Makes no OpenCL call.

        Args:
            text: the driver's message.
            level: Intel's 1, 2 or 4, if the driver gave one.
        """
        thread = get_ident()
        if (messages := self._listening.get(thread)) is not None:
            messages.append((text, level))
            return
        model = self._setting.model
        hint = parse_hint(text, level)
        hint = hint.on_device(unified_memory=model.unified, maps_copy=model.maps_copy)
        if thread in self._paused and hint.kind.category != "other":
            return
        if self.locate:
            hint = replace(hint, where=self.locate())
        self.hints.add(hint)
        self._hints_without_operation.append((time.perf_counter(), hint))
        for listener in self.listeners:
            listener(hint)
        for observer in observers:
            observer.heard(hint)

    def record(
        self,
        kind: str,
        name: str,
        enqueue: Callable[[], cl.Event | None],
        *,
        queue: cl.CommandQueue | None = None,
        nbytes: int | None = 0,
        spec: Any = None,
        keep: object = None,
    ) -> Operation:
        """Call `enqueue`, and tie to it whatever the driver says meanwhile on this thread.

        Args:
            kind, name: as for `Operation`.
            enqueue: makes the OpenCL call, and returns its event if it has one.
            queue: the queue that it uses; None for a call that needs none.
            nbytes: the bytes that it moves. None takes the spec's size, once the call has been
                made.
            spec: describes the call for estimates and replays.
            keep: an object that must stay alive until the command ends.
        """
        thread = get_ident()
        rt = self._runtime()
        lane = "host" if queue is None else rt.queue_name(queue) if rt else "other"
        where = self.locate() if self.locate else None
        operation = Operation(self._setting, kind, name, nbytes or 0, lane, spec, where)
        outer = self._listening.get(thread)
        self._listening[thread] = operation.messages
        recorded = False
        try:
            operation.event = enqueue()
            recorded = thread not in self._paused
        except cl.Error as error:
            raise from_pyopencl(error, f"{kind} of {name!r}") from None
        finally:
            if outer is None:
                del self._listening[thread]
            else:
                self._listening[thread] = outer
            if not recorded:
                for message in operation.messages:
                    self.on_message(*message)
        if nbytes is None:
            operation.nbytes = getattr(spec, "nbytes", 0)
        if keep is not None:
            self._holding.append((operation, keep))
        if self._holding:
            self._holding.let_go(4)
        if recorded:
            self._new.append(operation)
            for observer in observers:
                observer.saw(self, operation)
            if self.hints.watchers:
                self.hints.changed()
            if len(self._new) >= _BATCH:
                self._catch_up()
        return operation

    def marker(
        self, queue: cl.CommandQueue | None = None, wait_for: WaitFor = None, *, name: str = ""
    ) -> Operation:
        """An operation that ends when `wait_for`, and everything before it on `queue`, has.

        Args:
            queue: the queue to use; by default the runtime's main one.
            wait_for: operations or events that must end first.
            name: what the timeline calls it.
        """
        on, events = self._queue(queue), events_of(wait_for)
        return self.record(
            "marker", name or "marker", lambda: cl.enqueue_marker(on, wait_for=events), queue=on
        )

    def flush(self, queue: cl.CommandQueue | None = None) -> Operation:
        """Send a queue's commands to the device, as is needed before another waits for them.

        Args:
            queue: the queue to use; by default the runtime's main one.
        """
        on = self._queue(queue)
        return self.record("flush", "flush", on.flush, queue=on)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave this thread's operations and their hints out. Errors are still kept."""
        thread = get_ident()
        nested = thread in self._paused
        self._paused.add(thread)
        try:
            yield
        finally:
            if not nested:
                self._paused.discard(thread)

    def mark(self) -> int:
        """A token for `since`."""
        with self._lock:
            self._catch_up()
            return self._count

    def since(self, token: int) -> list[Operation]:
        """The operations after a mark, as far as they are still kept.

        Args:
            token: what `mark()` returned.
        """
        with self._lock:
            self._catch_up()
            return list(islice(reversed(self._operations), max(0, self._count - token)))[::-1]

    def totals(self) -> list[Total]:
        """Every operation since the last `clear()`, added up by kind, name and verdict."""
        with self._lock:
            self._catch_up()
            return [replace(total) for total in self._totals.values()]

    @property
    def copied_bytes(self) -> int:
        """All bytes copied between host and device, by the driver's word or else our estimate."""
        return sum(total.total_bytes for total in self.totals() if total.copies)

    def export(self, operations: Iterable[Operation]) -> list[OperationRecord]:
        """Operations as records that can be sent to another process.

        Args:
            operations: some of this trace's operations.
        """
        return records_of(list(operations))

    def adopt(self, records: Iterable[OperationRecord]) -> None:
        """Add operations that another process ran on this device, with their hints and times.

        Args:
            records: what `export` gave in that process.
        """
        for operation in [Operation.from_record(self._setting, record) for record in records]:
            self._new.append(operation)
            for observer in observers:
                observer.saw(self, operation)
        self._catch_up()

    def recording(self) -> Recording:
        """Everything so far as plain data. What is still running is in it without a time."""
        with self._lock:
            records, totals, groups = records_of(self.since(0)), self.totals(), self.hints.groups()
        messages = self._hints_without_operation.copy()
        return build_recording(self.origin, records, messages, groups, totals, self.hints.observed)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a `Recording`, and return the path.

        Args:
            path: the JSON file to write.
        """
        return self.recording().save(path)

    def save_chrome_trace(self, path: str | os.PathLike[str]) -> Path:
        """Write the timeline for Perfetto (ui.perfetto.dev) or chrome://tracing.

        Args:
            path: the JSON file to write.
        """
        return self.recording().save_chrome_trace(path)

    def clear(self) -> None:
        """Forget the operations and their totals. `hints.clear()` does the same for hints."""
        with self._lock:
            self._catch_up()
            self._operations.clear()
            self._hints_without_operation.clear()
            self._totals = {}
        self.hints.changed()

    def close(self) -> None:
        """Wait for what is under way, and note its times."""
        self._holding.wait()
        self._catch_up()

    def _queue(self, queue: cl.CommandQueue | None) -> cl.CommandQueue:
        if queue is not None:
            return queue
        if (rt := self._runtime()) is None:
            raise InputError("this trace's Runtime is gone; open a new one")
        return rt.queue

    def _catch_up(self) -> None:
        with self._lock:
            for _ in range(len(self._new)):
                self._add(self._new.popleft())
            for _ in range(len(self._untimed)):
                operation, tallies = waiting = self._untimed.popleft()
                span = operation.span()  # Usually there is one, which saves asking if it is done.
                if span is None and not operation.done:
                    self._untimed.append(waiting)
                elif span := span or operation.span():
                    _add_time(tallies, (span[1] - span[0]) * 1e-6)
        if self._untimed:
            self.hints.changed()  # Their times are still to come.
        self._holding.let_go(len(self._holding))

    def _add(self, operation: Operation) -> None:
        hints, copies, source = operation.verdict
        key = operation.kind, operation.name, copies, source
        if (total := self._totals.get(key)) is None:
            if len(self._totals) >= MAX_TOTALS:
                key = operation.kind, OTHERS, copies, source
            total = self._totals.setdefault(key, Total(*key))
        total.count += 1
        total.total_bytes += operation.nbytes
        self._count += 1
        self._operations.append(operation)
        tallies: list[Tally] = [total, *map(self.hints.add, hints)]
        if operation.kind in self._kinds_with_hints:
            self.hints.observed += 1
        if operation.known_ms is not None:
            _add_time(tallies, operation.known_ms)
        elif operation.event is not None and not (self._setting.dry_run or self.timer_fault):
            self._untimed.append((operation, tallies))

    def __iter__(self) -> Iterator[Operation]:
        return iter(self.since(0))

    def __len__(self) -> int:
        self._catch_up()
        return len(self._operations)

    def __getitem__(self, index: int) -> Operation:
        return self.since(0)[index]

    def __repr__(self) -> str:
        return totals_text(self.totals())

    def _repr_html_(self) -> str:
        return totals_table(self.totals())


def _add_time(tallies: list[Tally], ms: float) -> None:
    for tally in tallies:
        tally.total_ms += ms
        tally.timed += 1


def _weakly(method: Callable[[], None]) -> Callable[[], None]:
    """No reference cycle, so that a dropped Runtime frees its events at once."""
    reference = weakref.WeakMethod(method)

    def call() -> None:
        if (alive := reference()) is not None:
            alive()

    return call
