"""PoCL's threads are pinned only where it has the whole machine."""

import json
import os
import sys

import pytest

from tests.support.processes import output_of

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not 1 < len(os.sched_getaffinity(0)) == os.cpu_count(),
    reason="needs all cores of a Linux machine that has several",
)


def pinned_cores(first="", **variables):
    """The cores that have a thread held to them alone, and POCL_AFFINITY afterwards."""
    code = f"""
        import json, os
        {first}
        import oclnb

        oclnb.Runtime("portable computing")
        masks = [os.sched_getaffinity(int(thread)) for thread in os.listdir("/proc/self/task")]
        cores = sorted({{min(mask) for mask in masks if len(mask) == 1}})
        print(json.dumps([cores, os.environ.get("POCL_AFFINITY")]))
    """
    return json.loads(output_of(code, **variables))


def test_each_core_gets_a_thread_and_no_variable_is_left_behind():
    assert pinned_cores() == [list(range(os.cpu_count())), None]


def test_the_users_own_choice_stands():
    assert pinned_cores(POCL_AFFINITY="0") == [[], "0"]


@pytest.mark.parametrize("name", ["POCL_CPU_MAX_CU_COUNT", "POCL_MAX_PTHREAD_COUNT"])
def test_students_with_a_thread_each_are_not_all_put_on_the_first_core(name):
    assert pinned_cores(**{name: "1"}) == [[], None]


def test_threads_stay_on_the_cores_that_the_process_was_given():
    assert pinned_cores("os.sched_setaffinity(0, {1})") == [[1], None]
