"""The names of GROMACS's other .mdp options, past and present. None changes a pair's energy."""

from __future__ import annotations

_NAMES = """
include define integrator tinit dt nsteps init-step simulation-part mass-repartition-factor
comm-mode nstcomm comm-grps bd-fric ld-seed emtol emstep niter fcstep nstcgsteep nbfgscorr rtpi
nstxout nstvout nstfout nstlog nstcalcenergy nstenergy nstxout-compressed compressed-x-precision
compressed-x-grps energygrps nstlist periodic-molecules verlet-buffer-tolerance
verlet-buffer-pressure-tolerance rlist rcoulomb-switch table-extension
ensemble-temperature-setting ensemble-temperature tcoupl nsttcouple
nh-chain-length print-nose-hoover-chain-variables tc-grps tau-t ref-t pcoupl pcoupltype nstpcouple
tau-p compressibility ref-p refcoord-scaling annealing annealing-npoints annealing-time
annealing-temp gen-vel gen-temp gen-seed constraints constraint-algorithm continuation shake-sor
shake-tol lincs-order lincs-iter lincs-warnangle morse wall-type wall-r-linpot wall-atomtype
wall-density wall-ewald-zfac imd-group disre disre-weighting disre-mixed disre-fc disre-tau
nstdisreout orire orire-fc orire-tau orire-fitgrp nstorireout acc-grps accelerate freezegrps
freezedim cos-acceleration deform deform-init-flow electric-field-x electric-field-y
electric-field-z user1-grps user2-grps userint1 userint2 userint3 userint4 userreal1 userreal2
userreal3 userreal4

couple-moltype couple-lambda0 couple-lambda1 couple-intramol init-lambda init-lambda-state
delta-lambda nstdhdl fep-lambdas mass-lambdas coul-lambdas vdw-lambdas bonded-lambdas
restraint-lambdas temperature-lambdas calc-lambda-neighbors init-lambda-weights init-lambda-counts
init-wl-histogram-counts dhdl-print-energy sc-function sc-alpha sc-power sc-r-power sc-sigma sc-coul
sc-gapsys-scale-linpoint-lj sc-gapsys-scale-linpoint-q sc-gapsys-sigma-lj separate-dhdl-file
dhdl-derivatives dh-hist-size dh-hist-spacing simulated-tempering-scaling sim-temp-low sim-temp-high
nstexpanded nst-transition-matrix mc-temperature mininum-var-min symmetrized-transition-matrix
weight-c-range wl-scale wl-ratio wl-oneovert init-wl-delta swapcoords swap-frequency swap-group
solvent-group coupl-steps threshold

title cpp domain-decomposition andersen-seed dihre dihre-fc dihre-tau nstdihreout nstcheckpoint
optimize-fft rlistlong nstcalclr nstgbradii rgbradii ns-type unconstrained-start foreign-lambda
verlet-buffer-drift nstxtcout xtc-grps xtc-precision sa-algorithm sa-surface-tension e-x e-xt e-y
e-yt e-z e-zt bd-temp zero-temp-time warnings mmchargescalefactor sh casorbitals caselectrons saon
saoff sasteps bopt bts
"""
# The options of each module, without the module's name. Pull groups, rotation groups and the like
# are numbered; here the numbers are left out.
_MODULES = {
    "mts": "levels level-forces level-factor",
    "pull": """cylinder-r constr-tol print-com print-ref-value print-components nstxout nstfout
        pbc-ref-prev-step-com xout-average fout-average ngroups ncoords group-name group-weights
        group-pbcatom coord-type coord-potential-provider coord-geometry coord-expression coord-dx
        coord-groups coord-dim coord-origin coord-vec coord-start coord-init coord-rate coord-k
        coord-kb geometry dim r start group weights pbcatom vec init rate k kb print-reference""",
    "awh": """potential share-multisim seed nstout nstsample nsamples-update nbias error-init growth
        growth-factor equilibrate-histogram histogram-tolerance target target-beta-scaling
        target-cutoff target-metric-scaling target-metric-scaling-limit user-data share-group ndim
        dim-coord-provider dim-coord-index dim-force-constant dim-start dim-end dim-diffusion
        dim-cover-diameter dim-period share-bias-multisim""",
    "rot": """nstrout nstsout ngroups group type massw vec pivot rate k slab-dist min-gauss eps
        fit-method potfit-nstep potfit-nsteps potfit-step""",
    "density-guided-simulation": """active group similarity-measure atom-spreading-weight
        force-constant gaussian-transform-spreading-width reference-density-filename nst
        gaussian-transform-spreading-range-in-multiples-of-width normalize-densities
        adaptive-force-scaling adaptive-force-scaling-time-constant shift-vector
        transformation-matrix""",
    "colvars": "active configfile seed",
    "nnpot": """modelfile input-group model-input embedding nnp-charge link-type link-distance
        pair-cutoff""",
    "qmmm": """grps scheme cp2k-qmgroup cp2k-qmmethod cp2k-qmcharge cp2k-qmmultiplicity
        cp2k-qmfilenames""",
    "qm": "method basis charge mult",
    "fmm": """exafmm-order exafmm-direct-range exafmm-direct-provider exafmm-tree-type
        exafmm-tree-depth exafmm-max-particles-per-cell fmsolvr-order fmsolvr-direct-range
        fmsolvr-direct-provider fmsolvr-dipole-compensation fmsolvr-tree-depth fmsolvr-sparse""",
    "lmc": "stats move mc-move seed repeats gibbsdelta forced-nstart weights-equil",
    "weight-equil": "number-all-lambda number-samples number-steps wl-delta count-ratio",
    "iontype": "s name in-a in-b",
    "cyl": "r up down",
    "gb": "algorithm epsilon-solvent saltconc obc-alpha obc-beta obc-gamma dielectric-offset",
    "adress": """type const-wf ex-width hy-width ex-forcecap interface-correction site
        reference-coords tf-grp-names cg-grp-names do-hybridpairs""",
}
OTHER_OPTIONS = tuple(_NAMES.split())
NUMBERED_OPTIONS = (
    *("mts", "pull", "awh", "rotation", "split-group", "massw-split", "bulk-offset-a"),
    *("bulk-offset-b", "anions-a", "anions-b", "cations-a", "cations-b"),
    *(f"{module}-{name}" for module, names in _MODULES.items() for name in names.split()),
)
