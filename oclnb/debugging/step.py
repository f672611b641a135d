"""One moment of a work-group: where it is, what it holds, and the ways on from there."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oclnb import display
from oclnb.debugging.history import Bytes, LoggedAccess, MemoryHistory
from oclnb.debugging.trace import GroupTrace, LineEvent
from oclnb.emulator import Place
from oclnb.emulator.checks import Culprit, KernelFault
from oclnb.emulator.checks.faults import VERBS
from oclnb.emulator.ir.variables import SourceType, SourceVariable
from oclnb.emulator.memory import REGION_BITS
from oclnb.errors import InputError

STRIDES = ("line", "over", "turn", "barrier")


@dataclass(frozen=True)
class ElementAccess:
    """A work-item reads or writes an element of an array.

    Attributes:
        item: its number in the work-group.
        global_id: its id in each dimension.
        verb: "reads", "writes", or "updates" for an atomic.
        array, index: the array's name, and the element's number in it, which may lie outside.
        place: the file and line.
        step: in which it does so.
    """

    item: int
    global_id: tuple[int, ...]
    verb: str
    array: str
    index: int
    place: Place
    step: DebugStep = field(repr=False)


@dataclass(frozen=True, repr=False)
class DebugStep:
    """A work-group that is about to run a line. It never changes: stepping gives another.

    Attributes:
        number: its position among the group's steps, from 0.
        fault, culprit: what goes wrong here and in which work-item, if `Debugger.run_to` led here.
    """

    trace: GroupTrace
    number: int
    fault: KernelFault | None = field(default=None, compare=False)
    culprit: Culprit | None = field(default=None, compare=False)

    # Where it is

    @property
    def time(self) -> int:
        return self.trace.steps[self.number]

    @property
    def event(self) -> LineEvent:
        return self.trace.events[self.time]

    @property
    def group(self) -> int:
        """The work-group's number."""
        return self.trace.group

    @property
    def place(self) -> Place:
        """The file and the line."""
        return self.event.places[0]

    @property
    def line(self) -> int:
        """The line's number."""
        return self.place.line

    @property
    def callers(self) -> tuple[Place, ...]:
        """In a helper, the line that called it, and so on out to the kernel."""
        return self.event.places[1:]

    @property
    def turns(self) -> tuple[int, ...]:
        """The turn of each loop around the line, from 0, with the outermost first."""
        return self.event.turns

    @property
    def active(self) -> NDArray[np.bool_]:
        """For each work-item, whether it runs the line. The others are idle."""
        return np.isin(np.arange(self.trace.size), self.event.items)

    @property
    def is_last(self) -> bool:
        """Whether no step follows."""
        return self.number == len(self.trace.steps) - 1

    # Moving

    def forward(self, by: str = "line") -> DebugStep:
        """A later step, or the last.

        Args:
            by: "line"; "over", which does not stop in the helpers that this line calls; "turn", to
                the same line in the next turn of the loop; or "barrier".
        """
        return self._moved(by, 1)

    def back(self, by: str = "line") -> DebugStep:
        """An earlier step, or the first.

        Args:
            by: as for `forward`.
        """
        return self._moved(by, -1)

    def next_at(self, place: Place) -> DebugStep:
        """The next step on a line, or its first if none follows.

        Args:
            place: the file and the line.
        """
        trace = self.trace
        visits = [trace.step_at(times[0]) for times in trace.visits(place)]
        if not visits:
            raise InputError(f"no work-item of group {self.group} runs any code on {place}")
        return DebugStep(trace, next((n for n in visits if n > self.number), visits[0]))

    def _moved(self, by: str, direction: int) -> DebugStep:
        trace, here = self.trace, self.event
        if by not in STRIDES:
            raise InputError(f"by= must be one of {', '.join(STRIDES)}, not {by!r}")
        last = len(trace.steps) - 1 if direction > 0 else 0
        ahead = range(self.number + direction, last + direction, direction)

        def first(test: Callable[[LineEvent], object], among: range = ahead) -> int:
            return next((n for n in among if test(trace.events[trace.steps[n]])), among.stop)

        if by == "barrier":
            waiting = set(map(trace.step_at, trace.barriers))
            number = next((n for n in ahead if n in waiting), last)
        elif by == "over":
            number = first(lambda event: _is_beyond(event, here))
        elif by == "turn":
            number = self._another_turn(first, ahead)
        else:
            number = ahead.start
        return DebugStep(trace, min(max(number, 0), len(trace.steps) - 1))

    def _another_turn(self, first: Callable[..., int], ahead: range) -> int:
        """If the next turn does not come to this line, it is the nearest step of that turn.

        From outside any loop, it is the nearest step in one.
        """
        here, depth = self.event, len(self.event.loops)
        if not depth:
            return first(lambda event: event.loops)

        def turn(event: LineEvent) -> object:
            return event.loops[:depth], event.turns[:depth]

        start = first(lambda event: turn(event) != turn(here))
        if start == ahead.stop:
            return start
        there = self.trace.events[self.trace.steps[start]]
        if there.loops[:depth] != here.loops:
            return start
        rest = range(start, ahead.stop, ahead.step)
        in_turn = range(start, first(lambda event: turn(event) != turn(there), rest), ahead.step)
        same = first(lambda event: event.instruction is here.instruction, in_turn)
        return same if same in in_turn else start

    # What it holds

    @property
    def variables(self) -> list[str]:
        """The names of the private variables that the line can see."""
        return [name for name, each in self.frames()[0][1].items() if self._is_private(each)]

    @property
    def arrays(self) -> list[str]:
        """The names of all that lies in local, global and constant memory."""
        return list(self.trace.arrays)

    def values(self, name: str) -> Any:
        """A variable, as a masked array with a row for each work-item. A struct gives a dict.

        Idle work-items are masked, and so is what nothing has written. A pointer is given as text,
        such as "&x[3]". The name of an array in local or global memory gives what `array` does.

        Args:
            name: as in the source. It may also be a variable of a function that called this one.
        """
        return values_at(self.trace, [self.time], name)

    def array(self, name: str) -> Any:
        """What an array in local, global or constant memory holds. What is unwritten is masked.

        Args:
            name: that of a kernel's argument, or of a `__local` variable.
        """
        return _array_at(self.trace, self.time, name)

    def accesses(self) -> list[ElementAccess]:
        """What the work-items are about to read and write, in all memory but private."""
        return self.accesses_until(self)

    def accesses_until(self, last: DebugStep) -> list[ElementAccess]:
        """The same, from this step up to and with the step `last`."""
        histories, end = dict.fromkeys(self.trace.arrays.values()), self.trace.end_of(last.number)
        logged = [(each, h) for h in histories for each in h.between(self.time, end)]
        return [
            self._access(history, access, item, offset)
            for access, history in sorted(logged, key=lambda pair: pair[0].time)
            for item, offset in zip(access.items.tolist(), access.offsets.tolist(), strict=True)
        ]

    def writer(self, name: str, *index: int) -> ElementAccess | None:
        """The last write of an element before this step, or None if this group has made none.

        Args:
            name: the array's.
            index: the element's, in each dimension that `array` gives.
        """
        return self.writer_of_bytes(name, *element_bytes(self.trace, name, index))

    def writer_of_bytes(self, name: str, offset: int, nbytes: int) -> ElementAccess | None:
        history = history_named(self.trace, name)
        for access in reversed(history.between(-1, self.time)):
            if access.point.action != "load" and len(items := access.reaching(offset, nbytes)):
                return self._access(history, access, int(items[-1]), offset)
        return None

    def frames(self) -> list[tuple[str, dict[str, SourceVariable]]]:
        return self.trace.info.frames(self.event.instruction)

    def _is_private(self, variable: SourceVariable) -> bool:
        history = self.trace.by_value.get(variable.value)
        return history is not None and history.region.space == "private"

    def _access(
        self, history: MemoryHistory, access: LoggedAccess, item: int, offset: int
    ) -> ElementAccess:
        trace, region, place = self.trace, history.region, access.point.places[0]
        verb, step = VERBS[access.point.action], DebugStep(trace, trace.step_at(access.time))
        ids = Culprit.of(trace.grid, trace.group * trace.grid.group_span + item, place, verb)
        index = offset // trace.info.type_of(region).innermost.size
        return ElementAccess(item, ids.global_id, verb, region.name, index, place, step)

    # In words

    @property
    def heading(self) -> str:
        """Such as "Group 0, sum.cl:7, turn 2: 16 of 64 work-items are active"."""
        turns = f", turn {', '.join(map(str, self.turns))}" if self.turns else ""
        count, size = len(self.event.items), display.format_count(self.trace.size, "work-item")
        verb, where = "is" if count == 1 else "are", place_in_words(self.place)
        return f"Group {self.group}, {where}{turns}: {count:,} of {size} {verb} active"

    def __str__(self) -> str:
        lines = [self.heading, f"    {self.trace.text_of(self.place)}"]
        return "\n".join([*lines, self.fault.text] if self.fault else lines)

    def __repr__(self) -> str:
        return f"<DebugStep {self.number} of group {self.group}, at {self.place}>"

    def _repr_html_(self) -> display.Html:
        return display.join(
            display.note(self.heading),
            display.code_block(self.trace.text_of(self.place)),
            display.note(self.fault.text, "bad") if self.fault else "",
        )


def place_in_words(place: Place) -> str:
    """Such as "sum.cl:7", or "line 7" in a source that has no name."""
    return place.words(beside="<source>")


def _is_beyond(event: LineEvent, here: LineEvent) -> bool:
    """Whether it is neither in a helper that `here` calls, nor the rest of that same line."""
    if event.places == here.places:
        return event.turns != here.turns
    return event.places[-len(here.places) :] != here.places


def history_named(trace: GroupTrace, name: str) -> MemoryHistory:
    if name not in trace.arrays:
        known = ", ".join(trace.arrays) or "none"
        raise InputError(f"{trace.dispatch.kernel} has no array {name!r}; it has {known}")
    return trace.arrays[name]


def shape_of(trace: GroupTrace, history: MemoryHistory) -> tuple[int, ...]:
    """An array's dimensions: as it is declared, or as the workload gave it if that fits."""
    region = history.region
    kind = trace.info.type_of(region)
    given = None if region.argument is None else trace.dispatch.args[region.argument]
    if isinstance(given, np.ndarray) and (given.size,) == kind.dimensions:
        return given.shape
    return kind.dimensions


def element_bytes(trace: GroupTrace, name: str, index: tuple[int, ...]) -> tuple[int, int]:
    """The offset and the size of an element. A single index counts through all dimensions."""
    history = history_named(trace, name)
    shape, size = shape_of(trace, history), trace.info.type_of(history.region).innermost.size
    try:
        counted = (int(np.prod(shape)),) if len(index) == 1 else shape
        flat = np.ravel_multi_index(tuple(map(operator.index, index)), counted) if counted else 0
    except (TypeError, ValueError):
        raise InputError(f"`{name}` has the shape {shape}, and so no element {index}") from None
    return int(flat) * size, size


def values_at(trace: GroupTrace, times: list[int], name: str) -> Any:
    """What each work-item's variable holds at the first of `times` at which it is active."""
    frames = trace.info.frames(trace.events[times[0]].instruction)
    visible = {n: v for _, names in reversed(frames) for n, v in names.items()}
    variable = visible.get(name)
    if name in trace.arrays and (variable is None or stands_for_an_array(trace, variable)):
        return _array_at(trace, times[0], name)
    if variable is None or variable.value not in trace.by_value:
        place, known = trace.events[times[0]].places[0], ", ".join(visible) or "none"
        raise InputError(f"there is no variable {name!r} at {place}; there are {known}")
    data = np.zeros((trace.size, variable.kind.size), np.uint8)
    hidden = np.ones(data.shape, bool)
    for time in reversed(times):
        items = trace.events[time].items
        data[items], hidden[items] = (each[items] for each in bytes_of(trace, time, variable))
    return decode(trace, variable.kind, data, hidden)


def stands_for_an_array(trace: GroupTrace, variable: SourceVariable) -> bool:
    """Whether it lies in shared memory, or is the kernel's own pointer to such."""
    history = trace.by_value.get(variable.value)
    is_shared = history is not None and history.region.space != "private"
    return is_shared or (variable.argument is not None and variable.name in trace.arrays)


def bytes_of(trace: GroupTrace, time: int, variable: SourceVariable) -> tuple[Bytes, NDArray]:
    """A private variable's bytes, a row for each work-item, and which are unwritten."""
    history = trace.by_value[variable.value]
    starts = np.arange(trace.size)[:, None] * history.region.stride
    return history.before(time, starts + np.arange(variable.kind.size))


def _array_at(trace: GroupTrace, time: int, name: str) -> Any:
    history = history_named(trace, name)
    kind = trace.info.type_of(history.region)
    shape = *shape_of(trace, history), kind.innermost.size
    data, unwritten = (each.reshape(shape) for each in history.before(time, slice(kind.size)))
    return decode(trace, kind.innermost, data, unwritten)


def decode(trace: GroupTrace, kind: SourceType, data: NDArray, hidden: NDArray) -> Any:
    """Values of a type, whose bytes lie along the last axis."""
    if element := kind.element:
        shape, reach = (*data.shape[:-1], kind.count, element.size), kind.count * element.size
        return decode(trace, element, *(x[..., :reach].reshape(shape) for x in (data, hidden)))
    if kind.dtype is None:
        return {
            name: decode(trace, part, *(x[..., at : at + part.size] for x in (data, hidden)))
            for name, at, part in kind.members
        }
    values = np.ascontiguousarray(data).view(kind.dtype)[..., 0]
    if kind.points_to:
        size = trace.info.target(kind).size
        distinct, inverse = np.unique(values, return_inverse=True)
        words = [_pointer_words(trace, each, size) for each in distinct.tolist()]
        values = np.array(words, object)[inverse].reshape(values.shape)
    return np.ma.masked_array(values, hidden.any(axis=-1))


def _pointer_words(trace: GroupTrace, pointer: int, size: int) -> str:
    if history := trace.histories.get(pointer >> REGION_BITS):
        return f"&{trace.info.element(history.region, pointer - history.region.start, size)}"
    return f"{pointer:#x}" if pointer else "NULL"
