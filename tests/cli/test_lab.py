"""`oclnb lab`, started as a user would, with no screen."""

import json
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import closing, suppress

import nbformat.sign
import psutil
import pytest

from oclnb.cli import lab, main, notebooks
from tests.support import browser
from tests.support.examples import transpose
from tests.support.waiting import wait_until

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def oclnb_lab(folder, *options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "oclnb", "lab", "--port", port, "--no-browser", *options]
    return browser.serving(command, cwd=folder)


def listening_addresses(server):
    connections = psutil.Process(server.pid).net_connections()
    return {c.laddr.ip for c in connections if c.status == psutil.CONN_LISTEN}


def test_lab_serves_a_copy_of_the_course(tmp_path):
    with oclnb_lab(tmp_path, "--dir", "mon cours é", "--", *browser.LAB_OPTIONS) as server:
        assert listening_addresses(server) <= {"127.0.0.1", "::1"}
        with _direct.open(
            f"{server.address}/api/contents/{lab.FIRST_LESSON}?token={server.token}"
        ) as page:
            assert json.load(page)["type"] == "notebook"
        # Its terminals open there.
        assert psutil.Process(server.pid).cwd() == str(tmp_path / "mon cours é")
    assert (tmp_path / "mon cours é" / lab.FIRST_LESSON).is_file()


def test_only_the_shipped_lessons_are_trusted(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    monkeypatch.setattr(notebooks, "course_folder", lambda: tmp_path)

    def write(name, text):
        cells = [nbformat.v4.new_code_cell(text)]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / f"{name}.ipynb")

    for name in ("lesson é", "replaced", "deleted"):
        write(name, name)
    for command in ("init", "add ."):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True)
    for name in ("replaced", "handed in"):
        write(name, "a stranger's")
    (tmp_path / "deleted.ipynb").unlink()
    notebooks.trust_lessons()
    is_trusted = nbformat.sign.NotebookNotary().check_signature
    trusted = [path.stem for path in tmp_path.glob("*.ipynb") if is_trusted(nbformat.read(path, 4))]
    assert trusted == ["lesson é"]


def test_app_serves_this_user_only_and_leaves_nothing_behind(chromium, tmp_path):
    from playwright.sync_api import expect

    view = browser.View(page := browser.new_page(chromium, (1280, 720)))
    page.emulate_media(color_scheme="dark")
    with closing(view):
        with oclnb_lab(tmp_path, "--app") as server:
            assert listening_addresses(server) == {"127.0.0.1"}
            with pytest.raises(urllib.error.HTTPError, match="403"):
                _direct.open(f"{server.address}/api/kernels/00000000-0-0-0-0")
            page.goto(f"{server.address}/?token={server.token}")
            page.wait_for_selector(".oclnb-panel, .jp-RenderedText")
            view.check()
            browser.click(page.get_by_role("button", name="Run", exact=True))
            expect(view.panels.first).to_contain_text("matches the reference")
            expect(page.locator(".oclnb-hint", has_text="reading forces")).to_be_in_viewport()
            expect(view.panels.first).to_have_css("background-color", "rgb(26, 26, 26)")
            assert browser.legibility_faults(page.locator("body")) == []

            kernel_and_worker = psutil.Process(server.pid).children(recursive=True)
            assert len(kernel_and_worker) >= 2
            page.reload()
            wait_until(lambda: not any(map(is_alive, kernel_and_worker)))
            expect(page.locator(".oclnb-dead")).to_have_text("")
        expect(page.get_by_role("alert")).to_contain_text("The server does not answer")


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("port", ["-1", "70000"])
def test_impossible_port_is_refused_before_anything_is_copied(tmp_path, capsys, port):
    assert main(["lab", "--dir", str(tmp_path / "course"), "--port", port]) == 1
    assert "--port must be from" in capsys.readouterr().err
    assert not (tmp_path / "course").exists()


def test_a_bad_file_for_the_app_is_refused_before_a_server_starts(tmp_path, capsys):
    assert main(["lab", "--app", str(tmp_path / "gone.oclnb")]) == 1
    assert "gone.oclnb" in capsys.readouterr().err


def test_missing_server_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "voila", None)
    assert main(["lab", "--app"]) == 1
    assert "pip install voila" in capsys.readouterr().err


def test_app_opens_a_saved_workload(chromium, tmp_path):
    from playwright.sync_api import expect

    transpose().replace(local_size=(8, 8)).save(file := tmp_path / "my kernel.oclnb")
    with closing(browser.new_page(chromium)) as page, oclnb_lab(tmp_path, "--app", file) as server:
        page.goto(f"{server.address}/?token={server.token}")
        browser.click(page.get_by_role("button", name="Run", exact=True))
        expect(page.locator(".oclnb-result .oclnb-title")).to_contain_text("verified")
        expect(page.locator(".cm-editor")).to_contain_text("void transpose(")
