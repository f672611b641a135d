"""Tells autodoc which names are public, and how to read their docstrings."""

import importlib
import inspect
from typing import Any

from sphinx.ext.napoleon import Config, GoogleDocstring

import oclnb
from oclnb.widgets import Panel

# What one layer exports for another, and no user needs.
PLUMBING = {
    *("StoredDraft", "Trial", "Verified", "as_workload", "partition", "OperationRecord"),
    *("Workspace.extended", "OneFourPairs.tiled", "OneFourPairs.among", "OneFourPairs.joined"),
    *("RigidWaters.tiled", "RigidWaters.joined", "VirtualSites.tiled", "Potential.digest"),
    *("System.holding_positions", "Exercise.is_starter", "Progress.headline", "Access.words"),
    *("Place.words", "CounterChanges.speedup_words", "Counts.sum_of", "Profile.all_clear"),
    *("BuildOptions.with_environment", "BuildOptions.foreign_flags", "BuildOptions.values_of"),
    *("BuildOptions.other_flags", "BuildOptions.without_defines", "BuildRequest.sibling"),
    *("BuildRequest.includable", "BuildRequest.is_like", "Operation.from_record"),
    *("Operation.ms_so_far", "Operation.trusted_span", "Trace.check_timer", "Trace.on_message"),
    *("Trace.record", "Trace.adopt", "Debugger.side_of_race", "Debugger.writer_of_byte"),
    *("DebugStep.writer_of_bytes", "DebugStep.accesses_until", "DebugStep.heading"),
    *("Calculation.bound_terms", "Error.about", "Error.worded", "Hint.repeat_key"),
    *("HintLog.restored", "Measurement.deserves_retry", "Editor.updating"),
    *("KernelWorkload.unedited_outputs", "AtomViewer.keep_picture"),
    *("KernelPanel.pin", "DebugPanel.pick"),
}
# What docs/architecture.md describes for those who write a panel, and what its bases share.
PANEL_PLUMBING = {
    *("inputs", "render", "status", "idle_status", "python", "explains", "heading", "device_name"),
    *("choices", "restore", "arrange", "button", "press_main_button", "track", "watch", "handler"),
    *("own", "current_inputs", "read_inputs", "outcome", "perform", "publish", "fresh_value"),
    *("is_performing", "waiting", "say", "showing_errors", "describe", "put", "is_new", "pinning"),
    *("setup", "run_inputs", "cell", "begin_hints", "repeat_on", "keep_only_hints_of", "chosen"),
    *("fresh_memory_report", "render_memory_check", "report", "use_files", "workload_to_build"),
    "change_in_time",
}
# Packages that export a name whose entry stands on another's page.
REPEATED = {
    "oclnb.opencl.programs": {"BuildRequest", "Kernel", "Launch", "Program"},
    "oclnb.tuning": {"KernelCrashError", "WrongResultError"},
}
_STYLE = Config(napoleon_use_param=False, napoleon_custom_sections=[("Attributes", "params_style")])


def entries(package_name: str) -> list[tuple[str, str, str]]:
    """Autodoc's directive, the shortest import path and the members, for each public name."""
    package, found = importlib.import_module(package_name), []
    at_top = oclnb._EXPORTS.get(package_name.removeprefix("oclnb."), "").split()
    left_out = {*oclnb.__all__, *PLUMBING, *REPEATED.get(package_name, ())}
    others = sorted(set(getattr(package, "__all__", ())) - left_out)
    for name in [*at_top, *others]:
        value = getattr(package, name)
        path = f"{'oclnb' if name in at_top else package_name}.{name}"
        if inspect.isfunction(value):
            found.append(("autofunction", path, ""))
        elif inspect.isclass(value) and value.__module__.startswith("oclnb"):
            found.append(("autoclass", path, ", ".join(members(value))))
    return found


def members(kind: type) -> list[str]:
    """A class's methods and properties. A panel also has those of its bases short of `Panel`."""
    bases, hidden = [kind], set()
    if issubclass(kind, Panel):
        bases, hidden = list(kind.__mro__[: kind.__mro__.index(Panel)] or bases), PANEL_PLUMBING
    attributes = {name: each for base in bases for name, each in vars(base).items()}
    return [
        name
        for name, each in attributes.items()
        if isinstance(each, property) or inspect.isroutine(each)
        if not name.startswith("_")
        if name not in hidden and f"{kind.__name__}.{name}" not in PLUMBING
    ]


def convert_docstring(*event: Any) -> None:
    """From Google's style. As an extension, Napoleon would take a property's "a: b" for a type."""
    lines = event[-1]
    text = "\n".join(lines).replace("\nExample:\n", "\n.. code-block:: python\n\n")
    lines[:] = GoogleDocstring(text, _STYLE, what="function").lines()
