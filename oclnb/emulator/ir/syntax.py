"""As much of LLVM's textual IR as it takes to find a kernel's blocks, values and source lines."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field

from oclnb.emulator.place import Place

NAME = r'(?:[-\w.$]+|"[^"]*")'
_RESULT = re.compile(rf"(%{NAME}) = ")
_LABEL = re.compile(rf"({NAME}):")
_ATTACHMENT = re.compile(r",? ![\w.]+ !\d+")
_CALLEE = re.compile(rf"@({NAME})\(")
_MANGLED = re.compile(r"_Z(\d+)(.*)")
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]+)')
_FLAGS = re.compile(r"^(?:(?:inbounds|nusw|nuw|nsw|disjoint|nneg|volatile|atomic) )*")
_DECLARATION = re.compile(rf"dbg[._]declare\((?:metadata )?ptr[^%]*(%{NAME}), (?:metadata )?(!\d+)")
_SIGNIFICANT = re.compile(r'"[^"]*"|[][(){}<>,]')


def split_list(text: str) -> list[str]:
    """The parts between commas, up to a closing bracket that nothing in `text` has opened."""
    parts, depth, start, end = [], 0, 0, len(text)
    for mark in _SIGNIFICANT.finditer(text):
        depth += (mark[0] in "([{<") - (mark[0] in ")]}>")
        if depth < 0:
            end = mark.start()
            break
        if mark[0] == "," and depth == 0:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    return [part for part in (*parts, text[start:end].strip()) if part]


def value_of(operand: str) -> str:
    """'ptr addrspace(1) noundef %a' -> '%a'. A constant expression is returned whole."""
    found = re.search(
        rf"(?<![\w.%@])(getelementptr|addrspacecast|inttoptr) .*|[%@]{NAME}$", operand
    )
    return found[0] if found else operand.split()[-1]


def without_flags(operand: str) -> str:
    return _FLAGS.sub("", operand)


def vector_shape(operand: str) -> tuple[int, str]:
    """'<4 x float> %v' -> (4, 'float'). A scalar has one component."""
    vector = re.search(r"<(\d+) x (\w+)", operand)
    return (int(vector[1]), vector[2]) if vector else (1, without_flags(operand).split()[0])


def space_of(operand: str) -> int:
    """The address space of a pointer operand. Private memory is 0."""
    space = re.match(r"[\w ]*?addrspace\((\d)\)", operand)
    return int(space[1]) if space else 0


def parameters_of(header: str) -> list[str]:
    """Those of a function's first line, each with its type and attributes."""
    return split_list(header[header.index("(", header.index("@")) + 1 :])


def variable_name(value: str) -> str:
    """'%a' -> 'a', and '@kernel.tile' -> 'tile'. Inlining and optimising add endings."""
    name = re.sub(r"(\.(i?\d*|addr|sroa))+$", "", value[1:].strip('"'))
    return name.rpartition(".")[2]


def unescape(text: str) -> bytes:
    """What stands in quotes. A backslash is doubled, and an unusual byte is in hexadecimal."""
    return re.sub(
        rb"\\([0-9A-F]{2}|\\)",
        lambda found: b"\\" if found[1] == b"\\" else bytes([int(found[1], 16)]),
        text[1:-1].encode(),
    )


def source_name(symbol: str) -> str:
    """'_Z7barrierj' -> 'barrier'."""
    mangled = _MANGLED.fullmatch(symbol)
    return mangled[2][: int(mangled[1])] if mangled else symbol


@dataclass(eq=False)
class Instruction:
    """One line of IR without its metadata.

    A call has the function's `symbol`, and as `callee` its name in the source. `location` is the
    number of its `DILocation`.
    """

    text: str
    result: str
    opcode: str
    operands: list[str]
    symbol: str
    callee: str
    location: str | None

    @classmethod
    def parse(cls, line: str) -> Instruction:
        location = re.search(r"!dbg (!\d+)", line)
        text = _ATTACHMENT.sub("", line)
        result = _RESULT.match(text)
        body = re.sub(r"^(?:no|must)?tail ", "", text[result.end() if result else 0 :])
        opcode, _, rest = body.partition(" ")
        callee = _CALLEE.search(rest) if opcode == "call" else None
        return cls(
            text,
            result[1] if result else "",
            opcode,
            split_list(rest[callee.end() :] if callee else rest),
            callee[1] if callee else "",
            source_name(callee[1]) if callee else "",
            location[1] if location else None,
        )

    @property
    def targets(self) -> list[str]:
        """The labels that it may jump to."""
        return re.findall(rf"label %({NAME})", self.text)


@dataclass
class Function:
    """A function within its module's text: `before`, `header`, the blocks, and `after`.

    `declarations` has the `DILocalVariable` that each variable's memory stands for, if compiled
    with `-g`. `declared` lists each memory, variable and `DILocation`, since variables of inlined
    helpers may share their memory.
    """

    before: str
    header: str
    blocks: dict[str, list[Instruction]]
    after: str
    definitions: dict[str, Instruction] = field(default_factory=dict)
    users: dict[str, list[Instruction]] = field(default_factory=lambda: defaultdict(list))
    declarations: dict[str, str] = field(default_factory=dict)
    declared: list[tuple[str, str, str]] = field(default_factory=list)

    @classmethod
    def parse(cls, module: str, symbol: str) -> Function:
        name = re.escape(symbol)
        found = re.search(rf'^(define [^@]*@"?{name}"?\(.*)\n((?:.*\n)*?)}}$', module, re.MULTILINE)
        assert found, symbol
        function = cls(module[: found.start()], found[1], {}, module[found.end() :])
        # The cases of a switch stand on lines of their own.
        for line in re.sub(r"\n    (?!#)|\n  (?=\])", " ", found[2]).splitlines():
            if label := _LABEL.match(line):
                block = function.blocks[label[1]] = []
            elif declared := _DECLARATION.search(line):
                function.declarations[declared[1]] = declared[2]
                function.declared.append((declared[1], declared[2], re.findall(r"!\d+", line)[-1]))
            elif line.strip() and "#dbg_" not in line and "@llvm.dbg." not in line:
                block.append(instruction := Instruction.parse(line.strip()))
                function.definitions[instruction.result] = instruction
                for used in set(re.findall(f"%{NAME}", instruction.text)) - {instruction.result}:
                    function.users[used].append(instruction)
        return function

    @property
    def parameters(self) -> list[str]:
        """Each with its type and attributes."""
        return parameters_of(self.header)


class Locations:
    """Finds the source lines of a function's instructions."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._nodes = dict(re.findall(r"^(!\d+) = (?:distinct )?!DI(.*)", function.after, re.M))
        self._known: dict[str, tuple[Place, ...]] = {}
        own = re.search(r"!dbg (!\d+)", function.header)
        assert own, "the module has line tables"
        self.start = self._chain(own[1])[0]
        """The line of the kernel's name."""

    def of(self, instruction: Instruction) -> tuple[Place, ...]:
        """Its line, and then each line from which the helper that it stands in was called.

        The optimiser takes the line from what it moves or merges. That then goes to the nearest
        instruction that makes its operands or uses its result.
        """
        function, near = self._function, [instruction]
        for each in near:
            chain = self._chain(each.location) if each.location else ()
            if chain and chain[0].line:
                return chain
            if len(near) < 64:
                names = re.findall(f"%{NAME}", " ".join(reversed(each.operands)))
                related = [*map(function.definitions.get, names), *function.users[each.result]]
                near += [other for other in related if other and other not in near]
        return (self.start,)

    def fields(self, node: str) -> dict[str, str]:
        """Those of a node of the debugging information, such as "!12"."""
        return dict(_FIELD.findall(self._nodes[node]))

    def _chain(self, node: str) -> tuple[Place, ...]:
        if node not in self._known:
            fields = scope = self.fields(node)
            while "file" not in scope:
                scope = self.fields(scope["scope"])
            file = unescape(self.fields(scope["file"])["filename"]).decode(errors="replace")
            place = Place(file, int(fields.get("line", 0)))
            callers = self._chain(fields["inlinedAt"]) if "inlinedAt" in fields else ()
            self._known[node] = (place, *(caller for caller in callers if caller.line))
        return self._known[node]


def only_returns(block: list[Instruction]) -> bool:
    return all(each.opcode in ("phi", "ret", "unreachable") for each in block)
