"""The hints of one context: the latest in full, and exact counts of them all."""

from __future__ import annotations

import threading
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace

from oclnb.display import Html, note
from oclnb.hints.groups import OTHERS, HintGroup, groups_table, worst_first
from oclnb.hints.hint import Hint

MAX_HINTS = 10_000
MAX_GROUPS = 1_000
NOTHING_YET = "No hints yet. That does not mean that nothing is copied."


class HintLog:
    """Hints from any thread, in bounded memory.

    Iterating gives the latest 10,000. `total`, `counts()` and `groups()` cover every hint since the
    last `clear()`.

    Args:
        catch_up: called before each read, so that the log's owner can add hints late.

    Example:
        copies = [hint for hint in rt.hints if hint.copies]
    """

    def __init__(self, *, catch_up: Callable[[], None] = lambda: None) -> None:
        self._catch_up = catch_up
        self._lock = threading.RLock()
        self._latest: deque[Hint] = deque(maxlen=MAX_HINTS)
        self._groups: dict[Hashable, HintGroup] = {}
        self.observed = 0
        """How many traced operations have had the chance to add a hint."""
        self.watchers: list[Callable[[], object]] = []
        """Called on any thread when a read may show something new. They must not read at once."""

    @classmethod
    def restored(cls, groups: Iterable[HintGroup], latest: Iterable[Hint]) -> HintLog:
        """A log with the contents that another one had.

        Args:
            groups: the other log's `groups()`.
            latest: its latest hints, oldest first.
        """
        log = cls()
        log._groups = dict(enumerate(map(replace, groups)))
        log._latest.extend(latest)
        return log

    def add(self, hint: Hint, *, count: int = 1) -> HintGroup:
        """Count a hint, and return the running tally of its repeats.

        Args:
            hint: the hint.
            count: how many times it occurred.
        """
        key = hint.repeat_key
        with self._lock:
            self._latest.append(hint)
            group = self._groups.get(key)
            if group is None:
                example = hint
                if len(self._groups) >= MAX_GROUPS:
                    key = (hint.kind, hint.level, hint.source)
                    example = replace(hint, text=OTHERS, subject=OTHERS, where=None)
                group = self._groups.setdefault(key, HintGroup(example))
            group.count += count
            group.total_bytes += hint.nbytes * count
        if self.watchers:
            self.changed()
        return group

    def changed(self) -> None:
        """Call each of the `watchers`."""
        for watcher in self.watchers:
            watcher()

    def groups(self) -> list[HintGroup]:
        """Repeats added up, worst first. Past 1,000 groups, new ones merge by kind."""
        self._catch_up()
        with self._lock:
            return worst_first([replace(group) for group in list(self._groups.values())])

    def counts(self) -> Counter[str]:
        """The number of hints by the name of their kind."""
        counts: Counter[str] = Counter()
        for group in self.groups():
            counts[group.hint.kind.name] += group.count
        return counts

    @property
    def total(self) -> int:
        """The number of hints since the last `clear()`."""
        self._catch_up()
        with self._lock:
            return self._total()

    def clear(self) -> int:
        """Forget every hint so far, and return how many there were."""
        self._catch_up()
        with self._lock:
            total = self._total()
            self._latest.clear()
            self._groups = {}
            self.observed = 0
        self.changed()
        return total

    def _total(self) -> int:
        return sum(group.count for group in list(self._groups.values()))

    def _list(self) -> list[Hint]:
        self._catch_up()
        with self._lock:
            return list(self._latest)

    def __iter__(self) -> Iterator[Hint]:
        return iter(self._list())

    def __len__(self) -> int:
        return len(self._list())

    def __getitem__(self, index: int) -> Hint:
        return self._list()[index]

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.groups())) or NOTHING_YET

    def _repr_html_(self) -> Html:
        groups = self.groups()
        return groups_table(groups) if groups else note(NOTHING_YET)
