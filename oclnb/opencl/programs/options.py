"""Build options, and the flags that each vendor's compiler needs for them."""

from __future__ import annotations

import dataclasses
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from oclnb.errors import InputError

LANGUAGES = ("1.1", "1.2", "2.0", "3.0")

# Prefixes of flags that only one vendor's compiler knows.
_VENDOR_PREFIXES = {"-cl-nv-": "nvidia", "-nv-": "nvidia", "-cl-intel-": "intel"}


def _switch(default: bool, label: str, about: str, variable: str, *, forces: bool) -> Any:
    """A checkbox option. When the environment `variable` is set, the option is `forces`."""
    metadata = {"label": label, "about": about, "variable": variable, "forces": forces}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    """How to compile.

    Args:
        fast_math: let the compiler reorder arithmetic and assume that all values are finite.
        optimise: False turns the optimiser off.
        debug: keep source lines for debuggers.
        verbose: ask NVIDIA's compiler to log registers and spills.
        language: an OpenCL C version, such as "1.2"; by default the driver's choice.
        extra: more flags, as a list or as one line.

    Example:
        rt.build("kernel.cl", options=oclnb.BuildOptions(fast_math=True))
    """

    fast_math: bool = _switch(
        False,
        "Fast math",
        "Let the compiler reorder arithmetic and assume that all values are finite",
        "GMX_OCL_DISABLE_FASTMATH",
        forces=False,
    )
    optimise: bool = _switch(
        True, "Optimise", "Untick to turn the optimiser off", "GMX_OCL_NOOPT", forces=False
    )
    debug: bool = _switch(
        False,
        "Debug",
        "Keep source lines for debuggers",
        "GMX_OCL_DEBUG",
        forces=True,
    )
    verbose: bool = _switch(
        False,
        "Verbose",
        "Ask NVIDIA's compiler to log registers and spills",
        "GMX_OCL_VERBOSE",
        forces=True,
    )
    language: str | None = None
    extra: Sequence[str] | str = ()

    def __post_init__(self) -> None:
        for switch in SWITCHES:
            if getattr(self, switch.name) not in (True, False):
                raise InputError(f"the build option {switch.name} must be True or False")
        if self.language is not None:
            language = str(self.language).upper().removeprefix("CL")
            if language not in LANGUAGES:
                raise InputError(
                    f"{self.language!r} is not an OpenCL C version: use {', '.join(LANGUAGES)}"
                )
            object.__setattr__(self, "language", language)
        object.__setattr__(self, "extra", _words(self.extra))

    def __repr__(self) -> str:
        changed = (f for f in dataclasses.fields(self) if getattr(self, f.name) != f.default)
        return f"BuildOptions({', '.join(f'{f.name}={getattr(self, f.name)!r}' for f in changed)})"

    def replace(self, **changes: Any) -> BuildOptions:
        """A copy with some options changed.

        Args:
            changes: new values, by the options' names.
        """
        if unknown := changes.keys() - {f.name for f in dataclasses.fields(self)}:
            raise InputError(f"there is no build option {', '.join(sorted(unknown))}")
        return dataclasses.replace(self, **changes)

    def with_environment(self) -> BuildOptions:
        """These options after GROMACS's `GMX_OCL_*` variables have had their say."""
        forced = {
            switch.name: switch.metadata["forces"]
            for switch in SWITCHES
            if switch.metadata["variable"] in os.environ
        }
        return self.replace(**forced) if forced else self

    def flags(self, vendor: str) -> list[str]:
        """The flags for one vendor's compiler, apart from defines and include folders.

        Args:
            vendor: the driver's maker, as in `Device.vendor`.
        """
        flags = ["-cl-kernel-arg-info"]
        if self.language:
            flags.append(f"-cl-std=CL{self.language}")
        if self.fast_math:
            flags += ["-cl-fast-relaxed-math", "-cl-denorms-are-zero"]
        if not self.optimise:
            flags.append("-cl-opt-disable")
        if self.debug and vendor != "apple":
            flags.append("-nv-line-info" if vendor == "nvidia" else "-g")
        if self.verbose and vendor == "nvidia":
            flags.append("-cl-nv-verbose")
        return flags + [flag for flag in self._split()[""] if _owner(flag) in (None, vendor)]

    def foreign_flags(self, vendor: str) -> list[str]:
        """The extra flags that are left out because they belong to another vendor.

        Args:
            vendor: the driver's maker, as in `Device.vendor`.
        """
        return [flag for flag in self._split()[""] if _owner(flag) not in (None, vendor)]

    def values_of(self, flag: str) -> list[str]:
        """What follows each `-D` or each `-I` among the extra flags.

        Args:
            flag: "-D" or "-I".
        """
        return self._split()[flag]

    def other_flags(self) -> list[str]:
        """The extra flags that are neither `-D` nor `-I`."""
        return self._split()[""]

    def without_defines(self) -> BuildOptions:
        """A copy without the `-D` flags in `extra`."""
        if not self.values_of("-D"):
            return self
        folders = [f"-I{folder}" for folder in self.values_of("-I")]
        return self.replace(extra=[*self._split()[""], *folders])

    def _split(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {"-D": [], "-I": [], "": []}
        words = iter(self.extra)
        for word in words:
            if word[:2] not in groups:
                groups[""].append(word)
            elif value := word[2:] or next(words, ""):
                groups[word[:2]].append(value)
            else:
                raise InputError(f"the option {word} needs a value")
        return groups


SWITCHES = tuple(f for f in dataclasses.fields(BuildOptions) if f.metadata)


def split_words(line: str) -> list[str]:
    """Split as a shell would, but keep the backslashes of Windows paths."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        return list(lexer)
    except ValueError:
        raise InputError(f"the options have an unclosed quote: {line}") from None


def join_words(words: Sequence[str]) -> str:
    """The line that `split_words` would split into these."""
    return " ".join(shlex.quote(word) if re.search(r"""[\s'"]""", word) else word for word in words)


def _words(extra: object) -> tuple[str, ...]:
    words = split_words(extra) if isinstance(extra, str) else extra
    if not isinstance(words, Sequence) or not all(isinstance(word, str) for word in words):
        raise InputError(f"extra build options must be a string or a list of them, not {extra!r}")
    if not all(word.isprintable() for word in words):
        raise InputError(f"extra build options must be printable text, not {extra!r}")
    return tuple(filter(None, map(str.strip, words)))


def _owner(flag: str) -> str | None:
    return next((v for prefix, v in _VENDOR_PREFIXES.items() if flag.startswith(prefix)), None)
