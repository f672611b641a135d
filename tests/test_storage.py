import os
import stat

import pytest

import oclnb
from oclnb.storage import write_atomically

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and named pipes")


@posix
def test_a_link_is_followed_and_a_private_file_stays_private(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    file.touch(0o600)
    link.symlink_to(file)
    write_atomically(link, b"new")
    assert link.is_symlink() and file.read_bytes() == b"new"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


@posix
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(pipe, b"forces")
        assert reader.read() == b"forces" and pipe.is_fifo()


@pytest.mark.parametrize("name", [".", "missing/file", "x" * 300], ids=["folder", "lost", "long"])
def test_a_failure_names_the_file_and_leaves_nothing(tmp_path, name):
    with pytest.raises(oclnb.InputError, match="cannot be written"):
        write_atomically(tmp_path / name, b"")
    assert not list(tmp_path.iterdir())
