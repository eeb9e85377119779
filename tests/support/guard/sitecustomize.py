"""Keeps tests, and every Python that they start, on loopback."""

import sys


def allow_only_loopback(event, args):
    if event == "socket.getaddrinfo" or (event == "socket.connect" and isinstance(args[1], tuple)):
        host = args[0] if event == "socket.getaddrinfo" else args[1][0]
        name = (host.decode() if isinstance(host, bytes) else host) or "localhost"
        if not name.startswith(("127.", "localhost", "::", "0.0.0.0")):
            raise OSError("tests stay on loopback, and %s is not" % name)  # noqa: UP031


if hasattr(sys, "addaudithook"):
    sys.addaudithook(allow_only_loopback)
