"""Shared fixtures. Nothing here needs Jupyter, so kernel tests also run on a bare GPU machine."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

import oclnb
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
    """Keep the tests out of the user's cache. Parallel workers share their parent's folder."""
    if hasattr(config, "workerinput"):
        return
    folder = tempfile.mkdtemp(prefix="oclnb-tests-")
    os.environ["OCLNB_CACHE_DIR"] = folder
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        from oclnb.opencl.devices import real_devices

        metafunc.parametrize(
            "device", real_devices(), ids=lambda d: f"{d.vendor}-{d.kind}", indirect=True
        )


@pytest.fixture(scope="session")
def device(request):
    """Each real device that works, in turn."""
    from oclnb.opencl.health import remembered_check

    health = remembered_check(request.param)
    if not health.ok:
        pytest.skip(f"{request.param.name}: {health.fault}")
    return request.param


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
    need(
        os.path.isdir(folder), "OCLNB_REFERENCE_DATA does not name the folder of reference results"
    )
    return Path(folder)
