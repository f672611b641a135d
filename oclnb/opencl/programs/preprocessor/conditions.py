"""The value of an `#if` expression: true, false, or known only to the compiler."""

from __future__ import annotations

import operator
import re
from collections import deque
from collections.abc import Callable

from oclnb.opencl.programs.preprocessor.macros import ExpansionError, MacroTable

_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0[bB][01]+|0[0-7]*|[1-9][0-9]*)([uUlL]*)")


def _divide(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_LEVELS: list[dict[str, Callable[[int, int], int]]] = [
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda a, b: a << min(b, 64), ">>": operator.rshift},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _divide, "%": lambda a, b: a - b * _divide(a, b)},
]
_BINARY = {sign: (level, f) for level, signs in enumerate(_LEVELS) for sign, f in signs.items()}
_UNARY: dict[str, Callable[[int], int]] = {
    "!": operator.not_,
    "~": operator.invert,
    "-": operator.neg,
    "+": operator.pos,
}


def evaluate(expression: str, macros: MacroTable) -> bool | None:
    """None if the answer depends on the compiler, or the expression is malformed."""
    try:
        value = _ConditionParser(macros.expand(expression), macros).whole()
    except (ExpansionError, IndexError, RecursionError):
        return None
    return None if value is None else bool(value)


class _ConditionParser:
    """Precedence climbing, where None stands for a number that we do not know."""

    def __init__(self, tokens: list[str], macros: MacroTable) -> None:
        self._tokens = deque(tokens)
        self._macros = macros
        self._unsigned = self._negative = False

    def whole(self) -> int | None:
        value = self._conditional()
        # Where unsigned and negative numbers meet, C's conversions are left to the compiler.
        return None if self._tokens or (self._unsigned and self._negative) else value

    def _accept(self, token: str) -> bool:
        return bool(self._tokens and self._tokens[0] == token and self._tokens.popleft())

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise ExpansionError

    def _conditional(self) -> int | None:
        test = self._binary(0)
        if not self._accept("?"):
            return test
        yes = self._conditional()
        self._expect(":")
        no = self._conditional()
        return None if test is None else yes if test else no

    def _binary(self, lowest: int) -> int | None:
        left = self._operand()
        while self._tokens and _BINARY.get(self._tokens[0], (-1,))[0] >= lowest:
            sign = self._tokens.popleft()
            level, function = _BINARY[sign]
            right = self._binary(level + 1)
            if sign == "||" and (left or right):
                left = 1
            elif sign == "&&" and 0 in (left, right):
                left = 0
            else:
                left = self._apply(function, left, right)
        return left

    def _apply(self, function: Callable[..., int], *operands: int | None) -> int | None:
        if None in operands:
            return None
        try:
            value = int(function(*operands))
        except (ZeroDivisionError, ValueError):
            return None
        self._negative |= value < 0
        return value if abs(value) < 2**63 else None

    def _operand(self) -> int | None:
        token = self._tokens.popleft()
        if token in _UNARY:
            return self._apply(_UNARY[token], self._operand())
        if token == "(":
            value = self._conditional()
            self._expect(")")
            return value
        if token == "defined":
            bracketed = self._accept("(")
            defined = self._macros.is_defined(self._tokens.popleft())
            if bracketed:
                self._expect(")")
            return None if defined is None else int(defined)
        if match := _INTEGER.fullmatch(token[:80]):
            self._unsigned |= "u" in match[2].lower()
            return self._apply(int, int(re.sub(r"^0(?=\d)", "0o", match[1]), 0))
        if token.isidentifier():
            # Compilers differ on `true` in a condition.
            return 0 if self._macros.is_certain(token) and token != "true" else None
        if re.fullmatch(r"'[^\\]'", token):
            return ord(token[1])
        raise ExpansionError
