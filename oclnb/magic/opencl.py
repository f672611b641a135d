"""`%%opencl`: a cell of OpenCL C."""

from __future__ import annotations

import argparse
import keyword
from typing import Any, NoReturn

from IPython.core.magic import Magics, cell_magic, magics_class

from oclnb.errors import InputError
from oclnb.magic.errors import plain_errors
from oclnb.opencl import BuildOptions, BuildRequest, Runtime
from oclnb.opencl.programs.options import LANGUAGES, split_words
from oclnb.opencl.programs.preprocessor.defines import parse_defines


class _MagicParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"%%opencl: {message}\n{self.format_usage().strip()}")


def _make_parser() -> _MagicParser:
    parser = _MagicParser(
        prog="opencl",
        usage="%%%%opencl [-D NAME[=VALUE]] [-r RT | --device D] [-o NAME] [--panel] "
        "[--profile WORKLOAD [--model M]] [FLAG ...]",
        description="Build the cell as OpenCL C, and return the Program. Flags that are not "
        "listed here, such as -cl-mad-enable, go to the compiler.",
        add_help=False,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]", help="a define")
    add("-I", dest="folders", action="append", default=[], metavar="DIR", help="an include folder")
    add("-o", dest="output", metavar="NAME", help="keep the result in this variable")
    where = parser.add_mutually_exclusive_group().add_argument
    where("-r", dest="runtime", metavar="RT", help="a variable with a Runtime or a ContextPanel")
    where("--device", metavar="D", help="without -r: the device (default: the best one)")
    add("--panel", action="store_true", help="return a KernelPanel instead")
    add(
        "--profile",
        metavar="WORKLOAD",
        help="run the cell in place of this variable's kernel, and return its Profile; "
        "with --panel, a ProfilePanel",
    )
    add("--model", metavar="M", help="with --profile: nvidia (the default), amd, intel or rdna")
    add("--fast-math", action="store_true", help="allow relaxed arithmetic")
    add("--no-optimise", dest="optimise", action="store_false", help="turn the optimiser off")
    add("--debug", action="store_true", help="keep source lines for debuggers")
    add("--verbose", action="store_true", help="log registers and spills (NVIDIA)")
    add("--language", choices=LANGUAGES, help="the OpenCL C version")
    return parser


_PARSER = _make_parser()


@magics_class
class OpenCLMagics(Magics):
    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        self._variables: dict[str, Any] = shell.user_ns
        # Cells that name no runtime share one, so that their kernels can share buffers.
        self._runtimes: dict[str | None, Runtime] = {}

    @cell_magic
    def opencl(self, line: str, cell: str) -> Any:
        with plain_errors():
            arguments, request = _read(line, cell)
            rt = self._runtime(arguments.runtime, arguments.device)
            if arguments.profile is not None:
                result = _profile(rt, self._variable(arguments.profile), request, arguments)
            else:
                result = _panel(rt, request) if arguments.panel else request.build(rt)
        if arguments.output:
            self._variables[arguments.output] = result
        return result

    opencl.__doc__ = _PARSER.format_help()

    def _variable(self, name: str) -> Any:
        if name not in self._variables:
            raise InputError(f"%%opencl: there is no variable {name}")
        return self._variables[name]

    def _runtime(self, variable: str | None, device: str | None) -> Runtime:
        if variable is None:
            if device not in self._runtimes or self._runtimes[device].closed:
                self._runtimes[device] = Runtime(device)
            return self._runtimes[device]
        value = self._variable(variable)
        rt = getattr(value, "runtime", value)
        if not isinstance(rt, Runtime):
            raise InputError(f"%%opencl: {variable} holds a {type(value).__name__}, not a Runtime")
        return rt


def _read(line: str, cell: str) -> tuple[argparse.Namespace, BuildRequest]:
    arguments, flags = _PARSER.parse_known_args(split_words(line))
    for flag in flags:
        if not flag.startswith("-") or flag.startswith("--"):
            _PARSER.error(f"what is {flag!r}? Put a value with spaces in quotes")
    if arguments.model is not None and arguments.profile is None:
        _PARSER.error("--model goes with --profile")
    name = arguments.output
    if name is not None and (not name.isidentifier() or keyword.iskeyword(name)):
        _PARSER.error(f"-o needs the name of a variable, not {name!r}")
    chosen = ("fast_math", "optimise", "debug", "verbose", "language")
    return arguments, BuildRequest(
        source=f"\n{cell}",  # The magic is the cell's first line, so line numbers count it.
        name="<cell>",
        defines=parse_defines(arguments.defines),
        include_dirs=arguments.folders,
        options=BuildOptions(extra=flags, **{key: getattr(arguments, key) for key in chosen}),
    )


def _panel(rt: Runtime, request: BuildRequest) -> Any:
    from oclnb.widgets import KernelPanel

    return KernelPanel(rt, request)


def _profile(rt: Runtime, subject: Any, cell: BuildRequest, arguments: argparse.Namespace) -> Any:
    """The workload keeps its defines, headers and options, unless the magic's line gives others."""
    from oclnb.profiling import profile
    from oclnb.workloads import as_workload

    workload, model = as_workload(subject), arguments.model or "nvidia"
    own = workload.request
    request = own.with_defines(cell.defines).replace(
        source=cell.source,
        name=cell.name,
        include_dirs=[*cell.include_dirs, *own.include_dirs],
        options=own.options if cell.options == BuildOptions() else cell.options,
    )
    workload = workload.with_request(request)
    if not arguments.panel:
        return profile(rt, workload, model=model)
    from oclnb.widgets import ProfilePanel

    panel = ProfilePanel(rt, workload, model=model)
    with panel.showing_errors():
        panel.run()
    return panel
