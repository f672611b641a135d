import contextlib
import itertools
import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

from oclnb import InputError
from oclnb.tuning.search import GuidedSearch
from oclnb.workloads.space import list_variants, read_axes

AXES = read_axes({"A": np.array([1, 2, 4]), "local_size": [(8, 1), [8, 8]]})


@pytest.mark.parametrize(
    "where", ["A * local_size[1] in (4, 8)", lambda v: v["A"] * v["local_size"][1] in (4, 8)]
)
def test_a_restriction_is_text_or_a_function(where):
    allowed = [{"A": 1, "local_size": (8, 8)}, {"A": 4, "local_size": (8, 1)}]
    assert list_variants(AXES, where) == allowed


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("B > 1", "B is not one of A, local_size"),
        ("A > 1 && A < 4", "not a Python expression"),
        ("A.real > 1", "may use only"),
        ("print(A)", "may use only"),
        ("A ** A ** 99", "may use only"),
        ("A / 0", "ZeroDivisionError.* for A=1, local_size=8x1"),
        ("A > 9", "rules out every variant"),
    ],
)
def test_a_bad_restriction_is_explained(where, message):
    with pytest.raises(InputError, match=message):
        list_variants(AXES, where)


@given(st.text("A12 ()[],+-/%<>=!.'\\\0notr", max_size=14))
def test_any_restriction_text_selects_variants_or_is_refused(text):
    with contextlib.suppress(InputError):
        assert 1 <= len(list_variants(AXES, text)) <= 6


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({}, "needs parameters"),
        ({"A": 4}, r"such as \[4\]"),
        ({"A": []}, "no values"),
        ({"A": [1, 1]}, "twice"),
        ({"A B": [1]}, "not a valid name"),
        ({"A": [math.nan]}, "cannot be nan"),
        ({"local_size": [0]}, "positive integers"),
        ({"A": range(2000), "B": range(2000)}, "limit of 1,000,000"),
    ],
)
def test_a_bad_space_is_explained(space, message):
    with pytest.raises(InputError, match=message):
        read_axes(space)


@pytest.mark.parametrize("seed", range(4))
def test_the_guided_search_finds_the_best_of_512_in_40_tries_despite_failures(seed):
    axes = read_axes({name: [2**k for k in range(8)] for name in "ABC"})
    variants = list_variants(axes, None)
    best = {"A": 32, "B": 4, "C": 16}
    search, tried = GuidedSearch(axes, variants, seed=seed), []
    for index in itertools.islice(iter(search.ask, None), 40):
        variant = variants[index]
        time = 1 + sum(math.log2(variant[name] / best[name]) ** 2 for name in best)
        search.tell(index, None if variant["A"] * variant["B"] > 2048 else time)
        tried.append(index)
    assert len(set(tried)) == 40
    assert variants.index(best) in tried
