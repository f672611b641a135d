"""Trajectories in text, as other programs write them: their boxes, their times and their ends."""

import bz2
import gzip

import numpy as np
import pytest

import oclnb
from oclnb.formats import TrajectoryFile, write_gro
from oclnb.physics.box import box_from_cell
from tests.support.gromacs import Gromacs

ANGLES = np.array([70.0, 80.0, 85.0])
LENGTHS = np.array([[30.0, 31, 32], [33, 34, 35], [29, 28, 27.5]])  # in Å, for each frame
BOXES = np.array([box_from_cell(lengths / 10, ANGLES) for lengths in LENGTHS])
POSITIONS = np.random.default_rng(0).uniform(-1, 3, (3, 10, 3)).round(3)


def atoms(frame):
    row = "ATOM  {:5d}  AR  AR  A{:4d}    {:8.3f}{:8.3f}{:8.3f}  1.00  0.00\n"
    return "".join(row.format(n, n, *point) for n, point in enumerate(10 * POSITIONS[frame], 1))


def cell(frame):
    return "CRYST1{:9.3f}{:9.3f}{:9.3f}{:7.2f}{:7.2f}{:7.2f} P 1\n".format(*LENGTHS[frame], *ANGLES)


def xyz(frame):
    lattice = " ".join(f"{value:.8f}" for value in 10 * BOXES[frame].ravel())
    rows = "".join("Ar {:.4f} {:.4f} {:.4f}\n".format(*point) for point in 10 * POSITIONS[frame])
    return f'10\nLattice="{lattice}" Properties=species:S:1:pos:R:3 Time={2000 * frame}\n{rows}'


def mdcrd(frame, angles=()):
    rows = [*(10 * POSITIONS[frame]).reshape(3, 10), [*LENGTHS[frame], *angles]]
    title = "" if frame else "A title\n"
    return title + "".join("".join(f"{value:8.3f}" for value in row) + "\n" for row in rows)


def dump(frame):
    """With scaled coordinates, and the atoms in another order."""
    (x, _, _), (xy, y, _), (xz, yz, z) = 10 * BOXES[frame]
    scaled = POSITIONS[frame] @ np.linalg.inv(BOXES[frame])
    rows = "".join(
        "1 {} {:.9f} {:.9f} {:.9f}\n".format(n + 1, *scaled[n]) for n in range(9, -1, -1)
    )
    return (
        f"ITEM: TIMESTEP\n{1000 * frame}\nITEM: NUMBER OF ATOMS\n10\n"
        f"ITEM: BOX BOUNDS xy xz yz pp pp pp\n"
        f"-5 {x + xy + xz - 5} {xy}\n0 {y + yz} {xz}\n0 {z} {yz}\n"
        f"ITEM: ATOMS type id xs ys zs\n{rows}"
    )


OWN, FIRST, COUNTED, TIMED = [0, 1, 2], [0, 0, 0], (0, 1, 2), (0, 2, 4)
# The text of frame n, the frame whose box each one has, and the times.
FILES = {
    "trjconv.pdb": (
        lambda n: f"TITLE     a t= {2 * n}.0 step= 7\n{cell(n)}MODEL\n{atoms(n)}TER\nENDMDL\n",
        OWN,
        TIMED,
    ),
    "one-cell.pdb": (
        lambda n: f"{'' if n else cell(0)}MODEL {n}\n{atoms(n)}ENDMDL\n",
        FIRST,
        COUNTED,
    ),
    "cell-in-model.pdb": (lambda n: f"MODEL {n}\n{cell(n)}{atoms(n)}ENDMDL\nEND\n", OWN, COUNTED),
    "cell-last.pdb": (lambda n: f"MODEL {n}\n{atoms(n)}{cell(n)}ENDMDL\n", OWN, COUNTED),
    "vmd.pdb": (lambda n: f"{'' if n else cell(0)}{atoms(n)}END\n", FIRST, COUNTED),
    "joined.pdb": (lambda n: f"{cell(n)}{atoms(n)}CONECT    1    2\nEND\n", OWN, COUNTED),
    "no-ends.pdb": (lambda n: f"{cell(n)}{atoms(n)}", OWN, COUNTED),
    "ase.xyz": (xyz, OWN, TIMED),
    "lengths.mdcrd": (mdcrd, OWN, COUNTED),
    "angles.mdcrd": (lambda n: mdcrd(n, ANGLES), OWN, COUNTED),
    "tilted.lammpstrj": (dump, OWN, TIMED),
}


def opened(path):
    return TrajectoryFile(path, 10, box=1.5 * BOXES[1], dt=0.002)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("saved", [str, lambda text: text.replace("\n", "\r\n").rstrip()])
def test_positions_boxes_and_times(tmp_path, name, saved):
    text, boxes, times = FILES[name]
    (tmp_path / name).write_bytes(saved("".join(map(text, range(3)))).encode())
    found = list(zip(*opened(tmp_path / name), strict=True))
    assert found[0] == times
    assert np.array(found[1]) == pytest.approx(POSITIONS, abs=1e-6)
    assert np.array(found[2]) == pytest.approx(BOXES[boxes], abs=1e-6)


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_ends_anywhere_gives_only_right_frames(tmp_path, name):
    text = FILES[name][0]
    for end in range(0, len(text(2)), 7):
        (tmp_path / name).write_text(text(0) + text(1) + text(2)[:end])
        file = opened(tmp_path / name)
        positions = [frame.positions for frame in file]
        assert np.array(positions) == pytest.approx(POSITIONS[: max(len(positions), 2)], abs=1e-6)
        if len(positions) == 2 and end > 160:
            assert "cut off, after 2 whole frames" in file.notes[-1], end


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("count", [5, 20])
def test_another_number_of_atoms_is_refused(tmp_path, name, count):
    (tmp_path / name).write_text("".join(map(FILES[name][0], range(3))))
    with pytest.raises(oclnb.InputError, match=f"the system( has|'s) {count}"):
        list(TrajectoryFile(tmp_path / name, count))


def test_a_fault_is_named_by_its_line_in_the_whole_file(tmp_path):
    (tmp_path / "a.xyz").write_text(xyz(0) + "\n" + xyz(1).replace("Ar ", "Ar x", 1) + xyz(2))
    with pytest.raises(oclnb.InputError, match=r"a\.xyz:16: a coordinate must be"):
        list(opened(tmp_path / "a.xyz"))


@pytest.mark.parametrize("suffix", ["g96", "pdb", "gro", "trr"])
def test_what_trjconv_writes(tmp_path, suffix):
    for n in range(3):
        frame = oclnb.System.from_arrays(POSITIONS[n], box=BOXES[n], name=f"a t= {50.1 * n:.1f}")
        write_gro(tmp_path / "in.gro", frame, append=True)
    Gromacs(tmp_path)(f"trjconv -f in.gro -s in.gro -o out.{suffix}", "0\n")
    times, positions, boxes = zip(*(file := opened(tmp_path / f"out.{suffix}")), strict=True)
    assert times == pytest.approx([0, 50.1, 100.2], abs=1e-5)
    assert np.array(positions) == pytest.approx(POSITIONS, abs=1e-6)
    assert np.array(boxes) == pytest.approx(BOXES, abs=2e-5)
    assert not file.notes


@pytest.mark.parametrize(("ending", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress)])
def test_a_packed_file_keeps_its_boxes(tmp_path, ending, pack):
    (path := tmp_path / f"md.mdcrd.{ending}").write_bytes(pack("".join(map(mdcrd, OWN)).encode()))
    assert np.array([frame.box for frame in opened(path)]) == pytest.approx(BOXES)
