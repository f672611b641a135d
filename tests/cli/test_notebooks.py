import nbformat
import pytest

from oclnb import exercises
from oclnb.cli import main, notebooks
from tests.support.notebooks import COURSE, FOLDER, code_cells, read


@pytest.fixture
def course(tmp_path, monkeypatch):
    package = tmp_path / "oclnb"
    private = ".ipynb_checkpoints/old.ipynb", "answers/barrier.cl"
    for name in ("1_start/a.ipynb", "exercises/barrier.cl", *private):
        file = package / "notebooks" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("original")
    monkeypatch.setattr(notebooks, "PACKAGE", package)
    return tmp_path / "mon cours é"


def files_in(folder):
    return {f.relative_to(folder).as_posix(): f.read_text() for f in folder.rglob("*.*")}


def test_copies_what_is_missing_and_keeps_edits(course, capsys):
    assert main(["notebooks", str(course)]) == 0
    assert files_in(course) == {"1_start/a.ipynb": "original", "exercises/barrier.cl": "original"}

    (course / "1_start/a.ipynb").write_text("my answers")
    (course / "exercises/barrier.cl").unlink()
    capsys.readouterr()
    assert main(["notebooks", str(course)]) == 0
    assert files_in(course) == {"1_start/a.ipynb": "my answers", "exercises/barrier.cl": "original"}
    report = capsys.readouterr().out
    assert "Copied 1 file " in report
    assert report.endswith("a.ipynb\n")


def test_target_that_is_a_file_is_left_alone(course, capsys):
    course.write_text("mine")
    assert main(["notebooks", str(course)]) == 1
    assert "is a file, not a folder" in capsys.readouterr().err
    assert course.read_text() == "mine"


def test_an_earlier_releases_copy_is_kept_and_its_owner_is_shown_the_way(course, capsys):
    old = {"01_tour.ipynb": "my notes", "answers/barrier.cl": "my answer"}
    (course / "answers").mkdir(parents=True)
    for name, text in old.items():
        (course / name).write_text(text)
    assert main(["notebooks", str(course)]) == 0
    assert files_in(course).items() > old.items()
    assert "The lessons are now in 1_start: begin with 1_start/" in capsys.readouterr().out


def test_the_students_copy_shows_no_output_and_offers_no_solution(rt, tmp_path):
    assert main(["notebooks", str(tmp_path), "--students"]) == 0
    for path in COURSE:
        copy = read(tmp_path / path.relative_to(FOLDER))
        nbformat.validate(copy)
        assert {(cell.execution_count, len(cell.outputs)) for cell in code_cells(copy)} == {
            (None, 0)
        }
        assert [cell.source for cell in copy.cells if ".solution" in cell.source] == []
    assert not exercises.Workbook(rt, tmp_path / "1_start/../answers").offers_solutions


def test_a_students_copy_stays_one_when_a_lesson_is_fetched_again(course):
    question, answer = map(nbformat.v4.new_code_cell, ["question", "answer"])
    answer.metadata.tags = ["solution"]
    lesson = nbformat.v4.new_notebook(cells=[question, answer])
    nbformat.write(lesson, notebooks.course_folder() / "1_start/a.ipynb")
    assert main(["notebooks", str(course), "--students"]) == 0
    (course / "1_start/a.ipynb").unlink()
    assert main(["notebooks", str(course)]) == 0
    assert [cell.source for cell in read(course / "1_start/a.ipynb").cells] == ["question"]


def test_a_full_copy_is_not_passed_off_as_the_students(tmp_path, capsys):
    assert main(["notebooks", str(tmp_path)]) == 0
    assert main(["notebooks", str(tmp_path), "--students"]) == 1
    assert "name a new folder" in capsys.readouterr().err
