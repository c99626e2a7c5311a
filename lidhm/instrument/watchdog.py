"""Tell systemd that the service is ready, or still alive."""

import os
import socket
from contextlib import suppress


def notify(state: str) -> None:
    """Send "READY=1", "WATCHDOG=1" or "STOPPING=1". Outside systemd, do nothing.

    The unit restarts a service that sends no "WATCHDOG=1" for 60 s.
    """
    if address := os.environ.get("NOTIFY_SOCKET"):
        # A message that is lost is what the watchdog is there to notice.
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            channel.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)
