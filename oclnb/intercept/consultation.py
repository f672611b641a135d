"""Intel's hints for a program that ran on another device, from a replay on the dry run."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyopencl as cl

from oclnb.errors import Error
from oclnb.hints import Hint, Recording
from oclnb.intercept.foreign import ForeignProgram
from oclnb.intercept.ledger import Alike, Ledger, Origin
from oclnb.opencl.context import ALL_LEVELS
from oclnb.opencl.errors import DeviceError
from oclnb.opencl.hardware.devices import Device, dry_run_device
from oclnb.opencl.hardware.dryrun import available_models
from oclnb.opencl.replay import Player
from oclnb.opencl.runtime import Runtime
from oclnb.opencl.trace.specs import LaunchSpec

DOUBLES = re.compile(r"\b(double\d*|float64|complex128|cl_khr_fp64)\b")
MAX_REPLAYS = 500
DRY_RUN_REMARK = (
    "This is Intel's real driver, but it runs no kernel: outputs and times mean nothing."
)
_MODELS_WITH_DOUBLES = ("skl", "mtl", "lnl")


def model_with_doubles() -> str | None:
    return next((model for model in available_models() if model in _MODELS_WITH_DOUBLES), None)


def conclude(
    ledger: Ledger,
    sets: Sequence[Alike],
    origin: Origin,
    *,
    second_opinion: bool,
    places: Mapping[str, str | None] | None = None,
) -> tuple[Recording, list[str]]:
    """The recording of a closed ledger, and remarks that say whose word its hints are."""
    silent = [alike for alike in sets if not alike.example.setting.diagnostics]
    remarks = []
    if second_opinion and any(alike.example.spec is not None for alike in silent):
        try:
            device = _model_for(silent)
        except DeviceError as error:
            remarks.append(f"There is no second opinion from Intel's driver. {error}")
        else:
            remarks += _replay(ledger, silent, device)
            recording = ledger.recording(origin._replace(levels=ALL_LEVELS), places)
            labels = (
                f"The times and the bytes copied are those of {origin.device}. The hints are from "
                f"a replay of the same calls on {device.name}, which runs no kernel."
            )
            return replace(recording, hints_from=device.name), [labels, *remarks]
    recording = ledger.recording(origin, places)
    if recording.groups and not recording.levels:
        remarks.insert(0, f"These are oclnb's estimates: {recording.driver} sends no hints.")
    return recording, remarks


def _model_for(sets: Sequence[Alike]) -> Device:
    """A model that can build the kernels, and otherwise one with memory like the real device's."""
    specs = (alike.example.spec for alike in sets)
    programs = {spec.request for spec in specs if isinstance(spec, LaunchSpec)}
    sources = (p.text if isinstance(p, ForeignProgram) else p.source or "" for p in programs)
    if any(map(DOUBLES.search, sources)) and (model := model_with_doubles()):
        return dry_run_device(model)
    discrete = not sets[0].example.setting.model.unified and "dg1" in available_models()
    return dry_run_device("discrete" if discrete else "integrated")


def _replay(ledger: Ledger, sets: Sequence[Alike], device: Device) -> list[str]:
    """Give each set Intel's hints, costliest first. Returns remarks on what was left out."""
    playable = [alike for alike in sets if alike.example.spec is not None]
    playable.sort(key=lambda alike: (-alike.total_ms, -alike.total_bytes))
    refusals: dict[str, str] = {}
    on_creation: dict[object, tuple[Hint, float]] = {}
    with Runtime(device, diagnostics=True) as dry:
        player = Player(dry)
        for alike in playable[:MAX_REPLAYS]:
            example = alike.example
            try:
                hints = player.play(example).hints
            except (Error, cl.Error) as error:
                refusals.setdefault(example.name, _gist(error))
                continue
            finally:
                player.forget_memory()
            cause = {"subject": example.name, "nbytes": example.nbytes}
            alike.told = tuple(replace(hint, **cause) for hint in hints)  # type: ignore[arg-type]
            if isinstance(example.spec, LaunchSpec):
                for hint in player.remarks_on(example.spec):
                    on_creation[hint.repeat_key] = hint, example.issued
    for hint, at in on_creation.values():
        ledger.add_hint(hint, at)
    remarks = [
        f"Intel's driver could not replay `{name}`, which keeps oclnb's estimates: {why}"
        for name, why in list(refusals.items())[:5]
    ]
    if left_out := max(0, len(refusals) - 5) + len(playable[MAX_REPLAYS:]):
        remarks.append(f"{left_out:,} more kinds of call were not replayed, and keep estimates.")
    return remarks


def _gist(error: Exception) -> str:
    """The first complaint of a build log, or else the message's first line."""
    lines = str(error).splitlines() or [""]
    return next((line for line in lines if "error:" in line), lines[0]).strip()[:300]
