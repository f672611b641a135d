"""Child processes that decode frames, since a library in C may crash or hang on a damaged file."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import IO, Any

from oclnb.child_python import OUT_OF_CTRL_C, python_command
from oclnb.errors import Error

_LEAST_SECONDS, _BYTES_PER_SECOND = 30, 1e6  # Past these, a decoder counts as hung.


class DecoderEnded(Exception):
    """The child is gone, and gave no reply."""


class Decoder:
    """A child that runs `function(*args)` of `module`. It ends when this process does.

    The function talks to this one through a `Parent`. It gets `shared`, an open file, as its
    standard error, which is the one way to hand a file down that every platform has.
    """

    def __init__(self, module: str, function: str, *args: str, shared: IO[bytes] | None = None):
        try:
            self._child = subprocess.Popen(
                python_command(module, function, *args),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=shared or subprocess.DEVNULL,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},  # Starting them takes time.
                **OUT_OF_CTRL_C,
            )
        except OSError as error:
            raise Error(f"a process to decode frames could not be started: {error}") from None
        assert self._child.stdin and self._child.stdout
        self._to_child, self._from_child = self._child.stdin, self._child.stdout

    def send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # `receive` reports a child that has gone.
            self._to_child.write(pickle.dumps(message))
            self._to_child.flush()

    def receive(self) -> Any:
        """The next reply. One that is an exception is raised."""
        try:
            reply = pickle.load(self._from_child)
        except (EOFError, pickle.UnpicklingError):
            raise DecoderEnded("the decoder crashed or hung on the next frame") from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        self._from_child.close()
        with contextlib.suppress(OSError):
            self._to_child.close()


class Parent:
    """In a decoder, the pipes and the shared file, moved out of the way of what libraries print."""

    def __init__(self) -> None:
        self._replies, self.shared = os.fdopen(os.dup(1), "wb"), os.dup(2)
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)

    def send(self, reply: object) -> None:
        self._replies.write(pickle.dumps(reply, pickle.HIGHEST_PROTOCOL))
        self._replies.flush()

    def messages(self) -> Iterator[Any]:
        with contextlib.suppress(EOFError):
            while True:
                yield pickle.load(sys.stdin.buffer)


def in_good_time(work: Callable[[], Any], n_bytes: int) -> Any:
    """In a decoder, the result of `work`. The process ends if it takes too long for `n_bytes`."""
    faulthandler.dump_traceback_later(_LEAST_SECONDS + n_bytes / _BYTES_PER_SECOND, exit=True)
    try:
        return work()
    finally:
        faulthandler.cancel_dump_traceback_later()
