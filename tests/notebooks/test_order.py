"""The course hangs together: its numbers, its links, and the places of its exercises."""

import re

import pytest

from oclnb.exercises import EXERCISES
from tests.support import pages
from tests.support.notebooks import COURSE, FOLDER, LESSONS, code_cells, read
from tests.support.processes import ROOT

PROGRESS = FOLDER / "progress.ipynb"


def number_of(lesson):
    return f"{lesson.parent.name[0]}.{int(lesson.name[:2])}"


def prose(path):
    if path.suffix == ".md":
        return path.read_text(encoding="utf-8")
    return "\n".join(cell.source for cell in read(path).cells if cell.cell_type == "markdown")


def targets(path, text):
    return [(path.parent / link).resolve() for link in pages.links(text)]


def test_the_guide_lists_the_whole_course():
    guide = ROOT / "docs/teaching.md"
    assert {each for each in targets(guide, prose(guide)) if each.suffix == ".ipynb"} == set(COURSE)


@pytest.mark.parametrize("path", [*COURSE, FOLDER / "glossary.md"], ids=lambda path: path.stem)
def test_links_hold_in_a_copy_of_the_course_and_name_the_right_lesson(path):
    for words, file, anchor in re.findall(r"\[([^][]+)\]\(([^):#]*)#?([^):]*)\)", prose(path)):
        target = (path.parent / (file or path.name)).resolve()
        assert target.exists() and target.is_relative_to(FOLDER), file
        if anchor:  # As JupyterLab names them.
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [heading.replace(" ", "-") for heading in headings]
        if target in LESSONS:
            assert set(re.findall(r"\b\d\.\d+", words)) <= {number_of(target)}, words


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_has_its_number_and_ends_with_the_way_on(lesson):
    cells = read(lesson).cells
    assert cells[0].source.startswith(f"# {number_of(lesson)} ")
    later = [each for each in LESSONS if each.parent == lesson.parent and each > lesson]
    assert (*later, PROGRESS)[0] in targets(lesson, cells[-1].source)


def test_every_exercise_stands_in_one_lesson_and_the_progress_page_says_which():
    call = re.compile(r'Workbook\(.*"\.\./answers"\)\.open\("(.*)"\)')
    found = [
        (name, lesson)
        for lesson in LESSONS
        for cell in code_cells(read(lesson))
        for name in call.findall(cell.source)
    ]
    rows = re.findall(r"^\| (\d.*?) \| (.*) \|$", prose(PROGRESS), re.MULTILINE)
    listed = [
        (EXERCISES[int(number) - 1].name, *targets(PROGRESS, link))
        for numbers, link in rows
        for number in re.findall(r"\d+", numbers)
    ]
    assert sorted(name for name, _ in found) == sorted(each.name for each in EXERCISES)
    assert sorted(found) == sorted(listed)
