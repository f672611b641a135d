"""Every nonbonded row in the panel, beside GROMACS's own."""

import pytest

import oclnb
from tests.support.gromacs import peptide_in_water
from tests.support.panels import visible_html


@pytest.mark.slow
def test_all_terms_adds_pme_and_the_exact_sum_takes_its_place(panel):
    box = panel.form.inputs["all_terms"]
    assert box.layout.display == "none"
    panel.select(flavour="ewald/table")
    assert box.layout.display != "none"
    assert box.value
    run = panel.run()
    assert list(run.result.contributions) == ["PME"] and not run.result.left_out
    assert "Coul. recip. energy" in run.comparison.errors
    assert "PME_BATCH" in panel.workload.tunable() or "PME_ATOMS" in panel.workload.tunable()
    panel.select(reciprocal=True)
    assert panel.stale and list(panel.run().result.contributions) == ["reciprocal sum"]


@pytest.mark.slow
def test_a_log_among_the_files_is_shown_beside_every_row(panel, tmp_path, monkeypatch, capsys):
    gromacs = peptide_in_water("amber", tmp_path)
    rows = gromacs.nonbonded("coulombtype = PME, DispCorr = Ener, fourierspacing = 0.2").rows
    monkeypatch.setenv("GMXLIB", str(gromacs.library))
    panel.load_files("conf.gro", "topol.top", "run.mdp", "run.edr")
    assert panel.run().result.terms == pytest.approx(rows, rel=2e-5)
    shown = visible_html(panel)
    assert "Every row agrees with run.edr at 0 ps" in shown
    assert all(f"{value:,.2f}" in shown for value in rows.values())

    exec(panel.to_python(), {})
    printed = capsys.readouterr().out
    assert "run.edr at 0 ps" in printed and "differ from" not in printed

    # Only the grid changes, and the panel must still notice.
    mdp = tmp_path / "run.mdp"
    mdp.write_text(mdp.read_text().replace("spacing = 0.2", "spacing = 0.35"))
    panel.run()
    assert "These differ from run.edr at 0 ps: &quot;Coul. recip.&quot;" in visible_html(panel)

    panel.select(all_terms=False)
    panel.run()
    assert "Only run.edr at 0 ps has &quot;LJ-14&quot;" in visible_html(panel)

    (tmp_path / "empty.log").write_text("nothing here\n")
    with pytest.raises(oclnb.InputError, match="holds no energies"):
        panel.load_files("empty.log")
    panel.remove_files("empty.log")
    panel.run()
    assert "GROMACS</th>" not in visible_html(panel)
