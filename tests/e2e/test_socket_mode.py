"""With no profile and no function, each read-to-reply on a socket is a request."""

import http.client
import os
import shutil
import signal
import socket
import sys
import time
from pathlib import Path

import pytest
from support.jaeger import eventually, free_ports
from support.paths import assert_adds_up, assert_mostly, blames
from support.programs import TARGETS, unavailable
from support.tasks import PRIORITY, is_asleep

MS = 1_000_000


def test_a_python_servers_slow_replies_are_blamed_on_the_lock_holder(processes, trace):
    server = processes.start(*PRIORITY, sys.executable, TARGETS / "handoffs/slow_server.py")
    client = http.client.HTTPConnection("127.0.0.1", int(server.stdout.readline()))
    tracer = trace("-p", server.pid)
    paths = ["/", "/", "/slow"] * 4
    for path in paths:
        client.request("GET", path)
        assert client.getresponse().read() == b""
        # The decoy: the server waits longer for the next request than for anything in one.
        time.sleep(0.2 if path == "/slow" else 0)
    roots = tracer.stop()
    assert "socket" in tracer.stderr.splitlines()[0]
    assert len(roots) == len(paths)
    for path, root in zip(paths, roots, strict=True):
        assert_adds_up(root)
        assert path == "/slow" or not blames(root, "sleep", thread="holder")
        assert root.attrs["network.peer.port"] == client.sock.getsockname()[1]
    assert_mostly(roots[2::3], lambda root: blames(root, "sleep", thread="holder"), part=0.75)


def connect(port):
    try:
        return socket.create_connection(("127.0.0.1", port))
    except ConnectionRefusedError:
        return None


def unread_bytes(port):
    """What is on its way to a server, or away from it."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    queues = [row[4] for row in rows if f"0100007F:{port:04X}" in row[1:3]]
    return sum(int(size, 16) for queue in queues for size in queue.split(":"))


def test_every_memcached_command_is_a_request(processes, trace):
    if not shutil.which("memcached"):
        unavailable("memcached is missing: tests/setup/install-packages servers")
    (port,) = free_ports(1)
    server = processes.start("memcached", "-l", "127.0.0.1", "-p", port, "-u", "nobody")
    # One connection is older than the attach, and one newer.
    with eventually(lambda: connect(port)) as old:
        tracer = trace("-p", server.pid)
        with connect(port) as new:
            for client in [old, new] * 50:
                client.sendall(b"set key 0 0 5\r\nvalue\r\n")
                assert client.recv(100) == b"STORED\r\n"
        # A request that arrives in two parts lasts from the first, and the server is stopped in it.
        old.sendall(b"set key 0 0 5\r\n")
        eventually(lambda: unread_bytes(port) == 0 and is_asleep(server.pid))
        os.kill(server.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, server.pid, os.WSTOPPED)
        old.sendall(b"value\r\n")
        time.sleep(0.4)
        os.kill(server.pid, signal.SIGCONT)
        assert old.recv(100) == b"STORED\r\n"
    *quick, last = tracer.stop()
    assert len(quick) == 100
    assert blames(last, "stopped", pid=server.pid)


@pytest.mark.parametrize("delays", [True, False], ids=["nagle", "nodelay"])
def test_a_reply_that_nagle_holds_back_lasts_until_it_is_sent(processes, trace, delays):
    script = TARGETS / "handoffs/two_writes.py"
    server = processes.start(*PRIORITY, sys.executable, script, int(not delays))
    client = connect(int(server.stdout.readline()))

    def ask():
        start = time.monotonic_ns()
        client.send(b"?")
        assert client.recv(8, socket.MSG_WAITALL) == b"headbody"
        took = time.monotonic_ns() - start
        time.sleep(0.03)  # the decoy: the server waits for this too
        return took

    tracer = trace("-p", server.pid)
    measured = [ask() for _ in range(30)]
    roots = sorted(tracer.stop(), key=lambda root: root.start)
    pairs = list(zip(roots, measured, strict=True))[:-1]  # nothing has followed the last
    held = [root for root, took in pairs if took > 35 * MS]

    assert all(root.duration <= took + 5 * MS for root, took in pairs)
    named = [root for root in roots if root.attrs.get("waitspan.reason") == "nagle"]
    assert len(named) >= 10 if delays else not named
    assert all(root.named("handoff nagle") for root in named)
    if delays:
        assert_mostly(held, lambda root: root in named and root.duration > 30 * MS)
