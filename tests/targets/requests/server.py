"""Serves one connection, with no backlog. It prints its port.

Each byte is a request. Those in WRITES get a head at once, and the rest by that system call
50 ms later. "q" gets a quick reply, and "l" a late one, from another thread.
"""

import os
import socket
import tempfile
import threading
import time

listener = socket.create_server(("127.0.0.1", 0), backlog=0)
body = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lives as long as the process)
body.write(b"body")
print(listener.getsockname()[1], flush=True)
client, _ = listener.accept()
client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
WRITES = {
    b"w": lambda: os.write(client.fileno(), b"body"),
    b"v": lambda: os.writev(client.fileno(), [b"bo", b"dy"]),
    b"m": lambda: client.sendmsg([b"body"]),
    b"f": lambda: os.sendfile(client.fileno(), body.fileno(), 0, 4),
}

while request := client.recv(1):
    if request == b"q":
        client.send(request)
    elif request == b"l":
        threading.Timer(0.1, client.send, [request]).start()
    else:
        client.send(b"head")
        time.sleep(0.05)
        WRITES[request]()
