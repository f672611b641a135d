import pytest

import oclnb
from oclnb.nonbonded import KERNELS


@pytest.fixture(scope="session")
def on_device(device):
    """One runtime for each real device, shared so that builds are loaded once."""
    with oclnb.Runtime(device) as runtime:
        yield runtime


@pytest.fixture(params=KERNELS)
def kernel(request):
    return request.param


@pytest.fixture(params=["cpu-clusters", "gpu-clusters"])
def cluster_kernel(request):
    return request.param
