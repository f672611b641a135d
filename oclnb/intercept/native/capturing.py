"""Takes one launch out of a running program: source, arguments, and buffers before and after."""

from __future__ import annotations

import difflib
import math
import os
import struct
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oclnb.display import format_bytes, format_count
from oclnb.emulator import Texture
from oclnb.errors import Error, InputError, UnsupportedError
from oclnb.hints.estimates import MemorySpec
from oclnb.intercept.foreign import ForeignProgram
from oclnb.intercept.native.calls import Findings, ProcessCalls, launch_sizes
from oclnb.intercept.native.objects import ArgumentValue, KernelState
from oclnb.intercept.native.programs import TRY_A_VIRTUAL_GPU, Offer
from oclnb.intercept.native.records import Words
from oclnb.intercept.native.running import (
    NO_CACHES,
    no_layer_error,
    run_under_layer,
    scratch_folder,
)
from oclnb.intercept.virtual.server import posing
from oclnb.opencl.errors import OpenCLError
from oclnb.opencl.programs.sources import StrPath
from oclnb.opencl.trace.specs import LaunchSpec


class Answer(IntEnum):
    """As in capture.c."""

    GO_ON = 0
    COPY_BUFFERS = 1
    STOP_ASKING = 2
    REPLACE = 3


def send_answer(folder: Path, pid: int, question: int, answer: Sequence[int]) -> None:
    (draft := folder / "draft-answer").write_bytes(struct.pack(f"{len(answer)}Q", *answer))
    os.replace(draft, folder / f"answer-{pid}-{question}")


class BufferCopy(NamedTuple):
    """The bytes of a buffer, which all the arguments that point to it share."""

    before: np.ndarray
    after: np.ndarray


@dataclass(frozen=True)
class CapturedLaunch:
    """`buffers` has a copy for each argument that is a buffer, by the argument's position."""

    kernel: str
    program: ForeignProgram
    global_size: Words
    local_size: Words | None
    offset: Words
    arguments: Sequence[ArgumentValue]
    buffers: dict[int, BufferCopy] = field(default_factory=dict)


@dataclass
class _Hunt:
    """The search for one launch, across all the processes of a program."""

    kernel: str
    wanted: int
    limit: int
    folder: Path
    seen: int = 0
    in_batches: int = 0
    launched: Counter[str] = field(default_factory=Counter)
    launch: CapturedLaunch | None = None
    # For each argument that is a buffer, the number of its files.
    files: dict[int, int] = field(default_factory=dict)
    copied: bool = False
    error: Error | None = None


class _CapturingCalls(ProcessCalls):
    def __init__(
        self, hunt: _Hunt, findings: Findings, pid: int, parent: ProcessCalls | None
    ) -> None:
        super().__init__(findings, pid, parent)
        self._hunt = hunt

    def launched(self, launch: LaunchSpec, *, in_batch: bool) -> None:
        self._hunt.launched[launch.kernel] += 1
        self._hunt.in_batches += in_batch and launch.kernel == self._hunt.kernel

    def _question(self, words: Words, text: bytes) -> None:
        answer = [Answer.STOP_ASKING.value]
        try:
            if self._hunt.seen < self._hunt.wanted:
                answer = self._about_launch(words[1:]) if words[1:] else self._about_build()
        except Error as error:
            self._hunt.error = error
        finally:
            send_answer(self._hunt.folder, self.pid, words[0], answer)

    def _captured(self, words: Words, text: bytes) -> None:
        self._hunt.copied = not words[1]
        if words[1]:
            self._hunt.error = OpenCLError("the launch or the copying of its buffers", -words[1])

    def _about_build(self) -> list[int]:
        programs, handle = self.objects.programs, self.objects.last_built
        with suppress(Error):  # That matters only if this is the program that is wanted.
            programs[handle] = programs[handle].with_files_read()
        return [Answer.GO_ON]

    def _about_launch(self, words: Words) -> list[int]:
        hunt, kernel = self._hunt, self.objects.kernel_at(words[0])
        hunt.seen += kernel.name == hunt.kernel
        if hunt.seen < hunt.wanted:
            return [Answer.GO_ON]
        kernel.program.request()  # Refuses a program that has no source.
        if unset := [i for i in range(len(kernel.parameters)) if i not in kernel.arguments]:
            raise UnsupportedError(
                f"`{kernel.parameter(unset[0])}` was not set, or was set through an extension"
            )
        arguments = [kernel.arguments[index] for index in range(len(kernel.parameters))]
        buffers = _buffers(kernel, arguments)
        places = list(dict.fromkeys(map(_extent, buffers.values())))
        hunt.files = {index: places.index(_extent(memory)) for index, memory in buffers.items()}
        total = sum(end - start for _, start, end in places)
        if total > hunt.limit:
            raise UnsupportedError(
                f"its buffers hold {format_bytes(total)}, and the limit for a workload is "
                f"{format_bytes(hunt.limit)}; run the program on a smaller input"
            )
        hunt.launch = CapturedLaunch(kernel.name, kernel.program, *launch_sizes(words), arguments)
        wanted = {n: (arguments[i].handle, buffers[i].nbytes) for i, n in hunt.files.items()}
        return [Answer.COPY_BUFFERS, *(word for pair in wanted.values() for word in pair)]


def capture_launch(
    words: Sequence[str],
    kernel: str,
    *,
    launch: int,
    offer: Offer,
    folder: StrPath | None,
    limit: int,
    stop: threading.Event | None = None,
) -> tuple[CapturedLaunch, list[str]]:
    """Run a program to its end. Returns its `launch`th launch of `kernel`, counted from 1, and the
    names of the devices that it used. `limit` is the most bytes that the buffers may hold."""
    findings = Findings()
    with scratch_folder() as scratch, posing(offer.pose, scratch, costed=False) as gpu:
        hunt = _Hunt(kernel, launch, limit, scratch)
        ending = run_under_layer(
            words,
            partial(_CapturingCalls, hunt, findings),
            scratch,
            device=offer.device,
            folder=folder,
            variables={**NO_CACHES, "OCLNB_LAYER_KERNEL": kernel},
            poll_s=0.002,
            stop=stop,
        )
        if not findings.layer_started:
            raise no_layer_error(words, ending)
        if hunt.error is not None:
            raise UnsupportedError(f"`{kernel}` cannot be captured: {hunt.error}")
        if gpu and gpu.refusal and not hunt.copied:
            raise UnsupportedError(f"the virtual GPU ended {words[0]}: {gpu.refusal}")
        if hunt.launch is None and hunt.in_batches:
            raise UnsupportedError(
                f"`{kernel}` cannot be captured inside a command buffer, where {hunt.in_batches:,} "
                f"of its {hunt.launched[kernel]:,} launches are. --launch counts only the others"
            )
        if hunt.launch is None:
            advice = f". It found no GPU; {TRY_A_VIRTUAL_GPU}" if findings.found_no_gpu else ""
            raise InputError(f"{words[0]} {ending.describe()}, {_what_ran(hunt)}{advice}")
        if not hunt.copied:
            raise InputError(f"{words[0]} {ending.describe()} before `{kernel}` had finished")
        copies = {
            number: BufferCopy(
                np.fromfile(scratch / f"before-{number}", np.uint8),
                np.fromfile(scratch / f"after-{number}", np.uint8),
            )
            for number in set(hunt.files.values())
        }
    hunt.launch.buffers.update({index: copies[number] for index, number in hunt.files.items()})
    _refuse_overlaps(hunt.launch)
    return hunt.launch, [origin.device for origin in findings.origins.values()]


def _buffers(kernel: KernelState, arguments: Sequence[ArgumentValue]) -> dict[int, MemorySpec]:
    """The buffers and images. An image's size is that of its pixels, without a driver's padding."""
    found = {}
    for index, argument in enumerate(arguments):
        memory, name = argument.memory, kernel.parameter(index)
        if argument.is_svm:
            raise UnsupportedError(
                f"`{name}` is shared virtual memory (SVM), which a workload cannot hold"
            )
        if memory and memory.type == "image":
            if not argument.image_format:
                raise UnsupportedError(f"`{name}` is an image, but not a plain 2D one")
            dtype, channels = Texture.layout(*argument.image_format)
            memory.nbytes = math.prod(memory.shape) * channels * dtype.itemsize
        if memory and memory.type != "svm" and memory.nbytes:
            found[index] = memory
    return found


def _extent(memory: MemorySpec) -> tuple[MemorySpec, int, int]:
    """The whole buffer that memory is a part of, and where it starts and ends in that."""
    return memory.parent or memory, memory.origin, memory.origin + memory.nbytes


def _refuse_overlaps(launch: CapturedLaunch) -> None:
    """Parts of one buffer become separate arrays, which is wrong where one writes into another."""
    extents = {i: _extent(a.memory) for i, a in enumerate(launch.arguments) if a.memory}
    for (one, first), (other, second) in combinations(extents.items(), 2):
        start, end = max(first[1], second[1]), min(first[2], second[2])
        if first[0] is second[0] and first != second and start < end:
            before, after = (a[start - first[1] : end - first[1]] for a in launch.buffers[one])
            if not np.array_equal(before, after):
                raise UnsupportedError(
                    f"`{launch.kernel}` cannot be captured: its arguments {one} and {other} are "
                    "overlapping parts of one buffer, and it writes where they overlap"
                )


def _what_ran(hunt: _Hunt) -> str:
    if hunt.seen:
        times = format_count(hunt.seen, "time")
        return f"and launched `{hunt.kernel}` {times}, so there is no launch {hunt.wanted:,}"
    if not hunt.launched:
        return "and launched no kernel"
    names = difflib.get_close_matches(hunt.kernel, hunt.launched, n=30, cutoff=0)
    more = ", and more" if len(hunt.launched) > len(names) else ""
    return f"and never launched `{hunt.kernel}`. It launched: {', '.join(names)}{more}"
