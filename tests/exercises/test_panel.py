from contextlib import closing

import pytest

import oclnb
from oclnb.exercises import Mistake, Workbook
from tests.support.browser import click, legibility_faults, replace_in, type_at_end
from tests.support.panels import live_widgets, press, visible_html
from tests.support.waiting import wait_until


@pytest.fixture
def book(rt, tmp_path):
    return Workbook(rt, tmp_path / "answers")


@pytest.fixture(params=["last-group", "round-trips"])
def panel(book, request):
    with closing(book.open(request.param)) as opened:
        yield opened


def test_button_shows_the_mistake_and_the_method_raises_it(panel):
    press(panel, panel.check_button)
    assert panel.error._repr_html_() in visible_html(panel)
    with pytest.raises(Mistake):
        panel.check()
    panel.editor.type(panel.exercise.solution)
    assert panel.stale
    press(panel, panel.check_button)
    assert (panel.error, panel.stale) == (None, False)
    assert "Solved." in visible_html(panel)
    exec(panel.to_python(), {})


def test_error_is_marked_at_its_line(panel):
    panel.edit(panel.text + ")\n")
    press(panel, panel.check_button)
    assert panel.editor.messages[0].line == len(panel.text.splitlines())


def test_typing_is_saved_for_the_next_session(book, panel):
    assert not book.folder.exists()
    panel.editor.type("half done")
    with closing(book.open(panel.exercise)) as later:
        assert later.editor.text == "half done"


def test_check_takes_up_what_another_editor_saved(book, panel):
    book.write(panel.exercise, panel.exercise.solution)
    panel.check()
    assert panel.editor.text == panel.exercise.solution


def test_no_answer_is_lost_to_a_clash_or_a_restart(book, panel):
    book.write(panel.exercise, "from another editor")
    panel.edit("typed")
    panel.restart_button.click()
    assert panel.editor.text == panel.exercise.starter
    assert {path.read_text() for path in book.folder.iterdir()} == {"from another editor", "typed"}


def test_solution_is_offered_only_after_the_nudges(panel):
    for nudge in panel.exercise.nudges:
        assert panel.solution_button.disabled
        assert panel.nudge() == nudge
    assert not panel.solution_button.disabled
    assert panel.show_solution() == panel.exercise.solution
    assert "One solution" in visible_html(panel)
    assert panel.text == panel.exercise.starter


def test_a_students_copy_offers_no_solution(book):
    (book.folder.parent / ".no-solutions").touch()
    with closing(book.open("last-group")) as panel:
        assert panel.nudge() != panel.nudge()
        with pytest.raises(oclnb.InputError, match="has no solutions"):
            panel.show_solution()
        assert panel.solution_button.layout.display == "none"


def test_saved_output_says_where_the_work_is_and_folds_the_starter_away(panel):
    on_show, _, folded = panel._repr_html_().partition("<details>")
    assert f"answers/{panel.exercise.file_name}" in on_show and "<pre" not in on_show
    assert oclnb.display.escape(panel.exercise.starter.splitlines()[-2]) in folded


@pytest.mark.parametrize("name", ["last-group", "round-trips"])
def test_closing_leaves_no_widget(book, name):
    before = live_widgets()
    book.open(name).close()
    assert live_widgets() == before


def test_typing_that_another_editor_saved_over_is_offered_and_both_are_kept(book, panel):
    panel.editor.type("typed")
    book.write(panel.exercise, "from another editor")
    with closing(book.open(panel.exercise)) as later:
        assert later.text == "from another editor"
        later.draft_offer.restore_button.click()
        assert (later.text, later.draft_offer.drafts) == ("typed", [])
    assert {path.read_text() for path in book.folder.iterdir()} == {"from another editor", "typed"}
    assert book.read(panel.exercise) == "typed"


def test_ordinary_work_over_several_sessions_offers_no_draft(book, panel, draft_folder):
    panel.editor.type("one")
    with closing(book.open(panel.exercise)) as later:
        later.editor.type("one two")
        assert not later.draft_offer.drafts and len(list(draft_folder.rglob("*.json"))) == 1
        later.restart()
        assert not later.draft_offer.drafts
    assert [path.read_text() for path in book.folder.iterdir()] == ["one two"]


def test_typing_that_cannot_be_saved_is_reported_and_kept_as_a_draft(book, panel):
    book.folder.write_text("not a folder")
    panel.editor.type("typed")
    assert "cannot hold answers" in visible_html(panel)
    with closing(book.open(panel.exercise)) as later:
        assert [draft.text for draft in later.draft_offer.drafts] == ["typed"]


def test_a_released_answers_folder_opens_whole_and_unchanged(book):
    book.folder.mkdir()
    files = {"last-group.cl": "// é\n", "last-group.old1.cl": "old", "round-trips.py": "pass\n"}
    for name, text in files.items():
        (book.folder / name).write_text(text, encoding="utf-8")
    for name in ("last-group", "round-trips"):
        with closing(book.open(name)) as panel:
            assert panel.text == files[panel.exercise.file_name]
    assert {path.name: path.read_text("utf-8") for path in book.folder.iterdir()} == files


@pytest.mark.slow
def test_a_workbook_and_its_panels_follow_a_context(rt, tmp_path):
    with closing(oclnb.ContextPanel(rt.device)) as context:
        book = Workbook(context, tmp_path)
        with closing(book.open(1)) as panel:
            first = context.runtime
            context.select(rt.device, diagnostics=not first.diagnostics)
            assert panel.rt is book.rt is context.runtime is not first
            assert oclnb.display.escape(rt.device.name) in visible_html(panel)


def test_student_types_and_presses_check_in_a_browser(lab):
    cell = "import oclnb\noclnb.exercises.Workbook(oclnb.Runtime(), 'typed').open({!r})"
    view = lab.open([cell.format("last-group"), cell.format("round-trips")], theme="dark")
    kernel, host = view.output(0), view.output(1)
    check = kernel.get_by_role("button", name="Check")
    click(check)
    kernel.get_by_text("beyond the last atom").wait_for()
    assert not legibility_faults(view.page)
    click(kernel.get_by_role("button", name="Step through it"))
    kernel.locator("[data-key=fault]").get_by_text("work-item 1").wait_for()
    replace_in(kernel.locator(".oclnb-editor").first, "moved[i] =", "if (i < n) moved[i] =")
    click(check)  # Straight from the editor: the edit must arrive first.
    kernel.get_by_text("Solved.").wait_for()

    type_at_end(host, "\nif True:\nmissing")
    answer = lab.folder / "typed/round-trips.py"
    wait_until(lambda: answer.exists() and answer.read_text().endswith("True:\n    missing"))
    view.page.keyboard.press("Shift+Enter")
    host.locator(".oclnb-pin-error").get_by_text("missing").wait_for()
    assert host.locator(".oclnb-keyword").last.inner_text() == "if"

    view.reload()
    view.output(0).locator(".cm-line", has_text="if (i < n) moved").wait_for()
    view.output(1).locator(".cm-line", has_text="missing").wait_for()

    view.restart_kernel()
    view.run(0)
    view.panels.nth(0).get_by_text("Solved.").wait_for()  # Nobody has pressed Check again.
