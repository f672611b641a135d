from contextlib import closing
from types import SimpleNamespace

import pytest

import oclnb
from oclnb.widgets.panels.profile import _fitting_model
from tests.support.examples import transpose, with_body
from tests.support.panels import visible_html


@pytest.mark.slow
def test_an_editor_gets_the_costs_until_it_changes(rt):
    workload = transpose(TILE=32, PADDING=0)
    with (
        closing(oclnb.KernelPanel(rt, workload, build=False)) as kernel,
        closing(oclnb.ProfilePanel(rt, workload, kernel)) as panel,
    ):
        panel.run()
        assert kernel.editor.costs[23].weight == 1 and panel.chosen.line == 23
        kernel.editor.chosen_line = 20
        assert "At line 20" in visible_html(panel) and panel.error is None
        kernel.edit(kernel.text().replace("tile[x][y]", "oops"))
        assert panel.stale and kernel.editor.costs == {}
        with pytest.raises(oclnb.BuildError):
            panel.run()
        assert panel.result is None and kernel.messages[0].line == 23


def test_a_finding_about_the_whole_group_has_a_line_without_counts(rt):
    with closing(oclnb.ProfilePanel(rt, with_body("b[i] = a[i];", local_size=8))) as panel:
        assert panel.run().findings[0].line == 1 and panel.chosen.line == 3
        panel.finding_rows[0].children[0].click()
        assert "Nothing was counted at line 1" in visible_html(panel)


def test_findings_that_are_alike_are_folded_as_in_the_editor(rt):
    body = "float x = a[8 * i];\nx *= a[9 * i + 99];\nb[i] = x + index[16 * i];"
    with closing(oclnb.ProfilePanel(rt, with_body(body))) as panel:
        assert len(panel.run().findings) == 3
        assert "2 more like this" in panel.finding_rows[0].children[1].value
        assert panel.finding_rows[1].layout.display == "none"
        assert "`" not in panel.finding_rows[0].children[1].value + panel.result._repr_html_()


@pytest.mark.slow
def test_our_kernel_is_said_to_be_counted_in_its_portable_form(rt):
    job = oclnb.Nonbonded(rt, oclnb.water(300), kernel="gpu-clusters")
    with closing(oclnb.ProfilePanel(rt, job)) as panel:
        panel.run()
        fixed = panel.define_controls.fixed.value
        assert "COULOMB" in fixed and "VENDOR_NVIDIA" not in fixed
        assert "portable form, under every model" in panel.notes_view.value


@pytest.mark.parametrize("body", ["y[0] = 2;", "y[0] = y[99999];"])
def test_a_faulty_kernel_gives_one_line_however_many_defines_it_has(body):
    defines = {f"SOME_LONG_NAME_{n}": n for n in range(12)}
    source = f"kernel void k(global float *y) {{ {body} }}"
    workload = oclnb.KernelWorkload(
        source=source, args=[oclnb.Output(1)], global_size=1, expected=[1], defines=defines
    )
    with pytest.raises(oclnb.Error) as caught:
        oclnb.profile(None, workload)
    (line,) = caught.value._render_traceback_()
    assert "(defines: 12 in all)" in line and "SOME_LONG_NAME" not in line


def test_a_b_shows_the_counters_that_changed(rt):
    with closing(oclnb.RunPanel(rt, transpose(TILE=32, PADDING=0))) as panel:
        panel.set_workload(transpose(TILE=32, PADDING=1))
        panel.compare()
        assert "local load wavefronts" in visible_html(panel)


def test_the_pictures_are_plots_under_every_model(rt):
    body = "__local float4 s[256]; s[2 * t] = a[3 * i]; barrier(CLK_LOCAL_MEM_FENCE);\n"
    workload = with_body(body + "if (t % 3) b[i] = s[2 * (t / 2)].x;")
    for model, title in [("nvidia", "Reading a: 12 sectors where 4"), ("amd", "Reading a: 12")]:
        profile = oclnb.profile(rt, workload, model=model)
        figure = oclnb.plots.plot_accesses(profile, 3)
        assert any(axes.get_title("left").startswith(title) for axes in figure.axes)
        lanes = oclnb.plots.plot_lanes(profile, 4).axes[0].collections[0].get_array()
        assert lanes[0, :4].tolist() == [0, 1, 1, 0] and figure._repr_png_()[0]


def test_the_model_follows_the_workload_until_it_is_chosen(rt):
    workload = with_body("b[i] = a[i];")
    with closing(oclnb.ProfilePanel(rt, workload.replace(lock_step=32))) as panel:
        assert panel.model_box.value == "nvidia"
        panel.set_workload(workload.replace(lock_step=64))
        assert panel.model_box.value == panel.inputs().model == "amd"
        panel.model_box.value = "intel"
        panel.set_workload(workload)
        assert panel.model_box.value == panel.inputs().model == "intel"


@pytest.mark.parametrize(
    ("vendor", "name", "model"),
    [
        ("amd", "gfx90a", "amd"),
        ("amd", "gfx1103", "rdna"),
        ("intel", "Arc", "intel"),
        ("apple", "M2", "nvidia"),
    ],
)
def test_the_model_follows_the_gpu(vendor, name, model):
    device = SimpleNamespace(kind="gpu", dry_run=False, vendor=vendor, name=name)
    assert _fitting_model(None, SimpleNamespace(device=device)) == model
