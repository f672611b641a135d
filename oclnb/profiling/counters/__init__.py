"""Counts what a kernel asks of a GPU, line by line, on any computer."""
