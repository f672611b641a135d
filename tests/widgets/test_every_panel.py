"""What every panel promises. `tests/support/panels.py` lists them."""

import ast
import gc
import re
import threading
from contextlib import chdir, closing

import ipywidgets
import pytest

import oclnb
from tests.support.needs import need_dry_run
from tests.support.panels import PANELS, SET_UP, descendants, live_widgets, visible_html


@pytest.fixture(scope="module", params=PANELS, ids=lambda case: case.name)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def names(case, tmp_path_factory):
    """The variables of a notebook in which the panel was opened and used."""
    with chdir(tmp_path_factory.mktemp("panel")):
        exec(f"{SET_UP}\n{case.cell}", variables := {})
        with variables["rt"], closing(variables["panel"]):
            assert variables["panel"].error is None
            yield variables


@pytest.fixture
def panel(names):
    return names["panel"]


def test_every_public_panel_is_listed():
    exported = {name: getattr(oclnb.widgets, name) for name in oclnb.widgets.__all__}
    panels = {
        name
        for name, kind in exported.items()
        if isinstance(kind, type) and oclnb.widgets.Panel in kind.__mro__[1:]
    }
    assert panels == {case.name for case in PANELS}


def test_uses_only_widgets_that_every_front_end_shows(panel):
    for widget in descendants(panel):
        assert widget._view_module in ("@jupyter-widgets/controls", "anywidget"), widget
        assert not isinstance(widget, ipywidgets.Tab), "Colab may not show a Tab"


def test_repr_is_short_and_stable(case, names, panel):
    with closing(eval(case.make, names)) as one, closing(eval(case.make, names)) as other:
        assert repr(one) == repr(other)
    assert case.name in repr(panel)
    assert len(repr(panel)) < 200
    assert not re.search(r"0x[0-9a-f]{5}|\d ms\b", repr(panel))


def test_exported_cell_runs_by_itself_without_widgets(case, panel):
    cell = panel.to_python()
    assert any(isinstance(node, ast.Call) for node in ast.walk(ast.parse(cell)))
    before = live_widgets()
    exec(cell, {})
    assert live_widgets() == before


def test_it_takes_a_context_panel_follows_it_and_names_its_device(case, names):
    need_dry_run()
    with (
        closing(oclnb.ContextPanel(names["rt"])) as context,
        closing(eval(case.make.replace("(rt", "(context"), names | {"context": context})) as panel,
    ):
        dry_run = context.select("intel-dry-run", diagnostics=True)
        chosen = [getattr(part, "label", None) or "" for part in descendants(panel)]
        assert dry_run.device.name in " ".join([visible_html(panel), *chosen])
        assert names["rt"].device.name not in visible_html(panel.children[1].children[0])


def test_toggle_shows_the_exported_cell(panel):
    listing = oclnb.display.code_block(panel.to_python())
    assert listing not in visible_html(panel)
    panel.python_toggle.value = True
    assert listing in visible_html(panel)


def test_using_it_again_makes_no_widget_and_keeps_the_repr(case, names, panel):
    before = live_widgets(), repr(panel)
    exec(case.use, names)
    assert (live_widgets(), repr(panel)) == before


@pytest.mark.slow
def test_repeated_openings_leave_no_widget_thread_or_context(case, names):
    def census():
        gc.collect()
        kinds = (oclnb.Runtime, oclnb.widgets.Panel)
        objects = sum(issubclass(type(thing), kinds) for thing in gc.get_objects())
        return live_widgets(), set(threading.enumerate()), objects

    widgets, threads, objects = census()
    for cycle in range(10):
        with closing(eval(case.make, names)) as panel:
            if cycle == 0:
                exec(case.use, {**names, "panel": panel})
    del panel
    widgets_after, threads_after, objects_after = census()
    assert not widgets_after - widgets
    assert not threads_after - threads
    assert objects_after <= objects
