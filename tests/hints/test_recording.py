import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

import oclnb
from tests.support.hints import READ_COPIES, copy_and_share, send

SAMPLE = Path(__file__).parent / "data/recording-v1.json"


def test_a_recording_comes_back_as_it_was_saved(rt, tmp_path):
    copy_and_share(rt, "kräfte")
    send(rt, "something else")
    recording = rt.trace.recording()
    loaded = oclnb.Recording.load(recording.save(tmp_path / "run.json"))
    assert loaded == recording
    assert loaded.hints.counts() == rt.hints.counts()
    assert loaded.copied_bytes == 3 * 4096


def test_version_1_still_opens_and_is_labelled_as_a_recording():
    recording = oclnb.Recording.load(SAMPLE)
    assert recording.hints.counts()[READ_COPIES] == 1
    assert repr(recording).startswith("Recording from Intel dry run")
    assert "Recording from" in recording._repr_html_()


def test_version_2_keeps_the_advice_for_its_gpu():
    recording = oclnb.Recording.load(SAMPLE.with_name("recording-v2.json"))
    (hint,) = (hint for hint in recording.hints if hint.action == "map")
    assert (hint.kind.name, hint.title) == (READ_COPIES, "the map copies")
    assert "host=" in hint.remedy


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_resaved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "run.json").write_text(SAMPLE.read_text(), encoding, newline="\r\n")
    assert oclnb.Recording.load(tmp_path / "run.json") == oclnb.Recording.load(SAMPLE)


def test_version_3_says_whose_hints_and_whose_times_it_has():
    recording = oclnb.Recording.load(SAMPLE.with_name("recording-v3.json"))
    assert "with hints from Intel dry run" in recording.label and not recording.dry_run
    assert (recording.costs[0].name, recording.costs[0].timed) == ("scale", 5)


def test_version_4_keeps_a_virtual_gpus_modelled_shares():
    recording = oclnb.Recording.load(SAMPLE.with_name("recording-v4.json"))
    assert recording.costs[0].cells() == ("launch", "scale", "5", "", "", "100.0% (modelled)")


def test_a_newer_version_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps(json.loads(SAMPLE.read_text()) | {"version": 5}))
    with pytest.raises(oclnb.InputError, match=r"run\.json: has format version 5"):
        oclnb.Recording.load(tmp_path / "run.json")


@given(st.data(), st.sampled_from([None, -1, 0, 1.5, 1e999, "x", True, [], [99], {}]))
def test_a_damaged_file_is_refused_or_still_shows(tmp_path_factory, data, wrong):
    document = json.loads(SAMPLE.read_text())
    rows = [row for part in ("hints", "groups", "totals", "operations") for row in document[part]]
    row = data.draw(st.sampled_from([document, *rows]))
    row[data.draw(st.sampled_from(list(row)))] = wrong
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps(document))
    try:
        recording = oclnb.Recording.load(path)
    except oclnb.InputError as error:
        assert "damaged.json" in str(error)
    else:
        assert "Recording from" in recording._repr_html_()


def test_the_chrome_trace_has_a_thread_for_each_queue(rt, tmp_path):
    buffer = rt.buffer("x", 1 << 20)
    write = buffer.upload(np.ones(1 << 18, np.float32), blocking=False)
    rt.trace.flush()
    read = buffer.download(np.empty(1 << 18, np.float32), queue=rt.new_queue("out"), wait_for=write)
    events = json.loads(rt.trace.save_chrome_trace(tmp_path / "t.json").read_text())["traceEvents"]
    threads = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    first, second = (event for event in events if event["ph"] == "X")
    assert [(e["name"], threads[e["tid"]]) for e in (first, second)] == [
        ("write x", "main"),
        ("read x", "out"),
    ]
    assert second["dur"] == pytest.approx(read.ms * 1000)
    assert first["ts"] + first["dur"] <= second["ts"] + 0.01
    assert READ_COPIES in [e["args"]["kind"] for e in events if e.get("cat") == "hint"]


def test_a_dry_run_exports_no_duration(dry_rt, tmp_path):
    copy_and_share(dry_rt)
    events = json.loads(dry_rt.trace.save_chrome_trace(tmp_path / "t.json").read_text())
    assert {event["ph"] for event in events["traceEvents"]} == {"M", "i"}
