import os
import shutil
import signal
import subprocess
from pathlib import Path

from support.jaeger import eventually

from diagnose.answer import Answer, Party
from diagnose.cgroups import throttled
from diagnose.disks import LIMITED, by_neighbour, neighbour, own_drive
from diagnose.playing import Plot, scene
from diagnose.stage import run

USER = "postgres"


class Postgres:
    """A server on a Unix socket, with pgbench's tables. `wal` is a folder for its log."""

    def __init__(self, stage, wal=None):
        self.stage, self.home = stage, stage.scratch / "postgres"
        self.programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        self.home.mkdir()
        for folder in filter(None, [self.home, wal]):
            shutil.chown(folder, USER)
        own = {"user": USER, "cwd": self.home}
        wal_options = ["--waldir", wal / "wal"] if wal else []
        run(self.programs / "initdb", "--no-sync", "--auth=trust", *wal_options, "data", **own)
        server = stage.start(
            *[self.programs / "postgres", "-D", "data", "-k", self.home, "-h", ""],
            stderr=subprocess.DEVNULL,
            **own,
        )
        stage.callback(server.wait)
        stage.callback(server.send_signal, signal.SIGQUIT)
        self.pid = server.pid
        self.environment = {**os.environ, "PGHOST": str(self.home), "PGUSER": USER}
        ready = [self.programs / "pg_isready", "-q"]
        eventually(lambda: subprocess.run(ready, env=self.environment).returncode == 0)
        run(self.programs / "pgbench", "--initialize", env=self.environment)

    def query(self, sql):
        return run(self.programs / "psql", "-XAtc", sql, env=self.environment)

    def bench(self, *options, script=None, name="pgbench"):
        """Starts pgbench, which runs until the scene is over."""
        if script:
            (self.home / name).write_text(script)
            options = (*options, "--file", self.home / name)
        return self.stage.start(
            *[self.programs / "pgbench", "--no-vacuum", "--time", 600, *options],
            env={**self.environment, "PGAPPNAME": name},
            stderr=subprocess.DEVNULL,
        )

    def client(self, name, rate, statement, kind="postgres", **options):
        return self.stage.client(name, rate, kind, self.home, statement, **options)

    def backend(self, name):
        return int(
            self.query(f"SELECT pid FROM pg_stat_activity WHERE application_name = '{name}'")
        )


LOOK_UP = "SELECT abalance FROM pgbench_accounts WHERE aid = 7"


@scene
def row_lock(stage):
    """A client updates a row, and idles before it commits."""
    postgres = Postgres(stage)
    update = "UPDATE pgbench_branches SET {} WHERE bid = 1"
    holder = postgres.client(
        "holder", 50, update.format("filler = 'secret'"), "postgres_transaction", when="once"
    )
    clients = [
        postgres.client("writer", 5, update.format("bbalance = bbalance + 1")),
        postgres.client("reader", 50, LOOK_UP),
    ]
    backend = Party("the holder's backend", (postgres.backend("holder"),))
    # The holder waits for its client, which is a peer until it has been seen to sleep.
    answer = Answer(
        ("peer", "sleep"),
        [backend, holder],
        [*clients, Party("the postmaster", (postgres.pid,))],
        shows=("(postgresql.wait_event|waitspan.state)=Lock:",),
        shows_after=(r".*=UPDATE pgbench_branches SET filler = \? WHERE bid = \?",),
    )
    return Plot([postgres.pid], answer)


def committing(stage, folder, rate, **details):
    """Commits wait for the write-ahead log, often while another backend syncs it."""
    postgres = Postgres(stage, wal=folder)
    clients = [
        postgres.client("writer", rate, "INSERT INTO pgbench_history (delta) VALUES (1)"),
        postgres.client("reader", 50, LOOK_UP),
    ]
    server = Party("PostgreSQL", known_as="postgres")
    details = {"causes": ("disk",), "slow_ms": 50, "object": "/disk/wal/"} | details
    return postgres.pid, Answer(owners=[server], bystanders=clients, **details)


@scene
def limited_wal(stage):
    """The server may write to its log's disk 10 times a second."""
    folder, drive = own_drive(stage)
    pid, answer = committing(stage, folder, 30, slow_ms=80, **LIMITED)
    return Plot([pid], answer, throttled(drive.device, [pid]))


@scene
def slow_wal_drive(stage):
    """The log's drive takes 60 ms over each request."""
    folder, drive = own_drive(stage)
    pid, answer = committing(stage, folder, 20, reason="device")
    return Plot([pid], answer, drive.taking(60))


@scene
def flooded_wal_drive(stage):
    """A neighbour floods the log's drive."""
    folder, drive = own_drive(stage)
    pid, answer = committing(stage, folder, 20, **by_neighbour(drive.device))
    answer.owners.append(Party("the neighbour", (neighbour(stage, "flood", folder),)))
    return Plot([pid], answer, drive.taking(megabytes_a_second=100))
