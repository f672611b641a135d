"""The files that CI names exist, so that a move shows in seconds and not at the end of a run."""

import re

from tests.support.processes import ROOT


def test_the_tests_that_the_legs_name_exist():
    texts = [file.read_text() for file in (ROOT / "tests/core.txt", *ROOT.glob(".ci/legs/*"))]
    named = re.findall(r"\btests/[\w/.]*\w", "\n".join(texts))
    assert len(named) > 10
    assert [name for name in named if not (ROOT / name).exists()] == []
