import io
import threading
import warnings
from contextlib import closing
from dataclasses import dataclass

import ipywidgets
import matplotlib
import matplotlib.pyplot as pyplot
import PIL.Image
import pytest

import oclnb
from oclnb.errors import warn
from oclnb.plots import new_figure
from oclnb.widgets import Panel
from oclnb.widgets.core.controls import FigureView, HtmlView, control, replace_children, row
from oclnb.widgets.core.outcome import Inputs
from oclnb.workloads import StoppedError
from tests.support.panels import descendants, live_widgets, visible_html
from tests.support.waiting import wait_until


@dataclass(frozen=True, eq=False)
class Division(Inputs):
    divisor: int
    dividend: int


class Divider(Panel):
    """`gate` holds its work up while it is clear."""

    def __init__(self, rt=None):
        super().__init__("<Divider>", rt)
        self.gate, self.dividend, self.calls = threading.Event(), 12, 0
        self.gate.set()
        self.divisor = control(ipywidgets.IntText, "By", value=2)
        self.track(divisor=self.divisor)
        self.typed = control(ipywidgets.Text, "Number")
        self.watch(lambda: self.set_dividend(self.typed.value), self.typed)
        self.go = self.button("Divide", self.divide, starts=True, primary=True)
        self.answer, self.picture = HtmlView(), FigureView()
        controls = row(self.typed, self.divisor, self.go, self.stop_button)
        self.arrange([controls], [self.answer, self.picture])

    def set_dividend(self, text):
        if not text.isdigit():
            raise oclnb.InputError(f"{text} is no number")
        self.dividend = int(text)
        self.refresh()

    def divide(self):
        return self.perform("Dividing", self.work)

    def inputs(self):
        return Division(self.divisor.value, self.dividend)

    def work(self, inputs, job):
        self.calls += 1
        job.stoppable(self.gate.wait)
        if inputs.divisor < 0:
            fault = oclnb.InputError("divisor must not be <b>negative</b>.")
            raise fault.about("divisor", for_scripts="Use abs().")
        if inputs.divisor == 1:
            warn("Dividing by one is idle.")
        return inputs.dividend / inputs.divisor

    def status(self, value):
        return "divided" if value else "ready", "good"

    def render(self, inputs, outcome):
        self.put(self.typed, str(self.dividend))
        self.answer.show(outcome and outcome.value and f"answer {outcome.value}")


@pytest.fixture
def panel():
    with closing(Divider()) as opened:
        yield opened
        opened.gate.set()


def press(panel):
    panel.go.click()
    panel.job.wait()
    return visible_html(panel)


def test_button_shows_the_error_that_the_method_raises(panel):
    assert "answer 6.0" in press(panel)
    panel.divisor.value = 0
    shown = press(panel)
    assert "ZeroDivisionError: division by zero" in shown and ">failed<" in shown
    assert "answer" not in shown and not panel.go.disabled
    with pytest.raises(ZeroDivisionError):
        panel.wait()
    with pytest.raises(ZeroDivisionError):
        panel.divide()

    panel.divisor.value = 3
    assert panel.error is None and "Before your change" in visible_html(panel)
    assert "ZeroDivisionError" not in press(panel)


def test_an_error_names_its_control_stays_text_and_costs_no_result(panel):
    panel.divide()
    panel.divisor.value = -1
    shown = press(panel)
    assert "“By” must not be &lt;b&gt;negative" in shown and "abs()" not in shown
    assert "&lt;Divider&gt;" in shown and "answer 6.0" in shown and "divided" not in shown
    assert str(panel.error) == "divisor must not be <b>negative</b>. Use abs()."


def test_results_are_stale_exactly_while_the_inputs_differ(panel):
    panel.divide()
    panel.divisor.value = 4
    assert panel.stale and "Stale: divisor changed" in visible_html(panel)
    panel.divisor.value = 2
    assert not panel.stale and "divided" in visible_html(panel)


def test_a_change_during_the_work_leaves_its_result_stale(panel):
    panel.gate.clear()
    panel.go.click()
    wait_until(lambda: panel.calls)
    panel.divisor.value = 4
    panel.gate.set()
    panel.wait()
    assert panel.stale and "answer 6.0" in visible_html(panel)


def test_another_panel_shows_only_the_present_refusal(panel):
    with closing(Divider(panel.bench)) as other:
        other.inputs = panel.current_inputs
        panel.typed.value = "3 +"
        other.start()
        other.job.wait()
        panel.typed.value = "x"
        assert "X is no number" in visible_html(other) and "3 +" not in visible_html(other)


def test_a_refused_text_stays_in_its_box_and_nothing_runs_until_it_is_mended(panel):
    panel.divide()
    panel.typed.value = "1o"
    panel.divisor.value = 3
    shown = press(panel)
    assert "1o is no number" in shown and "divided" not in shown
    assert (panel.typed.value, panel.calls) == ("1o", 1)
    panel.typed.value = "9"
    assert "answer 3.0" in press(panel)

    panel.typed.value = "bad"
    panel.set_dividend("6")
    assert (panel.typed.value, panel.error, panel.divide()) == ("6", None, 2)


def test_work_has_a_clock_and_stop_and_a_double_click_is_one_run(panel):
    assert panel.stop_button.disabled
    panel.gate.clear()
    panel.go.click()
    panel.go.click()
    wait_until(lambda: "Dividing… 1 s" in visible_html(panel))
    assert (panel.go.disabled, panel.stop_button.disabled, panel.calls) == (True, False, 1)
    with pytest.raises(oclnb.InputError, match="still at work"):
        panel.divide()
    panel.stop_button.click()
    with pytest.raises(StoppedError):
        panel.wait()
    assert ">stopped<" in visible_html(panel) and not panel.go.disabled


def test_a_warning_is_shown_in_the_panel_and_leaves_the_filters_alone(panel, monkeypatch):
    monkeypatch.setattr(warnings, "catch_warnings", None)
    monkeypatch.setattr(warnings, "warn", None)
    panel.divisor.value = 1
    assert "Dividing by one is idle." in press(panel)


def test_a_fault_in_drawing_is_shown_and_kept_until_drawing_works(panel, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(panel, "render", lambda inputs, outcome: panel.no_such_view)
        panel.refresh()
        assert isinstance(panel.error, AttributeError) and "no_such_view" in visible_html(panel)
    panel.refresh()
    assert panel.error is None


def test_a_note_goes_with_the_results_that_it_was_about(panel):
    for change in (panel.divide, lambda: panel.set_dividend("4")):
        panel.say(oclnb.display.note("Saved."))
        assert "Saved." in visible_html(panel)
        change()
        assert "Saved." not in visible_html(panel)


def test_listeners_hear_once_of_each_change_and_result(panel):
    heard = []
    panel.on_change(lambda panel: heard.append(panel.stale))
    panel.divide()
    panel.divisor.value = 3
    panel.refresh()
    assert heard == [False, True]


def test_panel_without_state_offers_no_export(panel):
    assert panel.python_toggle.layout.display == "none"
    with pytest.raises(oclnb.UnsupportedError):
        panel.to_python()


@pytest.mark.parametrize("given", [lambda c: c, lambda c: c.runtime], ids=["panel", "runtime"])
def test_it_follows_a_context_until_it_is_given_a_runtime_of_its_own(given, rt):
    with closing(oclnb.ContextPanel()) as context, closing(Divider(given(context))) as panel:
        assert context.runtime.device.name in visible_html(panel)
        assert context.select() is panel.rt
        panel.set_runtime(rt)
        context.select()
        assert panel.rt is rt


def test_anything_else_is_refused():
    with pytest.raises(oclnb.InputError, match=r"a Runtime or a ContextPanel .* not str"):
        Divider("cpu")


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
