"""The style sheet of all panels.

A panel is a card that is light or dark, as its page is. Front ends disagree on what lies behind a
widget (VS Code keeps it white under a dark theme), so the card sets its own background and every
text colour. The colours here are CSS values that follow the theme, as are `display.themed`'s.
"""

from __future__ import annotations

from oclnb.display import THEMED_RULE, Tone, colours, themed

INK, PAPER = themed("plain")
MUTED, SHADE = themed("muted")
RULE = THEMED_RULE
ACCENT = "var(--oclnb-accent,#0072b2)"
_OUTLINE = "var(--oclnb-outline,#8c959f)"

DARK_PAGE = ':is([data-jp-theme-light="false"], .vscode-dark, html[theme="dark"])'
"""Selects the page under a dark theme: in JupyterLab and Voilà, in VS Code, and in Colab."""
_DARK_TONES: dict[Tone, tuple[str, str]] = {
    "plain": ("#e6e9ed", "#1a1a1a"),
    "good": ("#a8d8ff", "#12334d"),
    "bad": ("#ffc2a3", "#4d2210"),
    "warning": ("#f5d98b", "#40330d"),
    "neutral": ("#dde2e7", "#343a41"),
    "muted": ("#aab3bd", "#24272b"),
}
_DARK_COLOURS = "--oclnb-rule:#3d444d;--oclnb-accent:#56b4e9;--oclnb-outline:#6e7781;" + "".join(
    f"--oclnb-{tone}-ink:{ink};--oclnb-{tone}-paper:{paper};"
    for tone, (ink, paper) in _DARK_TONES.items()
)

# The theme variables that core widgets read.
_VARIABLES = {
    INK: "widgets-color widgets-label-color widgets-readout-color widgets-input-color "
    "ui-font-color0 ui-font-color1 content-font-color0 content-font-color1",
    MUTED: "ui-font-color2 content-font-color2",
    PAPER: "widgets-input-background-color widgets-slider-handle-background-color layout-color0 "
    "layout-color1 ui-inverse-font-color0 ui-inverse-font-color1 inverse-ui-font-color1",
    themed("neutral")[1]: "layout-color2",
    RULE: "layout-color3 border-color1 border-color2",
    _OUTLINE: "widgets-input-border-color widgets-slider-handle-border-color",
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
{DARK_PAGE} .oclnb-panel {{ {_DARK_COLOURS} color-scheme: dark; }}
/* Plots are drawn once, in light colours. This swaps light for dark, and keeps each hue. */
{DARK_PAGE} .oclnb-panel img.widget-image {{ filter: invert(0.898) hue-rotate(180deg); }}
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
.oclnb-title .oclnb-device {{
  color: {MUTED}; font-size: 13px; flex: 1 1 0; min-width: 4em; text-align: right;
  overflow: hidden; text-overflow: ellipsis;
}}
.oclnb-panel .oclnb-quiet:not(.mod-active) {{ background: {PAPER}; color: {MUTED}; }}
.oclnb-panel .oclnb-quiet {{ font-size: 13px; border: 1px solid {RULE}; box-shadow: none; }}
.oclnb-panel .oclnb-scroll {{ font-size: 13px; border: 1px solid {RULE}; border-radius: 4px; }}
.oclnb-panel .oclnb-scroll .widget-html-content {{ overflow: auto; }}
.oclnb-scroll table {{ width: 100%; }}
.oclnb-scroll th {{ position: sticky; top: 0; }}
.oclnb-python pre {{ user-select: all; }}
.oclnb-panel .oclnb-copy {{ float: right; margin: 4px 0 0 6px; cursor: pointer; }}
.oclnb-row {{ flex-flow: row wrap; align-items: center; gap: 2px 10px; overflow: visible; }}
.oclnb-beside {{ flex-flow: row wrap; align-items: flex-start; gap: 0 12px; overflow: visible; }}
.oclnb-beside > .widget-html {{ flex: 1 1 400px; }}
.oclnb-code textarea, .oclnb-code input {{ font-family: monospace; }}
.oclnb-results {{ border-left: 3px solid transparent; margin-left: -9px; padding-left: 6px; }}
.oclnb-stale {{ border-left-color: #e69f00; }}
.oclnb-stale > *, .oclnb-old > *, .oclnb-earlier {{ opacity: 0.6; }}
.oclnb-panel .widget-vbox {{ overflow: visible; }}
.oclnb-panel .oclnb-actions input[type=number] {{ width: 4.5em; flex: 0 0 auto; }}
.oclnb-results:not(.oclnb-stale) .oclnb-when-stale {{ display: none; }}
/* A line of text among controls. It never wraps, which would move the controls after it. */
.oclnb-panel .oclnb-one-line {{ flex: 1 1 0; min-width: 4em; color: {MUTED}; }}
.oclnb-panel .oclnb-one-line .widget-html-content {{
  align-self: center; white-space: nowrap; overflow: hidden; text-overflow: ellipsis;
}}
/* ipywidgets gives this class to the widgets of a kernel that has been restarted. */
.oclnb-panel.jupyter-widgets-disconnected > * {{ opacity: 0.45; }}
.oclnb-panel.jupyter-widgets-disconnected:not(.oclnb-panel *)::before {{
  content: "Python has stopped or restarted. Run this panel's cell again, and those that it needs.";
  font: inherit;
  {colours("warning")}; padding: 6px 10px; margin: 4px 0; border-radius: 4px;
}}
.oclnb-panel .jupyter-widgets-disconnected::before {{ display: none; }}
.oclnb-panel .oclnb-panel.jupyter-widgets-disconnected > * {{ opacity: 1; }}
"""
