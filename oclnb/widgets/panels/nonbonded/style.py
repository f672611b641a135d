"""The nonbonded panel's own style sheet."""

from oclnb.widgets.core.theme import MUTED

STYLE_SHEET = f"""
.oclnb-panel :is(.oclnb-form, .oclnb-system) input[type=number] {{ width: 5.5em; flex: 0 0 auto; }}
.oclnb-panel .oclnb-files {{ flex-wrap: nowrap; }}
.oclnb-panel .oclnb-files .widget-upload {{ width: auto; margin: 2px; }}
.oclnb-chips {{ flex: 1 1 0; height: 32px; overflow: auto hidden; scrollbar-width: thin; }}
.oclnb-panel .oclnb-chips .jupyter-button {{ padding: 0 8px; }}
.oclnb-potential input[type=text] {{ font-family: monospace; }}
.oclnb-panel .widget-vbox.oclnb-potential input[type=number] {{ width: 100%; }}
.oclnb-potential .slider-container {{ flex: 0 0 130px; }}
.oclnb-results > .oclnb-generated {{ flex: 1 0 95%; }}
.oclnb-generated summary {{ color: {MUTED}; cursor: pointer; }}
.oclnb-nonbonded > .oclnb-results {{ flex-flow: row wrap; align-items: flex-start; gap: 0 12px; }}
.oclnb-nonbonded .oclnb-report {{ flex: 2 1 365px; }}
/* With GROMACS's energies beside the kernel's, the table has six columns. */
.oclnb-nonbonded .oclnb-report:has(th:nth-child(6)) {{ flex-basis: 620px; }}
.oclnb-nonbonded .oclnb-report:has(th:nth-child(6)) td:first-child {{ white-space: normal; }}
.oclnb-nonbonded .oclnb-report table {{ width: 100%; }}
.oclnb-nonbonded .oclnb-report :is(td, th) {{ white-space: nowrap; padding: 3px 6px !important; }}
.oclnb-nonbonded .oclnb-report :is(details, .oclnb-small-case) td {{ white-space: normal; }}
.oclnb-nonbonded .oclnb-report caption {{ padding: 3px 6px !important; }}
.oclnb-nonbonded .oclnb-report summary {{ color: {MUTED}; cursor: pointer; padding: 1px 6px; }}
.oclnb-nonbonded .oclnb-plot {{ flex: 3 1 400px; }}
.oclnb-nonbonded .oclnb-plot.oclnb-wide {{ flex-basis: 560px; }}
.oclnb-nonbonded :is(.oclnb-stale, .oclnb-old) > .oclnb-current {{ opacity: 1; }}
.oclnb-panel .oclnb-plot.oclnb-waiting {{ opacity: 0.6; }}
"""
