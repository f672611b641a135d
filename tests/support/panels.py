"""Every panel, for the checks that all of them must pass. A new panel is one more line."""

from typing import NamedTuple

import ipywidgets

from oclnb.widgets.frontend.steady import SteadyView

SET_UP = "import oclnb\nrt = oclnb.Runtime()"
SYSTEM = "import oclnb; system = oclnb.water(300)"
FRAMES = f"""{SYSTEM}
from pathlib import Path; from tests.support.trajectories import breathing
frames = breathing(system, Path("frames.xtc").absolute(), 3)"""
WORKLOAD = "from tests.support.workloads import twice; workload = twice()"


class Case(NamedTuple):
    """Source text, so that it also runs in a kernel. It may use the names that `SET_UP` makes."""

    make: str
    """An expression that gives the panel, quickly."""
    use: str = ""
    """Statements that make `panel` show results."""
    given: str = ""
    """Statements that make what a user brings."""

    @property
    def name(self):
        return self.make.partition("(")[0].rpartition(".")[2]

    @property
    def cell(self):
        return f"{self.given}\npanel = {self.make}\n{self.use}\npanel"


PANELS = [
    Case(
        "oclnb.AssemblyPanel(rt, 'examples/saxpy.cl', target='amd', build=False)", "panel.compile()"
    ),
    Case("oclnb.ContextPanel(rt)", "panel.select(rt.device)"),
    Case("oclnb.DebugPanel(rt, workload)", "panel.run(); panel.forward()", WORKLOAD),
    Case("oclnb.DevicePanel(rt, rt.device)", "panel.inspect()"),
    Case("oclnb.DynamicsPanel(rt)", "panel.run(40)"),
    Case("oclnb.HintPanel(rt)", "rt.buffer('forces', 4096).read('float32'); panel.refresh()"),
    Case("oclnb.KernelPanel(rt, 'examples/saxpy.cl')", "panel.build()"),
    Case("oclnb.NonbondedPanel(rt, system)", "panel.run()", SYSTEM),
    Case("oclnb.ProfilePanel(rt, workload)", "panel.run()", WORKLOAD),
    Case("oclnb.RerunPanel(rt, frames, system=system, groups='SOL')", "panel.run()", FRAMES),
    Case("oclnb.RunPanel(rt, workload)", "panel.run()", WORKLOAD),
    Case("oclnb.SweepPanel(rt, workload, {'local_size': [4, 8]})", "panel.run()", WORKLOAD),
    Case("oclnb.Workbench(rt, system=system)", "panel.run()", SYSTEM),
]


def live_widgets():
    """The ids of all widgets that have not been closed."""
    registry = getattr(ipywidgets.widgets.widget, "_instances", None)  # Since ipywidgets 8.
    widgets = dict(ipywidgets.Widget.widgets if registry is None else registry)
    # A bundle is shared by all widgets that it draws, and so outlives them.
    return {name for name, widget in widgets.items() if type(widget).__name__ != "_Bundle"}


def descendants(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from descendants(child)


def press(panel, button):
    """Click, and wait for any work that this starts. What it raises stays in the panel."""
    button.click()
    panel.job.wait()


def visible_html(widget):
    """The markup that a widget shows."""
    if widget.layout.display == "none":
        return ""
    own = widget.value if isinstance(widget, ipywidgets.HTML | SteadyView) else ""
    return own + "".join(map(visible_html, getattr(widget, "children", ())))
