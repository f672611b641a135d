"""What every panel promises. `tests/support/panels.py` lists them."""

import ast
import gc
import re
import threading
from contextlib import closing

import ipywidgets
import pytest

import oclnb
from tests.support.panels import PANELS, descendants, live_widgets, visible_html

each_panel = pytest.mark.parametrize("case", PANELS, ids=lambda case: case.name)


@pytest.fixture
def panel(case, rt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(case.open(rt)) as opened:
        case.exercise(opened, rt)
        assert opened.error is None
        yield opened


def test_every_public_panel_is_listed():
    exported = {name: getattr(oclnb.widgets, name) for name in oclnb.widgets.__all__}
    panels = {
        name
        for name, kind in exported.items()
        if isinstance(kind, type) and oclnb.widgets.Panel in kind.__mro__[1:]
    }
    assert panels == {case.name for case in PANELS}


@each_panel
def test_uses_only_widgets_that_every_front_end_shows(panel):
    for widget in descendants(panel):
        assert widget._view_module == "@jupyter-widgets/controls", widget
        assert not isinstance(widget, ipywidgets.Tab), "Colab may not show a Tab"


@each_panel
def test_repr_is_short_and_stable(case, panel, rt):
    with closing(case.open(rt)) as twin:
        case.exercise(twin, rt)
        assert repr(twin) == repr(panel)
    assert case.name in repr(panel)
    assert len(repr(panel)) < 200
    assert not re.search(r"0x[0-9a-f]{5}|\d ms\b", repr(panel))


@each_panel
def test_exported_cell_runs_by_itself_without_widgets(panel):
    cell = panel.to_python()
    assert any(isinstance(node, ast.Call) for node in ast.walk(ast.parse(cell)))
    before = live_widgets()
    exec(cell, {})
    assert live_widgets() == before


@each_panel
def test_toggle_shows_the_exported_cell(panel):
    listing = oclnb.display.code_block(panel.to_python())
    assert listing not in visible_html(panel)
    panel.python_toggle.value = True
    assert listing in visible_html(panel)


@each_panel
def test_redrawing_leaves_no_more_widgets(case, panel, rt):
    before = len(live_widgets())
    case.exercise(panel, rt)
    assert len(live_widgets()) == before


@each_panel
def test_100_openings_leave_no_widget_thread_or_context(case, rt):
    def census():
        gc.collect()
        kinds = (oclnb.Runtime, oclnb.widgets.Panel)
        objects = sum(issubclass(type(thing), kinds) for thing in gc.get_objects())
        return live_widgets(), set(threading.enumerate()), objects

    case.open(rt).close()  # The first one loads modules.
    widgets, threads, objects = census()
    for cycle in range(100):
        with closing(case.open(rt)) as panel:
            if cycle == 0:
                case.exercise(panel, rt)
    del panel
    widgets_after, threads_after, objects_after = census()
    assert not widgets_after - widgets
    assert not threads_after - threads
    assert objects_after <= objects
