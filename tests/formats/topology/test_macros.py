"""Defines are replaced once each, in the order in which they were made."""

import re

from hypothesis import given, strategies as st

from oclnb.formats.scanning import Notes
from oclnb.formats.text import Line
from oclnb.formats.topology.macros import Macros

NAMES = st.sampled_from(["A", "B", "AB", "A-B", "B.1", "1", "+"])
TEXTS = st.lists(NAMES | st.sampled_from(" -;"), max_size=4).map("".join)


@given(st.dictionaries(NAMES, TEXTS, max_size=4), TEXTS)
def test_the_index_of_names_finds_what_a_plain_search_finds(defines, text):
    expected = text
    for name, value in defines.items():
        if value:
            expected = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", value, expected)
    assert Macros(defines, Notes()).expand(Line(text, "a.top", 1)).text == expected
