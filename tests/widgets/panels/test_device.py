from contextlib import closing

import pytest

import oclnb
from tests.support.panels import visible_html


@pytest.fixture
def panel(rt):
    with closing(oclnb.DevicePanel(rt)) as opened:
        yield opened


def test_typing_narrows_the_table(panel):
    panel.search_box.value = "address_bits"
    assert [row.name for row in panel.inspection.rows] == ["CL_DEVICE_ADDRESS_BITS"]
    assert "CL_DEVICE_VERSION" not in visible_html(panel)
    assert panel.inspection.devices[0].ext_option in visible_html(panel)


def test_differences_need_a_second_device_and_export_as_shown(panel, dry_rt):
    assert panel.differences_box.disabled
    panel.other_choice.value = dry_rt.device.id
    panel.differences_box.value = True
    panel.search_box.value = "intel"
    assert panel.inspection.rows
    assert all(row.differs for row in panel.inspection.rows)
    assert eval(panel.to_python().splitlines()[-1]) == panel.inspection


def test_follows_another_runtime(panel, dry_rt):
    panel.set_runtime(dry_rt)
    assert panel.inspection.devices[0].name == dry_rt.device.name
