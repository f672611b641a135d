from contextlib import closing

import pytest

from oclnb.exercises import Mistake, Workbook
from tests.support.browser import legibility_faults
from tests.support.panels import live_widgets, visible_html


@pytest.fixture
def book(rt, tmp_path):
    return Workbook(rt, tmp_path / "answers")


@pytest.fixture(params=["last-group", "round-trips"])
def panel(book, request):
    with closing(book.open(request.param)) as opened:
        yield opened


def test_button_shows_the_mistake_and_the_method_raises_it(panel):
    panel.check_button.click()
    assert panel.error._repr_html_() in visible_html(panel)
    with pytest.raises(Mistake):
        panel.check()
    panel.editor.textarea.value = panel.exercise.solution
    assert panel.stale
    panel.check_button.click()
    assert (panel.error, panel.stale) == (None, False)
    assert "Solved." in visible_html(panel)
    exec(panel.to_python(), {})


def test_error_is_marked_at_its_line(panel):
    panel.edit(panel.text + ")\n")
    panel.check_button.click()
    assert f'oclnb-error"><i>{len(panel.text.splitlines())}</i>' in visible_html(panel)


def test_typing_is_saved_for_the_next_session(book, panel):
    assert not book.folder.exists()
    panel.editor.textarea.value = "half done"
    with closing(book.open(panel.exercise)) as later:
        assert later.editor.textarea.value == "half done"


def test_check_takes_up_what_another_editor_saved(book, panel):
    book.write(panel.exercise, panel.exercise.solution)
    panel.check()
    assert panel.editor.textarea.value == panel.exercise.solution


def test_no_answer_is_lost_to_a_clash_or_a_restart(book, panel):
    book.write(panel.exercise, "from another editor")
    panel.edit("typed")
    panel.restart_button.click()
    assert panel.editor.textarea.value == panel.exercise.starter
    assert {path.read_text() for path in book.folder.iterdir()} == {"from another editor", "typed"}


def test_solution_is_offered_only_after_the_nudges(panel):
    for nudge in panel.exercise.nudges:
        assert panel.solution_button.layout.display == "none"
        assert panel.nudge() == nudge
    assert panel.solution_button.layout.display is None
    assert panel.show_solution() == panel.exercise.solution
    assert "One solution" in visible_html(panel)
    assert panel.text == panel.exercise.starter


@pytest.mark.parametrize("name", ["last-group", "round-trips"])
def test_closing_leaves_no_widget(book, name):
    before = live_widgets()
    book.open(name).close()
    assert live_widgets() == before


def test_student_types_and_presses_check_in_a_browser(lab):
    cell = "import oclnb\noclnb.exercises.Workbook(oclnb.Runtime(), 'typed').open('last-group')"
    page = lab.open([cell], theme="dark").page
    panel = page.locator(".oclnb-panel")
    check = panel.get_by_role("button", name="Check")
    check.click()
    panel.get_by_text("beyond the last atom").wait_for()
    assert not legibility_faults(page)
    editor = panel.locator("textarea")
    editor.fill(editor.input_value().replace("moved[i] =", "if (i < n) moved[i] ="))
    check.click()  # Straight from the editor: the edit must arrive first.
    panel.get_by_text("Solved.").wait_for()
