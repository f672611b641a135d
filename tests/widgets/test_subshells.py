"""A panel in a real kernel, with messages addressed as JupyterLab 4.4 to 4.6 address them."""

import ast

import pytest
from jupyter_client.manager import start_new_kernel

from tests.support.processes import environment
from tests.support.waiting import wait_until

SET_UP = """
import ipywidgets, oclnb, pathlib, time

panel, log = oclnb.ContextPanel(), []
box, picture = ipywidgets.Text("old"), ipywidgets.Image()
note, spin = ipywidgets.Button(), ipywidgets.Button()
note.on_click(lambda button: log.append((box.value, bytes(picture.value))))

def wait_for(name):
    pathlib.Path(f"waiting for {name}").touch()
    while not pathlib.Path(name).exists():
        time.sleep(0.02)

@spin.on_click
def until_interrupted(button):
    try:
        wait_for("ever")
    except KeyboardInterrupt:
        log.append("interrupted")
"""
CLICK = {"method": "custom", "content": {"event": "click"}}


class Kernel:
    def __init__(self, manager, client, folder):
        self.manager, self.client, self.folder = manager, client, folder
        client.control_channel.send(client.session.msg("create_subshell_request", {}))
        self.subshell = client.get_control_msg(timeout=60)["content"]["subshell_id"]

    def evaluate(self, expression, after=""):
        reply = self.client.execute(
            after, user_expressions={"it": expression}, reply=True, timeout=60
        )["content"]
        assert reply["status"] == "ok", reply
        return ast.literal_eval(reply["user_expressions"]["it"]["data"]["text/plain"])

    def send(self, comm_id, data, buffers=None):
        self.request("comm_msg", {"comm_id": comm_id, "data": data}, buffers)

    def request(self, kind, content, buffers=None):
        message = self.client.session.msg(kind, content)
        message["header"]["subshell_id"] = self.subshell
        self.client.session.send(self.client.shell_channel.socket, message, buffers=buffers)

    def wait_for(self, name):
        wait_until((self.folder / name).exists)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    pytest.importorskip("ipykernel", minversion="7", reason="earlier ones have no subshells")
    folder = tmp_path_factory.mktemp("subshells")
    manager, client = start_new_kernel(cwd=folder, env=environment(IPYTHONDIR=folder))
    try:
        running = Kernel(manager, client, folder)
        running.evaluate("log", after=SET_UP)
        yield running
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_edits_and_a_click_wait_for_a_running_cell_in_their_order(kernel):
    ids = "box.model_id, picture.model_id, note.model_id"
    box, picture, note = kernel.evaluate(ids, after="log.clear()")
    kernel.client.execute("wait_for('go'); log.append('the cell ends')")
    kernel.wait_for("waiting for go")

    kernel.send(box, {"method": "update", "state": {"value": "new"}})
    kernel.send(picture, {"method": "update", "state": {}, "buffer_paths": [["value"]]}, [b"png"])
    kernel.send(note, CLICK)
    # Code is still run on the subshell, and after anything else that was left to it.
    kernel.request("execute_request", {"code": "pathlib.Path('go').touch()", "silent": True})
    assert kernel.evaluate("log") == ["the cell ends", ("new", b"png")]


def test_interrupt_reaches_a_handler_each_time(kernel):
    spin = kernel.evaluate("spin.model_id", after="log.clear()")
    for count in (1, 2):
        kernel.send(spin, CLICK)
        kernel.wait_for("waiting for ever")
        (kernel.folder / "waiting for ever").unlink()
        kernel.manager.interrupt_kernel()
        assert kernel.evaluate("log") == ["interrupted"] * count
