"""server.py [splice]: prints its port, and takes one connection, with no backlog.

Each byte is a request. Those in WRITES get a head at once, and the rest by that system call
50 ms later. "q" gets a quick reply, and "l" a late one, from another thread.
With "splice" it takes the requests from the socket by that system call.
"""

import os
import socket
import sys
import tempfile
import threading
import time

listener = socket.create_server(("127.0.0.1", 0), backlog=0)
body = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lives as long as the process)
body.write(b"body")
print(listener.getsockname()[1], flush=True)
client, _ = listener.accept()
listener.close()
pipe_out, pipe_in = os.pipe()
client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
WRITES = {
    b"w": lambda: os.write(client.fileno(), b"body"),
    b"v": lambda: os.writev(client.fileno(), [b"bo", b"dy"]),
    b"m": lambda: client.sendmsg([b"body"]),
    b"f": lambda: os.sendfile(client.fileno(), body.fileno(), 0, 4),
    b"s": lambda: os.splice(pipe_out, client.fileno(), os.write(pipe_in, b"body")),
}


def receive() -> bytes:
    if sys.argv[1:] == ["splice"]:
        return os.read(pipe_out, os.splice(client.fileno(), pipe_in, 1))
    return client.recv(1)


while request := receive():
    if request == b"q":
        client.send(request)
    elif request == b"l":
        threading.Timer(0.1, client.send, [request]).start()
    else:
        client.send(b"head")
        time.sleep(0.05)
        WRITES[request]()
