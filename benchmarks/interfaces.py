"""The seconds that each feature takes through Python, the command and its panel, as one table.

    python benchmarks/interfaces.py [--device D] [--only FEATURE ...]

The inputs are ones that nothing was tuned to: villin in water from protein.py, which needs GROMACS
and OpenMM, and a stencil on grids of odd sizes. Each figure is one first use in a new process. An
untimed run of the small input has filled the compilers' caches before. Python's time is the call
alone, and the command's is the whole process. A panel's runs from the click until Chromium shows
the result in JupyterLab. The machine should be idle.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np
from waiting import STOPWATCH

import oclnb

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from tests.support import browser
from tests.support.trajectories import breathing

STENCIL = """\
#ifndef TILE
#define TILE 8
#endif
__kernel void smooth(int width, int height, __global const float *grid, __global float *mean) {
    __local float tile[TILE + 2][TILE + 2];
    int x = get_global_id(0), y = get_global_id(1), i = get_local_id(0), j = get_local_id(1);
    for (int v = j; v < TILE + 2; v += TILE)
        for (int u = i; u < TILE + 2; u += TILE)
            tile[v][u] = grid[clamp(y - j + v - 1, 0, height - 1) * width
                              + clamp(x - i + u - 1, 0, width - 1)];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (x < width && y < height)
        mean[y * width + x] = 0.25f * (tile[j][i + 1] + tile[j + 2][i + 1]
                                       + tile[j + 1][i] + tile[j + 1][i + 2]);
}
"""
SCRIPT = """\
import sys, numpy as np, pyopencl as cl, pyopencl.array
width, height, launches = map(np.int32, sys.argv[1:])
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
smooth = cl.Program(queue.context, open("stencil.cl").read()).build().smooth
grid = cl.array.to_device(queue, np.random.default_rng(0).random((height, width), np.float32))
mean = cl.array.empty_like(grid)
for _ in range(launches):
    smooth(queue, (width + 7 & -8, height + 7 & -8), (8, 8), width, height, grid.data, mean.data)
    mean.get()
"""
# What both Python and the notebook do first. `opener` is for a panel that works as it opens.
OPENING = """\
import oclnb
rt = oclnb.Runtime()
def opener(make):
    import ipywidgets
    box = ipywidgets.VBox([ipywidgets.Button(description="Open")])
    box.children[0].on_click(lambda button: setattr(box, "children", [make()]))
    return box
"""
UNTIL = """condition => {
  const holds = new Function(`return ${condition}`);
  const frame = () => new Promise(requestAnimationFrame);
  window.waited = new Promise((done) => document.addEventListener("click", async () => {
    const began = performance.now();
    setTimeout(() => done(null), 60000);
    while (!holds()) await frame();
    await frame();
    done((performance.now() - began) / 1000);
  }, { once: true, capture: true }));
}"""


class Inputs(NamedTuple):
    """A small and a large input. Each has a label, and the text that stands for `$it` in code."""

    sizes: dict[str, str]
    loading: str = ""


class Feature(NamedTuple):
    """One job through each interface that has it.

    The panel's time ends when the JavaScript `until` holds, or else when the panel is at rest.
    """

    title: str
    inputs: Inputs
    python: str
    command: str = ""
    panel: str = ""
    button: str = "Run"
    until: str = ""


def stencils(*grids: tuple[int, int]) -> Inputs:
    sizes = {f"{width:,} × {height:,}": f"grid-{width}.oclnb" for width, height in grids}
    return Inputs(sizes, "workload = oclnb.KernelWorkload.load('$it')")


def shows(selector: str) -> str:
    return f"document.querySelector({selector!r})"


PROTEIN = Inputs(
    {"8,478 atoms": "villin-1", "67,824 atoms": "villin-2"},
    "system = oclnb.load_system('$it/conf.gro', '$it/topol.top', mdp='$it/md.mdp')\n"
    "settings = oclnb.Settings.from_mdp('$it/md.mdp')",
)
LIQUID = Inputs({"1,029 atoms": "343", "21,003 atoms": "7001"}, "system = oclnb.water($it)")
GRIDS = SMALL, MEDIUM, LARGE = (301, 203), (1001, 703), (3001, 2003)
GRID = stencils(SMALL, LARGE)
FORCES = "oclnb.Nonbonded(rt, oclnb.water(343), kernel='gpu-clusters').request"
SOURCE = Inputs(
    {"A stencil": "oclnb.opencl.BuildRequest('stencil.cl')", "A force kernel": FORCES},
    "source = $it",
)
LAUNCHES = Inputs({"11 launches": "11", "5,003 launches": "5003"})
ANSWER = Inputs(
    {name: name for name in ("last-group", "minimum-image")},
    "book = oclnb.exercises.Workbook(rt, 'class-1/student-0')",
)
FILES = "-c $it/conf.gro -p $it/topol.top -f $it/md.mdp"
NONBONDED = """panel = oclnb.NonbondedPanel(rt, system, settings)
panel.select(all_terms=True, reference={})
panel"""
TILES = "{'TILE': [2, 3, 4, 6, 8, 12, 16]}"
FEATURES = {
    "energy": Feature(
        "Energies with PME",
        PROTEIN,
        "oclnb.Nonbonded(rt, system, settings).compute()",
        f"energy {FILES}",
        NONBONDED.format(False),
        until=shows(".oclnb-report table"),
    ),
    "bench": Feature(
        "Timing the forces",
        PROTEIN,
        "oclnb.Nonbonded(rt, system, settings).time()",
        f"bench {FILES}",
        NONBONDED.format(False),
    ),
    "check": Feature(
        "Checking against float64, and timing",
        PROTEIN,
        "oclnb.run_nonbonded(oclnb.Nonbonded(rt, system, settings))",
        panel=NONBONDED.format(True),
    ),
    "pme": Feature(
        "Tuning PME", LIQUID, "oclnb.survey_pme(rt, system, oclnb.Settings(coulombtype='pme'))"
    ),
    "rerun": Feature(
        "A rerun of 31 frames",
        PROTEIN,
        "oclnb.Rerun(system, settings, '$it/md.xtc').run(rt, progress=False)",
        f"rerun {FILES} -x $it/md.xtc",
        "oclnb.RerunPanel(rt, '$it/md.xtc', system=system, settings=settings)",
    ),
    "dynamics": Feature(
        "200 steps of dynamics",
        LIQUID,
        "oclnb.Dynamics(rt, system).run(200)",
        panel="oclnb.DynamicsPanel(rt, system)",
        button="Start",
        until=r"/Step\s*([2-9]\d\d|\d+,\d+)/.test(document.body.textContent)",
    ),
    "build": Feature(
        "A build",
        SOURCE,
        "source.build(rt)",
        panel="oclnb.KernelPanel(rt, source, build=False)",
        button="Build",
    ),
    "assembly": Feature(
        "Assembly for AMD",
        SOURCE,
        "oclnb.assembly(source)",
        panel="oclnb.AssemblyPanel(rt, source, target='amd', build=False)",
        button="Compile",
    ),
    "run": Feature(
        "Running and timing a kernel",
        GRID,
        "oclnb.run_isolated(rt, workload)",
        panel="oclnb.RunPanel(rt, workload)",
    ),
    "memory": Feature(
        "A memory check",
        stencils(SMALL, MEDIUM),  # It refuses over 16 MB.
        "oclnb.check_memory(workload)",
        panel="oclnb.RunPanel(rt, workload)",
        button="Check memory",
    ),
    "sweep": Feature(
        "A sweep of 7 variants",
        GRID,
        f"oclnb.Sweep(workload, {TILES}).run(rt)",
        panel=f"oclnb.SweepPanel(rt, workload, {TILES})",
        button="Start",
    ),
    "profile": Feature(
        "A profile",
        GRID,
        "oclnb.profile(rt, workload)",
        "profile $it",
        "oclnb.ProfilePanel(rt, workload)",
        "Profile",
    ),
    "debug": Feature(
        "The debugger's first view",
        GRID,
        "oclnb.debug(workload).step",
        panel="oclnb.DebugPanel(rt, workload)",
        button="Debug",
    ),
    "open": Feature(
        "Opening a capture",
        Inputs(GRID.sizes),
        "oclnb.KernelWorkload.load('$it')",
        panel="opener(lambda: oclnb.Workbench(rt, workload='$it'))",
        button="Open",
        until=shows(".oclnb-workbench .cm-line"),
    ),
    "capture": Feature(
        "Capturing a launch",
        Inputs(dict(zip(GRID.sizes, ["301 203", "3001 2003"], strict=True))),
        "oclnb.capture('script.py $it 1'.split(), 'smooth')",
        "capture --kernel smooth --out captured.oclnb script.py $it 1",
    ),
    "hints": Feature(
        "A script's hints",
        LAUNCHES,
        "oclnb.diagnose('script.py', ['31', '23', '$it']).report()",
        "hints script.py 31 23 $it",
    ),
    "recording": Feature(
        "Viewing a recording",
        LAUNCHES,
        "oclnb.Recording.load('hints-$it.json')._repr_html_()",
        panel="opener(lambda: oclnb.HintPanel(oclnb.Recording.load('hints-$it.json')))",
        button="Open",
        until="/smooth/.test(document.body.textContent)",
    ),
    "device": Feature(
        "Inspecting a device",
        Inputs({"–": ""}),
        "oclnb.inspect_device(rt)._repr_html_()",
        panel="opener(lambda: oclnb.DevicePanel(rt))",
        button="Open",
        until=shows(".oclnb-panel table"),
    ),
    "exercise": Feature(
        "Checking an exercise",
        ANSWER,
        "book.check('$it')",
        panel="book.open('$it')",
        button="Check",
    ),
    "grade": Feature(
        "Grading 3 exercises",
        Inputs({"1 student": "class-1", "7 students": "class-7"}),
        "oclnb.exercises.grade(rt, '$it')",
        "grade $it --csv grades.csv",
    ),
}


def python(folder: Path, *arguments: str) -> str:
    """Run another Python in `folder`, and give what it printed."""
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(arguments)}\nfailed:\n{done.stdout}{done.stderr}")
    return done.stdout


def write_proteins(folder: Path) -> None:
    for copies, name in enumerate(PROTEIN.sizes.values(), 1):
        python(
            folder,
            str(Path(__file__).resolve().with_name("protein.py")),
            name,
            f"--copies={copies}",
        )
        system = oclnb.load_system(folder / name / "conf.gro", folder / name / "topol.top")
        breathing(system, folder / name / "md.xtc", 31)


def write_other_inputs(folder: Path) -> None:
    (folder / "stencil.cl").write_text(STENCIL)
    (folder / "script.py").write_text(SCRIPT)
    for width, height in GRIDS:
        grid = np.random.default_rng(0).random((height, width), np.float32)
        wide = np.pad(grid, 1, mode="edge")
        oclnb.KernelWorkload(
            folder / "stencil.cl",
            args=[width, height, grid, oclnb.Output(grid.shape)],
            expected=(wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:]) / 4,
            global_size=(width, height),
            local_size="TILE, TILE",
        ).save(folder / f"grid-{width}.oclnb")
    for count in LAUNCHES.sizes.values():
        python(folder, *f"-m oclnb hints --save hints-{count}.json script.py 31 23 {count}".split())
    for size in 1, 7:
        for number in range(size):
            answers = folder / f"class-{size}" / f"student-{number}"
            answers.mkdir(parents=True)
            for name in "kinetic-energy", *ANSWER.sizes:
                solution = oclnb.exercises.get(name).solution
                (answers / f"{name}.cl").write_text(f"{solution}// {answers.name}\n")


def time_python(folder: Path, loading: str, call: str) -> float:
    timed = f"import time\nbegan = time.perf_counter()\n{call}\nprint(time.perf_counter() - began)"
    return float(python(folder, "-c", f"{OPENING}{loading}\n{timed}").split()[-1])


def time_command(folder: Path, command: str) -> float:
    began = time.perf_counter()
    python(folder, "-m", "oclnb", *command.split())
    return time.perf_counter() - began


def time_panel(site: Any, cell: str, feature: Feature) -> float:
    view = site.open([OPENING + cell], size=(1920, 1080))
    page = view.page
    button = page.get_by_role("button", name=feature.button, exact=True).first
    button.hover()
    if feature.until:
        page.evaluate(UNTIL, feature.until)
    else:
        view.panels.first.evaluate(STOPWATCH)
    button.click()
    seconds = page.evaluate("window.waited")
    if seconds is None or any(page.locator(".oclnb-errors").all_inner_texts()):
        sys.exit(f"{feature.title} failed or never ended:\n{page.inner_text('body')}")
    view.close()
    return float(seconds)


def measure(site: Any, feature: Feature, it: str, *, warm: bool) -> list[float | None]:
    """The seconds through Python, the command and the panel. None stands for no such interface."""
    texts = feature.inputs.loading, feature.python, feature.command, feature.panel
    loading, call, command, panel = (Template(text).substitute(it=it) for text in texts)
    if warm:
        time_python(site.folder, loading, call)
    return [
        time_python(site.folder, loading, call),
        time_command(site.folder, command) if command else None,
        time_panel(site, f"{loading}\n{panel}", feature) if panel else None,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=FEATURES,
        default=FEATURES,
        metavar="FEATURE",
        help=", ".join(FEATURES),
    )
    args = parser.parse_args()
    features = [FEATURES[name] for name in args.only]
    if args.device:
        os.environ["OCLNB_DEVICE"] = args.device
    with (
        tempfile.TemporaryDirectory() as folder,
        browser.chromium() as chromium,
        browser.open_site(chromium, folder) as site,
    ):
        write_other_inputs(site.folder)
        if any(feature.inputs is PROTEIN for feature in features):
            write_proteins(site.folder)
        print("| Feature | Input | Python (s) | Command (s) | Panel (s) |\n|---|---|---|---|---|")
        for feature in features:
            for index, (label, it) in enumerate(feature.inputs.sizes.items()):
                times = measure(site, feature, it, warm=index == 0)
                cells = ["–" if seconds is None else f"{seconds:.2f}" for seconds in times]
                print(f"| {' | '.join([feature.title, label, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
