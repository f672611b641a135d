"""The workbench's style sheet: its panels become the parts of one card, which fits one screen."""

from oclnb.display import colours
from oclnb.widgets.core.theme import ACCENT, INK, MUTED, PAPER, RULE

STYLE_SHEET = f"""
.oclnb-workbench {{ padding: 4px 12px 8px; container-type: inline-size; }}
.oclnb-workbench .oclnb-panel {{ border: none; border-radius: 0; margin: 0; padding: 0; }}
.oclnb-workbench .oclnb-panel .oclnb-title b {{ font-size: 15px; }}
.oclnb-workbench .oclnb-bar {{ margin-top: 0; margin-bottom: 0; }}
.oclnb-workbench .oclnb-row {{ gap: 0 6px; }}
.oclnb-workbench .oclnb-row .jupyter-button {{ padding: 0 10px; }}
/* The device is chosen at the top, and named with the results. */
.oclnb-workbench .oclnb-device, .oclnb-workbench > .oclnb-bar {{ display: none; }}

.oclnb-top {{ flex-flow: row wrap; align-items: flex-start; gap: 0 8px; overflow: visible; }}
.oclnb-top > .widget-html {{ flex: 0 0 auto !important; }}
.oclnb-top .oclnb-context {{ flex: 1 1 600px; }}
.oclnb-top .oclnb-context .widget-dropdown {{ max-width: 21em !important; }}
.oclnb-top .oclnb-context > :is(.widget-hbox:not(.oclnb-row), .oclnb-bar) {{ display: none; }}
.oclnb-top .oclnb-context > .widget-hbox.oclnb-busy {{
  display: flex; position: absolute; top: 0; right: 0; z-index: 1; background: {PAPER};
}}
.oclnb-top .oclnb-context {{ position: relative; }}
.oclnb-top .oclnb-context .oclnb-title b {{ display: none; }}
.oclnb-top .oclnb-context > .widget-hbox > * {{ flex: 0 0 auto !important; }}
.oclnb-workbench .oclnb-tools {{ flex: 0 0 auto; margin: 2px; }}
.oclnb-workbench .oclnb-tools > div {{ display: flex; flex-wrap: nowrap; }}
.oclnb-workbench .oclnb-tools .widget-toggle-button {{
  background: none; color: {MUTED}; box-shadow: none; margin: 0; padding: 0 10px;
  border-radius: 0; border-bottom: 2px solid transparent;
}}
.oclnb-workbench .oclnb-tools .mod-active {{ color: {INK}; border-bottom-color: {ACCENT}; }}
.oclnb-workbench .oclnb-form {{ border: solid {RULE}; border-width: 1px 0; padding: 3px 0; }}

.oclnb-columns {{ display: grid; grid-template-columns: 100%; gap: 0 16px; overflow: visible; }}
@container (min-width: 760px) {{
  .oclnb-columns {{ grid-template: auto 1fr / repeat(2, minmax(0, 1fr)); }}
  .oclnb-columns > :nth-child(2) {{ grid-area: 1 / 2 / span 2; }}
}}
.oclnb-workbench td[style*="text-align:right"] {{ white-space: nowrap; }}
.oclnb-workbench .oclnb-nonbonded .oclnb-report :is(td, th, caption) {{
  padding: 0 6px !important;
}}
.oclnb-workbench .oclnb-defines {{
  grid-template-columns: repeat(auto-fill, minmax(185px, 1fr)); gap: 2px 6px;
}}
.oclnb-workbench .oclnb-define {{ padding-block: 0; }}
.oclnb-workbench .oclnb-define .widget-checkbox input {{ margin-block: 0; }}
.oclnb-workbench .oclnb-define .widget-checkbox label {{ height: 100%; }}
.oclnb-workbench .oclnb-define small {{ display: none; }}
.oclnb-workbench .oclnb-hint-list {{ font-size: 13px; margin-top: 0; }}
.oclnb-workbench .oclnb-hint {{ padding-left: 8px; }}
.oclnb-workbench .oclnb-plots > .widget-dropdown {{ align-self: flex-start; }}
.oclnb-workbench .oclnb-report {{ margin: 0 2px; }}
.oclnb-workbench .oclnb-report table {{ margin: 2px 0 !important; }}
.oclnb-workbench .oclnb-report .widget-html-content > div {{
  padding: 1px 6px !important; margin: 2px 0 !important;
}}

/* The list comes first. Its height is fixed, so that the controls below it hold still. */
.oclnb-workbench .oclnb-hints {{ border-top: 1px solid {RULE}; margin-top: 2px; }}
.oclnb-workbench .oclnb-hints .oclnb-bar {{ display: none; }}
.oclnb-workbench .oclnb-hints :is(.oclnb-hint-filters, .oclnb-hint-actions) {{ order: 1; }}
.oclnb-workbench .oclnb-hints .oclnb-hint-origin {{ order: 2; }}
.oclnb-workbench .oclnb-hints > .oclnb-results > * {{ max-height: 22em; }}
.oclnb-workbench .oclnb-plots {{ border-top: 1px solid {RULE}; margin-top: 6px; padding-top: 4px; }}
.oclnb-workbench:has(.oclnb-nonbonded > .oclnb-stale) .oclnb-plot:not(.oclnb-current) {{
  opacity: 0.6;
}}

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
