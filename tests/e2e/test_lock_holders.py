"""A database's lock changes hands while a statement waits: who is named is who has it now."""

import json
import re
import subprocess
import time

import pytest
from diagnose.mysql import Mysql
from diagnose.postgres import Postgres
from diagnose.stage import Stage

TABLES = "CREATE TABLE t (n int PRIMARY KEY); CREATE TABLE u (n int); INSERT INTO t VALUES (1)"


class Session:
    def __init__(self, stage, server):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        if isinstance(server, Postgres):
            psql = [*server.launch, server.programs / "psql", "-XAtq"]
            self.client = stage.start(*psql, env=server.environment, cwd="/", **pipes)
            self.id = int(self.ask("SELECT pg_backend_pid()"))
        else:
            options = ["--no-defaults", "-S", server.socket, "-u", "root", "-Nsn", "shop"]
            self.client = stage.start("mariadb", *options, **pipes)
            self.id = int(self.ask("SELECT connection_id()"))

    def send(self, sql):
        print(f"{sql};", file=self.client.stdin, flush=True)

    def ask(self, sql):
        """The last statement gives one row."""
        self.send(sql)
        return self.client.stdout.readline()


@pytest.fixture(scope="module", params=[Postgres, Mysql])
def server(request, needs_root, tmp_path_factory):
    with Stage(tmp_path_factory.mktemp("locks"), None) as stage:
        server = request.param(stage)
        server.query(("USE shop;" if request.param is Mysql else "") + TABLES)
        yield server


@pytest.fixture
def sessions(server, tmp_path):
    with Stage(tmp_path, None) as stage:
        yield [Session(stage, server) for _ in range(4)]


def sessions_named(tracer):
    """By each incident that lasts, once the waiters have been stuck for long enough to be one."""
    time.sleep(1.3)
    tracer.stop()
    lasting = [each for each in json.loads(tracer.stdout)["incidents"] if each["end_ns"] is None]
    return [set(map(int, re.findall(r"session (\d+)", each["summary"]))) for each in lasting]


@pytest.mark.parametrize("leaver", [0, 1])
def test_a_reader_that_has_committed_is_not_named(leaver, server, sessions, trace):
    tracer = trace("-p", server.pid, "--json")
    for reader in sessions[:2]:
        reader.ask("BEGIN; SELECT count(*) FROM t")
    sessions[2].send("ALTER TABLE t ADD CHECK (n > 0)")
    time.sleep(0.3)
    sessions[leaver].ask("COMMIT; BEGIN; SELECT count(*) FROM u")

    stayer = {sessions[1 - leaver].id}
    # MariaDB shows one holder, and only as the wait begins.
    is_mariadb = isinstance(server, Mysql) and not server.is_mysql
    assert sessions_named(tracer) in ([[stayer], [set()]] if is_mariadb else [[stayer]])


def test_a_row_is_held_by_the_waiter_that_got_it(server, sessions, trace):
    first, second, third, _ = sessions
    lock = "BEGIN; SELECT n FROM t WHERE n = 1 FOR UPDATE"
    tracer = trace("-p", server.pid, "--json")
    first.ask(lock)
    for waiter in (second, third):
        waiter.send(lock)
        time.sleep(0.15)
    first.ask("COMMIT; BEGIN; SELECT count(*) FROM u")
    assert sessions_named(tracer) == [{second.id}]


def test_two_holders_are_two_incidents(server, sessions, trace):
    tracer = trace("-p", server.pid, "--json")
    for holder, waiter, table in zip(sessions[:2], sessions[2:], "tu", strict=True):
        holder.ask(f"BEGIN; SELECT count(*) FROM {table}")
        waiter.send(f"ALTER TABLE {table} ADD CHECK (n > 0)")
    assert sorted(sessions_named(tracer), key=min) == [{holder.id} for holder in sessions[:2]]
