"""HTML and text forms shared by every result type. All cell text is escaped here."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Sequence
from typing import Literal

Tone = Literal["plain", "good", "bad", "warning", "neutral", "muted"]

# Ink and paper are always set together, so that text reads on light and dark pages alike.
# Blue against vermilion stays distinct under the common kinds of colour blindness.
TONES: dict[Tone, tuple[str, str]] = {
    "plain": ("#1b1f24", "#ffffff"),
    "good": ("#004c7a", "#dceefb"),
    "bad": ("#8a2c00", "#fde4d7"),
    "warning": ("#5f4300", "#fdf1cc"),
    "neutral": ("#2f363d", "#e9ecef"),
    "muted": ("#565e67", "#f6f8fa"),
}
RULE = "#d0d7de"
THEMED_RULE = f"var(--oclnb-rule,{RULE})"
_CODE_STYLE = "font-family:monospace;font-size:95%;font-weight:600;overflow-wrap:anywhere"


class Html(str):
    """Markup that is already safe, and so passes through `escape` unchanged."""


def escape(value: object) -> Html:
    return value if isinstance(value, Html) else Html(html.escape(str(value)))


def join(*parts: object, separator: str = "") -> Html:
    return Html(escape(separator).join(escape(part) for part in parts))


def prose(text: str) -> Html:
    """Text in which `backticks` mark code."""
    escaped = escape(text)
    return Html(re.sub("`([^`]+)`", rf'<span style="{_CODE_STYLE}">\1</span>', escaped))


def themed(tone: Tone) -> tuple[str, str]:
    """A tone's ink and paper as CSS values. Inside a panel they follow the page's theme."""
    ink, paper = TONES[tone]
    return f"var(--oclnb-{tone}-ink,{ink})", f"var(--oclnb-{tone}-paper,{paper})"


def colours(tone: Tone) -> str:
    """The CSS that sets a tone's text and background colours."""
    ink, paper = themed(tone)
    return f"color:{ink};background:{paper}"


def badge(text: object, tone: Tone = "neutral") -> Html:
    style = f"{colours(tone)};padding:1px 7px;border-radius:9px;font-size:90%;white-space:nowrap"
    return Html(f'<span style="{style}">{escape(text)}</span>')


def note(text: object, tone: Tone = "muted") -> Html:
    """A full-width message. Line breaks in the text are kept."""
    style = (
        f"{colours(tone)};padding:6px 10px;margin:4px 0;border-radius:4px;line-height:1.45;"
        "white-space:pre-wrap;overflow-wrap:anywhere"
    )
    return Html(f'<div style="{style}">{escape(text)}</div>')


def code_block(text: object, tone: Tone = "muted") -> Html:
    style = (
        f"{colours(tone)};padding:6px 10px;margin:4px 0;border-radius:4px;line-height:1.35;"
        "font-family:monospace;white-space:pre-wrap;overflow-wrap:anywhere;word-break:normal;"
        "max-height:22em;overflow-y:auto"
    )
    return Html(f'<pre style="{style}">{escape(text)}</pre>')


def html_table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    caption: object = None,
    numeric: Sequence[int] = (),
) -> Html:
    """A table whose `numeric` columns are right-aligned."""

    def cells(tag: str, values: Sequence[object], tone: Tone) -> str:
        rule = f"border-bottom:1px solid {THEMED_RULE}"
        style = f"{colours(tone)};padding:3px 10px;{rule};line-height:1.4"
        return "".join(
            f'<{tag} style="{style};text-align:{"right" if column in numeric else "left"}">'
            f"{escape(value)}</{tag}>"
            for column, value in enumerate(values)
        )

    title = ""
    if caption is not None:
        style = f"{colours('plain')};caption-side:top;text-align:left;padding:3px 10px"
        title = f'<caption style="{style};font-weight:600">{escape(caption)}</caption>'
    head = f"<thead><tr>{cells('th', header, 'muted')}</tr></thead>" if header else ""
    body = "".join(f"<tr>{cells('td', row, 'plain')}</tr>" for row in rows)
    style = "border-collapse:collapse;margin:4px 0;font-variant-numeric:tabular-nums"
    return Html(f'<table style="{style}">{title}{head}<tbody>{body}</tbody></table>')


def text_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, numeric: Sequence[int] = ()
) -> str:
    """The same table as aligned plain text."""
    lines = [[str(value) for value in row] for row in (header, *rows) if row]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            value.rjust(width) if column in numeric else value.ljust(width)
            for column, (value, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in lines
    )


def format_count(count: int, noun: str) -> str:
    """(1200, 'hint') -> '1,200 hints'."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def shorten(text: str, limit: int = 26) -> str:
    """At most `limit` characters, of which the last shows that some are missing."""
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def format_bytes(count: float) -> str:
    """972000 -> '972 kB'."""
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} TB"


def format_ms(milliseconds: float) -> str:
    """Three significant digits, and never an exponent for a time that can be measured."""
    return f"{milliseconds:.0f} ms" if milliseconds >= 999.5 else f"{milliseconds:.3g} ms"
