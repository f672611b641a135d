"""The one way in which oclnb starts another Python."""

import os
import subprocess
import sys
from typing import Any

OUT_OF_CTRL_C: dict[str, Any] = {"start_new_session": True}
"""Arguments for `Popen`, with which Ctrl-C reaches only the parent, which decides what to stop."""
if sys.platform == "win32":
    OUT_OF_CTRL_C = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}


def python_command(module: str, function: str, *args: str) -> list[str]:
    """The command line of a fresh Python that calls `function(*args)` of `module`.

    The child gets this process's import path, so it finds this very oclnb. Unlike with
    `multiprocessing`, it never imports the parent's main script, so that needs no guard.
    """
    call = f"from {module} import {function}; {function}(*{args!a})"
    code = f"import sys; sys.path[:] = sys.argv[1:]; {call}"
    return [sys.executable, "-c", code, *map(os.path.abspath, sys.path)]


def expect_crashes() -> None:
    """In a child, make a crash end it at once: with no core file, and no dialog on Windows."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.SetErrorMode(msvcrt.SEM_FAILCRITICALERRORS | msvcrt.SEM_NOGPFAULTERRORBOX)
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
