"""Each exported cell gives its panel's numbers, with every control away from its default."""

import ast
from contextlib import closing

import ipywidgets
import numpy as np
import pytest

import oclnb
from tests.support import workloads
from tests.support.examples import transpose
from tests.support.kernels import STORE, stored
from tests.support.panels import PANELS, descendants
from tests.support.trajectories import breathing

# The mesh is away from its default too.
EWALD = oclnb.Settings(
    cutoff=0.8,
    coulombtype="pme",
    fourierspacing=0.3,
    pme_order=5,
    ewald_rtol=1e-4,
    epsilon_r=2,
    dispcorr="ener",
)
INPUTS = ipywidgets.Checkbox, ipywidgets.Dropdown, ipywidgets.Text, ipywidgets.FloatSlider
INPUTS += ipywidgets.IntText, ipywidgets.FloatText


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def controls(widget):
    """The controls on show, by their labels."""
    if widget.layout.display == "none":
        return {}
    found = {widget.description: widget} if isinstance(widget, INPUTS) else {}
    for child in getattr(widget, "children", ()):
        found |= controls(child)
    return {label: control for label, control in found.items() if label}


def turn(panel, values, leaving=()):
    """Set controls as a hand does. A control that is neither set nor left fails the test."""
    for label, value in values.items():
        control = controls(panel)[label]
        assert control.value != value, label
        control.value = value
        panel.job.wait()
    assert controls(panel).keys() - values.keys() <= set(leaving)
    assert panel.error is None


def exported(panel):
    """The variables of the cell, with the value of its last line as `_`."""
    cell = ast.parse(panel.to_python())
    last = cell.body.pop()
    exec(ast.unparse(cell) + f"\n_ = {ast.unparse(last)}", names := {})
    return names


def test_every_panel_has_a_test_here():
    tested = " ".join(name for name in globals() if name.startswith("test_"))
    for case in PANELS:
        assert f"test_{case.name.removesuffix('Panel').lower()}" in tested


def test_context(dry_rt):
    with closing(oclnb.ContextPanel("cpu", False)) as panel:
        values = {"Device": "intel-dry-run:dg1", "Intel diagnostics": True, "good": False}
        turn(panel, values | {"neutral": False}, leaving=["bad"])
        with exported(panel)["rt"] as rt:
            assert (rt.device, rt.diagnostics, rt.levels) == (panel.rt.device, True, ("bad",))


def test_device(rt, dry_rt):
    with closing(oclnb.DevicePanel(rt)) as panel:
        values = {"Device": dry_rt.device.id, "Beside": rt.device.id, "Search": "max"}
        turn(panel, values | {"Only differences": True})
        assert panel.inspection.rows and exported(panel)["_"] == panel.inspection


def test_hint(rt, capsys):
    rt.buffer("forces", 4096).read("float32")
    recording = oclnb.Recording.load(rt.trace.recording().save("run.json"))
    with closing(oclnb.HintPanel(recording)) as panel:
        turn(panel, {"Show": "copies", "Plot": "transfers"})
        assert panel.shown and exported(panel)["_"].axes
        assert capsys.readouterr().out.strip() == str(panel.rt.hints).strip()


@pytest.mark.slow
def test_kernel(rt):
    source = "#ifndef VALUE\n#define VALUE 1\n#endif\n" + STORE
    with closing(oclnb.KernelPanel(rt, source=source, build=False)) as panel:
        panel.editor.type(source.replace("#endif", "#endif\n#define TWICE (2 * HALF)"))
        options = {"Fast math": True, "Optimise": False, "Debug": True, "Verbose": True}
        options |= {"OpenCL C": "1.2", "Flags": "-w", "Add a define": "VALUE=TWICE HALF=21"}
        turn(panel, options, leaving=["Build on change", "Rebuild on save"])
        program = exported(panel)["program"]
        assert program.command == panel.program.command
        assert stored(program) == stored(panel.program) == 42


def test_assembly(rt):
    with closing(oclnb.AssemblyPanel(rt, "examples/transpose.cl", build=False)) as panel:
        last = panel.kernel_box.options[-1]
        values = {"Kernel": last} if len(panel.kernel_box.options) > 1 else {}
        turn(panel, values | {"Target": "amd:gfx1100", "Add a define": "TILE=8"}, leaving=["File"])
        assert exported(panel)["_"].text == panel.listing.text


def test_profile(rt):
    with closing(oclnb.ProfilePanel(rt, transpose(TILE=32, PADDING=0))) as panel:
        turn(panel, {"Model": "amd", "Time limit (s)": 55, "Add a define": "PADDING=2"})
        ours, theirs = panel.run(), exported(panel)["profile"]
        assert dict(theirs.totals.items()) == dict(ours.totals.items())
        assert theirs.model == ours.model and ours.model.name == "amd"


@pytest.mark.slow
def test_debug(rt):
    with closing(oclnb.DebugPanel(rt, transpose(TILE=8, PADDING=0), model="amd")) as panel:
        panel.run()
        values = {"Time limit (s)": 55, "Add a define": "PADDING=2", "Group": 1, "by": "barrier"}
        turn(panel, values)
        ours, names = panel.forward("barrier"), exported(panel)
        assert (names["step"].group, names["step"].number) == (1, ours.number)
        assert names["step"].array("tile").tolist() == ours.array("tile").tolist()
        assert names["debugger"].model.name == "amd"


def test_run(rt):
    workload = workloads.twice()
    with (
        closing(oclnb.KernelPanel(rt, workload, build=False)) as editor,
        closing(oclnb.RunPanel(rt, workload, editor)) as panel,
    ):
        editor.set_defines({"WASTE": 3})
        editor.set_options(fast_math=True)
        editor.edit(editor.text() + "// Edited.\n")
        turn(panel, {"Time limit (s)": 55})
        ours, names = panel.run(), exported(panel)
        assert np.array_equal(names["run"].output, ours.output)
        assert names["current"].request.is_like(editor.request)
        assert "time_limit=55" in panel.to_python()


def test_run_prints_a_comparison_and_calls_no_unedited_build_changed(rt, capsys):
    workload = workloads.twice()
    with closing(oclnb.RunPanel(rt, workload, compares_only=True)) as panel:
        panel.keep_as_a(workloads.twice(source=f"// Edited.\n{workloads.SOURCE}"))
        exec(panel.to_python(), names := {})
    printed = capsys.readouterr().out
    assert names["comparison"].verdict() in printed and printed.count(" ms (") == 2
    assert "source differs from A's" in printed and "changed" not in printed


@pytest.mark.slow
def test_sweep(rt):
    with closing(oclnb.SweepPanel(rt, workloads.twice())) as panel:
        values = {"Add": "local_size", "local_size": "4, 8, 16", "WASTE": "1", "Samples": 2}
        values |= {"Only where": "local_size > 4", "Budget (0: all)": 1, "Time limit (s)": 55}
        turn(panel, values, leaving=["Keep in"])  # With a file, the cell would measure nothing.
        ours, theirs = panel.run(), exported(panel)["result"]

    def facts(result):
        points = [(p.variant, p.status, p.error, len(p.timing.wall_ms)) for p in result.points]
        return result.size, points

    assert facts(theirs) == facts(ours) and (ours.size, len(ours.points)) == (2, 1)


@pytest.mark.slow
def test_rerun(rt, tmp_path):
    system = oclnb.salt_water(200)
    for name, count in (("other.xtc", 1), ("md.xtc", 4)):
        breathing(system, tmp_path / name, count)
    (tmp_path / "index.ndx").write_text("[ first ]\n1 2 3\n")
    with closing(oclnb.RerunPanel(rt, "other.xtc", system=system, settings=EWALD)) as panel:
        values = {"Trajectory": "md.xtc", "Index": "index.ndx", "Groups": "first, Ions"}
        values |= {"Residue map of": "Ions", "Show": "Residue map", "Energy": "lj"}
        values["Each residue with"] = "Ions"
        panel.boxes["every"].value = 2
        turn(panel, values, leaving=["Every"])
        ours, theirs = panel.run(), exported(panel)["series"]
    assert theirs.names == ours.names and "Coul. recip." in ours.names and len(ours) == 2
    assert theirs.table == pytest.approx(ours.table, rel=1e-5, abs=1e-3)
    assert theirs.by_residue.total == pytest.approx(ours.by_residue.total, rel=1e-5, abs=1e-3)


@pytest.mark.slow
def test_dynamics(rt):
    with closing(oclnb.DynamicsPanel(rt, settings=EWALD)) as panel:
        values = {"System": "salt", "Temperature (K)": 700, "Time step (fs)": 1.5}
        turn(panel, values | {"Thermostat": False}, leaving=["Trajectory"])
        last = panel.run(10)[-1]
        assert exported(panel)["dynamics"].latest == pytest.approx(last, rel=1e-4)


NONBONDED = {
    "System": "salt_water",
    "Molecules": 300,
    "Cut-off (nm)": 0.7,
    "Kernel": "all-pairs",
    "Transfers": "map",
    "LJ": "force-switch",
    "Shift": False,
    "Time limit (s)": 55,
    "Plot": "energies",
}


def assert_same_run(theirs, ours):
    assert theirs.result.terms == pytest.approx(ours.result.terms, rel=1e-6)
    assert theirs.result.forces == pytest.approx(ours.result.forces, rel=1e-4, abs=1e-2)
    assert (theirs.comparison is None) == (ours.comparison is None)


@pytest.mark.parametrize("box", ["Reciprocal sum", "All terms", "Verify"])
@pytest.mark.slow
def test_nonbonded(rt, box):
    """Each of these boxes hides what the others do."""
    with closing(oclnb.NonbondedPanel(rt, settings=EWALD)) as panel:
        boxes = "Reciprocal sum", "All terms", "Verify"
        turn(panel, NONBONDED | {box: box == "Reciprocal sum"}, leaving=[*boxes, "Coulomb"])
        assert panel.settings.coulombtype == "ewald" and panel.settings.pme_order == 5
        ours = panel.run()
        assert_same_run(exported(panel)["run"], ours)


@pytest.mark.slow
def test_workbench(rt):
    with closing(oclnb.Workbench(rt)) as bench:
        values = NONBONDED | {"Coulomb": "cut-off", "Fast math": True}
        values["Plots:"] = values.pop("Plot")
        for label, value in values.items():
            found = (w for w in descendants(bench.nonbonded.form.widget) if hasattr(w, "value"))
            everywhere = [*found, *descendants(bench)]
            next(w for w in everywhere if getattr(w, "description", "") == label).value = value
        bench.nonbonded.form.potential.menu.value = "Morse"
        bench.nonbonded.form.potential.sliders["D"].box.value = 0.4
        bench.kernel.edit(bench.kernel.text() + "// Edited.\n")
        ours, names = bench.run(), exported(bench)
        assert_same_run(names["run"], ours)
        assert names["nb"].request.is_like(bench.nonbonded.calculation().request)
