from oclnb.opencl.programs import BuildRequest, Define, discover
from oclnb.opencl.programs.preprocessor.unit import assemble
from tests.support.kernels import write_files

MAIN = """\
#include "tuning.h"
#ifndef TILE
#define TILE 16 // The side of a tile. [8, 16, 32]
#endif
/* How far to look,
 * in nm. */
#if !defined(REACH)
#  define REACH 1.5f
#endif
#ifdef CHECKED
#include "checks.h"
#elif LEVEL > 2 && defined(cl_khr_fp64)
int level;
#endif
#define INTERNAL 1
#if INTERNAL
int x = IN_CODE; // IN_COMMENT
char s[] = "IN_STRING";
#endif
"""
HEADERS = {
    "tuning.h": "#ifndef GUARD\n#define GUARD\n#ifndef UNROLL\n#define UNROLL true\n#endif\n"
    "#ifndef TYPE\n#define TYPE unsigned int\n#endif\n#endif\n",
    "checks.h": "#ifndef LIMIT\n#define LIMIT 100 /* Largest <b>value</b>. */\n#endif\n",
}


def found(tmp_path, **defines):
    return discover(BuildRequest(write_files(tmp_path, {"k.cl": MAIN, **HEADERS}), defines=defines))


def test_defines_come_with_defaults_and_comments_through_includes(tmp_path):
    assert list(found(tmp_path).defines.values()) == [
        Define("TILE", "choice", 16, (8, 16, 32), "The side of a tile."),
        Define("REACH", "float", 1.5, (), "How far to look, in nm."),
        Define("UNROLL", "bool", True, (False, True)),
        Define("TYPE", "text", "unsigned int"),
        Define("LIMIT", "int", 100, (), "Largest <b>value</b>."),
        Define("CHECKED", "flag"),
        Define("LEVEL", "text"),
    ]
    assert "<b>value" not in found(tmp_path)._repr_html_()


def test_a_define_that_a_condition_reaches_through_macros_is_found():
    source = "#define SIZE (HALF * 2)\n#define HALF (from_host + SIZE)\n#if SIZE == 8\n#endif"
    assert list(discover(BuildRequest(source=source)).defines.values()) == [
        Define("from_host", "text")
    ]


def test_defines_that_have_no_effect_are_named(tmp_path):
    given = dict.fromkeys(["TILE", "IN_CODE", "IN_COMMENT", "IN_STRING", "TILES", "INTERNAL"], 2)
    discovery = found(tmp_path, **given, LEVEL="DEEP", DEEP=3)
    assert discovery.unused == ("IN_COMMENT", "IN_STRING", "TILES")
    assert discovery.overridden == () and discovery.constants["INTERNAL"].default == 1
    flag = BuildRequest(source="#define INTERNAL 1", options="-DINTERNAL=2")
    assert discover(flag).overridden == ("INTERNAL",)


def test_inactive_lines_follow_the_defines(tmp_path):
    main = str(tmp_path / "k.cl")
    assert found(tmp_path).inactive[main] == {11, 13}
    assert found(tmp_path).inactive[str(tmp_path / "checks.h")] == {1, 2, 3}
    assert found(tmp_path, CHECKED=None, TILE=8).inactive[main] == {3, 13}


def test_a_device_settles_the_branches_on_its_extensions(rt):
    request = BuildRequest(source="#ifdef cl_amd_nonesuch\nint a;\n#else\nint b;\n#endif")
    assert discover(request).inactive["<source>"] == set()
    assert discover(request, rt.device).inactive["<source>"] == {2}


def test_a_tested_define_is_a_flag_only_if_its_value_is_never_used():
    names = ("FLAG", "IN_CODE", "IN_MACRO", "IN_PRAGMA")
    source = "".join(f"#ifdef {name}\n#endif\n" for name in names) + (
        "int x = IN_CODE; // FLAG\n#define F(FLAG) (FLAG + IN_MACRO)\n#pragma unroll IN_PRAGMA"
    )
    kinds = [define.kind for define in discover(BuildRequest(source=source)).defines.values()]
    assert kinds == ["flag", "text", "text", "text"]


def test_a_source_is_read_anew_once_a_header_changes_or_another_hides_it(tmp_path):
    (far := tmp_path / "far").mkdir()
    (far / "a.h").write_text("#define A 1\n")
    (tmp_path / "k.cl").write_text('#include "a.h"\n')
    request = BuildRequest(tmp_path / "k.cl", include_dirs=[far])
    assert assemble(request) is assemble(request)
    (far / "a.h").write_text("#define A 2\n")
    assert "A 2" in assemble(request).text
    (tmp_path / "a.h").write_text("#define A 3\n")
    assert "A 3" in assemble(request).text
