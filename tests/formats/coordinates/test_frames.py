"""Files of many frames: the first is cheap to read, and a frame is added whole or not at all."""

import signal
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

import oclnb
from oclnb.formats import read_structure, text, write_gro

DATA = Path(__file__).parents[1] / "data"


@pytest.mark.parametrize("kind", ["gro", "g96", "pdb", "xyz"])
def test_the_first_frame_of_a_large_file_takes_little_memory(tmp_path, kind):
    sample, path = DATA / f"brine.{kind}", tmp_path / f"long.{kind}"
    with path.open("wb") as file:
        file.write(sample.read_bytes() * 100_000)
        file.truncate(300_000_000)
    expected = read_structure(sample).positions
    tracemalloc.start()
    try:
        frame = read_structure(path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        path.unlink()
    assert peak < 60_000_000
    assert np.array_equal(frame.positions, expected)
    assert "more than one frame" in frame.notes[0]


@given(
    st.lists(st.text("aé ", max_size=5), min_size=1),
    st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
    st.integers(1, 9),
)
def test_lines_do_not_depend_on_where_a_block_ends(tmp_path_factory, lines, end, block):
    path = tmp_path_factory.getbasetemp() / "blocks.txt"
    path.write_bytes("".join(line + end for line in lines).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_BLOCK", block)
        assert list(text.read_lines(path, 10_000)) == lines


def test_a_pdb_whose_atoms_are_numbered_on_across_frames(tmp_path):
    frame = (DATA / "brine.pdb").read_text()
    (tmp_path / "a.pdb").write_text(frame + frame.replace("ATOM      ", "ATOM     1"))
    assert len(read_structure(tmp_path / "a.pdb").positions) == 7


def test_a_frame_that_does_not_fit_leaves_the_file_as_it_was(tmp_path):
    resource = pytest.importorskip("resource")
    system = oclnb.water(20)
    before = write_gro(path := tmp_path / "frames.gro", system).read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 100, limits[1]))
    try:
        with pytest.raises(oclnb.InputError, match="cannot be written: File too large"):
            write_gro(path, system, append=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert path.read_bytes() == before
