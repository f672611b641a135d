"""Writes the Python functions. Every scalar of the IR, such as a vector's component, has a name.

In the code, `B` is the `Batch`, `L` the `Lanes` and `R` their registers. `v1` is a value, `p1` what
a phi will get, `c1` a constant or a function, and `u1` a value that the IR leaves undefined.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_VARIABLE = re.compile(r"\b[vp]\d+\b")


class _Statement(NamedTuple):
    target: str
    text: str
    uses: list[str]
    needed: bool


class PythonWriter:
    """Gathers statements. It works out constants, and leaves out what nobody uses."""

    def __init__(self) -> None:
        self._namespace: dict[str, Any] = {}
        self._constants: dict[object, str] = {}
        self._functions: list[list[_Statement]] = []
        self._known: dict[str, str] = {}
        self._count = 0

    def begin(self) -> None:
        """Start the next function."""
        self._functions.append([])
        self._known = {}

    def constant(self, value: Any, *, undefined: bool = False) -> str:
        is_number = isinstance(value, np.generic)
        key = (value.dtype, value.tobytes(), undefined) if is_number else id(value)
        if key not in self._constants:
            self._constants[key] = name = f"{'u' if undefined else 'c'}{len(self._constants)}"
            self._namespace[name] = value
        return self._constants[key]

    def known(self, name: str) -> Any:
        """The value of a constant, or None for a variable."""
        return self._namespace.get(name)

    def pure(self, text: str) -> str:
        """The name of an expression that depends only on the names in it."""
        if not _VARIABLE.search(text):
            with np.errstate(all="ignore"):
                value = eval(text, self._namespace)
            return self.constant(value[()] if _is_boxed_number(value) else value)
        if text not in self._known:
            self._known[text] = self.value(text)
        return self._known[text]

    def call(self, function: Callable[..., Any], *args: Any) -> str:
        """Likewise for a call. An argument is a name, a list of them, or else a constant."""
        return self.pure(self.call_text(function, *args))

    def call_text(self, function: Callable[..., Any], *args: Any) -> str:
        return f"{self.constant(function)}({', '.join(map(self._argument, args))})"

    def value(self, text: str, *, needed: bool = False) -> str:
        """The name of an expression that depends on the lanes. `needed` keeps it even if unused."""
        name = self._new("v")
        self._add(name, text, needed)
        return name

    def do(self, text: str) -> None:
        self._add("", text, True)

    def new_phi(self) -> str:
        return self._new("p")

    def give(self, phi: str, name: str) -> None:
        self._add(phi, name, False)

    def finish(self) -> tuple[list[Callable[..., Any]], int, int]:
        """The functions, the registers that they need, and the most values that one holds."""
        functions = self._without_unused()
        registers: dict[str, int] = {}
        for statements in functions:
            own = {each.target for each in statements if each.target.startswith("v")}
            for name in (name for each in statements for name in each.uses if name not in own):
                registers.setdefault(name, len(registers))
        compiled, most = [], 0
        for statements in functions:
            lines, held = _lines(statements, registers)
            exec("\n ".join(["def run(B, L, R):", *lines, "pass"]), self._namespace)
            compiled.append(self._namespace.pop("run"))
            most = max(most, held)
        return compiled, len(registers), most

    def _new(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def _argument(self, arg: Any) -> str:
        if isinstance(arg, list):
            return f"[{', '.join(map(self._argument, arg))}]"
        if isinstance(arg, str):
            return arg
        return repr(arg) if type(arg) in (int, bool) else self.constant(arg)

    def _add(self, target: str, text: str, needed: bool) -> None:
        uses = list(dict.fromkeys(_VARIABLE.findall(text)))
        self._functions[-1].append(_Statement(target, text, uses, needed))

    def _without_unused(self) -> list[list[_Statement]]:
        sources: dict[str, list[str]] = defaultdict(list)
        pending: list[str] = []
        for statement in (each for statements in self._functions for each in statements):
            sources[statement.target] += statement.uses
            pending += statement.uses if statement.needed else []
        used = set()
        while pending:
            if (name := pending.pop()) not in used:
                used.add(name)
                pending += sources[name]
        return [[s for s in each if s.needed or s.target in used] for each in self._functions]


def _is_boxed_number(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not value.ndim and value.dtype != object


def _lines(statements: list[_Statement], registers: dict[str, int]) -> tuple[list[str], int]:
    """A value is dropped after its last use, so that its memory serves the next while in cache."""
    last_use = {name: n for n, each in enumerate(statements) for name in (each.target, *each.uses)}
    lines, held, most = [], set(), 0
    for n, (target, text, uses, _) in enumerate(statements):
        lines += [f"{name} = R[{registers[name]}].read(L)" for name in uses if name not in held]
        held.update(uses)
        if target.startswith("p"):
            lines.append(f"R[{registers[target]}].write(L, {text})")
        elif target:
            lines.append(f"{target} = {text}")
            lines += [f"R[{registers[target]}].write(L, {target})"] if target in registers else []
            held.add(target)
        else:
            lines.append(text)
        most = max(most, len(held))
        if done := [name for name in (target, *uses) if name in held and last_use[name] == n]:
            lines.append(f"del {', '.join(done)}")
            held.difference_update(done)
    return lines, most
