"""Pieces that several panels show: the source, its defines, a choice of system, atoms in 3D."""
