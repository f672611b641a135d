"""Intel's hints for work that ran on another device, from a replay on the dry run."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import pyopencl as cl

from oclnb.errors import Error, InputError
from oclnb.hints import Hint, Recording
from oclnb.hints.opinion import SecondOpinion, Step
from oclnb.hints.recording import Origin
from oclnb.intercept.foreign import ForeignProgram
from oclnb.intercept.ledger import Ledger, OperationSet
from oclnb.intercept.player import Player
from oclnb.opencl.context import ALL_LEVELS
from oclnb.opencl.errors import DeviceError
from oclnb.opencl.hardware.devices import Device, dry_run_device
from oclnb.opencl.hardware.dryrun import available_models
from oclnb.opencl.runtime import Runtime
from oclnb.opencl.trace.recorder import Trace
from oclnb.opencl.trace.specs import LaunchSpec

Progress = Callable[[int, int], object]
DOUBLES = re.compile(r"\b(double\d*|float64|complex128|cl_khr_fp64)\b")
MAX_REPLAYS = 500
DRY_RUN_REMARK = (
    "This is Intel's real driver, but it runs no kernel: outputs and times mean nothing."
)
_MODELS_WITH_DOUBLES = ("skl", "mtl", "lnl")


def model_with_doubles() -> str | None:
    return next((model for model in available_models() if model in _MODELS_WITH_DOUBLES), None)


def opinion_on(trace: Trace, model: str, *, progress: Progress | None = None) -> SecondOpinion:
    """The second opinion on what a runtime has done so far."""
    ledger, operations = Ledger(), list(trace)
    for operation in operations:
        if operation.spec is not None:
            ledger.add(operation)
    if not (sets := ledger.close()):
        raise InputError("there is nothing to replay yet: run a transfer or a kernel first")
    device = dry_run_device(model)
    steps = [step for _, step in _replay(sets, device, progress)]
    older = max(0, sum(total.count for total in trace.totals()) - len(operations))
    left_out = older + sum(alike.count for alike in sets) - sum(step.count for step in steps)
    return SecondOpinion.of(trace.device.name, device.name, steps, left_out=left_out)


def conclude(
    ledger: Ledger,
    sets: Sequence[OperationSet],
    origin: Origin,
    *,
    second_opinion: bool,
    places: Mapping[str, str | None] | None = None,
) -> tuple[Recording, list[str]]:
    """The recording of a closed ledger, and remarks that say whose word its hints are."""
    silent = [s for s in sets if s.example.spec is not None and not s.example.setting.diagnostics]
    remarks = []
    if second_opinion and silent:
        try:
            device = _model_for(silent)
            steps = _replay(silent, device)
        except DeviceError as error:
            remarks.append(f"There is no second opinion from Intel's driver. {error}")
        except KeyboardInterrupt:  # The run itself may have taken hours.
            remarks.append("There is no second opinion from Intel's driver: it was interrupted.")
        else:
            _enter(ledger, steps)
            recording = ledger.recording(origin._replace(levels=ALL_LEVELS), places)
            measured = "The bytes" if origin.timer_fault else "The times and the bytes"
            labels = (
                f"{measured} copied are those of {origin.device}. The hints are from "
                f"a replay of the same calls on {device.name}, which runs no kernel."
            )
            return replace(recording, hints_from=device.name), [labels, *_gaps(silent, steps)]
    recording = ledger.recording(origin, places)
    if recording.groups and not recording.levels:
        remarks.insert(0, f"These are oclnb's estimates: {recording.driver} sends no hints.")
    return recording, remarks


def _model_for(sets: Sequence[OperationSet]) -> Device:
    """A model that can build the kernels, and otherwise one with memory like the real device's."""
    specs = (alike.example.spec for alike in sets)
    programs = {spec.request for spec in specs if isinstance(spec, LaunchSpec)}
    sources = (p.text if isinstance(p, ForeignProgram) else p.source or "" for p in programs)
    if any(map(DOUBLES.search, sources)) and (model := model_with_doubles()):
        return dry_run_device(model)
    discrete = not sets[0].example.setting.model.unified and "dg1" in available_models()
    return dry_run_device("discrete" if discrete else "integrated")


def _replay(
    sets: Sequence[OperationSet], device: Device, progress: Progress | None = None
) -> list[tuple[OperationSet, Step]]:
    """Repeat one operation of each of the costliest sets, and note what the driver says."""
    chosen = sorted(sets, key=lambda alike: (-alike.total_ms, -alike.total_bytes))[:MAX_REPLAYS]
    steps = []
    with Runtime(device, diagnostics=True) as dry:
        player = Player(dry)
        for done, alike in enumerate(chosen):
            if progress:
                progress(done, len(chosen))
            steps.append((alike, _step(alike, player)))
            player.forget_memory()
    return steps


def _step(alike: OperationSet, player: Player) -> Step:
    example = alike.example
    step = Step(example.kind, example.name, None, None)
    step.add(alike)
    try:
        hints, step.copies, step.source = player.play(example).verdict
    except (Error, cl.Error) as error:
        hints, step.refusal = (), str(error) or type(error).__name__
    step.hints = tuple(replace(h, subject=example.name, nbytes=example.nbytes) for h in hints)
    if isinstance(example.spec, LaunchSpec):
        step.hints = (*player.remarks_on(example.spec), *step.hints)
    return step


def _enter(ledger: Ledger, steps: Sequence[tuple[OperationSet, Step]]) -> None:
    """Put Intel's hints in place of the estimates. Those on a kernel's creation count once."""
    on_creation: dict[object, tuple[Hint, OperationSet]] = {}
    for alike, step in steps:
        if step.refusal is None:
            alike.told = tuple(hint for hint in step.hints if hint.action)
            on_creation |= {h.repeat_key: (h, alike) for h in step.hints if not h.action}
    for hint, alike in on_creation.values():
        ledger.add_hint(hint, alike.example.issued)


def _gaps(sets: Sequence[OperationSet], steps: Sequence[tuple[OperationSet, Step]]) -> list[str]:
    """Remarks on the sets that were refused or left out."""
    refusals = {step.name: step.refusal for _, step in steps if step.refusal}
    remarks = [
        f"Intel's driver could not replay `{name}`, which keeps oclnb's estimates: {_gist(why)}"
        for name, why in list(refusals.items())[:5]
    ]
    if left_out := max(0, len(refusals) - 5) + len(sets) - len(steps):
        remarks.append(f"{left_out:,} more kinds of call were not replayed, and keep estimates.")
    return remarks


def _gist(message: str) -> str:
    """The first complaint of a build log, or else the first line."""
    lines = message.splitlines()
    return next((line for line in lines if "error:" in line), lines[0]).strip()[:300]
