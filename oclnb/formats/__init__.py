"""GROMACS and OpenMM input, read into System and Settings, and what a run leaves behind."""

from oclnb.formats.coordinates.gro import write_gro
from oclnb.formats.coordinates.structure import Structure
from oclnb.formats.frames.file import TrajectoryFile
from oclnb.formats.frames.frame import TrajectoryFrame
from oclnb.formats.index import read_index
from oclnb.formats.load import load_system, read_structure
from oclnb.formats.runs.energies import EnergyFile, read_energies
from oclnb.formats.selection import select_groups

__all__ = [
    "EnergyFile",
    "Structure",
    "TrajectoryFile",
    "TrajectoryFrame",
    "load_system",
    "read_energies",
    "read_index",
    "read_structure",
    "select_groups",
    "write_gro",
]
