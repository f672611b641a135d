"""The kernel panel's own style sheet."""

from __future__ import annotations

from oclnb.display import RULE, TONES, colours
from oclnb.widgets.theme import ACCENT, INK, MUTED, PAPER, SHADE

_MONO = 'ui-monospace, "DejaVu Sans Mono", Menlo, Consolas, monospace'
# The listing, the editor and its gutter share these, so that their lines match up.
_CODE = f"font: 14px/20px {_MONO}; tab-size: 4; font-variant-ligatures: none"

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
.oclnb-modes > div {{ flex-wrap: nowrap; }}
.oclnb-source {{
  max-height: 342px; overflow: auto; margin: 2px; align-items: flex-start;
  border: 1px solid {RULE}; border-radius: 5px; background: {PAPER}; resize: vertical;
}}
.oclnb-source[style*="height"] {{ max-height: none; }} /* Once its corner has been dragged. */
.oclnb-source > * {{ margin: 0; height: auto; }}
.oclnb-panel .oclnb-source .widget-html-content {{ overflow: visible; }}
.oclnb-panel .oclnb-source textarea {{
  {_CODE}; padding: 0 8px; border: none; border-radius: 0; outline: none; resize: none;
  white-space: pre; overflow-x: auto; background: #fffdf5;
}}
.oclnb-listing {{ {_CODE}; color: {INK}; }}
.oclnb-line {{ display: flex; }}
.oclnb-line > i {{
  flex: 0 0 4ch; padding: 0 8px 0 4px; text-align: right; font-style: normal;
  {colours("muted")}; user-select: none; box-sizing: content-box;
}}
.oclnb-line > span {{ padding-left: 8px; white-space: pre-wrap; overflow-wrap: anywhere; }}
.oclnb-off {{ background: {SHADE}; }}
.oclnb-off > span {{ opacity: 0.45; filter: grayscale(1); }}
.oclnb-error, .oclnb-error > i {{ background: {TONES["bad"][1]}; }}
.oclnb-warning, .oclnb-warning > i {{ background: {TONES["warning"][1]}; }}
.oclnb-pin {{
  margin: 1px 8px 3px calc(4ch + 20px); padding: 1px 8px; border-left: 3px solid;
  white-space: pre-wrap; overflow-wrap: anywhere; font-weight: 600;
}}
.oclnb-listing summary {{ {colours("muted")}; padding-left: calc(4ch + 20px); cursor: pointer; }}
.oclnb-keyword {{ color: #8f1d73; font-weight: 600; }}
.oclnb-type {{ color: #005a8c; }}
.oclnb-literal {{ color: #0a6640; }}
.oclnb-comment {{ color: {MUTED}; font-style: italic; }}
.oclnb-directive {{ color: #8a4600; }}
.oclnb-command .widget-html-content {{
  font: 12.5px/1.4 {_MONO}; color: {MUTED}; overflow-wrap: anywhere;
}}
.oclnb-command span {{ display: inline-block; }}
"""
