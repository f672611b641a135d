"""No typed work is lost: drafts, and what Save does."""

import pytest

from oclnb.opencl.programs import kernel_root
from tests.support.panels import visible_html

SAVED = "__kernel void mine() {}\n"
TYPED = SAVED + "// typed é\n"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "k.cl").write_text(SAVED)
    return tmp_path / "k.cl"


@pytest.fixture
def reopen(open_panel, file):
    return lambda: open_panel(file, build=False)


@pytest.fixture
def panel(reopen):
    panel = reopen()
    panel.editor.type(TYPED)
    return panel


def offered(panel):
    return [draft.text for draft in panel.draft_offer.drafts]


def contents(folder):
    return {file.name: file.read_text("utf-8") for file in folder.iterdir()}


# Drafts


def test_drafts_of_one_minute_have_different_labels(open_panel, file, monkeypatch):
    monkeypatch.setattr("oclnb.widgets.parts.draft_offer._label", lambda draft, name: "k.cl, 9:00")
    for word in ("one", "two"):
        open_panel(file, build=False).editor.type(f"{SAVED}// {word}\n")
    labels = [label for label, _ in open_panel(file, build=False).draft_offer.choice.options]
    assert labels == ["Latest: k.cl, 9:00", "Earlier (1): k.cl, 9:00"]


def test_a_new_panel_offers_a_draft_and_builds_it_only_when_asked(panel, open_panel, file):
    assert offered(panel) == [] and file.read_text() == SAVED
    later = open_panel(file)
    later.build_on_change = True
    assert offered(later) == [TYPED] and later.text() == SAVED
    assert "1 line changed" in later.draft_offer.choice.label
    later.draft_offer.restore_button.click()
    assert later.text() == TYPED and offered(later) == []
    assert later.stale and later.outcome.value.request.source is None
    assert offered(open_panel(file, build=False)) == [TYPED]


def test_drafts_have_a_preview_and_do_not_pile_up(panel, reopen, draft_folder):
    for text in (TYPED, TYPED + "// <more>\n", "other", "another"):
        reopen().editor.type(text)
    later = reopen()
    offer = later.draft_offer
    assert offered(later) == ["another", "other", TYPED + "// <more>\n"]
    assert "+another" in offer.preview.value
    offer.choice.index = 2
    assert "+// &lt;more&gt;" in offer.preview.value
    offer.discard_all_button.click()
    assert not list(draft_folder.rglob("*.json")) and not offer.preview.value


def test_two_panels_keep_a_draft_each(panel, reopen):
    other = reopen()
    other.editor.type(TYPED)
    other.editor.type("other")
    assert offered(reopen()) == ["other", TYPED]
    other.save()
    assert offered(reopen()) == [TYPED]


@pytest.mark.parametrize("replace", [lambda p: p.reset(), lambda p: p.edit("from code")])
def test_typing_that_is_replaced_stays_on_offer_beside_later_typing(panel, reopen, replace):
    replace(panel)
    assert offered(panel) == [TYPED]
    panel.editor.type("later")
    assert offered(reopen()) == ["later", TYPED]
    panel.draft_offer.restore()
    assert (panel.text(), offered(panel)) == (TYPED, ["later"])


def test_undoing_leaves_no_spare_draft(panel, draft_folder):
    panel.reset()
    panel.editor.type(TYPED)
    panel.editor.type(SAVED)
    assert not list(draft_folder.rglob("*.json"))


def test_an_edit_from_code_is_no_draft(reopen):
    reopen().edit(TYPED)
    assert offered(reopen()) == []


def test_an_outdated_offer_cannot_take_away_newer_typing(panel, reopen):
    other = reopen()
    panel.editor.type("newer")
    other.draft_offer.restore_button.click()
    assert offered(reopen()) == [TYPED, "newer"]


def test_a_double_click_discards_one_draft(panel, reopen):
    reopen().editor.type("other")
    later = reopen()
    later.draft_offer.discard_button.click()
    later.draft_offer.discard_button.click()
    assert offered(later) == [TYPED]


def test_a_nameless_source_is_offered_only_its_own_drafts(open_panel):
    open_panel(source=SAVED, build=False).editor.type(TYPED)
    assert offered(open_panel(source=SAVED + "// The cell has changed.", build=False)) == [TYPED]
    assert offered(open_panel(source="__kernel void other() {}", build=False)) == []


def test_variants_of_a_nameless_kernel_in_two_cells_keep_their_drafts_apart(
    open_panel, monkeypatch
):
    def in_cell(cell, source):
        monkeypatch.setattr("oclnb.widgets.parts.draft_offer.running_cell_id", lambda: cell)
        return open_panel(source=source, build=False)

    variant = SAVED + "// A variant."
    in_cell("one", SAVED).editor.type(TYPED)
    assert offered(in_cell("two", variant)) == []
    assert offered(in_cell("two", SAVED)) == offered(in_cell("one", variant)) == [TYPED]


def test_a_damaged_draft_is_named_and_left_alone(panel, reopen, draft_folder):
    (path,) = draft_folder.rglob("*.json")
    path.write_text("{")
    assert f"{path.name}:1" in visible_html(reopen()) and path.read_text() == "{"


def test_typing_goes_on_with_a_warning_if_no_draft_can_be_written(reopen, file, monkeypatch):
    monkeypatch.setenv("OCLNB_DRAFT_DIR", str(file))
    panel = reopen()
    panel.editor.type(TYPED)
    assert panel.text() == TYPED and "No draft of your typing is kept" in visible_html(panel)


# Saving


def test_save_writes_the_users_file_and_leaves_the_build_fresh(panel, file, draft_folder):
    panel.build()
    assert panel.save() == file and contents(file.parent) == {"k.cl": TYPED}
    assert panel.request.source is None and not panel.stale
    assert not list(draft_folder.rglob("*.json"))
    panel.editor.type("again")
    assert panel.save() == file and file.read_text() == "again"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_keeps_its_encoding_and_line_ends(reopen, file, encoding):
    before = "// Café für alle, à la carte.\r\n" + SAVED.replace("\n", "\r\n")
    file.write_bytes(before.encode(encoding))
    panel = reopen()
    panel.editor.type(panel.text() + "// é\n")
    panel.save()
    assert file.read_bytes() == (before + "// é\r\n").encode(encoding)


@pytest.mark.parametrize(
    "what", [{"path": "examples/saxpy.cl"}, {"source": SAVED, "name": "saxpy"}]
)
def test_a_shipped_or_fileless_source_is_saved_to_one_copy(open_panel, tmp_path, what):
    shipped = (kernel_root() / "examples/saxpy.cl").read_bytes()
    panel = open_panel(**what, build=False)
    for text in ("first", "second"):
        panel.editor.type(text)
        panel.save(replace=True)
    assert contents(tmp_path) == {"saxpy-edited.cl": "second"}
    (tmp_path / "saxpy-edited.cl").write_text("by hand")
    panel.save()
    assert contents(tmp_path) == {"saxpy-edited.cl": "by hand", "saxpy-edited2.cl": "second"}
    assert (kernel_root() / "examples/saxpy.cl").read_bytes() == shipped
    assert offered(open_panel(**what, build=False)) == ["second"]


def test_when_disk_and_panel_both_changed_it_says_so_and_keeps_both(panel, file):
    file.write_text("theirs")
    panel.reload()
    assert "changed both on disk and here" in visible_html(panel) and panel.text() == TYPED
    panel.save()
    assert contents(file.parent) == {"k.cl": "theirs", "k-edited.cl": TYPED}
    panel.source_area.replace_button.click()
    assert contents(file.parent) == {"k.cl": TYPED, "k-edited.cl": TYPED, "k-old.cl": "theirs"}
    assert "changed both" not in visible_html(panel)


def test_a_change_on_disk_is_noticed_before_the_first_key_and_across_sessions(reopen, file):
    panel = reopen()
    file.write_text("theirs")
    panel.editor.type(TYPED)
    later = reopen()
    later.draft_offer.restore()
    assert {panel.save().name, later.save().name} == {"k-edited.cl", "k-edited2.cl"}
    assert file.read_text() == "theirs"


def test_typing_that_crosses_a_reload_does_not_pass_for_an_edit_of_the_new_text(reopen, file):
    panel = reopen()
    file.write_text("theirs")
    panel.reload()
    typing = {"document": panel.editor.document, "text": TYPED, "view": "a", "seen": 0}
    panel.editor._receive({"kind": "typing", **typing})
    assert panel.save().name == "k-edited.cl" and file.read_text() == "theirs"


def test_a_file_that_was_deleted_is_written_again(panel, file):
    file.unlink()
    panel.editor.type(TYPED + "more")
    assert panel.save() == file and file.read_text("utf-8") == TYPED + "more"


def test_a_source_whose_files_are_on_no_disk_is_edited_reset_and_saved(open_panel, tmp_path):
    header = tmp_path / "launch.oclnb/value.h"
    main = {"source": '#include "value.h"\n', "overrides": {header: "// h\n"}}
    panel = open_panel(header.with_name("main.cl"), **main, build=False)
    panel.show_file("value.h")
    panel.editor.type("// mine\n")
    assert panel.save() == tmp_path / "value-edited.h"
    panel.reset()
    assert (panel.text("value.h"), offered(panel)) == ("// h\n", ["// mine\n"])
