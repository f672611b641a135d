"""Trajectories of several formats: whole, cut off and damaged."""

import subprocess
import sys
import warnings

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import oclnb
from oclnb.formats import TrajectoryFile
from oclnb.formats.frames import xtc
from oclnb.formats.frames.frame import CutOff, Damage, FrameSource
from oclnb.formats.trr import trr_frames
from tests.support.trajectories import write_trajectory

BOXES = np.array([[3, 0, 0], [0.5, 3.2, 0], [-1, 0.7, 2.9]]) * np.reshape([1, 1.1, 0.9], (3, 1, 1))
POSITIONS = np.random.default_rng(0).uniform(0, 3, (3, 40, 3)).round(3)
KINDS = ["xtc", "trr", pytest.param("dcd", marks=pytest.mark.slow), "gro"]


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


@pytest.mark.parametrize("suffix", KINDS)
def test_a_last_frame_that_is_cut_off_anywhere_is_reported(tmp_path, suffix):
    path = written(tmp_path, suffix)
    whole = path.read_bytes()
    two = len(write_trajectory(tmp_path / f"two.{suffix}", POSITIONS[:2], BOXES).read_bytes())
    step = 13 if suffix in ("trr", "gro") else 1000  # Each pass over the others starts a process.
    for end in [*range(two + 1, len(whole) - 2, step), len(whole) - 2]:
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


@pytest.mark.parametrize("suffix", KINDS)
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


def frames_until_error(path):
    frames = []
    with pytest.raises(oclnb.InputError) as caught:
        frames.extend(TrajectoryFile(path, 40))
    return np.array([frame.positions for frame in frames]), str(caught.value)


@pytest.mark.parametrize("suffix", ["xtc", "trr"])
def test_half_a_frame_with_the_next_part_behind_it_is_not_taken_for_a_frame(tmp_path, suffix):
    path = written(tmp_path, suffix)
    whole = path.read_bytes()
    path.write_bytes(whole[:-60] + whole)
    positions, message = frames_until_error(path)
    assert positions == pytest.approx(POSITIONS[:2], abs=1e-5)
    assert "damaged after 2 whole frames: the next frame is cut short" in message


@pytest.mark.parametrize("suffix", ["trr", "dcd"])
def test_coordinates_that_have_become_zeros_are_damage_but_a_flat_system_is_not(tmp_path, suffix):
    flat = POSITIONS * [1, 1, 0]
    assert (
        len(list(TrajectoryFile(write_trajectory(tmp_path / f"a.{suffix}", flat, BOXES), 40))) == 3
    )
    flat[2, :, 0] = 0
    positions, message = frames_until_error(write_trajectory(tmp_path / f"b.{suffix}", flat, BOXES))
    assert len(positions) == 2 and "has become zeros" in message


def test_zero_bytes_in_a_text_trajectory_leave_the_frames_before_them(tmp_path):
    path = written(tmp_path, "gro")
    path.write_bytes(path.read_bytes()[:-600] + bytes(300) + path.read_bytes()[-300:])
    positions, message = frames_until_error(path)
    assert positions == pytest.approx(POSITIONS[:2]) and "md.gro:117: is damaged" in message


@pytest.mark.parametrize("junk", [b"\xff" * 100, bytes(100)], ids=["ones", "zeros"])
def test_damaged_coordinates_of_an_xtc_leave_the_frames_before_them(tmp_path, junk):
    path = written(tmp_path, "xtc")
    path.write_bytes(path.read_bytes()[:-120] + junk + path.read_bytes()[-20:])
    positions, message = frames_until_error(path)
    assert positions == pytest.approx(POSITIONS[:2], abs=1e-5)
    assert "damaged after 2 whole frames" in message


@pytest.mark.parametrize("reader", [xtc.xtc_frames, trr_frames], ids=["xtc", "trr"])
def test_any_damage_to_a_header_is_told_from_the_end_of_the_file(tmp_path, reader):
    path = written(tmp_path, reader.__name__[:3])
    whole = path.read_bytes()

    @settings(max_examples=150)
    @given(st.integers(8, len(whole) // 2), st.binary(min_size=1, max_size=8))
    def check(place, junk):
        path.write_bytes(whole[:place] + junk + whole[place + len(junk) :])
        try:
            assert len(list(reader(FrameSource(path, 40, None, None)))) == 3
        except CutOff:
            pytest.fail("whole frames were dropped as if the file ended")
        except (Damage, oclnb.InputError):
            pass

    check()


def test_several_decoders_keep_the_order_and_one_that_dies_leaves_its_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(xtc, "_MOST_FRAMES", 2)
    monkeypatch.setattr(xtc, "_decoder_count", lambda: 2)
    children, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: children.append(start(*a, **k)) or children[-1]
    )
    many = POSITIONS[0] + np.arange(41)[:, None, None] / 100
    file = TrajectoryFile(write_trajectory(tmp_path / "md.xtc", many, [BOXES[0]] * 41), 40)
    frames, found = file.frames(every=2, done=[0, 0.2]), []
    found += [next(frames) for _ in range(5)]
    assert len(children) == 2
    children[1].kill()
    with pytest.raises(oclnb.InputError, match="is damaged after") as caught:
        found.extend(frames)
    assert f"after {4 + 2 * len(found)} whole frames" in str(caught.value)
    positions = np.array([frame.positions for frame in found])
    assert positions == pytest.approx(many[4::2][: len(found)], abs=1e-5)
    assert all(child.poll() is not None for child in children)


def test_an_xtc_of_so_few_atoms_that_it_is_not_packed(tmp_path):
    path = write_trajectory(tmp_path / "md.xtc", POSITIONS[:, :3], BOXES)
    positions = [frame.positions for frame in TrajectoryFile(path, 3)]
    assert np.array(positions) == pytest.approx(POSITIONS[:, :3], abs=1e-6)
