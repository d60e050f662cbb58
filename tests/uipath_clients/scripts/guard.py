"""Runs a script that can reach only ALLOWED_ADDRESS: `python guard.py SCRIPT`."""

import os
import runpy
import sys

HOST, PORT = os.environ["ALLOWED_ADDRESS"].split(":")


def guard(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        address = arguments[1]
    elif event == "socket.getaddrinfo":
        address = arguments[:2]
    elif event.startswith(("socket.gethostby", "socket.getnameinfo", "subprocess.Popen")):
        address = arguments
    else:
        return
    if address not in ((HOST, int(PORT)), (HOST.encode(), int(PORT))):
        # An exception could be caught, and the test would pass.
        print(f"Guard: {event} {address!r}", file=sys.stderr, flush=True)
        os._exit(97)


sys.addaudithook(guard)
runpy.run_path(sys.argv[1], run_name="__main__")
