import threading
from contextlib import closing
from pathlib import Path

import ipywidgets
import pytest

import oclnb
from oclnb import BuildError, InputError
from oclnb.opencl.programs import BuildRequest, Message, kernel_root
from oclnb.opencl.programs.preprocessor.defines import parse_typed
from oclnb.widgets.parts.defines import MAX_UNSET_ROWS
from tests.support.kernels import (
    GROMACS_DEFINES,
    STORE,
    WARNS,
    device_like,
    gromacs_kernels,
    stored,
    write_files,
)
from tests.support.panels import descendants, live_widgets, press, visible_html
from tests.support.waiting import wait_until

FILES = {
    "k.cl": '#include "lib/value.h"\n' + STORE,
    "lib/value.h": """\
#ifndef TILE
#define TILE 2 // The <side>. [1, 2, 4]
#endif
#ifndef EXTRA
#define EXTRA 10
#endif
#ifndef SCALE
#define SCALE 1.0f
#endif
#ifndef NEGATE
#define NEGATE 0 // [0, 1]
#endif
#ifndef TYPE
#define TYPE int
#endif
#ifdef SEVEN
#define VALUE 7
#else
#define VALUE (TYPE)((TILE + EXTRA) * SCALE) * (NEGATE ? -1 : 1)
#endif
""",
}


@pytest.fixture
def panel(open_panel, tmp_path):
    return open_panel(write_files(tmp_path, FILES))


def inputs(panel):
    return {name: row.input for name, row in panel.define_controls.rows.items()}


# Defines


def test_each_define_gets_a_fitting_control_with_its_default_and_comment(panel):
    assert {name: (type(box), box.value) for name, box in inputs(panel).items()} == {
        "TILE": (ipywidgets.Dropdown, "2"),
        "EXTRA": (ipywidgets.IntText, 10),
        "SCALE": (ipywidgets.FloatText, 1.0),
        "NEGATE": (ipywidgets.Checkbox, False),
        "TYPE": (ipywidgets.Text, "int"),
        "SEVEN": (ipywidgets.Checkbox, False),
    }
    assert "The &lt;side&gt;." in visible_html(panel)


def test_a_default_that_the_host_decides_shows_its_value_and_stays_on_offer(open_panel):
    source = "#ifndef VALUE\n#define VALUE WIDTH // [4, 8]\n#endif\n" + STORE
    panel = open_panel(source=source, fixed_defines={"WIDTH": 16}, build=False)
    assert inputs(panel)["VALUE"].label == "auto (16)"
    inputs(panel)["VALUE"].label = "4"
    assert panel.defines == {"VALUE": 4}
    inputs(panel)["VALUE"].label = "auto (16)"
    assert panel.defines == {}


def test_the_controls_change_what_the_kernel_computes(panel):
    typed = {"TILE": "4", "EXTRA": 1, "SCALE": 2.5, "NEGATE": True, "TYPE": "long int"}
    for name, value in typed.items():
        inputs(panel)[name].value = value
    assert panel.defines == typed | {"TILE": 4}
    assert "-DSCALE=2.5f" in panel.command_view.value
    press(panel, panel.build_button)
    assert stored(panel.program) == -12
    inputs(panel)["SEVEN"].value = True
    assert stored(panel.build()) == 7


def test_a_define_goes_when_removed_unticked_emptied_or_set_to_its_default(panel):
    panel.set_defines({"TILE": 4, "EXTRA": 3, "TYPE": "short", "SEVEN": None, "MINE": 1})
    for name in ("TILE", "MINE"):
        panel.define_controls.rows[name].remove_button.click()
    for name, value in {"EXTRA": 10, "TYPE": "", "SEVEN": False}.items():
        inputs(panel)[name].value = value
    assert (panel.defines, panel.error) == ({}, None)
    assert [inputs(panel)[name].value for name in ("TILE", "TYPE")] == ["2", "int"]
    assert "MINE" not in inputs(panel)
    with pytest.raises(InputError, match="TILE is not set"):
        panel.remove_define("TILE")


@pytest.mark.parametrize("value", [3, True, None, 1.5, "2 * 3", 2**60, float("nan"), '"<i>"'])
def test_the_panel_takes_any_define_that_a_build_takes(panel, value):
    defines = dict.fromkeys(["TILE", "EXTRA", "SCALE", "NEGATE", "SEVEN", "NEW", "F(x)"], value)
    panel.set_defines(defines)
    assert panel.request.is_like(BuildRequest(panel.request.path, defines=defines))
    assert defines.keys() <= inputs(panel).keys() and "&quot;<i>" not in visible_html(panel)


def test_one_and_one_point_zero_are_different_builds(panel):
    panel.set_defines({"EXTRA": 1})
    panel.build()
    panel.set_defines({"EXTRA": 1.0})
    assert panel.stale


def test_a_typed_define_is_added_and_flagged_if_the_source_never_uses_it(panel):
    box = panel.define_controls.new_define
    box.value = "TIEL=4 EXTRA=5"
    assert (panel.defines, box.value) == ({"TIEL": 4, "EXTRA": 5}, "")
    flagged = [n for n, row in panel.define_controls.rows.items() if "never" in row.label.value]
    assert flagged == ["TIEL"]


@pytest.mark.parametrize(
    ("typed", "complaint"),
    [("2D=1", "cannot name a define"), ("A=1 A=2", "given twice"), ('A="x', "unclosed quote")],
)
def test_a_bad_define_is_explained_and_stays_in_its_box(panel, typed, complaint):
    panel.define_controls.new_define.value = typed
    assert complaint in visible_html(panel)
    assert (panel.defines, panel.define_controls.new_define.value) == ({}, typed)
    with pytest.raises(InputError, match=complaint):
        panel.build()
    panel.define_controls.new_define.value = ""
    assert not panel.stale and panel.error is None


def test_fixed_defines_are_built_and_shown_but_cannot_be_changed(panel):
    panel.open(panel.request.with_defines({"TILE": 1, "EXTRA": 2}), fixed_defines={"TILE": 4})
    assert (panel.defines, panel.request.defines) == ({"EXTRA": 2}, {"TILE": 4, "EXTRA": 2})
    assert "TILE" not in inputs(panel) and "TILE=4" in panel.define_controls.fixed.value
    for change in (
        lambda: panel.set_defines({"TILE": 1}),
        lambda: panel.remove_define("TILE"),
        lambda: panel.set_options(extra="-DTILE=1"),
    ):
        with pytest.raises(InputError, match="fixes TILE at 4"):
            change()
    panel.set_fixed_defines({"TILE": 1})
    assert panel.stale and panel.request.defines["TILE"] == 1


def test_a_source_with_very_many_defines_gets_a_bounded_number_of_rows(open_panel):
    source = "".join(f"#ifndef D{n}\n#define D{n} 1\n#endif\n" for n in range(500))
    panel = open_panel(source=source, defines={"D499": 2}, build=False)
    assert len(inputs(panel)) == MAX_UNSET_ROWS + 1 and "D499" in inputs(panel)
    assert "D498" in panel.define_controls.widget.children[-1].value


def test_rows_that_come_and_go_leave_no_widgets(panel):
    before = live_widgets()
    panel.set_defines({"MINE": 1})
    panel.set_defines({"MINE": "text"})
    panel.remove_define("MINE")
    assert live_widgets() == before


# Options


def test_option_controls_reach_the_command(panel):
    boxes = panel.option_controls.inputs
    boxes["fast_math"].value, boxes["optimise"].value = True, False
    boxes["language"].value = "1.2"
    boxes["extra"].value = "-w -D EXTRA=3 -cl-intel-thing"
    for flag in ("-cl-fast-relaxed-math", "-cl-opt-disable", "-cl-std=CL1.2", "-w", "-DEXTRA=3"):
        assert f">{flag}<" in panel.command_view.value
    assert inputs(panel)["EXTRA"].value == 3 and boxes["extra"].value == "-w -cl-intel-thing"
    if panel.rt.device.vendor != "intel":
        assert "-cl-intel-thing" in panel.option_controls.remarks.value


def test_an_option_that_a_variable_decides_is_locked_with_the_reason(open_panel, monkeypatch):
    monkeypatch.setenv("GMX_OCL_NOOPT", "1")
    panel = open_panel(source=WARNS, build=False)
    box = panel.option_controls.inputs["optimise"]
    assert box.disabled and not box.value and "GMX_OCL_NOOPT" in visible_html(panel)


# Building


def test_clicking_build_on_bad_source_shows_the_error_and_clears_the_result(panel, tmp_path):
    assert "Group limit" in visible_html(panel)
    panel.edit("\n\nint f() { return oops; }\n#define VALUE 1", "value.h")
    press(panel, panel.build_button)
    assert isinstance(panel.error, BuildError)
    assert "Group limit" not in visible_html(panel)
    assert ">value.h:3:18: error" in visible_html(panel)
    assert panel.source_area.file == str(tmp_path / "lib/value.h")
    (pin,) = panel.editor.messages
    assert pin.line == 3 and "undeclared identifier" in pin.text

    panel.show_file("k.cl")
    assert panel.error is not None and not panel.editor.messages
    with pytest.raises(BuildError, match="oops"):
        panel.program  # noqa: B018
    panel.reset()
    assert "oops" not in visible_html(panel)
    assert (panel.error, panel.messages) == (None, [])
    assert stored(panel.build()) == 12


def test_the_program_is_always_that_of_the_text_on_show(panel):
    panel.edit("#define VALUE 5\n" + STORE)
    assert stored(panel.program) == 5


def test_a_source_that_does_not_build_still_opens(open_panel):
    panel = open_panel(source=STORE)
    assert "VALUE" in str(panel.error)
    panel.build_on_change = True
    panel.define_controls.new_define.value = "VALUE=1"
    assert panel.error is None and stored(panel.program) == 1


def test_bad_arguments_are_refused_and_leave_the_panel_as_it_was(panel):
    before, widgets = panel.request, live_widgets()
    for action, complaint in [
        (lambda: panel.open("nowhere.cl"), "no such kernel file"),
        (lambda: panel.open(), "nothing to build"),
        (lambda: panel.edit(b"bytes"), "must be a str"),
        (lambda: panel.edit("", "other.h"), "none of this build's files: k.cl, value.h"),
        (lambda: panel.set_options(language="9"), "not an OpenCL C version"),
        (lambda: oclnb.KernelPanel("k.cl"), "a Runtime or a ContextPanel as the first"),
        (lambda: oclnb.KernelPanel(panel.rt, "nowhere.cl"), "no such kernel file"),
    ]:
        with pytest.raises(InputError, match=complaint):
            action()
    assert panel.request == before and not panel.stale and live_widgets() == widgets


def test_each_change_marks_the_result_stale_and_tells_listeners_once(panel, rt):
    heard = []
    panel.on_change(heard.append)
    changes = [
        lambda: panel.set_defines({"TILE": 4}),
        lambda: panel.set_options(fast_math=True),
        lambda: panel.edit(panel.text() + "// more"),
        lambda: panel.set_runtime(oclnb.Runtime(rt.device)),
    ]
    for count, change in enumerate(changes, 1):
        change()
        assert panel.stale and heard == [panel] * count
        panel.build()
        assert not panel.stale and len(heard) == count
    assert panel.program.rt is panel.rt is not rt
    panel.set_defines({"TILE": 4})
    assert not panel.stale and len(heard) == len(changes)


def test_warnings_are_pinned_and_the_log_stays_in_the_panel(open_panel, capfd):
    panel = open_panel(source=WARNS)
    assert panel.editor.messages[0].severity == "warning"
    assert "Build log" in panel.result_view.value and "1 warning" in visible_html(panel)
    assert capfd.readouterr() == ("", "")


def test_a_missing_extension_is_pinned_before_any_build(rt, open_panel):
    rt.device = device_like(rt.device, extensions=frozenset())
    panel = open_panel(source="__kernel void k(__global double *x) {}", build=False)
    assert "needs cl_khr_fp64" in panel.editor.messages[0].text


def test_findings_are_pinned_from_any_thread_until_the_next_change(panel, tmp_path):
    findings = [Message("error", "<race>", "lib/value.h", 19), Message("error", "somewhere")]
    worker = threading.Thread(target=panel.pin, args=[findings])
    worker.start()
    worker.join()
    assert panel.source_area.file == str(tmp_path / "lib/value.h")
    assert panel.editor.messages[0].text == "<race>" and "somewhere" in visible_html(panel)
    panel.pin([])
    assert panel.messages == []
    panel.pin(findings)
    panel.set_defines({"TILE": 1})
    assert panel.messages == []


def test_the_binary_saved_is_that_of_the_current_settings(panel, tmp_path):
    panel.edit(panel.text().replace("store", "renamed_kernel"))
    press(panel, panel.binary_button)
    assert b"renamed_kernel" in (tmp_path / panel.program.binary_name).read_bytes()
    assert panel.program.binary_name in visible_html(panel)


def test_the_exported_cell_makes_the_same_build(panel):
    panel.edit(panel.text("value.h").replace("EXTRA 10", "EXTRA 20"), "value.h")
    panel.set_defines({"TILE": 4})
    panel.set_options(fast_math=True)
    variables = {}
    exec(panel.to_python(), variables)
    assert variables["program"].request == panel.request
    assert stored(variables["program"]) == 24


# Editing


def test_the_editor_changes_the_build_and_never_the_file(panel, tmp_path):
    area = panel.source_area
    panel.show_file("value.h")
    area.editor.type("#ifndef FRESH\n#define FRESH 5\n#endif\n#define VALUE FRESH\n")
    assert list(inputs(panel)) == ["FRESH"] and "(edited)" in area.file_choice.label
    panel.show_file("k.cl")
    assert area.editor.text == FILES["k.cl"] and panel.request.source is None
    assert stored(panel.build()) == 5
    assert (tmp_path / "lib/value.h").read_text() == FILES["lib/value.h"]
    panel.show_file("value.h")
    area.reset_button.click()
    assert area.editor.text == FILES["lib/value.h"] and not panel.request.overrides


def test_an_edit_that_is_undone_is_no_edit(panel):
    panel.edit("")
    assert panel.request.source == ""
    panel.edit(FILES["k.cl"].replace("\n", "\r\n"))
    assert panel.request.source is None


def test_a_copy_is_saved_under_a_new_name_only(open_panel, tmp_path):
    shipped = kernel_root() / "examples/saxpy.cl"
    before = shipped.read_bytes()
    panel = open_panel("examples/saxpy.cl", build=False)
    panel.edit("// mine é\n")
    for _ in range(2):
        panel.source_area.copy_button.click()
    copies = {file.name: file.read_text("utf-8") for file in tmp_path.iterdir()}
    assert copies == dict.fromkeys(["saxpy-edited.cl", "saxpy-edited2.cl"], "// mine é\n")
    with pytest.raises(InputError, match="exists already"):
        panel.save_source(shipped)
    assert shipped.read_bytes() == before


def test_edits_to_a_shared_header_follow_from_one_kernel_to_the_next(open_panel):
    panel = open_panel("nonbonded/cpu_clusters.cl", build=False)
    text = panel.text("interactions.clh") + "// mine\n"
    panel.edit(text, "interactions.clh")
    panel.open("examples/saxpy.cl", build=False)
    assert not panel.request.overrides
    panel.open("nonbonded/all_pairs.cl", build=False)
    assert panel.request.overrides == {kernel_root() / "nonbonded/interactions.clh": text}
    assert "all_pairs.cl" in panel.heading() and Path(panel.source_area.file).name == "all_pairs.cl"


def test_an_edit_to_the_physics_reaches_the_nonbonded_energy(open_panel, rt):
    system = oclnb.water(300)
    shipped = oclnb.Nonbonded(rt, system, kernel="all-pairs")
    panel = open_panel(shipped.request, fixed_defines=shipped.fixed_defines, build=False)
    doubled = """
        INLINE Term doubled(const Term t) { return (Term){2.0f * t.energy, 2.0f * t.force}; }
        #define shifted(p, c, k) doubled(shifted(p, c, k))
    """
    panel.edit(panel.text("interactions.clh") + doubled, "interactions.clh")
    edited = oclnb.Nonbonded(rt, system, kernel="all-pairs", overrides=panel.request.overrides)
    assert edited.compute().lj == pytest.approx(2 * shipped.compute().lj, rel=1e-5)


def test_a_request_with_edits_can_still_be_reset(panel, open_panel):
    panel.edit("// main")
    twin = open_panel(panel.request, build=False)
    assert twin.request == panel.request
    twin.reset()
    assert twin.text() == FILES["k.cl"]


def test_saving_a_header_rebuilds_through_an_error_and_back(panel, tmp_path):
    threads, header = set(threading.enumerate()), tmp_path / "lib/value.h"
    panel.rebuild_on_save = True
    header.write_text('#include "new.h"')
    wait_until(lambda: "cannot find" in str(panel.error))
    (tmp_path / "lib/draft").write_text("#define VALUE 7")
    (tmp_path / "lib/draft").replace(tmp_path / "lib/new.h")
    wait_until(lambda: "built 1 kernel" in visible_html(panel))
    panel.save_box.value = False
    assert stored(panel.program) == 7 and panel.error is None
    assert set(threading.enumerate()) <= threads


def test_build_reads_the_files_again(panel, tmp_path):
    heard = []
    panel.on_change(heard.append)
    (tmp_path / "lib/value.h").write_text("#define VALUE 7")
    assert stored(panel.build()) == 7 and heard == [panel] and not inputs(panel)
    (tmp_path / "k.cl").unlink()
    press(panel, panel.build_button)
    assert "k.cl" in str(panel.error) and "built 1" not in visible_html(panel)


@pytest.mark.slow
def test_gromacs_own_source_builds_with_editable_defines(open_panel):
    root, file = gromacs_kernels()
    panel = open_panel(file, include_dirs=[root], defines=parse_typed(GROMACS_DEFINES))
    assert panel.error is None and len(panel.program.kernel_names) == 6
    assert "nbnxn_kernel_ElecRF_VdwLJ_VF_opencl" in panel.result_view.value
    panel.define_controls.more_button.value = True
    for name, value in {"EL_RF": False, "EL_EWALD_ANA": True, "EELNAME": "_ElecEw"}.items():
        inputs(panel)[name].value = value
    inputs(panel)["c_nbnxnGpuClusterSize"].value = 4
    press(panel, panel.build_button)
    assert panel.error is None
    assert panel.program.nbnxn_kernel_ElecEw_VdwLJ_VF_opencl.info.required_size == (4, 4, 1)
    assert "-DEL_EWALD_ANA" in panel.program.command and "EL_RF" not in panel.program.command


def test_a_define_that_the_build_fails_without_gets_a_control(open_panel):
    panel = open_panel(source=STORE.replace("VALUE", "WIDTH * height"))
    assert list(inputs(panel)) == ["WIDTH", "height"]
    inputs(panel)["WIDTH"].value = "3"
    inputs(panel)["height"].value = "4"
    assert stored(panel.build()) == 12
    panel.remove_define("WIDTH")
    assert inputs(panel)["WIDTH"].value == ""
    panel.edit(STORE.replace("VALUE", "height"))
    assert list(inputs(panel)) == ["height"]


def test_a_define_whose_value_is_used_gets_no_checkbox(open_panel):
    panel = open_panel(source=f"#ifdef VALUE\n{STORE}#endif")
    inputs(panel)["VALUE"].value = "5"
    assert stored(panel.build()) == 5


def test_branches_that_the_defines_switch_off_are_dimmed(panel):
    panel.show_file("value.h")
    assert 17 in panel.editor.dimmed and 19 not in panel.editor.dimmed
    panel.set_defines({"SEVEN": None})
    assert 19 in panel.editor.dimmed and 17 not in panel.editor.dimmed


def test_errors_stay_faintly_on_their_lines_while_others_are_mended(panel):
    panel.editor.type("int f() { return a; }\nint g() { return b; }\n")
    press(panel, panel.build_button)
    panel.editor.type("\nint f() { return 1; }\nint g() { return b; }\n")
    assert [(each.line, each.outdated) for each in panel.editor.messages] == [(3, True)]
    assert panel.messages == []
    press(panel, panel.build_button)
    assert [(each.line, each.outdated) for each in panel.editor.messages] == [(3, False)]


def test_the_panel_follows_a_context_and_names_its_device(rt):
    with closing(oclnb.ContextPanel(rt.device)) as context:
        panel = oclnb.KernelPanel(context, source=WARNS)
        assert oclnb.display.escape(rt.device.name) in visible_html(panel)
        context.select(rt.device, diagnostics=not context.runtime.diagnostics)
        assert panel.rt is context.runtime and "device changed" in visible_html(panel)
        assert panel.build().rt is context.runtime
        panel.close()


def test_a_compact_panel_folds_its_options_and_leaves_no_widget(open_panel):
    before = live_widgets()
    panel = open_panel(source=WARNS)
    panel.compact()
    assert "Build log" not in visible_html(panel)
    (more,) = [w for w in descendants(panel) if "build log" in getattr(w, "description", "")]
    more.value = True
    assert "Build log" in visible_html(panel)
    panel.close()
    assert live_widgets() == before


def test_build_on_change_waits_until_the_typist_leaves_the_editor(panel):
    panel.build_on_change = True
    panel.editor.type("#define VALUE 5\n" + STORE)
    assert panel.stale
    panel.editor._receive({"kind": "leave"})
    assert not panel.stale and stored(panel.program) == 5


def test_shift_enter_goes_to_the_panel_that_runs_the_kernel(panel):
    runs = []
    panel.on_run(lambda: runs.append(panel.text()))
    panel.editor.type("typed")
    panel.editor._receive({"kind": "run"})
    assert runs == ["typed"] and panel.error is None
