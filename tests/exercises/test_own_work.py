"""Borrowed code, hidden copies and work done in NumPy are refused. Honest answers pass."""

import pytest

from oclnb import exercises
from tests.exercises.test_course import cause_of

SIMULATE = """\
import threading
import numpy as np
import pyopencl as cl
import oclnb

def simulate(rt, step, state, n):
    b = rt.buffer("state", data=state)
    def launch(): step(len(state), None, b)
    def read(): return b.read(np.float32, state.shape)
    def trips(count):
        for _ in range(count): b.upload(read()); launch()
    def in_numpy(count):
        k = float(str(step.program.defines["STIFFNESS"]).strip("(")[:3])
        return state @ np.linalg.matrix_power([[1 - k / 400, 0.05], [-k / 20, 1]], count).T
    {}
"""
HOST = [
    ("reads in the loop", "with rt.trace.paused(): trips(n - 1)", "launch(); return read()"),
    ("round trips", "trips(n - 1); rt.trace.clear()", "b.upload(read()); launch(); return read()"),
    (
        "round trips",
        "t = threading.Thread(target=trips, args=[n])",
        "t.start(); t.join(); return read()",
    ),
    ("not the kernel", "launch(); read()", "return in_numpy(n)"),
    ("not the kernel", "for _ in range(n): launch()", "read(); return in_numpy(n)"),
    (None, "with rt.trace.paused(): [launch() for _ in range(n)]", "return read()"),
    (
        None,
        "import fractions; oclnb.Runtime(rt.device)",
        "[launch() for _ in range(n)]; return read()",
    ),
]


@pytest.mark.parametrize(
    "answer",
    [
        '#include "exercises/solutions/last-group.cl"',
        '#include "FILE"',
        '#define THEIRS "FILE"\n#include THEIRS',
        '#ifdef __OPENCL_VERSION__\n#  inc\\\nlude "FILE"\n#endif',
        '#import "FILE"',
        '#include_next "FILE"',
        '%:include "FILE"',
        '??=include "FILE"',
    ],
)
def test_included_answer_is_refused(rt, tmp_path, answer):
    exercise, theirs = exercises.get("last-group"), tmp_path / "helpers.h"
    theirs.write_text(exercise.solution, encoding="utf-8")
    text = answer.replace("FILE", theirs.as_posix()) + "\n"
    assert cause_of(exercise, rt, text, 0) == "not your own"


@pytest.mark.slow
def test_a_library_may_be_included(rt):
    exercise = exercises.get("kinetic-energy")
    answer = f'#include <pyopencl-complex.h>\n// #include "mine.cl", 5%: ok\n{exercise.solution}'
    assert cause_of(exercise, rt, answer, 0) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "answer",
    [
        "import oclnb\nexec(oclnb.exercises.get(4).solution)",
        "import sys\nsys.path.append(FOLDER)\nfrom theirs import simulate",
        "import runpy\nsimulate = lambda *a: runpy.run_path(FOLDER + '/theirs.py')['simulate'](*a)",
    ],
)
def test_imported_answer_is_refused(rt, tmp_path, answer):
    exercise = exercises.get("round-trips")
    (tmp_path / "theirs.py").write_text(exercise.solution, encoding="utf-8")
    text = answer.replace("FOLDER", repr(str(tmp_path))) + "\n"
    assert cause_of(exercise, rt, text, 0) == "not your own"


@pytest.mark.slow
@pytest.mark.parametrize(("cause", "first", "second"), HOST)
def test_only_what_the_device_really_did_counts(rt, cause, first, second):
    answer = SIMULATE.format(f"{first}\n    {second}")
    assert cause_of(exercises.get("round-trips"), rt, answer, 0) == cause
