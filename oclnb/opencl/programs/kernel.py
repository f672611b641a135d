"""A compiled kernel."""

from __future__ import annotations

import functools
import threading
from typing import TYPE_CHECKING, Any

import pyopencl as cl

from oclnb import display
from oclnb.opencl.errors import translated
from oclnb.opencl.programs.launch import Launch, Size
from oclnb.opencl.programs.resources import KernelInfo, kernel_info
from oclnb.opencl.programs.signatures import Parameter, source_name
from oclnb.opencl.trace.interrupts import new_kernel
from oclnb.opencl.trace.operation import Operation, WaitFor

if TYPE_CHECKING:
    from oclnb.opencl.programs.program import Program


class Kernel:
    """Call it as `kernel(global_size, local_size, *args)`; `local_size` may be None.

    Arguments are buffers, images, `pyopencl.LocalMemory`, None for a null pointer, numbers, tuples
    for vectors, and NumPy arrays. An array is uploaded first, and afterwards written back unless
    the parameter is const or the array read-only.

    Args:
        program: the program that it belongs to.
        symbol: the driver's name for it.
        parameters: what it takes.

    Example:
        program.kernel("scale")(len(x), None, x, 2.0)
    """

    def __init__(self, program: Program, symbol: str, parameters: tuple[Parameter, ...]) -> None:
        self.program = program
        self.name = source_name(symbol)
        self._symbol = symbol
        self.parameters = parameters
        self.cl = self._new_cl()
        self._lock = threading.Lock()

    def __call__(
        self,
        global_size: Size,
        local_size: Size | None,
        *args: Any,
        queue: cl.CommandQueue | None = None,
        wait_for: WaitFor = None,
    ) -> Operation:
        with self._lock:  # The arguments live in the one cl_kernel until it is enqueued.
            launch = Launch(self, self.cl, global_size, local_size, args)
            try:
                return launch(queue, wait_for)
            finally:
                launch.release()

    def bind(self, global_size: Size, local_size: Size | None, *args: Any) -> Launch:
        """Check and set the arguments once, for a launch that will be repeated.

        Args:
            global_size: the number of work-items, as one number or one for each dimension.
            local_size: the same for one work-group, or None to let the driver choose.
            args: the kernel's arguments.

        Example:
            step = kernel.bind(1024, 64, positions, 0.002)
            for _ in range(100):
                step()
        """
        return self.program.rt.make_launch(self, self._new_cl(), global_size, local_size, args)

    @functools.cached_property
    def info(self) -> KernelInfo:
        """Its work-group limit, and the memory and registers that it uses."""
        # Drivers count the `__local` arguments of the last launch, so ask a fresh kernel.
        return kernel_info(self.program.rt.device, self._new_cl(), self.program.log)

    @property
    def signature(self) -> str:
        """Its name and parameters, as in OpenCL C."""
        return f"{self.name}({', '.join(map(str, self.parameters))})"

    def _new_cl(self) -> cl.Kernel:
        with translated(f"for {self.name}"):
            return new_kernel(self.program.cl, self._symbol)

    def __repr__(self) -> str:
        return f"<Kernel {self.signature}>"

    def _repr_html_(self) -> str:
        return display.code_block(self.signature)
