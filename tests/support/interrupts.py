"""Stops evaluations, searches and dynamics with real signals at random times, and checks each time.

A fault may be a crash, so call `survive` in a process of its own. A long run is
`python -c "from tests.support.interrupts import survive; print(survive(1000, seed=1))"`.
"""

import itertools
import signal
import time
from contextlib import suppress

import numpy as np

import oclnb
from oclnb.nonbonded import ReciprocalSum
from oclnb.physics import compare

SETTINGS = oclnb.Settings(coulombtype="ewald", cutoff=0.6)


def interrupt(work, seconds):
    """Repeat `work` until a timer's signal raises KeyboardInterrupt, as Ctrl-C's does."""
    arrived = []

    def handler(number, frame):
        arrived.append(number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, handler)
    with suppress(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, seconds)
        while not arrived:  # Python drops an exception that is raised in a finaliser.
            work()


def evaluations(rt, water, shifts):
    """Moving all atoms alike changes no energy or force, but needs a new search."""
    term, shifts = ReciprocalSum(), itertools.cycle(shifts)
    nonbonded = oclnb.Nonbonded(rt, water, SETTINGS, terms=[term])
    near, far = oclnb.reference(water, SETTINGS), term.reference(water, SETTINGS)

    def check():
        result = nonbonded.compute()
        compare(result, water, SETTINGS, expected=near).check()
        np.testing.assert_allclose(result.reciprocal.forces, far.forces, atol=0.01)

    return lambda: nonbonded.compute(water.positions + next(shifts)), check


def motion(rt, water):
    """The thin buffer makes it search every few steps."""
    dynamics = oclnb.Dynamics(rt, water, SETTINGS, buffer=0.02)

    def check():
        found = {"forces": dynamics.forces, "lj": dynamics.latest.lj}
        compare(found, dynamics.state(), SETTINGS).check()

    return lambda: dynamics.run(10, report_every=5), check


def survive(count, seed):
    """How many interrupts were followed by a right result. A wrong one raises."""
    rt, water, random = oclnb.Runtime(), oclnb.water(100), np.random.default_rng(seed)
    subjects = []
    for work, check in (
        evaluations(rt, water, [0.0]),
        evaluations(rt, water, [0.3, 0.7]),
        motion(rt, water),
    ):
        work()
        began = time.perf_counter()
        work()
        subjects.append((work, check, time.perf_counter() - began))
    survived = 0
    for work, check, seconds in itertools.islice(itertools.cycle(subjects), count):
        interrupt(work, random.uniform(1e-5, 2 * seconds))
        if random.random() < 0.3:  # A second one lands in the recovery from the first.
            interrupt(work, random.uniform(1e-5, 0.02))
        check()
        survived += 1
    return survived
