"""The panel that picks a device and turns on Intel's diagnostics."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import ipywidgets

from oclnb import display
from oclnb.errors import InputError
from oclnb.opencl import (
    DRY_RUN,
    Device,
    DeviceError,
    Runtime,
    install_intel_driver,
    select_device,
)
from oclnb.opencl.context import ALL_LEVELS, level_names
from oclnb.opencl.hardware import dryrun
from oclnb.opencl.hardware.devices import no_device_message, real_devices
from oclnb.opencl.hardware.selection import DeviceLike, best_working
from oclnb.opencl.runtime import diagnostics_by_default
from oclnb.widgets.core.bench import Bench
from oclnb.widgets.core.card import Status
from oclnb.widgets.core.controls import HtmlView, control, row, set_visible
from oclnb.widgets.core.export import python_cell
from oclnb.widgets.core.outcome import Inputs
from oclnb.widgets.core.panel import Panel

_DRY_RUN_NOTE = (
    "This is Intel's real driver with no GPU behind it. It compiles kernels and sends hints, "
    "but runs nothing, so it gives no energies and no times."
)
_STAND_IN_OFFER = (
    "This device's driver sends no hints. Tick the box for real ones: each run is then repeated on "
    "Intel's driver, with no GPU needed."
)


def device_choices() -> list[tuple[str, str]]:
    """Labels and ids for a dropdown. No dry-run model is started until it is picked."""
    choices = [(f"{d.id}  {d.name} ({d.kind.upper()})", d.id) for d in real_devices()]
    models = dryrun.available_models()
    return choices + [(dryrun.device_name(model), dryrun.device_id(model)) for model in models]


@dataclass(frozen=True, eq=False)
class _Runtimes(Inputs):
    runtime: Runtime | None
    stand_in: Runtime | None


class ContextPanel(Panel[_Runtimes, None]):
    """Chooses the device and the driver hints. Each change opens a new `runtime`.

    `on_change` callbacks get the panel. A runtime that the panel has left stays usable for
    whoever still holds it.

    Args:
        device: as for `Runtime`, a `Runtime` to start from, or another `ContextPanel` to follow.
        diagnostics: whether to ask Intel's driver for hints.
        levels: the levels of hints to ask for.
        bench: that of a layout, such as the workbench. Its tools repeat each run on Intel's dry
            run, so there the checkbox works on any device.
    """

    _is_followed = True

    def __init__(
        self,
        device: DeviceLike | Runtime | ContextPanel = None,
        diagnostics: bool | None = None,
        *,
        levels: str | Iterable[str] = ALL_LEVELS,
        bench: Bench | None = None,
    ) -> None:
        first_levels = level_names(levels)
        # The user's wish outlasts a visit to a device that cannot grant it.
        self._wanted = diagnostics_by_default() if diagnostics is None else diagnostics
        self._last_real: Device | None = None
        if not isinstance(device, Runtime | ContextPanel | None):
            device = select_device(device)
        super().__init__("Device and context", bench)
        self.add_class("oclnb-context")
        self._models = dryrun.available_models()
        self.device_choice = control(ipywidgets.Dropdown, "Device")
        self.diagnostics_box = control(ipywidgets.Checkbox, "Intel diagnostics")
        self.level_boxes = {
            name: control(
                ipywidgets.Checkbox, name, tooltip=f"Ask for the hints that the driver calls {name}"
            )
            for name in ALL_LEVELS
        }
        self.fetch_button = self.button(
            "Fetch Intel's driver",
            self.fetch_driver,
            starts=True,
            tooltip="Download it for real hints. That needs no root and no Intel GPU",
        )
        self.hints_button = self.button("", self.use_hinting_device)
        self.back_button = self.button("Back to a real device", self.use_real_device)
        self._explanation = HtmlView()
        self.watch(lambda: self.select(self.device_choice.value), self.device_choice)
        self.watch(
            lambda: self.select(diagnostics=self.diagnostics_box.value), self.diagnostics_box
        )
        self.watch(self._levels_ticked, *self.level_boxes.values())
        boxes = self.device_choice, self.diagnostics_box, *self.level_boxes.values()
        with self.showing_errors():
            if isinstance(device, Runtime | ContextPanel):
                self.set_runtime(device)
            else:
                self._open(device or select_device(), self._wanted, first_levels)
        self.arrange(
            [
                row(*boxes, self.fetch_button, self.stop_button),
                row(self.hints_button, self.back_button),
                self._explanation,
            ]
        )

    @property
    def runtime(self) -> Runtime | None:
        """None only while there is no device to open."""
        return self.bench.runtime

    def select(
        self,
        device: DeviceLike = None,
        *,
        diagnostics: bool | None = None,
        levels: str | Iterable[str] | None = None,
    ) -> Runtime:
        """Open a runtime with these changes. After a failure, the previous one stays.

        Args:
            device, diagnostics, levels: as for the panel itself. None keeps what is in force.
        """
        rt = self.runtime
        if diagnostics is None:
            diagnostics = rt.diagnostics if rt and rt.device.supports_diagnostics else self._wanted
        names = level_names((rt.levels if rt else ALL_LEVELS) if levels is None else levels)
        return self._open(device or (rt.device if rt else None), diagnostics, names)

    def set_runtime(self, rt: Runtime | ContextPanel) -> None:
        """Show `rt`, a runtime that was opened elsewhere, or follow another panel."""
        self.bench.use(rt)
        self.bench.change(stand_in=self._stand_in_for(self.rt, self._wanted))

    def use_hinting_device(self) -> Runtime:
        """Turn diagnostics on, on an Intel GPU if there is one and else on the dry-run device."""
        return self.select(_intel_gpu() or DRY_RUN, diagnostics=True)

    def use_real_device(self) -> Runtime:
        """Leave the dry-run device for the one that was in use before."""
        if not real_devices():
            raise DeviceError(no_device_message())
        rt = self.runtime
        before = rt.device if rt and not rt.dry_run else self._last_real
        return self.select(before or best_working(real_devices()))

    def fetch_driver(self) -> Runtime:
        """Fetch Intel's driver with `oclnb.install_intel_driver`, and turn its hints on."""
        with self.job.working("Fetching Intel's driver") as job:

            def report(step: str) -> None:
                job.check()
                job.stage(step.rstrip(".… "))

            job.stoppable(lambda: install_intel_driver(progress=report))
            stays = self.is_part and self.runtime is not None
            return self.select(diagnostics=True) if stays else self.use_hinting_device()

    def inputs(self) -> _Runtimes:
        return _Runtimes(self.bench.runtime, self.bench.stand_in)

    def status(self, value: None) -> Status:
        if self.runtime is None:
            return "no device", "bad"
        if self.bench.stand_in is not None:
            return "Intel's hints, from a dry run", "good"
        on = self.runtime.diagnostics
        return ("driver hints on", "good") if on else ("estimates only", "neutral")

    def device_name(self) -> str:
        return ""  # The menu names it.

    def render(self, inputs: _Runtimes | None, outcome: object) -> None:
        rt, intel = self.runtime, _intel_gpu()
        own = rt is not None and rt.device.supports_diagnostics
        lent = rt is not None and self._can_stand_in(rt)
        on = rt is not None and (rt.diagnostics or self.bench.stand_in is not None)
        is_new = self.is_new("explanation", rt, self._models)
        self.put(self.device_choice, rt and rt.device.id, device_choices() if is_new else None)
        self.put(self.diagnostics_box, on)
        self.diagnostics_box.disabled = not (own or lent)
        self.diagnostics_box.tooltip = _STAND_IN_OFFER if lent else (rt and rt.silence_reason) or ""
        for name, box in self.level_boxes.items():
            self.put(box, name in (rt.levels if rt else ALL_LEVELS))
            box.disabled = not on
        self.hints_button.description = f"Get hints on {'the Intel GPU' if intel else 'a dry run'}"
        set_visible(self.hints_button, not (own or lent) and bool(intel or self._models))
        set_visible(self.back_button, rt is not None and rt.dry_run and bool(real_devices()))
        set_visible(self.stop_button, self.running)
        if is_new:
            can_fetch = not (intel or self._models) and dryrun.can_install()
            set_visible(self.fetch_button, can_fetch)
            for box in self.level_boxes.values():  # The button takes their place.
                set_visible(box, not can_fetch)
            # In a layout, the hints themselves say where they come from.
            self._explanation.show(None if self.is_part and (own or lent) else _explain(rt))

    def python(self, inputs: _Runtimes) -> str:
        return python_cell(inputs.runtime, "rt" if inputs.runtime else "oclnb.devices()")

    def choices(self) -> dict[str, Any]:
        """A panel that follows another leaves these to that one."""
        if (rt := self.runtime) is None or self.bench.leader is not None:
            return {}
        return {"device": rt.device.id, "diagnostics": self._wanted, "levels": list(rt.levels)}

    def restore(self, choices: Mapping[str, Any]) -> None:
        if choices and self.bench.leader is None:
            wanted, levels = choices.get("diagnostics"), choices.get("levels")
            self.select(choices.get("device"), diagnostics=wanted, levels=levels)

    def _open(self, device: DeviceLike, wanted: bool, levels: Iterable[str]) -> Runtime:
        with self.waiting("Opening the device"):
            chosen = select_device(device)
            if not chosen.dry_run:
                best_working([chosen])  # A broken driver could take the notebook down.
            self._models = dryrun.available_models()
            runtime = Runtime(chosen, wanted, levels=levels)
            stand_in = self._stand_in_for(runtime, wanted)
        if self.runtime is not None and not self.runtime.dry_run:
            self._last_real = self.runtime.device
        self._wanted = wanted
        self.bench.adopt(runtime, stand_in)
        return runtime

    def _can_stand_in(self, rt: Runtime) -> bool:
        return self.is_part and not rt.device.supports_diagnostics and bool(self._models)

    def _stand_in_for(self, rt: Runtime, wanted: bool) -> Runtime | None:
        if not (wanted and self._can_stand_in(rt)):
            return None
        return Runtime(DRY_RUN, True, levels=rt.levels)

    def _levels_ticked(self) -> None:
        ticked = [name for name, box in self.level_boxes.items() if box.value]
        if not ticked:
            raise InputError("Keep at least one level. For no hints, untick “Intel diagnostics”.")
        self.select(levels=ticked)


def _intel_gpu() -> Device | None:
    return next((device for device in real_devices() if device.supports_diagnostics), None)


def _explain(rt: Runtime | None) -> display.Html | None:
    if rt is None:
        return None
    if rt.dry_run:
        prompt = "" if rt.diagnostics else " Tick “Intel diagnostics” to receive the hints."
        return display.note(_DRY_RUN_NOTE + prompt, "warning")
    if rt.diagnostics:
        return display.note("The driver reports on each transfer, build and launch.")
    text = f"{rt.silence_reason} oclnb shows its own estimates, labelled as such."
    if not rt.device.supports_diagnostics and not _intel_gpu():
        offer = "A dry run gets real hints from Intel's driver, with no Intel GPU."
        text += f" {offer if dryrun.available_models() else dryrun.why_unavailable()}"
    return display.note(text)
