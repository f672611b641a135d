import dataclasses

import pyopencl as cl

import oclnb
from oclnb.opencl.hardware.inspector import EXTENSIONS, DeviceFacts


def values(inspection):
    return {row.name: row.values for row in inspection.rows}


def test_reports_what_the_driver_says(device):
    inspection = oclnb.inspect_device(device)
    assert values(inspection)["CL_DEVICE_MAX_COMPUTE_UNITS"] == (str(device.cl.max_compute_units),)
    present = {r.name for r in inspection.rows if r.section == EXTENSIONS and r.values == ("yes",)}
    assert present == set(device.cl.extensions.split())
    assert inspection.devices[0].limits["local_mem_size"] == device.cl.local_mem_size


def test_search_takes_words_in_any_order_and_case_and_reads_the_meanings():
    inspection = oclnb.inspect_device()
    assert set(values(inspection.search("TYPE double"))) == {"cl_khr_fp64", "__opencl_c_fp64"}
    assert inspection.search("") == inspection
    assert repr(inspection.search("(.*")) == "Nothing matches."


def test_two_devices_side_by_side(rt, dry_rt):
    both = oclnb.inspect_device(rt, dry_rt)
    ours = "yes" if rt.device.supports_diagnostics else "no"
    assert values(both)["cl_intel_driver_diagnostics"] == (ours, "yes")
    if cl.get_cl_header_version() >= (3, 0):  # The macOS wheel cannot ask for features.
        assert values(both)["__opencl_c_int64"][1] == "yes"
    assert all(one != other for one, other in values(both.differences()).values())
    assert 0 < len(both.differences().rows) < len(both.rows)
    assert oclnb.inspect_device(rt, rt).differences().rows == ()


def test_option_strings():
    facts = DeviceFacts("GPU", {}, ("cl_khr_fp16", "cl_khr_fp64"), ("__opencl_c_fp64",))
    assert facts.ext_option == "-cl-ext=-all,+cl_khr_fp16,+cl_khr_fp64"
    assert facts.feature_option == "-cl-feature=+__opencl_c_fp64"
    assert dataclasses.replace(facts, features=()).feature_option == ""


def test_a_drivers_text_stays_text():
    named = dataclasses.replace(oclnb.inspect_device(), devices=(DeviceFacts("<i>", {}, (), ()),))
    assert "&lt;i&gt;" in named._repr_html_()
    assert "<i>" not in named._repr_html_()
