"""The way back: a program that runs unchanged, but with an edited kernel in place of its own."""

from __future__ import annotations

import difflib
import os
import threading
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from oclnb.errors import Error, InputError, UnsupportedError, require_type
from oclnb.hints.diagnosis import Diagnosis
from oclnb.intercept.capturing import OFFSET_MACROS, offer_for_command
from oclnb.intercept.foreign import ForeignProgram
from oclnb.intercept.native.calls import Findings, ProcessCalls
from oclnb.intercept.native.capturing import Answer, send_answer
from oclnb.intercept.native.programs import Offer, watch_program
from oclnb.intercept.native.records import Words, strings
from oclnb.intercept.native.running import NO_CACHES, scratch_folder
from oclnb.intercept.replacement import Replacement, define_changes, patch_between
from oclnb.opencl import BuildRequest, DryRunError, Runtime
from oclnb.opencl.hardware.devices import Device, real_devices
from oclnb.opencl.hardware.selection import DeviceLike, select_device
from oclnb.opencl.programs.options import join_words
from oclnb.opencl.programs.preprocessor.defines import as_option
from oclnb.opencl.programs.preprocessor.unit import assemble
from oclnb.opencl.programs.sources import StrPath
from oclnb.opencl.trace.specs import LaunchSpec
from oclnb.profiling.emulation import emulate
from oclnb.workers import run_isolated
from oclnb.workloads import (
    KernelCrashError,
    KernelTimeoutError,
    KernelWorkload,
    Local,
    StoppedError,
    WrongResultError,
)


def replace_kernel(
    workload: KernelWorkload | StrPath,
    command: Sequence[StrPath] | StrPath,
    *,
    device: DeviceLike = None,
    folder: StrPath | None = None,
    second_opinion: bool = False,
    stop: threading.Event | None = None,
) -> Replacement:
    """Run a program twice: as it is, and with a workload's source and defines in place of its own.

    All kernels of the replaced source come from the edit. The program still chooses their
    arguments and sizes. This needs Linux.

    Args:
        workload: a captured one, with its edits, or its `.oclnb` file.
        command: the program or a Python script, and its arguments, as a list.
        device: the one device that the program gets, which may be a virtual one. By default it is
            the virtual GPU that the workload was captured on, or else the program's own choice.
        folder: the program's working folder.
        second_opinion: get Intel's hints for the second run.
        stop: another thread can set it to kill the program.

    Raises:
        BuildError: the edit does not build.
        InputError: the program never launches that kernel, or not with the sizes that it needs.

    Example:
        result = oclnb.replace_kernel("blur.oclnb", ["./blur", "photo.png"])
        result.save_patch("blur.patch")
    """
    if isinstance(workload, str | os.PathLike):
        workload = KernelWorkload.load(workload)
    require_type(workload, KernelWorkload, "a KernelWorkload or the path of one")
    if not (kernel := workload.kernel):
        raise InputError("the workload must name the kernel that it replaces, with kernel=")
    words, offer = offer_for_command(command, workload.captured_on if device is None else device)
    if offer.device and offer.device.dry_run:
        raise DryRunError("The dry-run device runs no kernel, so it cannot show what an edit does.")
    run = partial(_run, words, offer, folder, stop)
    first = _Run(kernel)
    before = run(first, second_opinion=False)
    if before.outcome == "interrupted":
        raise KeyboardInterrupt
    wanted = _closest(first, workload.request, before)
    original = wanted.program.request(f"{kernel}.cl")
    used = (each for each in real_devices() if each.name == before.recording.device)
    host = offer.device or next(used, None) or select_device()
    notes = _check(workload, original, wanted.local_sizes, offer._replace(device=host), stop)
    defines = {n: v for n, v in workload.request.defines.items() if n not in OFFSET_MACROS}
    edit = workload.request.replace(defines=defines)
    second = _Run(kernel, _identity(wanted.program), edit, "clang" if offer.pose else host.vendor)
    after = run(second, second_opinion=second_opinion)
    if second.build_log is not None:
        raise UnsupportedError(f"the edit does not build inside {words[0]}:\n{second.build_log}")
    notes += _coverage(first, second, after)
    patch = patch_between(original, edit, folder)
    return Replacement(kernel, before, after, patch, define_changes(original, edit), tuple(notes))


@dataclass
class _KernelBuild:
    """One way in which the program builds the kernel, and the groups that it launches it with."""

    program: ForeignProgram
    launches: int = 0
    local_sizes: list[Words | None] = field(default_factory=list)


@dataclass
class _Run:
    """What all processes of one run share. `target` is the `_identity` that gets the `edit`."""

    kernel: str
    target: Hashable = None
    edit: BuildRequest | None = None
    vendor: str = ""
    builds: dict[ForeignProgram, _KernelBuild] = field(default_factory=dict)
    launched: set[str] = field(default_factory=set)
    build_log: str | None = None

    @property
    def text(self) -> str:
        """What the driver gets in place of the program's source."""
        return assemble(self.edit).text if self.edit else ""

    def distinct_builds(self) -> list[_KernelBuild]:
        alike = defaultdict(list)
        for program, build in self.builds.items():
            alike[_identity(program)].append(build)
        return [
            _KernelBuild(
                builds[0].program,
                sum(build.launches for build in builds),
                [size for build in builds for size in build.local_sizes],
            )
            for builds in alike.values()
        ]


class _ReplacingCalls(ProcessCalls):
    def __init__(
        self, run: _Run, folder: Path, findings: Findings, pid: int, parent: ProcessCalls | None
    ) -> None:
        super().__init__(findings, pid, parent)
        self._run, self._folder = run, folder

    def launched(self, launch: LaunchSpec, *, in_batch: bool) -> None:
        self._run.launched.add(launch.kernel)
        if launch.kernel == self._run.kernel:
            build = self._run.builds.setdefault(launch.request, _KernelBuild(launch.request))
            build.launches += 1
            if launch.local_size not in build.local_sizes:
                build.local_sizes.append(launch.local_size)

    def _question(self, words: Words, text: bytes) -> None:
        """About a program that is being built."""
        programs, handle, answer = self.objects.programs, words[1], Answer.GO_ON
        try:
            with suppress(Error, KeyError):  # That matters only for the program that is wanted.
                if self._run.edit is None:
                    programs[handle] = programs[handle].with_files_read()
                elif _identity(programs[handle]) == self._run.target:
                    answer = Answer.REPLACE
        finally:
            send_answer(self._folder, self.pid, words[0], [answer])

    def _bad_edit(self, words: Words, text: bytes) -> None:
        self._run.build_log = "".join(strings(text))


def _run(
    words: Sequence[str],
    offer: Offer,
    folder: StrPath | None,
    stop: threading.Event | None,
    run: _Run,
    *,
    second_opinion: bool,
) -> Diagnosis:
    with scratch_folder() as scratch:
        if run.edit:
            flags = run.edit.options.with_environment().flags(run.vendor)
            options = join_words([flag for flag in flags if flag != "-cl-kernel-arg-info"])
            (scratch / "edit").write_bytes(f"{options}\0{run.text}\0".encode())
        diagnosis = watch_program(
            words,
            offer,
            scratch,
            partial(_ReplacingCalls, run, scratch),
            second_opinion=second_opinion,
            folder=folder,
            variables={**NO_CACHES, "OCLNB_LAYER_REPLACE": "1"},
            stop=stop,
        )
    if stop is not None and stop.is_set():
        raise StoppedError(f"{words[0]} was stopped")
    return diagnosis


def _identity(program: ForeignProgram) -> Hashable:
    """What stays the same from run to run, as the name of a temporary folder does not."""
    return tuple((part.source, tuple(part.defines.items())) for part in program.parts)


def _closest(run: _Run, edit: BuildRequest, before: Diagnosis) -> _KernelBuild:
    """Libraries build one kernel for several types, and give different kernels one name."""
    builds = [build for build in run.distinct_builds() if build.program.text]
    if run.builds and not builds:
        raise UnsupportedError(
            f"`{run.kernel}` comes from a binary, which has no source to replace"
        )
    if not builds:
        names = difflib.get_close_matches(run.kernel, run.launched, n=30, cutoff=0)
        raise InputError(
            f"{before.reason or 'the program ended'}, and never launched `{run.kernel}`. "
            f"It launched: {', '.join(names) or 'no kernel'}"
        )

    def lines(request: BuildRequest) -> set[str]:
        defines = (as_option(name, value) for name, value in request.all_defines.items())
        return {*request.tree().text(request.main_file).splitlines(), *defines}

    distances = [len(lines(build.program.request()) ^ lines(edit)) for build in builds]
    if distances.count(min(distances)) > 1:
        raise InputError(
            f"the program builds `{run.kernel}` in {len(builds)} ways, and the edit is equally "
            "like several of them, so it is not clear which to replace"
        )
    return builds[distances.index(min(distances))]


def _check(
    workload: KernelWorkload,
    original: BuildRequest,
    local_sizes: Sequence[Words | None],
    offer: Offer,
    stop: threading.Event | None,
) -> list[str]:
    """Try the edit on the captured input, but with the sizes that the program will give it."""
    own = _sizes(workload)
    given = dict(own)
    with suppress(InputError):  # A size may name a define that only the edit has.
        given = _sizes(workload.with_request(original))
    if given["local_size"] not in local_sizes:
        given["local_size"] = local_sizes[0]
    if (error := _failure(workload.replace(**given), offer, stop)) is None:
        return []
    if _in_words(given) != _in_words(own) and _failure(workload, offer, stop) is None:
        raise InputError(
            f"the edit is made for {_in_words(own)}, but the program launches it with "
            f"{_in_words(given)}, and then it fails. Change the program's launch too. {error}"
        )
    return [f"The edit fails on the captured input, so distrust the second run. {error}"]


def _sizes(workload: KernelWorkload) -> dict[str, Any]:
    sizes, args, _ = workload.resolve({})
    whole, group = (None if each is None else tuple(np.atleast_1d(each).tolist()) for each in sizes)
    return {"global_size": whole, "local_size": group, "args": args}


def _in_words(sizes: dict[str, Any]) -> str:
    room = [arg.nbytes for arg in sizes["args"] if isinstance(arg, Local)]
    local = f" and {room} bytes of local memory" if room else ""
    return f"{sizes['global_size']} work-items in groups of {sizes['local_size']}{local}"


def _failure(workload: KernelWorkload, offer: Offer, stop: threading.Event | None) -> Error | None:
    try:
        if offer.pose:
            emulate(workload, model=offer.pose.model.name, stop=stop).check()
            return None
        assert isinstance(offer.device, Device)
        with Runtime(offer.device) as rt:
            # Where the device itself is wrong, it is no help that the virtual GPU is right.
            run_isolated(rt, workload.replace(lock_step=None), samples=1, stop=stop)
    except (WrongResultError, KernelCrashError, KernelTimeoutError) as error:
        return error
    return None


def _coverage(first: _Run, second: _Run, after: Diagnosis) -> list[str]:
    """Says which launches were not of the edit, and raises if none was."""
    text, builds = second.text, second.builds.values()
    edited = sum(build.launches for build in builds if build.program.text == text)
    others = sum(build.launches for build in builds) - edited
    if others and not edited and after.outcome == "finished":
        raise UnsupportedError(
            f"`{first.kernel}` was not replaced, as the program built another source for it in its "
            "second run than in its first"
        )
    if others:
        return [
            f"The program builds `{first.kernel}` in several ways. The one most like the edit was "
            f"replaced: {edited:,} of its {edited + others:,} launches."
        ]
    return []
