"""Made-up times, for what only shows them or chooses by them."""

from dataclasses import replace
from unittest import mock

from oclnb.nonbonded import Timings
from oclnb.opencl.timing import Timing
from oclnb.tuning import Sweep


def timings_of(samples, kernel, device, atoms, fault=None):
    stages = {
        stage: Timing(times, times, fault if stage == "kernel" else "host code has no events")
        for stage, times in samples.items()
    }
    return Timings(stages, kernel, device, atoms)


def sweeps_taking(define, samples):
    """A patch, under which a sweep's variant has the `samples` in ms for its value of `define`."""
    keep = Sweep._keep

    def keep_made_up(sweep, point):
        times = samples.get(point.variant.get(define))
        keep(sweep, replace(point, timing=Timing(times, times)) if times and point.ok else point)

    return mock.patch.object(Sweep, "_keep", keep_made_up)
