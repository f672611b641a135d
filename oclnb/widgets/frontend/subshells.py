"""Keeps widgets' messages on the kernel's main shell, in the order in which they were sent.

JupyterLab 4.4 to 4.6 and the Notebook releases built on them address these messages to a subshell,
which ipykernel 7 runs on a thread of its own. There Interrupt cannot reach a handler, a click can
pass the edit before it, and a handler's OpenCL calls mix with those of a running cell.
"""

from __future__ import annotations

import functools
import logging
from typing import Any

from IPython.core.getipython import get_ipython

_log = logging.getLogger("oclnb")


@functools.cache
def keep_messages_on_main_shell() -> None:
    """From now on, handle widgets' messages between cells, as every other Jupyter does.

    This covers all widgets in the kernel, since a user's own button may well run a panel. It does
    nothing outside a kernel, or in one that has no subshells.
    """
    kernel = getattr(get_ipython(), "kernel", None)
    thread = getattr(kernel, "shell_channel_thread", None)
    if kernel is None or thread is None:
        return

    async def route(frames: list[Any]) -> None:
        try:
            if readdressed := _without_subshell(kernel, frames):
                # Not by way of ipykernel 7.4, which would pick the shell that last used the widget.
                main_shell = thread.manager.get_shell_channel_to_subshell_socket(None)
                main_shell.send_multipart(readdressed)
                return
        except Exception:  # The kernel would go deaf if a message ended here.
            _log.debug("A message was left for ipykernel to route", exc_info=True)
        await kernel.shell_channel_thread_main(frames)

    thread.io_loop.add_callback(kernel.shell_stream.on_recv, route, copy=False)


def _without_subshell(kernel: Any, frames: list[Any]) -> list[Any] | None:
    """The frames of a widget's message to a subshell, as one to the main shell. Otherwise None."""
    session = kernel.session
    identities, body = session.feed_identities(frames, copy=False)
    message = session.deserialize(body, content=False, copy=False)  # This checks the signature.
    if not message["header"].pop("subshell_id", None):
        return None
    if message["msg_type"] not in ("comm_msg", "comm_close"):
        return None
    comm = kernel.comm_manager.comms.get(session.unpack(message["content"])["comm_id"])
    if comm is None or comm.target_name != "jupyter.widget":
        return None
    return [*session.serialize(message, ident=identities), *message["buffers"]]
