"""Ready-made systems: water, argon and salt."""

from oclnb.physics.builders.systems import argon, salt, salt_water, water

__all__ = ["argon", "salt", "salt_water", "water"]
