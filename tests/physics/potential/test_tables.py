"""Tables as people save them are taken, and those whose forces are wrong are not."""

import math

import numpy as np
import pytest

import oclnb
from oclnb import Potential
from tests.support.potentials import write_gromacs_table

LJ = Potential("3.2*((0.33/r)^12 - (0.33/r)^6)")
CURVES = {
    "Lennard-Jones": LJ,
    "cut off": Potential("step(0.8 - r) * 3.2*((0.33/r)^12 - (0.33/r)^6)"),
    "kink": Potential("5 * abs(r - 0.5003) + 1000"),
    "Gaussian": Potential("5 * exp(-40 * r^2)"),
    "waves": Potential("cos(30 * r) / r^3"),
    "wall": Potential("100 * max(0, r - 0.6)^2"),
}
GRIDS = {
    "coarse": np.linspace(0.2, 1, 21),
    "usual": np.linspace(0.2, 1, 401),
    "fine": np.linspace(0.05, 1, 5000),
    "even in r²": np.linspace(0.01, 1, 500) ** 0.5,
}
R = GRIDS["usual"]


def saved(values, form):
    return np.char.mod(form, values).astype(float)


@pytest.mark.parametrize("form", ["%.12e", "%.5g", "%.4f"])
@pytest.mark.parametrize("grid", GRIDS)
def test_right_forces_are_taken_however_they_were_rounded(grid, form):
    r = GRIDS[grid]
    for curve in CURVES.values():
        table = Potential.from_table(r, saved(curve.energy(r), form), saved(curve.force(r), form))
        assert table.energy(r[10]) == pytest.approx(curve.energy(r[10]), rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(
    "spoil",
    [
        np.zeros_like,
        lambda f: f / 10,
        lambda f: f * 1.05,
        lambda f: f / R,
        lambda f: np.roll(f, 2),
        lambda f: np.where(R > 0.7, 0, f),
        lambda f: np.where(np.arange(len(f)) == 150, 2 * f, f),
    ],
)
def test_wrong_forces_are_refused(spoil):
    with pytest.raises(oclnb.InputError, match="forces disagree with its energies"):
        Potential.from_table(R, LJ.energy(R), spoil(LJ.force(R)))


@pytest.mark.parametrize("with_forces", [False, True])
@pytest.mark.parametrize(("start", "zeros_below"), [(1e-4, 0), (1e-4, 0.04), (0.1, 0.25)])
def test_rows_that_no_pair_reaches_do_no_harm(start, zeros_below, with_forces):
    r, probe = np.linspace(start, 1, 1001), np.linspace(0.28, 0.95, 50)
    columns = np.array([LJ.energy(r), LJ.force(r)]) * (r >= zeros_below)
    table = Potential.from_table(r, *columns[: 1 + with_forces])
    np.testing.assert_allclose(table.force(probe), LJ.force(probe), rtol=1e-4, atol=1e-3)


def test_atoms_may_be_at_the_first_row_but_not_far_before_it():
    def energy(distance, table):
        system = oclnb.System.from_arrays([[0, 0, 0], [distance, 0, 0]], potential=table)
        return oclnb.reference(system, oclnb.Settings(vdw_modifier="none")).lj

    table = Potential.from_table(R, LJ.energy(R))
    assert energy(0.2, table) == pytest.approx(LJ.energy(0.2))
    for closer in (table, Potential.from_table(R - 0.1 * (R < 0.2001), LJ.energy(R) * (R > 0.25))):
        with pytest.raises(oclnb.InputError, match=r"atom 0 and atom 1 are 0\.19 nm apart"):
            energy(0.19, closer)


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        (([0, 1], [1, 0]), "needs 3 to"),
        (([0, 1, 1], [2, 1, 0]), "must rise"),
        (([0, 1, 2], [2, 1]), "energy must have shape"),
        (([0, 1, 2], [math.inf, 1, 0]), r"energy\[0\] is inf"),
        (([0, 1, 2], [2, 1, 1e40]), "numbers above"),
        (([0, 1, 2], [2, 1, 0], [-1, -1, -1]), "must be −dV/dr"),
        (([0, 1, 2], np.arange(12).reshape(2, 2, 3)), "symmetric"),
    ],
)
def test_bad_tables_are_refused(columns, words):
    with pytest.raises(oclnb.InputError, match=words):
        Potential.from_table(*columns)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_gromacs_table_takes_c6_and_c12(tmp_path, encoding):
    file = write_gromacs_table(tmp_path / "table.xvg")
    file.write_text(file.read_text(), encoding, newline="\r\n")
    found = Potential.from_xvg(file).force(0.4011, c6=2, c12=0.01)
    assert found == pytest.approx(0.12 / 0.4011**13 - 12 / 0.4011**7, rel=1e-5)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# nothing", "has no rows"),
        ("0 2 1\n1 1\n", r"table\.xvg:2: expected 3 columns, not 2"),
        ("0 2\n1 one\n", r"table\.xvg:2: expected numbers"),
        ("0 2 5\n1 1 5\n2 0 5\n", r"table\.xvg: the table's forces disagree"),
        ("1 1 0 0 0 0 0\n2 1 0 0 0 0 0\n3 1 0 0 0 0 0\n", "Coulomb from a table"),
    ],
)
def test_bad_files_are_refused(tmp_path, text, words):
    (file := tmp_path / "table.xvg").write_text(text)
    with pytest.raises(oclnb.InputError, match=words):
        Potential.from_xvg(file)
