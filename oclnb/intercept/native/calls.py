"""Turns the records of one process into the same operations that a traced Python call makes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyopencl as cl

from oclnb.display import format_count
from oclnb.hints import KINDS, parse_hint
from oclnb.hints.estimates import MemoryModel, MemorySpec, Rectangle, TransferSpec
from oclnb.hints.recording import Origin
from oclnb.intercept.ledger import UNNAMED, Ledger
from oclnb.intercept.native.objects import Objects, Recent
from oclnb.intercept.native.records import RecordType, Words, strings
from oclnb.intercept.native.symbols import Sites
from oclnb.opencl.context import ALL_LEVELS
from oclnb.opencl.errors import OpenCLError
from oclnb.opencl.hardware.devices import Device
from oclnb.opencl.hardware.loader import unpack_ip_version
from oclnb.opencl.trace.operation import Message, Operation, Setting, model_from_facts
from oclnb.opencl.trace.specs import LaunchSpec, buffer_spec, image_region, image_spec, pitches

_COMMON_WORDS = 7
_MOST_FAILURES = 5
_UNTIMED = 59  # The error by which times.c says that it gave up waiting for a command.
_INTEL = 0x8086
_UNKNOWN_DEVICE = Setting(MemoryModel(unified=False), diagnostics=False, dry_run=False)
_QUEUED, _START = cl.profiling_info.QUEUED, cl.profiling_info.START
_READS = (RecordType.READ, RecordType.READ_RECT, RecordType.READ_IMAGE)

# An operation's kind, what it is named after if not its kernel, its bytes, and its spec.
Described = tuple[str, MemorySpec | None, int, Any]


@dataclass
class Findings:
    """What the processes of a program have in common. `dry_run` is the device, if it is one."""

    dry_run: Device | None = None
    ledger: Ledger = field(default_factory=Ledger)
    sites: Sites = field(default_factory=Sites)
    origins: dict[Setting, Origin] = field(default_factory=dict)
    settings: dict[tuple[str, Words], Setting] = field(default_factory=dict)
    queues: int = 0
    layer_started: bool = False
    records_lost: bool = False
    sought_a_gpu: bool = False
    used_a_gpu: bool = False
    looked_up: set[str] = field(default_factory=set)
    ran_batches: bool = False
    migrated: bool = False
    failures: Counter[tuple[str, int]] = field(default_factory=Counter)

    @property
    def found_no_gpu(self) -> bool:
        return self.sought_a_gpu and not self.used_a_gpu

    def gaps(self) -> Iterator[str]:
        """Remarks on work that failed, and on work that the report leaves out."""
        for (what, error), count in self.failures.most_common(_MOST_FAILURES):
            name = OpenCLError(what, -error).name
            yield f"{what} failed {format_count(count, 'time')}, with {name}."
        if more := len(self.failures) - min(len(self.failures), _MOST_FAILURES):
            yield f"{more:,} more kinds of command failed."
        if self.ran_batches:
            yield (
                "The driver times a `batch` only as a whole, so the commands in one are counted "
                "in their own rows, with no time."
            )
        if self.migrated:
            yield (
                "The bytes of a `migrate` are those asked for. They do not count as copied, since "
                "a driver moves only what lies elsewhere, and does not say what did."
            )
        if self.looked_up:
            yield (
                f"The report lacks any work through {', '.join(sorted(self.looked_up))}, which the "
                "program looked up: such extensions bypass the layer."
            )


class _Batch(NamedTuple):
    """Commands that are enqueued together, under one event."""

    name: str
    parts: list[Described]


class _RecordedEvent:
    """Stands in for the `pyopencl.Event` of a command in another process."""

    __slots__ = ("times",)

    def __init__(self) -> None:
        self.times: Words = ()

    def get_info(self, name: int) -> int:
        return 0 if self.times else 1  # The execution status: complete, or running.

    def get_profiling_info(self, name: int) -> int:
        return self.times[0 if name == _QUEUED else 1 if name == _START else 2] if self.times else 0


class ProcessCalls:
    """Takes the records of one process."""

    def __init__(self, findings: Findings, pid: int, parent: ProcessCalls | None) -> None:
        self.findings, self.pid = findings, pid
        self.objects: Objects = parent.objects.forked() if parent else Objects()
        # By the handle of a device, context or queue.
        self._settings: dict[int, Setting] = dict(parent._settings) if parent else {}
        self._queues: dict[int, str] = dict(parent._queues) if parent else {}
        self._addresses: dict[int, str] = {}
        self._places: dict[Words, str] = {}
        self._messages: dict[int, list[Message]] = {}
        self._running: dict[int, Operation] = {}
        self._batches: Recent[_Batch] = Recent()
        self._maps: Recent[TransferSpec] = Recent()
        self._pixel_bytes: Recent[int] = Recent()
        self._now = 0.0
        self._takers: dict[int, Callable[[Words, bytes], None]] = {}
        self._describers: dict[int, Callable[[int, int, Words], Described]] = {}
        for kind in RecordType:
            name = kind.name.lower()
            if kind > RecordType.BATCH:
                self._describers[kind] = getattr(self, f"_{name}")
            elif kind < RecordType.FAILED:
                self._takers[kind] = getattr(self.objects, name, None) or getattr(self, f"_{name}")

    def take(self, kind: int, words: Words, text: bytes) -> None:
        if taker := self._takers.get(kind):
            taker(words, text)
            return
        thread, time_ns, number, target = words[:4]
        setting, self._now = self._settings.get(target, _UNKNOWN_DEVICE), time_ns * 1e-9
        messages = self._messages.pop(thread, [])
        if kind == RecordType.FAILED:
            for message in messages:
                self._add_loose_hint(message, setting)
            kernel, meant, error = words[_COMMON_WORDS:]
            if meant == RecordType.LAUNCH:
                what = f"Enqueuing `{self.objects.kernel_at(kernel).name}`"
                self.findings.failures[what, error] += 1
            return
        if kind == RecordType.BATCH:
            commands = self._commands_of(words[_COMMON_WORDS])
        else:
            commands = [self._describers[kind](kind, target, words[_COMMON_WORDS:])]
        callers = words[4:_COMMON_WORDS]
        where = self._places.get(callers) or self._place(callers)
        for left, (action, memory, nbytes, spec) in enumerate(commands, 1 - len(commands)):
            if action == "launch":
                self.launched(spec, in_batch=kind == RecordType.BATCH)
            lane = "host" if action == "create" else self._queues.get(target, "other")
            name = spec.kernel if memory is None else memory.name
            operation = Operation(setting, action, name, nbytes, lane, spec, where)
            operation.issued = self._now
            if not left:  # The last one stands for the call.
                operation.messages = messages
                if number:
                    operation.event, self._running[number] = _RecordedEvent(), operation
            self.findings.ledger.add(operation, memory)

    def launched(self, launch: LaunchSpec, *, in_batch: bool) -> None:
        """Is told of each launch, for a subclass. The launch's request is a `ForeignProgram`."""

    def _commands_of(self, handle: int) -> list[Described]:
        """A batch's parts. Unless it has just one, the batch itself follows them."""
        name, parts = self._batches.find(handle) or _Batch("command buffer", [])
        if len(parts) == 1:
            return parts
        self.findings.ran_batches = True
        whole = MemorySpec(f"{name} of {len(parts):,}" if parts else name, 0)
        return [*parts, ("batch", whole, 0, None)]

    def _place(self, callers: Words) -> str:
        sites = [self._addresses[address] for address in callers if address in self._addresses]
        place = self._places[callers] = self.findings.sites.place(sites)
        return place

    def _add_loose_hint(self, message: Message, setting: Setting) -> None:
        model = setting.model
        hint = parse_hint(*message).on_device(
            unified_memory=model.unified, maps_copy=model.maps_copy
        )
        self.findings.ledger.add_hint(hint, self._now)

    # Records that are no calls

    def _start(self, words: Words, text: bytes) -> None:
        self.findings.layer_started = True

    def _lost(self, words: Words, text: bytes) -> None:
        self.findings.records_lost = True

    def _no_gpu(self, words: Words, text: bytes) -> None:
        self.findings.sought_a_gpu = True

    def _looked_up(self, words: Words, text: bytes) -> None:
        self.findings.looked_up.add(text.decode(errors="replace"))

    def _new_batch(self, words: Words, text: bytes) -> None:
        self._batches[words[0]] = _Batch(text.decode(), [])

    def _part(self, words: Words, text: bytes) -> None:
        """It is described now, as the program may release a kernel that it has recorded."""
        if batch := self._batches.find(words[0]):
            batch.parts.append(self._describers[words[1]](words[1], 0, words[2:]))

    def _question(self, words: Words, text: bytes) -> None:
        """The layer asks only while a launch is being captured, or a kernel replaced."""

    _captured = _bad_edit = _question

    def _site(self, words: Words, text: bytes) -> None:
        self._addresses[words[0]] = self.findings.sites.site(text, words[1])

    def _device(self, words: Words, text: bytes) -> None:
        handle, diagnostics, kind, vendor, unified, alignment, version = words
        name, platform, driver = map(str.strip, strings(text))
        findings, dry = self.findings, self.findings.dry_run
        findings.used_a_gpu |= bool(kind & cl.device_type.GPU)
        if (setting := findings.settings.get((name, words[1:]))) is None:
            intel_gpu = vendor == _INTEL and "Intel" in platform and kind & cl.device_type.GPU
            model = model_from_facts(
                bool(unified), alignment, unpack_ip_version(version) if intel_gpu else None
            )
            setting = findings.settings[name, words[1:]] = Setting(
                model, bool(diagnostics), bool(dry)
            )
            levels = ALL_LEVELS if diagnostics else ()
            label = dry.name if dry else name
            findings.origins[setting] = Origin(label, f"{platform} {driver}", bool(dry), levels)
        self._settings[handle] = setting

    def _context(self, words: Words, text: bytes) -> None:
        self._settings[words[0]] = self._settings[words[1]]

    def _queue(self, words: Words, text: bytes) -> None:
        thread, queue, device, profiling_is_ours = words
        setting = self._settings.get(device, _UNKNOWN_DEVICE)
        for message in self._messages.pop(thread, []):
            if not (profiling_is_ours and parse_hint(*message).kind is KINDS["PROFILING_ENABLED"]):
                self._add_loose_hint(message, setting)
        if queue:
            self.findings.queues += 1
            self._settings[queue], self._queues[queue] = setting, f"queue {self.findings.queues}"

    def _message(self, words: Words, text: bytes) -> None:
        thread, level, context, time_ns = words
        self._now = time_ns * 1e-9
        message = text.decode(errors="replace"), level or None
        if thread:
            self._messages.setdefault(thread, []).append(message)
        else:
            self._add_loose_hint(message, self._settings.get(context, _UNKNOWN_DEVICE))

    def _time(self, words: Words, text: bytes) -> None:
        if (operation := self._running.pop(words[0], None)) is not None:
            operation.event.times = (0, 0, 0) if words[1] else words[2:]
            if words[1] not in (0, _UNTIMED):
                self.findings.failures[f"The {operation.kind} of `{operation.name}`", words[1]] += 1
                self.findings.ledger.mark_failed(operation)

    # Calls

    def _created(self, handle: int, memory: MemorySpec) -> Described:
        self.objects.add_memory(handle, memory)
        return "create", memory, memory.nbytes, memory

    def _buffer(self, kind: int, context: int, words: Words) -> Described:
        handle, flags, size, address = words
        return self._created(handle, buffer_spec(UNNAMED, size, flags, address))

    def _sub_buffer(self, kind: int, context: int, words: Words) -> Described:
        handle, parent, origin, size = words
        whole = self.objects.memory(parent)
        address = whole.address and whole.address + origin
        part = MemorySpec(UNNAMED, size, "buffer", whole.backing, address=address)
        part.parent, part.origin = whole, origin
        return self._created(handle, part)

    def _image(self, kind: int, context: int, words: Words) -> Described:
        handle, flags, size, address, image_type, order, channel_type, pixel_bytes, *sides = words
        is_flat = image_type == cl.mem_object_type.IMAGE2D
        self.objects.formats[handle] = (order, channel_type) if is_flat else ()
        self._pixel_bytes[handle] = pixel_bytes
        memory = image_spec(buffer_spec(UNNAMED, size, flags, address), sides, pixel_bytes)
        return self._created(handle, memory)

    def _svm(self, kind: int, context: int, words: Words) -> Described:
        return self._created(words[0], MemorySpec(UNNAMED, words[1], "svm", address=words[0]))

    def _transfer(self, kind: int, spec: TransferSpec, words: Words) -> Described:
        spec = spec.with_host_array(words[2], blocking=bool(words[1]))
        return "read" if kind in _READS else "write", spec.memory, spec.nbytes, spec

    def _read(self, kind: int, queue: int, words: Words) -> Described:
        spec = TransferSpec(self.objects.memory(words[0]), words[4], words[3])
        return self._transfer(kind, spec, words)

    def _read_rect(self, kind: int, queue: int, words: Words) -> Described:
        region = words[9:12]
        steps = pitches(words[12:14], region), pitches(words[14:16], region)
        block = Rectangle(words[3:6], words[6:9], region, *steps)
        spec = TransferSpec(self.objects.memory(words[0]), math.prod(region), rectangle=block)
        return self._transfer(kind, spec, words)

    def _read_image(self, kind: int, queue: int, words: Words) -> Described:
        memory, region = self.objects.memory(words[0]), words[3:6]
        nbytes = math.prod(region) * self._pixel_bytes.get(words[0], 0)
        spec = TransferSpec(memory, nbytes, region=image_region(memory, region))
        return self._transfer(kind, spec, words)

    _write, _write_rect, _write_image = _read, _read_rect, _read_image

    def _map(self, kind: int, queue: int, words: Words) -> Described:
        handle, address, flags, offset, size = words
        memory = self.objects.memory(handle)
        if memory.backing != "host" and memory.type != "svm":
            memory.address = address - offset
        mode = "r" if flags == cl.map_flags.READ else "rw"
        spec = self._maps[address] = TransferSpec(memory, size, offset, mode=mode)
        return "map", memory, size, spec

    def _map_image(self, kind: int, queue: int, words: Words) -> Described:
        size = words[3] * self._pixel_bytes.get(words[0], 0)
        return self._map(kind, queue, (*words[:3], 0, size))

    def _unmap(self, kind: int, queue: int, words: Words) -> Described:
        memory = self.objects.memory(words[0])
        spec = self._maps.get(words[1]) or TransferSpec(memory, 0, mode="rw")
        return "unmap", memory, spec.nbytes, spec

    def _copy(self, kind: int, queue: int, words: Words) -> Described:
        target, count, image = words
        nbytes = count * self._pixel_bytes.get(image, 0) if image else count
        action = "copy" if kind == RecordType.COPY else "fill"
        return action, self.objects.memory(target), nbytes, None

    _fill = _copy

    def _svm_copy(self, kind: int, queue: int, words: Words) -> Described:
        """It is a read or a write if just one of its ends lies in SVM."""
        to, blocking, source, size = words
        target, origin = self.objects.svm_at(to), self.objects.svm_at(source)
        if target and origin:
            return "copy", target, size, None
        if (block := target or origin) is None:
            return "copy", MemorySpec("host memory", size), size, None
        action, inside, host = ("write", to, source) if target else ("read", source, to)
        spec = TransferSpec(block, size, inside - (block.address or 0))
        return action, block, size, spec.with_host_array(host, blocking=bool(blocking))

    def _migrate(self, kind: int, queue: int, words: Words) -> Described:
        handle, size, moves = words
        memory, self.findings.migrated = self.objects.memory(handle), True
        return "migrate", memory, (size or memory.nbytes) if moves else 0, None

    def _native(self, kind: int, queue: int, words: Words) -> Described:
        site = self._addresses.get(words[0])
        name = self.findings.sites.function(site) if site else "(unknown function)"
        return "native", MemorySpec(name, 0), 0, None

    def _launch(self, kind: int, queue: int, words: Words) -> Described:
        kernel = self.objects.kernel_at(words[0])
        whole, group, _ = launch_sizes(words)
        spec = LaunchSpec(kernel.program, kernel.name, whole, group, None, kernel.size_is_required)
        return "launch", None, 0, spec


def launch_sizes(words: Words) -> tuple[Words, Words | None, Words]:
    """The global size, the local size and the offset in the words of a launch."""
    count = words[1]
    return words[2 : 2 + count], words[5 : 5 + count] if words[5] else None, words[8 : 8 + count]
