"""The Redis profile against a real server: whose latency it gives, with probes in and out."""

import contextlib
import json
import re
import socket
import time

import pytest
from diagnose.cgroups import frozen
from diagnose.releases import REDIS, server_program
from support.events import Events
from support.jaeger import eventually, free_ports

MS = 1_000_000
EAGER_THREADS = ["--events-per-io-thread", 0] if "valkey" in REDIS else []
SCRIPT = """
local function now() local t = redis.call('time') return t[1] * 1000 + t[2] / 1000 end
if rawget(_G, 'os') then now = function() return os.clock() * 1000 end end
local stop = now() + 700
while now() < stop do end
"""


class Client:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.replies = self.socket.makefile("rb")

    def send(self, *words):
        parts = "".join(f"${len(str(word))}\r\n{word}\r\n" for word in words)
        self.socket.sendall(f"*{len(words)}\r\n{parts}".encode())

    def ask(self, *words):
        """Returns the reply's first line."""
        self.send(*words)
        return self.replies.readline().strip()


@pytest.fixture
def start_redis(processes, tmp_path):
    """DATABASES and REDIS choose the server, as for the diagnosis suite."""
    stack = contextlib.ExitStack()
    inside, program = server_program(stack, REDIS)

    def connect(port):
        with contextlib.suppress(ConnectionRefusedError):
            return Client(port)

    def start(*options):
        (port,) = free_ports(1)
        server = processes.start(
            *[*inside, program, "--bind", "127.0.0.1", "--port", port, "--dir", tmp_path],
            *["--save", "", "--logfile", "/dev/null", "--enable-debug-command", "yes", *options],
        )
        server.port, server.client = port, eventually(lambda: connect(port))
        return server

    with stack:
        yield start


def commands(roots):
    return {root.attrs.get("db.operation.name"): root for root in roots}


@pytest.mark.parametrize("threads", [1, 3])
def test_a_command_behind_a_slow_one_has_its_clients_latency(threads, start_redis, trace):
    """Redis from 8 and Valkey read every command on an I/O thread, if they have one."""
    redis = start_redis("--io-threads", threads, *EAGER_THREADS)
    other = Client(redis.port)
    tracer = trace("-p", redis.pid)
    assert other.ask("ping") == b"+PONG"
    redis.client.send("debug", "sleep", 0.6)
    time.sleep(0.2)
    asked = time.monotonic_ns()
    assert other.ask("get", "key") == b"$-1"
    latency = time.monotonic_ns() - asked
    get = commands(tracer.stop())["get"]
    assert 0.8 * latency < get.duration <= latency + MS
    assert threads > 1 or 0.8 * latency < get.attrs["waitspan.unread_ns"] <= get.duration
    assert get.attrs["waitspan.cause"] == "sleep" and get.attrs["waitspan.behind.requests"] == 1


def test_a_paused_command_is_slow_and_says_why(start_redis, trace):
    redis = start_redis()
    tracer = trace("-p", redis.pid)
    for value in range(3):
        assert redis.client.ask("set", "key", value) == b"+OK"
    assert Client(redis.port).ask("client", "pause", 400, "write") == b"+OK"
    assert redis.client.ask("set", "key", "late") == b"+OK"
    (paused,) = (root for root in tracer.stop() if root.duration > 300 * MS)
    assert paused.name == "SET" and "CLIENT PAUSE" in paused.attrs["waitspan.state"]
    assert not tracer.stats["requests_lost"]


def test_a_command_that_a_busy_script_lets_in_is_a_request_of_its_own(start_redis, trace):
    redis = start_redis("--busy-reply-threshold", 400)
    other = Client(redis.port)
    tracer = trace("-p", redis.pid)
    # Each look at Redis 7's clock is a probe hit, and the guard would take the probes out.
    redis.client.send("eval", SCRIPT.replace("do end", "do for i = 1, 1e6 do end end"), 0)
    time.sleep(0.1)
    asked = time.monotonic_ns()
    assert other.ask("get", "key").startswith(b"-BUSY")
    latency = time.monotonic_ns() - asked
    redis.client.replies.readline()
    script, refused = tracer.stop()
    assert script.name == "EVAL" and script.duration > 690 * MS and not script.failed
    assert refused.failed and 0.8 * latency < refused.duration <= latency + MS


def test_a_large_reply_lasts_until_a_slow_reader_has_made_room(start_redis, trace):
    redis = start_redis()
    size = 50 << 20
    redis.client.ask("setrange", "large", size - 1, "x")
    tracer = trace("-p", redis.pid)
    redis.client.ask("get", "large")
    time.sleep(0.5)
    assert len(redis.client.replies.read(size + 2)) == size + 2
    (get,) = tracer.stop()
    assert get.duration > 500 * MS and get.attrs["waitspan.reason"] == "receive_window"
    assert get.attrs["waitspan.culprit.object"] == "{}:{}".format(
        *redis.client.socket.getsockname()
    )


def test_long_polls_and_replication_are_counted_apart(start_redis, trace):
    primary = start_redis("--repl-diskless-sync-delay", 0)
    replica = start_redis("--replicaof", "127.0.0.1", primary.port)
    eventually(lambda: primary.client.ask("wait", 1, 100) == b":1")
    tracers = [trace("-p", server.pid) for server in (primary, replica)]
    assert primary.client.ask("set", "key", 1) == b"+OK"
    # Long enough for the replica to send an acknowledgement.
    assert primary.client.ask("blpop", "empty", 1.3) == b"*-1"
    assert replica.client.ask("exists", "key") == b":1"
    assert [list(commands(tracer.stop())) for tracer in tracers] == [["set"], ["exists"]]
    assert tracers[0].stats["long_polls"] == 1
    for tracer in tracers:
        assert tracer.stats["background_requests"] and not tracer.stats["requests_lost"]
        assert "nothing was stuck" in tracer.stdout


def test_stalls_are_reported_while_the_probes_are_out(start_redis, trace, processes):
    redis = start_redis()
    tracer = trace("-p", redis.pid, "--duty", "1%", "--slower-than", "150ms")
    burst = ["redis-benchmark", "-p", redis.port, "-P", 16, "-t", "get", "-n", 300_000, "-q"]
    processes.start(*burst).communicate()
    burst_ended = time.time_ns()
    for _ in range(3):
        assert redis.client.ask("debug", "sleep", 0.3) == b"+OK"
    # The decoy: it is idle for longer than any stall.
    time.sleep(0.8)
    assert redis.client.ask("eval", SCRIPT, 0) == b"$-1"
    roots = [root for root in tracer.stop() if root.end > burst_ended and root.duration > 150 * MS]
    *sleeps, script = sorted(roots, key=lambda root: root.start)
    assert [root.total("sleep") > 290 * MS for root in sleeps] == [True] * 3
    assert script.total("cpu") + script.total("runqueue") > 690 * MS
    assert "slept" in tracer.stdout and re.search("was computing|waited for a CPU", tracer.stdout)


def test_a_busy_server_reports_few_of_its_bytes_while_the_probes_are_out(
    start_redis, trace, processes
):
    redis = start_redis()
    tracer = trace("-p", redis.pid, "--duty", "1%")
    burst = ["redis-benchmark", "-p", redis.port, "-t", "get", "-n", 50_000, "-q"]
    processes.start(*burst).communicate()
    tracer.stop()
    messages = Events.read(tracer.recording).of("send", "receive")
    assert 1000 < len(messages) < 25_000  # of 100,000


def test_a_server_that_was_thawed_is_no_longer_said_to_be_stopped(start_redis, trace):
    redis = start_redis()
    tracer = trace("-p", redis.pid, "--json")
    with frozen(redis.pid):
        time.sleep(1.3)  # so that a listing finds its idle threads frozen
    thawed = time.time_ns()
    time.sleep(1.3)
    assert redis.client.ask("ping") == b"+PONG"
    tracer.stop()
    (stop,) = json.loads(tracer.stdout)["targets"]
    assert stop["kind"] == "stopped" and stop["end_ns"] < thawed
