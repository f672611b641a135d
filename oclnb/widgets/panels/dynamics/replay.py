"""The 3D view of a run: live while it goes on, and replayed once it has paused."""

from __future__ import annotations

import ipywidgets
import traitlets

from oclnb.dynamics import Trajectory
from oclnb.physics import System
from oclnb.physics.arrays import Floats
from oclnb.widgets.core.controls import column
from oclnb.widgets.parts.viewer.viewer import AtomViewer

_REPLAY_INTERVAL_MS = 70


class Replay:
    """The frames stay in the trajectory, and go to the browser one at a time."""

    def __init__(self) -> None:
        self.viewer = AtomViewer(height="330px")
        self.player = ipywidgets.Play(max=0, interval=_REPLAY_INTERVAL_MS, show_repeat=False)
        self.slider = ipywidgets.IntSlider(
            max=0, readout=False, layout={"flex": "1 1 auto", "width": "auto"}
        )
        self.clock = ipywidgets.Label(layout={"min_width": "6.5em"})
        replay = ipywidgets.HBox([self.player, self.slider, self.clock])
        self.widget = column(self.viewer, replay).add_class("oclnb-film")
        self._system: System | None = None
        self._trajectory: Trajectory | None = None
        traitlets.link((self.player, "value"), (self.slider, "value"))
        self.slider.observe(lambda change: self._show_frame(change.new), "value")
        self._offer(None)

    def show_live(self, system: System, positions: Floats) -> None:
        """Show the atoms as they are now. That ends a replay."""
        if self._trajectory is not None:
            self._offer(None)
        if system is not self._system:
            self._system = system
            self.viewer.show(system)
        self.viewer.move(positions)

    def pause(self, trajectory: Trajectory | None) -> None:
        """Offer the frames so far for replay, and keep a picture of the atoms on show."""
        self._offer(trajectory if trajectory is not None and len(trajectory) > 1 else None)
        self.viewer.keep_picture()

    def clear(self) -> None:
        self._system = None
        self._offer(None)
        self.viewer.clear()

    def _offer(self, trajectory: Trajectory | None) -> None:
        self._trajectory = None  # Moving the slider to the end must not show a frame.
        last = len(trajectory) - 1 if trajectory else 0
        # ipywidgets 7 calls this trait `_playing`.
        setattr(self.player, "playing" if self.player.has_trait("playing") else "_playing", False)
        self.player.max = self.slider.max = last
        self.slider.value = last
        self.player.disabled = self.slider.disabled = trajectory is None
        self.clock.value = f"{trajectory[last].time:,.2f} ps" if trajectory else ""
        self._trajectory = trajectory

    def _show_frame(self, index: int) -> None:
        if (trajectory := self._trajectory) is not None and index < len(trajectory):
            self.viewer.move(trajectory[index].positions)
            self.clock.value = f"{trajectory[index].time:,.2f} ps"
