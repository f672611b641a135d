"""Answers whose numbers alone would get the wrong verdict."""

import sys

import pytest

import oclnb
from oclnb import exercises
from oclnb.exercises import kernel_exercise
from tests.exercises.test_course import BARRIER, cause_of

PAST, SERIAL, UNMAPPED = "read past the end", "work not shared", "used after unmap"
MOVE = "if (i < n)\n        moved[i] = positions[i] + dt * velocities[i];"
EARLY_READ = "float4 p = %s; if (i < n) moved[i] = p + dt * velocities[i];"
SHARE = "uint i = START(me); i < START(me + 1) && i < n; i++"
COPY = "return result.copy()"
PARTNER = ("shared[partner]", "counts[i - me + partner]")
GLOBAL = ("CLK_LOCAL", "CLK_GLOBAL")
BLEND = "blended[i] = a[i] + share * b[i];"
# The exercise, the diagnosis (None if the answer is right), and changes to the solution.
ATTEMPTS = [
    ("last-group", PAST, (MOVE, EARLY_READ % "positions[i]")),
    ("last-group", PAST, (MOVE, EARLY_READ % "positions[min(i, n)]")),
    ("last-group", None, (MOVE, EARLY_READ % "positions[min(i, n - 1)]")),
    ("any-define", SERIAL, (SHARE, "uint i = 0; me == 0 && i < n; i++")),
    ("any-define", None, (SHARE, "uint i = me; i < n; i += get_global_size(0)")),
    ("round-trips", "nothing uploaded", ("data=state", "state.nbytes")),
    ("zero-copy", UNMAPPED, (COPY, "return result")),
    ("zero-copy", UNMAPPED, (COPY, "view = result[:]\n    return view.astype(float)")),
    ("zero-copy", UNMAPPED, (COPY, "pass\n    return storage")),
    ("zero-copy", None, (COPY, "return storage.copy()")),
    (
        "zero-copy",
        None,
        ("    storage[:] = state\n", ""),
        (
            "    step(",
            "    with shared.mapped('f4', state.shape, 'w') as a: a[:] = state\n    step(",
        ),
    ),
    ("missing-barrier", None, PARTNER, GLOBAL),
    ("missing-barrier", "wrong fence", PARTNER),
    ("missing-barrier", "wrong fence", GLOBAL),
    ("lost-exclusion", "exclusions guessed", ("!(mask >> k & 1)", "r > 0.164f")),
    ("reaction-field", "exclusions guessed", ("molecules[i] == molecules[j]", "r < 0.164f")),
    ("coalesce", "scattered", ("a[i]", "a[i] + 0 * ((volatile __global float *)a)[column * n]")),
    (
        "coalesce",
        SERIAL,
        (BLEND, f"if (i < 32) for (uint i = column; i < n * n; i += 32) {BLEND}"),
    ),
    ("coalesce", "partly written", (BLEND, f"if (row) {BLEND}")),
    ("bank-conflict", "bank conflict", ("[33]", "[34]")),
    ("bank-conflict", "scattered", ("= tile[x][y]", "= grid[(top + x) * n + left + y]")),
    (
        "bank-conflict",
        None,
        ("[33]", "[32]"),
        ("tile[y][x]", "tile[y][x ^ y]"),
        ("tile[x][y]", "tile[x][x ^ y]"),
    ),
    ("divergence", "wrong values", ("step = 0", "step = 1")),
    (
        "divergence",
        None,
        ("me < n / 2 ? 2 * me : 2 * (me - n / 2) + 1", "me / 64 * 64 + me % 32 * 2 + me / 32 % 2"),
    ),
    (
        "divergence",
        "both branches",
        ("if (i % 2 == 0) {", "float y = x; {"),
        ("} else {", "} {"),
        ("x -= dt * x * x", "y -= dt * y * y"),
        ("end[i] = x", "end[i] = x * (1 - i % 2) + y * (i % 2)"),
    ),
]


def changed(name, *changes):
    answer = exercises.get(name).solution
    for old, new in changes:
        assert old in answer
        answer = answer.replace(old, new)
    return answer


@pytest.mark.parametrize("attempt", ATTEMPTS, ids=[f"{a[0]}: {a[1] or 'right'}" for a in ATTEMPTS])
def test_verdict(on_device, attempt):
    name, cause, *changes = attempt
    assert cause_of(exercises.get(name), on_device, changed(name, *changes), 0) == cause


def test_stray_read_is_found_on_a_device_that_cannot_be_fenced(rt, monkeypatch):
    monkeypatch.setattr(kernel_exercise, "can_fence", lambda rt: False)
    answer = changed("last-group", (MOVE, EARLY_READ % "positions[i]"))
    assert cause_of(exercises.get("last-group"), rt, answer, 0) == PAST


@pytest.mark.parametrize("read", ["*(positions + i)", "vload4(i, (__global float *)positions)"])
def test_stray_read_through_a_pointer_is_found_on_a_cpu(read):
    answer = changed("last-group", (MOVE, EARLY_READ % read))
    with oclnb.Runtime("cpu") as rt:
        assert cause_of(exercises.get("last-group"), rt, answer, 0) == PAST


@pytest.mark.parametrize(
    "changes",
    [
        [PARTNER, GLOBAL, ("shared[me] = count;", "")],
        [(BARRIER, "const int flags = CLK_LOCAL_MEM_FENCE; barrier(flags);")],
        [("count + shared", "counts[get_global_id(0)] + shared")],
    ],
)
def test_sound_exchange_passes_the_review(changes):
    assert exercises.get("missing-barrier").review(changed("missing-barrier", *changes)) is None


def test_first_nudge_of_zero_copy_can_be_followed_in_the_starter(rt):
    exercise = exercises.get("zero-copy")
    answer = exercise.starter.replace("np.empty", "oclnb.aligned_empty")
    assert cause_of(exercise, rt, answer, 0) == "read copies"


def test_missing_clang_is_named_and_is_no_mistake(rt, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *args, **options: None)
    monkeypatch.setitem(sys.modules, "ziglang", None)
    exercise = exercises.get("coalesce")
    with pytest.raises(oclnb.UnsupportedError, match=r"clang was not found.*install"):
        exercise.check(rt, f"{exercise.solution}// No earlier test has compiled this text.\n")
