"""The panel that picks a device and turns on Intel's diagnostics."""

from __future__ import annotations

import weakref
from collections.abc import Iterable

import ipywidgets

from oclnb import display
from oclnb.errors import InputError
from oclnb.opencl import DRY_RUN, Device, DeviceError, Runtime, select_device
from oclnb.opencl.context import ALL_LEVELS, level_names
from oclnb.opencl.hardware import dryrun
from oclnb.opencl.hardware.devices import no_device_message, real_devices
from oclnb.opencl.hardware.selection import DeviceLike, best_working
from oclnb.opencl.runtime import diagnostics_by_default
from oclnb.widgets.base import Panel
from oclnb.widgets.controls import HtmlView, control, row, set_visible
from oclnb.widgets.export import python_cell

_DRY_RUN_NOTE = (
    "This is Intel's real driver with no GPU behind it. It compiles kernels and sends hints, "
    "but runs nothing, so it gives no energies and no times."
)
_OPENERS: weakref.WeakKeyDictionary[Runtime, weakref.ref[ContextPanel]] = (
    weakref.WeakKeyDictionary()
)


def panel_that_opened(rt: object) -> ContextPanel | None:
    """The panel that opened the runtime `rt`, if that is still the one it shows."""
    panel = _OPENERS[rt]() if isinstance(rt, Runtime) and rt in _OPENERS else None
    return panel if panel is not None and panel.runtime is rt else None


def device_choices() -> list[tuple[str, str]]:
    """Labels and ids for a dropdown. No dry-run model is started until it is picked."""
    choices = [(f"{d.id}  {d.name} ({d.kind.upper()})", d.id) for d in real_devices()]
    models = dryrun.available_models()
    return choices + [(dryrun.device_name(model), dryrun.device_id(model)) for model in models]


class ContextPanel(Panel):
    """Chooses the device and the driver hints. Each change opens a new `runtime`.

    `on_change` callbacks get the panel. A runtime that the panel has left stays usable for
    whoever still holds it.

    Args:
        device: as for `Runtime`, a `Runtime` to start from, or another `ContextPanel` to follow.
        diagnostics: whether to ask Intel's driver for hints.
        levels: the levels of hints to ask for.
    """

    def __init__(
        self,
        device: DeviceLike | Runtime | ContextPanel = None,
        diagnostics: bool | None = None,
        *,
        levels: str | Iterable[str] = ALL_LEVELS,
    ) -> None:
        self._levels = level_names(levels)
        # The user's wish outlasts a visit to a device that cannot grant it.
        self._wanted = diagnostics_by_default() if diagnostics is None else diagnostics
        self._last_real: Device | None = None
        self.runtime: Runtime | None = None
        """None only while there is no device to open."""
        self._leader = device if isinstance(device, ContextPanel) else panel_that_opened(device)
        if isinstance(device, ContextPanel):
            device = device.runtime
        if not isinstance(device, Runtime | None):
            device = select_device(device)
        super().__init__("Device and context")
        self.add_class("oclnb-context")
        self._build_controls()
        if isinstance(device, Runtime):
            self.set_runtime(device)
        else:
            with self.showing_errors():
                self.select(device or select_device())
            self._refresh()
        if self._leader is not None:
            self._leader.on_change(self._follow_leader)

    def _build_controls(self) -> None:
        self.device_choice = control(
            ipywidgets.Dropdown, "Device", options=device_choices(), value=None
        )
        self.diagnostics_box = control(ipywidgets.Checkbox, "Intel diagnostics")
        self.level_boxes = {name: control(ipywidgets.Checkbox, name) for name in ALL_LEVELS}
        for name, box in self.level_boxes.items():
            box.tooltip = f"Ask the driver for the hints that it calls {name}"
        self.hints_button = self.button("", self.use_hinting_device)
        self.back_button = self.button("Back to a real device", self.use_real_device)
        self._explanation = HtmlView()
        self.watch(lambda: self.select(self.device_choice.value), self.device_choice)
        self.watch(
            lambda: self.select(diagnostics=self.diagnostics_box.value), self.diagnostics_box
        )
        self.watch(self._levels_ticked, *self.level_boxes.values())
        self.arrange(
            [
                row(self.device_choice, self.diagnostics_box, *self.level_boxes.values()),
                row(self.hints_button, self.back_button),
                self._explanation,
            ]
        )

    @property
    def hinting_runtime(self) -> Runtime | None:
        """Where the hints arrive. That is `runtime`, except in the workbench during a dry run."""
        return self.runtime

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
        wanted = self._wanted if diagnostics is None else diagnostics
        try:
            names = self._levels if levels is None else level_names(levels)
            with self.busy("Opening the device"):
                chosen = select_device(device or (self.runtime.device if self.runtime else None))
                if not chosen.dry_run:
                    best_working([chosen])  # A broken driver could take the notebook down.
                runtime = Runtime(chosen, wanted, levels=names)
        except BaseException:
            self._refresh()
            raise
        self._wanted = wanted
        _OPENERS[runtime] = weakref.ref(self)
        self.set_runtime(runtime)
        return runtime

    def use_hinting_device(self) -> Runtime:
        """Turn diagnostics on, on an Intel GPU if there is one and else on the dry-run device."""
        return self.select(_intel_gpu() or DRY_RUN, diagnostics=True)

    def use_real_device(self) -> Runtime:
        """Leave the dry-run device for the one that was in use before."""
        if not real_devices():
            raise DeviceError(no_device_message())
        return self.select(self._last_real or best_working(real_devices()))

    def set_runtime(self, rt: Runtime) -> None:
        """Show `rt`, a runtime that was opened elsewhere."""
        if rt is self.runtime:
            return
        self.runtime, self._levels = rt, rt.levels
        if rt.device.supports_diagnostics:
            self._wanted = rt.diagnostics
        if not rt.dry_run:
            self._last_real = rt.device
        self.clear_error()
        self._refresh()
        self.notify()

    def to_python(self) -> str:
        """A cell that opens a runtime like the present one."""
        return python_cell(self.runtime, "rt" if self.runtime else "oclnb.devices()")

    def close(self) -> None:
        """Close the panel, and let go of its runtime."""
        self.runtime = None
        if leader := getattr(self, "_leader", None):
            leader.off_change(self._follow_leader)
        super().close()

    def _follow_leader(self, leader: ContextPanel) -> None:
        if leader.runtime is not None:
            self.set_runtime(leader.runtime)

    def _levels_ticked(self) -> None:
        ticked = [name for name, box in self.level_boxes.items() if box.value]
        if not ticked:
            self._refresh()
            raise InputError("Keep at least one level. For no hints, untick “Intel diagnostics”.")
        self.select(levels=ticked)

    def _refresh(self) -> None:
        """Make the controls tell the truth about the runtime."""
        rt = self.runtime
        able = rt is not None and rt.device.supports_diagnostics
        on = rt is not None and rt.diagnostics
        with self.quietly():
            self.device_choice.value = rt.device.id if rt else None
            self.diagnostics_box.value, self.diagnostics_box.disabled = on, not able
            for name, box in self.level_boxes.items():
                box.value, box.disabled = name in self._levels, not on
        intel = _intel_gpu()
        self.hints_button.description = f"Get hints on {'the Intel GPU' if intel else 'a dry run'}"
        set_visible(self.hints_button, not able and bool(intel or dryrun.available_models()))
        set_visible(self.back_button, rt is not None and rt.dry_run and bool(real_devices()))
        self._explanation.show(_explain(rt))
        if rt is None:
            self.set_status("no device", "bad")
        else:
            self.set_status(*(("driver hints on", "good") if on else ("estimates only", "neutral")))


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
