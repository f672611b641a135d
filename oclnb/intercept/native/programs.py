"""The hints and times of any program that uses OpenCL."""

from __future__ import annotations

import os
import signal
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from oclnb.errors import UnsupportedError
from oclnb.hints.diagnosis import Command, Diagnosis, Outcome
from oclnb.intercept.native.calls import Findings, ProcessCalls
from oclnb.intercept.native.running import (
    NO_CACHES,
    Ending,
    as_words,
    no_layer_error,
    run_under_layer,
    scratch_folder,
)
from oclnb.intercept.second_opinion import DRY_RUN_REMARK, conclude
from oclnb.intercept.virtual.poses import Pose, pose_named
from oclnb.intercept.virtual.server import VirtualDriver, posing
from oclnb.opencl.hardware.devices import Device, real_devices
from oclnb.opencl.hardware.selection import DeviceLike, select_device
from oclnb.opencl.programs.sources import StrPath
from oclnb.opencl.trace.operation import Setting

TRY_A_VIRTUAL_GPU = (
    "`--device virtual-nvidia` or `--device virtual-amd` runs its GPU code on any machine."
)


class Offer(NamedTuple):
    """What a program is given: a `device`, or None for its own choice.

    With a `pose`, the program sees that virtual GPU, and the device only holds its memory.
    """

    device: Device | None
    pose: Pose | None = None

    @classmethod
    def of(cls, wish: DeviceLike) -> Offer:
        if (pose := pose_named(wish)) is None:
            return cls(named_device(wish))
        has_cpu = any(device.kind == "cpu" for device in real_devices())
        return cls(select_device("cpu" if has_cpu else ""), pose)

    @property
    def selector(self) -> str | None:
        """What names it again, if it runs kernels."""
        if self.pose:
            return self.pose.selector
        return self.device.selector if self.device and not self.device.dry_run else None


def diagnose_program(
    command: Sequence[StrPath] | StrPath,
    *,
    device: DeviceLike = None,
    second_opinion: bool | None = None,
    folder: StrPath | None = None,
) -> Diagnosis:
    """Run any program unchanged, and collect its hints and device times. This needs Linux.

    The program keeps its input, output and signals. Its threads and child processes are followed.
    If it fails or crashes, the result has what was seen until then, and says so in `outcome`.

    Args:
        command: the program and its arguments, as a list.
        device: the one device that it gets, whichever it asks for, such as "intel-dry-run",
            "virtual-nvidia" or "virtual-amd". By default it picks its own.
        second_opinion: where its driver sends no hints, replay its calls on the dry run for
            Intel's. By default this is done unless a real device is named.
        folder: its working folder.

    Raises:
        UnsupportedError: there is no C compiler, or no OpenCL call could be seen.

    Example:
        found = oclnb.diagnose_program(["gmx", "mdrun", "-nb", "gpu"], device="intel-dry-run")
        print(found.report())
    """
    words, offer = as_words(command), Offer.of(device)
    if second_opinion is None:
        second_opinion = offer.device is None or offer.pose is not None
    with scratch_folder() as scratch:
        return watch_program(words, offer, scratch, second_opinion=second_opinion, folder=folder)


def watch_program(
    words: Sequence[str],
    offer: Offer,
    scratch: Path,
    calls: Callable[..., ProcessCalls] = ProcessCalls,
    *,
    second_opinion: bool,
    folder: StrPath | None,
    variables: Mapping[str, str] | None = None,
    stop: threading.Event | None = None,
) -> Diagnosis:
    """`diagnose_program`, where `calls` makes what takes the records of each process."""
    dry = offer.device if offer.device and offer.device.dry_run else None
    findings = Findings(dry)
    with posing(offer.pose, scratch, costed=True) as gpu:
        ending = run_under_layer(
            words,
            partial(calls, findings),
            scratch,
            device=offer.device,
            folder=folder,
            variables={**(NO_CACHES if gpu or second_opinion else {}), **(variables or {})},
            stop=stop,
        )
    places, code = findings.sites.named()
    if not findings.layer_started:
        raise no_layer_error(words, ending)
    if not findings.origins:
        advice = "" if gpu else f" If it found no GPU that it likes, {TRY_A_VIRTUAL_GPU}"
        raise UnsupportedError(
            f"{words[0]} {ending.describe()} without opening an OpenCL context, so there is "
            f"nothing to report.{advice}"
        )
    sets = findings.ledger.close()
    work: Counter[Setting] = Counter()
    for alike in sets:
        work[alike.example.setting] += alike.count
    origin = findings.origins[max(findings.origins, key=work.__getitem__)]
    if gpu:
        origin = origin._replace(timer_fault="its kernels are emulated")
    recording, remarks = conclude(
        findings.ledger, sets, origin, second_opinion=second_opinion, places=places
    )
    used = [each.device for setting, each in findings.origins.items() if work[setting]]
    if len(set(used)) > 1:
        remarks.append(f"The work of several devices is added up: {', '.join(used)}.")
    if dry:
        remarks.append(DRY_RUN_REMARK)
    if gpu:
        recording = replace(recording, modelled_costs=dict(gpu.launcher.costs))
        remarks += _remarks_on(gpu)
    remarks += findings.gaps()
    if findings.found_no_gpu:
        remarks.append(f"It looked for a GPU, and found none. {TRY_A_VIRTUAL_GPU}")
    if findings.records_lost:
        remarks.append("The temporary folder was full, so later calls are missing; set TMPDIR.")
    if ending.left_running:
        pids = ", ".join(map(str, ending.left_running))
        remarks.append(f"Later calls of the processes that it left running ({pids}) are missing.")
    read_zeros = dry is not None and any(
        t.kind in ("launch", "read", "map") for t in recording.totals
    )
    outcome = _outcome(ending, zeros=read_zeros)
    reason = "" if outcome == "finished" else f"{words[0]} {ending.describe()}"
    if gpu and gpu.refusal:  # A script may have gone on without the process that was ended.
        outcome, reason = "failed", f"the virtual GPU ended {words[0]}: {gpu.refusal}"
    again = Command(tuple(words), os.path.abspath(folder or "."), offer.selector)
    status = ending.status or int(outcome == "failed")
    return Diagnosis(recording, code, outcome, reason, tuple(remarks), again, status)


def _remarks_on(gpu: VirtualDriver) -> list[str]:
    label = (
        f"The shares are of the kernels' cost under a model ({gpu.pose.model.chip.name}), which "
        "leaves out transfers. Nothing was timed, and any times that the program prints mean "
        "nothing."
    )
    return [label, *gpu.programs.remarks]


def named_device(wish: DeviceLike) -> Device | None:
    """None if neither `wish` nor OCLNB_DEVICE names one."""
    return None if wish is None and not os.environ.get("OCLNB_DEVICE") else select_device(wish)


def _outcome(ending: Ending, *, zeros: bool) -> Outcome:
    if ending.interrupted or ending.status == -signal.SIGINT:
        return "interrupted"
    if ending.status == 0:
        return "finished"
    gave_up = ending.status > 0 or ending.status == -signal.SIGABRT  # As a failed assert() does.
    return "stopped" if zeros and gave_up else "failed"
