import json
import os
import shutil
import sys
from pathlib import Path

import pyopencl as cl
import pytest

import oclnb
from oclnb.opencl import DRY_RUN_MODELS, Health, select_device
from oclnb.opencl.hardware import drivers, dryrun, private_driver
from oclnb.widgets.panels.context import device_choices
from tests.support.needs import need_dry_run
from tests.support.processes import output_of, sabotaged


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
    need_dry_run(model)
    with oclnb.Runtime(f"intel-dry-run:{model}", diagnostics=True) as rt:
        rt.buffer("data", 4096).read("uint8")
        assert any(hint.source == "driver" and hint.copies for hint in rt.hints)
        assert rt.device.unified_memory == ("integrated" in DRY_RUN_MODELS[model])
        assert select_device(rt.device.cl).id == rt.device.id


def test_unknown_model_lists_the_known_ones():
    with pytest.raises(oclnb.DeviceError, match=r"no model 'arc'.*tgllp.*discrete"):
        select_device("intel-dry-run:arc")


def test_missing_driver_names_the_command(monkeypatch):
    monkeypatch.setattr(dryrun, "system_is_supported", lambda: True)
    monkeypatch.setenv("OCLNB_INTEL_DRIVER", "")
    with pytest.raises(oclnb.DeviceError, match="oclnb install-intel-driver"):
        oclnb.Runtime("intel-dry-run")
    assert not any(device.dry_run for device in oclnb.devices())


@pytest.mark.filterwarnings("error")
def test_plain_pyopencl_builds_on_its_context_without_a_warning():
    need_dry_run()
    with oclnb.Runtime("intel-dry-run") as rt:
        assert cl.Program(rt.context, "kernel void k(global int *x) {}").build().num_kernels == 1


def test_only_the_models_that_the_release_has_are_offered(dry_rt):
    """Old releases start for any name, but as another GPU."""
    known = {"22.43": ["tgllp", "skl", "dg1"], "24.35": ["skl"]}
    current = ["tgllp", "dg1", "mtl", "lnl"]
    offered = list(dryrun.available_models())
    release = dry_rt.device.driver[:5]
    if len(dryrun.find_libraries()) > 1:
        assert offered == list(DRY_RUN_MODELS)
    elif release in known or release >= "26":
        assert offered == known.get(release, current)
    listed = [choice for _, choice in device_choices() if choice.startswith("intel-dry-run")]
    assert listed == [dryrun.device_id(model) for model in offered]
    for missing in set(DRY_RUN_MODELS) - set(offered):
        with pytest.raises(oclnb.DeviceError, match=f"no model '{missing}'. It has: {offered[0]}"):
            select_device(f"intel-dry-run:{missing}")


CRASH_IN_SIMULATION = """
import ctypes
load = ctypes.CDLL
def crashing(name, *rest):
    if "NEOReadDebugKeys" in os.environ:
        print("started", file=open(os.environ["STARTS"], "a"), flush=True)
        ctypes.string_at(0)
    return load(name, *rest)
ctypes.CDLL = crashing
"""


def test_a_driver_that_crashes_spares_the_caller_and_is_not_tried_again(tmp_path):
    need_dry_run()
    code = """
        import oclnb
        assert not any(device.dry_run for device in oclnb.devices())
        try:
            oclnb.Runtime("intel-dry-run")
        except oclnb.DeviceError as error:
            print(error)
    """
    variables = {
        "PYTHONPATH": sabotaged(tmp_path, CRASH_IN_SIMULATION),
        "OCLNB_CACHE_DIR": tmp_path / "cache",
        "STARTS": tmp_path / "starts",
    }
    for _ in range(2):
        message = output_of(code, **variables)
        assert "killed its process (Segmentation fault) while starting the simulation" in message
    assert (tmp_path / "starts").read_text().count("started") == len(dryrun.find_libraries())


@pytest.fixture
def library(tmp_path, monkeypatch):
    """A stand-in for the driver's file, with an empty cache."""
    if sys.platform != "linux":
        pytest.skip("the dry run exists only on Linux")
    file = tmp_path / "lib" / "intel-opencl" / "libigdrcl_legacy1.so"
    file.parent.mkdir(parents=True)
    file.write_text("old")
    monkeypatch.setenv("OCLNB_INTEL_DRIVER", str(file))
    monkeypatch.setenv("OCLNB_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(dryrun, "_trials", {})
    return file


def models_in_a_new_process(monkeypatch, outcome):
    dryrun._trials.clear()
    monkeypatch.setattr(dryrun, "run_self_test", lambda *arguments: outcome)
    return dryrun.available_models()


@pytest.mark.parametrize("change", ["driver", "compiler", "doctor"])
def test_the_outcome_is_kept_until_something_changes(library, monkeypatch, change):
    assert not models_in_a_new_process(monkeypatch, Health("It crashed."))
    assert not models_in_a_new_process(monkeypatch, Health())
    if change == "doctor":
        dryrun.forget_trials()
    else:
        (library if change == "driver" else library.parents[1] / "libigc.so.2").write_text("newer")
    assert models_in_a_new_process(monkeypatch, Health()) == DRY_RUN_MODELS


def test_a_trial_on_a_busy_machine_is_not_held_against_the_driver(library, monkeypatch):
    assert not models_in_a_new_process(monkeypatch, Health("Too slow.", inconclusive=True))
    assert models_in_a_new_process(monkeypatch, Health())


def test_a_saved_trial_is_read_and_a_damaged_one_repeated(library, monkeypatch):
    sample = Path(__file__).with_name("dry-run-trial-v1.json")
    file = dryrun._trial_file(library.resolve(), "skl")
    shutil.copy(sample, file)
    assert "skl" not in models_in_a_new_process(monkeypatch, Health())
    with pytest.raises(oclnb.DeviceError, match="no model 'skl'"):
        dryrun.resolve("skl")
    file.write_text(json.dumps({"format": "oclnb-dry-run-trial", "version": 1}))
    assert "skl" in models_in_a_new_process(monkeypatch, Health())


def test_the_legacy_library_is_found_after_the_current_one(library, monkeypatch, tmp_path):
    current = library.with_name("libigdrcl.so")
    current.touch()
    (tmp_path / "a.icd").write_text(str(library))
    (tmp_path / "b.icd").write_text(str(current))
    monkeypatch.delenv("OCLNB_INTEL_DRIVER")
    monkeypatch.setattr(drivers, "vendor_folders", lambda: [tmp_path])
    monkeypatch.setattr(dryrun, "_FOLDERS", ())
    monkeypatch.setattr(private_driver, "folders", list)
    assert dryrun.find_libraries() == [current.resolve(), library.resolve()]
