"""Describes the public API as plain data, so that a release can be compared with today's code.

To pin a release, check it out and run `python -m tests.support.api > tests/data/api-COMMIT.json`.
"""

import ast
import functools
import importlib
import inspect
import json
import pkgutil
import re
import textwrap

import oclnb

# Special methods that are part of how a class is used.
OPERATORS = {
    *("__call__", "__enter__", "__exit__", "__iter__", "__len__"),
    *("__getitem__", "__contains__", "__bool__", "__array__"),
}
REQUIRED = "required"


def parameters(function):
    """One [name, kind, default] for each parameter, or None where Python cannot tell."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return None
    return [[p.name, p.kind.name, _default(p)] for p in signature.parameters.values()]


def _default(parameter):
    if parameter.default is parameter.empty:
        return REQUIRED
    if parameter.default is oclnb.exercises.EXERCISES:  # The course may grow.
        return "EXERCISES"
    if callable(parameter.default):
        return getattr(parameter.default, "__name__", "callable")
    return re.sub(r" at 0x\w+", "", repr(parameter.default))


@functools.cache
def _assigned_attributes(cls):
    """The names in `self.name = ...`, which only the source shows."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(cls)))
    return {
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and getattr(node.value, "id", None) == "self"
    }


def members(cls):
    """Each public member that oclnb defines: a method's parameters, or None for an attribute."""
    names = set()
    for base in cls.__mro__:
        if base.__module__.startswith("oclnb"):
            names |= {*vars(base), *inspect.get_annotations(base), *_assigned_attributes(base)}
    found = {}
    for name in sorted(names):
        if name in OPERATORS or not name.startswith("_"):
            value = getattr(cls, name, None)
            found[name] = parameters(value) if callable(value) else None
    return found


def describe(value):
    if inspect.isclass(value):
        return {
            "parameters": parameters(value),
            "bases": [base.__name__ for base in value.__mro__[1:] if _is_public_base(base)],
            "members": members(value),
        }
    return {"parameters": parameters(value)}


def _is_public_base(base):
    return issubclass(base, BaseException) or base.__name__ in {"Panel", "Exercise", "Workload"}


def commands():
    """Each command's flags and positional arguments."""
    from oclnb import cli

    found = {}
    for name in cli.COMMANDS:
        (choices,) = [a.choices for a in cli._parser(name)._actions if a.dest == "command"]
        found[name] = [
            flag for action in choices[name]._actions for flag in action.option_strings or ["ARG"]
        ]
    return found


def snapshot():
    """`exports` maps each name in an `__all__` to its definition, which `definitions` describes."""
    inner = [found.name for found in pkgutil.walk_packages(oclnb.__path__, "oclnb.")]
    exports, definitions = {}, {}
    for module in map(importlib.import_module, ["oclnb", *inner]):
        for name in getattr(module, "__all__", ()):
            value = getattr(module, name)
            home = None
            if inspect.isclass(value) or inspect.isroutine(value):
                home = f"{value.__module__}:{value.__name__}"
                definitions[home] = describe(value)
            exports[f"{module.__name__}:{name}"] = home or _home_of_constant(name, inner)
    return {"exports": exports, "definitions": definitions, "commands": commands()}


def _home_of_constant(name, modules):
    assignment = re.compile(rf"^{name}\b[^=\n]* = ", re.MULTILINE)
    for module in map(importlib.import_module, modules):
        if assignment.search(inspect.getsource(module)):
            return f"{module.__name__}:{name}"
    raise LookupError(name)


if __name__ == "__main__":
    sections = [
        f'"{title}": {{\n'
        + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(section.items()))
        + "\n}"
        for title, section in snapshot().items()
    ]
    print("{\n" + ",\n".join(sections) + "\n}")
