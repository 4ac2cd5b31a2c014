"""When a request starts and ends, and what is shown where none can be seen."""

import json
import os
import signal
import socket
import sys
import time

import pytest
from support.jaeger import eventually
from support.paths import assert_adds_up, start_target
from support.programs import TARGETS, waitspan
from support.tasks import is_asleep

MS = 1_000_000


@pytest.fixture
def jobs(processes):
    return start_target(processes, "requests/jobs.c")


def order(jobs, letters):
    for letter in letters:
        eventually(lambda: is_asleep(jobs.pid))
        print(letter, file=jobs.stdin, flush=True)
        assert jobs.stdout.readline() == "done\n"


def summary_of(tracer):
    return json.loads(waitspan("report", tracer.recording, "--json").stdout)


def test_a_ret_field_obeys_its_lines_condition(jobs, trace):
    tracer = trace(
        *["-p", jobs.pid, "--root", "request", "--span", "consume from.job=arg0"],
        *["--span", f"make if=arg0=={ord('a')} to.job=ret"],
        *["--span", f"make if=arg0=={ord('b')} attr.result=ret"],
    )
    order(jobs, "ab")
    handed_on, kept = tracer.stop()
    assert handed_on.named("consume") and "result" not in handed_on.named("make")[0].attrs
    assert kept.named("make")[0].attrs["result"] == 77
    assert all(span.attrs.get("waitspan.foreign") for span in kept.named("consume"))


def test_a_request_that_skips_its_end_is_lost_and_not_slow(jobs, trace):
    tracer = trace("-p", jobs.pid, "--root", "begin", "--end", "end")
    order(jobs, "eesese")
    roots = tracer.stop()
    assert len(roots) == 4 and not any(root.named("begin")[1:] for root in roots)
    assert tracer.stats["requests_lost"] == 2
    assert "2 requests lost (no end seen for begin)" in tracer.stdout


def test_a_loss_is_known_though_its_thread_exits_before_it_can_say_so(jobs, trace):
    probes = ["--root", "request", "--mark", "mark", "--max-overhead", "100%"]
    tracer = trace("-p", jobs.pid, *probes, "--ring-kib", 16)
    os.kill(tracer.process.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, tracer.process.pid, os.WSTOPPED)
    # A tick falls due before the loss, and is made after it.
    time.sleep(0.25)
    jobs.communicate("m\n")
    os.kill(tracer.process.pid, signal.SIGCONT)
    roots = tracer.wait()
    cut = [root for root in roots if len(root.events) < 100]
    assert cut and not any(root.attrs["waitspan.complete"] for root in cut)


def test_with_no_probes_a_deadlock_is_on_the_screen(jobs, trace):
    tracer = trace("-p", jobs.pid, "--duration", "2.5s")
    print("d", file=jobs.stdin, flush=True)
    (stall,) = [root for root in tracer.wait() if root.attrs["waitspan.unfinished"]]
    assert stall.name == "stall" and stall.attrs["thread.id"] == jobs.pid
    assert len(summary_of(tracer)["stuck"]) == 1 and "stuck" in tracer.stdout


@pytest.fixture
def served(processes, trace):
    """A tracer with no probes, its target, and a connection to that."""
    server = processes.start(sys.executable, TARGETS / "requests/server.py")
    port = int(server.stdout.readline())
    tracer = trace("-p", server.pid)
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield tracer, server, client


def ask(client, request, reply):
    client.send(request)
    assert client.recv(len(reply), socket.MSG_WAITALL) == reply


def test_a_reply_lasts_until_its_last_write_by_any_system_call(served):
    tracer, _, client = served
    for request in b"w", b"v", b"m", b"f", b"s":
        ask(client, request, b"headbody")
    roots = tracer.stop()
    assert [root.total("sleep") > 45 * MS for root in roots] == [True] * 5
    assert tracer.stats["multiplexed_connections"] == 0
    for root in roots:
        assert_adds_up(root)


def test_a_request_that_is_read_by_splice_is_timed_too(processes, trace):
    server = processes.start(sys.executable, TARGETS / "requests/server.py", "splice")
    port = int(server.stdout.readline())
    tracer = trace("-p", server.pid)
    with socket.create_connection(("127.0.0.1", port)) as client:
        for _ in range(3):
            ask(client, b"s", b"headbody")
        roots = tracer.stop()
    assert [root.total("sleep") > 45 * MS for root in roots] == [True] * 3
    assert not any("waitspan.unread_ns" in root.attrs for root in roots)


def test_a_connection_that_outlives_its_listener_is_told_from_a_clients(processes, trace):
    server = processes.start(sys.executable, TARGETS / "requests/server.py")
    address = ("127.0.0.1", int(server.stdout.readline()))
    # The decoy: a traced client whose port is from bind(), as a server's is.
    script = (
        f"import socket; s = socket.create_connection({address}, source_address=('127.0.0.1', 0))\n"
        "while True: s.send(b'w'); print(s.recv(8, socket.MSG_WAITALL), flush=True); input()"
    )
    client = processes.start(sys.executable, "-c", script)
    assert "headbody" in client.stdout.readline()
    tracer = trace("-p", server.pid, "-p", client.pid)
    for _ in range(3):
        print(file=client.stdin, flush=True)
        assert "headbody" in client.stdout.readline()
    roots = tracer.stop()
    assert [root.resource["process.pid"] for root in roots] == [server.pid] * 3
    assert all(root.total("sleep") > 45 * MS for root in roots)


def test_a_request_starts_when_its_bytes_arrive(served):
    tracer, server, client = served
    ask(client, b"q", b"q")
    os.kill(server.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, server.pid, os.WSTOPPED)
    # The decoy: it is stopped for longer than the request waits.
    time.sleep(0.3)
    asked = time.monotonic_ns()
    client.send(b"q")
    time.sleep(0.3)
    os.kill(server.pid, signal.SIGCONT)
    assert client.recv(1) == b"q"
    latency = time.monotonic_ns() - asked
    _, late = tracer.stop()
    assert late.attrs["waitspan.cause"] == "stopped"
    assert 290 * MS < late.attrs["waitspan.unread_ns"] <= late.duration <= latency + MS


def test_a_multiplexed_connection_gives_no_latencies(served):
    tracer, _, client = served
    for _ in range(6):
        client.send(b"l")
        replies = b""
        while b"l" not in replies:
            client.send(b"q")
            replies = client.recv(1)
            replies += client.recv(1) if replies == b"l" else b""
    # The decoy: a wait for the client's next request is no stall.
    time.sleep(0.3)
    ask(client, b"q", b"q")
    assert all(root.total("sleep") + root.total("peer") < 290 * MS for root in tracer.stop())
    assert tracer.stats["multiplexed_connections"] == 1
    assert "multiplexed connection" in tracer.stdout and "p50" not in tracer.stdout
