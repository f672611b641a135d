"""The nonbonded panel's formula box and sliders."""

from contextlib import closing

import pytest

import oclnb
from oclnb import Potential
from tests.support.browser import click


@pytest.mark.slow
def test_an_example_gets_sliders_that_change_no_source(panel):
    controls = panel.form.potential
    assert controls.widget.layout.display == "none"
    controls.menu.value = "Morse"
    before = panel.calculation().request
    assert list(controls.sliders) == ["D", "a", "r0"] and controls.widget.layout.display is None
    controls.sliders["D"].slider.value = 1.5
    controls.sliders["r0"].box.value = -3
    assert panel.system.potential == Potential.morse(D=1.5, r0=-3)
    assert controls.sliders["r0"].slider.value == -3 and controls.menu.value == "Morse"
    assert panel.calculation().request.is_like(before)
    controls.menu.value = "own"
    assert panel.system.potential is None and not panel.calculation().request.overrides


def test_a_typed_formula_keeps_values_and_a_refused_one_keeps_its_text(panel):
    controls = panel.form.potential
    panel.select(potential=Potential.yukawa(A=3))
    controls.formula.value = "A * exp(-r / length) + c12 / r^12"
    typed = panel.system.potential
    assert typed.parameters == {"A": 3, "length": 1}
    controls.formula.value = "A * exp(-r"
    assert "brackets" in str(panel.error) and panel.system.potential == typed
    assert controls.formula.value == "A * exp(-r"
    assert "not in use" in controls.remark.value
    controls.formula.value = typed.formula
    assert panel.error is None and not controls.remark.value
    for label in ("own", "typed"):
        controls.menu.value = label
    assert panel.system.potential == typed


def test_a_potential_for_other_atoms_changes_nothing(panel):
    per_atom = Potential("a1 * a2 / r", a=panel.system.masses)
    panel.select(potential=per_atom)
    with pytest.raises(oclnb.InputError, match="a has 900 values"):
        panel.select(system="argon")
    assert panel.system.potential == per_atom
    panel.select(system="argon", potential=None)


@pytest.mark.slow
def test_a_run_with_an_editor_is_verified_and_exported(rt):
    editor = oclnb.KernelPanel(rt, "nonbonded/all_pairs.cl")
    with closing(editor), closing(oclnb.NonbondedPanel(rt, "argon", editor=editor)) as panel:
        panel.select(potential=Potential.soft_core(), kernel="cpu-clusters")
        assert not editor.request.overrides and panel.workload.request.overrides
        panel.show_plot("potential")
        run, cell = panel.run(), panel.to_python()
        panel.select(potential=Potential.soft_core(0.7))
        assert panel.stale
        panel.select(potential=Potential.soft_core())
        assert not panel.stale
    assert "oclnb.Potential('lambda * " in cell and "overrides" not in cell
    exec(cell, variables := {})
    assert variables["run"].result.lj == pytest.approx(run.result.lj)


def test_by_hand(lab):
    from playwright.sync_api import expect

    cell = "import oclnb\noclnb.NonbondedPanel(oclnb.Runtime(), 'argon')"
    panel = lab.open([cell]).output(0)
    panel.locator("select", has_text="Your formula").select_option(label="Morse")
    formula = panel.get_by_label("V(r) =")
    expect(formula).to_have_value(Potential.morse().formula)
    formula.click()
    formula.press("End")
    formula.press_sequentially(" + b / r^12\n", delay=20)
    boxes = panel.locator(".oclnb-potential input[type=number]")
    expect(boxes).to_have_count(4)
    boxes.last.fill("0")
    boxes.last.press("Enter")
    panel.locator(".noUi-handle").first.press("ArrowRight")
    expect(boxes.first).to_have_value("1.01")
    click(panel.get_by_role("button", name="Run", exact=True))
    expect(panel).to_contain_text("within 1e-05 of float64", timeout=120_000)
