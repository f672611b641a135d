"""The user's own pair potential, from its formula to its reference and its OpenCL function.

`definition` and `pairs` load SymPy, with the other modules, only on first use.
"""
