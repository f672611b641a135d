"""Where a source declares a name, as far as its text tells. It need not build."""

from __future__ import annotations

import re

from oclnb.opencl.programs.preprocessor.directives import parse_file
from oclnb.opencl.programs.preprocessor.discovery import Discovery
from oclnb.opencl.programs.signatures import BUILTIN_TYPE

_TYPE = rf"\b(?:{BUILTIN_TYPE.pattern}|bool|size_t|unsigned)\b"
_OTHER_TYPE = r"\b(?!(?:return|else|case|do|const|volatile|_*global|_*local|_*constant)\b)\w+"
_ANY_KERNEL = r"\b_*kernel\b[^;{}]*\bvoid\b[^;{}]*\{"


def kernel_definition(found: Discovery, name: str | None) -> tuple[str, int] | None:
    """The file and line at which a kernel begins.

    A macro may make its name. Then, as without a name, this is the longest file's first kernel.
    """
    code = _active_code(found)
    longest_first = sorted(code, key=lambda file: -len(code[file].split()))
    named = [rf"\bvoid\s+{re.escape(name)}\s*\([^;{{}}]*\{{"] if name else []
    for pattern in (*named, _ANY_KERNEL):
        for file in longest_first:
            if match := re.search(pattern, code[file]):
                return file, code[file].count("\n", 0, match.start()) + 1
    return None


def declares_variable(found: Discovery, name: str) -> bool:
    """Whether `name` is a variable or a parameter in any scope. A macro would break that one."""
    after_a_type = rf"{_OTHER_TYPE}\s+"
    as_a_pointer = rf"{_TYPE}[\s*]+(?:(?:const|restrict)\s+)*"
    in_a_list = rf"{_TYPE}[^;(){{}}]*,[\s*]*"
    pattern = rf"(?:{after_a_type}|{as_a_pointer}|{in_a_list}){re.escape(name)}\s*[=;,)\[]"
    return any(re.search(pattern, code) for code in _active_code(found).values() if name in code)


def _active_code(found: Discovery) -> dict[str, str]:
    """Each file with its comments, directives and inactive lines blanked."""
    return {
        file: "\n".join(
            "" if number in found.inactive[file] else line
            for number, line in enumerate(parse_file(text).code, 1)
        )
        for file, text in found.files.items()
    }
