"""How many steps to enqueue at once, and when to search before the list expires."""

from __future__ import annotations

_SHORTEST_BATCH, _LONGEST_BATCH = 4, 200
# After this many early renewals a list is left to expire, to see how long they last by now.
_EARLY_RENEWALS = 7


class Pace:
    """Steps that were enqueued behind the list's expiry are wasted, and with PME they are dear.
    Lists last about equally long, so most are renewed a little early instead.

    This is only about speed: the kernels still stop at any list that has expired.

    Attributes:
        renewal: the step at which to search although the list holds, or None.
    """

    def __init__(self) -> None:
        self.renewal: int | None = None
        self._searched_at, self._lifetime, self._renewals_left = 0, _SHORTEST_BATCH, 0

    def searched(self, step: int) -> None:
        self._searched_at, self.renewal = step, None
        if self._renewals_left and self._lifetime > 2 * _SHORTEST_BATCH:
            self._renewals_left -= 1
            self.renewal = step + self._lifetime * 15 // 16

    def expired(self, step: int) -> None:
        self._lifetime = step - self._searched_at
        if self.renewal is None:
            self._renewals_left = _EARLY_RENEWALS

    def batch_end(self, step: int) -> int:
        """The step up to which to enqueue before looking at the status again."""
        age = step - self._searched_at
        guess = step + max(self._lifetime + 2 - age, age // 4, _SHORTEST_BATCH)
        return min(guess if self.renewal is None else self.renewal, step + _LONGEST_BATCH)
