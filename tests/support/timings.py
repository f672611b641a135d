"""Made-up times, for what only shows them."""

from oclnb.nonbonded import Timings
from oclnb.opencl.timing import Timing


def timings_of(samples, kernel, device, atoms, fault=None):
    stages = {
        stage: Timing(times, times, fault if stage == "kernel" else "host code has no events")
        for stage, times in samples.items()
    }
    return Timings(stages, kernel, device, atoms)
