"""From counts to a verdict: caches, occupancy, and the bounds on a kernel's speed."""
