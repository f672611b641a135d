import pytest

import oclnb
from tests.support.browser import click, legibility_faults


def test_a_recording_has_the_table_but_no_program_to_capture_from(subject):
    found = oclnb.diagnose_program(subject, device="cpu")
    panel = oclnb.HintPanel(found)
    assert list(panel.time_table.buttons) == ["scale"]
    panel.set_runtime(found.recording)
    assert len(panel.time_table.children) == 4 and not panel.time_table.buttons
    with pytest.raises(oclnb.UnsupportedError, match="oclnb capture"):
        panel.capture("scale")
    panel.close()


def test_a_click_saves_a_launch_and_a_refusal_is_shown(subject, tmp_path, lab):
    command = [str(subject), "variety"]
    cell = f"""import oclnb, os
os.chdir({str(tmp_path)!r})
oclnb.HintPanel(oclnb.diagnose_program({command!r}, device="cpu"))"""
    notebook = lab.open([cell])
    page = notebook.page
    click(page.get_by_title("first launch of paint"))
    page.get_by_text("`picture` is an image").wait_for()
    click(page.get_by_title("first launch of fixed"))
    page.get_by_text("Download fixed.oclnb").wait_for()
    assert oclnb.KernelWorkload.load(tmp_path / "fixed.oclnb").local_size == (2,)
    assert not legibility_faults(page)
