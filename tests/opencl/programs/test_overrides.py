import pytest

import oclnb
from oclnb import BuildError, InputError
from oclnb.opencl.programs import BuildRequest, kernel_root
from oclnb.opencl.programs.export import build_call
from oclnb.widgets.core.kernel import EditedKernel
from oclnb.workloads.workload import fingerprint, snapshot
from tests.support.kernels import STORE, stored, write_files

FILES = {
    "k.cl": '#include "lib/value.h"\n#ifdef MORE\n#include "lib/more.h"\n#endif\n' + STORE,
    "lib/value.h": "#define VALUE 1",
    "lib/more.h": "",
    "lib/unrelated.h": "",
}
SEVEN = "#define VALUE 7"


@pytest.fixture
def main(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_files(tmp_path, FILES)


@pytest.mark.parametrize("key", ["value.h", "lib/value.h", "./lib/value.h"])
def test_the_end_of_a_path_names_an_included_file_and_not_a_copy_beside_it(rt, main, key):
    (main.parent / "value.h").write_text(SEVEN)
    assert stored(rt.build(main, overrides={key: SEVEN})) == 7


@pytest.mark.parametrize("key", ["valeu.h", "lib/unrelated.h", "other/value.h", "/value.h"])
def test_a_key_that_matches_no_included_file_is_refused(rt, main, key):
    complaint = r"which k\.cl never includes.*can include more\.h, value\.h"
    with pytest.raises(InputError, match=complaint):
        rt.build(main, overrides={key: SEVEN})
    with pytest.raises(InputError, match=complaint):
        EditedKernel.of(main, overrides={key: SEVEN})


def test_a_file_that_a_define_switches_off_may_have_a_text(rt, main):
    request = BuildRequest(main, overrides={"more.h": "#error reached"})
    assert stored(request.build(rt)) == 1
    with pytest.raises(BuildError, match="reached"):
        request.with_defines({"MORE": None}).build(rt)


def test_keys_that_could_mean_two_things_are_refused(main):
    write_files(main.parent, {"old/value.h": ""})
    source = '#include "lib/value.h"\n#include "old/value.h"'
    with pytest.raises(InputError, match=r"could mean .*lib.value\.h or .*old.value\.h"):
        BuildRequest(main, source=source, overrides={"value.h": SEVEN})
    with pytest.raises(InputError, match="two different texts"):
        BuildRequest(main, overrides={"value.h": SEVEN, "lib/value.h": ""})


def test_an_editor_may_remove_the_include_of_a_header_that_was_never_saved(rt):
    draft = EditedKernel.of(None, source='#include "new.h"\n' + STORE, overrides={"new.h": SEVEN})
    request = draft.with_edit("<source>", "#define VALUE 2\n" + STORE).read_for(rt.device).request
    assert stored(request.build(rt)) == 2


@pytest.mark.parametrize("key", ["atomics.clh", "search.cl", "pairlist/search.cl"])
def test_a_text_reaches_whichever_nonbonded_program_includes_it(rt, key):
    system, overrides = oclnb.argon(200), {key: "#error reached"}
    nb = oclnb.Nonbonded(rt, system, kernel="gpu-clusters", overrides=overrides)
    with pytest.raises(BuildError, match="reached"):
        nb.build()
    with pytest.raises(InputError, match="never includes"):
        oclnb.Nonbonded(rt, system, kernel="all-pairs", overrides=overrides)


def test_an_edit_to_the_pair_list_survives_sweeps_editors_and_exports(rt):
    system, file = oclnb.argon(200), kernel_root() / "pairlist/search.cl"
    shipped, edited = (
        oclnb.workloads.as_workload(oclnb.Nonbonded(rt, system, overrides=overrides))
        for overrides in ({}, {"search.cl": "// mine"})
    )
    assert fingerprint(shipped) != fingerprint(edited)
    assert snapshot(edited).request.overrides[file] == "// mine"
    assert EditedKernel.of(edited.request).read_for(rt.device).request.overrides == {
        file: "// mine"
    }
    program = eval(build_call(edited.request), {"oclnb": oclnb, "rt": rt})
    assert program.request == edited.request
