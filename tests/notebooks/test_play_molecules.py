"""The lessons on molecules do what their "Try" says, in and out of order."""

import pytest

from tests.support.play import having, play, sources

pytestmark = pytest.mark.slow


def test_a_potential_of_ones_own_with_the_other_cells_in_any_order():
    cells = sources("3_molecules/06_your_potential.ipynb")
    own = 'potential = oclnb.Potential("e * (s / r)**9", e=1.0, s=0.34)'
    panel = "oclnb.DynamicsPanel(rt, argon.replace(potential=potential))"
    again = [own, panel, *reversed(cells[1:]), "print(own.lj > 0, result.lj > 0)"]
    assert play([*cells, *again], "3_molecules") == "True True\n"


def test_the_panel_finds_the_trajectory_and_only_sodium_changes_sign():
    cells = sources("3_molecules/07_your_trajectory.ipynb")
    (panel,) = having(cells, "RerunPanel")
    last = """
series = panel.run()
print(len(series["LJ-SR:NA-SOL"]))
for term in ("Coul-SR:NA-SOL", "Coul-SR:CL-SOL", "LJ-SR:NA-SOL"):
    print(series[term][2:11].mean() > 0, series[term][15:].mean() > 0)
"""
    shown = play([*cells, f"panel = {panel}", cells[0], last], "3_molecules")
    assert shown.splitlines() == ["21", "True False", "False False", "False True"]


def test_clusters_of_argon_leave_the_check_alone():
    cells = sources("3_molecules/02_cluster_pairs.ipynb")
    chosen = having(cells, "system = ", "powers = ", "clustered = ")
    argon = """
kernels = [oclnb.Nonbonded(rt, oclnb.argon(3000), defines={"CLUSTER": n}) for n in (1, 4, 8)]
plots.plot_pairs(kernels)
"""
    last = "print(tuning.count_pairs(kernels[-1]).fraction < fractions[-1])"
    assert play([*chosen, argon, cells[-1], last], "3_molecules") == "True\n"
