"""The hints and times of any program that uses OpenCL."""

from __future__ import annotations

import os
import signal
from collections import Counter
from collections.abc import Sequence
from functools import partial

from oclnb.errors import UnsupportedError
from oclnb.hints.diagnosis import Command, Diagnosis, Outcome
from oclnb.intercept.native.calls import Findings, ProcessCalls
from oclnb.intercept.native.running import (
    Ending,
    as_words,
    no_layer_error,
    run_under_layer,
    scratch_folder,
)
from oclnb.intercept.second_opinion import DRY_RUN_REMARK, conclude
from oclnb.opencl.hardware.devices import Device
from oclnb.opencl.hardware.selection import DeviceLike, select_device
from oclnb.opencl.programs.sources import StrPath
from oclnb.opencl.trace.operation import Setting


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
        device: the one device that it gets, whichever it asks for, such as "intel-dry-run". By
            default it picks its own.
        second_opinion: where its driver sends no hints, replay its calls on the dry run for
            Intel's. By default this is done unless a device is named.
        folder: its working folder.

    Raises:
        UnsupportedError: there is no C compiler, or no OpenCL call could be seen.

    Example:
        found = oclnb.diagnose_program(["gmx", "mdrun", "-nb", "gpu"], device="intel-dry-run")
        print(found.report())
    """
    words, chosen = as_words(command), named_device(device)
    dry = chosen if chosen and chosen.dry_run else None
    findings = Findings(dry)
    with scratch_folder() as scratch:
        taker = partial(ProcessCalls, findings)
        ending = run_under_layer(words, taker, scratch, device=chosen, folder=folder)
        places, code = findings.sites.named()
    if not findings.layer_started:
        raise no_layer_error(words, ending)
    if not findings.origins:
        raise UnsupportedError(
            f"{words[0]} {ending.describe()} without opening an OpenCL context, so there is "
            "nothing to report. If it found no device that it likes, --device gives it one."
        )
    sets = findings.ledger.close()
    work: Counter[Setting] = Counter()
    for alike in sets:
        work[alike.example.setting] += alike.count
    origin = findings.origins[max(findings.origins, key=work.__getitem__)]
    consult = chosen is None if second_opinion is None else second_opinion
    recording, remarks = conclude(
        findings.ledger, sets, origin, second_opinion=consult, places=places
    )
    used = [each.device for setting, each in findings.origins.items() if work[setting]]
    if len(set(used)) > 1:
        remarks.append(f"The work of several devices is added up: {', '.join(used)}.")
    if dry:
        remarks.append(DRY_RUN_REMARK)
    if findings.records_lost:
        remarks.append("The temporary folder was full, so later calls are missing; set TMPDIR.")
    if ending.left_running:
        pids = ", ".join(map(str, ending.left_running))
        remarks.append(f"Later calls of the processes that it left running ({pids}) are missing.")
    read_zeros = dry is not None and any(
        t.kind in ("launch", "read", "map") for t in recording.totals
    )
    outcome = _outcome(ending, zeros=read_zeros)
    real = chosen.selector if chosen and not dry else None
    return Diagnosis(
        recording,
        code,
        outcome,
        "" if outcome == "finished" else f"{words[0]} {ending.describe()}",
        tuple(remarks),
        Command(tuple(words), os.path.abspath(folder or "."), real),
        ending.status,
    )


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
