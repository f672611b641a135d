"""Finished builds on disk: one file each, named by a hash of all that went into it.

Files are replaced in one step and carry a checksum, so processes need no locks, and a damaged
entry is only a miss. A cache that cannot be written is skipped.
"""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import os
from dataclasses import dataclass, field

from oclnb.errors import InputError
from oclnb.opencl.folders import cache_folder
from oclnb.opencl.programs.signatures import Parameter
from oclnb.storage import make_private, write_atomically

VERSION = 1
DEFAULT_LIMIT_MB = 256
MAX_ENTRIES = 4096
_HEADER = f"oclnb-build {VERSION} ".encode()


@dataclass(frozen=True)
class Entry:
    """A build's log and kernel signatures, which drivers lose with binaries, and its binary."""

    log: str
    kernels: dict[str, tuple[Parameter, ...]]
    binary: bytes = field(default=b"", repr=False)

    def encode(self) -> bytes:
        kernels = {name: list(map(dataclasses.asdict, ps)) for name, ps in self.kernels.items()}
        facts = json.dumps({"log": self.log, "kernels": kernels})
        body = facts.encode() + b"\n" + self.binary
        return _first_line(body) + b"\n" + body

    @classmethod
    def decode(cls, data: bytes) -> Entry | None:
        first_line, _, body = data.partition(b"\n")
        if first_line != _first_line(body):
            return None
        text, _, binary = body.partition(b"\n")
        facts = json.loads(text)
        kernels = {name: tuple(Parameter(**p) for p in ps) for name, ps in facts["kernels"].items()}
        return cls(facts["log"], kernels, binary)


def _first_line(body: bytes) -> bytes:
    return _HEADER + hashlib.sha256(body).hexdigest().encode()


def cache_key(*parts: object) -> str:
    return hashlib.sha256(json.dumps([VERSION, *parts]).encode()).hexdigest()


class BuildCache:
    """The cache in `OCLNB_CACHE_DIR`, or in the user's cache folder."""

    def __init__(self) -> None:
        self.folder = cache_folder("builds")
        limit = os.environ.get("OCLNB_CACHE_MB") or str(DEFAULT_LIMIT_MB)
        try:
            self.limit = int(float(limit) * 1e6)
        except (ValueError, OverflowError):
            raise InputError(f"OCLNB_CACHE_MB must be a number, not {limit!r}") from None
        self.enabled = self.limit > 0 and "GMX_OCL_NOGENCACHE" not in os.environ

    def load(self, key: str) -> Entry | None:
        if not self.enabled:
            return None
        entry = None
        with contextlib.suppress(OSError):
            entry = Entry.decode((self.folder / key).read_bytes())
            os.utime(self.folder / key)
        return entry

    def store(self, key: str, entry: Entry) -> None:
        if self.enabled:
            with contextlib.suppress(OSError, InputError):
                make_private(self.folder)
                write_atomically(self.folder / key, entry.encode())
                self._trim(self.limit)

    def clear(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._trim(-1)

    def _trim(self, room: int) -> None:
        """Delete the least recently used of our own files until the rest fit in `room` bytes."""
        files = []
        for item in list(os.scandir(self.folder)):
            if len(item.name) == 64 or item.name.endswith(".tmp"):
                with contextlib.suppress(OSError):
                    files.append((item.stat().st_mtime_ns, item.stat().st_size, item.path))
        for count, (_, size, path) in enumerate(sorted(files, reverse=True), 1):
            room -= size
            if room < 0 or count > MAX_ENTRIES:
                with contextlib.suppress(OSError):
                    os.unlink(path)
