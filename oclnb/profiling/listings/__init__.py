"""What compilers make of a kernel: AMD's and Intel's machine code, NVIDIA's PTX, the CPU's code."""
