"""Numbers are read as C's scanf reads them."""

from hypothesis import given, strategies as st

from oclnb.formats.scanning import MAX_NOTES, Notes, scan
from oclnb.formats.text import Line


@given(
    st.integers(-(10**9), 10**9),
    st.floats(-1e30, 1e30),
    st.sampled_from(["{!r}", "{:.17e}", "{:+.17E}"]),
    st.sampled_from(["", "d0", "f", " nm", "/2"]),
)
def test_numbers_are_read_and_what_follows_them_is_noted(integer, real, style, suffix):
    notes = Notes()
    line = Line(f"name\t{integer} {style.format(real)}{suffix}", "a.top", 3)
    assert scan(line, "wirr", notes) == ["name", integer, real]
    assert [note.startswith("a.top:3: ") for note in notes] == ([True] if suffix else [])


def test_notes_beyond_the_first_few_are_counted():
    notes = Notes()
    for number in range(MAX_NOTES + 5):
        notes.add(Line("", "a.top", number), "odd")
    assert list(notes)[MAX_NOTES:] == ["5 more notes are not shown."]
