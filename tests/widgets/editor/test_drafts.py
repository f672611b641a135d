import json
from pathlib import Path

import pytest

from oclnb import InputError
from oclnb.widgets.editor import StoredDraft

SAMPLE = Path(__file__).with_name("draft-v1.json")


def test_a_draft_of_version_1_opens():
    draft = StoredDraft.load(SAMPLE)
    assert (draft.document, draft.time) == ("/course/scale.cl", 1790000000.5)
    assert draft.text.endswith("*= 3; } // é\n") and "*= 2" in draft.base


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"version": 2}, "version 2"),
        ({"text": None}, "'text'"),
        ({"time": "noon"}, "'time'"),
        ({"time": 1e300}, "'time'"),
    ],
)
def test_a_later_or_damaged_draft_is_refused_by_name(tmp_path, change, complaint):
    path = tmp_path / "draft.json"
    path.write_text(json.dumps(json.loads(SAMPLE.read_text()) | change))
    with pytest.raises(InputError, match=f"draft.json.*{complaint}"):
        StoredDraft.load(path)
