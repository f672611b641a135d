"""The nonbonded panel's own style sheet."""

from oclnb.widgets.theme import MUTED

STYLE_SHEET = f"""
.oclnb-nonbonded .oclnb-row > .widget-html {{ color: {MUTED}; }}
.oclnb-nonbonded .oclnb-row > .widget-html > div {{ align-self: center; }}
.oclnb-nonbonded input[type=number] {{ width: 5.5em; flex: 0 0 auto; }}
.oclnb-nonbonded .oclnb-results {{ flex-flow: row wrap; align-items: flex-start; gap: 0 12px; }}
.oclnb-nonbonded .oclnb-results > * {{ margin-top: 4px; }}
.oclnb-nonbonded .oclnb-report {{ flex: 2 1 365px; }}
.oclnb-nonbonded .oclnb-report table {{ width: 100%; }}
.oclnb-nonbonded .oclnb-report :is(td, th) {{ white-space: nowrap; padding: 3px 6px !important; }}
.oclnb-nonbonded .oclnb-report caption {{ padding: 3px 6px !important; }}
.oclnb-nonbonded .oclnb-report summary {{ color: {MUTED}; cursor: pointer; padding: 1px 10px; }}
.oclnb-nonbonded .oclnb-plot {{ flex: 3 1 400px; }}
.oclnb-nonbonded .oclnb-plot.oclnb-wide {{ flex-basis: 560px; }}
.oclnb-nonbonded .oclnb-stale > .oclnb-current {{ opacity: 1; }}
"""
