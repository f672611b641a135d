"""The list of neighbouring clusters, which the device sorts, searches and prunes."""

from oclnb.nonbonded.pairlist.lists import ListedPairs

__all__ = ["ListedPairs"]
