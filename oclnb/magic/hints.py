"""`%%hints`: the hints of a cell of plain pyopencl."""

from __future__ import annotations

from dataclasses import replace
from types import ModuleType
from typing import Any

from IPython.core.magic import Magics, cell_magic, magics_class, no_var_expand
from IPython.core.magic_arguments import argument, magic_arguments, parse_argstring
from IPython.display import display

from oclnb.errors import InputError
from oclnb.opencl.callers import Callers
from oclnb.opencl.scripts import diagnose_call, hinting_device

_DISCARDED = "So the variables that the cell set were not kept."


@magics_class
class HintsMagics(Magics):
    @magic_arguments()
    @argument("-d", "--device", help="default: an Intel GPU, else the dry run, else the best")
    @argument("-o", "--output", metavar="NAME", help="keep the Diagnosis in this variable")
    @no_var_expand
    @cell_magic
    def hints(self, line: str, cell: str) -> None:
        """Run the cell on a diagnostics context, and show its hints line by line."""
        options = parse_argstring(self.hints, line)
        if options.output is not None and not options.output.isidentifier():
            raise InputError(f"--output needs a variable's name, not {options.output!r}")
        device = hinting_device(options.device and options.device.strip("'\""))
        shell: Any = self.shell
        namespace = shell.user_ns
        # IPython drops leading blank lines. With them, and one for the magic, the numbers are
        # those in the editor.
        blank = cell[: len(cell) - len(cell.lstrip())].count("\n")
        source = "\n" * (1 + blank) + shell.transform_cell(cell)
        file = shell.compile.cache(source)
        code = compile(source, file, "exec", dont_inherit=True)
        before = dict(namespace)
        diagnosis, error = diagnose_call(
            lambda: exec(code, namespace), device, Callers(file, "line ", namespace)
        )
        if diagnosis.recording.dry_run and diagnosis.recording.groups:
            # No later cell may take the dry run's zeros, or its context, for real ones.
            for name in namespace.keys() - before.keys():
                if not isinstance(namespace[name], ModuleType):
                    del namespace[name]
            namespace.update(before)
            *others, last = diagnosis.remarks
            diagnosis = replace(diagnosis, remarks=(*others, f"{last} {_DISCARDED}"))
        if options.output:
            namespace[options.output] = diagnosis
        display(diagnosis)
        if error is not None and diagnosis.outcome != "stopped":
            raise error
