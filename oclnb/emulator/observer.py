"""The one way to watch a launch: for counters, memory checks and the debugger."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from oclnb.emulator.ir.syntax import Instruction
from oclnb.emulator.lanes import Lanes
from oclnb.emulator.memory import Stray, Touch

if TYPE_CHECKING:
    from oclnb.emulator.batch import Batch


class LaunchObserver:
    """Is told what the work-items do, in the order in which they do it.

    Override what you need. The arrays in an event never change, so they may be kept; `Lanes` serve
    only until the batch ends. An exception ends the launch.
    """

    def begin(self, batch: Batch) -> None:
        """Some work-groups start together, with fresh local and private memory."""

    def end(self, batch: Batch) -> None:
        """They have all returned."""

    def access(self, touch: Touch) -> None:
        """Lanes are reading, or have just written or made an atomic, in any kind of memory."""

    def tolerates(self, stray: Stray) -> bool:
        """Whether to go on after a stray access. It then reads zeros, and writes nothing."""
        return False

    def jump(self, block: str, lanes: Lanes, ways: Sequence[Lanes]) -> None:
        """Lanes have run the IR's `block`, and leave it in these sets, one for each target."""

    def barrier(self, arrivals: Sequence[tuple[Instruction, Lanes]]) -> None:
        """Groups pass a barrier, since each of their work-items is at one or has returned."""

    def fence(self, instruction: Instruction, lanes: Lanes) -> None:
        """Lanes pass a `sub_group_barrier` or a memory fence, at which nobody has to wait."""

    def line(self, instruction: Instruction, lanes: Lanes) -> None:
        """Lanes reach the first instruction of a line in a block. Only if not optimised."""
