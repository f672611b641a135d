"""GROMACS and OpenMM input, read into System and Settings."""

from oclnb.formats.gro import write_gro
from oclnb.formats.load import load_system, read_structure
from oclnb.formats.structure import Structure

__all__ = ["Structure", "load_system", "read_structure", "write_gro"]
