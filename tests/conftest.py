"""Shared fixtures. Nothing here needs Jupyter, so kernel tests also run on a bare GPU machine."""

import importlib.metadata
import os
import shutil
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

import oclnb
from oclnb.nonbonded import KERNELS
from tests.support import browser, native
from tests.support.needs import need, need_dry_run

with suppress(ImportError):
    import hypothesis

    hypothesis.settings.register_profile(
        "oclnb",
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=[hypothesis.HealthCheck.too_slow],
    )
    hypothesis.settings.load_profile("oclnb")


def pytest_configure(config):
    """Keep the tests out of the user's cache and drafts. Workers share their parent's folder."""
    if hasattr(config, "workerinput"):
        return
    folder = tempfile.mkdtemp(prefix="oclnb-tests-")
    os.environ["OCLNB_CACHE_DIR"] = folder
    os.environ["OCLNB_DRAFT_DIR"] = os.path.join(folder, "drafts")
    os.environ["OCLNB_BUILD_AHEAD"] = "0"  # Or each workbench would start its compilers.
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


def pytest_report_header():
    versions = []
    for name in ("pyopencl", "ipywidgets", "ipykernel"):
        with suppress(importlib.metadata.PackageNotFoundError):
            versions.append(f"{name} {importlib.metadata.version(name)}")
    return ", ".join(versions)


def pytest_collection_modifyitems(items):
    for item in items:
        # A test that runs in both front ends gets its fixture's name as a parameter.
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        names = {*getattr(item, "fixturenames", ()), *(p for p in parameters if type(p) is str)}
        if names & {"chromium", "lab", "voila", "lab_server", "voila_server"}:
            item.add_marker("browser")
        if item.get_closest_marker("browser") or item.get_closest_marker("install"):
            item.add_marker("slow")


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        from oclnb.opencl.hardware.devices import real_devices

        metafunc.parametrize(
            "device", real_devices(), ids=lambda d: f"{d.vendor}-{d.kind}", indirect=True
        )


@pytest.fixture(scope="session")
def device(request):
    """Each real device that works, in turn."""
    from oclnb.opencl.hardware.health import remembered_check

    health = remembered_check(request.param)
    if not health.ok:
        pytest.skip(f"{request.param.name}: {health.fault}")
    return request.param


@pytest.fixture(autouse=True)
def draft_folder(monkeypatch):
    """No test is offered another's drafts. The folder is made only if a draft is written."""
    folder = Path(os.environ["OCLNB_DRAFT_DIR"], uuid.uuid4().hex)
    monkeypatch.setenv("OCLNB_DRAFT_DIR", str(folder))
    return folder


@pytest.fixture
def rt():
    with oclnb.Runtime() as runtime:
        yield runtime


@pytest.fixture
def dry_rt():
    need_dry_run()
    with oclnb.Runtime("intel-dry-run", diagnostics=True) as runtime:
        yield runtime


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("OCLNB_REFERENCE_DATA", "")
    if folder == "none":  # The data are not in the repository, so a CI may have to do without.
        pytest.skip("OCLNB_REFERENCE_DATA is none")
    need(
        os.path.isdir(folder), "OCLNB_REFERENCE_DATA does not name the folder of reference results"
    )
    return Path(folder)


@pytest.fixture(scope="session")
def chromium():
    with browser.chromium() as running:
        yield running


@pytest.fixture(scope="session")
def lab_server(chromium, tmp_path_factory):
    with browser.open_site(chromium, tmp_path_factory.mktemp("lab")) as site:
        yield site


@pytest.fixture(scope="session")
def voila_server(chromium, tmp_path_factory):
    with browser.open_site(chromium, tmp_path_factory.mktemp("voila"), voila=True) as site:
        yield site


@pytest.fixture
def lab(lab_server):
    """JupyterLab in a browser. The notebooks that a test opens are closed after it."""
    yield lab_server
    lab_server.close_notebooks()


@pytest.fixture
def voila(voila_server):
    """The same, in Voilà."""
    yield voila_server
    voila_server.close_notebooks()


@pytest.fixture(scope="session")
def on_device(device):
    """One runtime for each real device, shared so that builds are loaded once."""
    with oclnb.Runtime(device) as runtime:
        yield runtime


@pytest.fixture(params=KERNELS)
def kernel(request):
    return request.param


@pytest.fixture(params=["cpu-clusters", "gpu-clusters"])
def cluster_kernel(request):
    return request.param


@pytest.fixture(scope="session")
def compiled_subject(tmp_path_factory):
    return native.compile_c(native.SUBJECT, tmp_path_factory.mktemp("c") / "subject", "-g", "-O1")


@pytest.fixture
def subject(compiled_subject, tmp_path, monkeypatch):
    """A C program that uses OpenCL, and a working folder that suits it."""
    native.enter_project(tmp_path, monkeypatch)
    return compiled_subject
