"""Time `oclnb.load_system` on a box of water, beside MDAnalysis reading the coordinates alone.

python benchmarks/load.py [--atoms 1000000] [--repeats 3]
"""

from __future__ import annotations

import argparse
import importlib.util
import statistics
import tempfile
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import oclnb
from oclnb.display import text_table
from oclnb.formats import write_gro

TOPOLOGY = """
[ defaults ]
1 2
[ atomtypes ]
OW 15.9994 0 A 0.316557 0.650194
HW  1.008  0 A 0 0
[ moleculetype ]
SOL 2
[ atoms ]
1 OW 1 SOL OW  1 -0.82
2 HW 1 SOL HW1 1  0.41
3 HW 1 SOL HW2 1  0.41
[ settles ]
1 1 0.1 0.1633
[ exclusions ]
1 2 3
2 3
[ molecules ]
SOL {count}
"""


def write_files(folder: Path, system: oclnb.System) -> list[Path]:
    atoms = list(zip(system.atom_names.tolist(), (10 * system.positions).tolist(), strict=True))
    pdb, xyz = folder / "conf.pdb", folder / "conf.xyz"
    pdb.write_text(
        "".join(
            f"ATOM  {(k + 1) % 100_000:5d}  {name:<3s} SOL  {(k // 3 + 1) % 10_000:4d}    "
            f"{x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00\n"
            for k, (name, (x, y, z)) in enumerate(atoms)
        )
    )
    rows = "".join(f"{name[0]} {x:.3f} {y:.3f} {z:.3f}\n" for name, (x, y, z) in atoms)
    xyz.write_text(f"{len(atoms)}\nwater\n{rows}")
    return [write_gro(folder / "conf.gro", system), pdb, xyz]


def median_seconds(action: Callable[[], object], repeats: int) -> str:
    return f"{statistics.median(timeit.repeat(action, number=1, repeat=repeats)):.2f}"


def peer_seconds(path: Path, repeats: int) -> str:
    if not importlib.util.find_spec("MDAnalysis"):
        return "not installed"
    with warnings.catch_warnings(action="ignore"):
        universe = importlib.import_module("MDAnalysis").Universe
        return median_seconds(lambda: universe(str(path), to_guess=()), repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--atoms", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    count = -(-arguments.atoms // 3)
    with tempfile.TemporaryDirectory() as name:
        top = Path(name, "topol.top")
        top.write_text(TOPOLOGY.format(count=count))
        rows = [
            (
                path.suffix,
                median_seconds(partial(oclnb.load_system, path, top), arguments.repeats),
                peer_seconds(path, arguments.repeats),
            )
            for path in write_files(Path(name), oclnb.water(count))
        ]
    print(f"{3 * count:,} atoms, median of {arguments.repeats}")
    print(text_table(("Format", "oclnb (s)", "MDAnalysis (s)"), rows, numeric=[1, 2]))


if __name__ == "__main__":
    main()
