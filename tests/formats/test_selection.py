"""Groups: from an .ndx, by GROMACS's usual names, and by MDAnalysis's selections."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import oclnb
from oclnb.formats import read_index, select_groups
from oclnb.formats.index import usual_groups
from tests.support.gromacs import peptide_in_water


@pytest.fixture(scope="module")
def peptide(tmp_path_factory):
    gmx = peptide_in_water("amber", tmp_path_factory.mktemp("peptide"))
    gmx.prepare("")
    return gmx.load()[0]


def listed(groups):
    return {name: atoms.tolist() for name, atoms in groups.items()}


@pytest.mark.parametrize("family", ["charmm", "opls"])
def test_the_usual_groups_are_those_of_make_ndx(tmp_path, family):
    gmx = peptide_in_water(family, tmp_path)
    gmx.prepare("")
    gmx("genion -s run.tpr -o conf.gro -p topol.top -np 2 -nn 3 -seed 1", "SOL\n")
    gmx("make_ndx -f conf.gro -o index.ndx", "q\n")
    theirs, ours = listed(read_index(tmp_path / "index.ndx")), listed(usual_groups(gmx.load()[0]))
    # Only some releases have a group for each kind of ion.
    assert ours == theirs | {"NA": theirs["Ion"][:2], "CL": theirs["Ion"][2:]}


@settings(max_examples=30)
@given(
    st.dictionaries(
        st.from_regex(r"\A[A-Za-z_&+-]{1,9}\Z"), st.lists(st.integers(0, 99)), min_size=1
    ),
    st.sampled_from([" ", "\t", "\n", " ; a comment\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_an_index_reads_the_same_however_it_is_saved(tmp_path_factory, groups, gap, encoding):
    path = tmp_path_factory.getbasetemp() / "index.ndx"
    blocks = (f"[ {k} ]\n{gap.join(str(n + 1) for n in atoms)}" for k, atoms in groups.items())
    path.write_bytes("\n".join(blocks).encode(encoding))
    assert listed(read_index(path)) == groups


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2\n", r"ndx:1: expected a name such as"),
        ("[ A\n1\n", r"ndx:1: expected a name in brackets"),
        ("[ A ]\n1 2\n3 x\n", r"ndx:3: an atom's number must be a whole number"),
        ("[ A ]\n1.0e+01\n", r"ndx:2: an atom's number must be a whole number"),
        ("[ A ]\n0\n", r"ndx:2: atoms are numbered from 1"),
        ("\n", "holds no groups"),
    ],
)
def test_a_faulty_index_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "index.ndx").write_text(text)
    with pytest.raises(oclnb.InputError, match=message):
        read_index(tmp_path / "index.ndx")


def test_names_selections_and_an_index_together(peptide, tmp_path):
    (tmp_path / "index.ndx").write_text("[ PROTEIN ]\n1 2\n[ PROTEIN ]\n3\n")
    wanted = ["Protein sol", "name NZ", "near=name OW and around 3.5 resname ASP"]
    groups = select_groups(peptide, wanted, index=tmp_path / "index.ndx")
    assert list(groups) == ["PROTEIN", "SOL", "name NZ", "near"]
    assert groups["PROTEIN"].tolist() == [0, 1]
    assert np.array_equal(groups["SOL"], peptide.groups["Water"])
    assert peptide.atom_names[groups["name NZ"]].tolist() == ["NZ", "NZ"]
    apart = (
        peptide.positions[groups["near"], None] - peptide.positions[peptide.residue_names == "ASP"]
    )
    apart = oclnb.physics.box.minimum_image(apart, peptide.box)
    assert 0.3 < np.linalg.norm(apart, axis=2).min(axis=1).max() <= 0.35
    assert listed(select_groups(peptide, {"a": "C-alpha", "b": [4]}))["b"] == [4]


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (["Bakbone"], "no group 'Bakbone'.*Did you mean Backbone"),
        (["resname and"], "the selection 'resname and'"),
        (["resname XYZ"], "holds no atoms"),
        (["SOL", "sol"], "SOL is given twice"),
        (["far"], "holds atom 100,000, but there are only"),
    ],
)
def test_faulty_groups_are_refused(peptide, groups, message):
    with pytest.raises(oclnb.InputError, match=message):
        select_groups(peptide, groups, index={"far": [99_999]})


def test_names_in_an_index_mean_what_they_do_to_grompp(tmp_path):
    gmx = peptide_in_water("gromos", tmp_path)
    (index := tmp_path / "index.ndx").write_text(
        "[ System ]\n" + "\n".join(map(str, range(1, gmx_atoms(tmp_path) + 1))) + "\n"
        "[ Protein first half ]\n1 2\n[ Protein ]\n3\n[ Lig ] and text\n4.0 5.\n[ LIG ]\n6\n"
        "[ rest ]\n7\n[ Protein second half ]\n8\n"
    )
    gmx.prepare("energygrps = Protein LIG rest", extra="-n index.ndx")
    system = oclnb.load_system(tmp_path / "run.tpr")
    theirs = listed({name: system.groups[name] for name in ("Protein", "Lig", "rest")})
    with pytest.warns(UserWarning, match="ignores 'and text'|Lig hides its LIG") as caught:
        ours = select_groups(system, ["Protein", "LIG", "rest", "Protein second half"], index=index)
    assert listed(ours) == theirs | {"Protein second half": [7]}
    assert len(caught) == 2
    names, group_of = oclnb.physics.partition(system, ours)
    assert (names[2], names[-1], (group_of == 2).sum()) == ("rest", "other_rest", 1)


def gmx_atoms(folder):
    return len(oclnb.formats.read_structure(folder / "conf.gro").positions)
