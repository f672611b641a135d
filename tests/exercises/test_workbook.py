import shutil
from contextlib import closing
from pathlib import Path

import pytest

import oclnb
from oclnb.exercises import Workbook
from tests.support.panels import visible_html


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


def test_missing_or_empty_folder_is_not_counted_as_a_failure(rt, tmp_path):
    book = Workbook(rt, tmp_path / "answers")
    assert "there is no folder 'answers'" in repr(book.progress())
    book.folder.mkdir()
    assert book.progress().headline == "No answers yet: the folder 'answers' holds none."


def test_extras_leave_the_texts_that_notebooks_have_saved_as_they_were(rt, tmp_path):
    book = Workbook(rt, tmp_path / "answers")
    book.write("zero-copy", book["zero-copy"].starter.replace("\nimport oclnb\n", ""))
    assert repr(book) == "<Workbook of 10 exercises in answers>"
    lines = repr(book.progress()).splitlines()
    assert (lines[0], lines[-1]) == ("0 of 10 solved", "10  reaction-field   not started")
    assert {each.status for each in book.progress()} == {"not started"}
    assert book[11].name == "coalesce"


def test_verdict_is_there_on_return_until_the_answer_changes(rt, tmp_path):
    book = Workbook(rt, tmp_path)
    book.write(1, book[1].solution)
    assert book.saved_progress().standings[0].status == "not checked"
    book.check(1)
    later = Workbook(rt, tmp_path)
    assert "1 of 10 solved" in later._repr_html_()
    with closing(later.open(1)) as panel:
        assert "Solved." in visible_html(panel)
    book.write(1, book[1].solution.replace("0.5f", "1"))
    assert later.saved_progress().standings[0].remark == "Edited since the last check."


def test_a_starter_that_has_been_checked_is_begun(rt, tmp_path):
    book = Workbook(rt, tmp_path / "answers", ["last-group", "any-define"])
    with pytest.raises(oclnb.CheckError):
        book.check("last-group")
    for progress in (book.saved_progress(), book.progress()):
        assert [each.status for each in progress] == ["not yet", "not started"]
    with closing(book.open(1)) as panel:
        assert "At the last check: With n" in visible_html(panel)


def test_saved_progress_of_version_1_opens(rt, tmp_path):
    book = Workbook(rt, tmp_path)
    book.write(1, "sample\n")
    shutil.copy(Path(__file__).parent / "progress-v1.json", tmp_path / ".progress.json")
    assert book.saved_progress().solved == ["kinetic-energy"]


@pytest.mark.parametrize(
    ("text", "replaced"), [("{", True), ('{"format": "oclnb-progress", "version": 2}', False)]
)
def test_damaged_progress_is_replaced_and_a_later_version_is_kept(rt, tmp_path, text, replaced):
    book = Workbook(rt, tmp_path)
    book.write(1, book[1].solution)
    (tmp_path / ".progress.json").write_text(text)
    book.check(1)
    assert bool(book.saved_progress().solved) == replaced
    assert ((tmp_path / ".progress.json").read_text() != text) == replaced
