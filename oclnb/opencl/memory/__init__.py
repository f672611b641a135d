"""Named buffers, images and shared arrays, whose transfers are traced."""

from oclnb.opencl.memory.buffers import Buffer

__all__ = ["Buffer"]
