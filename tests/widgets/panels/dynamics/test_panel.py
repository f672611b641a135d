import threading
import time
from contextlib import closing

import numpy as np
import pytest

import oclnb
from oclnb import DynamicsPanel, InputError
from oclnb.dynamics import BlowUpError
from oclnb.widgets.panels.dynamics import session, view
from tests.support.panels import press, visible_html
from tests.support.waiting import wait_until

ARGON = oclnb.argon(200)


@pytest.fixture
def panel(rt):
    with closing(DynamicsPanel(rt, ARGON)) as opened:
        yield opened


def start(panel):
    panel.start_button.click()
    wait_until(lambda: len(panel.history) > 2)


def workers():
    return [thread for thread in threading.enumerate() if thread.name == "oclnb panel"]


def test_it_opens_with_a_picture_and_builds_nothing(panel):
    assert bytes(panel._view.figure.value).startswith(b"\x89PNG")
    assert panel.conditions.temperature == 87 and panel.save_button.disabled
    with pytest.raises(InputError, match="no trajectory yet"):
        panel.save()


@pytest.mark.parametrize("name", ["argon", "salt", "salt_water", "water"])
@pytest.mark.slow
def test_each_built_in_system_runs_under_its_own_conditions(panel, name):
    panel.system_choice.value = name
    history = panel.run(100)
    assert panel.error is None and history[-1].step == 100
    assert history.temperature[-1] == pytest.approx(panel.temperature_slider.value, rel=0.6)
    assert f"{history[-1].temperature:.0f} K" in visible_html(panel)


def test_start_steer_pause_and_reset(panel, rt):
    start(panel)
    assert panel.start_button.disabled and not panel.pause_button.disabled
    panel.temperature_slider.value, panel.dt_box.value = 200, 5
    reports = len(panel.history)
    wait_until(lambda: len(panel.history) > reports + 2)
    press(panel, panel.pause_button)
    assert "paused" in visible_html(panel) and not panel.start_button.disabled
    wait_until(lambda: not workers())
    assert np.diff(panel.history.time)[-1] == pytest.approx(0.005 * np.diff(panel.history.step)[-1])
    assert f"{panel.history[-1].step:,}" in visible_html(panel)
    assert len(rt.trace) == 0

    panel.reset_button.click()
    assert [(r.step, round(r.temperature)) for r in panel.history] == [(0, 200)]


def test_other_work_on_the_same_runtime_stays_right_during_a_run(panel, rt):
    start(panel)
    nonbonded, expected = oclnb.Nonbonded(rt, ARGON), oclnb.reference(ARGON)
    for _ in range(50):
        oclnb.physics.compare(nonbonded.compute(), ARGON, expected=expected).check()
    assert panel.running and panel.error is None


@pytest.mark.slow
def test_redraws_are_bounded_and_closing_leaves_no_thread(panel):
    start(panel)
    pictures, began = [], time.monotonic()
    panel._view.figure.observe(pictures.append, "value")
    wait_until(lambda: len(pictures) >= 3)
    assert len(pictures) <= 1 + 10 * (time.monotonic() - began)
    panel.close()
    assert not workers()


def test_closing_the_runtime_ends_the_run_with_a_message(panel):
    start(panel)
    panel.rt.close()
    wait_until(lambda: not workers())
    assert "is closed" in visible_html(panel) and not panel.running


def test_a_forgotten_run_stops_before_it_fills_the_memory(panel, monkeypatch):
    monkeypatch.setattr(session, "MAX_REPORTS", 3)
    press(panel, panel.start_button)
    assert "at most 3 reports" in visible_html(panel) and len(panel.history) == 4


@pytest.mark.slow
def test_a_blow_up_stops_with_a_message_and_minimising_cures_it(panel):
    positions = ARGON.positions.copy()
    positions[1] = positions[0] + 0.05
    panel.choose(ARGON.with_positions(positions))
    with pytest.raises(BlowUpError):
        panel.run(100)
    press(panel, panel.start_button)
    assert "blew up by step" in visible_html(panel) and not panel.running

    press(panel, panel.minimise_button)
    assert "The largest force" in visible_html(panel)
    assert panel.run(100).temperature.max() < 200 and panel.error is None


@pytest.mark.slow
def test_the_exported_cell_repeats_what_was_done(rt):
    with closing(DynamicsPanel(rt, ARGON, oclnb.Settings(cutoff=0.9))) as panel:
        panel.minimise()
        panel.run(40)
        panel.adjust(temperature=400, dt=0.004)
        panel.run(40)
        panel.thermostat_box.value = False
        last = panel.run(20)[-1]
        exec(panel.to_python(), names := {})
    assert names["dynamics"].latest == pytest.approx(last, rel=1e-3)


def test_a_trajectory_saved_during_a_run_opens_in_mdanalysis(panel, tmp_path):
    mdanalysis = pytest.importorskip("MDAnalysis")

    start(panel)
    panel.path_box.value = str(tmp_path / "<b>.trr")
    panel.save_button.click()
    assert panel.running and "&lt;b&gt;.trr" in visible_html(panel)
    universe = mdanalysis.Universe(tmp_path / "<b>.gro", str(tmp_path / "<b>.trr"), to_guess=())
    assert len(universe.trajectory) >= 2
    kept = panel.dynamics.trajectory[1].positions
    assert universe.trajectory[1].positions == pytest.approx(10 * kept, abs=1e-4)


@pytest.mark.parametrize(
    "system, message",
    [
        (ARGON.replace(bonded_terms=("bonds", "angles")), "needs bonds, angles"),
        (ARGON.replace(box=None), "needs a periodic box"),
        (oclnb.argon(20), "cut-off"),
    ],
    ids=["bonded", "no box", "small box"],
)
def test_a_system_that_cannot_move_is_explained(rt, system, message):
    with closing(DynamicsPanel(rt, system)) as panel:
        assert message in visible_html(panel) and panel.start_button.disabled
        with pytest.raises(InputError, match=message):
            panel.start()
        panel.system_choice.value = "argon"
        assert panel.error is None and not panel.start_button.disabled


def test_the_dry_run_shows_no_numbers(panel, dry_rt):
    panel.set_runtime(dry_rt)
    assert "runs no kernel" in visible_html(panel) and "kJ/mol" not in visible_html(panel)
    for action in (panel.start, panel.minimise, lambda: panel.run(1)):
        with pytest.raises(oclnb.DryRunError):
            action()


def test_a_bad_time_step_is_refused_and_the_old_one_kept(panel):
    panel.dt_box.value = -1
    assert "above 0 fs, not -1" in visible_html(panel)
    assert (panel.dt_box.value, panel.conditions.dt) == (10, 0.01)
    with pytest.raises(InputError, match="'pressure' cannot be adjusted"):
        panel.adjust(pressure=1)
    with pytest.raises(InputError, match="one of water"):
        DynamicsPanel(panel.rt, "neon")


def test_save_replaces_nothing_and_keeps_each_pair_together(panel, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run-2.gro").write_text("the user's own")
    panel.run(20)
    panel.save_button.click()
    first = (tmp_path / "run.trr").read_bytes()
    panel.run(20)
    panel.save_button.click()
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"run.trr", "run.gro", "run-2.gro", "run-3.trr", "run-3.gro"}
    assert (tmp_path / "run.trr").read_bytes() == first
    assert 'download="run-3.trr"' in visible_html(panel)


@pytest.mark.slow
def test_the_reciprocal_sum_acts_in_the_panel_and_in_its_cell(rt):
    system, settings = oclnb.salt(4), oclnb.Settings(coulombtype="pme")
    with closing(DynamicsPanel(rt, system, settings)) as panel:
        last = panel.run(20)[-1]
        assert "Coul. recip." in panel.dynamics.energies
        exec(panel.to_python(), names := {})
    assert names["dynamics"].latest == pytest.approx(last, rel=1e-3)


def test_a_run_outlasts_a_change_of_context_on_the_same_device(rt):
    with (
        closing(oclnb.ContextPanel(rt)) as context,
        closing(DynamicsPanel(context, ARGON)) as panel,
    ):
        panel.run(20)
        assert context.select(levels="bad") is panel.rt
        assert panel.run(20)[-1].step == 40


def test_a_run_outlasts_a_visit_to_another_device_or_system(panel, rt, dry_rt, tmp_path):
    start(panel)
    panel.set_runtime(dry_rt)
    panel.wait()
    reached = panel.history[-1].step
    assert panel.stale and panel.save(tmp_path / "kept.trr")[1].stat().st_size
    panel.set_runtime(rt)
    panel.system_choice.value = "water"
    assert "Also kept" in visible_html(panel) and panel.save_button.disabled
    panel.system_choice.value = "given"
    assert panel.run(20)[-1].step == reached + 20 > 20


@pytest.mark.parametrize(("few_atoms", "rests"), [(100, True), (200, False)])
def test_many_atoms_on_a_cpu_are_drawn_less_often_but_at_their_last_positions(
    panel, monkeypatch, few_atoms, rests
):
    monkeypatch.setattr(view, "_FEW_ATOMS", few_atoms)
    monkeypatch.setattr(view, "_REST_PER_ATOM", 1e6)
    frames = []
    monkeypatch.setattr(panel._view.replay.viewer, "move", frames.append)
    panel.start_button.click()
    wait_until(lambda: len(panel.history) > 6)
    panel.pause()
    distinct = {frame.tobytes() for frame in frames}
    assert (len(distinct) <= 3) == (rests and panel.rt.device.kind == "cpu")
    np.testing.assert_array_equal(frames[-1], panel.dynamics.positions)
