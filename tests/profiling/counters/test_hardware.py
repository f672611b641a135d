"""The NVIDIA model against Nsight Compute's counters. benchmarks/hardware_counters.py took them."""

import json
from pathlib import Path

import numpy as np
import pytest

import oclnb
from oclnb.profiling import MODELS
from oclnb.profiling.counters.requests import IDLE, schedule, wavefronts
from tests.support.examples import on_three_arrays

DATA = Path(__file__).with_name("data")
MEASURED = json.loads((DATA / "hardware.json").read_text())
KERNELS = {case["kernel"]: case for case in MEASURED if "kernel" in case}
# One for each rule of the model. `benchmarks/profiler.py agreement` tries all the kernels.
EACH_RULE = """
    endless_with_breaks return_from_nest ragged_nest while_continue
    store_then_break store_then_return helper_loops either_load
    index_across_store vector_xz vector_xyz vector_set_xyz copy_three copy_body local_fours
    local_long_table local_vectors histogram narrow_group cube tiled_product
""".split()  # noqa: SIM905


def counted(rt, file, case):
    sizes = {name: case[name] for name in ("global_size", "local_size")}
    profile = oclnb.profile(rt, on_three_arrays(file, kernel=case["kernel"], **sizes))
    assert not profile.sampled
    return {name: profile.totals[name] for name in case["counters"]}


def test_the_reference_kernels_have_the_counters_of_an_h100(rt, reference_data):
    folder = reference_data / "counters"
    cases = json.loads((folder / "expected.json").read_text())
    found = {case["kernel"]: counted(rt, folder / "kernels.cl", case) for case in cases}
    assert len(found) == 15 and found == {case["kernel"]: case["counters"] for case in cases}


@pytest.mark.slow
@pytest.mark.parametrize("name", EACH_RULE)
def test_harder_kernels_have_the_hardware_s_counters(rt, name):
    assert counted(rt, DATA / "harder.cl", KERNELS[name]) == KERNELS[name]["counters"]


def test_wide_local_accesses_take_the_hardware_s_turns():
    patterns = [case for case in MEASURED if "lanes" in case]
    assert len(patterns) > 200
    for case in patterns:
        lanes, width = np.array([case["lanes"]]), case["width"]
        request = np.where(lanes < 0, IDLE, lanes * width)
        for action in ("load", "store"):
            rules = {"width": width, "model": MODELS["nvidia"], "load": action == "load"}
            measured = case["counters"][f"local_{action}_wavefronts"]
            assert wavefronts(request, **rules)[0] == measured, case
            assert max(schedule(request, **rules).values()) + 1 == measured, case
