"""Runs some work-groups of a launch side by side, with each warp in lock-step."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from oclnb.emulator.errors import HaltedError, KernelFaultError, OutOfTimeError, StrayAccessError
from oclnb.emulator.grid import NDRange
from oclnb.emulator.lanes import Crew, Integers, Lanes, Register, Value
from oclnb.emulator.memory import AccessPoint, Field, Region, Touch, locate
from oclnb.emulator.observer import LaunchObserver
from oclnb.emulator.place import Place

if TYPE_CHECKING:
    from oclnb.emulator.library.images import Texture
    from oclnb.emulator.library.printing import Printout
    from oclnb.emulator.translating.kernel import Segment, VirtualKernel

# Lanes that poll memory for so many turns let the other warps run. After so many such rounds in
# which no lane has left the loop, they must be waiting for a lane of their own warp.
_PATIENCE, _ROUNDS = 64, 16


@dataclass(frozen=True)
class Allowance:
    """How long launches may take, from now on, and an event that ends them sooner."""

    seconds: float = float("inf")
    stop: threading.Event | None = None
    started: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class BoundKernel:
    """What all batches of a launch share. `arguments` has the scalars of each argument."""

    kernel: VirtualKernel
    grid: NDRange
    regions: Sequence[Region]
    arguments: Sequence[Sequence[Value]]
    textures: Sequence[Texture]
    printout: Printout
    observer: LaunchObserver
    allowance: Allowance


class Batch:
    """The state of some work-groups. Translated code calls it for all but arithmetic.

    A work-item's number in the batch is `grid.group_span` times the position of its group in
    `groups`, plus its place in the group.

    Attributes:
        kernel, grid: the code and the sizes.
        groups: the number of each work-group in the launch.
        regions: all memory, by number.
    """

    def __init__(self, bound: BoundKernel, groups: Integers, *, in_turn: bool) -> None:
        self.kernel, self.grid, self.groups = bound.kernel, bound.grid, groups
        self.arguments, self.textures = bound.arguments, bound.textures
        self.printout, self.observer = bound.printout, bound.observer
        self._allowance = bound.allowance
        self.regions = {each.number: self._own(each) for each in bound.regions}
        self.shared: dict[object, Value] = {}
        """What work-items left for each other before the last barrier."""
        self._sharing: dict[object, Value] = {}
        span, width = self.grid.group_span, self.grid.width
        items = np.arange(len(groups) * span).reshape(-1, span)
        exist = np.arange(span) < np.broadcast_to(self.grid.items_in(groups), len(groups))[:, None]
        turns = [slice(n, n + width) for n in range(0, span, width)] if in_turn else [slice(None)]
        members = [items[:, turn][exist[:, turn]] for turn in turns]
        self._crews = [Crew(each, span, self.kernel.registers) for each in members if len(each)]
        self._at_barrier: list[tuple[Segment, Lanes]] = []
        self._aside: list[tuple[int, Lanes]] = []
        self._polls: dict[tuple[Crew, int], tuple[int, int]] = {}
        self._independent = False
        self._segment = self.kernel.segments[0]

    def run(self) -> None:
        """Run until every work-item has returned."""
        self.observer.begin(self)
        ready = [(0, crew.everyone) for crew in self._crews]
        try:
            while ready:
                self._check_time()
                for crew in self._crews:
                    self._take_turn(crew, [each for each in ready if each[1].crew is crew])
                ready, self._aside = [*self._released(), *self._aside], []
            self.observer.end(self)
        except KeyboardInterrupt:
            raise KeyboardInterrupt(f"{self._where()} was interrupted") from None
        finally:
            for crew in self._crews:
                crew.dissolve()

    def global_id(self, item: int) -> tuple[int, ...]:
        """Of the work-item that has this number in the batch."""
        group, place = divmod(item, self.grid.group_span)
        axes = range(len(self.grid.global_size))
        return tuple(
            int(self.grid.ask("get_global_id", n, self.groups[group], place)) for n in axes
        )

    def blame(self, place: Place, lanes: Lanes, deed: str) -> str:
        """Such as "scale.cl:4: work-item (64, 0) of scale reads through a null pointer"."""
        ids = self.global_id(int(lanes.items[0]))
        return f"{place}: work-item {ids if len(ids) > 1 else ids[0]} of {self.kernel.name} {deed}"

    def ask(self, question: tuple[str, int], lanes: Lanes) -> Value:
        """What a function such as `get_global_id` gives for a dimension."""
        crew = lanes.crew
        if question not in crew.identities:
            groups = self.groups[crew.everyone.groups if len(self.groups) > 1 else 0]
            answer = self.grid.ask(*question, groups, crew.items % crew.group_span)
            crew.identities[question] = Register()
            crew.identities[question].write(crew.everyone, np.asarray(answer, np.int64)[()])
        return crew.identities[question].read(lanes)

    def locate(self, point: AccessPoint, lanes: Lanes, pointers: Value, nbytes: int) -> Touch:
        touch, stray = locate(self.regions, point, lanes, pointers, nbytes)
        if stray and not self.observer.tolerates(stray):
            raise StrayAccessError(self.blame(point.places[0], stray.lanes, stray.words))
        return touch

    def load(self, point: AccessPoint, lanes: Lanes, pointers: Value, nbytes: int) -> Touch:
        touch = self.locate(point, lanes, pointers, nbytes)
        self.observer.access(touch)
        return touch

    def store(
        self,
        point: AccessPoint,
        lanes: Lanes,
        pointers: Value,
        nbytes: int,
        fields: Sequence[Field],
        *values: Value,
    ) -> None:
        touch = self.locate(point, lanes, pointers, nbytes)
        for piece in touch.pieces:
            for (dtype, at), value in zip(fields, values, strict=True):
                piece.put(dtype, at, value)
        touch.fields, touch.values = fields, values
        self.observer.access(touch)

    def share(self, key: object, lanes: Lanes, value: Value) -> None:
        """Leave a value of each lane in `shared`, by its number, for after the next barrier."""
        if key not in self._sharing:
            self._sharing[key] = np.zeros(len(self.groups) * self.grid.group_span, value.dtype)
        self._sharing[key][lanes.items] = value

    def _own(self, region: Region) -> Region:
        """A region of which each group or work-item has a copy gets those here."""
        if not region.stride:
            return region
        copies = len(self.groups) * (1 if region.space == "local" else self.grid.group_span)
        data = np.zeros((copies, region.stride), np.uint8)
        data[:, : len(region.data)] = region.data
        return replace(region, data=data.ravel())

    def _take_turn(self, crew: Crew, ready: Sequence[tuple[int, Lanes]]) -> None:
        """Run the earliest segment that has waiting lanes, until none has."""
        segments, jump = self.kernel.segments, self.observer.jump
        waiting: dict[int, list[Lanes]] = defaultdict(list)
        for position, lanes in ready:
            waiting[position].append(lanes)
        while waiting:
            position = min(waiting)
            parts = waiting.pop(position)
            lanes = parts[0] if len(parts) == 1 else crew.join(parts)
            segment = self._segment = segments[position]
            if segment.ending == "turn":
                self._check_time()
                if not (segment.polls and self._stands_aside(position, lanes, waiting)):
                    waiting[segment.targets[0]].append(lanes)
                continue
            choice = segment.run(self, lanes, crew.registers)
            if segment.ending == "barrier":
                self._at_barrier.append((segment, lanes))
                continue
            if segment.ending == "unreachable":
                deed = "reaches code whose behaviour is undefined, and which the compiler removed"
                raise KernelFaultError(self.blame(segment.place, lanes, deed))
            ways = []
            for target, some in _routes(segment, lanes, choice):
                if some:
                    waiting[target].append(some)
                    ways.append(some)
            jump(segment.block, lanes, ways)

    def _stands_aside(self, position: int, lanes: Lanes, waiting: dict[int, list[Lanes]]) -> bool:
        """Let others run, if these lanes seem to be waiting for them.

        Their whole warps stand aside, which keeps lock-step. Only if that never helps do the rest
        of those warps go on without them, as on NVIDIA's GPUs since Volta.
        """
        count, turns = self._polls.get((lanes.crew, position), (0, 0))
        turns = turns + 1 if count == lanes.count else 1
        self._polls[lanes.crew, position] = lanes.count, turns
        self._independent |= turns > _PATIENCE * _ROUNDS
        if turns % (2 if self._independent else _PATIENCE):
            return False
        self._aside.append((self.kernel.segments[position].targets[0], lanes))
        if not self._independent:
            warps, width = np.unique(lanes.items // self.grid.width), self.grid.width
            for other in list(waiting):
                held, free = _part(waiting.pop(other), lambda x: np.isin(x.items // width, warps))
                self._aside += [(other, each) for each in held]
                if free:
                    waiting[other] = free
        return True

    def _released(self) -> list[tuple[int, Lanes]]:
        """The lanes at barriers, but for those whose group has some standing aside."""
        busy = np.zeros(len(self.groups), bool)
        for _, lanes in self._aside:
            busy[lanes.groups] = True
        arrived, self._at_barrier, passing = self._at_barrier, [], []
        for segment, lanes in arrived:
            held, free = _part([lanes], lambda x: busy[x.groups]) if self._aside else ([], [lanes])
            self._at_barrier += [(segment, each) for each in held]
            passing += [(segment, each) for each in free]
        if passing:
            self.shared |= {key: values.copy() for key, values in self._sharing.items()}
            self.observer.barrier([(segment.last, lanes) for segment, lanes in passing])
        return [(segment.targets[0], lanes) for segment, lanes in passing]

    def _check_time(self) -> None:
        allowance = self._allowance
        if allowance.stop is not None and allowance.stop.is_set():
            raise HaltedError(f"{self._where()} was stopped")
        if time.monotonic() - allowance.started > allowance.seconds:
            raise OutOfTimeError(
                f"{self._where()} was still running on the virtual GPU after "
                f"{allowance.seconds:g} s. Look for an endless loop, or else make the launch "
                "smaller or raise time_limit."
            )

    def _where(self) -> str:
        return f"{self._segment.place}: {self.kernel.name}"


def _routes(segment: Segment, lanes: Lanes, choice: Any) -> list[tuple[int, Lanes | None]]:
    """Each target with the lanes that go there. `choice` is a condition, or a target's index."""
    targets = segment.targets
    if len(targets) < 2:
        return [(target, lanes) for target in targets]
    if segment.ending == "switch":
        return [(targets[n], lanes.where(choice == n)) for n in np.unique(choice).tolist()]
    if not choice.ndim:
        return [(targets[0 if choice else 1], lanes)]
    return [(targets[0], lanes.where(choice)), (targets[1], lanes.where(~choice))]


def _part(sets: list[Lanes], test: Callable[[Lanes], Value]) -> tuple[list[Lanes], list[Lanes]]:
    """The lanes for which `test` holds, and the others."""
    tested = [(lanes, test(lanes)) for lanes in sets]
    return (
        [some for lanes, holds in tested if (some := lanes.where(holds))],
        [some for lanes, holds in tested if (some := lanes.where(~holds))],
    )
