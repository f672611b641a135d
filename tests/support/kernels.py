"""Small sources for tests of builds."""

import dataclasses
import os
import uuid
from pathlib import Path

import numpy as np

from tests.support.needs import need

STORE = "__kernel void store(__global int *out) { out[0] = VALUE; }\n"
WARNS = "__kernel void warns(__global int *out) {\n    out[0] != 1;\n}\n"

GROMACS_DEFINES = (
    "GMX_OCL_FASTGEN EL_RF EELNAME=_ElecRF VDWNAME=_VdwLJ _WARPLESS_SOURCE_ warp_size=32 "
    "c_nbnxnGpuClusterSize=8 NBNXM_MIN_DISTANCE_SQUARED_VALUE_FLOAT=3.82e-07 "
    "c_nbnxnGpuNumClusterPerSupercluster=8 c_nbnxnGpuJgroupSize=4 c_centralShiftIndex=22"
)


def write_files(folder, files):
    """Write {relative name: text}, and return the first file."""
    paths = [Path(folder, name).resolve() for name in files]
    for path, text in zip(paths, files.values(), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return paths[0]


def stored(program):
    """What a program built from STORE computes."""
    out = np.zeros(1, np.int32)
    program.store(1, None, out)
    return out[0]


def unique(source):
    """The source, made new to every cache."""
    return f"{source}// {uuid.uuid4()}\n"


def device_like(device, **facts):
    """The device, claiming other facts about itself."""
    other = dataclasses.replace(device)
    vars(other).update(facts)
    return other


def gromacs_kernels():
    """The include root of GROMACS's OpenCL sources, and its nonbonded kernel file."""
    program = Path(os.environ.get("OCLNB_GMX", "gmx"))
    root = program.resolve().parent.parent / "share/gromacs/opencl"
    need(root.is_dir(), "OCLNB_GMX does not name a GROMACS that has its OpenCL sources")
    return root, root / "gromacs/nbnxm/opencl/nbnxm_ocl_kernels.cl"
