"""Whatever grompp accepts is read as grompp reads it, with a note where that may surprise."""

import re

import pytest

import oclnb
from tests.support.gromacs import Gromacs
from tests.support.oddities import DATA, ODDITIES, write_case


@pytest.mark.parametrize("case", ODDITIES.values(), ids=ODDITIES)
def test_an_odd_file_gives_the_energies_of_gromacs(tmp_path, case):
    conf = write_case(tmp_path, case)
    expected = Gromacs(tmp_path).energies("coulombtype = reaction-field, nstlist = 1", conf.name)
    system = oclnb.load_system(conf, tmp_path / "topol.top")
    result = oclnb.reference(system, oclnb.Settings.from_mdp(tmp_path / "run.mdp"))
    # GROMACS sums a few terms of up to 1,000 kJ/mol in single precision.
    assert result.lj == pytest.approx(expected["LJ (SR)"], abs=2e-3)
    assert result.coulomb == pytest.approx(expected["Coulomb (SR)"], abs=2e-3)
    assert re.search(case.note or "^$", " ".join(system.notes))


def test_every_option_that_grompp_writes_is_known(tmp_path):
    write_case(tmp_path, ODDITIES["count with a point"])
    Gromacs(tmp_path).energies("rvdw = 1.0")
    complete = oclnb.Settings.from_mdp(tmp_path / "mdout.mdp")
    assert complete == oclnb.Settings.from_mdp(tmp_path / "run.mdp")


@pytest.mark.parametrize("define", ["", "-DFLEXIBLE"])
def test_masses_are_repartitioned_as_by_grompp(tmp_path, define):
    conf = write_case(tmp_path, ODDITIES["count with a point"])
    gmx, mdp = Gromacs(tmp_path, since=2024), tmp_path / "run.mdp"
    mdp.write_text(f"mass-repartition-factor = 3\ndefine = {define}\nverlet-buffer-tolerance = -1")
    gmx("grompp -f run.mdp -c conf.gro -p topol.top -o run.tpr -maxwarn 9")
    masses = [float(mass) for mass in re.findall(r" m= *([^,]+),", gmx("dump -s run.tpr"))]
    system = oclnb.load_system(conf, tmp_path / "topol.top", mdp=mdp)
    assert system.masses[3:] == pytest.approx(masses, rel=1e-5)
    assert system.masses[1] == pytest.approx(3.024)


@pytest.mark.parametrize(("factor", "words"), [(0.5, "at least 1"), (9, "too light")])
def test_an_impossible_repartition_is_an_error(tmp_path, factor, words):
    (mdp := tmp_path / "run.mdp").write_text(f"mass-repartition-factor = {factor}")
    with pytest.raises(oclnb.InputError, match=f"run.mdp:1: .*{words}"):
        oclnb.load_system(DATA / "brine.gro", DATA / "brine.top", mdp=mdp, defines=["FLEXIBLE"])


def test_a_b_state_is_refused_only_if_the_run_would_use_it(tmp_path):
    files = write_case(tmp_path, ODDITIES["unused B state"]), tmp_path / "topol.top"
    (mdp := tmp_path / "run.mdp").write_text("free-energy = yes")
    with pytest.raises(oclnb.UnsupportedError, match=r":35: .* free-energy B state"):
        oclnb.load_system(*files, mdp=mdp)
    assert oclnb.load_system(*files, mdp=mdp, state="B").charges[-1] == 0
