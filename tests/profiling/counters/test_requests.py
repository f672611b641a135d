"""The array arithmetic against the rules written out lane by lane."""

from collections import Counter

import numpy as np
from hypothesis import given, settings, strategies as st

from oclnb.emulator.ir.syntax import split_list
from oclnb.profiling import MODELS
from oclnb.profiling.counters.requests import IDLE, distinct, least_wavefronts, schedule, wavefronts

quick = settings(max_examples=60, derandomize=True, deadline=None)


@quick
@given(st.lists(st.none() | st.integers(-200, 200), min_size=32, max_size=32).filter(any))
def test_sectors_and_turns_of_words(words):
    request = np.array([[IDLE if word is None else 4 * word for word in words]])
    active, rules = set(words) - {None}, {"width": 4, "model": MODELS["nvidia"], "load": True}
    assert distinct(request, 32)[0] == len({word // 8 for word in active})
    assert wavefronts(request, **rules)[0] == max(Counter(word % 32 for word in active).values())
    assert least_wavefronts(request, **rules)[0] == 1


def test_the_rules_of_amd_and_intel_for_local_memory():
    lane, amd = np.arange(64), MODELS["amd"]
    together = [
        [*range(half + a, half + a + 4), *range(half + b, half + b + 4)]
        for half in (0, 32)
        for a, b in ((0, 20), (4, 16), (8, 28), (12, 24))
    ]
    for elements in (lane, lane // 16 * 17 + lane % 16, lane // 8 * 9 + lane % 8):
        turns = sum(np.bincount(elements[each] % 8).max() for each in together)
        assert wavefronts(16 * elements[None], 16, amd, load=True)[0] == turns
        assert max(schedule(16 * elements[None], 16, amd, load=True).values()) + 1 == turns
        assert wavefronts(16 * elements[None], 16, amd, load=False)[0] == 8
    one_word = np.zeros((1, 16), np.int64)
    assert [wavefronts(one_word, 4, MODELS["intel"], load=x)[0] for x in (True, False)] == [1, 16]


@quick
@given(st.lists(st.sampled_from(["i32 %a", "{ i8, <2 x i8> } [1, 2]", '@"a,)"', "f(x, (y))"])))
def test_operands_split_only_at_their_own_commas(parts):
    assert split_list(", ".join(parts) + ") #3, more") == parts
