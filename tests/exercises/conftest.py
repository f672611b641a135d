import pytest

import oclnb


@pytest.fixture(scope="session")
def on_device(device):
    with oclnb.Runtime(device) as runtime:
        yield runtime
