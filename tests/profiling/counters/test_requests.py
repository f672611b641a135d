"""The array arithmetic against the rules written out lane by lane."""

from collections import Counter

import numpy as np
from hypothesis import given, settings, strategies as st

from oclnb.emulator.ir.syntax import split_list
from oclnb.profiling import MODELS
from oclnb.profiling.counters.requests import IDLE, distinct, least_wavefronts, wavefronts
from oclnb.profiling.counters.sampling import MAX_ENTRIES, LogPlan

quick = settings(max_examples=60, derandomize=True, deadline=None)


@quick
@given(st.lists(st.none() | st.integers(-200, 200), min_size=32, max_size=32).filter(any))
def test_sectors_and_turns_of_words(words):
    request = np.array([[IDLE if word is None else 4 * word for word in words]])
    active, rules = set(words) - {None}, {"width": 4, "model": MODELS["nvidia"], "load": True}
    assert distinct(request, 32)[0] == len({word // 8 for word in active})
    assert wavefronts(request, **rules)[0] == max(Counter(word % 32 for word in active).values())
    assert least_wavefronts(request, **rules)[0] == 1


@quick
@given(st.integers(1, 10**7), st.sampled_from([1, 40, 1024]), st.integers(1, 10**9))
def test_a_plan_is_bounded_and_is_what_the_kernel_looks_up(groups, items, needed):
    plan = LogPlan.first(groups, items)
    assert (plan.chosen * len(plan.chosen) // groups == np.arange(len(plan.chosen))).all()
    refined = plan.refined(np.full(plan.room.shape, needed))
    assert len(refined.recorded) and max(plan.room.sum(), refined.room.sum()) <= MAX_ENTRIES


@quick
@given(st.lists(st.sampled_from(["i32 %a", "{ i8, <2 x i8> } [1, 2]", '@"a,)"', "f(x, (y))"])))
def test_operands_split_only_at_their_own_commas(parts):
    assert split_list(", ".join(parts) + ") #3, more") == parts
