"""A lesson's checks still pass after its reader has followed a "Try", or run a cell again."""

import pytest

from tests.support.play import having, play, sources


@pytest.mark.slow
def test_the_tour_backwards():
    cells = sources("1_start/03_workbench.ipynb")
    again = having(cells, "mapping =", "before =")
    assert play([*cells[:-1], *again, cells[-1], "print(before)"]) == "{True}\n"


@pytest.mark.slow
def test_clusters_of_argon():
    cells = sources(
        "3_molecules/02_cluster_pairs.ipynb", ("oclnb.water(1000)", "oclnb.argon(3000)")
    )
    chosen = having(cells, "system = ", "clustered = ", "fractions = ")
    assert play([*chosen, "print(system.name)"]) == "liquid argon\n"
