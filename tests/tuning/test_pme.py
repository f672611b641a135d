"""The survey of PME's error and time, and its plot."""

import numpy as np
import pytest

import oclnb
from oclnb import Settings
from oclnb.physics import reference, reference_pme, reference_reciprocal
from oclnb.tuning import PMEChoice, PMESurvey, survey_pme
from tests.support.figures import drawn_text

SETTINGS = Settings(coulombtype="pme", cutoff=0.8)


def test_the_errors_are_those_of_float64_pme_against_the_exact_sum(rt, tmp_path):
    water, steps = oclnb.water(216), []
    survey = survey_pme(
        rt, water, SETTINGS, spacings=[0.08, 0.2], orders=[6], cutoffs=[0.9], samples=1,
        progress=lambda *step: steps.append(step),
    )  # fmt: skip
    assert len(survey.choices) == 3 * 2 * 2 and steps[-1] == (12, 12)
    assert (survey.given.grid, survey.given.order, survey.given.cutoff) == ((16, 16, 16), 4, 0.8)

    charges = water.replace(c6=0 * water.c6, c12=0 * water.c12)
    tight = SETTINGS.replace(cutoff=0.9, ewald_rtol=1e-9)
    exact = reference(charges, tight).forces + reference_reciprocal(charges, tight).forces
    for choice in survey.choices[::3]:
        forces = sum(part(charges, choice.settings).forces for part in (reference, reference_pme))
        expected = np.linalg.norm(forces - exact) / np.linalg.norm(exact)
        assert choice.force_error == pytest.approx(expected, rel=0.02)
        assert choice.mesh_ms > 0 and choice.short_range_ms > 0 and choice.settings.rvdw == 0.8

    best = survey.cheapest(1e-4)
    (tmp_path / "best.mdp").write_text(f"coulombtype = PME\n{best.mdp}\n")
    again = Settings.from_mdp(tmp_path / "best.mdp")
    assert again == best.settings
    assert oclnb.all_terms(water, again) == [oclnb.PME(best.grid, best.order)]


@pytest.fixture
def made_up():
    rows = [(12, 4, 1e-2, 1.0), (16, 4, 1e-3, 2.0), (16, 5, 2e-3, 3.0), (32, 5, 1e-5, 4.0)]
    choices = tuple(
        PMEChoice(SETTINGS.replace(pme_order=order), (n, n, n), 2 / n, error, error, ms, 1.0)
        for n, order, error, ms in rows
    )
    return PMESurvey(choices, choices[1], "$water$ <b>", "a device")


def test_the_cheapest_is_the_quickest_that_is_good_enough(made_up):
    first, second, _, last = made_up.choices
    assert [made_up.cheapest(error) for error in (0.1, 5e-3, 1e-4)] == [first, second, last]
    assert made_up.front() == [first, second, last]
    with pytest.raises(oclnb.InputError, match="the least is 1e-05"):
        made_up.cheapest(1e-6)
    for wrong in (0, float("nan"), "small"):
        with pytest.raises(oclnb.InputError, match="positive number"):
            made_up.cheapest(wrong)


def test_the_plot_names_the_given_and_the_cheapest(made_up):
    text = drawn_text(oclnb.plots.plot_pme(made_up, error=1e-4))
    assert "Given: 16 × 16 × 16, order 4" in text and "Cheapest for 0.0001: 32 × 32 × 32" in text


@pytest.mark.parametrize(
    ("system", "settings", "options", "words"),
    [
        (oclnb.water, Settings(cutoff=0.8), {}, "needs coulombtype = pme"),
        (oclnb.argon, SETTINGS, {}, "no Coulomb forces"),
        (oclnb.water, SETTINGS, {"spacings": 0.1}, "list of numbers"),
        (oclnb.water, SETTINGS, {"orders": [2]}, "pme-order"),
        (oclnb.water, SETTINGS, {"cutoffs": [0.7]}, "rvdw"),
        (oclnb.water, SETTINGS, {"cutoffs": [5]}, "half the box"),
    ],
)
def test_bad_input_is_refused(rt, system, settings, options, words):
    with pytest.raises(oclnb.InputError, match=words):
        survey_pme(rt, system(216), settings, **options)
