"""GROMACS and OpenMM input, read into System and Settings."""

from oclnb import aliases
from oclnb.formats.coordinates.gro import write_gro
from oclnb.formats.coordinates.structure import Structure
from oclnb.formats.load import load_system, read_structure

__all__ = ["Structure", "load_system", "read_structure", "write_gro"]

aliases.serve(__name__)
