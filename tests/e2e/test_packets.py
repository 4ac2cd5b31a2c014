"""A sender's own softirq also delivers other packets, whose waker that sender is not."""

import os
import sys

from diagnose.network import two_hosts
from support.events import Events

RECVFROM = 45
SERVER = """
import socket, sys, time
server = socket.create_server((sys.argv[1], 7000))
print(flush=True)
client = server.accept()[0]
while client.recv(1):
    time.sleep(0.0002)
    client.send(b"a")
"""
SINK = """
import socket, sys
server = socket.create_server((sys.argv[1], 7002))
print(flush=True)
client = server.accept()[0]
client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 1 << 16)
while client.recv(1 << 20):
    pass
"""
CLIENT = """
import socket, sys
connection = socket.create_connection((sys.argv[1], int(sys.argv[2])))
connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(flush=True)
while sys.argv[2] == "7002":
    connection.send(b"x")
input()
for _ in range(3000):
    connection.send(b"q")
    connection.recv(1)
print(flush=True), input()
"""


def test_a_reply_from_another_host_is_not_from_whoever_was_sending(processes, trace):
    cpus = sorted(os.sched_getaffinity(0))
    with two_hosts() as (near, far):

        def start(host, cpu, script, *port):
            command = ["taskset", "-c", cpu, sys.executable, "-c", script, far.address, *port]
            process = processes.start(*host.inside, *command)
            process.stdout.readline()
            return process

        server = start(far, ",".join(map(str, cpus)), SERVER)
        start(far, cpus[-1], SINK)
        start(near, cpus[0], CLIENT, 7002)
        asker = start(near, cpus[-1], CLIENT, 7000)
        with near.interrupted_by(server.pid):
            tracer = trace("-p", asker.pid)
            print(file=asker.stdin, flush=True)
            asker.stdout.readline()
            tracer.stop()

    waits = Events.read(tracer.recording).of("wait", state="blocked", syscall=RECVFROM)
    assert sum(wait.wake == "network" for wait in waits) > 100
    assert sum(wait.wake == "task" for wait in waits) == 0
