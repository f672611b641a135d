"""Runs the job of `oclnb energy` or `oclnb bench`, and shortens the wait on a new machine.

A device that was never used is first checked in a child process, so that a driver that crashes gets
a message. Loading the compiler is most of that check, so two children are checked side by side,
and go on to compile half of the kernels each.
"""

from __future__ import annotations

import argparse
import functools
import sys
from collections.abc import Callable

from oclnb.cli.inputs import read_inputs
from oclnb.nonbonded import Nonbonded
from oclnb.nonbonded.engine import Programs
from oclnb.opencl import Runtime
from oclnb.opencl.hardware.health import check_with_errands
from oclnb.opencl.hardware.selection import device_to_check
from oclnb.opencl.programs.preprocessor.defines import parse_defines

Job = Callable[[Nonbonded], object]
_Maker = Callable[..., Nonbonded]

# The children compile by computing. Above this many atoms that would cost more than it saves.
_MOST_ATOMS = 100_000


def run_job(args: argparse.Namespace, job: Job, *, timed: bool = False) -> None:
    """Read the files, open the device, and call `job`, which prints its results.

    Args:
        job: can be pickled, since the first child does it if there are children.
        timed: the job needs the cores to itself, so it waits until the children have ended.
    """
    system, settings = read_inputs(args)
    how = {"kernel": args.kernel, "flavour": args.flavour, "reciprocal": args.reciprocal}
    how |= {"defines": parse_defines(args.defines or ()), "terms": () if args.short_range else None}
    make = functools.partial(Nonbonded, system=system, settings=settings, **how)
    if system.n_atoms <= _MOST_ATOMS and (device := device_to_check(args.device)):
        early_job = Nonbonded.compute if timed else job
        first = functools.partial(_compile_short_range_and_run, early_job, make)
        printed = check_with_errands(
            device, [first, functools.partial(_compile_other_kernels, make)]
        )
        if printed and not timed:
            sys.stderr.write(printed[0].stderr)
            sys.stdout.write(printed[0].stdout)
            return
    rt = Runtime(args.device)
    rt.require_results("times" if timed else "energies")
    job(make(rt=rt))


def _compile_short_range_and_run(job: Job, make: _Maker, rt: Runtime) -> None:
    nonbonded = make(rt=rt)
    if nonbonded.calculation.term_requests:
        make(rt=rt, terms=(), reciprocal=False).compute()
    job(nonbonded)


def _compile_other_kernels(make: _Maker, rt: Runtime) -> None:
    """The further terms, or the force kernel if there are none."""
    nonbonded = make(rt=rt)
    programs, terms = Programs(rt, nonbonded.calculation), nonbonded.calculation.bound_terms
    if not nonbonded.calculation.term_requests:
        programs.force_kernel(energies=True)
        return
    for term in terms:  # Meanwhile the other child compiles the pair list, which both need.
        programs.of_term(term)
    for term in terms:
        nonbonded.compute_term(term)
