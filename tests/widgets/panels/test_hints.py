import itertools
import threading
import time

import pytest

import oclnb
from oclnb.hints.diagnosis import Diagnosis
from oclnb.hints.log import MAX_HINTS
from tests.support.browser import click
from tests.support.hints import READ_COPIES, copy_and_share, message, send
from tests.support.needs import need_dry_run
from tests.support.panels import press, visible_html
from tests.support.waiting import wait_until


@pytest.fixture
def panel(rt):
    panel = oclnb.HintPanel(rt)
    yield panel
    panel.close()


def until_shown(panel, text):
    wait_until(lambda: text in panel.table.value)


def flood(rt, each):
    def work(thread):
        for number in range(each):
            send(rt, message(READ_COPIES, pointer=thread << 32 | number), 2)

    threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
    for thread in threads:
        thread.start()
    return threads


def test_an_empty_panel_says_why_and_never_no_copies(panel):
    assert "does not mean that nothing is copied" in panel.table.value
    assert panel.rt.silence_reason.replace("'", "&#x27;") in panel._origin.value
    assert "begin their cell with %%hints" in panel._origin.value


def test_a_script_that_fails_shows_its_error(panel):
    reason = "job.py:7: KeyError: <forces>"
    found = Diagnosis(panel.rt.trace.recording(), {}, "failed", reason)
    panel.set_runtime(found)
    for shown in (visible_html(panel), found._repr_html_()):
        assert shown.count("job.py:7: KeyError: &lt;forces&gt;") == 1


def test_it_follows_the_runtime_unasked_and_groups_repeats(panel):
    copy_and_share(panel.rt, reads=200)
    until_shown(panel, " ms, 200 times")
    panel.rt.hints.clear()
    until_shown(panel, "No hints yet")


@pytest.mark.slow
def test_100_000_hints_from_four_threads(panel):
    updates = []
    panel.table.observe(lambda change: updates.append(time.monotonic()), "value")
    for thread in flood(panel.rt, 25_000):
        thread.join()
    until_shown(panel, "100,000 times")
    assert panel.rt.hints.counts() == {READ_COPIES: 100_000}
    assert len(panel.rt.hints) == len(panel.rt.trace.recording().operations) == MAX_HINTS
    assert len(updates) > 1
    assert min(later - earlier for earlier, later in itertools.pairwise(updates)) >= 0.1


def test_hints_during_a_clear_are_all_counted_and_none_is_printed(panel, capfd):
    threads, cleared = flood(panel.rt, 3000), 0
    while any(thread.is_alive() for thread in threads):
        cleared += panel.clear()
    assert cleared and cleared + panel.rt.hints.total == 12_000
    assert capfd.readouterr() == ("", "")


def test_filters_narrow_the_table_and_say_what_they_hide(panel):
    copy_and_share(panel.rt, "forces")
    copy_and_share(panel.rt, "charges")
    assert [group.hint.subject for group in panel.filter("bad", "CHARGES read")] == ["charges"]
    assert "3 of 12 hints" in panel.table.value and "forces" not in panel.table.value
    panel.search_box.value = "nothing like it"
    assert "0 of 12 hints pass" in panel.table.value
    with pytest.raises(oclnb.InputError, match="zero-copy"):
        panel.filter("ugly")


def test_a_second_opinion_is_one_click_and_goes_stale(panel):
    need_dry_run()
    press(panel, panel.opinion_button)
    assert "nothing to replay" in str(panel.error)
    copy_and_share(panel.rt)
    panel.model_choice.value = "dg1"
    press(panel, panel.opinion_button)
    panel.refresh()
    assert "discrete" in panel.opinion.model and not panel.stale and panel.error is None
    copy_and_share(panel.rt)
    panel.refresh()
    assert panel.stale
    panel.clear_button.click()
    assert (panel.opinion, panel.stale, len(panel.rt.trace)) == (None, False, 0)


def test_saving_never_overwrites_and_a_recording_shows_as_one(panel, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy_and_share(panel.rt)
    for button in (panel.save_button, panel.save_button, panel.trace_button):
        button.click()
    assert len(list(tmp_path.iterdir())) == 3
    rt = panel.rt
    panel.set_runtime(oclnb.Recording.load("hints-2.json"))
    assert not rt.hints.watchers
    assert "Recording from" in panel._origin.value and "3 times" in panel.table.value
    with pytest.raises(oclnb.UnsupportedError, match="a recording cannot"):
        panel.clear()


def test_redraws_create_no_widgets(panel, monkeypatch):
    made = []
    monkeypatch.setattr("ipywidgets.Widget._widget_construction_callback", made.append)
    copy_and_share(panel.rt)
    pictures = set()
    for plot in ("transfers", "timeline", "none"):
        panel.show_plot(plot)
        pictures.add(bytes(panel.figure.value))
    assert len(pictures) == 3 and not made


def test_in_a_browser_it_follows_the_checkbox_and_advice_stays_open_as_hints_arrive(lab):
    from playwright.sync_api import expect

    need_dry_run()
    context = "import oclnb\ncontext = oclnb.ContextPanel('intel-dry-run')\ncontext"
    work = (
        "import os, time\nforces = context.runtime.buffer('forces', 4000)\n"
        "while not os.path.exists('hint-was-seen'):\n    forces.read('f4'); time.sleep(0.02)"
    )
    notebook = lab.open([context, "oclnb.HintPanel(context.runtime)", work], run=False)
    notebook.run(0)
    notebook.run(1)
    hints = notebook.output(1)
    click(notebook.output(0).get_by_label("Intel diagnostics"))
    expect(hints).to_contain_text("from Intel's driver")
    notebook.run(2, wait=False)
    row = hints.locator(".oclnb-hint", has_text="reading forces copied 4 kB")
    click(row.locator("summary"))
    expect(row.locator("summary")).not_to_have_text(row.locator("summary").inner_text())
    expect(row.get_by_text("Try:")).to_be_visible()
    (lab.folder / "hint-was-seen").touch()
    notebook.run(2)
    assert notebook.output(2).inner_text() == ""
    click(hints.get_by_role("button", name="Clear", exact=True))
    expect(hints).to_contain_text("No hints yet")
