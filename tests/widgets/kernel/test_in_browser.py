CELL = """\
%%opencl --panel -D SIZE=4
#ifndef SIZE
#define SIZE 2 // [2, 4, 8]
#endif
__kernel __attribute__((reqd_work_group_size(SIZE, 1, 1))) void mine() {}
"""


def test_choosing_typing_and_building_in_jupyterlab(lab):
    from playwright.sync_api import expect

    panel = lab.open(["%load_ext oclnb", CELL]).panels
    build = panel.get_by_role("button", name="Build", exact=True)
    expect(panel).to_contain_text("4×1×1 only")

    panel.locator(".oclnb-define select").select_option("8")
    expect(panel).to_contain_text("Stale: defines changed")
    build.click()
    expect(panel).to_contain_text("8×1×1 only")

    # Clicking Build straight from the editor must build what was typed.
    panel.get_by_role("button", name="Edit").click()
    editor = panel.locator("textarea")
    editor.press("Control+End")
    editor.press_sequentially("oops;")
    build.click()
    expect(panel).to_contain_text("<cell>:6:1: error")
    panel.get_by_role("button", name="View").click()
    expect(panel.locator(".oclnb-error")).to_contain_text("oops;")
    expect(panel.locator(".oclnb-pin")).to_be_visible()

    panel.get_by_role("button", name="Reset").click()
    panel.get_by_label("Add a define").fill("TYPO=1")
    panel.get_by_label("Add a define").press("Enter")
    expect(panel).to_contain_text("TYPO never used")
    build.click()
    expect(panel).to_contain_text("built 1 kernel")


def test_a_missing_define_is_typed_into_its_own_box(lab):
    from playwright.sync_api import expect

    cell = "%%opencl --panel\n__kernel void mine(__global int *out) { *out = WIDTH; }"
    view = lab.open(["%load_ext oclnb", cell])
    expect(view.panels).to_contain_text("Needs a value")
    view.panels.locator(".oclnb-define input").press_sequentially("12", delay=80)
    view.panels.get_by_role("button", name="Build", exact=True).click(delay=120)
    expect(view.panels).to_contain_text("built 1 kernel")
    expect(view.panels).to_contain_text("-DWIDTH=12")
