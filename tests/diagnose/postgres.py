import os
import re
import signal
import subprocess
from pathlib import Path

from support.jaeger import eventually

from diagnose.answer import Answer, Party
from diagnose.cgroups import throttled
from diagnose.disks import LIMITED, by_neighbour, neighbour, own_drive
from diagnose.playing import Plot, scene
from diagnose.releases import server_program
from diagnose.stage import children, run, stopped

USER = "postgres"
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


class Postgres:
    """A server on a Unix socket, with pgbench's tables. `wal` is a folder for its log."""

    def __init__(self, stage, wal=None, home=None, primary=None):
        self.stage, self.home = stage, home or stage.scratch / ("standby" if primary else "primary")
        inside, server = server_program(stage, "postgres")
        self.launch, self.programs = [*inside, *AS_NOBODY], server.parent
        self.environment = os.environ | {
            "PGHOST": str(self.home),
            "PGUSER": USER,
            "PGDATABASE": USER,
        }
        self.home.mkdir()
        for folder in filter(None, [self.home, wal]):
            os.chown(folder, NOBODY, NOBODY)
        data = self.home / "data"
        if primary:
            source = f"host={primary.home} user={USER} application_name=standby"
            self.run("pg_basebackup", "-d", source, "-D", data, "-R", "-c", "fast", "--no-sync")
        else:
            wal_options = ["--waldir", wal / "wal"] if wal else []
            self.run("initdb", "--no-sync", "--auth=trust", "-U", USER, *wal_options, data)
        options = ["-D", data, "-k", self.home, "-h", "", "-c", "dynamic_shared_memory_type=mmap"]
        process = stage.start(*self.launch, server, *options, stderr=subprocess.DEVNULL, cwd="/")
        stage.callback(process.wait)
        stage.callback(process.send_signal, signal.SIGQUIT)
        self.pid = process.pid
        self.party = Party("PostgreSQL", known_as="postgres")
        ready = [*self.launch, self.programs / "pg_isready", "-q"]
        eventually(lambda: subprocess.run(ready, cwd="/", env=self.environment).returncode == 0)
        if not primary:
            self.run("pgbench", "--initialize")

    def run(self, tool, *arguments):
        return run(*self.launch, self.programs / tool, *arguments, cwd="/", env=self.environment)

    def query(self, sql):
        return self.run("psql", "-XAtc", sql)

    def configure(self, **settings):
        for name, value in settings.items():
            self.query(f"ALTER SYSTEM SET {name} = '{value}'")
        self.query("SELECT pg_reload_conf()")

    def bench(self, *options, script=None, name="pgbench"):
        """Starts pgbench, which runs until the scene is over."""
        if script:
            (self.home / name).write_text(script)
            options = (*options, "--file", self.home / name)
        return self.stage.start(
            *[*self.launch, self.programs / "pgbench", "--no-vacuum", "--time", 600],
            *options,
            env={**self.environment, "PGAPPNAME": name},
            stderr=subprocess.DEVNULL,
            cwd="/",
        )

    def client(self, name, rate, *statements, kind="sql", **options):
        return self.stage.client(name, rate, kind, "postgres", self.home, *statements, **options)

    def holder(self, *statements, name="holder"):
        """Runs these as the stall is planted, and commits as it is released."""
        return self.client(
            name, 50, "BEGIN", *statements, "wait", "COMMIT", kind="script", when="once"
        )

    def standby(self):
        standby = Postgres(self.stage, primary=self)
        self.configure(synchronous_standby_names="standby")
        eventually(lambda: self.query("SELECT sync_state FROM pg_stat_replication") == "sync")
        return standby

    def backend(self, name):
        return int(
            self.query(f"SELECT pid FROM pg_stat_activity WHERE application_name = '{name}'")
        )


INSERT = "INSERT INTO pgbench_history (delta) VALUES (1)"
LOOK_UP = "SELECT abalance FROM pgbench_accounts WHERE aid = 7"


UPDATE = "UPDATE pgbench_branches SET {} WHERE bid = 1"
COUNT_UP, FILL = UPDATE.format("bbalance = bbalance + 1"), UPDATE.format("filler = 'secret'")
FILLED = "UPDATE pgbench_branches SET filler = ? WHERE bid = ?"


def blocked_by(postgres, holder, victims, state, statement, idle=True, **details):
    """The answer names the holder's session and its last statement, with no literal."""
    pid = postgres.backend("holder")
    shows = (
        f"waitspan.holder.session={pid}$",
        "waitspan.holder.statement=" + re.escape(statement),
        f"waitspan.holder.idle_in_transaction={idle}",
        f"waitspan.state={state}",
    )
    bystanders = [
        *victims,
        postgres.client("reader", 50, "SELECT 7"),
        Party("the postmaster", (postgres.pid,)),
    ]
    owners = [Party("the holder's backend", (pid,)), holder]
    answer = Answer(("peer",), owners, bystanders, shows=shows, says=f"session {pid}", **details)
    return Plot([postgres.pid], answer)


@scene
def row_lock(stage):
    """A client updates a row, and idles before it commits. Others queue behind each other."""
    postgres = Postgres(stage)
    holder, writer = postgres.holder(FILL), postgres.client("writer", 5, COUNT_UP)
    return blocked_by(postgres, holder, [writer], "Lock:", FILLED)


@scene
def lone_waiter(stage):
    """The same with one waiter, so that a tracer which attaches late sees no probe fire for it."""
    postgres = Postgres(stage)
    holder = postgres.holder(FILL)
    writer = postgres.client("writer", 50, "nap", COUNT_UP, kind="script", when="once")
    return blocked_by(postgres, holder, [writer], "Lock:transactionid", FILLED)


@scene
def lock_timeout(stage):
    """The waiters give up after half a second."""
    postgres = Postgres(stage)
    postgres.configure(lock_timeout="500ms")
    holder, writer = postgres.holder(FILL), postgres.client("writer", 1.5, COUNT_UP)
    return blocked_by(postgres, holder, [writer], "Lock:", FILLED)


@scene
def table_lock_queue(stage):
    """A reader idles in its transaction, ALTER TABLE waits for it, and other readers for that."""
    postgres = Postgres(stage)
    holder = postgres.holder(LOOK_UP)
    alter = "ALTER TABLE pgbench_accounts ADD note text"
    victims = [
        postgres.client("migration", 50, "nap", alter, kind="script", when="once"),
        postgres.client("victim", 5, LOOK_UP),
    ]
    return blocked_by(postgres, holder, victims, "Lock:relation", LOOK_UP.replace("7", "?"))


@scene
def advisory_lock(stage):
    """A session keeps an advisory lock, and is in no transaction."""
    postgres = Postgres(stage)
    script = ["SELECT pg_advisory_lock(1)", "wait", "SELECT pg_advisory_unlock(1)"]
    holder = postgres.client("holder", 50, *script, kind="script", when="once")
    victim = postgres.client("victim", 5, "SELECT pg_advisory_xact_lock(1)")
    return blocked_by(
        postgres, holder, [victim], "Lock:advisory", "SELECT pg_advisory_lock(?)", idle=False
    )


@scene
def postgres_deadlock(stage):
    """Two sessions update two rows in opposite orders, until the server notices after 4 s."""
    postgres = Postgres(stage)
    postgres.configure(deadlock_timeout="4s")
    rows = [f"UPDATE pgbench_tellers SET tbalance = 0 WHERE tid = {n}" for n in (1, 2)]
    for name, (first, second) in {"debit": rows, "credit": rows[::-1]}.items():
        postgres.client(
            name, 50, "BEGIN", first, "nap", second, "COMMIT", kind="script", when="once"
        )
    owners = [Party(name, (postgres.backend(name),)) for name in ("debit", "credit")]
    bystanders = [postgres.client("reader", 50, LOOK_UP)]
    answer = Answer(
        ("peer",), owners, bystanders, deadlock=True, shows=("waitspan.holder.session=",)
    )
    return Plot([postgres.pid], answer)


@scene
def slow_in_pipeline(stage):
    """The second statement of each pipeline is the slow one."""
    postgres = Postgres(stage)
    pipeline = postgres.client(
        "piper", 3, LOOK_UP, "SELECT pg_sleep(0.4)", kind="pipeline", when="planted"
    )
    bystanders = [pipeline, postgres.client("reader", 50, LOOK_UP)]
    answer = Answer(
        ("sleep",),
        [postgres.party],
        bystanders,
        shows_after=(r"waitspan.title=SELECT pg_sleep\(\?\)",),
    )
    return Plot([postgres.pid], answer)


@scene
def stopped_standby(stage):
    """Commits wait for an untraced synchronous standby, whose receiver is stopped."""
    postgres = Postgres(stage)
    standby = postgres.standby()
    (receiver,) = (
        pid
        for pid in children(standby.pid)
        if "walreceiver" in Path(f"/proc/{pid}/cmdline").read_text()
    )
    clients = [postgres.client("writer", 5, INSERT), postgres.client("reader", 50, LOOK_UP)]

    owners = [Party("the standby", (receiver,), known_as="standby|walreceiver")]
    answer = Answer(("peer", "stopped"), owners, clients, shows=("waitspan.state=IPC:SyncRep",))
    return Plot([postgres.pid], answer, stopped(receiver))


@scene
def checkpoint(stage):
    """A checkpoint floods the drive that the log is on too."""
    folder, drive = own_drive(stage)
    postgres = Postgres(stage, home=folder / "postgres")
    postgres.configure(checkpoint_flush_after=0, bgwriter_lru_maxpages=0, max_wal_size="4GB")
    postgres.query("CREATE TABLE filler AS SELECT repeat('x', 900) FROM generate_series(1, 100000)")
    os.sync()
    postgres.query("SELECT count(*) FROM filler")
    postgres.client("admin", 50, "CHECKPOINT", kind="script", when="once")
    clients = [postgres.client("writer", 10, INSERT), postgres.client("reader", 50, "SELECT 7")]
    owner = Party("PostgreSQL", known_as="postgres|checkpointer")
    answer = Answer(
        ("disk",),
        [owner],
        clients,
        150,
        reason="own_load",
        shows=("waitspan.holder.process=checkpointer",),
        request="INSERT",
    )
    return Plot([postgres.pid], answer, drive.taking(megabytes_a_second=20))


@scene
def pooler_queue(stage):
    """A slow statement takes the one connection of a pgbouncer that is traced with the server."""
    postgres = Postgres(stage)
    (settings := postgres.home / "pooler.ini").write_text(
        f"[databases]\npostgres = host={postgres.home} user={USER}\n[pgbouncer]\nauth_type = any\n"
        f"listen_port = 5432\nunix_socket_dir = {postgres.home}/pooler\n"
        "pool_mode = transaction\ndefault_pool_size = 1\n"
    )
    run(*AS_NOBODY, "mkdir", postgres.home / "pooler")
    pooler = stage.start(*AS_NOBODY, "/usr/sbin/pgbouncer", settings, stderr=subprocess.DEVNULL)
    eventually((postgres.home / "pooler/.s.PGSQL.5432").exists)
    way = ["postgres", postgres.home / "pooler"]
    stage.client("hog", 50, "script", *way, "SELECT pg_sleep(4)", when="once")
    reader = stage.client("reader", 3, "sql", *way, LOOK_UP)
    owners = [postgres.party, Party("pgbouncer", (pooler.pid,))]
    return Plot(
        [postgres.pid, pooler.pid],
        Answer(("sleep",), owners, [reader], victims={"reader": "waitspan.cause="}),
    )


def committing(stage, folder, rate, **details):
    """Commits wait for the write-ahead log, often while another backend syncs it."""
    postgres = Postgres(stage, wal=folder)
    clients = [
        postgres.client("writer", rate, INSERT),
        postgres.client("reader", 50, LOOK_UP),
    ]
    details = {"causes": ("disk",), "slow_ms": 50, "object": "/disk/wal/"} | details
    # The WAL writer takes its turn at syncing, and commits then wait for that.
    owner = Party("PostgreSQL", known_as="postgres|walwriter")
    return postgres.pid, Answer(owners=[owner], bystanders=clients, **details)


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
