""".gro, .pdb and .xyz."""

import importlib.util
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import arrays

import oclnb
from oclnb.formats import read_structure, write_gro
from tests.support.needs import need

DATA = Path(__file__).parents[1] / "data"
DODECAHEDRON = np.array([[3, 0, 0], [0, 3, 0], [1.5, 1.5, 2.12132]])
ATOM = "    1SOL     OW    1"
RECORD = "ATOM      1  OW  SOL     1    "


@pytest.fixture
def parse(tmp_path):
    def read(kind, *lines):
        path = tmp_path / f"conf.{kind}"
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return read_structure(path)

    return read


def sample(kind, old, new):
    text = (DATA / f"brine.{kind}").read_text()
    assert old in text
    return kind, text.replace(old, new)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (ATOM + "   1.234  -2.345   3.456", [1.234, -2.345, 3.456]),
        (ATOM + "   1.23456  -2.34567   3.45678", [1.23456, -2.34567, 3.45678]),
        (ATOM + "   1.23456789  -2.00000001   0.00000001", [1.23456789, -2.00000001, 1e-8]),
        (ATOM + "1001.234-202.3453003.456", [1001.234, -202.345, 3003.456]),
        (ATOM + "    .234   -.345  1.0e-1", [0.234, -0.345, 0.1]),
        (ATOM + "  1.2345 -2.3456  3.4567", [1.2345, -2.3456, 3.4567]),
        ("    1SOL     OW100000   1.234-102.345   3.456", [1.234, -102.345, 3.456]),
        ("100000SOL     OW100000   1.234   2.345   3.456", [1.234, 2.345, 3.456]),
        ("1SOL OW 1 1.2 -2.34567 3.0", [1.2, -2.34567, 3.0]),
        ("    1SÖL    C.1    1   1.234   2.345   3.456", [1.234, 2.345, 3.456]),
    ],
)
@pytest.mark.parametrize("first", [True, False])
def test_gro_precisions_touching_fields_and_shifted_columns(parse, line, expected, first):
    plain = ATOM + "   0.100   0.200   0.300"
    structure = parse("gro", "title", "2", *([line, plain] if first else [plain, line]), "3 3 3")
    rows = structure.positions.tolist()
    assert (rows if first else rows[::-1]) == [expected, [0.1, 0.2, 0.3]]


def test_only_some_atoms_have_velocities(parse):
    still = ATOM + "   1.000   2.000   3.000"
    structure = parse("gro", "", "3", still, still + "  0.1234-10.5000  0.0000", still, "3 3 3")
    assert structure.velocities.tolist() == [[0, 0, 0], [0.1234, -10.5, 0], [0, 0, 0]]
    assert "Only some atoms" in structure.notes[0]


def test_numbers_that_wrap_after_99999(tmp_path):
    count = 100_002
    positions = np.random.default_rng(0).integers(0, 9000, (count, 3)) / 1000
    write_gro(tmp_path / "big.gro", oclnb.System.from_arrays(positions, box=9.0))
    serials = [f"{k:5d}" if k < 100_000 else f"{k:5x}" for k in range(1, count)] + ["*****"]
    (tmp_path / "big.pdb").write_text(
        "".join(
            f"ATOM  {serial} AR   AR   {k % 10_000:4d}    {x:8.3f}{y:8.3f}{z:8.3f}\n"
            for k, (serial, (x, y, z)) in enumerate(zip(serials, 10 * positions, strict=True), 1)
        )
    )
    for name in ("big.gro", "big.pdb"):
        structure = read_structure(tmp_path / name)
        assert np.abs(structure.positions - positions).max() < 1e-12
        assert np.array_equal(structure.residue_ids, np.arange(1, count + 1))


@pytest.mark.parametrize(
    "line",
    [
        "ATOM 100000  OW  SOL     1      12.345-123.456   1.000  1.00  0.00",
        "ATOM  100000  OW  SOL     1      12.345-123.456   1.000  1.00  0.00",
        "HETATM100000  OW  SOL 10000      12.345-123.456   1.000100.00  0.00",
        "ATOM  A0000  OW  SOL  A000      12.345-123.456   1.000",
        "ATOM 1 OW SOL A 1 12.345 -123.456 1.0 1.00 0.00",
    ],
)
def test_pdb_records_with_overflowing_columns(parse, line):
    structure = parse("pdb", line)
    assert structure.positions[0] == pytest.approx([1.2345, -12.3456, 0.1])
    assert (structure.atom_names[0], structure.residue_names[0]) == ("OW", "SOL")


def test_alternate_locations_are_read_once(parse):
    first, second = (f"{RECORD[:16]}{place}{RECORD[17:]}" for place in "AB")
    structure = parse(
        "pdb", first + "   1.000   1.000   1.000", second + "   2.000   1.000   1.000"
    )
    assert structure.positions.tolist() == [[0.1, 0.1, 0.1]]
    assert "alternate locations" in structure.notes[-1]


@pytest.mark.parametrize(
    "file",
    [
        sample("gro", "   2.40000   2.50000   2.60000", "3 3 2.12132 0 0 0 0 1.5 1.5"),
        sample(
            "pdb",
            "24.000   25.000   26.000  90.00  90.00",
            "30.000   30.000   30.000  60.00  60.00",
        ),
        sample("xyz", "24 0 0 0 25 0 0 0 26", "30 0 0 0 30 0 15 15 21.2132"),
    ],
    ids=lambda file: file[0],
)
def test_a_dodecahedron_keeps_its_shape(parse, file):
    assert parse(*file).box == pytest.approx(DODECAHEDRON, abs=1e-5)


def test_another_reader_agrees_on_every_component_of_the_box(tmp_path):
    need(importlib.util.find_spec("MDAnalysis"), "MDAnalysis is not installed")
    system = oclnb.water(5).replace(box=[[3, 0, 0], [0.4, 3.1, 0], [-0.7, 1.1, 3.2]])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import MDAnalysis

        universe = MDAnalysis.Universe(str(write_gro(tmp_path / "ours.gro", system)))
        universe.atoms.write(str(tmp_path / "theirs.pdb"))
    back = read_structure(tmp_path / "theirs.pdb")
    assert back.box == pytest.approx(system.box, abs=1e-3)
    assert back.positions == pytest.approx(system.positions, abs=6e-4)


@pytest.mark.parametrize(
    "file",
    [
        sample("gro", "   2.40000   2.50000   2.60000", "   0.00000   0.00000   0.00000"),
        sample("gro", "   2.40000   2.50000   2.60000", ""),
        sample("pdb", "24.000   25.000   26.000", " 1.000    1.000    1.000"),
        sample("pdb", "24.000   25.000   26.000", " 0.000    0.000    0.000"),
        sample("pdb", "CRYST1", "REMARK"),
        sample("xyz", 'Lattice="24 0 0 0 25 0 0 0 26" Properties=species:S:1:pos:R:3', ""),
        sample("xyz", "Properties", 'pbc="F F F" Properties'),
    ],
    ids=lambda file: file[0],
)
def test_placeholder_zero_and_absent_boxes_mean_no_box_and_say_so(parse, tmp_path, file):
    parse(*file)
    files = tmp_path / f"conf.{file[0]}", DATA / "brine.top"
    system = oclnb.load_system(*files)
    assert system.box is None
    assert "there is no box" in system._repr_html_()
    boxed = oclnb.load_system(*files, box=2.5)
    assert (boxed.volume, boxed.notes) == (2.5**3, ())


@pytest.mark.parametrize("kind", ["gro", "pdb", "xyz"])
def test_the_first_of_several_frames_is_read(parse, kind):
    frame = (DATA / f"brine.{kind}").read_text()
    structure = parse(kind, frame + frame.replace("2.", "1."))
    assert structure.positions[0] == pytest.approx([0.23, 0.628, 0.113])
    assert np.diag(structure.box) == pytest.approx([2.4, 2.5, 2.6])
    assert "more than one frame" in structure.notes[0]


def test_extended_xyz_columns(parse):
    structure = parse(
        "xyz", "1", "Properties=id:I:1:species:S:1:vel:R:3:pos:R:3", "7 Ar 0 0 0 1 2 3"
    )
    assert (structure.atom_names[0], structure.positions.tolist()) == ("Ar", [[0.1, 0.2, 0.3]])


@pytest.mark.parametrize(
    ("file", "line", "words"),
    [
        (
            sample("gro", "    7\n    1SOL", "    8\n    1SOL"),
            2,
            "8 atoms are announced, but only 7",
        ),
        (sample("gro", "    7\n    1SOL", "    6\n    1SOL"), 9, "number of atoms at the top"),
        (sample("gro", "    7\n    1SOL", "99999999999\n    1SOL"), 2, "20,000,000"),
        (sample("gro", "0.626", "  nan"), 4, "expected an atom"),
        (sample("gro", "0.626", "0,626"), 4, "decimal points"),
        (sample("gro", "   0.626   0.150", "   0.626"), 4, "expected an atom"),
        (sample("gro", "   0.626", "********"), 4, "expected an atom"),
        (sample("gro", "2.50000", "0.00000"), 10, "must be positive"),
        (sample("pdb", "   1.370", "        "), 4, "columns 31 to 54"),
        (sample("pdb", "   1.500", "     nan"), 4, "columns 31 to 54"),
        (sample("pdb", "90.00  90.00  90.00", "10.00  10.00  90.00"), 2, "no volume"),
        (sample("xyz", "6.26", "6,26"), 4, "decimal point"),
        (sample("xyz", "6.26", "inf"), 4, "finite"),
        (sample("xyz", "7\n", "6\n"), 9, "more lines follow"),
        (sample("xyz", "7\n", "9\n"), 1, "only 7"),
        (sample("xyz", "Properties", 'pbc="T T F" Properties'), 2, "only some directions"),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else None,
)
def test_a_bad_line_is_named(parse, file, line, words):
    with pytest.raises(oclnb.InputError, match=words) as caught:
        parse(*file)
    assert caught.value.line == line


@settings(max_examples=40)
@given(arrays(float, (2, 4, 3), elements=st.floats(-999, 999)), st.integers(1, 9), st.booleans())
def test_what_is_written_is_read_back(tmp_path_factory, values, decimals, moving):
    velocities = values[1] / 11 if moving else None
    system = oclnb.System.from_arrays(values[0], velocities=velocities, box=DODECAHEDRON * 400)
    back = read_structure(
        write_gro(tmp_path_factory.getbasetemp() / "a.gro", system, decimals=decimals)
    )
    assert back.positions == pytest.approx(system.positions, abs=0.51 * 10**-decimals)
    assert back.box == pytest.approx(system.box, abs=1e-5)
    if moving:
        assert back.velocities == pytest.approx(velocities, abs=0.051 * 10**-decimals)


def test_a_failed_write_loses_nothing(tmp_path):
    path = write_gro(tmp_path / "conf.gro", oclnb.water(2))
    before = path.read_text()
    with pytest.raises(oclnb.InputError, match="too large"):
        write_gro(path, oclnb.System.from_arrays([[1e5, 0, 0]]))
    with pytest.raises(oclnb.InputError, match="cannot be written"):
        write_gro(tmp_path / "missing" / "conf.gro", oclnb.water(2))
    assert write_gro(path, oclnb.water(2), append=True).read_text() == 2 * before
    assert list(tmp_path.iterdir()) == [path]
