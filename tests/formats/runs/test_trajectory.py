"""Trajectories of several formats: whole, cut off and damaged."""

import sys
import warnings

import numpy as np
import pytest

import oclnb
from oclnb.formats import TrajectoryFile
from tests.support.trajectories import write_trajectory

BOXES = np.array([[3, 0, 0], [0.5, 3.2, 0], [-1, 0.7, 2.9]]) * np.reshape([1, 1.1, 0.9], (3, 1, 1))
POSITIONS = np.random.default_rng(0).uniform(0, 3, (3, 40, 3)).round(3)


def written(folder, suffix):
    return write_trajectory(folder / f"md.{suffix}", POSITIONS, BOXES)


@pytest.mark.parametrize("suffix", ["xtc", "trr", "dcd", "nc", "gro"])
def test_frames_in_nm_with_their_own_boxes(tmp_path, suffix):
    path = written(tmp_path, suffix)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        times, positions, boxes = zip(*TrajectoryFile(path, 40), strict=True)
    assert np.array(positions) == pytest.approx(POSITIONS, abs=1e-5)
    assert np.array(boxes) == pytest.approx(BOXES, abs=1e-5)
    assert suffix not in ("xtc", "trr", "gro") or times == (0, 0.1, 0.2)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", ["xtc", "trr", "dcd", "gro"])
def test_a_last_frame_that_is_cut_off_anywhere_is_reported(tmp_path, suffix):
    path = written(tmp_path, suffix)
    whole = path.read_bytes()
    two = len(write_trajectory(tmp_path / f"two.{suffix}", POSITIONS[:2], BOXES).read_bytes())
    for end in [two + 1, *range(two + 4, len(whole) - 2, 13), len(whole) - 2]:
        path.write_bytes(whole[:end])
        file = TrajectoryFile(path, 40)
        assert len(list(file)) == 2, end
        assert file.notes == [f"The last frame of md.{suffix} is cut off, after 2 whole frames."]


def test_damage_in_the_middle_is_an_error(tmp_path):
    path = written(tmp_path, "trr")
    data = bytearray(path.read_bytes())
    data[len(data) // 3 : len(data) // 3 + 8] = b"\xff" * 8
    path.write_bytes(data)
    with pytest.raises(oclnb.InputError, match="damaged after 1 whole frame"):
        list(TrajectoryFile(path, 40))


@pytest.mark.parametrize("suffix", ["xtc", "trr", "dcd", "gro"])
def test_other_atoms_and_other_files_are_refused(tmp_path, suffix):
    path = written(tmp_path, suffix)
    with pytest.raises(oclnb.InputError, match="has 40 atoms in a frame, but the system has 41"):
        list(TrajectoryFile(path, 41))
    for content in (b"", b"no trajectory\n" * 50):
        path.write_bytes(content)
        with pytest.raises(oclnb.InputError, match=f"md.{suffix}"):
            list(TrajectoryFile(path, 40))


def test_without_mdanalysis_the_extra_is_named(tmp_path, monkeypatch):
    path = written(tmp_path, "xtc")
    monkeypatch.setitem(sys.modules, "MDAnalysis", None)
    with pytest.raises(oclnb.UnsupportedError, match=r"oclnb\[trajectories\]"):
        list(TrajectoryFile(path, 40))
