"""Arithmetic on a variant, written as text: a sweep's restriction, or a size."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from oclnb.errors import InputError

Restriction = Callable[[dict[str, Any]], object]

_MAX_LENGTH = 1000
_FUNCTIONS = {"max": np.maximum, "min": np.minimum}
# Text may come from a file, or from a panel that is served to others, so it can only compute.
_SYNTAX = (
    *(ast.Expression, ast.Name, ast.Load, ast.Constant, ast.Tuple, ast.List, ast.Subscript),
    *(ast.Compare, ast.cmpop, ast.BoolOp, ast.boolop, ast.UnaryOp, ast.unaryop, ast.IfExp),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod),
)


class Expression:
    """A Python expression of arithmetic, comparisons, and `min` and `max` of two values.

    Args:
        text: such as "TILE * UNROLL <= 64".
        role: what errors call it.
    """

    def __init__(self, text: str, role: str) -> None:
        if len(text) > _MAX_LENGTH:
            raise InputError(f"a {role} is limited to {_MAX_LENGTH} characters; use a function")
        try:
            tree = ast.parse(text.strip(), mode="eval")
            self._code = compile(tree, f"<{role}>", "eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(
                f"the {role} {text!r} is not a Python expression such as 'A * B <= 64' or '4 * A'"
            ) from None
        if not all(map(_is_allowed, ast.walk(tree))):
            raise InputError(
                f"the {role} {text!r} may use only + - * / // %, comparisons, indexing, and, "
                "or, not, and min and max of two; for more, give a function"
            )
        self.names = [name for name in self._code.co_names if name not in _FUNCTIONS]

    def __call__(self, values: Mapping[str, Any]) -> Any:
        return eval(self._code, {"__builtins__": {}, **_FUNCTIONS}, dict(values))


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", "") in _FUNCTIONS and len(node.args) == 2
    if isinstance(node, ast.BinOp):  # A long list or text must not be made by multiplying.
        parts = (part for side in (node.left, node.right) for part in ast.walk(side))
        return not any(map(_is_sequence, parts))
    return isinstance(node, _SYNTAX)


def _is_sequence(node: ast.AST) -> bool:
    is_text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    return is_text or isinstance(node, ast.Tuple | ast.List)


def read_restriction(text: str, names: Collection[str]) -> Restriction:
    """A condition on the parameters `names`."""
    expression = Expression(text, "restriction")
    if unknown := [name for name in expression.names if name not in names]:
        raise InputError(f"the restriction's {unknown[0]} is not one of {', '.join(names)}")
    return expression


def size_from(text: str, number_of: Callable[[str], Any]) -> int | list[int]:
    """The size that `text` gives, along one axis or several.

    Args:
        text: such as "(64 // TILE, 32 * local_size[1])".
        number_of: gives the value of a name, or raises `KeyError`.
    """
    expression = Expression(text, "size")
    try:
        values = {name: np.asarray(number_of(name)) * 1 for name in expression.names}
        with np.errstate(all="raise"):
            size = np.squeeze(np.hstack([expression(values)]))
        if size.ndim > 1 or not ((size > 0) & (size < 2**63) & (size % 1 == 0)).all():
            raise ValueError(f"{size} is not a positive whole number")
    except KeyError as error:
        raise InputError(f"the size {text!r} uses {error.args[0]}, which has no value") from None
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"the size {text!r} cannot be worked out: {error}") from None
    sizes: int | list[int] = size.astype(np.int64).tolist()
    return sizes
