"""What differs between two listings, as after a define has changed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from oclnb import display
from oclnb.emulator.place import Place
from oclnb.errors import InputError, require_type
from oclnb.profiling.listings.listing import Listing

_Key = TypeVar("_Key")
_MOST_ROWS = 8


@dataclass(frozen=True, repr=False)
class ListingChanges:
    """What `compare_listings` returns. Each property maps to a pair: before and after.

    Attributes:
        before, after: the two listings.
    """

    before: Listing
    after: Listing

    @property
    def defines(self) -> dict[str, tuple[object, object]]:
        """The defines that differ. None stands for the source's own default."""
        old, new = self.before.defines, self.after.defines
        pairs = {name: (old.get(name), new.get(name)) for name in {**old, **new}}
        return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}

    @property
    def figures(self) -> dict[str, tuple[int, int]]:
        """The figures that differ, such as "Registers"."""
        old, new = self.before.figures, self.after.figures
        return {
            name: (old[name], new[name]) for name in old if new.get(name, old[name]) != old[name]
        }

    @property
    def lines(self) -> dict[Place, tuple[int, int]]:
        """The source lines that have another number of instructions, largest change first."""
        return _differences(self.before.by_line, self.after.by_line)

    @property
    def operations(self) -> dict[str, tuple[int, int]]:
        """The instructions that are written more or less often, largest change first."""
        return _differences(self.before.operations, self.after.operations)

    @property
    def identical(self) -> bool:
        """Whether the code and the figures are the same."""
        return self.before.text == self.after.text and not self.figures

    def __repr__(self) -> str:
        verdict = "the same code" if self.identical else "different code"
        return f"<ListingChanges of {self.after.kernel}: {verdict}>"

    def _repr_html_(self) -> str:
        cause = ", ".join(
            f"{name} {_value(old)} → {_value(new)}" for name, (old, new) in self.defines.items()
        )
        lines = {self._describe(place): pair for place, pair in self.lines.items()}
        groups = {
            "Figure": self.figures,
            "Instructions of line": lines,
            "Instruction": self.operations,
        }
        tables = [_table(title, pairs) for title, pairs in groups.items() if pairs]
        if self.identical:
            verdict = "The code is the same."
        elif self.lines or self.operations:
            verdict = "The code has changed."
        else:
            verdict = "The instructions are the same, with other operands or in another order."
        return display.join(display.note(f"{cause}. {verdict}" if cause else verdict), *tables)

    def _describe(self, place: Place) -> str:
        return f"{place}  {display.shorten(self.after.source_of(place), 60)}"


def compare_listings(before: Listing, after: Listing) -> ListingChanges:
    """What changed from one listing to another for the same target.

    Args:
        before, after: results of `assembly`.

    Example:
        small = oclnb.assembly("examples/transpose.cl", defines={"TILE": 8})
        large = oclnb.assembly("examples/transpose.cl", defines={"TILE": 16})
        oclnb.profiling.compare_listings(small, large).figures
    """
    for listing in (before, after):
        require_type(listing, Listing, "a result of oclnb.assembly")
    if before.target != after.target:
        raise InputError(
            f"code for {before.target} cannot be compared with code for {after.target}"
        )
    return ListingChanges(before, after)


def _differences(old: Counter[_Key], new: Counter[_Key]) -> dict[_Key, tuple[int, int]]:
    changed = [key for key in old | new if old[key] != new[key]]
    changed.sort(key=lambda key: -abs(new[key] - old[key]))
    return {key: (old[key], new[key]) for key in changed}


def _value(define: object) -> str:
    return "default" if define is None else str(define)


def _table(title: str, pairs: Mapping[str, tuple[int, int]]) -> display.Html:
    rows = [(name, f"{old:,}", f"{new:,}", f"{new - old:+,}") for name, (old, new) in pairs.items()]
    if (more := len(rows) - _MOST_ROWS) > 0:
        rows[_MOST_ROWS:] = [(f"and {more} more", "", "", "")]
    return display.html_table((title, "Before", "After", "Change"), rows, numeric=(1, 2, 3))
