import shlex

import pytest
from hypothesis import given, strategies as st

import oclnb
from oclnb import BuildOptions, InputError
from oclnb.opencl.programs import BuildRequest
from oclnb.opencl.programs.options import join_words, split_words
from tests.support.kernels import WARNS

EVERYTHING = BuildOptions(fast_math=True, optimise=False, debug=True, verbose=True, language="1.2")
COMMON = (
    "-cl-kernel-arg-info -cl-std=CL1.2 -cl-fast-relaxed-math -cl-denorms-are-zero -cl-opt-disable"
)
TELLS_FAST_MATH = """
#ifdef __FAST_RELAXED_MATH__
__kernel void fast() {}
#else
__kernel void exact() {}
#endif
"""


@pytest.mark.parametrize(
    ("vendor", "own"), [("nvidia", "-nv-line-info -cl-nv-verbose"), ("amd", "-g"), ("apple", "")]
)
def test_each_vendor_gets_its_own_flags(vendor, own):
    assert EVERYTHING.flags(vendor) == f"{COMMON} {own}".split()


def test_every_option_is_accepted_by_the_driver(device):
    with oclnb.Runtime(device) as rt:
        assert rt.build(source=TELLS_FAST_MATH, options=EVERYTHING).kernel_names == ["fast"]


def test_intels_gpu_compiler_accepts_them_too(dry_rt):
    assert dry_rt.build(source=TELLS_FAST_MATH, options=EVERYTHING).kernel_names == ["fast"]


def test_another_vendors_flag_is_left_out_and_not_fatal(rt):
    foreign = "-cl-intel-no-prera-scheduling" if rt.device.vendor == "nvidia" else "-cl-nv-verbose"
    program = rt.build(source=TELLS_FAST_MATH, options=f"{foreign} -cl-mad-enable")
    assert "-cl-mad-enable" in program.command and foreign not in program.command
    assert program.request.options.foreign_flags(rt.device.vendor) == [foreign]


def test_an_unknown_flag_is_named(rt):
    with pytest.raises(oclnb.BuildError, match="-cl-nonsense"):
        rt.build(source=TELLS_FAST_MATH, options="-cl-nonsense")


@pytest.mark.parametrize(
    ("variable", "flag", "present"),
    [
        ("GMX_OCL_DISABLE_FASTMATH", "-cl-fast-relaxed-math", False),
        ("GMX_OCL_NOOPT", "-cl-opt-disable", True),
        ("GMX_OCL_DEBUG", "-nv-line-info", True),
        ("GMX_OCL_VERBOSE", "-cl-nv-verbose", True),
    ],
)
def test_gromacs_variables_decide(monkeypatch, variable, flag, present):
    request = BuildRequest(source="", options=BuildOptions(fast_math=True))
    assert (flag in request.command("nvidia")) != present
    monkeypatch.setenv(variable, "")
    assert (flag in request.command("nvidia")) == present


def test_a_variable_set_between_builds_reaches_the_compiler(rt, monkeypatch):
    request = BuildRequest(source=TELLS_FAST_MATH, options=BuildOptions(fast_math=True))
    assert request.build(rt).kernel_names == ["fast"]
    monkeypatch.setenv("GMX_OCL_DISABLE_FASTMATH", "1")
    assert request.build(rt).kernel_names == ["exact"]


def test_gromacs_variables_dump_the_log_and_the_files(rt, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GMX_OCL_DUMP_LOG", "1")
    monkeypatch.setenv("GMX_OCL_DUMP_INTERM_FILES", "1")
    program = rt.build(source=WARNS, name="mine.cl", defines={"A": 1})
    assert "mine.cl:2:12: warning" in capsys.readouterr().err
    assert "#define A 1" in (tmp_path / "mine.i").read_text()
    assert (tmp_path / program.binary_name).stat().st_size > 100


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"language": "4"}, "not an OpenCL C version"),
        ({"debug": "yes"}, "True or False"),
        ({"extra": "'-DA"}, "unclosed quote"),
        ({"extra": "-D"}, "needs a value"),
        ({"extra": 3}, "a string or a list"),
        ({"fastmath": True}, "no build option fastmath"),
    ],
)
def test_bad_options(options, complaint):
    with pytest.raises(InputError, match=complaint):
        BuildOptions().replace(**options).flags("pocl")


def test_the_command_is_quoted_as_for_a_shell(tmp_path):
    request = BuildRequest(source="", defines={"T": "long int"}, include_dirs=tmp_path / "a b")
    words = shlex.split(request.command("pocl"))
    assert words[0] == "-DT=long int" and f"-I{tmp_path / 'a b'}" in words


@given(st.lists(st.text("-Ia \\'\"#é", min_size=1, max_size=6), max_size=4))
def test_words_survive_being_joined_and_split(words):
    assert split_words(join_words(words)) == words
