"""The kernel panel's own style sheet."""

from __future__ import annotations

from oclnb.display import colours
from oclnb.widgets.core.theme import ACCENT, MUTED, RULE, SHADE

_MONO = 'ui-monospace, "DejaVu Sans Mono", Menlo, Consolas, monospace'

STYLE_SHEET = f"""
.oclnb-defines {{
  display: grid; grid-template-columns: repeat(auto-fill, minmax(min(290px, 100%), 1fr));
  gap: 4px 10px; overflow: visible; margin: 2px;
}}
.oclnb-define {{
  align-items: center; overflow: hidden; padding: 1px 0 1px 8px; min-width: 0;
  border-left: 3px solid {RULE}; background: {SHADE}; border-radius: 0 5px 5px 0;
}}
.oclnb-define.oclnb-set {{ border-left-color: {ACCENT}; }}
.oclnb-define .widget-html {{ flex: 1 1 0; margin: 0; }}
.oclnb-define .widget-html-content {{ align-self: center; line-height: 1.25; overflow: hidden; }}
.oclnb-define b {{ font: 600 14px/1.3 {_MONO}; overflow-wrap: anywhere; }}
.oclnb-define small {{
  color: {MUTED}; font-size: 12.5px; overflow: hidden;
  display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 4;
}}
.oclnb-define .widget-checkbox input {{ width: 17px; height: 17px; margin: 5px 4px; }}
/* At 14px, Chromium clips the underscores of DejaVu Sans Mono in an input. */
.oclnb-kernel .oclnb-code input {{ font: 13px {_MONO}; padding: 0 6px; }}
.oclnb-panel .oclnb-define .jupyter-button {{
  padding: 0; margin: 0; background: none; font-size: 17px; box-shadow: none;
}}
.oclnb-fixed {{ color: {MUTED}; }}
.oclnb-fixed code {{
  font: 13px/1.6 {_MONO}; {colours("neutral")}; padding: 1px 5px; border-radius: 4px;
  white-space: nowrap;
}}
.oclnb-kernel .widget-vbox {{ overflow: visible; }}
.oclnb-halves {{ flex-flow: row wrap; gap: 4px 10px; align-items: flex-start; overflow: visible; }}
.oclnb-halves > :first-child {{ flex: 5 1 560px; }}
.oclnb-halves > :last-child {{ flex: 1 1 310px; }}
.oclnb-command .widget-html-content {{
  font: 12.5px/1.4 {_MONO}; color: {MUTED}; overflow-wrap: anywhere;
}}
.oclnb-command span {{ display: inline-block; }}
"""
