"""A pytest plugin with which nbval also compares the numbers that results save with their output.

`oclnb check` loads it. With pytest itself, pass `-p oclnb.testing.nbval_numbers`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import pytest

from oclnb import display
from oclnb.quantities import KEY, VERSION

Output = Mapping[str, Any]
_NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")
_WITHOUT_NUMBERS = pytest.StashKey[set[str]]()


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_WITHOUT_NUMBERS] = set()


def pytest_itemcollected(item: Any) -> None:
    if not hasattr(item, "compare_outputs"):
        return
    compare_texts = item.compare_outputs

    def compare(new: Sequence[Output], saved: Sequence[Output]) -> bool:
        pairs = list(zip(_results(saved), _results(new), strict=False))
        if any(KEY in now["metadata"] and KEY not in then["metadata"] for then, now in pairs):
            item.config.stash[_WITHOUT_NUMBERS].add(item.path.name)
        moves = [line for then, now in pairs for line in moved_numbers(then, now)]
        for then, now in () if moves else pairs:
            _forgive_rounding(then, now)
        same_texts = compare_texts(new, saved)
        item.comparison_traceback[:0] = moves
        return same_texts and not moves

    item.compare_outputs = compare


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    for name in sorted(config.stash[_WITHOUT_NUMBERS]):
        terminalreporter.line(
            f"{name} was saved without its results' numbers, so only its text was compared. "
            "Run all cells and save to have the numbers checked too."
        )


def moved_numbers(saved: Output, new: Output) -> list[str]:
    """A table of the numbers that differ by more than their tolerance; empty if none does."""
    then, now = (output["metadata"].get(KEY) for output in (saved, new))
    if then is None:
        return []
    title = _text_of(saved).partition("\n")[0]
    if not isinstance(then, Mapping) or then.get("version") != VERSION:
        return [f"The numbers of {title} were saved by a later oclnb, or are damaged."]
    rows = list(_moves(then["quantities"], now["quantities"] if now else {}))
    header = "Number", "Saved", "Now", "Change", "Allowed", "Unit"
    table = display.text_table(header, rows, numeric=range(1, 5))
    return [f"These numbers of {title} have moved:", table, ""] if rows else []


def _moves(then: Mapping[str, list], now: Mapping[str, list]) -> Iterator[tuple[str, ...]]:
    """Numbers that only the new output has are no fault: a later release may save more."""
    for name, (old, tolerance, unit) in then.items():
        new = now[name][0] if name in now else "gone"
        if isinstance(old, str) or isinstance(new, str):
            if old != new:
                yield name, _shown(old), _shown(new), "", "", unit
        elif abs(new - old) > tolerance:
            share = f" ({100 * (new - old) / abs(old):+.3g}%)" if old else ""
            yield (
                name,
                _shown(old),
                _shown(new),
                f"{new - old:+.4g}{share}",
                f"±{tolerance:.2g}",
                unit,
            )


def _shown(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:,.7g}"


def _results(outputs: Sequence[Output]) -> list[Output]:
    return [output for output in outputs if "text/plain" in output.get("data", ())]


def _text_of(output: Output) -> str:
    return output["data"]["text/plain"]


def _forgive_rounding(saved: Output, new: Output) -> None:
    """A number that is within its tolerance can still round the other way in the text."""
    if KEY not in saved["metadata"]:
        return
    then, now = _NUMBER.split(_text_of(saved)), _NUMBER.split(_text_of(new))
    if then[::2] == now[::2] and all(map(_rounds_alike, then[1::2], now[1::2])):
        new["data"]["text/plain"] = _text_of(saved)


def _rounds_alike(one: str, other: str) -> bool:
    """Whether two numbers of four digits or more differ by at most one in their last place."""
    numbers = Decimal(one), Decimal(other)
    finer = max(numbers, key=lambda number: len(number.as_tuple().digits)).as_tuple()
    last_place = Decimal(1).scaleb(int(finer.exponent))
    return one == other or (len(finer.digits) >= 4 and abs(numbers[0] - numbers[1]) <= last_place)
