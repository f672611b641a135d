import numpy as np

import oclnb


def advance(rt, step, state):
    """Run the kernel `step` once on the array `state`, and return the new state."""
    storage = np.empty(state.shape, np.float32)
    storage[:] = state
    shared = rt.buffer("state", host=storage)
    step(len(state), None, shared)
    return shared.read(np.float32, state.shape)
