"""two_writes.py NODELAY: prints its port, and answers each byte of one client in two writes."""

import socket
import sys

listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
client, _ = listener.accept()
client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, int(sys.argv[1]))
while client.recv(1):
    client.send(b"head")
    client.send(b"body")
