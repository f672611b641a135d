import os

import pyopencl as cl
import pytest

import oclnb
from oclnb.opencl import DRY_RUN_MODELS, select_device
from oclnb.opencl.hardware import dryrun
from tests.support.needs import need_dry_run
from tests.support.processes import output_of


def test_is_listed_last_and_is_never_chosen_unasked(dry_rt):
    assert oclnb.devices()[-1] == dry_rt.device
    assert not select_device().dry_run
    for wish in ("gpu", "intel", "dry"):
        try:
            assert not select_device(wish).dry_run
        except oclnb.DeviceError as error:
            assert "No device matches" in str(error)


def test_plain_pyopencl_and_child_processes_never_see_it(dry_rt):
    assert dry_rt.device.cl.platform not in cl.get_platforms()
    assert "NEOReadDebugKeys" not in os.environ


def test_stays_hidden_when_it_is_the_first_device_opened_and_leaves_no_files(tmp_path):
    need_dry_run()
    code = """
        import os, sys, oclnb, pyopencl
        os.chdir(sys.argv[1])
        rt = oclnb.Runtime("intel-dry-run")
        rt.buffer("data", 64).read("uint8")
        print([platform.name for platform in pyopencl.get_platforms()])
    """
    names = [platform.name for platform in cl.get_platforms()]
    assert output_of(code, tmp_path).strip() == str(names)
    assert list(tmp_path.iterdir()) == []


def test_asking_it_for_results_gives_a_message(dry_rt, rt):
    rt.require_results("energies")
    with pytest.raises(oclnb.DryRunError, match="runs no kernel, so it has no energies"):
        dry_rt.require_results("energies")


@pytest.mark.parametrize("model", DRY_RUN_MODELS)
def test_each_model_starts_and_sends_hints(model):
    need_dry_run()
    with oclnb.Runtime(f"intel-dry-run:{model}", diagnostics=True) as rt:
        rt.buffer("data", 4096).read("uint8")
        assert any(hint.source == "driver" and hint.copies for hint in rt.hints)
        assert rt.device.unified_memory == ("integrated" in DRY_RUN_MODELS[model])
        assert select_device(rt.device.cl).id == rt.device.id


def test_unknown_model_lists_the_known_ones():
    with pytest.raises(oclnb.DeviceError, match=r"no model 'arc'.*tgllp.*discrete"):
        select_device("intel-dry-run:arc")


def test_missing_driver_names_the_package(monkeypatch):
    monkeypatch.setattr(dryrun, "_started", {})
    monkeypatch.setenv("OCLNB_INTEL_DRIVER", "")
    with pytest.raises(oclnb.DeviceError, match="apt install intel-opencl-icd"):
        oclnb.Runtime("intel-dry-run")
    assert not any(device.dry_run for device in oclnb.devices())


@pytest.mark.filterwarnings("error")
def test_plain_pyopencl_builds_on_its_context_without_a_warning():
    need_dry_run()
    with oclnb.Runtime("intel-dry-run") as rt:
        assert cl.Program(rt.context, "kernel void k(global int *x) {}").build().num_kernels == 1
