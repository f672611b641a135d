"""Between a calculation and the KernelPanel in which its kernel is edited."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from oclnb.nonbonded import KERNELS, Calculation
from oclnb.nonbonded.custom.header import without_header
from oclnb.nonbonded.programs import default_kernel
from oclnb.opencl import Runtime
from oclnb.opencl.programs import BuildError, DefineValue
from oclnb.widgets.kernel import KernelPanel
from oclnb.widgets.kernel.files import short_names, shorten

Tunings = dict[Path | None, dict[str, DefineValue]]
"""The defines that were set for each kernel, which come back when it does."""


def kernel_of(editor: KernelPanel | None, rt: Runtime) -> str | None:
    """The nonbonded kernel that an editor shows, unless it is the device's default."""
    name = editor.request.title.removesuffix(".cl").replace("_", "-") if editor else ""
    return name if name in KERNELS and name != default_kernel(rt.device) else None


def turn_to(editor: KernelPanel, rt: Runtime, calculation: Calculation, tunings: Tunings) -> None:
    """Show the kernel of `calculation`, with the defines that its physics and its device fix."""
    editor.set_runtime(rt)
    if editor.request.path == calculation.request.path:
        editor.set_fixed_defines(calculation.fixed_defines)
        return
    tunings[editor.request.path] = editor.defines
    request = without_header(calculation.request).replace(options=editor.request.options)
    request = request.with_defines(tunings.get(request.path, {}))
    editor.open(request, fixed_defines=calculation.fixed_defines, build=False)


def edits(editor: KernelPanel) -> dict[str, Any]:
    """The keywords that give a `Calculation` the editor's changes."""
    request = editor.request
    texts = {"source": request.source, "overrides": request.overrides}
    return {"defines": editor.defines, "options": request.options, **texts}


def with_short_paths(error: BaseException, editor: KernelPanel | None) -> BaseException:
    """A build log that names files as the editor does."""
    if editor is None or not isinstance(error, BuildError):
        return error
    return BuildError(shorten(str(error), short_names(editor.discovery.files)))
