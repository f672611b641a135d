"""Runs one work-group, and keeps all that it does."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oclnb.debugging.history import LoggedAccess, MemoryHistory
from oclnb.emulator import (
    Allowance,
    Batch,
    KernelFaultError,
    Lanes,
    LaunchObserver,
    OutOfTimeError,
    Place,
    Region,
    Stray,
    Touch,
)
from oclnb.emulator.checks.flow import byte_flow
from oclnb.emulator.ir.loops import Loop
from oclnb.emulator.ir.syntax import Instruction
from oclnb.emulator.ir.variables import debug_info
from oclnb.emulator.lanes import Integers
from oclnb.emulator.memory import REGION_BITS
from oclnb.workloads.virtual_trial import VirtualLaunch, as_on_a_device

MOST_STEPS = 100_000
_MOST_BYTES = 300_000_000


class LineEvent(NamedTuple):
    """Work-items begin a line, or a part of one. Its position among all events is the time.

    Attributes:
        instruction: the first that they run.
        places: its line, and each line that it was called from.
        items: their numbers in the group.
        loops, turns: the loops around it from the outermost in, and the turn of each.
    """

    instruction: Instruction
    places: tuple[Place, ...]
    items: Integers
    loops: tuple[Loop, ...]
    turns: tuple[int, ...]


class _FullError(Exception):
    """The trace has reached its limit."""


class GroupTrace(LaunchObserver):
    """The whole run of one work-group, with all its warps in step and no other group beside it.

    Attributes:
        group, size: its number, and how many work-items it has.
        events: each `LineEvent`.
        steps: the time at which each step begins. Events of the same line and lanes make one step.
        barriers: the time of each event in which work-items wait at a barrier.
        histories: by the number of the region.
        arrays: the histories of all memory but private, by name.
        cut_short: why it ends before the kernel does, if it does.
        is_partial: whether it ends only because no more than `most_steps` were asked for.
    """

    def __init__(
        self,
        launch: VirtualLaunch,
        unset: Collection[int],
        width: int,
        group: int,
        allowance: Allowance,
        most_steps: int | None = None,
    ) -> None:
        self._most_steps, self.is_partial = most_steps or MOST_STEPS, False
        self.dispatch, self.group, self._unset = launch.dispatch, group, unset
        self.sources = {file: text.split("\n") for file, text in launch.sources.items()}
        self.grid = self.dispatch.grid(width)
        self.size = int(np.ravel(self.grid.items_in(np.array([group])))[0])
        self.events: list[LineEvent] = []
        self.steps: list[int] = []
        self.barriers: list[int] = []
        self.cut_short: str | None = None
        self._block: str | None = None
        self._turns: dict[Loop, int] = {}
        self._in_this_step: set[Instruction] = set()
        self._nbytes, self._has_strayed = 0, False
        with as_on_a_device(launch.request):
            self._run(width, allowance)

    def step_at(self, time: int) -> int:
        """The number of the step that an event belongs to."""
        return max(bisect.bisect_right(self.steps, time) - 1, 0)

    def end_of(self, step: int) -> int:
        return self.steps[step + 1] if step + 1 < len(self.steps) else len(self.events)

    def text_of(self, place: Place) -> str:
        lines = self.sources.get(place.file, [])
        return lines[place.line - 1].strip() if 0 < place.line <= len(lines) else ""

    def visits(self, place: Place) -> list[list[int]]:
        """The times of the events of each run of a line: in one call, and one turn of each loop."""
        visits: dict[object, list[int]] = {}
        for time, event in enumerate(self.events):
            if event.places[0] == place:
                turns = list(event.turns)
                while turns and not turns[-1]:  # A `for` starts and makes its first test at once.
                    turns.pop()
                visits.setdefault((self.info.call_of(event.instruction), *turns), []).append(time)
        return list(visits.values())

    def _run(self, width: int, allowance: Allowance) -> None:
        try:
            self.dispatch.copy().run(
                width,
                optimise=False,
                observer=self,
                groups=[self.group],
                together=True,
                allowance=allowance,
            )
        except (_FullError, KernelFaultError, OutOfTimeError) as error:
            if not self.steps:
                raise
            self.cut_short = str(error)
        for history in self.histories.values():  # The log has all that the copies would tell.
            history.region = replace(history.region, data=np.zeros(0, np.uint8))

    # What the emulator tells

    def begin(self, batch: Batch) -> None:
        kernel = batch.kernel
        self.info, self._flow = debug_info(kernel), byte_flow(kernel)
        self._places_of, blocks = functools.cache(kernel.locations.of), kernel.function.blocks
        self._block_of = {each: label for label, block in blocks.items() for each in block}
        loops = kernel.graph.loops()
        self._loops_around = {b: tuple(x for x in loops if b in x.blocks) for b in blocks}
        self.histories = {n: MemoryHistory(r, self._initial(r)) for n, r in batch.regions.items()}
        self.by_value = {each.region.value: each for each in self.histories.values()}
        self.arrays = {
            name: each
            for each in self.histories.values()
            if each.region.space != "private" and (name := self.info.name_of(each.region))
        }
        args, parameters = (
            self.dispatch.args,
            self.dispatch.program.signature(kernel.name).parameters,
        )
        for parameter, arg in zip(parameters, args, strict=True):  # One array may have two names.
            for each in self.histories.values():
                position = each.region.argument
                if isinstance(arg, np.ndarray) and position is not None and args[position] is arg:
                    self.arrays.setdefault(parameter.name, each)

    def line(self, instruction: Instruction, lanes: Lanes) -> None:
        self._enter(self._block_of[instruction])
        loops, turns = tuple(self._turns), tuple(self._turns.values())
        event = LineEvent(instruction, self._places_of(instruction), lanes.items, loops, turns)
        if self._begins_a_step(event):
            if len(self.steps) == self._most_steps < MOST_STEPS:
                self.is_partial = True
                raise _FullError("The work-group has been run only this far. Go forward for more.")
            if len(self.steps) == MOST_STEPS or self._nbytes > _MOST_BYTES:
                raise _FullError(
                    f"The debugger keeps only the first {len(self.steps):,} steps of this "
                    "work-group. Look for an endless loop, or make the input smaller."
                )
            self.steps.append(len(self.events))
            self._in_this_step.clear()
        self._in_this_step.add(instruction)
        self.events.append(event)

    def jump(self, block: str, lanes: Lanes, ways: Sequence[Lanes]) -> None:
        self._enter(block)
        self._block = None
        if not ways:
            self._last_return = block, lanes

    def end(self, batch: Batch) -> None:
        """The last step shows what the kernel leaves, even if its `}` shares a line."""
        if self.events[-1].instruction.opcode != "ret":
            block, lanes = self._last_return
            self.line(batch.kernel.function.blocks[block][-1], lanes)

    def barrier(self, arrivals: Sequence[tuple[Instruction, Lanes]]) -> None:
        for instruction, _ in arrivals:
            times = reversed(range(len(self.events)))
            places = self._places_of(instruction)
            self.barriers.append(next((t for t in times if self.events[t].places == places), 0))

    def tolerates(self, stray: Stray) -> bool:
        self._has_strayed = True
        return True

    def access(self, touch: Touch) -> None:
        point, time, loads = touch.point, len(self.events) - 1, touch.point.action == "load"
        fate = self._flow.loaded(touch) if loads else None
        shared = [each for each in touch.pieces if each.region.space != "private"]
        if loads and not (shared or self._has_strayed):
            return
        within = np.flatnonzero(fate.used | fate.copied if fate else self._flow.stored(touch))
        for piece in () if loads else touch.pieces:
            history = self.histories[piece.region.number]
            self._nbytes += history.log_store(time, piece.lanes.spread(piece.index), within)
        reached = [(p.region.number, p.lanes.items, p.lanes.spread(p.offsets)) for p in shared]
        if self._has_strayed:
            reached, self._has_strayed = self._by_pointers(touch), False
        for number, items, offsets in reached if len(within) else ():
            self.histories[number].accesses.append(
                LoggedAccess(time, point, items, offsets, within)
            )
            self._nbytes += offsets.nbytes

    def _by_pointers(self, touch: Touch) -> list[tuple[int, Integers, Integers]]:
        """Each array with its work-items and their offsets, even if those lie outside it."""
        pointers, reached = touch.lanes.spread(touch.pointers), []
        for number, history in self.histories.items():
            if (
                history.region.space != "private"
                and (own := pointers >> REGION_BITS == number).any()
            ):
                reached.append(
                    (number, touch.lanes.items[own], pointers[own] - history.region.start)
                )
        return reached

    def _initial(self, region: Region) -> np.ndarray | None:
        if region.argument in self._unset or region.space == "local":
            return None
        if region.argument is not None and region.space != "private":
            return np.ravel(self.dispatch.args[region.argument]).view(np.uint8)
        is_variable = region.space == "private" and region.argument is None
        return None if is_variable else region.data.copy()

    def _enter(self, block: str) -> None:
        """Count the turns of loops. A group in step is in the same turn of each."""
        if block != self._block:
            before, self._block = self._turns, block
            self._turns = {
                loop: before[loop] + (loop.header == block) if loop in before else 0
                for loop in self._loops_around[block]
            }

    def _begins_a_step(self, event: LineEvent) -> bool:
        if not self.steps:
            return True
        first, opcode = self.events[self.steps[-1]], event.instruction.opcode
        if opcode == "br" and self.text_of(event.places[0]).startswith("}"):
            return False
        same = event.places == first.places and np.array_equal(event.items, first.items)
        same &= self.info.call_of(event.instruction) == self.info.call_of(first.instruction)
        return not same or event.instruction in self._in_this_step or opcode == "ret"
