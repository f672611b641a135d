"""The style sheet of all panels.

A panel is a light card on any page. Front ends disagree on what lies behind a widget (VS Code
keeps it white under a dark theme), so the card sets its own background and every text colour.
"""

from __future__ import annotations

from oclnb.display import RULE, TONES

INK, PAPER = TONES["plain"]
MUTED, SHADE = TONES["muted"]
ACCENT = "#0072b2"

# The theme variables that core widgets read.
_VARIABLES = {
    INK: "widgets-color widgets-label-color widgets-readout-color widgets-input-color "
    "ui-font-color0 ui-font-color1 content-font-color0 content-font-color1",
    MUTED: "ui-font-color2 content-font-color2",
    PAPER: "widgets-input-background-color widgets-slider-handle-background-color layout-color0 "
    "layout-color1 ui-inverse-font-color0 ui-inverse-font-color1 inverse-ui-font-color1",
    TONES["neutral"][1]: "layout-color2",
    RULE: "layout-color3 border-color1 border-color2",
    "#8c959f": "widgets-input-border-color widgets-slider-handle-border-color",
    ACCENT: "brand-color0 brand-color1 widgets-input-focus-border-color",
    "14px": "widgets-font-size",
}
_DECLARATIONS = "".join(
    f"--jp-{name}:{value};" for value, names in _VARIABLES.items() for name in names.split()
)

STYLE_SHEET = f"""
.oclnb-panel {{
  {_DECLARATIONS}
  color-scheme: light; color: {INK}; background: {PAPER}; font-size: 14px;
  font-family: system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif;
  border: 1px solid {RULE}; border-radius: 8px; padding: 8px 14px 12px; margin: 4px 0;
  box-sizing: border-box; min-width: 0; overflow: visible;
}}
.oclnb-panel > * {{ flex-shrink: 0; }}
.oclnb-panel .widget-html-content {{ line-height: 1.45; min-width: 0; overflow-x: auto; }}
.oclnb-panel .widget-html {{ min-width: 0; }}
.oclnb-panel .widget-button, .oclnb-panel .widget-toggle-button, .oclnb-panel .widget-upload,
.oclnb-panel select, .oclnb-panel input, .oclnb-panel textarea {{ border-radius: 5px; }}
.oclnb-panel .jupyter-button {{ padding: 0 14px; }}
.oclnb-panel .widget-checkbox label {{ display: flex; align-items: center; }}
.oclnb-panel .widget-checkbox input {{ accent-color: {ACCENT}; margin: 0 6px 0 0; }}
.oclnb-panel .widget-checkbox label:has(input:disabled) {{ color: {MUTED}; }}
.oclnb-panel .widget-dropdown > select {{
  background-image: linear-gradient(45deg, transparent 50%, {MUTED} 50%),
    linear-gradient(135deg, {MUTED} 50%, transparent 50%);
  background-position: right 13px center, right 8px center; background-size: 5px 5px;
  text-overflow: ellipsis; padding-right: 24px;
}}
.oclnb-panel .widget-hslider .slider-container {{ min-width: 10em; }}
.oclnb-panel .oclnb-bar .progress {{ height: 4px; margin: 0; border-radius: 2px; }}
.oclnb-title {{ display: flex; align-items: center; gap: 10px; height: 28px; white-space: nowrap; }}
.oclnb-title b {{ font-size: 16px; }}
.oclnb-title span {{ overflow: hidden; text-overflow: ellipsis; }}
.oclnb-panel .oclnb-quiet:not(.mod-active) {{ background: {PAPER}; color: {MUTED}; }}
.oclnb-panel .oclnb-quiet {{ font-size: 13px; border: 1px solid {RULE}; box-shadow: none; }}
.oclnb-panel .oclnb-scroll {{ font-size: 13px; border: 1px solid {RULE}; border-radius: 4px; }}
.oclnb-panel .oclnb-scroll .widget-html-content {{ overflow: auto; }}
.oclnb-scroll table {{ width: 100%; }}
.oclnb-scroll th {{ position: sticky; top: 0; }}
.oclnb-python pre {{ user-select: all; }}
.oclnb-row {{ flex-flow: row wrap; align-items: center; gap: 2px 10px; overflow: visible; }}
.oclnb-code textarea, .oclnb-code input {{ font-family: monospace; }}
.oclnb-results {{ border-left: 3px solid transparent; margin-left: -9px; padding-left: 6px; }}
.oclnb-stale {{ border-left-color: #e69f00; }}
.oclnb-stale > * {{ opacity: 0.6; }}
"""
