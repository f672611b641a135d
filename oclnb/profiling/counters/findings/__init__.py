"""Finds what costs more than it need, and puts it into words."""
