"""The cell magics that `%load_ext oclnb` registers."""

from __future__ import annotations

from IPython.core.interactiveshell import InteractiveShell


def register(shell: InteractiveShell) -> None:
    from oclnb.magic.hints import HintsMagics
    from oclnb.magic.opencl import OpenCLMagics

    shell.register_magics(OpenCLMagics, HintsMagics)
