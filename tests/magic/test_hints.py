import sys

import pyopencl as cl
import pytest
from IPython.core.interactiveshell import InteractiveShell

import oclnb
from tests.intercept.test_scripts import OPENING, lines_of
from tests.support.hints import READ_COPIES
from tests.support.needs import need_dry_run

READ = "cl.enqueue_copy(queue, data, buf)\n"


@pytest.fixture
def shell(tmp_path, monkeypatch):
    need_dry_run()
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell.instance()
    oclnb.load_ipython_extension(shell)
    yield shell
    shell.reset()
    InteractiveShell.clear_instance()


def test_a_cell_gets_the_drivers_hints_by_its_own_line_numbers(shell, capsys):
    cell = f"%%hints -d intel-dry-run -o found\n\n{OPENING}{READ}assert (data == 7).all()"
    assert shell.run_cell(cell).success
    assert lines_of(shell.user_ns["found"], READ_COPIES) == {"line 8": 1}
    assert "Stopped early, at line 9" in capsys.readouterr().out


def test_a_bare_cell_computes_its_results_and_gets_intels_hints_too(shell, monkeypatch):
    monkeypatch.delenv("OCLNB_DEVICE", raising=False)
    source = "kernel void k(global uchar *x) { x[get_global_id(0)] = 7; }"
    launch = f"cl.Program(ctx, {source!r}).build().k(queue, (4096,), None, buf)\n"
    assert shell.run_cell(f"%%hints -o found\n{OPENING}{launch}{READ}").success
    found = shell.user_ns["found"]
    assert set(shell.user_ns["data"].tobytes()) == {7} and not found.recording.dry_run
    assert {hint.source for hint in found.hints} == {"driver"}


def test_the_dry_runs_context_and_zeros_stay_out_of_later_cells(shell):
    shell.run_cell("from pyopencl import create_some_context, Buffer\ndata = 'mine'")
    shell.run_cell(f"%%hints -d intel-dry-run -o found\n{OPENING.replace('cl.cr', 'cr')}{READ}")
    names = shell.user_ns
    assert lines_of(names["found"], READ_COPIES) == {"line 7": 1}
    assert names["data"] == "mine" and "ctx" not in names and names["Buffer"] is cl.Buffer
    assert "were not kept" in names["found"]._repr_html_()


def test_on_a_real_device_variables_stay_and_the_last_value_shows(shell, capsys):
    shell.run_cell(f"%%hints --device cpu\n{OPENING}buf.size + 1")
    assert capsys.readouterr().out.startswith("4097\n")
    assert shell.user_ns["buf"].size == 4096


def test_a_context_from_an_earlier_cell_gets_estimates(shell):
    shell.run_cell(f"{OPENING}def fetch():\n    {READ}")
    shell.run_cell("%%hints --no-second-opinion -o found\nfetch()\ndone = True")
    found = shell.user_ns["found"]
    assert "[bad, estimate] fetch(), line 7: reading `buf` copied 4.1 kB" in repr(found.hints)
    assert "made earlier" in repr(found) and shell.user_ns["done"]


@pytest.mark.parametrize(
    ("cell", "error"),
    [("%%hints\nundefined", NameError), ("%%hints -d abacus\npass", oclnb.DeviceError)],
)
def test_an_error_still_fails_the_cell(shell, cell, error):
    assert isinstance(shell.run_cell(cell).error_in_exec, error)
    assert isinstance(cl.Context, type)


def test_oclnbs_own_launches_are_seen_once_beside_plain_calls(shell):
    shell.run_cell("%%opencl -o program\nkernel void twice(global float *x) { x[0] *= 2; }")
    shell.run_cell("import numpy as np, pyopencl as cl\nx = np.ones(100_000, np.float32)")
    launch = "program.kernel('twice')(1, None, x)"
    plain = "cl.enqueue_copy(program.rt.queue, program.rt.buffer('y', 400_000).cl, x)"
    assert shell.run_cell(f"%%hints -o found\n{launch}\n{plain};").success
    found = shell.user_ns["found"]
    assert found.copied_bytes == 1_200_000 and lines_of(found, READ_COPIES) == {"line 2": 1}
    (kernel,) = found.to_json()["kernels"]
    assert kernel["launches"] == 1 and kernel["ms"] > 0 and shell.user_ns["x"][0] == 2
