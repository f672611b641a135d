"""Runs a launch with every check on, and puts what they find into words."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oclnb import display
from oclnb.emulator.batch import Batch
from oclnb.emulator.checks.copies import EarlyAccess, PendingCopies
from oclnb.emulator.checks.faults import VERBS, Culprit, KernelFault, Reach
from oclnb.emulator.checks.flow import byte_flow
from oclnb.emulator.checks.races import Race, RaceFinder
from oclnb.emulator.checks.turns import LoopTurns
from oclnb.emulator.checks.unwritten import UnwrittenBytes, UnwrittenRead
from oclnb.emulator.dispatch import Dispatch
from oclnb.emulator.ir.syntax import Instruction
from oclnb.emulator.ir.variables import debug_info
from oclnb.emulator.lanes import Lanes
from oclnb.emulator.memory import AccessPoint, Piece, Region, Stray, Touch
from oclnb.emulator.observer import LaunchObserver
from oclnb.emulator.place import Place

_REACHES: tuple[Reach, ...] = ("within a warp", "between warps", "between work-groups")
_ALIGNMENT = re.compile(r", align (\d+)$")


class MemoryChecker(LaunchObserver):
    """Collects the faults of one launch, which must run unoptimised. None of them ends it.

    Args:
        dispatch: the launch.
        unset: the positions of the arguments that hold nothing until the kernel writes them.
    """

    def __init__(self, dispatch: Dispatch, unset: Collection[int] = ()) -> None:
        self._unwritten, self._races = UnwrittenBytes(unset), RaceFinder(_read_only(dispatch))
        self._found: dict[Hashable, KernelFault] = {}

    @property
    def faults(self) -> list[KernelFault]:
        """Each once for its lines, in the order found.

        A read that comes too early is left at being a race, though its memory is unwritten too.
        """
        found = self._found.values()
        racing = {(c.place, f.array) for f in found if f.kind == "race" for c in f.culprits}
        return [
            each
            for each in found
            if each.kind != "unwritten" or (each.culprits[0].place, each.array) not in racing
        ]

    def notice(self, fault: KernelFault) -> None:
        """Is told of each fault as it is found, and can end the launch by raising."""

    def begin(self, batch: Batch) -> None:
        self._batch, self._info, flow = batch, debug_info(batch.kernel), byte_flow(batch.kernel)
        self._unwritten.begin(batch, flow)
        self._races.begin(batch, flow)
        self._turns, self._copies = LoopTurns(batch), PendingCopies(batch, flow)

    def jump(self, block: str, lanes: Lanes, ways: Sequence[Lanes]) -> None:
        self._turns.leave(block, lanes)

    def access(self, touch: Touch) -> None:
        for early in self._copies.access(touch):
            self._add_early_access(touch, early)
        if self._unwritten.is_filled(touch):
            return
        for read in self._unwritten.access(touch):
            self._add_unwritten(touch, read)
        for race in self._races.access(touch):
            self._add_race(race)
        for piece in touch.pieces:
            if piece.region.space != "private":
                self._check_alignment(touch, piece)

    def tolerates(self, stray: Stray) -> bool:
        point, region, words = stray.point, stray.region, stray.words
        culprit = self.culprit(point.instruction, stray.lanes.items[0], VERBS[point.action])
        if region and not 0 <= stray.offset <= region.nbytes - stray.nbytes:
            kind = self._info.type_of(region)
            if kind.element and stray.nbytes <= kind.element.size and self._info.name_of(region):
                element = self._info.element(region, stray.offset, stray.nbytes)
                size = display.format_count(kind.count, "element")
                words = f"{culprit.verb} `{element}`, but `{region.name}` has {size}"
        text = f"Invalid {'read' if point.action == 'load' else 'write'}: {culprit.who} {words}."
        name = region.name if region else None
        self._count(KernelFault("stray", text, (culprit,), name, stray.offset), stray.lanes)
        return True

    def fence(self, instruction: Instruction, lanes: Lanes) -> None:
        if instruction.callee == "sub_group_barrier":
            self._races.warp_barrier(instruction, lanes)

    def barrier(self, arrivals: Sequence[tuple[Instruction, Lanes]]) -> None:
        grid, groups = self._batch.grid, self._batch.groups
        waiting: dict[Instruction, Any] = {}
        for instruction, lanes in arrivals:
            self._races.barrier(instruction, lanes)
            self._copies.barrier(lanes)
            here = waiting.setdefault(instruction, np.zeros(len(groups) * grid.group_span, bool))
            here[lanes.items] = True
        for instruction, here in waiting.items():
            counts = here.reshape(len(groups), -1).sum(axis=1)
            if (partial := (counts > 0) & (counts != grid.items_in(groups))).any():
                self._add_divergence(instruction, int(partial.argmax()), waiting)
            elif apart := self._turns.apart(instruction, here):
                self._add_other_turn(instruction, *apart)

    def culprit(self, instruction: Instruction, item: int, verb: str) -> Culprit:
        """The work-item that has this number in the batch, as it runs `instruction`."""
        grid, place = self._batch.grid, self._batch.kernel.locations.of(instruction)[0]
        position, own = divmod(int(item), grid.group_span)
        number = self._batch.groups[position] * grid.group_span + own
        return Culprit.of(grid, number, place, verb)

    def _count(self, fault: KernelFault, lanes: Lanes) -> None:
        key = fault.kind, fault.culprits[0].place, fault.culprits[0].verb, fault.array
        first = self._found.get(key, replace(fault, count=0))
        self._found[key] = replace(first, count=first.count + lanes.count)
        self.notice(first if first.count else fault)

    def _add_unwritten(self, touch: Touch, read: UnwrittenRead) -> None:
        point, region = touch.point, read.region
        culprit = self.culprit(point.instruction, read.lanes.items[0], VERBS[point.action])
        element = self._info.element(region, read.offset, read.nbytes)
        text = f"Uninitialised read: {culprit.who} {culprit.verb} `{element}`, which nothing has "
        text += "written."
        if region.space == "global":
            text += " An Output starts with no values; an InOut has them."
        self._count(
            KernelFault("unwritten", text, (culprit,), region.name, read.offset), read.lanes
        )

    def _check_alignment(self, touch: Touch, piece: Piece) -> None:
        point, region = touch.point, piece.region
        needs = _ALIGNMENT.search(point.instruction.text)
        if not needs or piece.elements(int(needs[1])) is not None:
            return
        offsets = piece.lanes.spread(piece.offsets)
        between = offsets % int(needs[1]) != 0
        if lanes := piece.lanes.where(between):
            offset = int(offsets[between][0])
            culprit = self.culprit(point.instruction, lanes.items[0], VERBS[point.action])
            text = (
                f"Misaligned access: {culprit.who} {culprit.verb} at byte {offset:,} of "
                f"`{region.name}`, but this type must start at a multiple of {needs[1]}."
            )
            self._count(KernelFault("stray", text, (culprit,), region.name, offset), lanes)

    def _add_race(self, race: Race) -> None:
        """Of the races between two lines, one with a copy is kept, or else the farthest."""
        sides, region, reach = (race.later, race.earlier), race.region, _REACHES[race.distance - 1]
        key = _race_key(race.later.point, race.earlier.point, region)
        known = self._found.get(key)
        if known and known.reach in (None, *_REACHES[race.distance - 1 :]):
            return
        later, earlier = (
            Culprit.of(self._batch.grid, number, point.places[0], VERBS[point.action])
            for number, point in sides
        )
        kind = "Read-write" if "reads" in (later.verb, earlier.verb) else "Write-write"
        element = self._info.element(region, race.offset, race.nbytes)
        text = (
            f"{kind} data race in {region.space} memory, {reach}: {earlier.who} {earlier.verb} "
            f"`{element}` on {_beside(earlier.place, later.place)}, and {later.who} {later.verb} "
            f"it on {_beside(later.place, earlier.place)}. {_race_advice(race)}"
        )
        culprits = later, earlier
        self._found[key] = KernelFault("race", text, culprits, region.name, race.offset, reach)
        self.notice(self._found[key])

    def _add_early_access(self, touch: Touch, early: EarlyAccess) -> None:
        point, copy, region = touch.point, early.copy, early.region
        key = _race_key(point, copy, region)
        if key in self._found and self._found[key].reach is None:
            return
        culprit = self.culprit(point.instruction, early.item, VERBS[point.action])
        copier = self.culprit(copy.instruction, early.copier, VERBS[copy.action])
        text = (
            f"Data race with an asynchronous copy: {culprit.who} {culprit.verb} "
            f"`{self._info.element(region, early.offset, touch.nbytes)}` on "
            f"{_beside(culprit.place, copier.place)}, while the copy on "
            f"{_beside(copier.place, culprit.place)} still {copier.verb} it. Call "
            "`wait_group_events` with its event first; a barrier does not wait for a copy."
        )
        self._found[key] = KernelFault("race", text, (culprit, copier), region.name, early.offset)
        self.notice(self._found[key])

    def _add_other_turn(self, barrier: Instruction, behind: int, ahead: int) -> None:
        culprit, other = (self.culprit(barrier, item, "waits") for item in (behind, ahead))
        text = (
            f"Divergent barrier: {culprit.who} waits on {_beside(culprit.place, other.place)}, "
            f"but {other.who} skips it in that turn of the loop, and comes in a later one. All "
            "work-items of a group must reach a barrier in the same turn."
        )
        fault = KernelFault("barrier", text, (culprit, other))
        self._found.setdefault(frozenset([culprit.place]), fault)
        self.notice(fault)

    def _add_divergence(
        self, barrier: Instruction, position: int, waiting: dict[Instruction, Any]
    ) -> None:
        span = self._batch.grid.group_span
        here = waiting[barrier][position * span : (position + 1) * span]
        absent = position * span + int(here.argmin())
        culprit = self.culprit(barrier, position * span + int(here.argmax()), "waits")
        elsewhere = next((each for each, items in waiting.items() if items[absent]), None)
        other = self.culprit(elsewhere or barrier, absent, "waits" if elsewhere else "returns")
        instead = "has returned"
        if elsewhere:
            instead = f"waits at another, on {_beside(other.place, culprit.place)}"
        text = (
            f"Divergent barrier: {culprit.who} waits on {_beside(culprit.place, other.place)}, "
            f"but {other.who} {instead}. All work-items of a group must reach the same barrier."
        )
        fault = KernelFault("barrier", text, (culprit, other))
        self._found.setdefault(frozenset([culprit.place, other.place]), fault)
        self.notice(fault)


def _race_key(first: AccessPoint, second: AccessPoint, region: Region) -> Hashable:
    return frozenset((each.places[0], each.action) for each in (first, second)), region.name


def _race_advice(race: Race) -> str:
    if race.distance == 3:
        return "No barrier can order two work-groups."
    if race.unfenced:
        return f"The barrier between them lacks CLK_{race.region.space.upper()}_MEM_FENCE."
    advice = "No barrier lies between them."
    if race.distance == 1 and race.later.point.volatile and race.earlier.point.volatile:
        return f"{advice} That works only where a warp runs in lock-step."
    if race.distance == 1:
        return (
            f"{advice} Even in lock-step the compiler may reorder them, as they are not volatile."
        )
    return advice


def _beside(place: Place, other: Place) -> str:
    return place.words(beside=other.file)


def _read_only(dispatch: Dispatch) -> set[int]:
    """The arguments that are declared `const`, and whose array is passed only once."""
    parameters, args = dispatch.program.signature(dispatch.kernel).parameters, dispatch.args
    return {
        index
        for index, (parameter, arg) in enumerate(zip(parameters, args, strict=False))
        if "const" in parameter.qualifiers and sum(each is arg for each in args) == 1
    }
