import pytest

from oclnb.cli import main, notebooks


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
