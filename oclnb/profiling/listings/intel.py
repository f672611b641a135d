"""Machine code for Intel's GPUs, from the compiler in Intel's driver, which needs no such GPU."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from oclnb.emulator.place import Place
from oclnb.errors import UnsupportedError
from oclnb.opencl import BuildRequest
from oclnb.opencl.hardware import dryrun
from oclnb.profiling.listings.dumping import build_and_dump
from oclnb.profiling.listings.listing import AssemblyLine, Listing
from oclnb.profiling.listings.reading import source_file


def intel_listing(
    request: BuildRequest, files: list[str], kernel: str | None, chip: str
) -> Listing:
    model = dryrun.resolve(chip or "integrated")
    with tempfile.TemporaryDirectory(prefix="oclnb-intel-") as folder:
        settings = {
            "IGC_ShaderDumpEnable": "1",
            "IGC_DumpToCustomDir": folder,
            "NEO_CACHE_PERSISTENT": "0",  # A build from the driver's cache would leave no files.
        }
        info, _, driver, lanes = build_and_dump(request, kernel, dryrun.device_id(model), settings)
        # The compiler tries several SIMD widths, and starts again after a spill. The last counts.
        dumps = sorted(
            Path(folder).glob(f"*_simd{lanes}_*.asm"), key=lambda f: f.stat().st_mtime_ns
        )
        texts = [dump.read_text(encoding="utf-8", errors="replace") for dump in dumps]
    texts = [text for text in texts if text.startswith(f"//.kernel {info.name}\n")]
    if not texts:
        raise UnsupportedError(f"Intel's driver {driver} built {info.name}, but wrote no assembly")
    registers = re.search(r"numGRF=(\d+)", texts[-1])
    return Listing(
        kernel=info.name,
        target=f"intel:{model}",
        compiler=f"Intel's graphics compiler in driver {driver}",
        lines=read_intel_lines(texts[-1], files),
        registers=int(registers[1]) if registers else None,
        spills=info.spills,
        private_memory=info.private_memory,
        local_memory=info.local_memory,
        lanes=lanes,
        notes=(
            "A hardware thread has a fixed number of registers for all its lanes, so a kernel "
            "that needs more gets fewer lanes, and then spills.",
        ),
    )


def read_intel_lines(text: str, files: list[str]) -> tuple[AssemblyLine, ...]:
    """Comments such as `// File: a.cl` and `// Line 7` stand above the instructions."""
    lines, file, place = [], None, None
    for row in text.split("\n"):
        code = row.partition("//")[0].rstrip()
        if row.startswith("// File: "):
            file, place = source_file(row.removeprefix("// File: ").strip(), files), None
        elif number := re.match(r"// Line (\d+)", row):
            place = Place(file, int(number[1])) if file and int(number[1]) else None
        elif code.endswith(":"):
            lines.append(AssemblyLine(code))
        elif code:
            lines.append(AssemblyLine("    " + " ".join(code.split()), place))
    return tuple(lines)
