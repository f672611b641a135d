import html
import re

from hypothesis import given, strategies as st

from oclnb.opencl.programs import Message
from oclnb.widgets.kernel.files import short_names
from oclnb.widgets.kernel.highlight import highlight
from oclnb.widgets.kernel.listing import MAX_LINES, listing

PIECES = ["#if 0", "#endif", "#include ", "/*", "*/", "//", "<b>", "&lt;", "float4", *" \n\n\\\"'("]


def numbers_on_show(markup):
    unfolded = re.sub("<details>.*?</details>", "", markup)
    return [int(number) for number in re.findall(r"<i>(\d+)</i>", unfolded)]


def test_opencls_own_words_are_coloured():
    (line,) = highlight("__global float4 x = 1; // why")
    coloured = re.findall(r'oclnb-(\w+)">([^<]*)', line)
    expected = [
        ("keyword", "__global"),
        ("type", "float4"),
        ("literal", "1"),
        ("comment", "// why"),
    ]
    assert coloured == expected


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_highlighting_keeps_every_character_as_text(text):
    plain = [re.sub(r"</?span[^>]*>", "", line) for line in highlight(text)]
    assert not any("<" in line for line in plain)
    assert list(map(html.unescape, plain)) == text.removesuffix("\n").split("\n")


def test_only_inactive_lines_are_dimmed():
    assert re.findall(r'oclnb-off"><i>(\d+)', listing("a\nb\nc\n", {2}, [])) == ["2"]


def test_a_message_far_down_is_in_view_and_the_rest_can_be_unfolded():
    markup = listing("x;\n" * 300, (), [Message("error", "here", "k.cl", 200)])
    assert numbers_on_show(markup) == list(range(196, 205))
    assert markup.count("<i>") == 300


def test_a_message_past_the_end_is_pinned_to_the_last_line():
    assert "expected" in listing("x", (), [Message("error", "expected }", "k.cl", 2)])


def test_a_licence_is_folded_and_a_huge_file_is_cut():
    assert numbers_on_show(listing("/*" + "\n *" * 29 + "/\nx;", (), [])) == [31]
    assert listing("\n" * 50_000, (), []).count("<i>") == MAX_LINES


def test_files_go_by_the_shortest_names_that_differ():
    names = short_names(["/a/x/k.h", "/a/y/k.h", "/a/main.cl", "<source>"])
    assert list(names.values()) == ["x/k.h", "y/k.h", "main.cl", "<source>"]
