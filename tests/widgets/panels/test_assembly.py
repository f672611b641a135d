"""The assembly panel links lines, and never shows old code as that of a new source."""

from contextlib import closing

import pytest

import oclnb
from oclnb.opencl import BuildRequest
from tests.support.browser import click, legibility_faults

TWO = """\
__kernel void fill(__global int *out) { *out = 7; }
__kernel void __attribute__((reqd_work_group_size(8, 1, 1))) twice(__global float *a)
{
    a[get_global_id(0)] *= 2;
}
"""


def test_choosing_a_kernel_and_a_target(rt):
    with closing(oclnb.AssemblyPanel(rt, BuildRequest(source=TWO), target="amd")) as panel:
        assert panel.kernel_box.options == ("fill", "twice")
        panel.kernel_box.value = "twice"
        panel.target_box.value = "nvidia"
        panel.wait()
        assert (panel.listing.kernel, panel.changes) == ("twice", None)
        assert "st.global.f32" in panel.code_view.text and 4 in panel.source.editor.costs


def test_it_follows_a_kernel_panel_and_dims_old_code(rt):
    with closing(oclnb.KernelPanel(rt, "examples/transpose.cl", build=False)) as editor:
        panel = oclnb.AssemblyPanel(rt, editor, target="amd")
        editor.set_defines({"TILE": 16})
        assert panel.stale
        panel.compile()
        assert not panel.stale and panel.changes.defines == {"TILE": (None, 16)}
        editor.set_defines({"TILE": "oops"})
        with pytest.raises(oclnb.BuildError):
            panel.compile()
        assert panel.listing is None and editor.messages
        panel.close()


def test_a_kernel_that_does_not_exist_is_named(rt):
    with closing(oclnb.AssemblyPanel(rt, "examples/saxpy.cl", "saxy", target="amd")) as panel:
        assert "has no kernel 'saxy'" in str(panel.error)


def test_clicking_lines_and_changing_a_define_in_jupyterlab(lab):
    from playwright.sync_api import expect

    view = lab.open(
        [
            "import oclnb; rt = oclnb.Runtime()",
            "oclnb.AssemblyPanel(rt, 'examples/transpose.cl', target='amd')",
        ]
    )
    source, code = (view.panels.locator(".oclnb-editor").nth(n) for n in (0, 1))
    expect(view.panels).to_contain_text("with AMD's device libraries")
    click(code.locator(".cm-line", has_text="v_bfe_u32").first)
    expect(source.locator(".oclnb-highlighted")).to_contain_text("get_local_id")
    click(source.locator(".cm-line", has_text="barrier(").first)
    expect(code.locator(".oclnb-highlighted", has_text="s_waitcnt").first).to_be_in_viewport()
    view.panels.locator(".oclnb-define", has_text="TILE").first.locator("select").select_option(
        "16"
    )
    expect(view.panels).to_contain_text("TILE default → 16")
    expect(view.panels.locator(".oclnb-changes")).to_contain_text("Local memory")
    assert legibility_faults(view.page) == []
