"""A pytest plugin with which nbval compares what a front end would save, results' numbers too.

`oclnb check` loads it. With pytest itself, pass `-p oclnb.testing.nbval_numbers`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import pytest
from nbval.plugin import IPyNbCell

from oclnb import display
from oclnb.quantities import KEY, VERSION
from oclnb.testing.screen import Output, Screen, settled

_NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")
_WITHOUT_NUMBERS = pytest.StashKey[set[str]]()
_SCREEN = pytest.StashKey[Screen]()
_WAITING = pytest.StashKey[list[tuple[IPyNbCell, list[Output]]]]()
_LAST_CELL = pytest.StashKey[IPyNbCell]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--only-notebook",
        action="append",
        type=Path,
        help="collect just these from the folders given; pytest takes no path that has a '['",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_WITHOUT_NUMBERS] = set()


@pytest.hookimpl(tryfirst=True)
def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    if wanted := config.getoption("only_notebook"):
        return not any(path.is_relative_to(collection_path) for path in wanted)
    return None


def pytest_collection_finish(session: pytest.Session) -> None:
    for item in session.items:
        if isinstance(item, IPyNbCell) and not item.options["skip"]:
            item.parent.stash[_LAST_CELL] = item


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Let nbval run the cell, and compare its outputs once nothing can change them any more."""
    if not isinstance(item, IPyNbCell):
        return (yield)
    notebook = item.parent
    if _SCREEN not in notebook.stash:
        notebook.stash[_SCREEN], notebook.stash[_WAITING] = _screen_of(notebook.kernel), []
    screen, waiting = notebook.stash[_SCREEN], notebook.stash[_WAITING]
    compared, item.options["check"] = item.options["check"], False
    yield
    due: list[tuple[IPyNbCell, list[Output]]] = []
    if compared and item.cell.execution_count is not None:
        (waiting if screen.can_still_change else due).append((item, screen.outputs))
    if item is notebook.stash[_LAST_CELL]:
        due += waiting
    for cell, outputs in due:
        if not any(_agree(cell, outputs, keep_tails) for keep_tails in (False, True)):
            cell.raise_cell_error("Cell outputs differ", "\n".join(cell.comparison_traceback))


def _screen_of(kernel: Any) -> Screen:
    """A screen that sees each request that nbval sends to the kernel, and each answer."""
    screen, send, fetch = Screen(), kernel.execute_cell_input, kernel.get_message

    def execute_cell_input(*args: Any, **keywords: Any) -> str:
        request = send(*args, **keywords)
        screen.start_cell(kernel.kc, request)
        return request

    def get_message(stream: str, timeout: float | None = None) -> dict[str, Any]:
        message = fetch(stream, timeout=timeout)
        if stream == "iopub":
            screen.receive(message)
        return message

    kernel.execute_cell_input, kernel.get_message = execute_cell_input, get_message
    return screen


def _agree(cell: IPyNbCell, outputs: Sequence[Output], keep_tails: bool) -> bool:
    """Whether these outputs are the saved ones. If not, `comparison_traceback` says why."""
    saved, new = (
        list(_without_blank_lines(settled(each, keep_tails=keep_tails), cell.sanitize))
        for each in (cell.cell.outputs, outputs)
    )
    pairs = list(zip(_results(saved), _results(new), strict=False))
    if any(KEY in now["metadata"] and KEY not in then["metadata"] for then, now in pairs):
        cell.config.stash[_WITHOUT_NUMBERS].add(cell.path.name)
    moves = [line for then, now in pairs for line in moved_numbers(then, now)]
    if not moves:
        for then, now in pairs:
            _forgive_rounding(then, now)
    same_texts = cell.compare_outputs(new, saved)
    cell.comparison_traceback[:0] = moves
    return same_texts and not moves


def _without_blank_lines(outputs: Iterable[Any], sanitise: Callable[[str], str]) -> Iterator[Any]:
    """How much blank space a progress bar leaves behind depends on how often it was drawn."""
    for output in outputs:
        if "text" in output:
            lines = map(str.rstrip, sanitise(output["text"]).split("\n"))
            output["text"] = "\n".join(filter(None, lines))
        if output.get("text") != "":
            yield output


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
