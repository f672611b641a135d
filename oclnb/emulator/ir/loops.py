"""The loops of a function, and an order of its blocks that keeps a warp's lanes together.

Lanes run a block together if they are in the same turn of every loop around it. Lanes that part
at a branch wait for each other where their paths join again.
"""

from __future__ import annotations

import functools
import graphlib
import heapq
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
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
        self._order = {block: n for n, block in enumerate(self._reverse_postorder())}

    def layout(self) -> list[str | Loop]:
        """The blocks, with each loop after its last one, where its turns end.

        Every jump goes forwards in this list, unless it begins a loop's next turn. So if the
        earliest block that has waiting lanes always runs first, lanes that have parted join again.
        """
        return list(self._laid_out(self._order, None, self.loops()))

    def repeated_in(self, loop: Loop) -> list[str]:
        """Its blocks from which another turn can follow, unlike those on the way out."""
        return _reach([loop.header], self.predecessors.__getitem__, loop.blocks)

    def governed_by(self, block: str) -> list[str]:
        """The blocks that lanes may run after parting at the end of `block`, until they join."""
        joins = self._on_every_way_out[block] - {block}
        return _reach(self.successors[block], self.successors.__getitem__, set(self._order) - joins)

    @functools.cached_property
    def _on_every_way_out(self) -> dict[str, frozenset[str]]:
        """Each block's post-dominators."""
        found = dict.fromkeys(self._order, frozenset(self._order))
        changed = True
        while changed:
            changed = False
            for block in reversed(self._order):
                later = [found[each] for each in self.successors[block]] or [frozenset()]
                new = frozenset.intersection(*later) | {block}
                changed, found[block] = changed or new != found[block], new
        return found

    def _laid_out(
        self, region: Collection[str], around: Loop | None, loops: list[Loop]
    ) -> Iterator[str | Loop]:
        inner = {loop.header: loop for loop in loops if loop.parent is around}
        stands_for = {block: block for block in region}
        stands_for |= {block: loop.header for loop in inner.values() for block in loop.blocks}
        sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
        for block, node in stands_for.items():
            begins = around is not None and block == around.header
            before = [] if begins else self.predecessors[block]
            sorter.add(node, *{stands_for[each] for each in before if each in region} - {node})
        sorter.prepare()
        in_text = {block: n for n, block in enumerate(self.successors)}
        ready: list[tuple[int, str]] = []
        while sorter.is_active():
            for node in sorter.get_ready():
                heapq.heappush(ready, (in_text[node], node))
            node = heapq.heappop(ready)[1]
            if node in inner:
                yield from self._laid_out(inner[node].blocks, inner[node], loops)
            yield inner.get(node, node)
            sorter.done(node)

    def _reverse_postorder(self) -> list[str]:
        finished, seen = [], {self._entry}
        path = [(self._entry, iter(self.successors[self._entry]))]
        while path:
            block = next((each for each in path[-1][1] if each not in seen), None)
            if block is None:
                finished.append(path.pop()[0])
            else:
                seen.add(block)
                path.append((block, iter(self.successors[block])))
        return finished[::-1]

    def loops(self) -> list[Loop]:
        """Each loop comes before those inside it."""
        return self._loops_in(set(self._order), None)

    def _loops_in(self, region: set[str], parent: Loop | None) -> list[Loop]:
        found, left = [], set(region)
        for header in sorted(region, key=self._order.__getitem__):
            before = [self._order.get(each, -1) for each in self.predecessors[header]]
            if header not in left or max(before, default=-1) < self._order[header]:
                left.discard(header)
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
