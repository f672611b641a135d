import pytest

from oclnb.forces import positions


@pytest.fixture
def card(on_device, monkeypatch):
    """The device, treated as a card with memory of its own."""
    if "cl_khr_fp64" not in on_device.device.extensions:
        pytest.skip("the device has no doubles")
    monkeypatch.setattr(positions, "converts_on", lambda device: True)
    return on_device
