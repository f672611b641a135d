"""The readers of trajectories, one module for each kind of file."""
