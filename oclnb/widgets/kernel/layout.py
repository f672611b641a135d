"""The two arrangements of a kernel panel. In both, the buttons lie above all that can change."""

from __future__ import annotations

from typing import TYPE_CHECKING

import ipywidgets

from oclnb.widgets.core.controls import column, row, set_visible

if TYPE_CHECKING:
    from oclnb.widgets.kernel.panel import KernelPanel


def side_by_side(panel: KernelPanel) -> None:
    """The editor beside the defines and options, or above them on a narrow page."""
    area = panel.source_area
    area.toolbar.children = [panel.build_button, *area.toolbar.children]
    settings = column(
        panel.define_controls.widget,
        panel.option_controls.widget,
        row(panel.change_box, panel.save_box, panel.binary_button),
        panel.command_view,
    )
    halves = ipywidgets.HBox([column(area.toolbar, area.widget, panel.notice), settings])
    panel.arrange([panel.own(halves.add_class("oclnb-halves"))], [panel.result_view])


def stacked(panel: KernelPanel) -> None:
    """One column, for a page on which another panel builds and runs."""
    area, defines = panel.source_area, panel.define_controls
    set_visible(panel.build_button, False)
    more = ipywidgets.ToggleButton(description="Options and build log", layout={"width": "auto"})
    folded = column(
        defines.fixed,
        panel.option_controls.widget,
        row(panel.save_box, panel.binary_button),
        panel.command_view,
    )

    def unfold(change: object = None) -> None:
        set_visible(folded, more.value)
        panel.arrange(controls, [panel.result_view] if more.value else [])

    defines.widget.children = [
        part for part in defines.widget.children if part is not defines.fixed
    ]
    toggle = row(more.add_class("oclnb-quiet"))
    controls = [area.toolbar, area.widget, panel.notice, defines.widget, toggle, folded]
    panel.own(panel.result_view)
    more.observe(unfold, "value")
    unfold()
