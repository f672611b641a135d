"""OpenCL's `printf`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from oclnb.emulator.errors import KernelFaultError
from oclnb.emulator.lanes import Lanes, Value
from oclnb.emulator.memory import REGION_BITS, AccessPoint

if TYPE_CHECKING:
    from oclnb.emulator.batch import Batch

MAX_PRINTED = 1 << 20
"""The characters that one launch may print, as on a device."""

_CONVERSION = re.compile(
    r"%(?P<flags>[-+ #0]*)(?P<width>\d{0,4})(?:\.(?P<precision>\d{0,4}))?(?:v\d+)?"
    r"(?P<length>hh|hl|h|ll|l|)(?P<kind>[diouxXfFeEgGaAcsp%])"
)
_BITS = {"hh": 8, "h": 16}


class Printout:
    """What a launch has printed."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self.room = MAX_PRINTED

    def add(self, text: str) -> None:
        self._parts.append(text[: self.room])
        self.room -= len(self._parts[-1])

    @property
    def text(self) -> str:
        cut = "" if self.room else f"\n[Only the first {MAX_PRINTED:,} characters are kept.]\n"
        return "".join(self._parts) + cut


def printf(batch: Batch, point: AccessPoint, lanes: Lanes, *args: Sequence[Value]) -> None:
    """Each argument is a list of components. The lanes print in turn."""

    def fault(deed: str) -> KernelFaultError:
        return KernelFaultError(batch.blame(point.places[0], lanes, f"calls printf with {deed}"))

    def string(pointer: Value) -> str:
        region = batch.regions.get(int(pointer) >> REGION_BITS) if pointer.dtype == "i8" else None
        if region is None or region.space != "constant":
            raise fault("something that is no string literal for a %s")
        text = region.data[int(pointer) - region.start :].tobytes().partition(b"\0")[0]
        return text.decode(errors="replace")

    def converted(found: re.Match[str], values: Iterator[list[Value]]) -> str:
        if found["kind"] == "%":
            return "%"
        if (components := next(values, None)) is None:
            raise fault(f"no argument for {found[0]}")
        if found["kind"] == "s":
            return f"%{found['flags']}{found['width']}{_precision(found)}s" % string(components[0])
        if (components[0].dtype.kind == "f") != (found["kind"] in "fFeEgGaA"):
            raise fault(f"an argument of the wrong type for {found[0]}")
        return ",".join(_number(found, each) for each in components)

    for lane in range(lanes.count):
        if not batch.printout.room:
            return
        own = iter([[x[lane] if x.ndim else x for x in each] for each in args])
        pattern = string(next(own)[0])
        batch.printout.add(_CONVERSION.sub(lambda found, own=own: converted(found, own), pattern))  # type: ignore[misc]


def _precision(found: re.Match[str]) -> str:
    return "" if found["precision"] is None else f".{found['precision']}"


def _number(found: re.Match[str], value: Value) -> str:
    kind, flags, number = found["kind"], found["flags"], value.item()
    if kind in "aA":
        text = _hexadecimal(number, found["precision"])
        text = f"+{text}" if "+" in flags and text[0] != "-" else text
        return f"%{flags}{found['width']}s" % (text.upper() if kind == "A" else text)
    if isinstance(number, float):
        flags = flags if math.isfinite(number) else flags.replace("0", "")
    else:
        bits = 8 if kind == "c" else _BITS.get(found["length"], 8 * value.dtype.itemsize)
        number %= 1 << bits
        if kind in "di" and number >> bits - 1:
            number -= 1 << bits
        if kind == "o" and "#" in flags:  # Python's prefix is not C's.
            return f"%{flags}{found['width']}s" % (f"0{number:o}" if number else "0")
        flags = flags if number else flags.replace("#", "")
        flags = flags.replace("0", "") if _precision(found) else flags
    if kind == "p":
        flags, kind = f"{flags}#", "x"
    return f"%{flags}{found['width']}{_precision(found)}{kind}" % number


def _hexadecimal(number: float, precision: str | None) -> str:
    if not math.isfinite(number):
        return str(number)
    digits, exponent = abs(number).hex()[2:].split("p")
    whole, fraction = digits.split(".")
    count = len(fraction.rstrip("0")) if precision is None else int(precision or 0)
    scaled = round(float.fromhex(f"{whole}.{fraction}") * 16 ** min(count, 13))
    text = f"{scaled:0{min(count, 13) + 1}x}".ljust(count + 1, "0")
    sign = "-" if math.copysign(1, number) < 0 else ""
    return f"{sign}0x{text[0]}{'.' if count else ''}{text[1:]}p{exponent}"
