"""The rerun panel, through its controls."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

import oclnb
from tests.support.panels import visible_html
from tests.support.trajectories import breathing

BRINE = Path(oclnb.__file__).parent.parent / "notebooks/3_molecules/brine"


@pytest.fixture
def panel(rt, tmp_path, monkeypatch):
    shutil.copytree(BRINE, tmp_path / "my run")
    monkeypatch.chdir(tmp_path)
    files = [f"my run/{name}" for name in ("conf.gro", "topol.top", "md.mdp")]
    breathing(oclnb.load_system(*files[:2]), tmp_path / "md.xtc", 6)
    with closing(oclnb.RerunPanel(rt, "md.xtc", files=files, groups=["NA", "SOL"])) as opened:
        yield opened


@pytest.mark.slow
def test_run_views_staleness_and_saving(panel, tmp_path):
    panel.save_button.click()
    assert "nothing to save" in visible_html(panel)
    panel.run_button.click()
    panel.wait()
    assert "6 frames" in visible_html(panel)
    assert "Coul-SR:NA-SOL" in panel.terms_choice.value
    panel.view_choice.value = "Residue map"
    assert "Name some atoms" in visible_html(panel)
    panel.boxes["residues"].value = "Ion"
    panel.boxes["partner"].value = "NA"
    assert panel.stale
    series = panel.run()
    assert not panel.stale
    assert "Strongest pairs" in visible_html(panel)

    panel.view_choice.value = "By residue"
    assert "Strongest with NA" in visible_html(panel)

    exec(panel.to_python(), names := {})
    assert names["series"].by_residue.total == pytest.approx(series.by_residue.total, abs=1e-3)
    assert names["series"].table == pytest.approx(series.table, rel=1e-5, abs=1e-3)
    panel.save_button.click()
    panel.save_button.click()
    assert (tmp_path / "md-energies.csv").read_bytes() == series.to_csv().encode()
    assert (tmp_path / "md-energies-2-residues.csv").exists()
    assert (tmp_path / "md-energies-2-by-residue.csv").exists()


@pytest.mark.slow
def test_stop_keeps_the_frames_and_run_goes_on(panel, monkeypatch):
    seen = []

    def publish(frames):
        seen.append(len(frames.series))
        if seen == [1, 2]:
            panel.stop_button.click()

    monkeypatch.setattr(panel, "publish", publish)
    assert len(panel.run()) == len(panel.result) == 2
    assert "stopped after 2 frames" in visible_html(panel)
    panel.save()
    assert "Saved" in visible_html(panel)
    assert panel.run().complete
    assert "Saved" not in visible_html(panel)
    assert seen == [1, 2, 2, 3, 4, 5, 6]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("box", "text", "message"),
    [
        ("trajectory", "", "Name the file of frames"),
        ("trajectory", "<b>.xtc", "&lt;b&gt;.xtc: no such file"),
        ("files", "conf.gro", "Name the run in “Files”"),
        ("files", "my run/conf.gro", "Put a name with spaces in quotes"),
        ("groups", "SOL, Wter", "Did you mean Water"),
    ],
)
def test_a_mistake_is_shown_and_costs_no_result(panel, box, text, message):
    panel.boxes["every"].value = 6
    series = panel.run()
    panel.boxes[box].value = text
    panel.run_button.click()
    with pytest.raises(oclnb.InputError):
        panel.wait()
    assert message in visible_html(panel)
    assert (panel.result, panel.stale) == (series, True)
