"""Restrictions written as text, such as "TILE * UNROLL <= 64"."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection
from typing import Any

from oclnb.errors import InputError

Restriction = Callable[[dict[str, Any]], object]

_MAX_LENGTH = 1000
# Text may come from a panel that is served to others, so it can compute but not call or import.
_SYNTAX = (
    *(ast.Expression, ast.Name, ast.Load, ast.Constant, ast.Tuple, ast.List, ast.Subscript),
    *(ast.Compare, ast.cmpop, ast.BoolOp, ast.boolop, ast.UnaryOp, ast.unaryop, ast.IfExp),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod),
)


def read_restriction(text: str, names: Collection[str]) -> Restriction:
    """A Python expression of arithmetic and comparisons over the parameters `names`."""
    if len(text) > _MAX_LENGTH:
        raise InputError(f"a restriction is limited to {_MAX_LENGTH} characters; use a function")
    try:
        tree = ast.parse(text.strip(), mode="eval")
        code = compile(tree, "<restriction>", "eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(
            f"the restriction {text!r} is not a Python expression such as 'A * B <= 64 and A > 1'"
        ) from None
    for node in ast.walk(tree):
        if not isinstance(node, _SYNTAX):
            raise InputError(
                f"the restriction {text!r} may use only + - * / // %, comparisons, indexing, and, "
                "or and not; for more, give a function"
            )
        if isinstance(node, ast.Name) and node.id not in names:
            raise InputError(f"the restriction's {node.id} is not one of {', '.join(names)}")
    return lambda variant: eval(code, {"__builtins__": {}}, variant)
