import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from support.jaeger import eventually

from diagnose.disks import own_disk, throttled
from diagnose.scoring import Answer, scene
from diagnose.stage import children, run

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

    def backend(self, name):
        sql = f"SELECT pid FROM pg_stat_activity WHERE application_name = '{name}' AND query != ''"
        return int(eventually(lambda: self.query(sql + " AND xact_start IS NOT NULL")))


HOLDER = """BEGIN;
UPDATE pgbench_branches SET filler = 'secret' WHERE bid = {row};
\\sleep 400 ms
COMMIT;
\\sleep 100 ms
"""
WAITER = "UPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = 1;\n\\sleep 20 ms\n"


@scene("PostgreSQL", slow_ms=200)
def row_lock(stage, planted):
    """A client updates a row, and idles before it commits. When healthy, it is another row."""
    postgres = Postgres(stage)
    postgres.query("INSERT INTO pgbench_branches VALUES (2, 0)")
    postgres.bench("--skip-some-updates", "--client", 2, "--rate", 200)
    client = postgres.bench(script=HOLDER.format(row=1 if planted else 2), name="holder")
    holder = postgres.backend("holder")
    with stage.traced(postgres.pid):
        # By then the holder's statement has been seen. The waiter's backend is a new one.
        time.sleep(0.6)
        postgres.bench(script=WAITER, name="waiter")
        time.sleep(6)

    def names_the_holder(root):
        statement = "UPDATE pgbench_branches SET filler = ? WHERE bid = ?;"
        spans = [span for span in root.walk() if span.on_path]
        return any(
            span.attrs.get("postgresql.wait_event") == "Lock:transactionid" for span in spans
        ) and any(
            span.resource["process.pid"] == holder and statement in span.attrs.values()
            for span in spans
        )

    # The holder waits for its client, which is a peer until it has been seen to sleep.
    return Answer(("peer", "sleep"), (client.pid,), evidence=names_the_holder)


@scene("PostgreSQL", slow_ms=50, natural=True)
def slow_wal_disk(stage, planted):
    """Commits wait for the write-ahead log, mostly while another backend syncs it."""
    folder = stage.scratch / "disk"
    device = stage.enter_context(own_disk(folder))
    postgres = Postgres(stage, wal=folder)
    postgres.bench("--skip-some-updates", "--protocol=prepared", "--client", 4, "--rate", 400)
    eventually(lambda: postgres.query("SELECT count(*) > 10 FROM pgbench_history") == "t")
    pids = (postgres.pid, *children(postgres.pid))
    with throttled(device, pids, 40 if planted else None), stage.traced(postgres.pid):
        time.sleep(3)
    return Answer(("disk",), pids, object="/disk/wal/")
