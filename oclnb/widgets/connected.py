"""How a panel takes a `Runtime` or a `ContextPanel`, follows the latter, and names its device."""

from __future__ import annotations

from collections.abc import Callable

from oclnb.errors import InputError
from oclnb.opencl import DeviceError, Runtime
from oclnb.opencl.hardware.devices import no_device_message
from oclnb.widgets.base import Panel
from oclnb.widgets.context import ContextPanel, panel_that_opened

RuntimeLike = Runtime | ContextPanel


def runtime_of(source: RuntimeLike) -> Runtime:
    """`source` itself, or the runtime that a `ContextPanel` has open now."""
    if isinstance(source, Runtime):
        return source
    if not isinstance(source, ContextPanel):
        raise InputError(
            "expected a Runtime or a ContextPanel as the first argument, "
            f"not {type(source).__name__}"
        )
    if source.runtime is None:
        raise DeviceError(str(source.error or no_device_message()))
    return source.runtime


class ContextLink:
    """Calls `move(context)` whenever the `ContextPanel` that `panel` follows has changed."""

    def __init__(self, panel: Panel, move: Callable[[ContextPanel], object]) -> None:
        self._panel, self._move = panel, move
        self.context: ContextPanel | None = None
        panel.own(self)

    def follow(self, source: object) -> None:
        """Follow a `ContextPanel`, or the one that opened a runtime. Anything else ends the link.

        People write `HintPanel(context.runtime)` and mean the context, so both forms follow it.
        """
        if self.context is not None and (source is self.context or source is self.context.runtime):
            return
        self.close()
        self.context = source if isinstance(source, ContextPanel) else panel_that_opened(source)
        if self.context is not None:
            self.context.on_change(self._context_changed)

    def close(self) -> None:
        if self.context is not None:
            self.context.off_change(self._context_changed)
            self.context = None

    def _context_changed(self, context: ContextPanel) -> None:
        with self._panel.showing_errors():  # One panel's trouble must not hold the others back.
            self._move(context)


class RuntimePanel(Panel):
    """A panel that works on one device, and names it beside its title.

    A subclass reads `rt`, and overrides `_runtime_changed` if dimming its results is not enough.

    Args:
        title: shown at the top of the card.
        rt: a `Runtime`, or a `ContextPanel` to follow.
    """

    def __init__(self, title: str, rt: RuntimeLike) -> None:
        self.rt = runtime_of(rt)
        super().__init__(title)
        self._link = ContextLink(self, self.set_runtime)
        self._link.follow(rt)
        self.name_device(self.rt.device.name)

    def set_runtime(self, rt: RuntimeLike) -> None:
        """Work on the device of `rt` from now on. It is a `Runtime`, or a `ContextPanel`."""
        runtime = runtime_of(rt)
        self._link.follow(rt)
        if runtime is not self.rt:
            self.rt = runtime
            self.name_device(runtime.device.name)
            self._runtime_changed()

    def _runtime_changed(self) -> None:
        """Called once `rt` is another runtime."""
        self._judge_staleness()
