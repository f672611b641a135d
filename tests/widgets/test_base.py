import io
from contextlib import closing

import ipywidgets
import matplotlib
import matplotlib.pyplot as pyplot
import PIL.Image
import pytest

import oclnb
from oclnb.plots import new_figure
from oclnb.widgets import Panel
from oclnb.widgets.controls import FigureView, HtmlView, control, replace_children, row
from tests.support.panels import descendants, live_widgets, visible_html


class Divider(Panel):
    def __init__(self):
        super().__init__("<Divider>")
        self.divisor = control(ipywidgets.IntText, "By", value=2)
        self.go = self.button("Divide", self.divide)
        self.answer, self.picture = HtmlView(), FigureView()
        self.arrange([row(self.divisor, self.go)], [self.answer, self.picture])
        self.watch(lambda: self.mark_stale("divisor changed"), self.divisor)

    def divide(self):
        self.answer.clear()
        with self.busy("Dividing"):
            if self.divisor.value < 0:
                raise oclnb.InputError("<b>negative</b>")
            self.answer.show(f"answer {12 / self.divisor.value}")
        self.mark_fresh()


@pytest.fixture
def panel():
    with closing(Divider()) as opened:
        yield opened


def test_button_shows_the_error_that_the_method_raises(panel):
    panel.go.click()
    assert "answer 6.0" in visible_html(panel)
    panel.divisor.value = 0
    panel.go.click()
    assert "ZeroDivisionError: division by zero" in visible_html(panel)
    assert "answer" not in visible_html(panel)
    assert not panel.go.disabled
    with pytest.raises(ZeroDivisionError):
        panel.divide()

    panel.divisor.value = 3
    panel.go.click()
    assert panel.error is None
    assert "ZeroDivisionError" not in visible_html(panel)


def test_titles_and_errors_stay_text(panel):
    panel.divisor.value = -1
    panel.go.click()
    assert "&lt;b&gt;negative" in visible_html(panel)
    assert "&lt;Divider&gt;" in visible_html(panel)


def test_change_marks_results_stale_unless_made_quietly(panel):
    with panel.quietly():
        panel.divisor.value = 3
    assert not panel.stale
    panel.divisor.value = 4
    assert "Stale: divisor changed" in visible_html(panel)
    panel.divide()
    assert not panel.stale


def test_buttons_rest_until_the_outermost_work_ends(panel):
    stop = panel.own(panel.button("Stop", lambda: None, while_busy=True))
    with panel.busy("Sweeping"):
        panel.divide()
        assert (panel.go.disabled, stop.disabled) == (True, False)
        assert "Sweeping…" in visible_html(panel)
    assert not panel.go.disabled


def test_panel_without_state_offers_no_export(panel):
    assert panel.python_toggle.layout.display == "none"
    with pytest.raises(oclnb.UnsupportedError):
        panel.to_python()


def test_50_redraws_leave_one_opaque_image_and_pyplot_alone(panel):
    backend, figures, widgets = matplotlib.get_backend(), pyplot.get_fignums(), live_widgets()
    pictures, sizes = set(), set()
    for number in range(50):
        figure, axes = new_figure(size=(1.5, 1))
        axes.set_axis_off()
        axes.text(0, 0.5, str(number))
        panel.picture.show(figure)
        pictures.add(bytes(panel.picture.value))
        sizes.add((panel.picture.width, panel.picture.height))
    assert (len(pictures), len(sizes)) == (50, 1)
    assert sum(isinstance(widget, ipywidgets.Image) for widget in descendants(panel)) == 1
    assert (matplotlib.get_backend(), pyplot.get_fignums()) == (backend, figures)
    assert live_widgets() == widgets
    image = PIL.Image.open(io.BytesIO(panel.picture.value)).convert("RGBA")
    assert image.getextrema()[3] == (255, 255)


def test_replaced_children_are_closed_with_their_layouts(panel):
    box = panel.own(row())
    box.layout  # noqa: B018 (ipywidgets 7 makes it on first use)
    before = live_widgets()
    replace_children(box, [row(control(ipywidgets.Checkbox, "Fast"))])
    assert live_widgets() > before
    replace_children(box, [])
    assert live_widgets() == before
