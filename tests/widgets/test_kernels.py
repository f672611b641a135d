"""Panels in a real IPython kernel. CI runs this under ipykernel 6 and 7."""

import json
import sys

import pytest
from jupyter_client.manager import start_new_kernel

from tests.support.panels import PANELS, SET_UP
from tests.support.processes import environment

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
TRANSFERS_ON_THREADS = """
import threading
from tests.support.waiting import wait_until

def transfer(panel, name):
    panel.rt.buffer(name, 4096).read("uint8")
    wait_until(lambda: name in visible_html(panel))
    with panel._drawing:  # A widget stores its new value before it sends it.
        pass

threads = [
    threading.Thread(target=transfer, args=pair) for pair in [(one, "apples"), (two, "pears")]
]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a cell, and returns all that the kernel published meanwhile."""
    home = tmp_path_factory.mktemp("kernel")
    (home / "kernels/here").mkdir(parents=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": command, "display_name": "here", "language": "python"}
    (home / "kernels/here/kernel.json").write_text(json.dumps(spec))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_PATH", str(home))
        variables = environment(IPYTHONDIR=home)
        manager, client = start_new_kernel(kernel_name="here", cwd=home, env=variables)

    def run_cell(code):
        request, messages = client.execute(code), []
        while True:
            message = client.get_iopub_msg(timeout=120)
            kind, content = message["msg_type"], message["content"]
            assert kind != "error", "\n".join(content["traceback"])
            assert (kind, content.get("name")) != ("stream", "stderr"), content["text"]
            messages.append((kind, content))
            ours = message["parent_header"].get("msg_id") == request
            if ours and content.get("execution_state") == "idle":
                return messages

    try:
        run_cell(SET_UP)
        yield run_cell
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def outputs(messages):
    return [data for kind, data in messages if kind in ("stream", "display_data", "execute_result")]


@pytest.mark.parametrize("case", PANELS, ids=lambda case: case.name)
def test_a_cell_shows_only_its_panel_and_any_still_picture(run, case):
    shown, *stills = outputs(run(case.cell))
    has_atoms = case.name in ("DynamicsPanel", "NonbondedPanel", "Workbench")
    assert [list(still["data"]) for still in stills] == [["image/png"]] * has_atoms
    assert WIDGET_VIEW in shown["data"]
    assert case.name in shown["data"]["text/plain"]
    run("panel.close()")


def test_a_rerun_closes_each_panel_of_its_cell_and_no_other(run):
    run("made = []")
    cell = """
made.append(oclnb.HintPanel(rt))
get_ipython().run_cell("pass")
made.append(oclnb.HintPanel(rt))
print([panel.comm is not None for panel in made])"""
    printed = [outputs(run(cell))[0]["text"].strip() for _ in range(2)]
    assert printed == ["[True, True]", "[False, False, True, True]"]


def test_two_panels_are_updated_from_threads_while_a_cell_runs(run):
    run("from tests.support.panels import visible_html")
    opened = []
    for name in ("one", "two"):
        messages = run(f"{name} = oclnb.HintPanel(oclnb.Runtime())\n{name}")
        opened.append({data["comm_id"] for kind, data in messages if kind == "comm_open"})

    messages = run(TRANSFERS_ON_THREADS)
    assert outputs(messages) == []
    for widgets, word in zip(opened, ["apples", "pears"], strict=True):
        updates = [data for kind, data in messages if kind == "comm_msg" and word in str(data)]
        assert updates
        assert {update["comm_id"] for update in updates} <= widgets
