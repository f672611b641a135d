"""One variant of a kernel workload on a device, with its arrays guarded against stray writes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pyopencl as cl

from oclnb.errors import InputError
from oclnb.opencl import Runtime
from oclnb.opencl.programs import Kernel, Parameter
from oclnb.opencl.programs.arguments import convert
from oclnb.opencl.trace.operation import Operation
from oclnb.workloads.errors import WrongResultError
from oclnb.workloads.images import DeviceImage, device_sampler
from oclnb.workloads.outputs import InOut, Local, Output, SameAs
from oclnb.workloads.space import Variant
from oclnb.workloads.workload import Verified

if TYPE_CHECKING:
    from oclnb.workloads.kernel_workload import KernelWorkload

_GUARD_BYTES = 16_384


class KernelTrial:
    """One variant on the device."""

    def __init__(
        self,
        workload: KernelWorkload,
        kernel: Kernel,
        variant: Variant,
    ) -> None:
        sizes, args, answers = workload.resolve(variant)
        if len(args) != len(kernel.parameters):
            raise InputError(
                f"{kernel.signature} takes {len(kernel.parameters)} arguments, not {len(args)}"
            )
        self._workload, self._args, self._answers = workload, args, answers
        self._rt, self._variant = kernel.program.rt, variant
        self._arrays: list[_DeviceArray] = []
        self._outputs: list[_DeviceArray | DeviceImage] = []
        self._updated: list[_DeviceArray | DeviceImage] = []
        self.found: list[np.ndarray] = []
        """The outputs of the last `run`, right or wrong."""
        self._marks = [arg for arg in args if isinstance(arg, Output)]
        bound: list[Any] = []
        for arg in args:
            shared = isinstance(arg, SameAs)
            bound.append(bound[arg.index] if shared else self._place(kernel, len(bound), arg))
        self._launch = kernel.bind(*sizes, *bound)

    def run(self) -> None:
        self._launch().wait()
        self.found = [array.download() for array in self._outputs]
        if self._answers is None and not self._rt.dry_run:
            device = self._rt.device.selector
            self._answers = self._workload.unedited_outputs(self._variant, device, self._outputs_of)

    def _outputs_of(self, workload: KernelWorkload) -> list[np.ndarray]:
        with self._rt.trace.paused():
            trial = workload.prepare(self._rt, {})
            trial.run()
        return trial.found

    def launch(self) -> list[Operation]:
        return [self._launch()]

    def reset(self) -> None:
        for array in self._updated:
            array.upload()

    def check_guards(self) -> None:
        """Raise `WrongResultError` if the kernel wrote past the end of an array."""
        for array in self._arrays:
            array.check_guard()

    def verify(self) -> Verified:
        self.check_guards()
        marks = {array.name: mark for array, mark in zip(self._outputs, self._marks, strict=True)}
        initial = [array.initial for array in self._outputs]
        try:
            return self._workload.judge(marks, initial, self.found, self._answers, self._args)
        except WrongResultError as wrong:
            if not (lanes := self._workload.lock_step) or self._rt.device.kind == "gpu":
                raise
            raise WrongResultError(
                f"{wrong}. It may need {lanes} lanes in lock-step, which this device lacks; then "
                "profile its variants, as they cannot be timed here",
                wrong.error,
                wrong.first,
            ) from None

    def _place(self, kernel: Kernel, index: int, arg: Any) -> Any:
        """The argument as the kernel takes it, with any array moved to the device."""
        if isinstance(arg, Local):
            return cl.LocalMemory(int(arg.nbytes))
        value = arg
        if isinstance(arg, Output):
            value = arg.initial(self._answers[len(self._outputs)] if self._answers else None)
        parameter = kernel.parameters[index]
        array: _DeviceArray | DeviceImage
        if parameter.declared.endswith("sampler_t") and isinstance(value, int | np.integer):
            return device_sampler(self._rt, int(value))
        if parameter.declared.endswith("image2d_t") and isinstance(value, np.ndarray):
            image_format = self._workload.image_formats.get(index)
            array = DeviceImage(self._rt, parameter.name, value, image_format)
        elif isinstance(value := convert(kernel.name, parameter, value), np.ndarray):
            array = _DeviceArray(self._rt, parameter, value, mark=0xA0 + len(self._arrays) % 16)
            self._arrays.append(array)
        else:
            return value
        if isinstance(arg, Output):
            self._outputs.append(array)
        if isinstance(arg, InOut):
            self._updated.append(array)
        return array.buffer


class _DeviceArray:
    """An array on the device, followed by a guard band that shows a write past its end."""

    def __init__(self, rt: Runtime, parameter: Parameter, array: np.ndarray, *, mark: int) -> None:
        self.name = parameter.name
        self.initial = np.ascontiguousarray(array)
        guarded = parameter.space == "global"  # Constant memory is scarce.
        self._guard = np.full(_GUARD_BYTES if guarded else 0, mark, np.uint8)
        self.buffer = rt.buffer(self.name, array.nbytes + self._guard.nbytes)
        self.upload()
        if guarded:
            with rt.trace.paused():
                self.buffer.upload(self._guard, offset=array.nbytes)

    def upload(self) -> None:
        self.buffer.upload(self.initial)

    def download(self) -> np.ndarray:
        found = np.empty_like(self.initial)
        self.buffer.download(found)
        return found

    def check_guard(self) -> None:
        found = np.empty_like(self._guard)
        if found.size:
            with self.buffer.rt.trace.paused():
                self.buffer.download(found, offset=self.initial.nbytes)
        if (damaged := found != self._guard).any():
            index = self.initial.size + damaged.argmax() // self.initial.itemsize
            raise WrongResultError(
                f"the kernel wrote past the end of `{self.name}`, at element {index:,} of "
                f"{self.initial.size:,}; check its index, and that any spare work-items do nothing"
            )
