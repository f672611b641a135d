"""Finding drivers. Each search runs once a process, so most of these start one."""

import sys
from pathlib import Path

import pytest

import oclnb
from oclnb.opencl.folders import without_spaces
from oclnb.opencl.hardware import drivers
from tests.support.needs import need
from tests.support.processes import output_of

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's .icd files")


def test_device_list_shows_as_a_table(device):
    assert device.name in repr(oclnb.devices())
    assert device.id in oclnb.devices()._repr_html_()


@linux_only
@pytest.mark.slow
def test_without_drivers_everything_says_where_it_looked_and_what_to_install(tmp_path):
    code = """
        import os, oclnb, pyopencl
        from oclnb.cli import main

        os.environ["PYOPENCL_HOME"] = os.environ["OCL_ICD_VENDORS"]  # A wheel's loader looks here.
        print(oclnb.devices(), end="@")
        try:
            oclnb.Runtime()
        except oclnb.DeviceError as error:
            print(error, end="@")
        for panel in (oclnb.ContextPanel(), oclnb.DevicePanel()):
            print(panel.error, end="@")
        assert main(["doctor"]) == 1
    """
    hidden = {"OCL_ICD_VENDORS": tmp_path, "OCLNB_INTEL_DRIVER": ""}
    messages = output_of(code, **hidden).split("@")
    assert len(messages) == 5
    for message in messages:
        assert str(tmp_path) in message
        assert "conda install -c conda-forge pocl" in message
        assert "PLATFORM_NOT_FOUND" not in message


@linux_only
def test_unregistered_driver_is_found_and_runs_a_kernel():
    """PoCL stands in for NVIDIA's driver and Intel's CPU runtime, which have no .icd file."""
    named = [each for folder in drivers.vendor_folders() for each in drivers.libraries_in(folder)]
    library = next((each for each in named if "pocl" in each), None)
    need(library, "PoCL is not installed")
    code = """
        import sys, numpy, oclnb
        from oclnb.opencl.hardware import drivers

        drivers._registered_platforms()  # Unlike those, PoCL needs the loader to have met it.
        drivers._registered_platforms, drivers._needs_loader = list, lambda handle: False
        drivers._unregistered_candidates = lambda: [("somewhere", sys.argv[1:])]
        rt, values = oclnb.Runtime("0:0"), numpy.zeros(3, "int32")
        source = "__kernel void count(__global int *x) { x[get_global_id(0)] = get_global_id(0); }"
        rt.build(source=source).kernel()(3, None, values)
        print(rt.device.registered, values)
    """
    output = output_of(code, library, OCL_ICD_VENDORS="", OCLNB_INTEL_DRIVER="")
    assert output.strip() == "False [0 1 2]"


@linux_only
def test_broken_entries_are_reported_and_skipped(tmp_path):
    (tmp_path / "libtext.so").write_text("not a library")
    outcomes = {
        "/no/such/libgone.so": "named, but not there",
        str(tmp_path / "libtext.so"): "cannot be loaded",
        "libm.so.6": "is not an OpenCL driver",
    }
    found = []
    for library, outcome in outcomes.items():
        assert outcome in drivers._try_library(library, found)
    assert found == []


def test_icd_files_as_people_save_them(tmp_path):
    contents = [b"liba.so", b"libb.so\r\n", b"\xef\xbb\xbflibc.so\n", b"\n libd.so \n\n", b""]
    for number, content in enumerate(contents):
        (tmp_path / f"{number}.icd").write_bytes(content)
    (tmp_path / "folder.icd").mkdir()
    assert drivers.libraries_in(tmp_path) == ["liba.so", "libb.so", "libc.so", "libd.so"]


@linux_only
@pytest.mark.parametrize("cache", ["cache", "my cache"])
def test_library_under_a_path_with_spaces_gets_a_mirror(tmp_path, monkeypatch, cache):
    monkeypatch.setenv("OCLNB_CACHE_DIR", str(tmp_path / cache))
    folder = tmp_path / "my env"
    folder.mkdir()
    (folder / "driver.so").write_text("code")
    (folder / "table.rtl").write_text("data")
    mirror = without_spaces(folder / "driver.so")
    assert " " not in str(mirror.resolve())
    assert (mirror.read_text(), mirror.with_name("table.rtl").read_text()) == ("code", "data")


@linux_only
def test_a_cache_folder_that_cannot_be_made_is_replaced_for_the_process(tmp_path):
    (tmp_path / "file").touch()
    code = """
        import os, oclnb, pyopencl
        assert any(not device.dry_run for device in oclnb.devices())
        import pyopencl.invoker
        print(os.environ["XDG_CACHE_HOME"])
    """
    stand_in = Path(output_of(code, XDG_CACHE_HOME=tmp_path / "file" / "cache").strip())
    assert stand_in.name.startswith("oclnb-") and not stand_in.exists()


def test_on_windows_pips_driver_is_found_and_a_path_that_it_cannot_use_is_named(
    tmp_path, monkeypatch
):
    library = tmp_path / "Zoë/Library/bin/intelocl64.dll"
    library.parent.mkdir(parents=True)
    library.touch()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(sys, "prefix", str(tmp_path / "Zoë"))
        patch.setattr(drivers, "in_ascii", Path)  # As on a disk without short names
        assert [found for _, found in drivers._unregistered_candidates()] == [[str(library)]]
    assert "needs a path in plain ASCII" in drivers._try_library(str(library), [])
