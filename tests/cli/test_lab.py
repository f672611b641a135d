"""`oclnb lab`, started as a user would, with no screen."""

import json
import socket
import sys
import urllib.error
import urllib.request

import psutil
import pytest

from oclnb.cli import lab, main
from tests.support import browser

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def oclnb_lab(folder, *options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "oclnb", "lab", "--port", port, "--no-browser", *options]
    return browser.serving(command, cwd=folder)


def listening_addresses(server):
    connections = psutil.Process(server.pid).net_connections()
    return {c.laddr.ip for c in connections if c.status == psutil.CONN_LISTEN}


def test_lab_serves_a_copy_of_the_tour(tmp_path):
    with oclnb_lab(tmp_path, "--dir", "mon cours é", "--", *browser.LAB_OPTIONS) as server:
        assert listening_addresses(server) <= {"127.0.0.1", "::1"}
        with _direct.open(f"{server.address}/api/contents/{lab.TOUR}?token={server.token}") as page:
            assert json.load(page)["type"] == "notebook"
    assert (tmp_path / "mon cours é" / lab.TOUR).is_file()


def test_app_serves_the_workbench_to_this_machine_and_this_user_only(chromium, tmp_path):
    with oclnb_lab(tmp_path, "--app") as server:
        assert listening_addresses(server) == {"127.0.0.1"}
        with pytest.raises(urllib.error.HTTPError, match="403"):
            _direct.open(f"{server.address}/api/kernels/00000000-0-0-0-0")
        view = browser.View(browser.new_page(chromium))
        view.page.goto(f"{server.address}/?token={server.token}")
        view.page.wait_for_selector(".oclnb-panel, .jp-RenderedText")
        view.check()
        assert view.page.get_by_label("Intel diagnostics").is_visible()
        view.close()


@pytest.mark.parametrize("port", ["-1", "70000"])
def test_impossible_port_is_refused_before_anything_is_copied(tmp_path, capsys, port):
    assert main(["lab", "--dir", str(tmp_path / "course"), "--port", port]) == 1
    assert "--port must be from" in capsys.readouterr().err
    assert not (tmp_path / "course").exists()


def test_missing_server_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "voila", None)
    assert main(["lab", "--app"]) == 1
    assert "pip install voila" in capsys.readouterr().err
