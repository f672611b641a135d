"""Python values as preprocessor defines."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping

import numpy as np

from oclnb.errors import InputError
from oclnb.opencl.programs.options import BuildOptions

DefineValue = bool | int | float | str | None

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_SIGNATURE = re.compile(rf"{_NAME.pattern}(\([\w, .]*\))?", re.ASCII)
_QUOTED = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_OPTION = re.compile(r"(^|\s)-(cl-[a-z]|Werror\b|[DI] ?\w*[=/])|\w\s+-D[A-Z_]{2}")
_FLOAT_MAX = float(np.finfo(np.float32).max)


def checked_defines(defines: Mapping[str, object] | None) -> dict[str, DefineValue]:
    """A validated copy, with NumPy scalars turned into Python's."""
    if defines is None:
        return {}
    if not isinstance(defines, Mapping):
        raise InputError(f"defines must be a dict such as {{'TILE': 16}}, not {defines!r}")
    return {_checked_name(name): _checked_value(name, value) for name, value in defines.items()}


def _checked_name(name: object) -> str:
    if isinstance(name, str) and _SIGNATURE.fullmatch(name) and name != "defined":
        return name
    advice = "use letters, digits and underscores, and do not start with a digit"
    if isinstance(name, str) and name.startswith("-"):
        advice = "give the bare name, and pass compiler flags as build options"
    elif isinstance(name, str) and "=" in name:
        advice = "give the name and the value separately"
    raise InputError(f"{name!r} cannot name a define: {advice}")


def _checked_value(name: str, value: object) -> DefineValue:
    if isinstance(value, np.generic):
        value = value.item()
    if not (value is None or isinstance(value, bool | int | float | str)):
        fault = f"must be a number, bool, string or None, not {type(value).__name__}"
    elif fault := _fault(value):
        fault = f"= {value!r} {fault}"
    else:
        return value
    raise InputError(f"the define {name} {fault}")


def _fault(value: DefineValue) -> str:
    """Why the compiler would misread this value, or an empty string."""
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return "does not fit in 64 bits"
    if isinstance(value, float) and _FLOAT_MAX < abs(value) < math.inf:
        return "does not fit in a float; give a double as a string"
    if not isinstance(value, str):
        return ""
    code = _QUOTED.sub("s", value)
    if not value.replace("\t", " ").isprintable() or value.rstrip().endswith("\\"):
        return "must be one line of text"
    if '"' in code or "'" in code:
        return "has an unclosed quote"
    if "/*" in code or "//" in code:
        return "must not hold a comment"
    if _OPTION.search(code):
        return "looks like a compiler option; give each define and option separately"
    return ""


def literal(value: DefineValue) -> str:
    """The C text of a value. A bare flag is 1, as with `-DNAME`."""
    if value is None or value == "":
        return "1"
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, float):
        if math.isnan(value):
            return "NAN"
        return f"{value!r}f" if math.isfinite(value) else "INFINITY" if value > 0 else "-INFINITY"
    return str(value)


def as_option(name: str, value: DefineValue) -> str:
    return f"-D{name}" if value is None or value == "" else f"-D{name}={literal(value)}"


def macro_name(name: str) -> str:
    """`SQUARE(x)` -> `SQUARE`."""
    return name.partition("(")[0]


def parse_value(text: str) -> DefineValue:
    """Typed text as a value that gives the compiler the same text, or the same number."""
    text = text.strip()
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
        return int(text)
    if re.fullmatch(r"-?(([0-9]+\.[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|[0-9]+e[-+]?[0-9]+)f", text):
        return float(text[:-1])
    return text or None


def parse_defines(items: Iterable[str]) -> dict[str, DefineValue]:
    """`NAME` and `NAME=VALUE` items, as written after `-D`."""
    defines: dict[str, DefineValue] = {}
    for item in items:
        name, _, text = item.partition("=")
        add_define(defines, name.strip(), parse_value(text))
    return checked_defines(defines)


def parse_typed(line: str) -> dict[str, DefineValue]:
    """What someone types or pastes: `A=1`, `T=unsigned int`, `A B=2 C=3`, or `-DA -D B=2`."""
    line = line.strip()
    if line.startswith("-D"):
        options = BuildOptions(extra=line)
        if others := options.without_defines().extra:
            raise InputError(f"{others[0]} is not a define; give it as a build option")
        return parse_defines(options.values_of("-D"))
    words = line.split()
    listed = all(re.fullmatch(r"[A-Za-z_]\w*(=[^=]+)?", word) for word in words)
    several = listed and not (line.count("=") == 1 and "=" in words[0])
    return parse_defines(words if several else [line])


def add_define(defines: dict[str, DefineValue], name: str, value: DefineValue) -> None:
    """Add a define, unless that would silently change one that is there."""
    if literal(defines.setdefault(name, value)) != literal(value):
        raise InputError(
            f"the define {name} is given twice, as {literal(defines[name])} and {literal(value)}"
        )


def describe_defines(defines: Mapping[str, DefineValue]) -> str:
    return " ".join(as_option(name, value)[2:] for name, value in defines.items()) or "none"
