"""How a panel takes a `Runtime` or a `ContextPanel`, follows the latter, and names its device."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oclnb.opencl import Runtime
from oclnb.widgets.base import OldPanel as Panel
from oclnb.widgets.core.bench import Bench, bench_behind, runtime_of
from oclnb.widgets.panels.context import ContextPanel

__all__ = ["ContextLink", "RuntimeLike", "RuntimePanel", "runtime_of"]
RuntimeLike = Runtime | ContextPanel


class ContextLink:
    """Calls `move(bench)` whenever the device of the bench that `panel` follows has changed."""

    def __init__(self, panel: Panel, move: Callable[[Any], object]) -> None:
        self._panel, self._move = panel, move
        self.bench: Bench | None = None
        self._seen: object = None
        panel.own(self)

    def follow(self, source: object) -> None:
        bench = bench_behind(source)
        if bench is not self.bench:
            self.close()
            self.bench = bench
            if bench is not None:
                self._seen = bench.runtime, bench.stand_in
                bench.observe(self._changed, "revision")

    def close(self) -> None:
        if self.bench is not None:
            self.bench.unobserve(self._changed, "revision")
            self.bench = None

    def _changed(self, change: Any) -> None:
        bench = change.owner
        if self._seen != (bench.runtime, bench.stand_in):
            self._seen = bench.runtime, bench.stand_in
            with self._panel.showing_errors():
                self._move(bench)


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
