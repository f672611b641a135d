import numpy as np

import oclnb


def advance(rt, step, state):
    """Run the kernel `step` once on the array `state`, and return the new state."""
    storage = oclnb.aligned_empty(state.shape, np.float32)
    storage[:] = state
    shared = rt.buffer("state", host=storage)
    step(len(state), None, shared)
    with shared.mapped(np.float32, state.shape, mode="r") as result:
        return result.copy()  # The mapped array is gone after this block.
