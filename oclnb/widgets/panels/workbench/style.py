"""The workbench's style sheet: its panels become the parts of one card, which fits one screen."""

from oclnb.display import colours
from oclnb.widgets.core.controls import ADVANCED
from oclnb.widgets.core.theme import ACCENT, INK, MUTED, PAPER, RULE

STYLE_SHEET = f"""
.oclnb-panel.oclnb-workbench {{ padding: 4px 12px 8px; container: workbench / inline-size; }}
.oclnb-workbench .oclnb-panel {{ border: none; border-radius: 0; margin: 0; padding: 0; }}
.oclnb-workbench .oclnb-panel .oclnb-title b {{ font-size: 15px; }}
.oclnb-workbench .oclnb-bar {{ margin-top: 0; margin-bottom: 0; }}
.oclnb-workbench .oclnb-row {{ gap: 0 6px; }}
.oclnb-workbench :is(.oclnb-row, .oclnb-top) .jupyter-button {{ padding: 0 10px; }}
/* The device is chosen at the top, and named with the results. */
.oclnb-workbench .oclnb-device, .oclnb-workbench > .oclnb-bar {{ display: none; }}

/* What "More settings" unfolds. Buttons that have nothing to do yet keep their places. */
.oclnb-folded :is(.{ADVANCED}, .oclnb-hint-filters, .oclnb-hint-actions),
.oclnb-folded .oclnb-checks,
.oclnb-folded .oclnb-columns > .oclnb-kernel > :is(.widget-hbox:not(.oclnb-row), .oclnb-bar) {{
  display: none;
}}
.oclnb-folded .oclnb-not-run .oclnb-switcher,
.oclnb-folded.oclnb-unedited .oclnb-columns > .oclnb-kernel .oclnb-files ~ .jupyter-button {{
  visibility: hidden;
}}

.oclnb-top {{
  flex-flow: row wrap; align-items: flex-start; gap: 0 6px; overflow: visible;
  border-bottom: 1px solid {RULE}; padding-bottom: 2px;
}}
.oclnb-top > .widget-html {{ flex: 0 0 auto !important; }}
.oclnb-top .oclnb-context {{ flex: 1 1 auto; position: relative; }}
.oclnb-top .oclnb-context .widget-dropdown {{ max-width: 15.5em !important; }}
.oclnb-top .oclnb-context > :is(.widget-hbox:not(.oclnb-row), .oclnb-bar) {{ display: none; }}
.oclnb-top .oclnb-context > .widget-hbox.oclnb-busy {{
  display: flex; position: absolute; top: 0; right: 0; z-index: 1; background: {PAPER};
}}
.oclnb-top .oclnb-context .oclnb-title b {{ display: none; }}
.oclnb-top .oclnb-context > .widget-hbox > * {{ flex: 0 0 auto !important; }}
.oclnb-top .oclnb-system {{ flex: 1000 1 340px; flex-wrap: nowrap; min-width: 0; }}
.oclnb-top .oclnb-system > :not(.oclnb-one-line) {{ flex: 0 0 auto; }}
/* "More settings" holds still when it unfolds the levels of hints, which wrap below the device. */
@container workbench (min-width: 1040px) {{
  .oclnb-top {{ flex-wrap: nowrap; }}
  .oclnb-top .oclnb-context {{ min-width: 0; }}
  .oclnb-top .oclnb-system {{ flex: 1000 0 auto; }}
  .oclnb-workbench .oclnb-top .oclnb-system > .oclnb-one-line {{ width: 0; min-width: 0; }}
}}
@container workbench (width < 1400px) {{
  .oclnb-workbench:not(.oclnb-folded) .oclnb-system > .widget-text:not([style*="none"]) + * {{
    display: none;
  }}
}}
@container workbench (width < 1160px) {{
  .oclnb-system > .widget-text:not([style*="none"]) + .oclnb-one-line {{ display: none; }}
}}
.oclnb-workbench .oclnb-sliders > * {{ flex: 1 1 160px; max-width: 340px; overflow: visible; }}
.oclnb-workbench .oclnb-sliders .widget-hslider {{ flex: 1 1 0; min-width: 0; }}
.oclnb-workbench .oclnb-sliders .widget-hslider .slider-container {{
  flex: 1 1 0; min-width: 0; margin: 0 8px 0 4px;
}}
.oclnb-workbench .oclnb-sliders .widget-text {{ flex: 0 0 5em; min-width: 0; }}
.oclnb-workbench .oclnb-tools {{ flex: 0 0 auto; margin: 2px; }}
.oclnb-workbench .oclnb-tools > div {{ display: flex; flex-wrap: wrap; }}
.oclnb-workbench .oclnb-tools .widget-toggle-button {{
  background: none; color: {MUTED}; box-shadow: none; margin: 0; padding: 0 10px;
  border-radius: 0; border-bottom: 2px solid transparent;
}}
.oclnb-workbench .oclnb-tools .mod-active {{ color: {INK}; border-bottom-color: {ACCENT}; }}
.oclnb-right > .oclnb-tools {{ border-bottom: 1px solid {RULE}; }}
.oclnb-workbench .oclnb-right > .oclnb-tools .widget-toggle-button {{
  font-weight: 600; padding: 0 6px;
}}
.oclnb-switcher {{ margin-left: auto; }}
.oclnb-workbench .oclnb-switcher .oclnb-tools {{ display: flex; margin: 2px 0; }}
.oclnb-workbench .oclnb-switcher .oclnb-tools .widget-label {{
  margin: 0; padding-left: 8px; border-left: 1px solid {RULE}; font-weight: 600;
}}
.oclnb-workbench .oclnb-switcher .oclnb-tools .widget-toggle-button {{ padding: 0 6px; }}

/* The card takes the window's height, less the page's own bars. Its columns scroll. */
.oclnb-workbench:has(.oclnb-columns) {{ min-height: min(100vh - var(--bars, 190px), 1250px); }}
[data-voila] .oclnb-workbench {{ --bars: 50px; }}
.oclnb-workbench > .oclnb-results {{ flex-grow: 1; }}
.oclnb-columns {{ display: grid; grid-template-columns: 100%; gap: 0 8px; }}
.oclnb-columns .oclnb-source .cm-editor .cm-content {{
  white-space: break-spaces; overflow-wrap: anywhere; flex-shrink: 1;
}}
.oclnb-columns .oclnb-source .cm-editor .cm-line {{ text-indent: -8ch; padding-left: 9ch; }}
.oclnb-workbench .oclnb-answers {{ container: answers / inline-size; padding-left: 10px; }}
.oclnb-answers > * {{ flex: 0 0 auto; }}
@container workbench (min-width: 760px) {{
  .oclnb-columns {{
    flex: 1 0 420px; contain: size; grid-template: minmax(0, 1fr) / minmax(0, 1fr) minmax(0, 1fr);
  }}
  .oclnb-workbench .oclnb-columns > .oclnb-kernel,
  .oclnb-workbench .widget-vbox.oclnb-answers {{ overflow: hidden auto; scrollbar-width: thin; }}
  .oclnb-workbench .oclnb-answers {{ flex: 1 1 0; container-type: size; }}
  /* A plot shrinks to fit below its buttons, and a potential's below its sliders too. */
  .oclnb-answers .oclnb-plot > img {{
    max-height: max(240px, 100cqh - var(--above, 70px)); object-fit: contain; object-position: left;
  }}
  .oclnb-nonbonded:has(.oclnb-potential:not([style*="none"])) {{ --above: 135px; }}
  .oclnb-columns > .oclnb-kernel > .widget-vbox:has(> .oclnb-source),
  .oclnb-columns .oclnb-source {{ flex: 1 0 auto; }}
  .oclnb-columns .oclnb-source > .oclnb-editor {{
    flex: 1 0 200px !important; height: 200px !important; resize: none;
  }}
}}
@container workbench (min-width: 1500px) {{
  .oclnb-columns {{ grid-template-columns: minmax(0, 2fr) minmax(0, 3fr); }}
}}
/* A narrow column shows a plot in place of the numbers and the hints. A wide one has all three. */
@container answers (width < 860px) {{
  .oclnb-nonbonded:not(.oclnb-plotting) .oclnb-plot,
  .oclnb-plotting :is(.oclnb-report, .oclnb-checks),
  .oclnb-answers > :has(> .oclnb-plotting:not([style*="none"])) + .oclnb-hints {{ display: none; }}
}}
@container answers (width >= 860px) {{
  .oclnb-workbench .oclnb-nonbonded .oclnb-plot.oclnb-wide {{ flex-basis: 440px; }}
}}

.oclnb-workbench td[style*="text-align:right"] {{ white-space: nowrap; }}
.oclnb-workbench .oclnb-answers .oclnb-panel :is(td, th, caption) {{ padding: 0 6px !important; }}
/* A single run's device is chosen at the top. */
.oclnb-measurement :is(td, th):first-child {{ display: none; }}
.oclnb-workbench .oclnb-result .oclnb-one-line .widget-html-content {{ white-space: normal; }}
.oclnb-workbench .oclnb-beside > img {{ width: 640px; }}
.oclnb-program table {{ width: 100%; }}
.oclnb-workbench .oclnb-defines {{
  grid-template-columns: repeat(auto-fill, minmax(170px, 1fr)); gap: 2px 6px;
}}
.oclnb-workbench .oclnb-define {{ padding-block: 0; }}
.oclnb-workbench .oclnb-define b {{ font-size: 13px; overflow-wrap: normal; }}
.oclnb-workbench .oclnb-define .widget-html {{ flex: 1 0 auto; max-width: 60%; }}
.oclnb-workbench .oclnb-define > :is(.widget-dropdown, .widget-text) {{
  flex: 0 1 auto !important; min-width: 0;
}}
.oclnb-workbench .oclnb-define > :nth-child(2) {{ margin-left: auto; }}
.oclnb-workbench .oclnb-define .widget-checkbox input {{ margin-block: 0; }}
.oclnb-workbench .oclnb-define .widget-checkbox label {{ height: 100%; }}
.oclnb-workbench .oclnb-define small {{ display: none; }}
.oclnb-workbench .oclnb-hint-list {{ font-size: 13px; margin-top: 0; }}
.oclnb-workbench .oclnb-hint {{ padding-left: 8px; }}
.oclnb-workbench .oclnb-report {{ margin: 0 2px; }}
.oclnb-workbench .oclnb-report table {{ margin: 2px 0 !important; }}
.oclnb-workbench .oclnb-report .widget-html-content > div {{
  padding: 1px 6px !important; margin: 2px 0 !important;
}}
.oclnb-workbench .oclnb-hints {{ border-top: 1px solid {RULE}; margin-top: 2px; }}
.oclnb-workbench .oclnb-hints .oclnb-bar {{ display: none; }}

[data-voila][data-jp-theme-light="false"]:has(.oclnb-workbench),
[data-voila][data-jp-theme-light="false"] :has(.oclnb-workbench) {{ background: #111 !important; }}
/* Under Voilà there is no cell to run again, and this banner speaks in place of the panel. */
[data-voila] .oclnb-panel.oclnb-workbench::before {{ display: none; }}
.oclnb-workbench.oclnb-panel > .oclnb-page {{ opacity: 1; }}
.oclnb-dead:not(:empty) {{
  {colours("bad")}; position: fixed; inset: 0 0 auto; z-index: 10; padding: 10px 16px;
  font-weight: 600;
}}
.oclnb-workbench:has(.oclnb-dead:not(:empty)) {{ margin-top: 44px; }}
.oclnb-workbench:has(.oclnb-dead:not(:empty)) > :not(.oclnb-page) {{ opacity: 0.45; }}
.oclnb-workbench:has(.oclnb-dead:not(:empty)) :is(button, select, input) {{ pointer-events: none; }}
"""
