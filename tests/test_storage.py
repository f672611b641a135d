import io
import os
import stat

import pytest

import oclnb
from oclnb.storage import append_atomically, open_text, write_atomically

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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("word", ["plain", "Å", "ÅÅ", "µm²", "°", "\xa0", "it’s 3–4…", "+AB-"])
@pytest.mark.parametrize(
    "layout", ["; {}\n", "rvdw = 1 ; {}\r\n", "    1SOL  {:>5}    1   0.230   0.628   0.113\n"]
)
def test_short_and_fixed_column_text_is_not_misread(layout, word, encoding):
    text = layout.format(word)
    assert open_text(io.BytesIO(text.encode(encoding))).read() == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_far_into_a_file_decides_its_encoding(encoding):
    text = "1 2 3\n" * 500_000 + "; Å\n"
    assert open_text(io.BytesIO(text.encode(encoding))).read()[-4:] == "; Å\n"


def test_a_read_only_file_stays_even_for_root(tmp_path):
    (file := tmp_path / "frames").write_text("keep")
    file.chmod(0o444)
    for write in (write_atomically, append_atomically):
        with pytest.raises(oclnb.InputError, match="it is read-only"):
            write(file, b"new")
    assert file.read_text() == "keep"


def test_a_failure_between_pieces_leaves_the_old_file(tmp_path):
    def pieces():
        yield b"half"
        raise KeyboardInterrupt

    (file := tmp_path / "file").write_text("keep")
    with pytest.raises(KeyboardInterrupt):
        write_atomically(file, pieces())
    assert [each.read_text() for each in tmp_path.iterdir()] == ["keep"]
