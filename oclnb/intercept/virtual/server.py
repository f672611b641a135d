"""Answers the layer's requests on a thread, while a program runs.

A request has a connection of its own, so threads and forked processes need no care. It is a series
of fields, each after its size in 8 bytes: a name, the words, and the rest. The reply is a status
and a size, of 8 bytes each, and then that many bytes.
"""

from __future__ import annotations

import os
import socket
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyopencl as cl

from oclnb.emulator import HaltedError
from oclnb.emulator.clang import clang_command
from oclnb.errors import Error
from oclnb.intercept.virtual.builds import ProgramObjects
from oclnb.intercept.virtual.kernels import KernelObjects
from oclnb.intercept.virtual.launches import Launcher
from oclnb.intercept.virtual.poses import Pose
from oclnb.intercept.virtual.requests import (
    ASK_THE_DRIVER,
    END_THE_PROGRAM,
    LayerRequest,
    StatusError,
    answer_to,
    numbers,
)

_FIRST_EXTENSION_QUERY = 0x1073
_FIRST_REPORT_S, _LATER_REPORTS_S = 2.0, 5.0
_PATIENCE_S = 5.0


class VirtualDriver:
    """All that a program does on a virtual device.

    Attributes:
        refusal: why the program had to be ended, if it was.
    """

    def __init__(self, pose: Pose, *, costed: bool) -> None:
        self.pose, self.refusal = pose, ""
        self.programs = ProgramObjects()
        self.kernels = KernelObjects(self.programs, pose.model)
        self.launcher = Launcher(self.kernels, pose, costed=costed)

    def platform_info(self, request: LayerRequest) -> bytes:
        if request.words[0] not in self.pose.platform_answers:
            raise StatusError(ASK_THE_DRIVER)
        return self.pose.platform_answers[request.words[0]]

    def device_info(self, request: LayerRequest) -> bytes:
        (name,), answers = request.words, self.pose.device_answers
        if name not in answers and cl.device_info.TYPE <= name < _FIRST_EXTENSION_QUERY:
            raise StatusError(ASK_THE_DRIVER)
        return answer_to(name, answers)

    def answer(self, name: str, request: LayerRequest) -> tuple[int, bytes]:
        """The status and the reply, from the method that has the request's name."""
        parts = self, self.programs, self.kernels, self.launcher
        method = next(getattr(part, name) for part in parts if hasattr(part, name))
        try:
            return 0, method(request) or b""
        except StatusError as error:
            return error.status, error.reply
        except HaltedError:
            pass
        except Exception as error:  # The program waits for a reply, whatever has gone wrong.
            self.refusal = self.refusal or (str(error) if isinstance(error, Error) else repr(error))
        return END_THE_PROGRAM, b""

    def progress(self) -> str:
        done, running = self.launcher.finished, self.launcher.running
        count = "1 launch" if done == 1 else f"{done:,} launches"
        return f"{self.pose.selector}: {count} emulated{f', now {running}' if running else ''}"


@contextmanager
def posing(pose: Pose | None, scratch: Path, *, costed: bool) -> Iterator[VirtualDriver | None]:
    """Offers a virtual device, if one is given, to the programs whose layer has this folder."""
    if pose is None:
        yield None
        return
    clang_command()  # Says at once if it is missing.
    driver = VirtualDriver(pose, costed=costed)
    with socket.socket(socket.AF_UNIX) as listener:
        folder = os.open(scratch, os.O_PATH)  # Its own path may be too long for an address.
        listener.bind(f"/proc/self/fd/{folder}/gpu")
        os.close(folder)
        listener.listen()
        server = threading.Thread(target=_serve, args=(listener, driver), daemon=True)
        reporter = threading.Thread(target=_report_progress, args=(driver,), daemon=True)
        server.start()
        reporter.start()
        try:
            yield driver
        finally:
            driver.launcher.stop.set()
            listener.shutdown(socket.SHUT_RDWR)
            reporter.join()
            server.join(_PATIENCE_S)  # It may be in the compiler, for a program that is gone.


def _serve(listener: socket.socket, driver: VirtualDriver) -> None:
    with suppress(OSError):  # The listener is shut.
        while not driver.launcher.stop.is_set():
            connection, _ = listener.accept()
            with connection, suppress(OSError, EOFError):  # Its process has been killed.
                name, words, *fields = _receive(connection)
                status, reply = driver.answer(name.decode(), LayerRequest(numbers(words), fields))
                connection.sendall(struct.pack("qQ", status, len(reply)), socket.MSG_NOSIGNAL)
                if reply:
                    connection.sendall(reply, socket.MSG_NOSIGNAL)


def _receive(connection: socket.socket) -> list[bytes]:
    fields = []
    with connection.makefile("rb") as stream:
        while head := stream.read(8):
            size = int.from_bytes(head, sys.byteorder)
            fields.append(stream.read(size))
            if len(fields[-1]) < size:
                raise EOFError
    if len(fields) < 2:
        raise EOFError
    return fields


def _report_progress(driver: VirtualDriver) -> None:
    """Whole lines, which do not tangle with the program's own output."""
    pause = _FIRST_REPORT_S
    while not driver.launcher.stop.wait(pause):
        pause = _LATER_REPORTS_S
        if driver.launcher.finished or driver.launcher.running:
            with suppress(OSError, ValueError):
                print(f"oclnb on {driver.progress()}", file=sys.stderr, flush=True)
