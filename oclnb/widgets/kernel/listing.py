"""One file as HTML: numbered, with inactive branches dimmed and messages under their lines."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from oclnb import display
from oclnb.opencl.programs import Message
from oclnb.widgets.kernel.highlight import highlight

MAX_LINES = 5000
MAX_PINS = 200
_CONTEXT = 4
_SHORTEST_FOLD = 6
_LICENCE_LINES = 15
_TONES: dict[str, display.Tone] = {"error": "bad", "warning": "warning"}


def listing(text: str, inactive: Collection[int], messages: Sequence[Message]) -> display.Html:
    """A widget cannot scroll itself, so what lies far from any message is folded away."""
    lines = highlight(text)
    pins = _by_line(messages, len(lines))
    near = {n for line in pins for n in range(line - _CONTEXT, line + _CONTEXT + 1)}
    licence = _licence_length(text)

    def draw(numbers: Iterable[int]) -> str:
        return "".join(_line(n, lines[n - 1], n in inactive, pins.get(n, ())) for n in numbers)

    def is_folded(number: int) -> bool:
        return number not in near if pins else number <= licence or number > MAX_LINES

    parts = []
    for folded, group in itertools.groupby(range(1, len(lines) + 1), is_folded):
        numbers = list(group)
        if not folded or len(numbers) < _SHORTEST_FOLD:
            parts.append(draw(numbers))
            continue
        inside = draw(numbers) if numbers[-1] <= MAX_LINES else "Too long to list here."
        title = f"lines {numbers[0]} to {numbers[-1]}"
        parts.append(f"<details><summary>{title}</summary>{inside}</details>")
    return display.Html(f'<div class="oclnb-listing">{"".join(parts)}</div>')


def gutter(count: int, messages: Sequence[Message]) -> display.Html:
    """Line numbers for the editor."""
    pins = _by_line(messages, count)
    numbers = "".join(
        f'<div class="{_classes(False, pins.get(n, ()))}"><i>{n}</i></div>'
        for n in range(1, count + 1)
    )
    return display.Html(f'<div class="oclnb-listing">{numbers}</div>')


def _by_line(messages: Sequence[Message], last: int) -> Mapping[int, Sequence[Message]]:
    pins = defaultdict(list)
    for message in messages[:MAX_PINS]:
        pins[min(message.line or 1, last)].append(message)
    return pins


def _licence_length(text: str) -> int:
    """The lines of a long comment that opens the file."""
    length = text.partition("*/")[0].count("\n") + 1
    opens = text.startswith("/*") and "*/" in text
    return length if opens and length >= _LICENCE_LINES else 0


def _classes(inactive: bool, messages: Sequence[Message]) -> str:
    severities = {message.severity for message in messages}
    worst = [f"oclnb-{severity}" for severity in _TONES if severity in severities][:1]
    return " ".join(["oclnb-line oclnb-off" if inactive else "oclnb-line", *worst])


def _line(number: int, markup: str, inactive: bool, messages: Sequence[Message]) -> str:
    pins = "".join(
        f'<div class="oclnb-pin" style="{display.colours(_TONES.get(m.severity, "neutral"))}">'
        f"{display.escape(f'{m.severity}: {m.text}')}</div>"
        for m in messages
    )
    classes = _classes(inactive, messages)
    return f'<div class="{classes}"><i>{number}</i><span>{markup}</span></div>{pins}'
