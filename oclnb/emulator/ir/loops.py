"""Which loops lie around each block, for telling which lanes of a warp run a block together.

Lanes run a block together if they are in the same turn of every loop around it. Lanes that part
at a branch wait for each other where their paths join again.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Loop:
    """A turn begins at `header`. `blocks` includes those of inner loops."""

    header: str
    blocks: frozenset[str]
    parent: Loop | None


class Graph:
    """A function's blocks.

    Args:
        successors: where each block may jump. The function begins with the first.
        endings: the blocks that do nothing but return.
    """

    def __init__(self, successors: Mapping[str, Sequence[str]], endings: Collection[str]) -> None:
        self.successors, self._endings = successors, set(endings)
        self._entry = next(iter(successors))
        self.predecessors: dict[str, list[str]] = {block: [] for block in successors}
        for block, targets in successors.items():
            for target in targets:
                self.predecessors[target].append(block)
        self._order = _reach([self._entry], successors.__getitem__, successors)

    def loops(self) -> list[Loop]:
        """Each loop comes before those inside it."""
        return self._loops_in(set(self._order), None)

    def _loops_in(self, region: set[str], parent: Loop | None) -> list[Loop]:
        found, left = [], set(region)
        for header in self._order:
            if header not in left:
                continue
            earlier = _reach(self.predecessors[header], self.predecessors.__getitem__, left)
            cycle = set(_reach([header], self.successors.__getitem__, set(earlier)))
            if cycle:
                blocks = cycle | self._on_the_way_out(header, cycle, left)
                loop = Loop(header, frozenset(blocks), parent)
                found += [loop, *self._loops_in(blocks - {header}, loop)]
                left -= blocks
            left.discard(header)
        return found

    def _on_the_way_out(self, header: str, cycle: set[str], region: set[str]) -> set[str]:
        """The blocks between a loop's exits and the place where those join.

        Such a block, as in `if (found) { b[i] = k; break; }`, runs once for each turn in which
        some lane leaves that way. Nobody waits for a lane that simply returns.
        """
        after = region - cycle - self._endings
        exits = {target for block in cycle for target in self.successors[block] if target in after}
        paths = [_reach([start], self.successors.__getitem__, after) for start in exits]
        if len(paths) < 2:
            return set()
        joined = set(paths[0]).intersection(*paths[1:])
        if not joined:
            # No two ways meet again, so the lanes wait for each other after the loop's own test.
            tests = [header, *(block for block in cycle if header in self.successors[block])]
            ends = exits.intersection(end for test in tests for end in self.successors[test])
            joined = set(_reach(ends, self.successors.__getitem__, after))
        elsewhere = _reach([self._entry], self.successors.__getitem__, set(self._order) - cycle)
        return set().union(*paths) - joined - set(elsewhere)


def _reach(
    starts: Iterable[str], neighbours: Callable[[str], Iterable[str]], within: Collection[str]
) -> list[str]:
    """The blocks of `within` that can be reached without leaving it, nearest first."""
    found = [block for block in dict.fromkeys(starts) if block in within]
    seen = set(found)
    for block in found:
        for other in neighbours(block):
            if other in within and other not in seen:
                seen.add(other)
                found.append(other)
    return found
