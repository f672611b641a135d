"""PME's grid as grompp chooses it, and the float64 sum on it."""

import re

import numpy as np
import pytest

import oclnb
from oclnb import Settings
from oclnb.physics import pme_grid, reference_pme, reference_reciprocal
from tests.support.gromacs import Gromacs

ONE_ATOM = """\
[ defaults ]
1 1
[ atomtypes ]
X 1 0 A 0 0
[ moleculetype ]
X 1
[ atoms ]
1 X 1 X X 1 0
[ system ]
X
[ molecules ]
X 1
"""
SETTINGS = Settings(coulombtype="pme", vdwtype="pme", cutoff=0.6)


def assert_grid_is_grompps(gromacs, box, options):
    (gromacs.folder / "topol.top").write_text(ONE_ATOM)
    numbers = " ".join(f"{x:.5f}" for x in box.ravel()[[0, 4, 8, 1, 2, 3, 5, 6, 7]])
    atom = f"{1:5}X        X{1:5}   0.000   0.000   0.000"
    (gromacs.folder / "conf.gro").write_text(f"X\n1\n{atom}\n{numbers}\n")
    gromacs.prepare(f"coulombtype = PME, {options}")
    theirs = re.findall(r"fourier-n[xyz] += (\d+)", gromacs("dump -s run.tpr"))
    system, settings = gromacs.load()
    assert pme_grid(system.box, settings) == tuple(map(int, theirs)), (numbers, options)


@pytest.mark.slow
def test_the_grid_is_the_one_that_grompp_chooses(tmp_path):
    gromacs, rng = Gromacs(tmp_path, double=True), np.random.default_rng(0)
    for edges, options in [
        ([3.0, 3.0001, 3.0002], "fourierspacing = 0.12"),  # A thousandth of a spacing is forgiven.
        ([8.5, 13.7, 16.9], "fourierspacing = 0.1"),  # It passes over 90, 140 and 180.
        ([3, 4, 5], "fourierspacing = 2, pme-order = 8"),
        ([3, 4, 5], "fourier-nx = 17, fourier-nz = 0"),
        ([3, 4, 5], "fourier-nx = 17, fourier-ny = 19, fourier-nz = 23, fourierspacing = 0"),
    ]:
        assert_grid_is_grompps(gromacs, np.diag(edges), options)
    for _ in range(8):
        skew = np.eye(3) + np.tril(rng.uniform(-0.45, 0.45, (3, 3)), -1)
        box = skew * rng.uniform(5, 12, 3)
        assert_grid_is_grompps(gromacs, box, f"fourierspacing = {rng.uniform(0.03, 0.4):.3f}")


@pytest.fixture(scope="module")
def skewed():
    water = oclnb.water(64)
    box = water.box[0, 0] * np.array([[1.1, 0, 0], [0.3, 1.2, 0], [-0.2, 0.4, 1.05]])
    return water.replace(box=box, charges=water.charges + 0.01)


def test_it_converges_to_the_exact_sum(skewed):
    waves = oclnb.physics.wave_vectors(skewed.box, SETTINGS, tolerance=1e-12)
    exact = reference_reciprocal(skewed, SETTINGS, waves)
    mesh = reference_pme(skewed, SETTINGS.replace(fourierspacing=0.04, pme_order=12))
    assert mesh.energy == pytest.approx(exact.energy, rel=1e-8)
    assert mesh.forces == pytest.approx(exact.forces, abs=1e-5)
    assert mesh.virial == pytest.approx(exact.virial, abs=1e-5)


@pytest.mark.parametrize("dispersion", [False, True])
def test_forces_and_virial_are_derivatives_of_the_energy(skewed, dispersion):
    settings = SETTINGS.replace(fourier_nx=8, fourier_ny=9, fourier_nz=10, pme_order=5)
    rng, step = np.random.default_rng(1), 1e-6
    move, strain = rng.normal(size=skewed.positions.shape), np.tril(rng.normal(size=(3, 3)))

    def slope(changed):
        up, down = (
            reference_pme(changed(s), settings, dispersion=dispersion) for s in (step, -step)
        )
        return (up.energy - down.energy) / (2 * step)

    def strained(by):
        matrix = np.eye(3) + by * strain
        return skewed.replace(positions=skewed.positions @ matrix, box=skewed.box @ matrix)

    found = reference_pme(skewed, settings, dispersion=dispersion)
    moved = slope(lambda by: skewed.with_positions(skewed.positions + by * move))
    assert moved == pytest.approx(-(found.forces * move).sum(), rel=1e-6)
    assert slope(strained) == pytest.approx(2 * (found.virial * strain).sum(), rel=1e-6)


def test_an_mdp_gives_the_mesh_and_its_faults_have_a_line(tmp_path):
    mdp = tmp_path / "run.mdp"
    mdp.write_text("coulombtype = Ewald\nFourier_NX = 20\nfourier-ny = -1\npme_order = 6\n")
    settings = Settings.from_mdp(mdp)
    found = settings.fourier_nx, settings.fourier_ny, settings.pme_order, settings.ewald_method
    assert found == (20, 0, 6, "ewald") and settings.replace(cutoff=0.9).pme_order == 6
    assert repr(settings).endswith("fourier_nx=20, pme_order=6, ewald_method='ewald')")
    for wrong in ("pme-order = 4.5", "fourier-nz = many", "fourierspacing = 0,12"):
        mdp.write_text(f"coulombtype = PME\n{wrong}\n")
        with pytest.raises(oclnb.InputError, match=f"2.*{wrong.split()[0]}"):
            Settings.from_mdp(mdp)
