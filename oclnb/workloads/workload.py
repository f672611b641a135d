"""What tuning needs to know about a kernel: how to build, launch and verify it."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self, TypeVar, runtime_checkable

import cloudpickle

from oclnb.errors import InputError
from oclnb.opencl import Runtime
from oclnb.opencl.programs import BuildRequest, Define
from oclnb.opencl.programs.preprocessor.defines import describe_defines
from oclnb.opencl.programs.preprocessor.discovery import check_overrides, discover
from oclnb.opencl.programs.sources import clean_text
from oclnb.opencl.trace.operation import Operation
from oclnb.workloads.space import LOCAL_SIZE, Variant, defines_of, format_value

_LONGEST_DEFINES = 160  # Characters, in an error's message.


class Verified(NamedTuple):
    """A result that was found right: its `output`, and its relative `error`."""

    output: Any
    error: float | None
    """The relative error, where the workload can tell."""


class Trial(Protocol):
    """One variant, built and with its data on the device."""

    def run(self) -> None:
        """Do the work once, from the first launch to the last transfer. The dry run can, too."""

    def launch(self) -> Sequence[Operation]:
        """Enqueue only the operations whose time counts, and return them."""

    def verify(self) -> Verified:
        """Judge what `run` gave. Raises `WrongResultError` unless it is right."""

    def reset(self) -> None:
        """Undo whatever `launch` did that would change the next one's work."""


@runtime_checkable
class Workload(Protocol):
    """Something to build, run, verify and time. It is pickled, and used in a worker process."""

    @property
    def request(self) -> BuildRequest:
        """What is compiled, before a variant adds its defines."""

    def with_request(self, request: BuildRequest) -> Self:
        """The same problem for another `request`: an edited source, or other defines or options."""

    def tunable(self) -> Mapping[str, Define]:
        """The defines that a sweep may set."""

    def describe(self) -> str:
        """The kernel and the size of its input. A sweep resumes only if this is unchanged."""

    def small(self) -> Workload:
        """The same kernel on an input that is small enough for a simulator."""

    def with_answer(self) -> Self:
        """The same, with anything costly that verifying needs worked out beforehand."""

    def prepare(self, rt: Runtime, variant: Variant) -> Trial:
        """Build a variant, and put fresh inputs and poisoned outputs on the device.

        Args:
            rt: the device.
            variant: values for defines, and optionally for "local_size".
        """


AnyWorkload = TypeVar("AnyWorkload", bound=Workload)


class WorkloadLike(Protocol):
    """A workload, or something that `as_workload` turns into one, such as a `Nonbonded`."""

    @property
    def request(self) -> BuildRequest:
        """What is compiled."""


@functools.singledispatch
def as_workload(subject: WorkloadLike) -> Workload:
    """A workload as it is, and a `Nonbonded` or its `Calculation` as one."""
    if not isinstance(subject, Workload):
        raise InputError(f"expected a KernelWorkload or a Nonbonded, not {type(subject).__name__}")
    return subject


@dataclass(frozen=True)
class PickledWorkload:
    """A pickled workload, which a worker need receive only once."""

    token: str
    title: str
    defines: dict[str, Any]
    data: bytes = field(repr=False)
    caveat: str = ""
    """What a verdict must add, if the workload has no answer of its own."""

    @classmethod
    def of(cls, workload: WorkloadLike) -> PickledWorkload:
        request = workload.request
        try:
            data = cloudpickle.dumps(workload)
        except Exception as error:
            raise InputError(
                f"the workload cannot be sent to a worker process ({error}). It may hold arrays "
                "and functions, but no Runtime, buffer or widget, even through a lambda"
            ) from error
        token, caveat = hashlib.sha256(data).hexdigest(), getattr(workload, "caveat", "")
        return cls(token, request.title, request.all_defines, data, caveat)

    def label(self, variant: Variant) -> str:
        """'saxpy.cl (defines: TILE=16; local size 64)', for messages."""
        parts = [_defines_in_brief(self.defines, defines_of(variant))]
        if LOCAL_SIZE in variant:
            parts.append(f"local size {format_value(variant[LOCAL_SIZE])}")
        return f"{self.title} ({'; '.join(parts)})"


def describe_build(request: BuildRequest) -> str:
    """'saxpy.cl (defines: TILE=16)'."""
    return f"{request.title} (defines: {describe_defines(request.all_defines)})"


def name_build(request: BuildRequest) -> str:
    """As `describe_build`, for the start of an error's message."""
    return f"{request.title} ({_defines_in_brief(request.all_defines, {})})"


def _defines_in_brief(fixed: Mapping[str, Any], chosen: Mapping[str, Any]) -> str:
    """A long list would bury the message that follows, so then only the `chosen` are named."""
    listed, others = describe_defines({**fixed, **chosen}), len(fixed.keys() - chosen.keys())
    if others and len(listed) > _LONGEST_DEFINES:
        listed = f"{describe_defines(chosen)} and {others} more" if chosen else f"{others} in all"
    return f"defines: {listed}"


def varied(request: BuildRequest, variant: Variant) -> BuildRequest:
    """The request with a variant's defines. False or 0 leaves an `#ifdef` flag undefined."""
    changes = defines_of(variant)
    request = request.with_defines(changes)
    if 0 not in changes.values():
        return request
    flags = [define.name for define in discover(request).defines.values() if define.kind == "flag"]
    off = {name for name in flags if changes.get(name) == 0}
    return request.replace(defines={n: v for n, v in request.defines.items() if n not in off})


def snapshot(workload: AnyWorkload) -> AnyWorkload:
    """A workload that carries its source files: safe from later edits, and fit for a cluster."""
    request = workload.request
    check_overrides(request)
    tree = request.tree()
    texts = {file: tree.as_written(file) for file in discover(request).files}
    source = texts.pop(request.main_file)
    files = {**request.overrides, **{Path(file): text for file, text in texts.items()}}
    # Some variants may include fewer of the files.
    return workload.with_request(request.replace(source=source, overrides=files, shared_with=files))


def source_texts(workload: Workload) -> list[str]:
    """The text of each file that the build can include, and of any other that was edited."""
    edits = {str(file): clean_text(text) for file, text in workload.request.overrides.items()}
    return sorted({**edits, **discover(workload.request).files}.values())


def fingerprint(workload: Workload, *, swept: Container[str] = ()) -> str:
    """Changes with the source, defines, options or problem, but not when files merely move.

    If the workload has an `input_digest`, that follows after a dash. Files of version 1 lack it.
    """
    request = workload.request
    defines = {n: v for n, v in sorted(request.all_defines.items()) if n not in swept}
    facts = [
        source_texts(workload),
        describe_defines(defines),
        repr(request.options.with_environment()),
        workload.describe(),
    ]
    digest = hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]
    return f"{digest}-{workload.input_digest}" if hasattr(workload, "input_digest") else digest
