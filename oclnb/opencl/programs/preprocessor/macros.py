"""Macro expansion, for `#if` and `#include` lines. The driver's compiler expands the code."""

from __future__ import annotations

import functools
import re
from collections import deque
from dataclasses import dataclass

_TOKEN = re.compile(
    r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\.?\d(?:[eEpP][-+]|[\w.])*|\w+"""
    r"|##|<<|>>|<=|>=|==|!=|&&|\|\||\S"
)
_DEFINITION = re.compile(r"([A-Za-z_]\w*)(?:\(([^)]*)\))?(.*)", re.DOTALL)
# Names that a compiler may define without being asked.
_COMPILERS_OWN = re.compile(
    r"(__|cl(es)?_[A-Za-z]+_|CL_VERSION_|CLK_|FP_FAST_|FP_ILOGB|POCL_|LLVM_|CLANG_)\w*"
    r"|(FLT|DBL|HALF)_(DIG|MANT_DIG|RADIX|EPSILON|(MAX|MIN)(_10)?(_EXP)?)"
    r"|M_(E|PI|LN|LOG|SQRT|[12]_)[0-9_EFHPISQRT]*|[US]?(CHAR|SHRT|INT|LONG)_(MAX|MIN|BIT)"
    r"|NULL|NAN|INFINITY|MAXFLOAT|HUGE_VALF?|_WIN32|_WIN64|_LP64"
)
MAX_EXPANSIONS = 10_000


class ExpansionError(Exception):
    """The tokens make no sense to us, so the compiler must judge them."""


@dataclass(frozen=True)
class Macro:
    name: str
    parameters: tuple[str, ...] | None
    body: str


# What a name may stand for: None is "undefined". More than one member means that it depends on a
# condition that only the compiler can decide.
Meanings = frozenset[Macro | None]
UNDEFINED: Meanings = frozenset([None])
_Token = tuple[str, frozenset[str]]  # With the macros that may not be expanded in it again.


def is_compilers_own(name: str) -> bool:
    return _COMPILERS_OWN.fullmatch(name) is not None


def tokenise(text: str) -> list[str]:
    return _TOKEN.findall(text)


@functools.lru_cache(maxsize=4096)
def parse_macro(text: str) -> Macro | None:
    """What follows `#define`."""
    if not (match := _DEFINITION.match(text)):
        return None
    name, listed, body = match.groups()
    parameters = None if listed is None else tuple(re.findall(r"\w+|\.\.\.", listed))
    return Macro(name, parameters, body.strip())


class MacroTable(dict[str, Meanings]):
    def meanings(self, name: str) -> Meanings:
        if name in self:
            return self[name]
        if is_compilers_own(name):
            return frozenset([None, Macro(name, None, name)])
        return UNDEFINED

    def is_defined(self, name: str) -> bool | None:
        """None where only the compiler knows."""
        answers = {macro is not None for macro in self.meanings(name)}
        return answers.pop() if len(answers) == 1 else None

    def is_certain(self, name: str) -> bool:
        return len(self.meanings(name)) == 1

    def define(self, macro: Macro) -> None:
        self[macro.name] = frozenset([macro])

    @classmethod
    def merged(cls, tables: list[MacroTable]) -> MacroTable:
        """What is known after any one of several branches was taken."""
        names = set().union(*tables)
        return cls({n: frozenset().union(*(table.meanings(n) for table in tables)) for n in names})

    def expand(self, text: str) -> list[str]:
        """The tokens of `text` with every certain macro replaced, but not after `defined`."""
        tokens = [(token, frozenset[str]()) for token in tokenise(text)]
        try:
            return [token for token, _ in _Expansion(self).run(tokens)]
        except (IndexError, RecursionError):
            raise ExpansionError from None


class _Expansion:
    def __init__(self, table: MacroTable) -> None:
        self._table = table
        self._budget = MAX_EXPANSIONS

    def run(self, tokens: list[_Token]) -> list[_Token]:
        pending, done = deque(tokens), []
        while pending:
            name, hidden = token = pending.popleft()
            macro, *others = self._table.get(name, UNDEFINED)
            if name == "defined":
                done += [token, *(pending.popleft() for _ in range(1 + (pending[0][0] == "(")))]
            elif macro is None or others or name in hidden or not _is_called(macro, pending):
                done.append(token)
            else:
                body = self._substitute(macro, _take_arguments(macro, pending))
                pending.extendleft((t, h | hidden | {name}) for t, h in reversed(body))
        return done

    def _substitute(self, macro: Macro, arguments: dict[str, list[_Token]]) -> list[_Token]:
        body = ["", *tokenise(macro.body), ""]
        result: list[_Token] = []
        for before, token, after in zip(body, body[1:], body[2:], strict=False):
            if token == "##" or (token == "#" and after in arguments):
                continue
            new = arguments.get(token, [(token, frozenset())])
            if token in arguments and before == "#":
                new = [(f'"{"".join(text for text, _ in new)}"', frozenset())]
            elif token in arguments and "##" not in (before, after):
                new = self.run(new)
            if before == "##" and new:
                new = [(result.pop()[0] + new[0][0], frozenset()), *new[1:]]
            result += new
        self._budget -= len(result) + 1
        if self._budget < 0:
            raise ExpansionError
        return result


def _is_called(macro: Macro, pending: deque[_Token]) -> bool:
    return macro.parameters is None or (bool(pending) and pending[0][0] == "(")


def _take_arguments(macro: Macro, pending: deque[_Token]) -> dict[str, list[_Token]]:
    if macro.parameters is None:
        return {}
    names = ["__VA_ARGS__" if name == "..." else name for name in macro.parameters]
    arguments: list[list[_Token]] = [[]]
    pending.popleft()
    depth = 0
    while (token := pending.popleft())[0] != ")" or depth:
        depth += (token[0] == "(") - (token[0] == ")")
        if token[0] == "," and not depth and len(arguments) < len(names):
            arguments.append([])
        else:
            arguments[-1].append(token)
    return {name: arguments[i] if i < len(arguments) else [] for i, name in enumerate(names)}
