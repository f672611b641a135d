"""GROMACS's topologies: the preprocessor, the force field and the molecules."""
