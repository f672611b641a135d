"""What a build shows: its command, what its kernels use, and what the compiler said."""

from __future__ import annotations

import re
from collections.abc import Mapping

from oclnb import display
from oclnb.display import format_count
from oclnb.opencl.programs.program import BuildSummary
from oclnb.opencl.programs.resources import info_table
from oclnb.widgets.kernel.files import shorten


def describe(built: BuildSummary, names: Mapping[str, str], *, untold: bool) -> display.Html:
    """`untold` says that the driver would give registers and spills if it were asked."""
    infos = built.kernels
    table = info_table(infos) if infos else display.note("The source has no kernel.", "warning")
    advice = display.note("Tick “Verbose” for registers and spills.") if untold else ""
    return display.join(table, advice, _log(shorten(built.log, names)))


def command(line: str) -> display.Html:
    """A command line that wraps between its options, and not at their hyphens."""
    options = (
        display.Html(f"<span>{display.escape(o)}</span>") for o in re.split(" (?='?-)", line)
    )
    return display.join(*options, separator=" ")


def verdict(built: BuildSummary) -> tuple[str, display.Tone]:
    words = f"built {format_count(len(built.kernels), 'kernel')}"
    if warnings := sum(message.severity == "warning" for message in built.messages):
        return f"{words}, {format_count(warnings, 'warning')}", "warning"
    return words, "good"


def _log(log: str) -> display.Html:
    if not log:
        return display.Html("")
    title = f"Build log, {format_count(len(log.splitlines()), 'line')}"
    return display.Html(f"<details><summary>{title}</summary>{display.code_block(log)}</details>")
