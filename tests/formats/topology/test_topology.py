"""Topologies and their preprocessor."""

import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

import oclnb
from oclnb.formats.topology.molecule import within_bonds

DATA = Path(__file__).parents[1] / "data"
TOP = (DATA / "brine.top").read_text()
FORCEFIELD, MOLECULES = TOP[: TOP.index("[ moleculetype ]")], TOP[TOP.index("[ moleculetype ]") :]
INCLUDING = '#include "mine.ff/forcefield.itp"\n' + MOLECULES
ION = "1 Na 1 NA NA 1"


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Write topol.top and any other files, with no force field in reach, and load them."""
    monkeypatch.delenv("GMXLIB", raising=False)
    monkeypatch.delenv("GMXDATA", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "gromacs" / "bin"))
    monkeypatch.delenv("OCLNB_GMX", raising=False)

    def write_and_load(text, files=(), **options):
        for name, content in {"topol.top": text, **dict(files)}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        return oclnb.load_system(DATA / "brine.gro", tmp_path / "topol.top", **options)

    return write_and_load


def edited(old, new):
    assert old in TOP
    return TOP.replace(old, new, 1)


def test_everything_in_a_small_topology(load):
    system = load(TOP)
    assert system.name == "Brine"
    assert system.charges.tolist() == [-0.82, 0.41, 0.41] * 2 + [1]
    assert system.masses.tolist() == [15.9994, 1.008, 1.008] * 2 + [22.99]
    assert system.exclusions.tolist() == [[0, 1], [0, 2], [1, 2], [3, 4], [3, 5], [4, 5]]
    assert system.residue_ids.tolist() == [1, 1, 1, 2, 2, 2, 3]
    assert system.elements.tolist() == [*"OHHOHH", "Na"]
    assert system.rigid_waters.oxygens.tolist() == [0, 3]
    assert {k: v.tolist() for k, v in system.groups.items()} == {"Water": [*range(6)], "Ions": [6]}
    assert system.bonded_terms == system.notes == ()


@pytest.mark.parametrize("defines", [{"FLEXIBLE": True}, ["FLEXIBLE"], "-DK=1 -DFLEXIBLE", None])
def test_defines_come_from_the_call_or_the_mdp(load, tmp_path, defines):
    options = {"defines": defines} if defines else {"mdp": tmp_path / "run.mdp"}
    system = load(TOP, {"run.mdp": "define = -DPOSRES -DFLEXIBLE"}, **options)
    assert (system.bonded_terms, len(system.rigid_waters)) == (("bonds",), 0)
    assert len(system.exclusions) == 6


@pytest.mark.parametrize(
    "text",
    [
        edited("[ atomtypes ]", "[atomtypes];no spaces"),
        edited("-0.82", "-0.82;touching"),
        edited("OW  1 -0.82", "OW \\\n 1 \\\n-0.82"),
        "#define Q MINUS\n# define MINUS -0.82 ; two steps\n#define O 1\n" + edited("-0.82", "Q"),
        "#define FLEXIBLE\n#undef FLEXIBLE\n" + TOP,
        '#ifdef A\n#ifndef B\n#include "none.itp"\n#else\n#error no\n#endif\n#endif\n' + TOP,
        '#ifndef GUARD\n#define GUARD\n#include "topol.top"\n' + TOP + "#endif\n",
        "* a banner, as force fields have *\n" + TOP,
        edited("OW  8 15.9994", "OW OW 8 15.9994"),
        edited("OW  8 15.9994", "OW OX 15.9994"),
        edited("OW  8 15.9994", "OW 15.9994"),
        edited("OW  8", "OW 8 1 0 A 1 1\nOW  8"),
        edited("SOL 2\nNA  1", "sol 1\nNA 0\nSOL 1\nNA 1"),
        edited(ION, ION + " 1.0 22.99 Na 1.0 22.99"),
        edited("[ system ]", "[ moleculetype ]\nX 1\n[ atoms ]\n" + ION + " 1 1 OW\n[ system ]"),
    ],
    ids=lambda text: "",
)
def test_other_ways_to_say_the_same(load, text):
    found, expected = (oclnb.reference(load(each)) for each in (text, TOP))
    assert (found.lj, found.coulomb) == (expected.lj, expected.coulomb)


@pytest.mark.parametrize("route", ["beside", "GMXLIB", "GMXDATA", "gmx", "include_dirs", "mdp"])
def test_force_fields_are_found(load, tmp_path, monkeypatch, route):
    library = tmp_path if route == "beside" else tmp_path / "gromacs/share/gromacs/top"
    files = {
        library / "mine.ff/forcefield.itp": '#include "ffnonbonded.itp"',
        library / "mine.ff/ffnonbonded.itp": FORCEFIELD,
        "run.mdp": "include = -Igromacs/share/gromacs/top",
    }
    options = {"include_dirs": library, "mdp": tmp_path / "run.mdp"}
    if route == "GMXLIB":
        monkeypatch.setenv(route, f"{tmp_path / 'none'}{os.pathsep}{library}")
    elif route == "GMXDATA":
        monkeypatch.setenv(route, str(library.parent))
    elif route == "gmx":
        (tmp_path / "gromacs/bin").mkdir(parents=True)
        (tmp_path / "gromacs/bin/gmx").touch(0o755)
    assert load(INCLUDING, files, **{k: v for k, v in options.items() if k == route}).n_atoms == 7


def test_a_missing_include_lists_the_folders_tried(load, tmp_path, monkeypatch):
    monkeypatch.setenv("GMXLIB", str(tmp_path / "library"))
    with pytest.raises(oclnb.InputError, match=r"top:1: cannot find mine\.ff/forcefield") as caught:
        load(INCLUDING)
    assert f"Looked in: {tmp_path}, {tmp_path / 'library'}." in str(caught.value)


def test_an_error_in_an_included_file_names_that_file(load):
    with pytest.raises(oclnb.InputError, match=r"forcefield\.itp:7: the mass"):
        load(INCLUDING, {"mine.ff/forcefield.itp": FORCEFIELD.replace("1.008", "light")})


@pytest.mark.slow
def test_cycles_and_runaway_expansion_are_refused(load):
    with pytest.raises(oclnb.InputError, match=r"include cycle: a\.itp → b\.itp → a\.itp"):
        load('#include "a.itp"', {"a.itp": '#include "b.itp"', "b.itp": '#include "./a.itp"'})
    doubling = {f"{k}.itp": f'#include "{k + 1}.itp"\n' * 2 for k in range(40)} | {"40.itp": ""}
    with pytest.raises(oclnb.InputError, match="more than 10,000 files"):
        load('#include "0.itp"', doubling)
    with pytest.raises(oclnb.InputError, match="defines add more than"):
        load("".join(f"#define M{k} M{k + 1} M{k + 1}\n" for k in range(40)) + "M0")


def pair_coefficients(system, i, j):
    return system.c6[system.types[i], system.types[j]], system.c12[system.types[i], system.types[j]]


@pytest.mark.parametrize(
    ("rule", "oxygen", "ion", "expected"),
    [
        (1, "1 4", "9 16", (3, 8)),
        (2, "1 1", "3 4", (8 * 2**6, 8 * 2**12)),
        (3, "1 1", "4 4", (8 * 2**6, 8 * 2**12)),
        (2, "-1 1", "3 4", (0, 8 * 2**12)),
        (3, "-1 1", "-4 4", (0, 8 * 2**12)),
    ],
)
def test_combination_rules_and_negative_sigma(load, rule, oxygen, ion, expected):
    text = edited("1 2 yes", f"1 {rule} yes").replace("0.316557 0.650194", oxygen)
    assert pair_coefficients(load(text.replace("0.215954 1.475453", ion)), 0, 6) == expected


def test_a_repeated_override_of_one_of_two_identical_types(load):
    extra = "HX 1 1.008 0 A 0 0\n[ nonbond_params ]\nHX Na 1 5 5\nNa HX 1 1 2\n[ moleculetype ]"
    system = load(edited("[ moleculetype ]", extra).replace("3 HW", "3 HX"))
    assert (pair_coefficients(system, 1, 6), pair_coefficients(system, 2, 6)) == ((0, 0), (8, 8))


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=18), st.integers(0, 13))
def test_any_nrexcl_on_any_graph(bonds, nrexcl):
    step = np.eye(12)
    for i, j in bonds:
        step[i, j] = step[j, i] = 1
    expected = np.argwhere(np.triu(np.linalg.matrix_power(step, nrexcl), 1))
    found = within_bonds(np.array(bonds, int).reshape(-1, 2), 12, nrexcl)
    assert sorted(found.tolist()) == expected.tolist()


def test_one_end_of_a_free_energy_topology_can_be_chosen(load):
    text = edited(ION, ION + " 1.0 22.99 HW 0.25")
    assert [load(text, state=state).charges[6] for state in "AB"] == [1, 0.25]


def test_molecules_in_the_wrong_order_are_pointed_out(load):
    (note,) = load(edited("SOL 2\nNA  1", "NA 1\nSOL 2")).notes
    assert "OW in the coordinates, NA in the topology" in note


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (edited("0.8333", "0.8333 9"), ":3: a repulsion power of 9"),
        (edited("1.0 A", "1.0 S"), ":35: shell particles"),
        (edited(ION, ION + "\n[ polarization ]\n1 1 1 0.1"), ":37: polarization"),
        (
            edited("2 3\n#", "2 3\n[ virtual_sites4 ]\n1 2 3 2 3 1 1 1 1\n#"),
            "function 1 of virtual",
        ),
        ("#if 1\n#endif\n" + TOP, ":1: .* no #if"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_not_supported_is_refused_by_name(load, text, words):
    with pytest.raises(oclnb.UnsupportedError, match=words):
        load(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (edited("SOL 2\nNA  1", "SOL 3\nNA 1"), r"10 atoms \(3 SOL, 1 NA\), but .*gro has 7"),
        (edited("SOL 2\nNA  1", "SOL 999999999999"), ":41: .* the limit is 20,000,000"),
        (edited("SOL 2\nNA  1", "SOLV 2"), ":41: molecule type 'SOLV' .* Did you mean SOL"),
        (edited("SOL 2\nNA  1", "SOL -2"), ":41: the count cannot be negative"),
        (edited("SOL 2\nNA  1", ""), "no molecules are listed"),
        (edited("1 Na 1", "1 K 1"), ":35: atom type 'K' is not defined"),
        (edited("2 HW", "4 HW"), ":15: atoms must be numbered in order"),
        (edited("OW  1 -0.82", "OW -0.82"), ":14: the charge group"),
        (edited("-0.82", "-0,82"), ":14: .* decimal point"),
        (edited("1 2 3\n", "1 2 4\n"), ":27: SOL has no atom 4"),
        (edited("[ exclusions ]", "[ exclusion ]"), ":26: .* Did you mean exclusions"),
        (edited("NA 1\n", "SOL 1\n"), ":32: molecule type SOL is already defined at .*:11"),
        (edited("[ moleculetype ]\nSOL 2", ""), r"\[ atoms \] must follow a \[ moleculetype \]"),
        (edited("#ifdef FLEXIBLE", ""), ":22: #else has no #ifdef"),
        (edited("2 3\n#", "2 3\n[ dummies3 ]\n2 1 3 3 3\n#"), ":30: .* no angle for atoms 2-1-3"),
        ("#error wrong water\n", ":1: #error wrong water"),
        (FORCEFIELD + TOP, "given twice"),
        (edited("2 3\n#", "2 3\n[ dummies2 ]\n2 1 3 1 0.5\n3 1 2 1 0.5\n#"), "in a circle"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named(load, text, words):
    with pytest.raises(oclnb.InputError, match=words):
        load(text)


def test_coordinates_alone_are_not_enough():
    with pytest.raises(oclnb.InputError, match="Name the topology"):
        oclnb.load_system(DATA / "brine.gro")
    with pytest.raises(oclnb.InputError, match=r"must be in a \.gro, \.g96, \.pdb or \.xyz"):
        oclnb.load_system(DATA / "brine.top", DATA / "brine.gro")


def test_optional_arguments_may_be_none_but_not_nonsense():
    files = [Path(__file__).parents[1] / "data" / f"brine.{kind}" for kind in ("gro", "top")]
    system = oclnb.load_system(*files, defines=None, include_dirs=None)
    assert system.n_atoms == oclnb.load_system(*files).n_atoms
    for name in ("defines", "include_dirs"):
        with pytest.raises(oclnb.InputError):
            oclnb.load_system(*files, **{name: 3})
    with pytest.raises(oclnb.InputError, match="Settings, not str"):
        oclnb.reference(system, "md.mdp")
