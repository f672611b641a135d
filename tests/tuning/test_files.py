import contextlib
import csv
import json
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from oclnb import InputError
from oclnb.tuning import SweepResult
from oclnb.workers import Measurement

SAMPLE = Path(__file__).parent / "data" / "sweep-v1.json"


def test_a_version_1_file_still_loads_and_saves_again(tmp_path):
    result = SweepResult.load(SAMPLE)
    assert result.summary() == "3 of 4 variants: 2 verified, 1 skipped"
    assert result.best.variant == {"TYPE": "float", "local_size": (8, 8)}
    assert result.best.timing.samples() == (0.5, 0.25, 0.75)
    assert SweepResult.load(result.save(tmp_path / "again.json")) == result


def test_a_version_2_file_loads_and_is_what_is_written(tmp_path):
    sample = SAMPLE.with_name("sweep-v2.json")
    result = SweepResult.load(sample)
    assert [point.time_limit for point in result.points] == [None, None, None, 10]
    assert json.loads(result.save(tmp_path / "s.json").read_bytes()) == json.loads(
        sample.read_bytes()
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again_reads_the_same(tmp_path, encoding):
    document = json.loads(SAMPLE.read_text("utf-8"))
    text = json.dumps(document, indent="\t", sort_keys=True, ensure_ascii=False)
    (tmp_path / "s.json").write_text(text + "\n\n", encoding, newline="\r\n")
    assert SweepResult.load(tmp_path / "s.json") == SweepResult.load(SAMPLE)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3', "format version 3"),
        ('"oclnb-sweep"', '"other"', "not an oclnb sweep file"),
        ('"size": 4', '"size": 4,', r"s\.json:\d+: is not valid JSON"),
        ('"skipped"', '"ok"', "point 3: a point has a timing"),
        ("0.25", "NaN", r"Expected `float`.*points\[0\].timing.event_ms"),
        ("0.25", "-1", "point 1: a time is negative"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(tmp_path, old, new, message):
    (tmp_path / "s.json").write_text(SAMPLE.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(InputError, match=message):
        SweepResult.load(tmp_path / "s.json")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=3,
)


@given(data=st.data(), value=JSON)
def test_any_changed_field_is_read_or_refused(tmp_path_factory, data, value):
    node = document = json.loads(SAMPLE.read_bytes())
    while True:
        key = data.draw(st.sampled_from(list(node if isinstance(node, dict) else range(len(node)))))
        if not isinstance(node[key], dict | list) or data.draw(st.integers(0, 3)) == 0:
            break
        node = node[key]
    node[key] = value
    path = tmp_path_factory.getbasetemp() / "changed.json"
    path.write_text(json.dumps(document))
    with contextlib.suppress(InputError):
        result = SweepResult.load(path)
        assert result.to_csv().startswith("TYPE,local_size,") or not result.points
        assert "variants" in result._repr_html_()


def test_the_csv_has_a_row_for_each_variant(tmp_path):
    path = SweepResult.load(SAMPLE).save(tmp_path / "table.CSV")
    with path.open(encoding="utf-8-sig", newline="") as file:
        fast, _, skipped = csv.DictReader(file)
    assert (fast["local_size"], fast["clock"]) == ("8x8", "device events")
    assert (fast["low_ms"], fast["median_ms"], fast["high_ms"]) == ("0.375", "0.5", "0.625")
    assert (skipped["status"], skipped["median_ms"]) == ("skipped", "")
    assert skipped["reason"] == "too large, by far:\nthe limit is 256"


def test_text_stays_text_in_csv_and_html():
    point = Measurement({"A": "=1+1", "B": -1}, "failed", "@SUM(<b>)")
    result = SweepResult("<i>", "", {"A": ("=1+1",), "B": (-1,)}, 1, (point,))
    row = list(csv.reader(result.to_csv().splitlines()))[1]
    assert (row[0], row[1], row[-1]) == ("'=1+1", "-1", "'@SUM(<b>)")
    assert "<b>" not in result._repr_html_() and "<i>" not in result._repr_html_()
