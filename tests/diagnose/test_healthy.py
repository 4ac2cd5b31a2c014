"""Each database, well and replicating under a mixed load, shows no stall and its clients' times."""

import json
import os
import statistics
import time

import pytest
from support.programs import waitspan

from diagnose import mysql, postgres, redis
from diagnose.readings import read_requests
from diagnose.stage import Stage

SECONDS = int(os.environ.get("HEALTHY_SECONDS", 30))
MS = 1_000_000
# A client in Python has a round trip, and threads that take turns.
ROUND_TRIP, LONGEST_ROUND_TRIP = 1.5 * MS, 30 * MS


def load_postgres(stage):
    server = postgres.Postgres(stage)
    standby = server.standby()
    server.client("main", 60, "SELECT pg_sleep(0.01), 'secret'")
    server.client("mixed", 20, postgres.LOOK_UP, postgres.INSERT, postgres.FILL)
    return server.pid, standby.pid


def load_mysql(stage):
    server = mysql.Mysql(stage)
    replica = server.replica()
    server.client("main", 60, "SELECT SLEEP(0.01), 'secret'")
    server.client("mixed", 20, mysql.LOOK_UP, mysql.COUNT_UP, mysql.FILL)
    return server.pid, replica.pid


def load_redis(stage):
    server = redis.Redis(stage, stage.scratch, "--repl-diskless-sync-delay", 0)
    replica = redis.Redis(stage, stage.scratch, "--replicaof", "127.0.0.1", server.port)
    while server.command("wait", 1, 100) != "1":
        pass
    server.client(60, "debug", "sleep", 0.003, name="main")
    server.client(20, "set", "secret", "secret", name="mixed")
    stage.start("redis-cli", "-s", server.socket, "-r", -1, "blpop", "secret_list", 2)
    stage.start("redis-cli", "-s", server.socket, "-r", -1, "-i", 1, "secret")
    return server.pid, replica.pid


@pytest.mark.parametrize("load", [load_postgres, load_mysql, load_redis])
def test_a_healthy_server_shows_no_stall_and_its_clients_latency(load, tmp_path, needs_root):
    (tmp_path / "clients").mkdir()
    with Stage(tmp_path, None) as stage:
        pids = ",".join(map(str, load(stage)))
        outputs = ["-o", tmp_path / "t.jsonl", "-o", tmp_path / "run.wspan"]
        options = ["--duration", f"{SECONDS}s", "--json", "--max-rate", 0, *outputs]
        shown = json.loads(waitspan("trace", "-p", pids, *options).stdout)
        end = shown["start_ns"] + shown["elapsed_ns"]
        time.sleep(0.1)
    times = [
        each.answered - each.sent
        for each in read_requests(tmp_path, end)
        if shown["start_ns"] < each.sent and each.answered < end
    ]

    assert shown["incidents"] == shown["stuck"] == [] and not shown["counters"]["requests_lost"]
    assert shown["requests"] == pytest.approx(len(times), rel=0.05)
    assert 0 <= statistics.median(times) * 1.01 - shown["latency"]["p50_ns"] < ROUND_TRIP
    assert -ROUND_TRIP < max(times) - shown["latency"]["max_ns"] < LONGEST_ROUND_TRIP
    assert "secret" not in (tmp_path / "t.jsonl").read_text().lower()
