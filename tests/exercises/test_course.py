"""Each starter fails, each right answer passes, and each likely wrong one is told why."""

import pytest

from oclnb import exercises
from oclnb.exercises import Mistake

STARTERS = {
    "kinetic-energy": "nothing written",
    "last-group": "spare work-items",
    "any-define": "macro precedence",
    "round-trips": "round trips",
    "zero-copy": "misaligned",
    "missing-barrier": "race",
    "minimum-image": "one-sided",
    "lennard-jones": "no force",
    "lost-exclusion": "lost exclusions",
    "reaction-field": "no reaction field",
    "coalesce": "scattered",
    "bank-conflict": "bank conflict",
    "divergence": "divergent",
}
BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"
LAUNCH = "step(len(state), None, on_device)"
RINT = "edges * rint(d / edges)"
# The exercise, the diagnosis (None if the answer is right), and a change to the solution.
ATTEMPTS = [
    ("kinetic-energy", None, "dot(atom.xyz, atom.xyz)", "pow(length(atom.xyz), 2.0f)"),
    ("kinetic-energy", "integer division", "0.5f", "1 / 2"),
    ("kinetic-energy", "no half", "0.5f", "1"),
    ("kinetic-energy", "mass in velocity", "atom.xyz", "atom"),
    ("kinetic-energy", "local id", "get_global_id", "get_local_id"),
    ("kinetic-energy", "wrong values", "0.5f", "0.501f"),
    ("kinetic-energy", "out of bounds", "energies[i]", "energies[i + 1]"),
    ("last-group", None, "if (i < n)", "if (i >= n) return;"),
    ("last-group", "off by one", "i < n", "i <= n"),
    ("last-group", "last atom", "i < n", "i < n - 1"),
    ("last-group", "last group", "i < n", "get_group_id(0) < n / 64"),
    ("any-define", "values skipped", "(PER_ITEM))", "4)"),
    ("any-define", "out of bounds", " && i < n", ""),
    ("round-trips", None, "state.shape)", "state.shape).astype(float)"),
    ("round-trips", "reads in the loop", LAUNCH, f"{LAUNCH}; on_device.read(np.float32)"),
    ("round-trips", "restarted", LAUNCH, f"on_device.upload(state); {LAUNCH}"),
    ("round-trips", "buffer in the loop", LAUNCH, f"step(len(state), None, state); {LAUNCH}"),
    (
        "round-trips",
        "map in the loop",
        LAUNCH,
        f"with on_device.mapped('f4'): pass\n{8 * ' '}{LAUNCH}",
    ),
    ("round-trips", "a step short", "range(n_steps)", "range(1, n_steps)"),
    ("round-trips", "no launch", LAUNCH, "pass"),
    ("round-trips", "no result", "return on_device.read", "return on_device #"),
    ("round-trips", "not fetched", "return on_device.read", "return state #"),
    (
        "zero-copy",
        None,
        "    with shared",
        "    shared.download(storage); return storage\n    with shared",
    ),
    (
        "zero-copy",
        "read copies",
        "return result.copy()",
        "pass\n    return shared.read('f4', state.shape)",
    ),
    ("zero-copy", "misaligned", "oclnb.aligned_empty", "np.empty"),
    ("zero-copy", "copied in", "host=storage", "data=storage"),
    (
        "zero-copy",
        "not fetched",
        "    with shared",
        "    rt.finish(); return storage\n    with shared",
    ),
    ("missing-barrier", None, BARRIER, "barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);"),
    ("missing-barrier", "race", BARRIER, "mem_fence(CLK_LOCAL_MEM_FENCE);"),
    (
        "missing-barrier",
        "race",
        f"shared[me] = count;\n    {BARRIER}",
        f"{BARRIER} shared[me] = count;",
    ),
    ("missing-barrier", "wrong counts", "k < first[i + 1]", "k + 1 < first[i + 1]"),
    ("minimum-image", None, "rint(d / edges)", "floor(d / edges + 0.5f)"),
    ("minimum-image", "towards zero", f"d - {RINT}", "fmod(d, edges)"),
    ("minimum-image", "one box only", RINT, "edges * clamp(rint(d / edges), -1.0f, 1.0f)"),
    ("minimum-image", "cubic", RINT, "edges.x * rint(d / edges.x)"),
    ("minimum-image", "floor", "rint", "floor"),
    ("lennard-jones", None, "1.0f / (r2 * r2 * r2)", "pown(rsqrt(r2), 6)"),
    ("lennard-jones", "self pair", "j == i || ", ""),
    ("lennard-jones", "no cut-off", " || r2 >= cutoff * cutoff", ""),
    ("lennard-jones", "squared cut-off", "cutoff * cutoff", "cutoff"),
    ("lennard-jones", "not normalised", "/ r2 * d", "/ sqrt(r2) * d"),
    ("lennard-jones", "half the pairs", "j == i", "j <= i"),
    ("lennard-jones", "flipped sign", "force +=", "force -="),
    (
        "lost-exclusion",
        None,
        "masks[i * tiles + t];",
        "abs_diff(t, i / 32) < 2 ? masks[i * tiles + t] : 0;",
    ),
    (
        "lost-exclusion",
        "lost exclusions",
        "masks[i * tiles + t];",
        "t >= i / 32 ? masks[i * tiles + t] : 0;",
    ),
    (
        "reaction-field",
        "excluded pairs skipped",
        "r >= cutoff",
        "r >= cutoff || molecules[i] == molecules[j]",
    ),
    ("reaction-field", "flipped reaction field", "- 2.0f * k", "+ 2.0f * k"),
    ("reaction-field", "half the reaction field", "2.0f * k", "k"),
]


def cause_of(exercise, rt, answer, seed):
    try:
        exercise.check(rt, answer, seed=seed)
    except Mistake as mistake:
        return mistake.cause
    return None


def test_every_exercise_is_listed_and_complete():
    assert [each.name for each in exercises.EXERCISES] == list(STARTERS)
    assert all(each.task and len(each.nudges) == 2 and each.lesson for each in exercises.EXERCISES)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "cause"), STARTERS.items(), ids=STARTERS)
def test_starter_fails_and_solution_passes_on_every_input(on_device, name, cause):
    exercise = exercises.get(name)
    for seed in range(1 if exercise.extra else 3):
        assert cause_of(exercise, on_device, exercise.starter, seed) == cause
        assert cause_of(exercise, on_device, exercise.solution, seed) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "cause", "old", "new"), ATTEMPTS, ids=[f"{a[0]}: {a[1] or 'right'}" for a in ATTEMPTS]
)
def test_attempt_gets_its_own_diagnosis(on_device, name, cause, old, new):
    exercise = exercises.get(name)
    assert old in exercise.solution
    assert cause_of(exercise, on_device, exercise.solution.replace(old, new), 0) == cause


def test_missing_barrier_shows_in_the_numbers_and_not_only_in_the_source(on_device):
    exercise = exercises.get("missing-barrier")
    with pytest.raises(Mistake, match="while its partner counted"):
        exercise.check(on_device, exercise.starter)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (BARRIER, f"/* {BARRIER} */", "race"),
        (f"shared[me] = count;\n    {BARRIER}", f"{BARRIER} shared[me] = count;", "race"),
        ("CLK_LOCAL", "CLK_GLOBAL", "wrong fence"),
    ],
)
def test_race_is_refused_even_where_its_numbers_are_right(old, new, cause):
    exercise = exercises.get("missing-barrier")
    with pytest.raises(Mistake) as caught:
        exercise.review(exercise.solution.replace(old, new))
    assert caught.value.cause == cause


@pytest.mark.parametrize("elsewhere", [f"#define WAIT() {BARRIER}", f"void WAIT() {{ {BARRIER} }}"])
def test_barrier_may_be_in_a_macro_or_a_function(rt, elsewhere):
    exercise = exercises.get("missing-barrier")
    answer = f"{elsewhere}\n{exercise.solution.replace(BARRIER, 'WAIT();')}"
    assert cause_of(exercise, rt, answer, 0) is None


def test_size_learnt_from_one_check_fails_the_next(rt):
    exercise = exercises.get("last-group")
    with pytest.raises(Mistake) as caught:
        exercise.check(rt, exercise.starter, seed=1)
    n = caught.value.advice.split()[3].rstrip(",")
    assert cause_of(exercise, rt, exercise.solution.replace("i < n", f"i < {int(n)}"), 2)
