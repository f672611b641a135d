import codecs
import os
import shutil
from pathlib import Path

import pytest

import oclnb
from oclnb import BuildError, InputError
from oclnb.opencl.programs import BuildRequest, discover, kernel_root
from oclnb.opencl.programs.sources import MAX_SOURCE_BYTES, ROOT_VARIABLES, read_source
from tests.support.kernels import STORE, stored, write_files
from tests.support.processes import output_of

TEXT = "#ifndef VALUE\n#define VALUE \\\n  3 // In Ångström.\n#endif\n" + STORE
SAVED = {
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "notepad": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "utf-16 without a mark": TEXT.encode("utf-16-le"),
    "utf-32": TEXT.encode("utf-32"),
    "windows-1252": TEXT.encode("cp1252"),
    "end-of-file mark": TEXT.encode() + b"\x1a",
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, data):
    (tmp_path / "k.cl").write_bytes(data)
    assert read_source(tmp_path / "k.cl") == TEXT
    define = discover(BuildRequest(tmp_path / "k.cl")).defines["VALUE"]
    assert (define.default, define.comment) == (3, "In Ångström.")


def test_windows_punctuation_is_read_as_such(tmp_path):
    (tmp_path / "k.cl").write_bytes("// it’s 3–4…\n".encode("cp1252"))
    assert read_source(tmp_path / "k.cl") == "// it’s 3–4…\n"


def test_a_header_from_notepad_builds(rt, tmp_path):
    (tmp_path / "k.h").write_bytes(SAVED["notepad"])
    assert stored(rt.build(source='\ufeff#include "k.h"\r\n', include_dirs=tmp_path)) == 3


def test_what_is_no_source_is_refused(rt, tmp_path):
    (tmp_path / "k.bin").write_bytes(b"\x7fELF\0\0\1")
    with (tmp_path / "huge.cl").open("wb") as file:
        file.truncate(MAX_SOURCE_BYTES + 1)
    for arguments, complaint in [
        ({"path": tmp_path / "k.bin"}, "k.bin:1: .* not a text file"),
        ({"path": tmp_path / "huge.cl"}, "over the limit of 16 MB"),
        ({"path": tmp_path}, "no such kernel file"),
        ({"path": "nowhere.cl"}, "tried .*nowhere.cl and .*kernels.nowhere.cl"),
        ({"path": STORE}, "pass it as source="),
        ({"source": STORE.encode()}, "must be a str"),
        ({"source": STORE, "include_dirs": [tmp_path / "gone"]}, "gone: .* not a folder"),
        ({}, "nothing to build"),
    ]:
        with pytest.raises(InputError, match=complaint):
            rt.build(**arguments)


@pytest.mark.parametrize("variable", ROOT_VARIABLES)
def test_the_kernel_root_can_be_overridden(monkeypatch, tmp_path, variable):
    mine = write_files(tmp_path, {"examples/saxpy.cl": ""})
    monkeypatch.setenv(variable, str(tmp_path))
    assert BuildRequest("examples/saxpy.cl").path == mine
    monkeypatch.setenv(variable, str(tmp_path / "gone"))
    with pytest.raises(InputError, match=f"{variable} .* not a readable folder"):
        BuildRequest("examples/saxpy.cl")


@pytest.mark.parametrize("variable", ROOT_VARIABLES)
def test_what_a_named_root_lacks_comes_from_ours(monkeypatch, tmp_path, variable):
    ours = kernel_root()
    header = write_files(tmp_path, {"common/box.clh": "", "common/mine.cl": ""})
    monkeypatch.setenv(variable, str(tmp_path))
    assert BuildRequest("examples/saxpy.cl").path == ours / "examples/saxpy.cl"
    request = BuildRequest(source='#include "common/box.clh"\n#include "common/status.clh"')
    assert {str(header), str(ours / "common/status.clh")} <= set(request.includable())


def test_gromacss_own_folder_hides_none_of_our_kernels(monkeypatch, tmp_path, rt):
    ours = kernel_root()
    theirs = write_files(tmp_path, {"gromacs/nbnxm/opencl/kernels.cl": ""})
    monkeypatch.setenv("GMX_OCL_FILE_PATH", str(tmp_path))
    assert kernel_root() == ours
    assert BuildRequest("gromacs/nbnxm/opencl/kernels.cl").path == theirs
    assert rt.build("examples/saxpy.cl").kernel("saxpy").name == "saxpy"


def test_a_quoted_include_looks_beside_its_file_first(tmp_path):
    files = {"k.cl": '#include "sub/a.h"', "sub/a.h": '#include "b.h"\n#include <c.h>'}
    files |= dict.fromkeys(["sub/b.h", "inc/b.h", "sub/c.h", "inc/c.h"], "")
    request = BuildRequest(write_files(tmp_path, files), include_dirs=[tmp_path / "inc"])
    used = [Path(file).relative_to(tmp_path).as_posix() for file in discover(request).files]
    assert used == ["k.cl", "sub/a.h", "sub/b.h", "inc/c.h"]


def test_errors_keep_file_and_line_under_awkward_paths(device, tmp_path):
    folder = tmp_path / "mina kärnor (日本語) 'x'"
    files = {
        "min kärna.cl": '\n#include "sub dir/å.h"\n' + STORE,
        "sub dir/å.h": "#define VALUE 4\n",
    }
    main = write_files(folder, files)
    with oclnb.Runtime(device) as rt:
        assert stored(rt.build(main)) == 4
        header = write_files(folder, {"sub dir/å.h": "#define VALUE 4\n\nint f() { return oops; }"})
        with pytest.raises(BuildError, match="oops") as caught:
            rt.build(main, defines={"A": 1, "B": 2})
    assert (caught.value.file, caught.value.line) == (str(header), 3)


def test_an_installation_under_a_path_with_spaces_and_accents_builds(tmp_path):
    """Both oclnb, with its kernels inside as in a wheel, and pyopencl are imported from there."""
    import pyopencl

    site = tmp_path / "mön env" / "site packages"
    shutil.copytree(Path(oclnb.__file__).parent, site / "oclnb")
    shutil.copytree(kernel_root(), site / "oclnb/kernels", dirs_exist_ok=True)
    (site / "pyopencl").symlink_to(Path(pyopencl.__file__).parent)
    code = """
        import sys
        sys.path.insert(0, sys.argv[1])
        import oclnb, pyopencl
        program = oclnb.Runtime().build("nonbonded/all_pairs.cl")
        places = [pyopencl.__file__, *program.unit.files]
        print(len(places) > 2, all(place.startswith(sys.argv[1]) for place in places))
    """
    assert output_of(code, os.path.realpath(site)).split() == ["True", "True"]


def test_pyopencls_own_headers_are_found(rt):
    opening = "#include <pyopencl-complex.h>\n#define VALUE cfloat_real(cfloat_new(3, 4))\n"
    assert stored(rt.build(source=opening + STORE)) == 3
