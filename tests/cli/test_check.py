import nbformat
import pytest

import oclnb
from oclnb.cli import main, notebooks
from oclnb.testing import NBVAL_CONFIG
from tests.support.notebooks import check, saved
from tests.support.processes import ROOT

CELL = """\
import oclnb
print(oclnb.Runtime(), f"at {id(oclnb):#x} took {id(oclnb) % 997 / 7} ms")
print(f"LJ {oclnb.reference(oclnb.argon(300)).lj:.1f} kJ/mol")
"""


@pytest.mark.slow
def test_another_machine_passes_and_a_one_percent_error_fails(tmp_path):
    """The notebooks also name a kernel that does not exist here."""
    lj = oclnb.reference(oclnb.argon(300)).lj
    machine = "<Runtime on Intel(R) Arc(TM) A770, diagnostics on> at 0x7f01ab20 took 1.5 ms"
    folder = tmp_path / "my course"
    (folder / ".ipynb_checkpoints").mkdir(parents=True)
    (folder / ".ipynb_checkpoints/old.ipynb").write_text("not even JSON")
    saved(folder / "a.ipynb", CELL, f"{machine}\nLJ {lj:.1f} kJ/mol\n")
    saved(folder / "b.ipynb", CELL, f"{machine}\nLJ {1.01 * lj:.1f} kJ/mol\n")

    status, output = check(folder)

    assert status == 1
    assert "1 failed, 1 passed" in output
    assert "b.ipynb::Cell 0" in output
    assert "Cell outputs differ" in output


@pytest.mark.slow
def test_course_is_run_in_a_copy(tmp_path, monkeypatch, capfd):
    course = tmp_path / "notebooks"
    course.mkdir()
    lesson = saved(course / "a.ipynb", "print(open('answer', 'w').write('42'))", "2\n")
    monkeypatch.setattr(notebooks, "PACKAGE", tmp_path)
    assert main(["check"]) == 0
    assert "1 passed" in capfd.readouterr().out
    assert list(course.iterdir()) == [lesson]


def test_config_is_the_file_that_make_test_uses(capsys):
    assert main(["check", "--config"]) == 0
    assert capsys.readouterr().out == f"{NBVAL_CONFIG}\n"
    assert NBVAL_CONFIG.relative_to(ROOT).as_posix() in (ROOT / "Makefile").read_text()


def notebook_of(*cells):
    return nbformat.writes(nbformat.v4.new_notebook(cells=list(cells)))


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        (
            "a.ipynb",
            notebook_of(nbformat.v4.new_code_cell("print(1)")),
            "1 of its 1 code cells not",
        ),
        ("a.ipynb", notebook_of(nbformat.v4.new_markdown_cell("Hello")), "has no code"),
        ("a.ipynb", "", "not a readable notebook"),
        ("a.ipynb", "[]", "not a readable notebook"),
        ("a.ipynb", "{}", "not a readable notebook"),
        ("a.ipynb", '{"nbformat": 4, "nbformat_minor": 5}', "not a readable notebook"),
        ("a.py", "", "is not a notebook"),
        ("a.ipynb", None, "does not exist"),
        ("", None, "holds no notebook"),
    ],
)
def test_refuses_what_nbval_would_pass_unseen(tmp_path, capsys, name, content, complaint):
    if content is not None:
        (tmp_path / name).write_text(content)
    assert main(["check", str(tmp_path / name)]) == 1
    assert complaint in capsys.readouterr().err


def test_unknown_device_is_refused_before_any_notebook_runs(capsys):
    assert main(["check", "--device", "no such device"]) == 1
    assert "no such device" in capsys.readouterr().err
