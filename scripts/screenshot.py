"""Retakes the pictures in docs/images: `make pictures`, or for some only, ARGS="sweep hints".

They show real runs, with their times, so take them on an idle machine that has Intel's driver.
"""

import argparse
import io
import tempfile
from collections.abc import Callable
from typing import NamedTuple

from PIL import Image, ImageDraw
from playwright.sync_api import Locator, expect

from tests.support.browser import chromium, open_site
from tests.support.processes import ROOT

FOLDER = ROOT / "docs/images"
SET_UP = "import numpy as np\nimport oclnb\nrt = oclnb.Runtime()\n"


def photograph(panel: Locator) -> Image.Image:
    return Image.open(io.BytesIO(panel.screenshot())).convert("RGB")


def settle(panel: Locator) -> None:
    """Wait until the plots, which follow the numbers, have arrived."""
    before = None
    while (now := panel.inner_html()) != before:
        before = now
        panel.page.wait_for_timeout(700)


def save(panel: Locator, name: str) -> None:
    panel.page.mouse.click(0, 0)
    settle(panel)
    picture = photograph(panel).quantize(256, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
    picture.save(FOLDER / f"{name}.png", optimize=True)


def button(panel: Locator, name: str) -> Locator:
    return panel.get_by_role("button", name=name, exact=True).first


class Film:
    """A moving picture of a panel: a frame for each step, with the waits cut out."""

    def __init__(self, panel: Locator) -> None:
        self.panel = panel
        self.frames: list[Image.Image] = []
        self.milliseconds: list[int] = []

    def hold(self, seconds: float, ring: Locator | None = None) -> None:
        """Show the panel as it is, with a ring around what is about to be used."""
        frame = photograph(self.panel)
        if ring and (box := ring.bounding_box()) and (origin := self.panel.bounding_box()):
            left, top = box["x"] - origin["x"], box["y"] - origin["y"]
            corners = (left - 5, top - 5, left + box["width"] + 5, top + box["height"] + 5)
            ImageDraw.Draw(frame).rounded_rectangle(corners, 8, outline="#d55e00", width=3)
        self.frames.append(frame)
        self.milliseconds.append(round(1000 * seconds))

    def save(self, name: str) -> None:
        # With one palette for all, a frame stores only the pixels that have changed.
        width, height = self.frames[0].size
        strip = Image.new("RGB", (width, height * len(self.frames)), "white")
        for number, frame in enumerate(self.frames):
            strip.paste(frame, (0, number * height))
        strip = strip.quantize(255, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
        first, *rest = (
            strip.crop((0, top, width, top + height)) for top in range(0, strip.height, height)
        )
        path = FOLDER / f"{name}.gif"
        first.save(path, save_all=True, append_images=rest, duration=self.milliseconds, loop=0)


def main_job(bench: Locator) -> None:
    """Run, break the force, mend it, and change a define. The film ends in the still picture."""
    film, keyboard = Film(bench), bench.page.keyboard
    verdict = bench.locator(".oclnb-nonbonded .oclnb-title").first

    def run(outcome: str, seconds: float) -> None:
        film.hold(0.7, button(bench, "Run"))
        button(bench, "Run").click()
        expect(verdict).to_contain_text(outcome)
        expect(verdict).not_to_contain_text("Stale")
        expect(bench).to_contain_text("reading forces copied")
        expect(button(bench, "Stop")).to_be_disabled()
        settle(bench)
        film.hold(seconds)

    def retype(old: str, new: str) -> None:
        line = bench.locator(".cm-line", has_text="* repulsion - c.c6) * inv_r6").first
        film.hold(0.8, line)
        line.get_by_text(f"{old}.0f").click(position={"x": 1, "y": 5})
        keyboard.press("Delete")
        keyboard.type(new)
        expect(verdict).to_contain_text("Stale")
        film.hold(1.2, line)

    bench.get_by_label("Intel diagnostics").check()
    expect(bench).to_contain_text("from Intel's driver")
    settle(bench)
    run("matches the reference", 3)
    retype("2", "3")
    run("wrong", 3.5)
    retype("3", "2")
    define = bench.locator(".oclnb-define", has_text="CLUSTER")
    film.hold(0.7, define)
    define.get_by_role("combobox").select_option("4")
    settle(bench)
    film.hold(0.9, define)
    run("matches the reference", 4)
    # A viewer that does not animate shows the first frame, so that one has results.
    film.frames.insert(0, film.frames.pop())
    film.milliseconds.insert(0, film.milliseconds.pop())
    film.save("main-job")


def check_answer(panel: Locator) -> None:
    button(panel, "Check").click()
    panel.page.wait_for_timeout(1000)
    expect(button(panel, "Stop")).to_be_disabled()


class Scene(NamedTuple):
    cell: str
    """Statements that make `panel`."""
    use: Callable[[Locator], None] | None = None
    """What is then done by hand."""
    window: tuple[int, int] = (1100, 1400)


SCENES = {
    "workbench": Scene("panel = oclnb.Workbench()", main_job, (1600, 800)),
    "profile": Scene("""
from tests.support.examples import transpose
panel = oclnb.ProfilePanel(rt, transpose(TILE=32, PADDING=0))
panel.run()"""),
    "debugger": Scene('''
source = """\\
__kernel void sum(__global const float *x, __global float *sums) {
    __local float tile[8];
    const int me = get_local_id(0);
    tile[me] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int reach = 4; reach > 0; reach /= 2) {
        if (me < reach)
            tile[me] += tile[me + reach];
    }
    if (me == 0)
        sums[get_group_id(0)] = tile[0];
}"""
args = [np.arange(16, dtype=np.float32), oclnb.Output(2)]
workload = oclnb.KernelWorkload(source=source, args=args, global_size=16, local_size=8)
panel = oclnb.DebugPanel(rt, workload)
panel.run()
panel.run_to("race")'''),
    "sweep": Scene("""
from tests.support.examples import transpose
panel = oclnb.SweepPanel(rt, transpose(1024), {"TILE": [4, 8, 16, 32], "PADDING": [0, 1]})
panel.run()"""),
    "hints": Scene("""
rt = oclnb.Runtime("intel-dry-run", diagnostics=True)
positions = np.zeros((3000, 4), np.float32)
on_device, forces = (rt.buffer(name, positions.nbytes) for name in ("positions", "forces"))
for _ in range(10):
    on_device.upload(positions)
    forces.read("float32")
panel = oclnb.HintPanel(rt)
panel.show_plot("transfers")"""),
    "dynamics": Scene("panel = oclnb.DynamicsPanel(rt)\npanel.run(1000)"),
    "rerun": Scene("""
from pathlib import Path
dynamics = oclnb.Dynamics(rt, oclnb.salt_water())
for number in range(40):
    dynamics.run(25, report_every=25)
    frame = dynamics.state().replace(name=f"Brine t= {0.05 * number:.2f}")
    oclnb.formats.write_gro("brine.gro", frame, append=True)
panel = oclnb.RerunPanel(rt, "brine.gro", system=frame, groups="NA, CL, SOL")
panel.run()"""),
    "exercise": Scene(
        'panel = oclnb.exercises.Workbook(rt, "answers").open("last-group")', check_answer
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(SCENES)}; all by default")
    scenes = {name: SCENES[name] for name in parser.parse_args().names or SCENES}
    expect.set_options(timeout=120_000)
    with (
        tempfile.TemporaryDirectory() as folder,
        chromium() as browser,
        open_site(browser, folder, voila=True) as site,
    ):
        for name, scene in scenes.items():
            view = site.open([f"{SET_UP}{scene.cell}\npanel"], size=scene.window)
            panel = view.panels.first
            if scene.use:
                scene.use(panel)
            save(panel, name)
            view.close()
            print(f"{name}: {(FOLDER / f'{name}.png').stat().st_size // 1000} kB", flush=True)


if __name__ == "__main__":
    main()
