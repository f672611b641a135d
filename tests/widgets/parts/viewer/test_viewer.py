"""What the 3D view draws, and what stands in for it."""

import dataclasses
import io
import json
from contextlib import closing

import numpy as np
import pytest
from matplotlib.image import imread

import oclnb
from oclnb.widgets.parts.viewer import colouring, scene, viewer
from oclnb.widgets.parts.viewer.scene import Scene
from tests.support.browser import click
from tests.support.panels import live_widgets, visible_html
from tests.support.waiting import wait_until


def lengths(drawn, positions):
    points = drawn.place(positions)
    return np.linalg.norm(points[drawn.bonds[:, 0]] - points[drawn.bonds[:, 1]], axis=1)


def test_water_has_two_bonds_a_molecule_and_stays_whole_across_the_box():
    water = oclnb.water(300)
    drawn = Scene(water)
    assert len(drawn.bonds) == 600
    torn = oclnb.physics.box.wrap(water.positions + 0.5, water.box)
    assert lengths(drawn, torn) == pytest.approx(0.1, abs=0.005)
    assert len(Scene(oclnb.argon(200)).bonds) == 0


def test_a_large_system_is_cut_down_around_the_worst_atom(monkeypatch):
    monkeypatch.setattr(scene, "MOST_ATOMS", 300)
    water = oclnb.water(300)
    for only_nearby in (False, True):
        drawn = Scene(water, 17, only_nearby)
        assert 17 in drawn.atoms and len(drawn.atoms) <= 300 and drawn.box is None
        assert f"{len(drawn.atoms)} of 900 atoms" in drawn.remark
        assert np.abs(drawn.place(water.positions)).max() < 1.1


def test_residues_lie_in_the_outline_of_a_slanted_box():
    water = oclnb.water(300)
    box = water.box[0, 0] * np.array([[1, 0, 0], [0, 1, 0], [0.5, 0.5, 0.7]])
    drawn = Scene(water.replace(box=box))
    oxygens = drawn.place(water.positions)[::3] @ np.linalg.inv(drawn.box)
    assert oxygens.min() > -1e-9 and oxygens.max() < 1 + 1e-9


def test_water_can_be_hidden_but_for_the_worst_atoms_molecule():
    salt = oclnb.salt_water(200)
    ions = int((~scene.is_water(salt)).sum())
    assert len(Scene(salt, int(scene.is_water(salt).argmax()), hide_water=True).atoms) == ions + 3
    with closing(oclnb.AtomViewer(salt)) as view:
        view.water_box.value = True
        assert len(view._scene.atoms) == ions > 0 and view._scene.box is not None
        view.show(oclnb.water(300))
        assert len(view._scene.atoms) == 900 and view.water_box.layout.display == "none"


def test_no_value_is_coloured_nearly_black():
    colours = colouring.by_value(np.linspace(0, 1, 50), "kJ/mol").colours
    assert colours.mean(axis=1).min() > 120


def test_values_that_are_not_finite_stand_out():
    colours, key = colouring.by_value(np.array([0.0, np.nan, 2.0, np.inf]), "kJ/mol")
    assert len({tuple(colour) for colour in colours}) == 3 and "2 not finite" in key


def test_a_wrong_force_is_coloured_marked_and_named_as_text(rt):
    water = oclnb.water(300)
    water = dataclasses.replace(water, atom_names=["<i>"] * 900)
    result = oclnb.Nonbonded(rt, water).compute()
    forces = result.forces.copy()
    forces[42] += 1000
    before = live_widgets()
    with closing(oclnb.AtomViewer(water, result, oclnb.physics.compare(forces, water))) as view:
        assert view.colour_box.options == ("element", "energy", "force error")
        assert "Worst: atom 42 (&lt;i&gt; of" in visible_html(view)
        assert view.figure().axes
        with pytest.raises(oclnb.InputError, match="900 atoms, and the system 200"):
            view.show(oclnb.argon(200), result)
    assert len(live_widgets() - before) <= 1  # The bundle stays for the next view.


def test_without_the_bundle_a_picture_stands_in(monkeypatch):
    monkeypatch.setattr(viewer, "bundle_fault", lambda: "Node.js was not found")
    with closing(oclnb.AtomViewer(oclnb.argon(200))) as view:
        assert "still picture, because Node.js was not found" in visible_html(view)


CELLS = [
    "import oclnb\nrt, water = oclnb.Runtime(), oclnb.water(300)",
    "oclnb.AtomViewer(water, oclnb.run_nonbonded(oclnb.Nonbonded(rt, water)), colour='element')",
]


def picture(stage):
    return imread(io.BytesIO(stage.screenshot()))[..., :3]


def inked(pixels):
    return (pixels.min(axis=2) < 0.9).mean()


@pytest.mark.parametrize("site", ["lab", "voila"])
def test_turning_zooming_and_colouring_by_hand(site, chromium, request):
    from playwright.sync_api import expect

    view = request.getfixturevalue(site).open(CELLS)
    page, stage = view.page, view.page.locator(".oclnb-stage[data-frames]")
    first = picture(stage)
    assert inked(first) > 0.05
    expect(page.locator(".jp-RenderedImage img")).to_be_hidden()

    stage.hover()
    page.mouse.down()
    page.mouse.move(stage.bounding_box()["x"] + 60, stage.bounding_box()["y"] + 60, steps=3)
    page.mouse.up()
    wait_until(lambda: np.abs(picture(stage) - first).mean() > 0.01)
    stage.hover()
    page.mouse.wheel(0, 300)
    wait_until(lambda: abs(inked(picture(stage)) / inked(first) - 1) > 0.15)
    stage.dblclick(delay=60)
    wait_until(lambda: np.abs(picture(stage) - first).mean() < 0.002)

    page.locator(".oclnb-viewer select").select_option("force error")
    expect(page.locator(".oclnb-viewer")).to_contain_text("kJ/mol/nm")
    click(page.get_by_label("Only around the worst atom"))
    expect(page.locator(".oclnb-viewer")).to_contain_text("around the worst atom.")
    page.wait_for_timeout(1000)
    wait_until(lambda: (picture(stage).min(axis=2) < 0.9).any(axis=1).mean() > 0.5)  # It is large.
    if site == "lab":
        view.command("docmanager:save")
        [saved] = request.getfixturevalue(site).folder.glob(page.url.split("/")[-1].split("?")[0])
        outputs = json.loads(saved.read_text())["cells"][1]["outputs"]
        assert len(outputs[1]["data"]["image/png"]) > 10_000
        page.reload()
        wait_until(lambda: inked(picture(stage)) > 0.01)


def test_the_nonbonded_panel_shows_its_run_in_3d(rt):
    with closing(oclnb.NonbondedPanel(rt, oclnb.water(300))) as panel:
        panel.show_plot("3d")
        assert panel.plots.viewer.colour_box.options == ("element",)
        panel.run()
        assert panel.plots.viewer.colour_box.value == "force error"
        assert "Worst: atom" in visible_html(panel)
        panel.show_plot("energies")
        assert "Worst: atom" not in visible_html(panel.plots.viewer)
