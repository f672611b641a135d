from contextlib import closing

import pytest

import oclnb
from oclnb.widgets.connected import RuntimePanel
from tests.support.panels import visible_html


@pytest.fixture
def context():
    with closing(oclnb.ContextPanel()) as opened:
        yield opened


@pytest.mark.parametrize("given", [lambda c: c, lambda c: c.runtime], ids=["panel", "runtime"])
def test_panel_follows_the_context_and_names_the_device(context, given):
    with closing(RuntimePanel("Follower", given(context))) as panel:
        assert context.runtime.device.name in visible_html(panel)
        assert context.select() is panel.rt
    assert context.select() is not panel.rt


def test_runtime_of_the_users_own_is_kept(context):
    with oclnb.Runtime() as rt, closing(RuntimePanel("Follower", context)) as panel:
        panel.set_runtime(rt)
        context.select()
        assert panel.rt is rt


def test_anything_else_is_refused():
    with pytest.raises(oclnb.InputError, match=r"a Runtime or a ContextPanel .* not str"):
        RuntimePanel("Follower", "cpu")
