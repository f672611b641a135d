"""The decisions of `make env`, with an installer that only pretends."""

import os
import shutil
import subprocess

import pytest

from tests.support.needs import need
from tests.support.processes import ROOT

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the Makefile needs a POSIX shell")

PYTHON = """#!/bin/sh
case "$*" in
    *"pip install"*) [ -z "$OFFLINE" ] ;;
    *install-intel-driver) echo fetching the driver; [ -z "$NO_DRIVER" ] ;;
esac
"""
INSTALLER = '#!/bin/sh\necho "$@"\nmkdir -p .venv/bin .venv/conda-meta && cp python .venv/bin/\n'


@pytest.fixture
def checkout(tmp_path):
    need(shutil.which("make"), "make is not installed")
    folder = tmp_path / "my checkout"
    (folder / "scripts").mkdir(parents=True)
    for name in ("Makefile", "pyproject.toml", "environment.yml", "scripts/make-env.sh"):
        shutil.copy(ROOT / name, folder / name)
    for name, script in (("python", PYTHON), ("installer", INSTALLER)):
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    return folder


def make_env(checkout, installer="./installer", **variables):
    child = subprocess.run(
        ["make", "env", f"INSTALLER={installer}"],
        cwd=checkout,
        env={"PATH": os.environ["PATH"], **variables},
        capture_output=True,
        text=True,
    )
    return child.returncode == 0, child.stdout + child.stderr


def test_second_run_does_nothing(checkout):
    assert "Creating .venv" in make_env(checkout)[1]
    ok, output = make_env(checkout)
    assert ok
    assert "==>" not in output


def test_failed_install_is_not_taken_for_a_finished_one(checkout):
    assert not make_env(checkout, OFFLINE="1")[0]
    ok, output = make_env(checkout)
    assert ok
    assert "Starting afresh" in output


def test_moved_checkout_gets_a_new_environment(checkout):
    make_env(checkout)
    assert "Starting afresh" in make_env(checkout.rename(checkout.with_name("moved")))[1]


def test_users_own_environment_is_never_deleted(checkout):
    subprocess.run("./installer", cwd=checkout, check=True)
    (checkout / ".venv/mine").touch()
    assert not make_env(checkout, OFFLINE="1")[0]
    assert make_env(checkout)[0]
    assert (checkout / ".venv/mine").exists()


def test_missing_installer_is_named_and_condemns_no_later_environment(checkout):
    ok, output = make_env(checkout, installer="./misspelt")
    assert not ok
    assert "INSTALLER=./misspelt was not found" in output
    test_users_own_environment_is_never_deleted(checkout)


def as_system(checkout, system):
    """A PATH on which `uname` names another system."""
    (checkout / "uname").write_text(f"#!/bin/sh\necho {system}\n")
    (checkout / "uname").chmod(0o755)
    return os.pathsep.join([str(checkout), os.environ["PATH"]])


@pytest.mark.parametrize("system", ["Linux x86_64", "Linux aarch64", "Darwin x86_64"])
def test_what_exists_only_for_x86_64_linux_is_asked_for_only_there(checkout, system):
    ok, output = make_env(checkout, PATH=as_system(checkout, system))
    assert ok
    assert "- rocm-device-libs" not in (checkout / "environment.yml").read_text()
    for request in ("rocm-device-libs", "fetching the driver"):
        assert (request in output) == (system == "Linux x86_64")


def test_set_up_succeeds_without_intels_driver_and_says_so(checkout):
    ok, output = make_env(checkout, PATH=as_system(checkout, "Linux x86_64"), NO_DRIVER="1")
    assert ok
    assert "Intel's driver is missing" in output and "oclnb install-intel-driver" in output
