"""Running the shipped kernels, and edited ones."""

import shutil
from contextlib import closing, suppress

import pytest

import oclnb
from oclnb import workloads
from oclnb.display import badge
from oclnb.nonbonded import isolated_run, workload
from oclnb.widgets.panels.nonbonded.figures import PLOTS
from tests.support.panels import visible_html

STORE = "vstore3(force, i, forces);"


@pytest.fixture
def edited(rt, small_water):
    """A panel that runs what its editor shows, and a function that edits the forces' store."""
    editor = oclnb.KernelPanel(rt, "nonbonded/all_pairs.cl", build=False)
    shipped = editor.text()
    assert STORE in shipped
    with closing(editor), closing(oclnb.NonbondedPanel(rt, small_water, editor=editor)) as panel:
        yield panel, lambda code: editor.edit(shipped.replace(STORE, code))


@pytest.mark.slow
def test_a_run_shows_energies_beside_the_reference_and_every_plot(panel):
    panel.run_button.click()
    panel.wait()
    run, expected = panel.last_run, oclnb.reference(panel.system)
    assert run.result.coulomb == pytest.approx(expected.coulomb, rel=1e-5)
    shown = visible_html(panel)
    assert f"{run.result.lj:,.2f}" in shown and f"{expected.coulomb:,.2f}" in shown
    assert "matches the reference" in shown and run.timings.kernel_ms > 0
    assert any(hint.subject == "forces" for hint in panel.rt.hints)
    pictures, flat = set(), PLOTS.keys() - {"3d"}
    for name in flat:
        panel.show_plot(name)
        pictures.add(bytes(panel.plots.figure.value))
        assert f"plot_{name}(" in panel.to_python()
    assert len(pictures - {b""}) == len(flat)


def test_any_change_makes_the_results_stale_until_it_is_undone(panel):
    panel.run()
    changes = {"cutoff": 0.9, "shift": False, "kernel": "all-pairs", "transfer": "map"}
    changes |= {"coulomb": "ewald", "vdw": "table", "reference": False, "system": "files"}
    for name, value in changes.items():
        control = panel.form.inputs[name]
        before, control.value = control.value, value
        assert panel.stale, name
        control.value = before
        assert not panel.stale, name


@pytest.mark.slow
def test_ewald_shows_its_reciprocal_sum_or_names_it_as_left_out(panel):
    panel.select(system="salt_water", size=300, flavour="ewald/table", kernel="all-pairs")
    panel.select(all_terms=False)
    groups = panel.run().groups
    assert "Left out: reciprocal Coulomb sum" in visible_html(panel)
    expected = oclnb.physics.group_energies(panel.system, panel.settings)
    assert groups.coulomb == pytest.approx(expected.coulomb, rel=1e-4)
    assert "Water – Ions" in visible_html(panel)

    panel.form.inputs["reciprocal"].value = True
    assert panel.stale
    energy = oclnb.physics.reference_reciprocal(panel.system, panel.settings).energy
    assert panel.run().result.reciprocal.energy == pytest.approx(energy, rel=1e-5)
    assert f"{energy:,.2f}" in visible_html(panel) and "Left out" not in visible_html(panel)


def test_a_wrong_reciprocal_force_spoils_the_verdict(rt, small_water, tmp_path, monkeypatch):
    root = shutil.copytree(oclnb.opencl.programs.kernel_root(), tmp_path / "kernels")
    file = root / "nonbonded/reciprocal.cl"
    file.write_text(file.read_text().replace("+= charges[i] * field", "-= charges[i] * field"))
    monkeypatch.setenv("OCLNB_KERNEL_PATH", str(root))
    with closing(oclnb.NonbondedPanel(rt, small_water)) as panel:
        panel.select(flavour="ewald/table", kernel="all-pairs", reciprocal=True)
        with suppress(oclnb.CheckError):
            panel.run()
        assert "wrong: reciprocal sum" in visible_html(panel)
        assert "not Coul. recip. forces" in visible_html(panel)


@pytest.mark.slow
def test_a_large_system_waits_for_no_reference_unless_asked(panel, monkeypatch):
    assert not isolated_run.reference_is_quick(oclnb.salt(50), oclnb.Settings())
    monkeypatch.setattr(isolated_run, "_QUICK_PAIRS", 1000)
    monkeypatch.setattr(workload, "reference", None)  # The worker has its own.
    panel.select(system="water", size=300)
    assert panel.run().comparison is None
    assert "Not checked" in visible_html(panel) and "reference=False" in panel.to_python()
    panel.form.inputs["reference"].value = True
    assert panel.run().comparison.ok


def test_the_dry_run_gives_hints_and_no_numbers(panel, dry_rt):
    panel.run()
    panel.set_runtime(dry_rt)
    assert panel.stale and panel.form.inputs["kernel"].value == "gpu-clusters"
    for _ in range(2):
        assert panel.run() is None
        shown = visible_html(panel)
        assert "no energies and no times" in shown and "kJ/mol" not in shown
    assert not panel.plots.figure.value
    assert any(hint.copies and hint.source == "driver" for hint in dry_rt.hints)


def test_a_wrong_edit_is_diagnosed_raised_and_exported(edited):
    panel, edit = edited
    edit("vstore3(-force, i, forces);")
    with pytest.raises(oclnb.CheckError, match="sign"):
        panel.run()
    assert "wrong: flipped sign" in visible_html(panel) and panel.last_run.timings is None
    assert "vstore3(-force, i, forces);" in panel.to_python()
    with pytest.raises(workloads.WrongResultError):
        exec(panel.to_python(), {})


@pytest.mark.slow
def test_a_fault_in_the_forces_only_build_is_found(edited):
    panel, edit = edited
    edit("vstore3(force * (float)ENERGIES, i, forces);")
    panel.run_button.click()
    with pytest.raises(oclnb.CheckError):
        panel.wait()
    assert "forces-only build" in visible_html(panel)


@pytest.mark.slow
def test_a_crash_clears_the_result_and_the_next_run_works(edited):
    panel, edit = edited
    panel.run()
    edit("forces[(size_t)(i + 1) << 40] = 1;")
    assert panel.stale
    panel.run_button.click()
    with pytest.raises(workloads.KernelCrashError):
        panel.wait()
    shown = visible_html(panel)
    assert "crashed its worker" in shown and "“Check memory” finds" in shown
    assert "COULOMB=reaction_field" in shown and "kJ/mol" not in shown
    panel.editor.reset()
    assert panel.run().comparison.ok


def test_an_endless_loop_runs_into_the_time_limit(edited):
    panel, edit = edited
    if panel.rt.device.kind != "cpu":
        pytest.skip("an endless kernel may freeze the display")
    edit("while (*(volatile __global const uint *)exclusion_start == 0) forces[i] += 1;")
    panel.time_limit_box.value = 0.5
    panel.run_button.click()
    with pytest.raises(workloads.KernelTimeoutError):
        panel.wait()
    assert "Raise “Time limit”" in visible_html(panel) and "time_limit" not in visible_html(panel)


def test_a_build_error_is_pinned_to_its_line(edited):
    panel, edit = edited
    edit("oops;")
    panel.run_button.click()
    with pytest.raises(oclnb.BuildError):
        panel.wait()
    line = panel.editor.text().partition("oops")[0].count("\n") + 1
    assert line in [message.line for message in panel.editor.messages]
    assert f"all_pairs.cl:{line}" in visible_html(panel) and not panel.stale
    panel.editor.reset()
    assert panel.stale, "the failure was that of another source"


@pytest.mark.slow
def test_check_memory_pins_a_write_past_the_end(edited):
    panel, edit = edited
    edit("vstore3(force, i + 100000, forces);")
    assert not panel.check_memory().ok
    assert "Invalid write" in visible_html(panel)
    assert "Invalid write" in panel.editor.messages[0].text


@pytest.mark.slow
def test_a_clean_memory_check_leaves_a_wrong_result_wrong(edited):
    panel, edit = edited
    edit("vstore3(-force, i, forces);")
    with pytest.raises(oclnb.CheckError):
        panel.run()
    for _ in range(2):
        assert panel.check_memory().ok
        assert badge("wrong: flipped sign; no memory faults", "bad") in visible_html(panel)


def test_the_editor_follows_the_kernel_and_remembers_its_defines(edited):
    panel, _ = edited
    editor = panel.editor
    panel.select(kernel="cpu-clusters")
    editor.set_defines({"CLUSTER": 2})
    panel.select(kernel="gpu-clusters", flavour="cut-off/table")
    assert (editor.request.title, editor.defines) == ("gpu_clusters.cl", {})
    assert editor.request.defines["COULOMB"] == "plain_cutoff"
    panel.select(kernel="cpu-clusters")
    assert panel.calculator().request.defines["CLUSTER"] == 2
