"""Choosing a system and its physics. Nothing here builds a kernel."""

import shutil
from contextlib import closing

import numpy as np
import pytest

import oclnb
from oclnb.nonbonded import FLAVOURS
from oclnb.widgets.panels.nonbonded.files import uploaded
from tests.support.gromacs import peptide_in_water
from tests.support.panels import visible_html
from tests.support.processes import ROOT

DATA = ROOT / "tests/formats/data"


def brine(*suffixes):
    return {f"brine.{suffix}": (DATA / f"brine.{suffix}").read_bytes() for suffix in suffixes}


def removable(panel):
    """The button that takes each file away, by the file's name."""
    return {b.description.split()[0]: b for b in panel.form.file_row.removers.children}


def exported(panel):
    """The variables of the exported cell, up to where it would run the kernel."""
    exec(panel.to_python().partition("run = ")[0], names := {})
    return names


@pytest.mark.slow
def test_the_dropdowns_reach_every_flavour(panel):
    inputs = panel.form.inputs
    for flavour in FLAVOURS:
        inputs["coulomb"].value, inputs["vdw"].value = flavour.coulomb, flavour.vdw
        assert panel.error is None
        assert panel.calculator().flavour == flavour


def test_given_settings_survive_a_change_of_cutoff_and_shift(rt, small_water):
    given = oclnb.Settings(epsilon_rf=54, vdw_modifier="force-switch", rvdw_switch=0.5)
    with closing(oclnb.NonbondedPanel(rt, small_water, given)) as panel:
        assert panel.form.inputs["vdw"].value == "force-switch"
        panel.form.inputs["cutoff"].value, panel.form.inputs["shift"].value = 0.8, False
        assert panel.settings == given.replace(cutoff=0.8, rvdw_switch=0.4, coulomb_modifier="none")
        panel.form.inputs["vdw"].value = "table"
        assert panel.settings.vdw_modifier == "none"


def test_built_in_systems_have_a_size_and_an_exact_rule(panel, small_water):
    inputs = panel.form.inputs
    inputs["system"].value, inputs["size"].value = "salt", 5
    assert (panel.system.n_atoms, inputs["vdw"].value) == (1000, "lorentz-berthelot")
    assert np.array_equal(exported(panel)["system"].positions, panel.system.positions)
    inputs["vdw"].value = "geometric"
    assert "do not follow the Geometric rule" in visible_html(panel)
    inputs["system"].value = "given"
    assert panel.system is small_water and panel.error is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cutoff": -1}, "must be positive"),
        ({"cutoff": 1e300}, "from 0.01 to"),
        ({"system": "wine"}, "one of water"),
        ({"system": "argon", "size": 10**12}, "n_atoms"),
        ({"size": 5}, "only a built-in system"),
        ({"flavour": "ewald"}, "two parts"),
        ({"kernel": "fast"}, "no kernel"),
        ({"transfer": "post"}, "no transfer strategy"),
        ({"settings": {}}, "expected oclnb.Settings"),
        ({"shift": "no"}, "True or False"),
        ({"cutof": 1}, "cutoff"),
    ],
)
def test_a_bad_value_changes_nothing(panel, change, cause):
    before = panel.to_python()
    with pytest.raises(oclnb.InputError, match=cause):
        panel.select(**change)
    assert panel.to_python() == before


def test_a_control_that_is_refused_goes_back(panel):
    panel.form.inputs["cutoff"].value = 0
    assert "must be positive" in visible_html(panel) and panel.form.inputs["cutoff"].value == 1


def test_a_clash_is_shown_blocks_the_run_and_is_mended_from_either_side(panel):
    panel.form.inputs["cutoff"].value = 1.4
    assert "more than half the box" in visible_html(panel)
    with pytest.raises(oclnb.InputError, match="half the box"):
        panel.run()
    panel.select(system="water", size=1000)
    assert panel.error is None and panel.calculator().settings.rvdw == 1.4


def test_the_default_cutoff_fits_a_small_box(rt):
    with closing(oclnb.NonbondedPanel(rt, oclnb.water(100))) as panel:
        assert panel.form.inputs["cutoff"].value == panel.settings.rvdw == 0.72


def test_slow_runs_are_timed_fewer_times(panel):
    panel.select(system="salt", size=9)
    assert "repeats=9" in panel.to_python()
    panel.select(kernel="all-pairs")
    assert "repeats=3" in panel.to_python()


@pytest.mark.slow
def test_the_potential_follows_the_controls_without_a_run(panel):
    panel.plots.choice.value = "potential"
    first = panel.plots.figure.value
    panel.form.inputs["cutoff"].value = 0.7
    assert first and panel.plots.figure.value != first
    panel.plots.choice.value = "atoms"
    assert not panel.plots.figure.value and "Run first" in visible_html(panel)


def test_files_may_be_uploaded_one_by_one(panel):
    panel.upload(brine("top", "mdp"))
    with pytest.raises(oclnb.InputError, match="still needs coordinates"):
        panel.run()
    panel.upload(brine("gro"))
    assert panel.system.n_atoms == 7 and "brine.gro" in removable(panel)
    assert panel.settings == oclnb.Settings.from_mdp(DATA / "brine.mdp")
    names = exported(panel)
    assert np.array_equal(names["nb"].system.charges, panel.system.charges)
    assert names["nb"].settings == panel.settings
    panel.upload(brine("xyz"))
    assert "brine.xyz" in panel.to_python()


def test_the_cell_for_uploads_runs_from_any_folder(panel, tmp_path, monkeypatch):
    panel.upload(brine("gro", "top", "mdp"))
    cell = panel.to_python().partition("run = ")[0]
    monkeypatch.chdir(tmp_path.parent)
    exec(cell, names := {})
    assert names["system"].n_atoms == 7


def test_a_missing_include_is_named_and_can_follow(panel):
    panel.upload(brine("gro"))
    with pytest.raises(oclnb.InputError, match=r"topol.top:1: cannot find all.itp"):
        panel.upload({"topol.top": b'#include "all.itp"\n'})
    panel.upload({"all.itp": (DATA / "brine.top").read_bytes()})
    assert panel.system.n_atoms == 7


def test_uploads_stay_in_a_folder_of_their_own(panel, tmp_path):
    (tmp_path / "uploads-1").mkdir()
    panel.upload({r"..\<b>.gro": b"", "../x.itp": b""})
    saved = {str(p.relative_to(tmp_path)) for p in tmp_path.rglob("*.*")}
    assert saved == {"uploads-2/<b>.gro", "uploads-2/x.itp"}
    assert "<b>.gro" in removable(panel)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a.xtc"], "oclnb rerun"),
        (["a.docx"], "is not a"),
        (["a.gro", "b.pdb"], "both coordinates"),
    ],
)
def test_other_files_are_refused_by_name(panel, names, cause):
    with pytest.raises(oclnb.InputError, match=cause):
        panel.upload(dict.fromkeys(names, b"x"))
    assert panel.system.n_atoms == 900


def test_files_can_be_named_and_their_warnings_show(panel, tmp_path):
    shutil.copytree(DATA, tmp_path / "my files")
    (tmp_path / "odd.MDP").write_text("; only a comment\n")
    panel.form.paths_box.value = '"my files/brine.pdb" "my files/brine.top" odd.MDP'
    assert panel.system.n_atoms == 7 and "sets nothing" in visible_html(panel)
    panel.form.paths_box.value = "gone.gro"
    panel.form.inputs["transfer"].value = "map"
    with pytest.raises(oclnb.InputError, match="no such file"):
        panel.run()
    assert "gone.gro: there is no such file" in visible_html(panel)
    assert panel.form.paths_box.value == "gone.gro"


def test_uploads_of_both_ipywidgets_are_understood():
    seven = {"a.gro": {"metadata": {}, "content": b"x"}}
    eight = ({"name": "a.gro", "content": memoryview(b"x")},)
    assert uploaded(seven) == uploaded(eight) == {"a.gro": b"x"}


@pytest.fixture
def named(panel, tmp_path):
    """The panel on copies of the sample files, which its box names."""
    shutil.copytree(DATA, tmp_path, dirs_exist_ok=True)
    (tmp_path / "all.top").write_text('#include "brine.top"\n')
    (tmp_path / "md.mdp").write_text("rcoulomb = 0.9\nrvdw = 0.9\nrlist = 0.9\n")
    panel.form.paths_box.value = "brine.gro all.top md.mdp"
    assert panel.error is None and panel.settings.rvdw == 0.9
    return panel


def test_files_that_change_on_disk_are_read_again_before_a_run(named, tmp_path):
    (tmp_path / "md.mdp").write_text("rcoulomb = 0.75\nrvdw = 0.75\n")
    assert named.calculation().settings.rvdw == named.form.inputs["cutoff"].value == 0.75
    system = named.system
    assert named.calculation().system is system, "files that are unchanged are not read again"
    with (tmp_path / "brine.top").open("a") as included:
        included.write("[ nonsense\n")
    with pytest.raises(oclnb.InputError, match=r"brine\.top:"):
        named.run()


@pytest.mark.parametrize("by", ["button", "box"])
def test_a_refused_mdp_can_be_removed(named, tmp_path, by):
    (tmp_path / "bad.mdp").write_text("coulombtype = user\n")
    named.form.paths_box.value = "brine.gro all.top bad.mdp"
    assert "bad.mdp" in str(named.error)
    if by == "button":
        removable(named)["bad.mdp"].click()
    else:
        named.form.paths_box.value = "brine.gro all.top"
    assert named.error is None and named.form.paths_box.value == "brine.gro all.top"
    assert named.calculation().settings == oclnb.Settings()
    assert list(removable(named)) == ["brine.gro", "all.top"] and (tmp_path / "bad.mdp").exists()


def test_a_new_topology_keeps_the_typed_cutoff(named):
    named.form.inputs["cutoff"].value = 0.7
    named.load_files("brine.top")
    assert named.settings.rvdw == 0.7 and "override the .mdp" in visible_html(named)


def test_a_second_upload_leaves_the_files_of_an_earlier_cell_alone(panel):
    first = brine("gro", "top")
    panel.upload(first)
    cell, positions = panel.to_python().partition("run = ")[0], panel.system.positions
    lines = first["brine.gro"].splitlines(keepends=True)
    lines[2] = lines[2][:20] + b"   0.777" + lines[2][28:]
    panel.upload({"brine.gro": b"".join(lines)})
    assert exported(panel)["system"].positions[0, 0] == pytest.approx(0.777)
    exec(cell, names := {})
    assert np.array_equal(names["system"].positions, positions)


@pytest.mark.parametrize(
    ("control", "value", "message"),
    [("size", 0, "“Molecules” must be"), ("size", 100, "Shorten the cut-off to 0.72")],
)
def test_messages_name_controls(panel, control, value, message):
    panel.select(system="water")
    panel.form.inputs[control].value = value
    assert message in visible_html(panel) and "Settings(" not in visible_html(panel)


def test_a_tpr_stands_for_the_three_text_files(panel, tmp_path):
    peptide_in_water("gromos", tmp_path).prepare("coulombtype = PME, rvdw = 0.9")
    panel.load_files(tmp_path / "run.tpr")
    assert (len(panel.system.groups["Protein"]) > 50, panel.settings.rvdw) == (True, 0.9)
