"""Messages as a panel says them: what happened comes first, and advice names controls.

The library's own messages speak to a script, and name keyword arguments and functions.
"""

from __future__ import annotations

import re

_BUILD = r"\S[^\n]*? \(defines: [^\n]*?\)"
_REWRITES = (
    (
        rf"(?s)\A((?:Under Oclgrind, )?)({_BUILD}) ((?:crashed|was|gave|failed) .*)",
        r"\1the kernel \3\nKernel: \2",
    ),
    (r"Raise time_limit", "Raise “Time limit”"),
    (r"\Atime_limit must", "“Time limit” must"),
    (r"\Asamples must", "“Samples” must"),
    (r"\Abudget must", "“Budget” must"),
    (r"\An_molecules must", "“Molecules” must"),
    (r"\An_atoms must", "“Atoms” must"),
    (r"\Acells must", "“Cells” must"),
    (r"\Acutoff must", "“Cut-off” must"),
    (r"check_memory finds", "“Check memory” finds"),
    (r"Shorten it, as in Settings\(cutoff=([\d.e-]+)\)", r"Shorten the cut-off to \1 nm"),
    (r": more molecules, or system\.replicate\(2, 2, 2\)", ""),
    (r" Give it one, as in system\.replace\(box=5\.0\)\.", " Choose another “System”."),
    (r"choose a real device, as `Runtime\(\)` does", "choose a real “Device”"),
    (r"for a table, use result\.save\(\)", "for a table, press “Save” after the sweep"),
    (r"Delete it, or choose another file", "Put another name in “Keep in”"),
    (r", or choose one: load_system\(\.\.\., state=\"A\"\)", " in the .mdp"),
    (r"; load_system\(\.\.\., state=\"B\"\) gives the other", ""),
)
_PLAIN_WORD = re.compile(r"\A[a-z]+(?= )")


def in_panel(message: str) -> str:
    """`message` for someone who has controls in front of them, and no script."""
    for pattern, replacement in _REWRITES:
        message = re.sub(pattern, replacement, message)
    return _PLAIN_WORD.sub(lambda word: word[0] if word[0] == "oclnb" else word[0].title(), message)
