from dataclasses import replace

from oclnb.hints import KINDS, Hint, HintGroup
from oclnb.hints.groups import Total
from oclnb.hints.sections import EACH_STEP, KERNELS, OCCASIONAL, SET_UP, in_sections

READ = "CL_ENQUEUE_READ_BUFFER_REQUIRES_COPY_DATA"
WRITE = "CL_ENQUEUE_WRITE_BUFFER_REQUIRES_COPY_DATA"


def group(kind, action, subject, *, count=1, nbytes=0):
    hint = Hint(KINDS[kind], "", KINDS[kind].level, action=action, subject=subject)
    return HintGroup(hint, count=count, total_bytes=nbytes)


def subjects(groups):
    return [(name, [g.hint.subject for g in found]) for name, found in in_sections(groups).items()]


def test_each_step_comes_before_compiler_advice_and_set_up():
    groups = [
        group("CL_BUFFER_DOESNT_MEET_ALIGNMENT_RESTRICTIONS", "create", "table", nbytes=10**9),
        group("REGISTER_PRESSURE_TOO_HIGH", None, "pairs"),
        group(WRITE, "write", "charges", nbytes=10**6),
        group(WRITE, "write", "positions", count=5, nbytes=100),
        group(READ, "read", "forces", count=5, nbytes=200),
    ]
    assert subjects(groups) == [
        (EACH_STEP, ["forces", "positions"]),
        (KERNELS, ["pairs"]),
        (SET_UP, ["table", "charges"]),
    ]


def test_time_outranks_bytes():
    large, slow = group(READ, "read", "large", nbytes=900), group(READ, "read", "slow", nbytes=9)
    timed = [replace(large, total_ms=1, timed=1), replace(slow, total_ms=2, timed=1)]
    assert subjects(timed) == [(EACH_STEP, ["slow", "large"])]


def test_what_comes_twice_in_21_steps_is_occasional():
    groups = [group(READ, "read", "forces", count=21), group(READ, "read", "energy", count=2)]
    assert subjects(groups) == [(EACH_STEP, ["forces"]), (OCCASIONAL, ["energy"])]
    groups.append(group(READ, "read", "thrice a step", count=63))
    launches = [Total("launch", "pairs", None, None, count=21)]
    assert len(in_sections(groups, launches)[EACH_STEP]) == 2
