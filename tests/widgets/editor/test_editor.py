from contextlib import closing

import pytest
from hypothesis import given, strategies

from oclnb.widgets.editor import Editor, LineCost, LineMessage, Typing
from oclnb.widgets.editor.lines import after_edit, fold_repeats
from oclnb.widgets.frontend import bundled
from tests.support.panels import descendants, live_widgets, visible_html

LINES = strategies.lists(strategies.sampled_from(["a", "b", "c", ""]), min_size=1)


@given(LINES, LINES)
def test_a_message_moves_only_to_a_line_with_the_same_text(before, after):
    messages = [LineMessage(number, "error", text) for number, text in enumerate(before, 1)]
    moved = after_edit(messages, "\n".join(before), "\n".join(after))
    assert all(after[each.line - 1] == each.text and each.outdated for each in moved)
    assert before != after or len(moved) == len(before)


def test_typing_that_crosses_a_text_from_python_says_so():
    with closing(Editor("old")) as editor:
        heard = []
        editor.on_typing(heard.append)
        event = {"kind": "typing", "document": "", "view": "a", "seen": 0}
        editor.text = "new"
        editor._receive(event | {"text": "old!", "serial": 1})
        editor._receive(event | {"text": "old!!", "serial": 2})
        assert heard == [Typing("", "old!", overtakes=True), Typing("", "old!!")]
        assert editor.text == "old!!"


def test_the_bundle_is_sent_once_and_closing_leaves_nothing_else():
    before = live_widgets()
    with closing(Editor()) as one, closing(Editor()) as other:
        states = [editor.children[0].get_state() for editor in (one, other)]
        assert states[0]["_bundle"] == states[1]["_bundle"]
        assert len(str(states[0])) < 2000
    assert live_widgets() == before


@pytest.fixture
def without_bundle(monkeypatch, tmp_path):
    (tmp_path / "fault.txt").write_text("Node.js with npm was not found")
    monkeypatch.setattr(bundled, "STATIC", tmp_path)


def test_without_a_bundle_a_text_area_does_the_work_and_says_why(without_bundle):
    marks = {"messages": [LineMessage(2, "error", "<b>")], "costs": {1: LineCost("9 %")}}
    before = live_widgets()
    with closing(Editor("a\nb", **marks)) as editor:
        heard = []
        editor.on_typing(heard.append)
        assert not any(isinstance(each, bundled.BundledWidget) for each in descendants(editor))
        for words in ("because Node.js with npm was not found", "Line 2: error: &lt;b&gt;", "9 %"):
            assert words in visible_html(editor)
        editor.text = "from Python"
        area = editor.children[0].area
        assert area.text == "from Python" and not heard
        typing = {"kind": "typing", "document": "", "view": "a", "serial": 1, "text": "typed"}
        area._handle_custom_msg(typing | {"seen": area.revision}, [])
        assert area.receipt == {"view": "a", "serial": 1}
        assert heard == [Typing("", "typed")] and editor.text == "typed"
    assert live_widgets() == before


def test_warnings_that_differ_only_in_names_and_numbers_share_a_box_and_errors_never_do():
    said = "{} `{}` touches {} sectors where 4 would do; the lanes are far apart. Swap the indices."
    messages = [
        LineMessage(3, "warning", said.format("reading", "a", 32)),
        LineMessage(4, "warning", "unused variable 'x'"),
        LineMessage(5, "warning", said.format("reading", "b", 16)),
        LineMessage(9, "warning", said.format("writing", "c", 8)),
        *(LineMessage(line, "error", "expected ';'") for line in (10, 11)),
    ]
    shown = fold_repeats(messages)
    assert [each["line"] for each in shown if each["folded"]] == [5, 9]
    assert shown[0]["text"] == f"{messages[0].text}\n2 more like this, at lines 5, 9."
    assert [each["text"] for each in shown[1:]] == [each.text for each in messages[1:]]
