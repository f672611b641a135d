"""Results in, matplotlib figures out. Every plot shows itself in a notebook, with no set-up."""

from oclnb.plots.atoms import plot_atoms, plot_force_error
from oclnb.plots.comparison import plot_comparison
from oclnb.plots.counters import plot_accesses, plot_lanes
from oclnb.plots.energies import plot_cutoff, plot_energies
from oclnb.plots.history import plot_history
from oclnb.plots.pairs import plot_pairs
from oclnb.plots.pme import plot_pme
from oclnb.plots.potentials import plot_potential, plot_small_case
from oclnb.plots.rdf import plot_rdf
from oclnb.plots.speed import plot_roofline, plot_scaling
from oclnb.plots.stages import plot_timings
from oclnb.plots.steps import plot_step, plot_work_items
from oclnb.plots.style import PALETTE, new_figure
from oclnb.plots.sweeps import plot_sweep
from oclnb.plots.timeline import plot_timeline
from oclnb.plots.trajectories import plot_residue_energies, plot_residue_map, plot_series
from oclnb.plots.transfers import plot_bandwidth, plot_transfers

__all__ = [
    "PALETTE",
    "new_figure",
    "plot_accesses",
    "plot_atoms",
    "plot_bandwidth",
    "plot_comparison",
    "plot_cutoff",
    "plot_energies",
    "plot_force_error",
    "plot_history",
    "plot_lanes",
    "plot_pairs",
    "plot_pme",
    "plot_potential",
    "plot_rdf",
    "plot_residue_energies",
    "plot_residue_map",
    "plot_roofline",
    "plot_scaling",
    "plot_series",
    "plot_small_case",
    "plot_step",
    "plot_sweep",
    "plot_timeline",
    "plot_timings",
    "plot_transfers",
    "plot_work_items",
]
