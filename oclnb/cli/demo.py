"""`oclnb demo`: the main job without a browser."""

from __future__ import annotations

import argparse
from pathlib import Path

from oclnb import display, plots
from oclnb.cli import add_device_option
from oclnb.errors import Error, InputError
from oclnb.nonbonded import Nonbonded, Result
from oclnb.opencl import DRY_RUN, Runtime
from oclnb.opencl.hardware import dryrun
from oclnb.physics import Comparison, Settings, System, compare, water
from oclnb.physics.box import describe_box
from oclnb.plots.energies import energy_terms
from oclnb.plots.style import Plot, to_png
from oclnb.storage import PNG

_STRATEGIES = {"copy": "Writing and reading", "aligned": "Mapping aligned arrays instead"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_device_option(parser)
    add = parser.add_argument
    add("--molecules", type=int, default=1000, metavar="N", help="of water, from 267 (1000)")
    add("--out", type=Path, default="demo-output", metavar="DIR", help="for plots (demo-output)")


def run(args: argparse.Namespace) -> int:
    system, settings = water(args.molecules), Settings()
    settings.box_for(system)
    rt = Runtime(args.device, diagnostics=True)
    rt.require_results("energies or times")
    folder = _made(args.out)
    nb = Nonbonded(rt, system, settings)
    facts = {
        "Device": f"{rt.device.name} ({rt.device.platform})",
        "System": f"{system.name}, {system.n_atoms:,} atoms, {describe_box(system.box)}",
        "Kernel": f"{nb.kernel}, {nb.flavour}",
        **settings.describe(),
    }
    print(display.text_table((), facts.items()), flush=True)

    result = nb.compute()
    comparison = compare(result, system, settings)
    _section("Energies", _energies(result, comparison))
    _save(folder, energies=plots.plot_energies(result, comparison))
    _save(folder, force_error=plots.plot_force_error(comparison))
    comparison.check()  # A wrong kernel's speed is of no interest.
    print(f"\n{comparison.report()}")
    timings = nb.time()
    _section("Timings", timings)

    origin = "from the driver" if rt.diagnostics else "estimated by oclnb: this driver sends none"
    _section(f"Hints, {origin}", _hints(rt, system, settings))
    hinting = rt if rt.diagnostics else _ask_intel(system, settings) or rt
    _save(
        folder,
        timings=plots.plot_timings(timings),
        transfers=plots.plot_transfers(hinting),
        potential=plots.plot_potential(system, settings),
        atoms=plots.plot_atoms(system, result),
        cutoff=plots.plot_cutoff(rt, system, settings),
    )
    print(f"\nThe plots are in {folder.resolve()}\n`oclnb lab` does all this with controls.")
    return 0


def _made(folder: Path) -> Path:
    folder = folder.expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot be a folder for the plots: {error.strerror}", folder) from None
    return folder


def _section(title: str, body: object) -> None:
    print(f"\n{title}\n{'-' * len(title)}\n{body}", flush=True)


def _save(folder: Path, **figures: Plot) -> None:
    for name, figure in figures.items():
        PNG.write(folder / f"{name.replace('_', '-')}.png", to_png(figure))


def _energies(result: Result, comparison: Comparison) -> str:
    expected = energy_terms(comparison)
    rows = [(name, f"{got:,.2f}", f"{expected[name]:,.2f}") for name, got in result.terms.items()]
    return display.text_table(("kJ/mol", "Kernel", "Reference"), rows, numeric=(1, 2))


def _hints(rt: Runtime, system: System, settings: Settings) -> str:
    """What one evaluation earns for its transfers, in two ways, and any other bad hints."""
    lines, others = [], dict[str, None]()
    rt.trace.clear()
    for strategy, heading in _STRATEGIES.items():
        rt.hints.clear()
        Nonbonded(rt, system, settings, transfer=strategy).enqueue()
        rt.finish()
        lines.append(f"{heading}:")
        for group in rt.hints.groups():
            if group.hint.kind.category == "transfer":
                lines.append(f"  {group!r}")
            elif group.hint.level == "bad":
                others[f"  {group!r}"] = None
    if others:
        lines += ["Other bad hints:", *others]
    return "\n".join(lines)


def _ask_intel(system: System, settings: Settings) -> Runtime | None:
    title = "Hints from Intel's real driver, in a dry run that computes nothing"
    if not dryrun.find_library():
        print(f"\n{dryrun.advice()}")
        return None
    try:
        intel = Runtime(DRY_RUN, diagnostics=True)
        _section(title, _hints(intel, system, settings))
    except Error as error:
        _section(title, f"The dry run failed: {error}")
        return None
    return intel
