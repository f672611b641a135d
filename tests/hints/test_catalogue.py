import csv
import pickle

import pytest
from hypothesis import given, strategies as st

import oclnb
from oclnb.hints import KINDS, transfer_kind
from oclnb.hints.catalogue import TRANSFER_COMMANDS, kind_named
from oclnb.hints.manual import catalogue_page
from tests.support.hints import MISALIGNED, READ_COPIES, VALUES, WRITE_COPIES, message
from tests.support.processes import ROOT


def test_intels_41_samples_parse_to_their_kinds(reference_data):
    with open(reference_data / "intel-hints.tsv", newline="") as file:
        samples = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert len(samples) == 41
    assert {sample["kind"] for sample in samples} == set(KINDS)
    for sample in samples:
        hint = oclnb.parse_hint(sample["message"])
        assert (hint.kind.name, hint.source) == (sample["kind"], "driver")
        assert tuple(hint.fields) == hint.kind.fields
        assert hint.level in (sample["levels_seen"] or hint.level).split(",")
        if "COPY_DATA" in sample["kind"]:
            assert hint.copies is ("will not" not in sample["message"])


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_each_kind_is_explained_and_told_from_the_others(kind):
    hint = oclnb.parse_hint(message(kind.name))
    assert hint.kind is kind
    assert hint.fields == {field: VALUES[field] for field in kind.fields}
    assert kind.title and kind.meaning.endswith(".") and kind.remedy.endswith(".")
    assert pickle.loads(pickle.dumps(hint)) == hint
    assert "0x" not in repr(hint)


@given(st.integers(0, 2**64 - 1), st.integers(0, 2**63), st.sampled_from(["", "\r\n", "\0", " "]))
def test_fields_survive_any_value_and_ending(pointer, size, ending):
    fields = oclnb.parse_hint(message(MISALIGNED, pointer=pointer, size=size) + ending).fields
    assert (fields["pointer"], fields["size"]) == (pointer, size)


@given(st.one_of(st.text(), st.binary()), st.sampled_from([None, 0, 1, 2, 4, 99]))
def test_any_text_becomes_a_hint(text, level):
    hint = oclnb.parse_hint(text, level)
    assert hint.kind.category == "other" and hint.copies is None


def test_errors_and_unknown_text_are_kept_and_labelled():
    error = oclnb.parse_hint("CL_OUT_OF_RESOURCES error executing CL_COMMAND_NDRANGE_KERNEL")
    other = oclnb.parse_hint("<b>hello</b>")
    assert (error.kind.name, error.level) == ("DRIVER_ERROR", "error")
    assert (other.kind.name, other.level, other.text) == ("UNKNOWN", "unknown", "<b>hello</b>")
    assert "<b>hello" not in other._repr_html_()


def test_copying_comes_from_the_kind_and_not_the_level():
    hint = oclnb.parse_hint(message(WRITE_COPIES), 4)
    assert (hint.level, hint.copies) == ("neutral", True)


def test_the_alignment_shown_is_the_one_in_the_hint():
    assert "multiples of 512 bytes" in oclnb.parse_hint(message(MISALIGNED, alignment=512)).detail


def test_a_command_and_its_verdict_give_the_kind():
    assert transfer_kind("CL_COMMAND_READ_BUFFER", True).name == READ_COPIES
    cases = {(c, v): transfer_kind(c, v) for c in TRANSFER_COMMANDS for v in (True, False)}
    assert [case for case, kind in cases.items() if not kind] == [
        ("read_image", True),
        ("svm_map", True),
    ]
    assert all(kind.copies is copies for (_, copies), kind in cases.items() if kind)
    transfers = {kind for kind in KINDS.values() if kind.category == "transfer"}
    assert set(cases.values()) - {None} == transfers


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: kind_named("profiling_enable"), "did you mean PROFILING_ENABLED"),
        (lambda: transfer_kind("teleport", True), "read_buffer"),
        (lambda: oclnb.parse_hint(None), "not NoneType"),
        (lambda: oclnb.parse_hint("x", "awful"), "good, bad"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(oclnb.InputError, match=cause):
        call()


def test_the_catalogue_page_is_current():
    page = (ROOT / "docs/hint-catalogue.md").read_text(encoding="utf-8")
    assert page == catalogue_page(), "run: python -m oclnb.hints.manual > docs/hint-catalogue.md"
    assert all(name in page for name in KINDS)
