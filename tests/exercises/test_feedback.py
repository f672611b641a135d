"""A wrong force gets its cause, its smallest case and a plot, in exercises and in the workbench."""

import pickle
import re

import numpy as np
import pytest

import oclnb
from oclnb import exercises
from oclnb.opencl.programs.sources import kernel_root
from tests.support.mutations import LENNARD_JONES, mistake_in, verdict_on


@pytest.mark.parametrize(("old", "new", "cause"), LENNARD_JONES, ids=lambda text: text[:24])
def test_slips_in_the_lennard_jones_exercise(rt, old, new, cause):
    mistake = mistake_in(rt, "lennard-jones", lambda text: text.replace(old, new, 1))
    assert mistake.cause == cause
    case = mistake.smallest
    assert len(case.atoms) == (3 if cause == "= for +=" else 2)
    assert not np.allclose(case.found["forces"], case.expected["forces"], rtol=1e-3)
    assert "Found" in str(mistake) and "Expected" in str(mistake)


def test_the_plot_lays_the_students_force_over_the_right_one(rt):
    mistake = mistake_in(rt, "lennard-jones", lambda text: text.replace("force +=", "force -="))
    right, yours = oclnb.plots.plot_small_case(mistake.smallest).axes[0].lines
    assert yours.get_ydata() == pytest.approx(-right.get_ydata(), rel=1e-2)
    assert right.get_ydata()[0] > 0 > right.get_ydata().min()
    assert "<img" in mistake._repr_html_()
    assert str(pickle.loads(pickle.dumps(mistake))) == str(mistake)


@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 3, 4))])
def test_a_lost_exclusion_is_shown_on_atoms_that_the_verdict_names(rt, seed):
    exercise = exercises.get("lost-exclusion")
    with pytest.raises(exercises.Mistake) as caught:
        exercise.check(rt, exercise.starter, seed=seed)
    mistake = caught.value
    shown = re.findall(r"Force on atom (\d+) +(\(.*?\)) +(\(.*?\))", str(mistake))
    assert shown and all(found != expected for _, found, expected in shown)
    assert {atom for atom, _, _ in shown} <= set(re.findall(r"\d+", mistake.advice))
    axes = oclnb.plots.plot_small_case(mistake.smallest).axes[0]
    assert len(axes.get_yticks()) > 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new", "cause", "words"),
    [
        ("interactions.clh", "- 2.0f * k->k_rf}", "+ 2.0f * k->k_rf}", "flipped sign", "k r²"),
        ("interactions.clh", "p.r2 - k->c_rf", "p.r2 + k->c_rf", "flipped sign", "Coulomb shift"),
        ("tile.clh", "on_j->x -= ", "on_j->x += ", "net force", "Along x"),
    ],
)
def test_flipped_signs_in_the_shipped_kernel(rt, file, old, new, cause, words):
    text = (kernel_root() / "nonbonded" / file).read_text()
    verdict = verdict_on(rt, {file: text.replace(old, new, 1)})
    assert verdict.cause == cause and words in verdict.explanation
    assert len(verdict.smallest.atoms) == 2 and "Two atoms are enough" in verdict.report()
