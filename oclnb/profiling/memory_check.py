"""Runs a workload under the Oclgrind simulator, and pins what it finds to source lines."""

from __future__ import annotations

import functools
import re
import shutil
import tempfile
import threading
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from oclnb import display
from oclnb.errors import CheckError, Error, UnsupportedError
from oclnb.opencl import OpenCLError
from oclnb.opencl.programs import Message, discover
from oclnb.workers import jobs
from oclnb.workers.child import Target
from oclnb.workers.isolation import plain_variant
from oclnb.workers.worker import Call, Worker
from oclnb.workloads.errors import KernelCrashError, KernelTimeoutError
from oclnb.workloads.space import Variant
from oclnb.workloads.workload import Parcel, WorkloadLike, as_workload

MAX_INPUT_BYTES = 16_000_000
# Without optimisation and inlining every access keeps its line, and the compiler emits nothing
# that Oclgrind 21.10 cannot interpret.
_UNOPTIMISED = "-cl-opt-disable -Dalways_inline=unused"
_OPTIONS = ("--data-races", "--max-errors", "2000", "--build-options", _UNOPTIMISED)

_REPORT = re.compile(r"^(?=\S)", re.MULTILINE)
_FATAL = re.compile(r"OCLGRIND FATAL ERROR.*\n(.*)")
_PLACE = re.compile(r"^\s*At line (\d+) (?:\(column (\d+)\) )?of (.*):$", re.MULTILINE)
_WORK_ITEM = re.compile(r"Global(\(\d+,\d+,\d+\))")
_ADDRESS = re.compile(r" at (\w+) memory address 0x[0-9a-f]+")


@dataclass(frozen=True, repr=False)
class MemoryReport:
    """Invalid accesses, data races and divergent barriers, each once for each source line.

    Attributes:
        label: the kernel's title and defines.
        messages: the faults, each with its file and line.
    """

    label: str
    messages: tuple[Message, ...]

    @property
    def ok(self) -> bool:
        """Whether no fault was found."""
        return not self.messages

    def check(self) -> None:
        """Raise `CheckError` if anything was found."""
        if self.messages:
            raise CheckError("\n".join([f"{self.label} misuses memory:", *map(str, self.messages)]))

    def __repr__(self) -> str:
        return f"<MemoryReport of {self.label}: {'clean' if self.ok else 'faults found'}>"

    def _repr_html_(self) -> display.Html:
        if self.ok:
            text = f"Oclgrind found no invalid access and no data race in {self.label}."
            return display.note(text, "good")
        rows = [(message.place, message.text) for message in self.messages]
        return display.html_table(["Line", "Fault"], rows, caption=f"Oclgrind on {self.label}")


def oclgrind_path() -> str | None:
    return shutil.which("oclgrind")


def check_memory(
    workload: WorkloadLike,
    variant: Variant | None = None,
    *,
    time_limit: float = 60.0,
    stop: threading.Event | None = None,
) -> MemoryReport:
    """Launch `workload.small()` once under Oclgrind, in a process of its own.

    Args:
        workload: a `KernelWorkload` or a `Nonbonded`.
        variant: values for defines, and optionally for "local_size".
        time_limit: seconds allowed for the simulated launch.
        stop: another thread can end the check by setting it.

    Raises:
        UnsupportedError: Oclgrind is missing, or cannot simulate this kernel or so large an input.

    Example:
        oclnb.check_memory(workload).check()
    """
    oclgrind = oclgrind_path()
    if oclgrind is None:
        raise UnsupportedError(
            "Checking memory needs Oclgrind, which is not on the PATH. Install it with "
            "`apt install oclgrind` or `conda install -c conda-forge oclgrind`."
        )
    small = as_workload(workload).small()
    variant, parcel = plain_variant(variant), Parcel.of(small)
    advice = "Oclgrind is far slower than a device: give the workload small=."
    if len(parcel.data) > MAX_INPUT_BYTES:
        raise UnsupportedError(
            f"The input is over {display.format_bytes(MAX_INPUT_BYTES)}. {advice}"
        )
    job = functools.partial(jobs.launch_once, variant=variant)
    call = Call(job, [parcel], parcel.label(variant), Target("oclgrind"), time_limit, stop=stop)
    log, cut_short = _simulate(oclgrind, call)
    messages = read_oclgrind_log(log)
    if not messages and (fatal := _FATAL.search(f"{log}\n{call.printed}")):
        raise UnsupportedError(f"Oclgrind cannot simulate {call.label}: {fatal[1]}")
    if not messages and isinstance(cut_short, KernelTimeoutError):
        raise KernelTimeoutError(f"Under Oclgrind, {cut_short} {advice}")
    if not messages and cut_short:
        raise cut_short
    files = discover(small.request).files
    return MemoryReport(call.label, tuple(_with_full_path(each, files) for each in messages))


def _simulate(oclgrind: str, call: Call) -> tuple[str, Error | None]:
    """Oclgrind's log, and what ended the run early, if anything did."""
    with tempfile.TemporaryDirectory(prefix="oclnb-") as folder:
        log = Path(folder, "log")
        log.touch()
        cut_short = None
        try:
            with closing(Worker([oclgrind, *_OPTIONS, "--log", str(log)])) as worker:
                worker.run(call)
        except (KernelCrashError, KernelTimeoutError, OpenCLError) as error:
            cut_short = error
        return log.read_text(errors="replace"), cut_short


def _with_full_path(message: Message, files: Container[str]) -> Message:
    """Clang's debug information drops whatever a path shares with the working folder."""
    if message.file is None or message.file in files:
        return message
    guesses = [folder / message.file for folder in (Path.cwd(), *Path.cwd().parents)]
    found = [path for path in guesses if str(path) in files] or [*filter(Path.is_file, guesses)]
    return replace(message, file=str(found[0])) if found else message


def read_oclgrind_log(log: str) -> tuple[Message, ...]:
    """One message for each fault and line, with its count and the first work-item at fault."""
    counts: Counter[Message] = Counter()
    first: dict[Message, str] = {}
    for report in _REPORT.split(log):
        if "\n\t" not in report or _FATAL.match(report):
            continue
        for message, work_item in _messages(report):
            counts[message] += 1
            first.setdefault(message, work_item)
    at_least = "at least " if "suppressing further errors" in log else ""
    messages = []
    for message, count in counts.items():
        notes = [f"{at_least}{count:,} times"] if count > 1 else []
        if work_item := first[message]:
            notes.append(f"{'first in' if count > 1 else 'in'} work-item {work_item}")
        text = f"{message.text} ({', '.join(notes)})" if notes else message.text
        messages.append(replace(message, text=text))
    return tuple(messages)


def _messages(report: str) -> Iterator[tuple[Message, str]]:
    """A race has two places, and is shown at both."""
    heading = _ADDRESS.sub(r" in \1 memory", report.partition("\n")[0]).strip()
    places = [(file, int(line)) for line, _, file in _PLACE.findall(report)]
    work_items = _WORK_ITEM.findall(report)
    if not places:
        yield Message("error", heading), ""
    for index, (file, line) in enumerate(places):
        if (file, line) in places[:index]:
            continue
        others = [_place(*other, beside=file) for other in places if other != (file, line)]
        text = f"{heading}, with {others[0]}" if others else heading
        yield Message("error", text, file, line), "".join(work_items[index : index + 1])


def _place(file: str, line: int, *, beside: str) -> str:
    return f"line {line}" if file == beside else f"{Path(file).name}:{line}"
