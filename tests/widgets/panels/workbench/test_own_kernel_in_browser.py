"""From a slow kernel to a mended one by hand: for a .cl file, and for a program's capture."""

import re

import pytest

import oclnb
from tests.support.browser import click, layout_faults, overlapping_texts

expect = pytest.importorskip("playwright.sync_api").expect

KERNEL = """__kernel void turn(__global const float *a, __global float *b)
{
    __local float tile[32][32];
    const int x = get_local_id(0), y = get_local_id(1);
    const int left = get_group_id(0) * 32, top = get_group_id(1) * 32;
    tile[y][x] = a[(top + y) * 128 + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    b[(left + y) * 128 + top + x] = tile[x][y];
}
"""
PROGRAM = """
import numpy as np, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue, a = cl.CommandQueue(context), np.arange(128 * 128, dtype=np.float32)
given = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=a)
turned = cl.Buffer(context, cl.mem_flags.READ_WRITE, a.nbytes)
cl.Program(context, open("turn.cl").read()).build().turn(queue, (128, 128), (32, 32), given, turned)
cl.enqueue_copy(queue, a, turned)
"""
FROM_A_FILE = """import oclnb, numpy as np
a, b = np.arange(128 * 128, dtype=np.float32), oclnb.Output(128 * 128)
oclnb.Workbench("cpu", workload=oclnb.KernelWorkload("turn.cl", args=[a, b], global_size=(128, 128), local_size=(32, 32)))"""  # noqa: E501
FROM_A_PROGRAM = """import oclnb, sys
oclnb.HintPanel(oclnb.diagnose_program([sys.executable, "turn.py"], device="cpu"))"""


@pytest.fixture(scope="module", params=["lab_server", "voila_server"])
def notebook(request):
    site = request.getfixturevalue(request.param)
    (site.folder / "turn.cl").write_text(KERNEL)
    (site.folder / "turn.py").write_text(PROGRAM)
    yield site.open([FROM_A_FILE, FROM_A_PROGRAM], size=(1280, 720))
    site.close_notebooks()


def tab(bench, name):
    click(bench.locator(".oclnb-right > .oclnb-tools").get_by_role("button", name=name))


def mend_the_conflict(bench):
    """All that is read here must be in sight without scrolling."""
    keyboard, answers = bench.page.keyboard, bench.locator(".oclnb-answers")
    bench.evaluate("card => card.scrollIntoView({block: 'center'})")
    tab(bench, "Profile")
    expect(answers.get_by_text("takes 32 turns where 1 would do").first).to_be_in_viewport()
    expect(bench.locator(".oclnb-cost:visible", has_text="%").first).to_be_in_viewport()
    expect(bench.locator(".cm-editor:visible")).to_have_count(1)
    assert overlapping_texts(bench) == []

    click(bench.locator(".cm-line:visible", has_text="__local float tile"))
    for key in ("End", "ArrowLeft", "ArrowLeft"):
        keyboard.press(key)
    keyboard.type(" + 1", delay=120)
    keyboard.press("Shift+Enter")
    expect(answers.get_by_text("Mended: line 8")).to_be_in_viewport()
    expect(bench.locator(".cm-line:visible", has_text="tile[32][32 + 1];")).to_be_in_viewport()


def test_a_file_and_two_arrays_lead_to_a_mended_kernel(notebook):
    bench = notebook.panels.first
    result = bench.locator(".oclnb-result")
    click(result.get_by_role("button", name="Run", exact=True))
    expect(result).to_contain_text("ran, unchecked")
    mend_the_conflict(bench)
    tab(bench, "Result")
    click(result.get_by_role("button", name="Run", exact=True))
    expect(result.get_by_text("Since the last run (source changed)")).to_be_in_viewport()
    expect(result).to_contain_text("same as unedited")
    assert layout_faults(bench) == []
    tab(bench, "Assembly")
    expect(bench.locator(".oclnb-answers")).to_contain_text(re.compile(r"\d+ instructions"))
    assert overlapping_texts(bench) == []
    tab(bench, "Debug")
    expect(bench.get_by_role("button", name="Forward")).to_be_enabled()
    assert overlapping_texts(bench) == []


def test_a_programs_hints_lead_there_by_clicks(notebook):
    hints = notebook.page.locator(".oclnb-hints:has(.oclnb-times .widget-button)")
    click(hints.get_by_title("first launch of turn"))
    click(hints.get_by_role("button", name="Open", exact=True))
    bench = hints.locator(".oclnb-workbench")
    mend_the_conflict(bench)
    tab(bench, "Program")
    click(bench.get_by_role("button", name="Run with the edit"))
    expect(bench).to_contain_text("+    __local float tile[32][32 + 1];", timeout=90_000)
    expect(bench.get_by_role("button", name="Save the patch")).to_be_enabled()
    expect(bench).to_contain_text("Output, the same in both runs")
    assert layout_faults(bench) == []
    click(bench.locator(".cm-line:visible").first)
    bench.page.keyboard.press("Control+s")
    with bench.page.expect_download() as download:
        click(bench.get_by_role("link", name="Download turn-edited.oclnb"))
    assert "[32 + 1]" in oclnb.KernelWorkload.load(download.value.path()).request.source
    click(hints.get_by_role("button", name="Back to the hints"))
    expect(hints.get_by_title("first launch of turn")).to_be_visible()
    click(hints.get_by_role("button", name="Open", exact=True))
    expect(bench).to_contain_text("tile[32][32 + 1];")
