"""The OpenCL lessons do what their "Try" says, also after their last cell has run."""

import pytest

from tests.support.play import having, play, sources

pytestmark = pytest.mark.slow


def lesson(name, *edits):
    """Its code cells, without the exercises, which stand alone."""
    return [cell for cell in sources(f"2_opencl/{name}.ipynb", *edits) if "Workbook" not in cell]


def edited(cell, old, new):
    assert cell.count(old) == 1
    return cell.replace(old, new)


def test_an_edit_in_the_panel_of_defines_does_not_reach_the_checks():
    cells = lesson("02_defines")
    edit = 'panel.edit(panel.text().replace("#ifdef SHIFT", "#if SHIFT"))\npanel.build()'
    (again,) = having(cells, "panel.reset()")
    assert play([*cells, edit, again, cells[-1], 'print("#if SHIFT" in panel.text())']) == "False\n"


def test_an_offset_that_is_aligned_after_all():
    cells = lesson("03_transfers")
    cells.remove(*having(cells, "plot_bandwidth"))
    offset, judging = having(cells, "OFFSET = 4 ", "copied = ")
    again = [edited(offset, "OFFSET = 4 ", "OFFSET = 1024 "), judging, cells[-1]]
    last = "print(('misaligned' in shared) == judge.device.unified_memory)"
    assert play([*cells, *again, last]) == "True\n"


def test_a_barrier_mends_the_loop_and_not_the_two_groups():
    cells = lesson("04_races")
    tries = """
def fault_after(bench, old, new):
    bench.kernel.edit(bench.kernel.text().replace(old, new))
    bench.tool("debug").run_to(None)
    fault = bench.tool("debug").step.fault
    bench.kernel.reset()
    return fault

assert fault_after(bench, "reach];", f"reach]; {BARRIER}") is None
both = oclnb.Workbench(workload=two_groups)
fault = fault_after(both, "if (me == 0)", f"{BARRIER} if (me == 0)")
"""
    last = "print(fault.reach, *play([1, 1, 0, 2, 3, 0, 2, 3]))"
    again = having(cells, "in_the_loop = ", "attempts = ")
    assert play([*cells, tries, *again, cells[-1], last]) == "between work-groups 40 ? 20 10\n"


def test_other_lengths_of_a_row():
    cells = lesson("05_counting")
    again = edited(*having(cells, "tiled = {}"), "in (32, 33)", "in (32, 33, 34, 48)")
    last = "print([tiled[row].totals['local_load_wavefronts'] // 32 for row in (34, 48)])"
    assert play([*cells, again, cells[-1], last]) == "[2, 16]\n"


def test_forces_that_stay_on_the_device_take_two_transfers():
    cells = lesson("08_your_kernel")
    on_device = """
def forces_by(program):
    out = rt.buffer("forces", 12 * n)
    program.lj(n, None, n, edge, system.positions.astype(np.float32), out)
    return out.read(np.float32, (n, 3))
"""
    check = edited(cells[-1], "3 * forces.nbytes", "2 * forces.nbytes")
    kernel = edited(*having(cells, "%%opencl"), "24.0f", "24.1f")
    last = "print(verdict(reference, forces_by(program)))"
    assert play([*cells, on_device, check, kernel, last]) == "caught\n"
