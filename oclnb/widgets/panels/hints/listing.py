"""The hint panel's list: a line for each group of hints, under headings, the dearest first."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from oclnb import display
from oclnb.hints.groups import HintGroup, explained
from oclnb.hints.sections import SET_UP
from oclnb.widgets.core.theme import MUTED, RULE, SHADE

MAX_ROWS = 100

STYLE_SHEET = f"""
.oclnb-hint-list {{ line-height: 1.4; margin: 2px; }}
.oclnb-hint-list summary {{ cursor: pointer; }}
.oclnb-hint-section > summary {{
  background: {SHADE}; padding: 2px 8px; margin-top: 2px; border-radius: 4px;
}}
.oclnb-hint-section > summary small, .oclnb-hint-count {{ color: {MUTED}; font-size: 13px; }}
.oclnb-hint-count {{ padding: 2px 8px; }}
.oclnb-hint {{ padding: 1px 8px 1px 20px; }}
.oclnb-hint + .oclnb-hint {{ border-top: 1px solid {RULE}; }}
.oclnb-hint > details > div {{ margin: 3px 0 3px 16px; }}
.oclnb-hints .oclnb-hint-origin {{ color: {MUTED}; font-size: 13px; padding: 0 8px; }}
.oclnb-hints input[type=text] {{ min-width: 0; }}
"""


def hint_list(sections: Mapping[str, Sequence[HintGroup]], *, count: str) -> display.Html:
    """`count` is the last line. Set-up is folded unless it holds a bad hint, or is all there is."""
    parts = []
    for heading, groups in sections.items():
        harmless = all(group.hint.level != "bad" for group in groups)
        folded = heading == SET_UP and harmless and len(sections) > 1
        rows = "".join(
            f'<div class="oclnb-hint" data-key="{hash(group.hint.repeat_key)}">'
            f"{explained(group, labelled=True)}</div>"
            for group in groups[:MAX_ROWS]
        )
        parts.append(
            f'<details class="oclnb-hint-section" data-key="{heading}"{"" if folded else " open"}>'
            f"<summary><b>{heading}</b> <small>{_totals(groups)}</small></summary>{rows}</details>"
        )
    return display.Html(
        f'{"".join(parts)}<div class="oclnb-hint-count">{display.escape(count)}</div>'
    )


def _totals(groups: Sequence[HintGroup]) -> str:
    facts = [display.format_count(sum(group.count for group in groups), "hint")]
    if copied := sum(group.total_bytes for group in groups if group.hint.copies):
        facts.append(f"{display.format_bytes(copied)} copied")
    if len(groups) > MAX_ROWS:
        facts.append(f"showing the first {MAX_ROWS} of {len(groups):,} groups")
    return ", ".join(facts)
