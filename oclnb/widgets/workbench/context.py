"""A ContextPanel whose "Intel diagnostics" box also works on devices that send no hints."""

from __future__ import annotations

from contextlib import ExitStack

from oclnb.opencl import DRY_RUN, Runtime
from oclnb.opencl.hardware import dryrun
from oclnb.widgets.context import ContextPanel
from oclnb.widgets.controls import set_visible

_OFFER = (
    "This device's driver sends no hints. Tick the box for real ones: each run is then repeated on "
    "Intel's driver, with no GPU needed."
)


class StandInContextPanel(ContextPanel):
    """Where the device's driver is silent, ticking the box opens Intel's dry run as `stand_in`."""

    stand_in: Runtime | None = None

    @property
    def hinting_runtime(self) -> Runtime | None:
        return self.stand_in or self.runtime

    def close(self) -> None:
        self.stand_in = None
        super().close()

    def _refresh(self) -> None:
        rt, previous = self.runtime, self.stand_in
        self.stand_in = None
        if rt is None or rt.device.supports_diagnostics or not dryrun.available_models():
            super()._refresh()
            self.diagnostics_box.tooltip = (rt and rt.silence_reason) or ""
            if rt is not None and rt.device.supports_diagnostics:
                self._explanation.clear()  # The hints say where they come from.
            return
        if self._wanted:
            with self.showing_errors():
                same = previous is not None and previous.levels == rt.levels
                self.stand_in = previous if same else Runtime(DRY_RUN, True, levels=rt.levels)
        on, boxes = self.stand_in is not None, self.level_boxes.values()
        with ExitStack() as held:  # The browser must not see the base class's answer first.
            shown = self.diagnostics_box, *boxes, self._explanation, self._header
            for widget in (*shown, self.hints_button.layout):
                held.enter_context(widget.hold_sync())
            super()._refresh()
            with self.quietly():
                self.diagnostics_box.value, self.diagnostics_box.disabled = on, False
            for box in boxes:
                box.disabled = not on
            set_visible(self.hints_button, False)
            self._explanation.clear()
            self.diagnostics_box.tooltip = _OFFER
            if on:
                self.set_status("Intel's hints, from a dry run", "good")
