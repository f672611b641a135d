"""One kernel's machine code, tied to its source lines."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from oclnb import display
from oclnb.emulator.place import Place
from oclnb.opencl.programs.preprocessor.defines import DefineValue

# An instruction may start with a predicate: "@%p1" in PTX, or "(W&f0.0)" in Intel's code.
_OPERATION = re.compile(r"\s*(?:@!?%\w+\s+|\(\S*\)\s*)?([A-Za-z][\w.:]*)")
_MOST_ROWS_IN_HTML = 1500


class AssemblyLine(NamedTuple):
    """An instruction or a label.

    Attributes:
        text: the line as the compiler wrote it, without its comment.
        place: the source line that it comes from, if the compiler says.
    """

    text: str
    place: Place | None = None

    @property
    def operation(self) -> str | None:
        """The instruction's name, such as "v_fma_f32". A label has none."""
        match = None if self.text.endswith(":") else _OPERATION.match(self.text)
        return match[1] if match else None


@dataclass(frozen=True, repr=False, kw_only=True)
class Listing:
    """What `assembly` returns. A figure is None where the compiler does not tell it.

    Attributes:
        kernel: the kernel's name.
        target: the vendor and the chip, such as "amd:gfx90a".
        compiler: what made the code, with its version.
        lines: the instructions and labels, in order.
        registers: for each work-item on AMD and NVIDIA, and for each hardware thread on Intel.
        spills: bytes that did not fit in registers.
        private_memory: bytes of memory for each work-item, for spills and indexed arrays.
        local_memory: bytes for each work-group. Only a workload tells those of `Local` arguments.
        occupancy: the wavefronts that one of AMD's SIMD units can hold at once.
        lanes: the work-items that run as one: a wavefront, a warp, or Intel's SIMD width.
        notes: what to know in order to read the code rightly.
        defines: the defines of the build.
        sources: the text of each file of the build.
    """

    kernel: str
    target: str
    compiler: str
    lines: tuple[AssemblyLine, ...]
    registers: int | None = None
    spills: int | None = None
    private_memory: int | None = None
    local_memory: int | None = None
    occupancy: int | None = None
    lanes: int | None = None
    notes: tuple[str, ...] = ()
    defines: Mapping[str, DefineValue] = field(default_factory=dict)
    sources: Mapping[str, str] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """The code. Row n of it is `lines[n]`."""
        return "\n".join(line.text for line in self.lines)

    @property
    def operations(self) -> Counter[str]:
        """How often each instruction is written, which is not how often it runs."""
        return Counter(line.operation for line in self.lines if line.operation)

    @property
    def by_line(self) -> Counter[Place]:
        """The number of instructions that come from each source line."""
        return Counter(line.place for line in self.lines if line.place and line.operation)

    @property
    def figures(self) -> dict[str, int]:
        """The number of instructions and each figure that the compiler tells, by its label."""
        figures = {
            "Instructions": self.operations.total(),
            "Registers": self.registers,
            "Spills (bytes)": self.spills,
            "Private memory (bytes)": self.private_memory,
            "Local memory (bytes)": self.local_memory,
            "Occupancy (waves per SIMD)": self.occupancy,
            "Lanes": self.lanes,
        }
        return {label: value for label, value in figures.items() if value is not None}

    def source_of(self, place: Place) -> str:
        """The text of a source line, without its indentation.

        Args:
            place: the file and line.
        """
        lines = self.sources.get(place.file, "").split("\n")
        return "".join(lines[place.line - 1 : place.line]).strip()

    def annotated(self) -> str:
        """The code, with each source line as a comment above the instructions made from it."""
        rows, previous = [], None
        for line in self.lines:
            if line.operation and line.place != previous:
                previous = place = line.place
                rows.append(f"// {place}: {self.source_of(place)}" if place else "// No one line")
            rows.append(line.text)
        return "\n".join(rows)

    def summary(self) -> display.Html:
        """A table of the figures under the compiler's name, and the notes."""
        figures = self.figures
        table = display.html_table(
            list(figures),
            [[f"{value:,}" for value in figures.values()]],
            caption=f"{self.kernel} for {self.target}, by {self.compiler}",
            numeric=range(len(figures)),
        )
        return display.join(table, display.note(" ".join(self.notes)) if self.notes else "")

    def __str__(self) -> str:
        figures = ", ".join(f"{label}: {value:,}" for label, value in self.figures.items())
        head = [f"{self.kernel} for {self.target}, by {self.compiler}", figures, *self.notes]
        return "\n".join([*(f"// {row}" for row in head), "", self.annotated()])

    def __repr__(self) -> str:
        # The chip and the figures change from machine to machine, and notebooks compare this.
        return f"<Listing of {self.kernel} for {self.target.partition(':')[0]}>"

    def _repr_html_(self) -> str:
        rows = self.annotated().split("\n")
        if (more := len(rows) - _MOST_ROWS_IN_HTML) > 0:
            rows[_MOST_ROWS_IN_HTML:] = [f"// … and {more:,} more; print(listing) shows them all."]
        return display.join(self.summary(), display.code_block("\n".join(rows)))
