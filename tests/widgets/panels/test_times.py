from contextlib import closing

import pytest

import oclnb
from oclnb.workloads import StoppedError
from tests.support.browser import click, legibility_faults
from tests.support.waiting import wait_until


def test_a_recording_has_the_table_but_no_program_to_capture_from(subject):
    found = oclnb.diagnose_program(subject, device="cpu")
    panel = oclnb.HintPanel(found)
    assert list(panel.time_table.buttons) == ["scale"]
    panel.set_runtime(found.recording)
    assert len(panel.time_table.children) == 4 and not panel.time_table.buttons
    with pytest.raises(oclnb.UnsupportedError, match="oclnb capture"):
        panel.capture("scale")
    panel.close()


def test_a_double_click_captures_once_and_stop_ends_the_program(subject, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = f"echo run >> runs; test -e hang && exec sleep 600; exec {subject}"
    with closing(
        oclnb.HintPanel(oclnb.diagnose_program(["sh", "-c", script], device="cpu"))
    ) as panel:
        (tmp_path / "hang").touch()
        (tmp_path / "runs").write_text("")
        for _ in range(2):
            panel.time_table.buttons["scale"].click()
        wait_until(lambda: (tmp_path / "runs").read_text())
        panel.stop_button.click()
        with pytest.raises(StoppedError):
            panel.wait()
        assert (tmp_path / "runs").read_text() == "run\n" and not list(tmp_path.glob("*.oclnb"))


def test_a_click_saves_a_launch_and_a_refusal_is_shown(subject, tmp_path, lab):
    command = [str(subject), "variety"]
    cell = f"""import oclnb, os
os.chdir({str(tmp_path)!r})
oclnb.HintPanel(oclnb.diagnose_program({command!r}, device="cpu"))"""
    notebook = lab.open([cell])
    page = notebook.page
    page.get_by_title("first launch of paint").wait_for()
    hidden = (tmp_path / "headers").rename(tmp_path / "hidden")
    click(page.get_by_title("first launch of paint"))
    page.get_by_text("launched no kernel").wait_for()
    hidden.rename(tmp_path / "headers")
    click(page.get_by_title("first launch of fixed"))
    page.get_by_text("Download fixed.oclnb").wait_for()
    assert oclnb.KernelWorkload.load(tmp_path / "fixed.oclnb").local_size == (2,)
    assert not legibility_faults(page)
    overflow = page.locator(".oclnb-times").evaluate("table => getComputedStyle(table).overflowY")
    assert overflow == "auto", "a long table would print over the hints"


def test_a_modelled_share_takes_the_room_of_the_times(subject, tmp_path, lab):
    cell = f"""import oclnb, os
os.chdir({str(tmp_path)!r})
oclnb.HintPanel(oclnb.diagnose_program({str(subject)!r}, device="virtual-nvidia"))"""
    table = lab.open([cell]).page.locator(".oclnb-times")
    share = table.get_by_text("100.0% (modelled)")
    assert share.evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    assert "Device time" not in table.inner_text()
