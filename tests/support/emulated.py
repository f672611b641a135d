"""Runs one source on the virtual GPU and on a real device."""

import numpy as np

from oclnb.emulator import Dispatch, VirtualProgram


def emulated(source, args, global_size, local_size=None, *, flags=(), width=32, **options):
    """The arguments after kernel `k` has run on copies of them."""
    sizes = [None if size is None else np.atleast_1d(size) for size in (global_size, local_size)]
    dispatch = Dispatch(
        VirtualProgram(f'#line 1 "k.cl"\n{source}', flags), "k", *sizes, args
    ).copy()
    dispatch.run(width, **options)
    return dispatch.args


def on_the_device(rt, source, args, global_size, local_size=None, *, flags=()):
    args = [each.copy() for each in args]
    rt.build(source=source, options=list(flags)).kernel("k")(global_size, local_size, *args)
    return args
