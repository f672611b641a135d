"""Tells whether a compiler failed for lack of disk space, which drivers do not say."""

from __future__ import annotations

import errno
import os
import tempfile
from pathlib import Path

import platformdirs

# PoCL writes a preprocessed copy of its headers and several intermediate files for each build.
_ROOM_NEEDED = 8_000_000
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def full_disk() -> str | None:
    """The explanation and remedy, if a folder that compilers write to has no room.

    This writes a file, because the free space that a disk reports takes no account of quotas.
    """
    cache = os.environ.get("POCL_CACHE_DIR") or platformdirs.user_cache_dir("pocl")
    scratch = os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp"
    for wanted in (Path(cache).absolute(), Path(scratch).absolute()):
        folder = next(filter(os.path.isdir, [wanted, *wanted.parents]), wanted)
        try:
            with tempfile.TemporaryFile(dir=folder) as file:
                file.write(bytes(_ROOM_NEEDED))
        except OSError as error:
            if error.errno in _NO_ROOM:
                return (
                    f"The disk that holds {wanted} is full ({error.strerror}), and the compiler "
                    "writes its files there. Free some space, and try again."
                )
    return None
