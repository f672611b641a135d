"""A wrong answer leads to the debugger, on a small input and at the work-item at fault."""

import re
from contextlib import closing

import numpy as np
import pytest

import oclnb
from oclnb import exercises
from oclnb.exercises import Mistake, Workbook
from tests.support.mutations import mistake_in
from tests.support.panels import live_widgets, press, visible_html

pytestmark = pytest.mark.slow

# A change to the solution (None for the starter), the fault, the launch's size, and the culprit.
WRONG = [
    ("kinetic-energy", None, "wrong", 1, 0),
    ("kinetic-energy", ("0.5f", "0.6f"), "wrong", 1, 0),
    ("kinetic-energy", ("get_global_id", "get_local_id"), "wrong", 4, 2),
    ("last-group", ("i < n", "i <= n"), "stray", 1, 1),
    ("last-group", ("i < n", "i < n && i != 64"), "wrong", 65, 64),
    ("any-define", None, "wrong", 2, 1),
    ("missing-barrier", None, "race", 128, None),
    ("minimum-image", None, "wrong", 1, 0),
    ("lennard-jones", ("force +=", "force -="), "wrong", 2, 0),
    ("lennard-jones", ("j == i || ", ""), "nan", 2, 0),
    ("reaction-field", None, "wrong", 2, 0),
    ("coalesce", ("share *", ""), "wrong", (32, 32), 0),
    ("bank-conflict", ("tile[x][y]", "tile[y][x]"), "wrong", (32, 8), 1),
]


def changed(rt, name, change):
    starter = exercises.get(name).starter
    return mistake_in(rt, name, lambda text: text.replace(*change) if change else starter)


@pytest.mark.parametrize(("name", "change", "kind", "size", "who"), WRONG)
def test_the_debugger_opens_at_the_fault(rt, name, change, kind, size, who):
    with closing(changed(rt, name, change).step_through()) as panel:
        step = panel.step
        assert (step.fault.kind, panel.inputs().setup.workload.global_size) == (kind, size)
        assert who in (None, step.culprit.global_id[0])
        assert panel.error is None and oclnb.display.prose(step.fault.text) in visible_html(panel)


def test_forces_are_stepped_through_on_the_atoms_that_the_verdict_names(rt):
    mistake = changed(rt, "lost-exclusion", None)
    with closing(mistake.step_through()) as panel:
        expected = panel.inputs().setup.workload.expected
        assert expected[:, :3] == pytest.approx(mistake.smallest.expected["forces"])
        assert panel.step.fault.kind == "wrong"


def test_a_right_result_with_bad_counts_opens_at_its_first_line(rt):
    with closing(changed(rt, "divergence", None).step_through()) as panel:
        assert (panel.step.number, panel.step.fault) == (0, None)
        assert "finds no wrong number" in visible_html(panel)


@pytest.mark.parametrize(
    ("name", "change", "formula"),
    [
        ("kinetic-energy", ("0.5f", "0.6f"), lambda x, y, z, m: [m * (x * x + y * y + z * z) / 2]),
        (
            "minimum-image",
            ("return d -", "return 0.1f + d -"),
            lambda *v: [(v[0] - v[3] + v[6] / 2) % v[6] - v[6] / 2],
        ),
        ("bank-conflict", ("= tile[x][y]", "= 2 * tile[x][y]"), lambda value, n: [value]),
    ],
)
def test_the_input_on_show_gives_the_number_that_is_asked_for(rt, name, change, formula):
    verdict, _, given = changed(rt, name, change).advice.partition("It comes from")
    numbers = map(float, re.findall(r"-?\d[\d.]*(?:e-\d+)?", re.sub("`[^`]*`|\\. Work", "", given)))
    wanted = float(re.search(r", not (\S+)", verdict)[1])
    assert np.allclose(formula(*numbers), wanted, atol=1e-3)


def test_a_slip_that_builds_is_named_with_the_verdict(rt):
    mistake = changed(rt, "last-group", ("if (i < n)", "if (i < n);"))
    assert mistake.cause == "spare work-items" and "always runs" in mistake.advice
    assert mistake.messages[0].line == 7


def test_the_button_comes_with_a_wrong_answer_also_in_the_next_session(rt, tmp_path):
    book, before = Workbook(rt, tmp_path), live_widgets()
    book.write(2, book[2].solution.replace("i < n", "i <= n"))
    with closing(book.step_through(2)) as debugger:
        assert debugger.step.fault.kind == "stray"
    with closing(book.open(2)) as panel:
        press(panel, panel.step_button)
        assert panel.debug_panel.step.culprit.item == 1
        panel.edit(book[2].solution)
        assert panel.step_through() is None and "Solved." in visible_html(panel)
    assert live_widgets() == before
    with pytest.raises(oclnb.InputError, match="is right"):
        book.step_through(2)


@pytest.mark.parametrize(("name", "answer"), [("last-group", "oops\n"), ("round-trips", "pass\n")])
def test_there_is_nothing_to_step_through_without_a_kernel(rt, name, answer):
    with pytest.raises(Mistake) as caught:
        exercises.get(name).check(rt, answer)
    with pytest.raises(oclnb.InputError, match="no kernel to step through"):
        caught.value.step_through()
