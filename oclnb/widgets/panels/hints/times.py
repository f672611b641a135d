"""The table of a run's kernels and transfers, with a Capture button beside each kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import ipywidgets

from oclnb import display
from oclnb.hints import Cost
from oclnb.hints.costs import cost_columns
from oclnb.widgets.core.controls import HtmlView, replace_children, set_class, set_visible
from oclnb.widgets.core.panel import Panel
from oclnb.widgets.core.theme import MUTED, RULE

MAX_ROWS = 200
STYLE_SHEET = f"""
.oclnb-panel .widget-vbox.oclnb-times {{ max-height: 21em; overflow-y: auto; }}
.oclnb-times > * {{ flex: 0 0 auto; align-items: center; border-bottom: 1px solid {RULE}; }}
.oclnb-times .widget-html {{ flex: 1 1 auto; min-width: 0; }}
.oclnb-times .widget-button {{ width: 6em !important; height: 22px; line-height: 20px; }}
.oclnb-time-row {{ display: grid; gap: 0 1em; line-height: 1.7; font-variant-numeric: tabular-nums;
  grid-template-columns: 5.5em minmax(6em, 1fr) 5.5em 4.5em 7em 4em; }}
.oclnb-modelled .oclnb-time-row {{
  grid-template-columns: 5.5em minmax(6em, 1fr) 5.5em 4.5em 12em; }}
.oclnb-time-row > :nth-child(2) {{ overflow-wrap: anywhere; }}
.oclnb-time-row > :nth-child(n+3) {{ text-align: right; }}
.oclnb-time-heading {{ color: {MUTED}; font-weight: 600; }}
"""
_BUTTON_ROOM = "calc(6em + 4px)"


class TimeTable(ipywidgets.VBox):
    """Lives in `panel`, which shows what a capture raises."""

    def __init__(self, panel: Panel[Any, Any]) -> None:
        super().__init__()
        self.add_class("oclnb-times")
        self._panel = panel
        self.buttons: dict[str, ipywidgets.Button] = {}
        """By the kernel's name."""

    def show(self, costs: Sequence[Cost], capture: Callable[[str], object] | None) -> None:
        """Without `capture`, there are no buttons."""
        self.buttons = {}
        header, cells = cost_columns(costs[:MAX_ROWS])
        set_class(self, "oclnb-modelled", any(cost.modelled_share is not None for cost in costs))
        rows = [_line(header, "oclnb-time-heading")]
        for cost, texts in zip(costs, cells, strict=False):
            rows.append(_line(texts))
            if capture and cost.kind == "launch":
                button = self.buttons[cost.name] = self._panel.button(
                    "Capture",
                    partial(capture, cost.name),
                    starts=True,
                    tooltip=f"Run the program again, and save the first launch of {cost.name}",
                )
                rows[-1].children += (button,)
        for line in rows:
            if capture and len(line.children) == 1:
                line.layout.padding = f"0 {_BUTTON_ROOM} 0 0"
        if more := len(costs[MAX_ROWS:]):
            rows.append(HtmlView(f"and {more:,} shorter ones"))
        replace_children(self, rows)
        set_visible(self, bool(costs))


def _line(cells: Sequence[str], style: str = "") -> ipywidgets.HBox:
    spans = "".join(f"<span>{display.escape(cell)}</span>" for cell in cells)
    return ipywidgets.HBox([ipywidgets.HTML(f'<div class="oclnb-time-row {style}">{spans}</div>')])
