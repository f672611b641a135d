import numpy as np


def simulate(rt, step, state, n_steps):
    """Run the kernel `step` n_steps times on the array `state`, and return the final state."""
    on_device = rt.buffer("state", data=state)
    for _ in range(n_steps):
        step(len(state), None, on_device)
    return on_device.read(np.float32, state.shape)
