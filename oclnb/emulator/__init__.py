"""A virtual GPU: clang's IR, run in NumPy with warps in lock-step."""
