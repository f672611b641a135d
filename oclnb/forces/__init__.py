"""The protocol of a force term, and what terms share: buffers, positions, structs and transfers."""

from oclnb.forces.term import BoundTerm, ForceTerm
from oclnb.forces.workspace import Workspace
from oclnb.physics.terms.contribution import Contribution

__all__ = ["BoundTerm", "Contribution", "ForceTerm", "Workspace"]
