from contextlib import closing

import pytest

import oclnb
from oclnb.opencl import Health
from oclnb.opencl.hardware import dryrun, health
from oclnb.widgets.core.bench import Bench
from tests.support.needs import need_dry_run
from tests.support.panels import visible_html


@pytest.fixture
def panel():
    need_dry_run()
    with closing(oclnb.ContextPanel("cpu", diagnostics=False)) as opened:
        yield opened


def test_without_the_extension_the_checkbox_is_disabled_with_a_reason(panel):
    assert panel.diagnostics_box.disabled
    assert "it lacks cl_intel_driver_diagnostics" in visible_html(panel)
    assert "estimates only" in visible_html(panel)


def test_ticking_the_checkbox_brings_driver_hints(panel):
    seen = []
    panel.on_change(lambda changed: seen.append(changed.runtime))
    panel.device_choice.value = "intel-dry-run"
    panel.diagnostics_box.value = True
    assert [rt.diagnostics for rt in seen] == [False, True]
    panel.runtime.buffer("forces", 4096).read("uint8")
    assert any(hint.source == "driver" for hint in panel.runtime.hints)
    assert not seen[0].closed


def test_wish_for_diagnostics_outlasts_a_device_without_them(panel):
    real = panel.runtime.device
    panel.hints_button.click()
    assert panel.runtime.diagnostics
    panel.select(real)
    assert (panel.diagnostics_box.value, panel.diagnostics_box.disabled) == (False, True)
    panel.device_choice.value = "intel-dry-run"
    assert panel.diagnostics_box.value
    panel.back_button.click()
    assert panel.runtime.device == real


def test_last_level_cannot_be_unticked(panel):
    panel.select("intel-dry-run", diagnostics=True, levels=["bad", "good"])
    panel.level_boxes["good"].value = False
    assert panel.runtime.levels == ("bad",)
    panel.level_boxes["bad"].value = False
    assert "Keep at least one level" in visible_html(panel)
    assert panel.level_boxes["bad"].value


def test_broken_device_is_refused_and_the_old_runtime_stays(panel, monkeypatch):
    real, before = panel.runtime.device, panel.select("intel-dry-run")
    monkeypatch.setattr(health, "remembered_check", lambda _: Health("It crashed.", "Mend it."))
    panel.device_choice.value = real.id
    assert "It crashed. Mend it." in visible_html(panel)
    assert (panel.runtime, panel.device_choice.value) == (before, "intel-dry-run")
    with pytest.raises(oclnb.DeviceError):
        panel.select(real)


def test_exported_cell_opens_the_same_runtime(panel):
    panel.select("intel-dry-run:dg1", diagnostics=True, levels="bad")
    exec(panel.to_python(), names := {})
    with names["rt"] as rt:
        assert (rt.device.model, rt.diagnostics, rt.levels) == ("dg1", True, ("bad",))


def test_misspelt_device_raises_at_once():
    with pytest.raises(oclnb.DeviceError, match="No device matches 'gup'"):
        oclnb.ContextPanel("gup")


@pytest.mark.parametrize("in_a_layout", [False, True])
def test_a_button_fetches_intels_driver_and_then_the_checkbox_works(monkeypatch, in_a_layout):
    need_dry_run()
    outcomes = [oclnb.DeviceError("There is no network."), None]

    def install(progress):
        progress("Downloading")
        if failure := outcomes.pop(0):
            raise failure
        missing.undo()

    monkeypatch.setattr("oclnb.widgets.panels.context.install_intel_driver", install)
    with pytest.MonkeyPatch.context() as missing:
        missing.setattr(dryrun, "available_models", dict)
        missing.setattr(dryrun, "can_install", lambda: True)
        bench = Bench() if in_a_layout else None
        with closing(oclnb.ContextPanel("cpu", False, bench=bench)) as panel:
            assert panel.diagnostics_box.disabled and panel.fetch_button.layout.display != "none"
            panel.fetch_button.click()
            with pytest.raises(oclnb.DeviceError):
                panel.wait()
            assert "no network" in visible_html(panel) and panel.diagnostics_box.disabled

            panel.fetch_button.click()
            panel.wait()
            assert panel.diagnostics_box.value and not panel.diagnostics_box.disabled
            assert panel.fetch_button.layout.display == "none"
            assert panel.runtime.dry_run is not in_a_layout
            hinting = panel.bench.stand_in or panel.runtime
            hinting.buffer("forces", 4096).read("uint8")
            assert any(hint.source == "driver" for hint in hinting.hints)
