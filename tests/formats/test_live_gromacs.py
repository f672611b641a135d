"""The same files through oclnb and through a live gmx."""

import numpy as np
import pytest

import oclnb
from oclnb import physics
from oclnb.formats import write_gro
from tests.support.gromacs import Gromacs, peptide_pdb

# GROMACS's mixed precision is itself off by up to 2e-5.
TOLERANCE = 5e-5
PME = "coulombtype = PME"
FORCE_SWITCH = "vdw-modifier = force-switch, rvdw-switch = 0.8"


@pytest.fixture
def gmx(tmp_path, monkeypatch):
    gromacs = Gromacs(tmp_path)
    monkeypatch.setenv("GMXLIB", str(gromacs.library))
    return gromacs


@pytest.fixture(scope="module")
def amber(tmp_path_factory):
    gromacs = Gromacs(tmp_path_factory.mktemp("amber"))
    gromacs.solvated_peptide("amber99sb-ildn", "tip3p")
    return gromacs


def assert_same(result, energies):
    assert result.lj == pytest.approx(energies["LJ (SR)"], rel=TOLERANCE, abs=2e-4)
    assert result.coulomb == pytest.approx(energies["Coulomb (SR)"], rel=TOLERANCE)


@pytest.mark.parametrize(
    ("forcefield", "water", "shape", "options"),
    [
        ("amber99sb-ildn", "tip5p", "octahedron", f"{PME}, define = -DPOSRES"),
        ("charmm27", "tip3p", "dodecahedron", f"{PME}, {FORCE_SWITCH}"),
        ("oplsaa", "tip4p", "cubic", f"{PME}, rvdw = 0.9"),
        ("gromos54a7", "spc", "cubic", "coulombtype = reaction-field, epsilon-rf = 61"),
    ],
)
@pytest.mark.slow
def test_untouched_pdb2gmx_and_solvate_output(gmx, rt, forcefield, water, shape, options):
    gmx.solvated_peptide(forcefield, water, shape=shape)
    energies = gmx.energies(options)
    system, settings = gmx.load()
    assert_same(physics.reference(system, settings), energies)
    assert_same(oclnb.Nonbonded(rt, system, settings).compute(), energies)
    assert list(system.groups) == ["Protein", "Water"]
    assert not system.notes
    assert {"bonds", "1-4 pairs"} <= set(physics.left_out(system, settings))
    assert ("restraints" in system.bonded_terms) == ("POSRES" in options)


@pytest.mark.parametrize("forcefield", ["amber99sb-ildn", "charmm27", "oplsaa", "gromos54a7"])
def test_virtual_hydrogens_are_placed_from_ideal_lengths_and_angles(gmx, forcefield):
    (gmx.folder / "peptide.pdb").write_text(peptide_pdb())
    gmx(f"pdb2gmx -f peptide.pdb -o dry.gro -ff {forcefield} -water none -vsite hydrogens")
    gmx("editconf -f dry.gro -o conf.gro -box 4")
    energies = gmx.energies("constraints = all-bonds")
    system, settings = gmx.load()
    assert len(system.virtual_sites) > 15
    assert_same(physics.reference(system, settings), energies)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "coulombtype = reaction-field, epsilon-r = 2.5, epsilon-rf = 40",
        "coulombtype = reaction-field, epsilon_r = 54, epsilon_rf = 1",
        "coulombtype = Reaction-Field-zero, vdw_type = Shift, rvdw_switch = 0.7",
        "coulombtype = Ewald, epsilon-r = 3, vdwtype = switch, rvdw-switch = 0.85",
        "define = -DFLEXIBLE, epsilon-r = 0",
    ],
)
def test_defaults_permittivities_and_old_spellings(amber, options):
    energies = amber.energies(options)
    assert_same(physics.reference(*amber.load()), energies)


@pytest.mark.parametrize(
    "options",
    [
        "DispCorr = EnerPres",
        "DispCorr = AllEnerPres, vdw-modifier = none",
        f"DispCorr = AllEnerPres, {FORCE_SWITCH}",
        "DispCorr = EnerPres, vdw-modifier = potential-switch, rvdw-switch = 0.8",
        f"DispCorr = EnerPres, vdwtype = PME, {PME}",
    ],
)
def test_tail_correction(amber, options):
    energies = amber.energies(options)
    tail = physics.tail_correction(*amber.load())
    assert tail.energy == pytest.approx(energies["Disper. corr."], rel=1e-4, abs=1e-4)
    assert tail.pressure == pytest.approx(energies["Pres. DC"], rel=1e-4, abs=1e-4)


def test_groups_and_the_reciprocal_sum_of_a_charged_system(amber):
    fine = "fourierspacing = 0.05, pme-order = 8"
    energies = amber.energies(f"{PME}, {fine}, energygrps = Protein Water")
    system, settings = amber.load()
    assert system.charges.sum() == pytest.approx(1)
    reciprocal = physics.reference_reciprocal(system, settings)
    assert reciprocal.energy == pytest.approx(energies["Coul. recip."], rel=TOLERANCE)
    for (a, b), (lj, coulomb) in physics.group_energies(system, settings).pairs().items():
        assert lj == pytest.approx(energies[f"LJ-SR:{a}-{b}"], rel=2e-4)
        assert coulomb == pytest.approx(energies[f"Coul-SR:{a}-{b}"], rel=2e-4)


def test_gromacs_and_oclnb_read_each_others_coordinates(amber):
    amber("editconf -f conf.gro -o conf.pdb")
    energies = amber.energies(PME, "conf.pdb")
    system, settings = amber.load("conf.pdb")
    assert_same(physics.reference(system, settings), energies)
    write_gro(amber.folder / "ours.gro", system, decimals=6)
    assert_same(physics.reference(system, settings), amber.energies(PME, "ours.gro"))


def test_every_option_that_grompp_writes_is_known(amber, recwarn):
    amber.energies(PME)
    settings = oclnb.Settings.from_mdp(amber.folder / "mdout.mdp")
    assert settings == oclnb.Settings(coulombtype="ewald")
    assert not recwarn


ODD_TOPOLOGY = """
[ defaults ]
1 {rule} no
[ atomtypes ]
A 12.0  0.2 A {a}
B 12.0 -0.1 A {a}
C 16.0  0.0 A {c}
D 14.0  0.0 A {d}
M  0.0  0.0 V 0 0
[ nonbond_params ]
A C 1 {c}
C A 1 {pair}
[ moleculetype ]
CHAIN {nrexcl}
[ atoms ]
1 A 1 X C1 1
2 B 1 X C2 1
3 C 1 X O3 1 -0.3
4 D 1 X N4 1  0.1
5 A 1 X C5 1 -0.2
6 B 1 X C6 1  0.3
7 C 1 X O7 1 -0.4
8 D 1 X N8 1  0.4
{site_atoms}
[ bonds ]
1 2 1 0.3 10
2 3 5
4 5 3 0.3 10 1
5 6 7 5.0 10
6 7 6 0.3 10 ; makes no exclusions
[ constraints ]
3 4 1 0.35
7 8 2 0.35 ; nor does this
[ exclusions ]
1 8 7
[ virtual_sites1 ]
9 8 1
[ virtual_sites2 ]
10 1 2 1 0.3
11 2 3 2 0.12
[ virtual_sites3 ]
12 1 2 3 1 0.2 0.4
13 2 3 4 2 0.3 0.15
14 3 4 5 {sign}3 110 0.14
15 4 5 6 {sign}4 0.3 0.2 1.5
[ virtual_sites4 ]
16 5 6 7 8 2 0.9 1.1 0.13
[ virtual_sitesn ]
17 1 1 3 5
18 2 2 3 4 8
19 3 6 1.0 7 2.5 8 0.5
[ exclusions ]
9 8
[ system ]
odd
[ molecules ]
CHAIN 8
"""


@pytest.mark.parametrize(("rule", "nrexcl"), [(1, 0), (2, 1), (3, 2), (2, 4), (3, 7)])
def test_rules_overrides_exclusions_and_every_virtual_site(gmx, rule, nrexcl):
    """A and B are alike but for an override, which is given twice. D has a negative sigma.

    A negative function mirrors only those sites whose parameters are left open.
    """
    lj = {"a": "0.3 0.5", "c": "0.33 0.8", "d": "-0.28 0.4", "pair": "0.36 1.5"}
    if rule == 1:
        lj = {"a": "2e-3 2e-6", "c": "3e-3 5e-6", "d": "0 1e-6", "pair": "9e-3 1e-5"}
    sites = "\n".join(f"{k} M 1 X M{k} 1 {0.05 * (-1) ** k}" for k in range(9, 20))
    text = ODD_TOPOLOGY.format(
        rule=rule, nrexcl=nrexcl, site_atoms=sites, sign="-" * (rule == 3), **lj
    )
    (gmx.folder / "topol.top").write_text(text)
    corners = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]] * 2) * 0.35
    corners[4:] = np.add(corners[3::-1], [0, 0, 0.35])
    chains = (np.indices((2, 2, 2)).reshape(3, -1).T * 1.1)[:, None] + np.resize(corners, (19, 3))
    chains += np.random.default_rng(1).normal(0, 0.02, chains.shape) - 0.2
    write_gro(
        gmx.folder / "conf.gro", oclnb.System.from_arrays(chains.reshape(-1, 3) % 2.2, box=2.2)
    )
    energies = gmx.energies("coulombtype = reaction-field")
    assert_same(physics.reference(*gmx.load()), energies)
