"""The lesson on GROMACS's kernel, with `gmx` and from its recordings of counts."""

import re
import sys

import pytest

from oclnb import testing
from tests.support.gromacs import Gromacs
from tests.support.needs import need
from tests.support.notebooks import FOLDER, check
from tests.support.play import having, play, sources

pytestmark = pytest.mark.slow
LESSON = FOLDER / "2_opencl/10_gromacs_kernel.ipynb"
RECORDINGS = [LESSON.with_name(f"gromacs_counts{end}.json") for end in ("", "_mended")]


@pytest.fixture
def gmx(tmp_path):
    if sys.platform != "linux":
        pytest.skip("the layer is for Linux")
    gmx = Gromacs(tmp_path, since=2026)
    need("OpenCL" in gmx("--version"), "gmx lacks OpenCL")
    return gmx


def test_passes_without_gmx():
    status, output = check(LESSON, OCLNB_GMX="no-such-gmx")
    assert status == 0, output


def test_a_slip_is_noticed_and_an_edit_of_ones_own_is_kept():
    cells = sources(LESSON, ('os.environ.get("OCLNB_GMX")', '"no-such-gmx"'))
    slip = """
editor.edit(editor.text().replace("j ^", "j +"))
with testing.expect_error(oclnb.Error):
    profiler.run()
editor.edit(editor.text().replace("j + (int)get_local_id(0)", "(j + column) % 8"))
"""
    again = [cells[0], *having(cells, "before =", "mended ="), cells[-1]]
    last = 'print(live, "% 8" in mended.request.source, after.totals.bank_conflicts)'
    assert play([*cells, slip, *again, last], "2_opencl") == "False True 0\n"


def test_the_recordings_are_what_gromacs_gives(gmx, tmp_path):
    """To renew the recordings, copy the two files that this leaves in `tmp_path`."""
    fresh = [tmp_path / file.name for file in RECORDINGS]
    last = f"""
testing.save_counter_baseline(gromacs, {str(fresh[0])!r})
testing.save_counter_baseline(after, {str(fresh[1])!r})
print(live, result.patch.count("get_local_id(0))]"))
"""
    assert play([*sources(LESSON), last], "2_opencl") == "True 1\n"
    for files in zip(RECORDINGS, fresh, strict=True):
        recorded, now = (testing.load_counter_baseline(file).totals for file in files)
        for name in ("local_load_wavefronts", "local_load_conflicts", "float_operations"):
            assert recorded[name] == pytest.approx(now[name], rel=0.1), name


def test_no_line_of_gromacs_is_in_the_lesson(gmx):
    kernels = (gmx.library.parent / "opencl").rglob("*.clh")
    lines = {line.strip() for file in kernels for line in file.read_text().splitlines()}
    # Shorter lines, and a bare barrier, are anybody's.
    lines = {line for line in lines if len(re.findall(r"\w+", line)) > 3 and len(line) > 20}
    assert len(lines) > 500
    files = LESSON, *RECORDINGS, LESSON.with_name("row_sums.cl")
    ours = "".join(file.read_text(encoding="utf-8") for file in files)
    assert [line for line in lines if line in ours] == []
