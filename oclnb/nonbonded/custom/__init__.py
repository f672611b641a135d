"""Physics of the user's own in the short-range kernels: its header, arguments and reference."""
