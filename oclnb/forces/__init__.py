"""The protocol of a force term, and what terms share: buffers, positions, structs and transfers."""

from oclnb.forces.term import BoundTerm, Contribution, ForceTerm
from oclnb.forces.workspace import Workspace

__all__ = ["BoundTerm", "Contribution", "ForceTerm", "Workspace"]
