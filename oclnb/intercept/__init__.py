"""Watches other people's programs, which run unchanged."""

from oclnb.intercept.scripts import diagnose

__all__ = ["diagnose"]
