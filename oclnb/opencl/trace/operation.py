"""One traced OpenCL call."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import pyopencl as cl

from oclnb.display import format_bytes
from oclnb.errors import InputError
from oclnb.hints import KINDS, Hint, OperationRecord, parse_hint
from oclnb.hints.estimates import (
    CACHE_LINE,
    Estimate,
    MemoryModel,
    MemorySpec,
    TransferSpec,
    estimate_creation,
    estimate_transfer,
)
from oclnb.hints.kinds import Kind, Source
from oclnb.opencl.errors import from_pyopencl
from oclnb.opencl.hardware.devices import Device
from oclnb.opencl.hardware.loader import intel_ip_version
from oclnb.opencl.trace.specs import LaunchSpec

Message = tuple[str, int | None]

_START, _END = cl.profiling_info.START, cl.profiling_info.END
_WORK_GROUP_ADVICE = KINDS["BAD_LOCAL_WORKGROUP_SIZE"], KINDS["NULL_LOCAL_WORKGROUP_SIZE"]
_METEOR_LAKE, _LUNAR_LAKE = (12, 70), (20, 4)  # As `intel_ip_version` gives them.


@dataclass(frozen=True, eq=False)
class Setting:
    """What an operation needs to know of its runtime in order to judge itself."""

    model: MemoryModel
    diagnostics: bool
    dry_run: bool
    timer_fault: str | None = None


def memory_model(device: Device) -> MemoryModel:
    intel_gpu = device.vendor == "intel" and device.kind == "gpu"
    version = intel_ip_version(device.cl) if intel_gpu else None
    return model_from_facts(device.unified_memory, device.cl.mem_base_addr_align, version)


def model_from_facts(
    unified: bool, alignment_bits: int, intel_version: tuple[int, int] | None
) -> MemoryModel:
    """`intel_version` is the architecture of an Intel GPU, and None for any other device."""
    if intel_version is None:
        return MemoryModel(unified, max(CACHE_LINE, alignment_bits // 8))
    # Intel's GPUs share at any cache line, although they report a larger base alignment.
    return MemoryModel(
        unified,
        intel_gpu=True,
        maps_copy=unified and intel_version >= _METEOR_LAKE,
        staging=unified and intel_version >= _LUNAR_LAKE,
    )


class _Cause(NamedTuple):
    """The call that a hint is about, under the names of the fields of `Hint`."""

    action: str
    subject: str
    nbytes: int
    where: str | None


class Verdict(NamedTuple):
    hints: tuple[Hint, ...]
    copies: bool | None
    source: Source | None


_NOTHING_TO_SAY = Verdict((), None, None)


class Operation:
    """A transfer, launch or other call, with its bytes, device time and hints.

    Transfers and launches return one. Making it costs next to nothing, because hints and times are
    worked out when they are asked for.

    Args:
        setting: what it needs to know of its runtime.
        kind: "create", "write", "read", "map", "unmap", "fill", "copy", "launch", "marker" or
            "flush".
        name: the buffer or kernel.
        nbytes: the bytes that it moves or allocates.
        queue: the queue's name.
        spec: how it was asked for, for estimates and replays.
        where: the line of Python that made it, if known.

    Example:
        write = buffer.upload(values)
        write.ms, write.copies, write.hints
    """

    __slots__ = (
        "_verdict", "event", "issued", "kind", "known_ms", "messages", "name",
        "nbytes", "queue", "setting", "spec", "where",
    )  # fmt: skip

    def __init__(
        self,
        setting: Setting,
        kind: str,
        name: str,
        nbytes: int,
        queue: str,
        spec: Any,
        where: str | None,
    ) -> None:
        self.setting = setting
        self.kind = kind
        self.name = name
        self.nbytes = nbytes
        self.queue = queue
        self.spec = spec
        self.where = where
        self.messages: list[Message] = []
        self.event: Any = None
        """The `pyopencl.Event`, if the call had one."""
        self._verdict: Verdict | None = None
        self.known_ms: float | None = None
        self.issued = time.perf_counter()

    @classmethod
    def from_record(cls, setting: Setting, record: OperationRecord) -> Self:
        """An operation that has already finished, usually in another process.

        Args:
            setting: that of the runtime that adopts it.
            record: its times, verdict and hints.
        """
        operation = cls(
            setting, record.kind, record.name, record.nbytes, record.queue, record.spec, None
        )
        operation._verdict = Verdict(record.hints, record.copies, record.source)
        operation.known_ms, operation.issued = record.ms, record.start_ms * 1e-3
        return operation

    def wait(self) -> Self:
        """Wait until it has finished, and return it. Raises `OpenCLError` if it failed."""
        if self.event is not None:
            try:
                self.event.wait()
            except cl.Error as error:
                raise from_pyopencl(error, f"{self.kind} of {self.name!r}") from None
        return self

    @property
    def done(self) -> bool:
        """Whether it has finished, or failed. Never waits."""
        event = self.event
        try:
            return event is None or event.get_info(cl.event_info.COMMAND_EXECUTION_STATUS) <= 0
        except cl.Error:  # After a wild write, NVIDIA's driver fails every call on the context.
            return True

    @property
    def ms(self) -> float | None:
        """Device time, after waiting for it. None on the dry run, and with a faulty timer."""
        return self.wait().ms_so_far() if self.known_ms is None else self.known_ms

    def ms_so_far(self) -> float | None:
        """Device time in ms, or None if it is unfinished or has failed. Never waits or raises."""
        if self.known_ms is None and (span := self.trusted_span()):
            self.known_ms = (span[1] - span[0]) * 1e-6
        return self.known_ms

    def span(self) -> tuple[int, int] | None:
        """Start and end on the device's clock, in nanoseconds, if it has finished."""
        event = self.event
        if event is None or self.setting.dry_run:
            return None
        try:
            start, end = event.get_profiling_info(_START), event.get_profiling_info(_END)
        except cl.Error:  # Unfinished, failed, or on a queue without profiling.
            return None
        return (start, end) if 0 < start <= end else None  # Some drivers' timers are broken.

    def trusted_span(self) -> tuple[int, int] | None:
        """`span`, unless the device's timer is known to disagree with the wall clock."""
        return None if self.setting.timer_fault else self.span()

    @property
    def hints(self) -> tuple[Hint, ...]:
        """The hints that it caused, or oclnb's estimates where the driver is silent."""
        return self.verdict.hints

    @property
    def copies(self) -> bool | None:
        """Whether data was copied between host and device; None if that was not its job."""
        return self.verdict.copies

    @property
    def source(self) -> Source | None:
        """Who gave the verdict in `copies`."""
        return self.verdict.source

    @property
    def verdict(self) -> Verdict:
        """`hints`, `copies` and `source` together."""
        if self._verdict is None:
            if type(self.spec) is LaunchSpec and self.spec.local_size and not self.messages:
                return _NOTHING_TO_SAY  # As for most operations of a loop.
            # The transfers of a loop are alike, so each is judged once.
            judge = _judge_cached if type(self.spec) is TransferSpec else _judge
            cause = _Cause(self.kind, self.name, self.nbytes, self.where)
            self._verdict = judge(self.setting, cause, self.spec, *self.messages)
        return self._verdict

    def estimate(self) -> Estimate:
        """Our own verdict, whatever the driver said."""
        return _estimate(self.kind, self.spec, self.setting.model)

    def __repr__(self) -> str:
        size = f", {format_bytes(self.nbytes)}" if self.nbytes else ""
        verdict = {True: "copy", False: "no copy", None: ""}[self.copies]
        return f"<{self.kind} {self.name!r}{size}{verdict and f', {verdict} ({self.source})'}>"


WaitFor = Operation | cl.Event | Iterable[Operation | cl.Event] | None


def _estimate(kind: str, spec: object, model: MemoryModel) -> Estimate:
    if isinstance(spec, TransferSpec):
        return estimate_transfer(kind, spec, model)
    if isinstance(spec, MemorySpec):
        return estimate_creation(spec, model)
    if isinstance(spec, LaunchSpec) and spec.local_size is None:
        return Estimate(None, (KINDS["NULL_LOCAL_WORKGROUP_SIZE"],))
    return Estimate(None)


def _judge(setting: Setting, cause: _Cause, spec: object, *messages: Message) -> Verdict:
    copies, kinds = _estimate(cause.action, spec, setting.model)
    # Initial contents are copied in whatever the driver says about sharing afterwards.
    initial = isinstance(spec, MemorySpec) and spec.backing == "copied" and not spec.parent
    cause = cause._replace(action="initialise") if initial else cause
    hints = [_hint_from_driver(*message, setting.model, cause) for message in messages]
    source: Source | None = None if copies is None else "estimate"
    if not setting.diagnostics:
        hints += [_hint_from_estimate(each, setting.model, cause) for each in kinds]
    elif copies is not None:
        told = [hint.copies for hint in hints if hint.copies is not None]
        if told and (any(told) or not initial):
            copies, source = any(told), "driver"
    if isinstance(spec, LaunchSpec) and spec.size_is_required:
        hints = [hint for hint in hints if hint.kind not in _WORK_GROUP_ADVICE]
    return Verdict(tuple(hints), copies, source)


_judge_cached = lru_cache(maxsize=1024)(_judge)


@lru_cache(maxsize=1024)
def _hint_from_driver(text: str, level: int | None, model: MemoryModel, cause: _Cause) -> Hint:
    hint = parse_hint(text, level)
    hint = replace(hint, **cause._replace(subject=hint.subject or cause.subject)._asdict())
    return hint.on_device(unified_memory=model.unified, maps_copy=model.maps_copy)


@lru_cache(maxsize=1024)
def _hint_from_estimate(kind: Kind, model: MemoryModel, cause: _Cause) -> Hint:
    text = f"Estimate for {cause.subject!r}: {kind.title}."
    return Hint(kind, text, kind.level, "estimate", *cause, maps_copy=model.maps_copy)


def events_of(wait_for: WaitFor) -> list[cl.Event] | None:
    """A `wait_for` argument as pyopencl takes it."""
    if wait_for is None:
        return None
    items = list(wait_for) if isinstance(wait_for, Iterable) else [wait_for]
    events = [item.event if isinstance(item, Operation) else item for item in items]
    if not all(event is None or isinstance(event, cl.Event) for event in events):
        raise InputError(f"wait_for takes operations or pyopencl events, not {wait_for!r}")
    return [event for event in events if event is not None]
