"""A kernel workload as a file: a zip archive of one JSON document and arrays in NumPy's format."""

from __future__ import annotations

import dataclasses
import io
import json
import os
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyopencl as cl

from oclnb import storage
from oclnb.errors import InputError, UnsupportedError
from oclnb.opencl.programs import BuildOptions
from oclnb.opencl.programs.bundle import Bundle
from oclnb.opencl.programs.preprocessor.defines import literal, parse_value
from oclnb.opencl.programs.sources import StrPath, absolute
from oclnb.workloads.outputs import InOut, Observed, Output, SameAs, match_expected

if TYPE_CHECKING:
    from oclnb.workloads.kernel_workload import KernelWorkload

MAX_WORKLOAD_BYTES = 1_000_000_000
WORKLOAD_FILE = storage.FileKind("an oclnb workload", rb"PK\x03\x04.*workload\.json")
_FORMAT, _VERSION = "workload", 1
_DOCUMENT = "workload.json"
_OVER_THE_LIMIT = f"is over the limit of {MAX_WORKLOAD_BYTES // 10**6:,} MB for a workload"
# All that zipfile, NumPy and the constructors raise over content that makes no sense.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError),
)


def save_workload(workload: KernelWorkload, path: StrPath) -> Path:
    arrays: list[np.ndarray] = []
    bundle = dataclasses.asdict(Bundle.of(workload.request))
    # JSON has no infinity, and the compiler sees only this text.
    bundle["defines"] = {n: v if v is None else literal(v) for n, v in bundle["defines"].items()}
    small = workload.small()
    document = {
        "format": f"oclnb-{_FORMAT}",
        "version": _VERSION,
        "program": bundle,
        "launch": _plain_launch(workload, arrays),
        "small": None if small is workload else _plain_launch(small, arrays),
    }
    text = json.dumps(document, indent=1)
    headroom = 1024 * len(arrays)  # Each array's header counts when the file is read.
    if len(text) + headroom + sum(array.nbytes for array in arrays) > MAX_WORKLOAD_BYTES:
        raise InputError(_OVER_THE_LIMIT, path)
    WORKLOAD_FILE.check(path)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_DOCUMENT, text)
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return WORKLOAD_FILE.write(path, content.getvalue())


def load_workload(cls: type[KernelWorkload], path: StrPath) -> KernelWorkload:
    with _open(path) as archive:
        try:
            document = json.loads(archive.read(_DOCUMENT))
        except _DAMAGE as error:
            raise _damaged(error, path) from None
        storage.checked_header(document, _FORMAT, _VERSION, path)
        try:
            program = document["program"]
            defines = {n: v if v is None else parse_value(v) for n, v in program["defines"].items()}
            options = BuildOptions(**program["options"])
            bundle = Bundle(**program | {"defines": defines, "options": options})
            # With the file itself as their folder, the headers are never confused with any on disk.
            request = bundle.request(absolute(path))
            small = document["small"] and cls(request, **_read_launch(document["small"], archive))
            return cls(request, **_read_launch(document["launch"], archive), small=small or None)
        except _DAMAGE as error:
            raise _damaged(error, path) from None


def _open(path: StrPath) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(os.fspath(path))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}", path) from None
    except _DAMAGE:
        raise InputError("is not an oclnb workload file, or has been cut short", path) from None
    fault = None
    if _DOCUMENT not in archive.namelist():
        fault = "is not an oclnb workload file"
    elif sum(member.file_size for member in archive.infolist()) > MAX_WORKLOAD_BYTES:
        fault = _OVER_THE_LIMIT
    if fault:
        archive.close()
        raise InputError(fault, path)
    return archive


def _damaged(error: BaseException, path: StrPath) -> InputError:
    reason = f"{error.args[0]} is missing" if isinstance(error, KeyError) else error
    return InputError(f"is a damaged workload: {reason}", path)


def _plain_launch(workload: KernelWorkload, arrays: list[np.ndarray]) -> dict[str, Any]:
    parts = {f"args[{index}]": arg for index, arg in enumerate(workload.args)}
    parts |= {n: getattr(workload, n) for n in ("global_size", "local_size", "expected", "check")}
    if functions := [name for name, part in parts.items() if callable(part)]:
        raise UnsupportedError(
            f"a saved workload holds data and no code, but {' and '.join(functions)} of this one "
            "is a function; give plain values, and expected= in place of check="
        )

    def keep(array: Any) -> int:
        arrays.append(np.asarray(array))
        if arrays[-1].dtype.hasobject:
            raise UnsupportedError(f"a saved workload holds numbers, not {array!r:.60}")
        return len(arrays) - 1

    def plain(arg: Any) -> dict[str, Any]:
        if arg is None:
            return {"kind": "null"}
        if isinstance(arg, SameAs):
            return {"kind": "same", "index": arg.index}
        if isinstance(arg, Observed):
            return {"kind": "observed", "array": keep(arg.array), "padded": arg.padded}
        if isinstance(arg, InOut):
            return {"kind": "inout", "array": keep(arg.array)}
        if isinstance(arg, Output):
            return {"kind": "output", "shape": arg.shape, "dtype": arg.dtype.str}
        if isinstance(arg, np.ndarray | np.generic):
            return {
                "kind": "array" if isinstance(arg, np.ndarray) else "scalar",
                "array": keep(arg),
            }
        if hasattr(arg, "nbytes"):  # All that is left with a size is a `Local`.
            return {"kind": "local", "nbytes": arg.nbytes}
        return {"kind": "python", "array": keep(arg)}

    outputs = [arg for arg in workload.args if isinstance(arg, Output)]
    return {
        "kernel": workload.kernel,
        "args": list(map(plain, workload.args)),
        "global_size": np.asarray(workload.global_size).tolist(),
        "local_size": np.asarray(workload.local_size).tolist(),
        "expected": list(map(keep, match_expected(workload.expected, outputs))),
        "tolerance": float(workload.tolerance),
    }


def _read_launch(launch: dict[str, Any], archive: zipfile.ZipFile) -> dict[str, Any]:
    def array(number: int) -> np.ndarray:
        # Reading a member to its end is what checks its CRC.
        return np.lib.format.read_array(io.BytesIO(archive.read(f"{number}.npy")))

    def python(arg: dict[str, Any]) -> Any:
        value = array(arg["array"]).tolist()
        return tuple(value) if isinstance(value, list) else value

    readers = {
        "null": lambda arg: None,
        "local": lambda arg: cl.LocalMemory(arg["nbytes"]),
        "same": lambda arg: SameAs(arg["index"]),
        "observed": lambda arg: Observed(array(arg["array"]), padded=bool(arg["padded"])),
        "inout": lambda arg: InOut(array(arg["array"])),
        "output": lambda arg: Output(arg["shape"], arg["dtype"]),
        "array": lambda arg: array(arg["array"]),
        "scalar": lambda arg: array(arg["array"])[()],
        "python": python,
    }
    if unknown := {arg["kind"] for arg in launch["args"]} - readers.keys():
        raise ValueError(f"no argument is of the kind {unknown.pop()!r}")
    if not isinstance(launch["kernel"], str | None):
        raise ValueError(f"the kernel's name cannot be {launch['kernel']!r}")
    expected = list(map(array, launch["expected"]))
    local_size = launch["local_size"]
    return {
        "kernel": launch["kernel"],
        "args": [readers[arg["kind"]](arg) for arg in launch["args"]],
        "global_size": _size(launch["global_size"]),
        "local_size": None if local_size is None else _size(local_size),
        "expected": expected[0] if len(expected) == 1 else expected,
        "tolerance": launch["tolerance"],
    }


def _size(size: int | Sequence[int]) -> int | tuple[int, ...]:
    sides = [size] if isinstance(size, int) else list(size)
    if not 1 <= len(sides) <= 3 or not all(type(side) is int and side > 0 for side in sides):
        raise ValueError(f"{size!r} is not the size of a launch")
    return size if isinstance(size, int) else tuple(sides)
