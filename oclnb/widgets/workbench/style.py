"""The workbench's style sheet: its panels become sections of one card."""

from oclnb.display import RULE

STYLE_SHEET = f"""
.oclnb-workbench {{ padding-bottom: 4px; }}
.oclnb-workbench .oclnb-panel {{
  border: none; border-top: 1px solid {RULE}; border-radius: 0; margin: 0; padding: 2px 0 6px;
}}
.oclnb-workbench .widget-vbox {{ overflow: visible; }}
.oclnb-workbench .oclnb-panel .oclnb-title b {{ font-size: 15px; }}
.oclnb-workbench .oclnb-bar {{ margin-top: 0; margin-bottom: 0; }}
.oclnb-workbench .oclnb-tools > div {{ flex-wrap: nowrap; }}
.oclnb-workbench .oclnb-tools {{ flex: 0 0 auto; margin: 0 10px 0 0; }}
.oclnb-inline > .widget-vbox:not(.oclnb-results) {{ flex-flow: row wrap; column-gap: 10px; }}
.oclnb-inline > .widget-vbox > :not(.oclnb-row) {{ order: 1; flex: 0 1 auto; }}
.oclnb-inline > .widget-vbox > .widget-html {{ width: 100%; }}
/* The context's note has said where the hints come from. */
.oclnb-hints > .widget-vbox:not(.oclnb-results) > :first-child {{ display: none; }}
/* The choice of View, Edit or Hide moves up beside the kernel's title. */
.oclnb-workbench .oclnb-kernel .widget-box:has(.oclnb-modes) {{ position: static; }}
.oclnb-workbench .oclnb-modes {{
  position: absolute; top: 1px; right: 0; margin: 0; display: flex; flex-flow: row nowrap;
}}
.oclnb-workbench .oclnb-modes::before {{ content: "Source"; align-self: center; padding: 0 6px; }}
.oclnb-workbench .oclnb-defines {{
  grid-template-columns: repeat(auto-fill, minmax(min(250px, 100%), 1fr));
}}
.oclnb-workbench .oclnb-brief .oclnb-detail {{ display: none; }}
.oclnb-workbench .oclnb-define .widget-html {{ margin-right: 6px; }}
.oclnb-workbench .oclnb-hints .oclnb-results > * {{ max-height: 22em; }}
.oclnb-workbench .oclnb-hints table {{ width: 100%; }}
.oclnb-workbench .oclnb-hints td:last-child {{ width: 100%; }}
"""
