"""A kernel workload as a file: a zip archive of one JSON document and arrays in NumPy's format."""

from __future__ import annotations

import dataclasses
import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import numpy as np

from oclnb import storage
from oclnb.errors import InputError, UnsupportedError
from oclnb.opencl.programs import BuildOptions
from oclnb.opencl.programs.bundle import Bundle, with_source_overruling
from oclnb.opencl.programs.preprocessor.defines import literal, parse_value
from oclnb.opencl.programs.sources import StrPath, absolute
from oclnb.workloads.outputs import InOut, Local, Observed, Output, SameAs, match_expected

if TYPE_CHECKING:
    from oclnb.workloads.kernel_workload import KernelWorkload

MAX_WORKLOAD_BYTES = 1_000_000_000
_MAX_DOCUMENT_BYTES = 64_000_000
_MAX_PYTHON_NUMBERS = 16  # The longest vector.
_SAMPLE_RUNS, _RUN = 16, 4096  # Runs of so many elements, from all over an array.
WORKLOAD_FILE = storage.FileKind("an oclnb workload", rb"PK\x03\x04.*workload\.json")
_FORMAT, _VERSION = "workload", 3
_DOCUMENT = "workload.json"
_OVER_THE_LIMIT = (
    f"is over the limit of {MAX_WORKLOAD_BYTES // 10**6:,} MB for a workload, "
    f"or of {_MAX_DOCUMENT_BYTES // 10**6} MB for its sources"
)
# All that zipfile, NumPy and the constructors raise over content that makes no sense.
_DAMAGE = (
    *(
        msgspec.DecodeError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        RuntimeError,
        MemoryError,
    ),
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError),
)


_Side = Annotated[int, msgspec.Meta(gt=0)]
_Size = _Side | str | Annotated[tuple[_Side, ...], msgspec.Meta(min_length=1, max_length=3)]
_AT_MOST = msgspec.Meta(max_length=10_000)


class _SavedHeader(msgspec.Struct):
    format: str = ""
    version: int | None = None


class _SavedArgument(msgspec.Struct):
    """Each kind has just the fields that it needs. `array` is the number of a .npy member."""

    kind: Literal[
        "null", "local", "same", "observed", "inout", "output", "array", "scalar", "python"
    ]
    array: int | None = None
    nbytes: int | str | None = None
    index: int | None = None
    padded: bool = False
    shape: Annotated[tuple[int, ...], _AT_MOST] | None = None
    dtype: str | None = None


class _SavedLaunch(msgspec.Struct):
    kernel: str | None
    args: Annotated[list[_SavedArgument], _AT_MOST]
    global_size: _Size
    local_size: _Size | None
    expected: Annotated[list[int], _AT_MOST]
    tolerance: float | None  # Versions 1 and 2 always state one.
    compare: Annotated[dict[str, str | float], _AT_MOST] = {}
    lock_step: int | None = None
    image_formats: Annotated[dict[int, tuple[int, int]], _AT_MOST] = {}
    uneven_groups: bool = False
    captured_on: str | None = None

    @property
    def arrays(self) -> list[int]:
        return [*(arg.array for arg in self.args if arg.array is not None), *self.expected]


class _SavedProgram(msgspec.Struct):
    """A `Bundle`, with each define as the text that the compiler gets."""

    source: str
    path: str | None
    name: str | None
    headers: Annotated[dict[str, str], _AT_MOST]
    folders: Annotated[tuple[str, ...], _AT_MOST]
    defines: Annotated[dict[str, str | None], _AT_MOST]
    options: Annotated[dict[str, bool | str | Annotated[list[str], _AT_MOST] | None], _AT_MOST]


class _SavedWorkload(msgspec.Struct):
    """With no `expected` arrays, `unedited` gives the answer. Version 1 always has them."""

    program: _SavedProgram
    launch: _SavedLaunch
    small: _SavedLaunch | None
    unedited: _SavedProgram | None = None


def save_workload(workload: KernelWorkload, path: StrPath) -> Path:
    arrays: list[np.ndarray] = []
    small = workload.small()
    document = {
        "format": f"oclnb-{_FORMAT}",
        "version": _VERSION,
        "program": _plain_program(workload),
        "unedited": workload.unedited and _plain_program(workload.unedited),
        "launch": _plain_launch(workload, arrays),
        "small": None if small is workload else _plain_launch(small, arrays),
    }
    text = json.dumps(document, indent=1)
    headroom = 1024 * len(arrays)  # Each array's header counts when the file is read.
    size = len(text) + headroom + sum(array.nbytes for array in arrays)
    if size > MAX_WORKLOAD_BYTES or len(text) > _MAX_DOCUMENT_BYTES:
        raise InputError(_OVER_THE_LIMIT, path)
    WORKLOAD_FILE.check(path)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_DOCUMENT, text)
        for number, array in enumerate(arrays):
            archive.compression = zipfile.ZIP_DEFLATED if _shrinks(array) else zipfile.ZIP_STORED
            with archive.open(f"{number}.npy", "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return WORKLOAD_FILE.write(path, content.getvalue())


def _shrinks(array: np.ndarray) -> bool:
    """Whether a sample loses a quarter. Noisy floats lose a tenth, and take seconds to do so."""
    step = max(1, array.size // _SAMPLE_RUNS)
    runs = (array.flat[start : start + min(step, _RUN)] for start in range(0, array.size, step))
    sample = b"".join(run.tobytes() for run in runs)
    return len(zlib.compress(sample, level=1)) < 0.75 * len(sample)


def load_workload(cls: type[KernelWorkload], path: StrPath) -> KernelWorkload:
    with _open(path) as archive:
        with _reporting_damage(path), archive.open(_DOCUMENT) as member:
            text = member.read(_MAX_DOCUMENT_BYTES + 1)
            header = msgspec.json.decode(text, type=_SavedHeader)
        storage.checked_header(msgspec.structs.asdict(header), _FORMAT, _VERSION, path)
        with _reporting_damage(path):
            saved = msgspec.json.decode(text, type=_SavedWorkload)
            # An array is read anew for each use, so a small file could ask for any amount.
            uses = [*saved.launch.arrays, *(saved.small.arrays if saved.small else ())]
            size = len(text) + sum(archive.getinfo(f"{number}.npy").file_size for number in uses)
        if size > MAX_WORKLOAD_BYTES:
            raise InputError(_OVER_THE_LIMIT, path)
        with _reporting_damage(path):
            # With the file itself as their folder, the headers are never confused with any on disk.
            request = _bundle(saved.program).request(absolute(path))
            if header.version == 1:
                request = with_source_overruling(request, request.defines)
            first = _bundle(saved.unedited).request(absolute(path)) if saved.unedited else request
            small = cls(first, **_read_launch(saved.small, archive)) if saved.small else None
            workload = cls(first, **_read_launch(saved.launch, archive), small=small)
            return workload.with_request(request)


def _open(path: StrPath) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(os.fspath(path))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}", path) from None
    except _DAMAGE:
        raise InputError("is not an oclnb workload file, or has been cut short", path) from None
    fault = None
    methods = {member.compress_type for member in archive.infolist()}
    if _DOCUMENT not in archive.namelist():
        fault = "is not an oclnb workload file"
    elif methods - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:  # Others unpack without a bound.
        fault = "is compressed by another method than Deflate"
    elif archive.getinfo(_DOCUMENT).file_size > _MAX_DOCUMENT_BYTES:
        fault = _OVER_THE_LIMIT
    if fault:
        archive.close()
        raise InputError(fault, path)
    return archive


@contextmanager
def _reporting_damage(path: StrPath) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        reason = error.args[0] if isinstance(error, KeyError) else error
        raise InputError(f"is a damaged workload: {reason}", path) from None


def _bundle(program: _SavedProgram) -> Bundle:
    parts = msgspec.structs.asdict(program)
    parts["defines"] = {n: v if v is None else parse_value(v) for n, v in program.defines.items()}
    parts["options"] = BuildOptions(**parts["options"])
    return Bundle(**parts)


def _plain_program(workload: KernelWorkload) -> dict[str, Any]:
    bundle = dataclasses.asdict(Bundle.of(workload.request))
    # JSON has no infinity, and the compiler sees only this text.
    bundle["defines"] = {n: v if v is None else literal(v) for n, v in bundle["defines"].items()}
    return bundle


def _plain_launch(workload: KernelWorkload, arrays: list[np.ndarray]) -> dict[str, Any]:
    parts = {f"args[{index}]": arg for index, arg in enumerate(workload.args)}
    parts |= {n: getattr(workload, n) for n in ("global_size", "local_size", "expected", "check")}
    if functions := [name for name, part in parts.items() if callable(part)]:
        raise UnsupportedError(
            f"a saved workload holds data and no code, but {' and '.join(functions)} of this one "
            "is a function; give plain values, sizes as text, and expected= in place of check="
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
        if isinstance(arg, Local):
            return {"kind": "local", "nbytes": arg.nbytes}
        return {"kind": "python", "array": keep(arg)}

    outputs = [arg for arg in workload.args if isinstance(arg, Output)]
    answers = [] if workload.expected is None else match_expected(workload.expected, outputs)
    return {
        "kernel": workload.kernel,
        "args": list(map(plain, workload.args)),
        "global_size": np.asarray(workload.global_size).tolist(),
        "local_size": np.asarray(workload.local_size).tolist(),
        "expected": list(map(keep, answers)),
        "compare": {name: str(rule) for name, rule in workload.compare.items()},
        "tolerance": None if workload.tolerance is None else float(workload.tolerance),
        "lock_step": workload.lock_step,
        "image_formats": workload.image_formats,
        "uneven_groups": workload.uneven_groups,
        "captured_on": workload.captured_on,
    }


@dataclasses.dataclass(frozen=True)
class _StoredArray:
    """Is read when NumPy asks for it, so that whoever wants a copy does not make a second one."""

    archive: zipfile.ZipFile
    number: int | None

    def __array__(self, dtype: object = None, copy: bool | None = None) -> np.ndarray:
        with self.archive.open(f"{self.number}.npy") as member:
            array: np.ndarray = np.lib.format.read_array(member)
            if member.read(1):  # Reaching the end is also what checks the member's CRC.
                raise ValueError(f"{member.name} holds more than its array")
        return array


def _read_launch(launch: _SavedLaunch, archive: zipfile.ZipFile) -> dict[str, Any]:
    expected = (np.asarray(_StoredArray(archive, number)) for number in launch.expected)
    return msgspec.structs.asdict(launch) | {
        "args": [_read_argument(arg, _StoredArray(archive, arg.array)) for arg in launch.args],
        "expected": next(expected) if len(launch.expected) == 1 else list(expected) or None,
    }


def _read_argument(arg: _SavedArgument, stored: _StoredArray) -> Any:
    match arg:
        case _SavedArgument(kind="null"):
            return None
        case _SavedArgument(kind="local", nbytes=int(nbytes) | str(nbytes)):
            return Local(nbytes)
        case _SavedArgument(kind="same", index=int(index)):
            return SameAs(index)
        case _SavedArgument(kind="output", shape=tuple(shape), dtype=str(dtype)):
            return Output(shape, dtype)
        case _SavedArgument(kind="observed", array=int()):
            return Observed(stored, padded=arg.padded)
        case _SavedArgument(kind="inout", array=int()):
            return InOut(stored)
        case _SavedArgument(kind="array", array=int()):
            return np.asarray(stored)
        case _SavedArgument(kind="scalar", array=int()):
            return np.asarray(stored)[()]
        case _SavedArgument(kind="python", array=int()):
            return _python_value(np.asarray(stored))
    raise ValueError(f"an argument of the kind {arg.kind!r} lacks one of its fields")


def _python_value(array: np.ndarray) -> Any:
    if array.size > _MAX_PYTHON_NUMBERS or array.ndim > 1 or array.dtype.names:
        raise ValueError(f"{array.dtype} of the shape {array.shape} is no number or vector")
    return tuple(array.tolist()) if array.ndim else array.item()
