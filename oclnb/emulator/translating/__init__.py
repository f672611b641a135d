"""From the IR of a kernel to Python functions of NumPy calls, one for each block."""
