from types import SimpleNamespace

import pytest

import oclnb
from oclnb.opencl import Health, select_device
from oclnb.opencl.hardware import health
from oclnb.opencl.hardware.selection import best_working, ranked


def stand_in(name, kind, vendor, driver="7.1", unified=True):
    facts = {"kind": kind, "vendor": vendor, "driver": driver, "unified_memory": unified}
    return SimpleNamespace(id="9:9", name=name, **facts)


BEST_FIRST = [
    stand_in("discrete", "gpu", "nvidia", unified=False),
    stand_in("integrated", "gpu", "intel"),
    stand_in("pocl", "cpu", "pocl"),
    stand_in("intel cpu", "cpu", "intel"),
    stand_in("old pocl", "cpu", "pocl", driver="3.0-rc2"),
]


def test_ids_and_pyopencl_devices_find_their_device(device):
    for wish in (device, device.cl, device.id, f" {device.id} "):
        assert select_device(wish) == device


def test_kinds_and_parts_of_names_find_a_match(device):
    assert select_device(device.kind.upper()).kind == device.kind
    assert device.name[1:-1] in select_device(device.name[1:-1].swapcase()).name


def test_variable_sets_the_default(monkeypatch):
    monkeypatch.setenv("OCLNB_DEVICE", "abacus")
    with pytest.raises(oclnb.DeviceError, match=r"'abacus' \(from OCLNB_DEVICE\)"):
        select_device()


def test_no_match_lists_the_choices(device):
    with pytest.raises(oclnb.DeviceError, match="No device matches '7:7'") as caught:
        oclnb.Runtime("7:7")
    assert f"{device.id}  {device.name}" in str(caught.value)


@pytest.mark.parametrize("wish", [0, True, ["gpu"]])
def test_other_types_are_refused(wish):
    with pytest.raises(oclnb.InputError, match="device must be None"):
        select_device(wish)


def test_ranking():
    assert ranked(BEST_FIRST[::-1]) == BEST_FIRST


def test_default_passes_over_a_broken_device(monkeypatch):
    verdicts = {"discrete": Health("It crashed.", "Reinstall it.")}
    monkeypatch.setattr(health, "remembered_check", lambda d: verdicts.get(d.name, Health()))
    assert best_working(BEST_FIRST).name == "integrated"
    with pytest.raises(oclnb.DeviceError, match=r"discrete: It crashed\. Reinstall it\."):
        best_working(BEST_FIRST[:1])
