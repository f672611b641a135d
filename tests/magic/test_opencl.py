from contextlib import closing

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import oclnb
from oclnb import BuildError, InputError
from tests.support.examples import with_body
from tests.support.kernels import STORE, stored, write_files


@pytest.fixture
def shell(rt, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.run_line_magic("load_ext", "oclnb")
    shell.user_ns["rt"] = rt
    yield shell
    shell.reset()
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


def test_the_extension_registers_both_magics(shell):
    assert shell.find_cell_magic("hints")
    assert "--fast-math" in shell.find_cell_magic("opencl").__doc__


def test_a_cell_is_built_with_defines_and_returned_without_touching_variables(shell, rt):
    shell.user_ns["n"] = 3
    before = set(shell.user_ns)
    program = shell.run_cell_magic("opencl", '-r rt -D "VALUE=A + B" -DA={n} -D B', STORE)
    assert program.rt is rt and stored(program) == 4
    assert set(shell.user_ns) == before


def test_options_folders_and_a_name_for_the_result(shell, tmp_path):
    write_files(tmp_path, {"my headers/v.h": "#define VALUE 1"})
    line = "-o mine -I 'my headers' --fast-math --language 1.2 -cl-mad-enable -w"
    shell.run_cell_magic("opencl", line, '#include "v.h"\n' + STORE)
    expected = oclnb.BuildOptions(fast_math=True, language="1.2", extra="-cl-mad-enable -w")
    assert shell.user_ns["mine"].request.options == expected


def test_cells_that_name_no_runtime_share_one(shell, rt):
    first, second = (shell.run_cell_magic("opencl", "-DVALUE", STORE) for _ in range(2))
    assert first.rt is second.rt is not rt


def test_a_context_panel_can_supply_the_runtime_and_a_panel_can_be_asked_for(shell, rt):
    with closing(oclnb.ContextPanel(rt)) as shell.user_ns["context"]:
        panel = shell.run_cell_magic("opencl", "-r context --panel -DVALUE", STORE)
    with closing(panel):
        assert panel.rt is rt and panel.program.kernel_names == ["store"]


def test_an_error_fails_the_cell_at_the_cells_own_line_without_a_traceback(shell, capsys):
    result = shell.run_cell("%%opencl -r rt\n\n" + STORE)
    assert isinstance(result.error_in_exec, BuildError)
    shown = capsys.readouterr().out
    assert "<cell>:3:" in shown and "Traceback" not in shown


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("-D", "expected one argument\nusage: %%opencl "),
        ("-D 2D=1", "cannot name a define"),
        ("-DA=1 -DA=2", "given twice"),
        ("-D T=long int", "what is 'int'"),
        ("--fastmath", "what is '--fastmath'"),
        ("-r nobody", "no variable nobody"),
        ("-r In", "holds a list, not a Runtime"),
        ("-r rt --device cpu", "not allowed with"),
        ("-o 1st", "needs the name of a variable"),
    ],
)
def test_a_bad_line_is_explained(shell, line, complaint):
    with pytest.raises(InputError, match=complaint):
        shell.run_cell_magic("opencl", line, STORE)


def test_a_cell_is_profiled_in_place_of_a_workload_s_kernel(shell):
    shell.user_ns["workload"] = with_body("b[i] = 2;")
    line, cell = (
        "-r rt --profile workload -D STEP=8",
        with_body("b[i] = a[STEP * i];").request.source,
    )
    profile = shell.run_cell_magic("opencl", line, cell)
    assert profile.findings[0].text.startswith("line 4: reading `a` takes 32 sectors")
    with closing(shell.run_cell_magic("opencl", f"{line} --model amd --panel", cell)) as panel:
        assert panel.result.model.name == "amd"
