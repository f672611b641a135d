"""The types and the numbers of residues, against grompp's."""

import numpy as np
import pytest

import oclnb
from oclnb.formats import read_index, read_structure, residues, select_groups
from oclnb.formats.index import usual_groups
from oclnb.formats.topology.preprocessor import library_folders
from tests.support.gromacs import Gromacs

CHAIN = ["-1 ALA", "10 SEP", "14 GLY", "14A GLY", "15 NMET"]
MOLECULES = {
    "Protein": (CHAIN, 2),
    "PHEN": (["1 PHEN"], 1),
    "W": (["1 TIP3"], 2),
    "SOL": (["1 SOL"], 1),
}
IN_THE_TPR = [-1, 10, 14, 14, 15, -1, 10, 14, 14, 15, 16, 17, 18, 19]


def write_files(folder, numbers=IN_THE_TPR):
    """A residue has one atom. `numbers` are those of the .gro."""
    lines = ["[ defaults ]", "1 2", "[ atomtypes ]", "C 12 0 A 0.3 0.1"]
    for name, (labels, _) in MOLECULES.items():
        lines += ["[ moleculetype ]", f"{name} 0", "[ atoms ]"]
        lines += [f"{n} C {label} CA {n}" for n, label in enumerate(labels, 1)]
    lines += ["[ system ]", "a", "[ molecules ]", *(f"{k} {n}" for k, (_, n) in MOLECULES.items())]
    (folder / "topol.top").write_text("\n".join([*lines, ""]))
    names = [label.split()[1] for labels, count in MOLECULES.values() for label in labels * count]
    points = np.arange(14)[:, None] * [0.3, 0.3, 0]
    labels = {"residue_ids": numbers, "residue_names": names, "atom_names": ["CA"] * 14}
    oclnb.formats.write_gro(folder / "conf.gro", oclnb.System.from_arrays(points, box=5, **labels))
    return oclnb.load_system(folder / "conf.gro", folder / "topol.top")


@pytest.mark.parametrize(
    "declared", ["", "ala Protein\nSEP Protein\nPHEN Lipid\nTIP3 Water\nSOL Water\n"]
)
def test_groups_are_those_of_make_ndx(tmp_path, declared):
    if declared:
        (tmp_path / "residuetypes.dat").write_text(declared)
    system, gmx = write_files(tmp_path), Gromacs(tmp_path)
    gmx.prepare("")
    gmx("make_ndx -f run.tpr -o index.ndx", "q\n")
    theirs = {
        name: atoms for name, atoms in read_index(tmp_path / "index.ndx").items() if len(atoms)
    }
    assert {"Protein", "PHEN", "Other"} <= theirs.keys()
    for each in (system, oclnb.load_system(tmp_path / "run.tpr")):
        assert each.residue_ids.tolist() == IN_THE_TPR
        assert each.groups["Protein"].tolist() == theirs["Protein"].tolist()
        for name, atoms in theirs.items():
            assert select_groups(each, [name])[name].tolist() == atoms.tolist(), name


def test_the_usual_types_are_those_that_gromacs_ships(tmp_path):
    Gromacs(tmp_path)
    shipped = residues.read_residue_types(library_folders())
    assert shipped is not residues.read_residue_types([])
    assert shipped == residues.read_residue_types([])


def test_water_of_another_name_is_sol_only_where_gromacs_has_none():
    names = ["TIP3", "SOD", "SOL"]
    system = oclnb.System.from_arrays(np.eye(3), residue_names=names)
    assert usual_groups(system)["SOL"].tolist() == [2]
    groups = usual_groups(system.replace(residue_names=["TIP3", "SOD", "LIG"]))
    assert [groups[name].tolist() for name in ("SOL", "TIP3", "Ion")] == [[0], [0], [1]]


def test_resid_and_labels_keep_the_numbers_of_the_files(tmp_path):
    system = write_files(tmp_path, [*IN_THE_TPR[:10], 301, 401, 402, 500])
    chosen = select_groups(system, {"a": "resid 15", "b": "resid 14A", "c": "resid 301"})
    assert [atoms.tolist() for atoms in chosen.values()] == [[4, 9], [3, 8], [10]]
    labels = residues.residue_labels(system, residues.residues_of(system)[1])
    assert labels[2:6] + labels[10:11] == ["GLY 14", "GLY 14A", "NMET 15", "ALA -1 #2", "PHEN 301"]
    assert not system.notes


def test_where_the_files_disagree_the_numbers_are_those_of_grompp(tmp_path):
    system = write_files(tmp_path, [*range(1, 11), 10, 2, 3, 4])
    assert system.residue_ids.tolist() == IN_THE_TPR
    assert "1 in the coordinates, -1 in the topology" in system.notes[0]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["  -2 ", "   7 ", "   7A", "   1 "], [-2, 7, 7, 1]),
        (["9998 ", "9999 ", "   0 ", "   1 "], [9998, 9999, 10000, 10001]),
        (["9999 ", "2710 ", "271a ", "**** "], [9999, 10000, 10001, 10002]),
    ],
)
def test_a_structure_has_its_own_numbers_until_they_overflow(tmp_path, written, read):
    rows = (f"ATOM      1  CA  GLY A{number}      1.000   2.000   3.000\n" for number in written)
    (tmp_path / "a.pdb").write_text("".join(rows))
    assert read_structure(tmp_path / "a.pdb").residue_ids.tolist() == read
