"""A .tpr gives the same system as the text files that it was made from."""

import numpy as np
import pytest

import oclnb
from oclnb import physics
from oclnb.formats import read_structure, write_gro
from tests.formats.test_live_gromacs import ODD_TOPOLOGY
from tests.support.gromacs import FAMILIES, Gromacs, peptide_in_water


def assert_same_system(found, expected):
    """A dump has six digits of a charge or a mass, and nine of most other numbers."""
    assert found.positions == pytest.approx(expected.positions, abs=2e-6)
    for name in ("box", "charges", "masses"):
        assert getattr(found, name) == pytest.approx(getattr(expected, name), rel=5e-6), name
    for name in ("exclusions", "atom_names", "residue_names", "residue_ids", "elements"):
        assert np.array_equal(getattr(found, name), getattr(expected, name)), name
    some = np.unique([found.types, expected.types], axis=1)
    for name in ("c6", "c12"):
        ours, theirs = getattr(found, name), getattr(expected, name)
        tables = ours[np.ix_(some[0], some[0])], theirs[np.ix_(some[1], some[1])]
        assert tables[0] == pytest.approx(tables[1], rel=5e-6)  # grompp combines in float32.
    for ours, theirs in zip(*map(physics.reference_pairs, (found, expected)), strict=True):
        assert ours.sum(axis=0) == pytest.approx(theirs.sum(axis=0), rel=2e-5, abs=1e-6)
    assert np.array_equal(found.rigid_waters.oxygens, expected.rigid_waters.oxygens)
    assert set(found.bonded_terms) == set(expected.bonded_terms)
    assert not found.notes


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("double", [True, False], ids=["gmx_d", "gmx"])
def test_force_fields(tmp_path, monkeypatch, family, double):
    peptide_in_water(family, tmp_path)
    gmx = Gromacs(tmp_path, double)
    monkeypatch.setenv("OCLNB_GMX", gmx.program)
    gmx.prepare(FAMILIES[family][-1] + ", energygrps = Backbone SOL, define = -DPOSRES")
    expected, settings = gmx.load()
    system = oclnb.load_system(tmp_path / "run.tpr")
    assert_same_system(system, expected)
    assert list(system.groups) == ["Protein", "Water", "Backbone", "SOL"]
    assert len(system.groups["Backbone"]) == 21
    found = oclnb.Settings.from_mdp(tmp_path / "run.tpr")
    assert (found.describe(), found.dispcorr) == (settings.describe(), settings.dispcorr)


def test_every_virtual_site_and_other_coordinates(tmp_path):
    lj = {"a": "0.3 0.5", "c": "0.33 0.8", "d": "-0.28 0.4", "pair": "0.36 1.5"}
    sites = "\n".join(f"{k} M 1 X M{k} 1 {0.05 * (-1) ** k}" for k in range(9, 20))
    text = ODD_TOPOLOGY.format(rule=2, nrexcl=2, site_atoms=sites, sign="", **lj)
    pairs = "[ pairs ]\n1 4 1 0.3 0.1\n2 5 2 0.5 0.1 0.2 0.3 0.2\n[ system ]"
    (tmp_path / "topol.top").write_text(text.replace("[ system ]", pairs))
    points = np.random.default_rng(0).uniform(0, 1, (152, 3))
    write_gro(tmp_path / "conf.gro", oclnb.System.from_arrays(points, box=12.3456))
    gmx, run = Gromacs(tmp_path, since=2026), tmp_path / "run.tpr"  # 2022 cannot dump them all.
    gmx.prepare("")
    expected = gmx.load()[0]
    assert_same_system(oclnb.load_system(run), expected)
    assert read_structure(run).atom_names[2] == "O3"
    write_gro(tmp_path / "moved.gro", expected.with_positions(expected.positions + 1), decimals=7)
    moved = oclnb.load_system(tmp_path / "moved.gro", top=run)
    assert moved.positions[0] == pytest.approx(expected.positions[0] + 1)
    with pytest.raises(oclnb.InputError, match="defines cannot change it"):
        oclnb.load_system(run, defines=["FLEXIBLE"])


def test_what_an_mdp_may_not_ask_is_refused_in_a_tpr_too(tmp_path):
    gmx = peptide_in_water("gromos", tmp_path)
    gmx.prepare("free-energy = yes, init-lambda = 0")
    with pytest.raises(oclnb.UnsupportedError, match=r"run\.tpr: free-energy = yes"):
        oclnb.Settings.from_mdp(tmp_path / "run.tpr")


@pytest.mark.slow
def test_a_damaged_file_and_a_missing_gmx(tmp_path, monkeypatch):
    gmx, run = peptide_in_water("gromos", tmp_path), tmp_path / "run.tpr"
    gmx.prepare("")
    for content in (run.read_bytes()[:5000], b"", b"text"):
        run.write_bytes(content)
        with pytest.raises(oclnb.InputError, match=r"run\.tpr: .* dump cannot read it: \w"):
            oclnb.load_system(run)
    monkeypatch.setenv("OCLNB_GMX", str(tmp_path / "absent"))
    with pytest.raises(oclnb.InputError, match="OCLNB_GMX names no program"):
        oclnb.load_system(run)
    monkeypatch.delenv("OCLNB_GMX")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(oclnb.UnsupportedError, match=r"no gmx.*the \.gro, the \.top"):
        oclnb.load_system(run)


@pytest.mark.parametrize("kept", ["Protein", "SOL"])
def test_a_file_that_convert_tpr_has_cut(tmp_path, kept):
    gmx = peptide_in_water("amber", tmp_path)
    gmx.prepare("energygrps = Protein SOL")
    gmx("make_ndx -f run.tpr -o index.ndx", "q\n")
    gmx("convert-tpr -s run.tpr -n index.ndx -o part.tpr", f"{kept}\n")
    whole, part = (oclnb.load_system(tmp_path / name) for name in ("run.tpr", "part.tpr"))
    sizes = {name: len(part.groups[name]) for name in ("Protein", "SOL")}
    assert sizes == {"Protein": 0, "SOL": 0, kept: part.n_atoms}
    expected = whole.among(whole.groups[kept])
    assert np.array_equal(part.exclusions, expected.exclusions)
    assert (part.charges.tolist(), len(part.pairs)) == (
        expected.charges.tolist(),
        len(expected.pairs),
    )
    assert np.array_equal(part.residue_ids, whole.residue_ids[whole.groups[kept]])
