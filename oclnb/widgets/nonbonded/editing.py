"""Between a Nonbonded and the KernelPanel in which its kernel is edited."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from oclnb.nonbonded import KERNELS, Nonbonded
from oclnb.nonbonded.programs import default_kernel
from oclnb.opencl import Runtime
from oclnb.opencl.build import BuildError, DefineValue
from oclnb.opencl.build.export import build_arguments
from oclnb.widgets.kernel import KernelPanel
from oclnb.widgets.kernel.files import short_names, shorten

Tunings = dict[Path | None, dict[str, DefineValue]]
"""The defines that were set for each kernel, which come back when it does."""


def kernel_of(editor: KernelPanel | None, rt: Runtime) -> str | None:
    """The nonbonded kernel that an editor shows, unless it is the device's default."""
    name = editor.request.title.removesuffix(".cl").replace("_", "-") if editor else ""
    return name if name in KERNELS and name != default_kernel(rt.device) else None


def turn_to(editor: KernelPanel, nb: Nonbonded, tunings: Tunings) -> None:
    """Show the kernel of `nb`, with the defines that its physics and its device fix."""
    editor.set_runtime(nb.rt)
    if editor.request.path == nb.request.path:
        editor.set_fixed_defines(nb.fixed_defines)
        return
    tunings[editor.request.path] = editor.defines
    request = nb.request.replace(options=editor.request.options)
    request = request.with_defines(tunings.get(request.path, {}))
    editor.open(request, fixed_defines=nb.fixed_defines, build=False)


def edits(editor: KernelPanel) -> dict[str, Any]:
    """The keywords that give a `Nonbonded` the editor's changes."""
    request = editor.request
    texts = {"source": request.source, "overrides": request.overrides}
    return {"defines": editor.defines, "options": request.options, **texts}


def with_short_paths(error: BaseException, editor: KernelPanel | None) -> BaseException:
    """A build log that names files as the editor does."""
    if editor is None or not isinstance(error, BuildError):
        return error
    return BuildError(shorten(str(error), short_names(editor.discovery.files)))


def nonbonded_call(nb: Nonbonded) -> str:
    """Python that makes `nb` again from `rt`, `system` and `settings`."""
    own = {
        name: value for name, value in nb.request.defines.items() if name not in nb.fixed_defines
    }
    chosen = {"kernel": nb.kernel, "flavour": str(nb.flavour), "transfer": nb.transfer}
    arguments = [
        "rt, system, settings",
        *(f"{name}={value!r}" for name, value in chosen.items()),
        *build_arguments(nb.request.replace(defines=own))[1:],
    ]
    return "oclnb.Nonbonded(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"
