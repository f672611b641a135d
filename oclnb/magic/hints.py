"""`%%hints`: the hints of a cell, whether it uses plain pyopencl or oclnb."""

from __future__ import annotations

import ast
from argparse import BooleanOptionalAction, Namespace
from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import Any

from IPython.core.magic import Magics, cell_magic, magics_class, no_var_expand
from IPython.core.magic_arguments import argument, magic_arguments, parse_argstring
from IPython.display import display

from oclnb.errors import InputError
from oclnb.intercept.callers import Callers
from oclnb.intercept.scripts import device_for_script, diagnose_call
from oclnb.intercept.second_opinion import DRY_RUN_REMARK
from oclnb.magic.errors import plain_errors

_DISCARDED = "The variables that the cell set were not kept, so that no later cell uses them."


@magics_class
class HintsMagics(Magics):
    @magic_arguments()
    @argument("-d", "--device", help="default: an Intel GPU, else the best that works")
    @argument("-o", "--output", metavar="NAME", help="keep the Diagnosis in this variable")
    @argument(
        "--second-opinion",
        action=BooleanOptionalAction,
        help="get Intel's hints from a replay on the dry run (default: unless a device is named)",
    )
    @no_var_expand
    @cell_magic
    def hints(self, line: str, cell: str) -> None:
        """Run the cell on a diagnostics context, and show its times and hints."""
        with plain_errors():
            self._run(parse_argstring(self.hints, line), cell)

    def _run(self, options: Namespace, cell: str) -> None:
        if options.output is not None and not options.output.isidentifier():
            raise InputError(f"--output needs a variable's name, not {options.output!r}")
        wish = options.device and options.device.strip("'\"")
        device, consult = device_for_script(wish, options.second_opinion)
        shell: Any = self.shell
        namespace = shell.user_ns
        # IPython drops leading blank lines. With them, and one for the magic, the numbers are
        # those in the editor.
        blank = cell[: len(cell) - len(cell.lstrip())].count("\n")
        source = "\n" * (1 + blank) + shell.transform_cell(cell)
        file = shell.compile.cache(source)
        run = _runner(source, file, namespace)
        before = dict(namespace)
        callers = Callers(file, "line ", namespace)
        diagnosis, error = diagnose_call(run, device, callers, second_opinion=consult)
        if DRY_RUN_REMARK in diagnosis.remarks:
            _restore(namespace, before)
            diagnosis = replace(diagnosis, remarks=(*diagnosis.remarks, _DISCARDED))
        if options.output:
            namespace[options.output] = diagnosis
        display(diagnosis)
        if error is not None and diagnosis.outcome != "stopped":
            frames = error.__traceback__
            while frames and frames.tb_frame.f_code.co_filename != file:
                frames = frames.tb_next
            raise error.with_traceback(frames)


def _runner(source: str, file: str, namespace: dict[str, Any]) -> Callable[[], None]:
    """Runs the source, and shows the value of a last expression as any cell does."""
    tree = ast.parse(source, file)
    value: ast.expr = ast.Constant(None, lineno=1, col_offset=0)
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        value, tree.body = last.value, tree.body[:-1]
    body = compile(tree, file, "exec", dont_inherit=True)
    ending = compile(ast.Expression(value), file, "eval", dont_inherit=True)

    def run() -> None:
        exec(body, namespace)
        result = eval(ending, namespace)
        if result is not None and not source.rstrip().endswith(";"):
            display(result)

    return run


def _restore(namespace: dict[str, Any], before: dict[str, Any]) -> None:
    """No later cell may take the dry run's zeros, or its context, for real ones. Modules stay."""
    for name in namespace.keys() - before.keys():
        if not isinstance(namespace[name], ModuleType):
            del namespace[name]
    namespace.update(before)
