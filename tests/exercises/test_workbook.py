import pytest

import oclnb
from oclnb.exercises import Workbook


def test_progress_tells_solved_from_wrong_unreadable_and_untouched(rt, tmp_path):
    book = Workbook(rt, tmp_path / "Zoë's answers")
    assert book.progress().solved == []
    assert not book.folder.exists()
    book.write(1, book[1].solution)
    book.write("last-group", book[2].solution.replace("i < n", "i <= n"))
    book.path(3).write_bytes(b"\x89PNG\0\0")
    progress = book.progress()
    first, second, third, *rest = progress
    assert progress.solved == ["kinetic-energy"] == [first.exercise.name]
    assert "the last atom is number" in second.remark
    assert "not a text file" in third.remark
    assert {each.status for each in rest} == {"not started"}
    with pytest.raises(oclnb.CheckError, match="1 of 10 solved"):
        progress.check()
    Workbook(rt, book.folder, ["kinetic-energy"]).progress().check()


def test_setting_aside_overwrites_no_earlier_answer(rt, tmp_path):
    book = Workbook(rt, tmp_path)
    kept = []
    for text in "ab":
        book.write(1, text)
        kept.append(book.set_aside(1))
    assert [path.read_text() for path in kept] == ["a", "b"]
    assert (book.read(1), book.set_aside(1)) == (book[1].starter, None)


def test_folder_that_is_a_file_is_named(rt, tmp_path):
    (tmp_path / "answers").write_text("mine")
    with pytest.raises(oclnb.InputError, match="cannot hold answers"):
        Workbook(rt, tmp_path / "answers").write(1, "text")
