"""The examples in the README and the manual run: in order, a process a page, in an empty folder."""

import pytest

from tests.support import pages
from tests.support.needs import need_dry_run
from tests.support.processes import ROOT, run_python

TEXTS = {
    page: page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
}


def run_page(page, tmp_path):
    (tmp_path / "empty").mkdir()
    code = """
        import os, sys
        from tests.support import pages
        os.chdir(sys.argv[2])
        pages.run(sys.argv[1])
    """
    return run_python(code, page, tmp_path / "empty", IPYTHONDIR=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page, text in TEXTS.items() if pages.examples(text)], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path):
    if "dry-run" in TEXTS[page] or "second_opinion" in TEXTS[page]:
        need_dry_run()
    child = run_page(page, tmp_path)
    assert child.returncode == 0, child.stderr


@pytest.mark.parametrize("page", TEXTS, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert [link for link in pages.links(TEXTS[page]) if not (page.parent / link).exists()] == []


def test_failing_example_is_reported_by_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nclass Result:\n    def _repr_html_(self): 1 / 0\n```\n"
        "<!-- not run: needs a GPU -->\n```python\nnonsense\n```\n"
        "```sh\nmake\n```\n"
        "```python\nResult()\n```\n"
    )
    child = run_page(page, tmp_path)
    assert "page.md:13: this example failed" in child.stderr
    assert "ZeroDivisionError" in child.stderr
