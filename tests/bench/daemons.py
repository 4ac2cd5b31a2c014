"""Rows on RocksDB, Redis and PostgreSQL."""

import json
import re
import shutil
import subprocess
import time
from pathlib import Path

from diagnose.postgres import Postgres
from diagnose.redis import Redis
from diagnose.stage import run
from support.jaeger import eventually
from support.programs import WAITSPAN

from bench import tools
from bench.figures import Figure, interleave, row
from bench.load import Run, cpu_added, run_load, run_traced, throughput_lost, untraced_rate

DUTY = ["--duty", "10%"]
FILL = ["db_bench", "--benchmarks=fillrandom", "--num=100000000"]


def db_bench(bench, *options):
    """Unsynced writes. With options, under `waitspan trace OPTIONS -- db_bench`."""
    database, stats = bench.scratch / "db", bench.scratch / "stats.json"
    tracer = [WAITSPAN, "trace", "--stats", stats, *options, "--"] if options else []
    said = run(*tracer, *FILL, f"--db={database}", f"--duration={bench.seconds}")
    shutil.rmtree(database)
    if options:
        tools.check_losses(json.loads(stats.read_text()))
        assert json.loads(stats.read_text())["requests"] > 0
    return Run(None, 1e6 / float(re.search(r"([\d.]+) micros/op", said)[1]), None)


def synced_writer(bench):
    """Starts db_bench with an fdatasync for each write. Returns its id, and a count of those."""
    database = f"--db={bench.scratch / 'db'}"
    pid = bench.start(*FILL, database, "--sync=1", stderr=subprocess.DEVNULL).pid

    def writes():
        """Each of its writes is one system call on the log."""
        return int(re.search(r"syscw: (\d+)", Path(f"/proc/{pid}/io").read_text())[1])

    eventually(lambda: writes() > 1000)
    return pid, writes


@row
def rocksdb_sync(bench):
    """db_bench with an fdatasync for each write."""
    pid, writes = synced_writer(bench)

    def load():
        before, start = writes(), time.monotonic()
        time.sleep(bench.seconds)
        count = writes() - before
        return count, count / (time.monotonic() - start)

    def floor():
        functions = ["rocksdb::DBImpl::WriteImpl", "rocksdb::WritableFileWriter::Sync"]
        with tools.scheduler_floor(), tools.floor("uprobes", pid, *functions):
            return run_load(load, [pid])

    rounds = interleave(
        bench.rounds,
        plain=lambda: run_load(load, [pid]),
        floor=floor,
        ours=lambda: run_traced(load, [pid], *tools.UNGUARDED),
    )
    yield untraced_rate("db_bench --sync=1", rounds)
    yield throughput_lost("db_bench --sync=1, the floor", rounds, "floor")
    yield throughput_lost("db_bench --sync=1", rounds, "ours")


def brief_requests(what, rounds):
    yield untraced_rate(what, rounds)
    yield throughput_lost(f"{what}, --duty 10%", rounds, "duty", 10)
    yield throughput_lost(f"{what}, defaults", rounds, "defaults")


@row
def rocksdb(bench):
    """db_bench with writes of a few microseconds."""
    rounds = interleave(
        bench.rounds,
        plain=lambda: db_bench(bench),
        duty=lambda: db_bench(bench, *tools.EXPORT, *DUTY),
        defaults=lambda: db_bench(bench, *tools.EXPORT),
    )
    yield from brief_requests("db_bench --sync=0", rounds)


def redis_load(bench, server):
    """A load that lasts about as long as a run should, when nothing traces it."""

    def load(count):
        said = run("redis-benchmark", "-s", server.socket, "-t", "set", "-n", count, "--csv")
        return count, float(re.search(r'"SET","([\d.]+)"', said)[1])

    count = int(load(50_000)[1] * bench.seconds)
    return lambda: load(count)


@row
def redis(bench):
    """redis-benchmark's SET, from 50 clients."""
    server = Redis(bench, bench.scratch)
    load, pids = redis_load(bench, server), [server.pid]
    rounds = interleave(
        bench.rounds,
        plain=lambda: run_load(load, pids),
        duty=lambda: run_traced(load, pids, *DUTY),
        defaults=lambda: run_traced(load, pids),
    )
    yield from brief_requests("Redis SET", rounds)


@row
def postgres(bench):
    """pgbench's TPC-B, saturated and at half of that."""
    server = Postgres(bench)
    pgbench, pids = server.programs / "pgbench", [server.pid]
    # A branch for each client, or they would only queue for one row.
    run(pgbench, "--initialize", "--scale=8", env=server.environment)

    def compare(*options):
        def load():
            said = run(
                pgbench, "--client=8", f"--time={bench.seconds}", *options, env=server.environment
            )
            # A backend that exits while the CPU times are being read would be left out.
            time.sleep(0.3)
            count, rate = re.search(r"processed: (\d+).*tps = ([\d.]+)", said, re.DOTALL).groups()
            return int(count), float(rate)

        return interleave(
            bench.rounds,
            plain=lambda: run_load(load, pids),
            ours=lambda: run_traced(load, pids, *tools.UNGUARDED),
        )

    saturated = compare()
    full = untraced_rate("pgbench, saturated", saturated)
    yield full
    yield throughput_lost("pgbench, saturated", saturated, "ours")
    half = compare(f"--rate={full.median / 2:.0f}")
    yield Figure("CPU added to a pgbench transaction at half load", "µs", cpu_added(half, "ours"))


@row
def replay(bench):
    """`report` on a recording of Redis under load, against the first release, which makes it."""
    server, first = Redis(bench, bench.scratch), tools.first_release()
    load, path = redis_load(bench, server), bench.scratch / "redis.wspan"
    with tools.waitspan([server.pid], *tools.UNGUARDED, "-o", path, program=first) as tool:
        load()

    def speed(program):
        return tool.stats["events"] / tools.command_seconds(program, "report", path) / 1e6

    rounds = interleave(bench.rounds, ours=lambda: speed(WAITSPAN), first=lambda: speed(first))
    yield Figure("Replay", "M events/s", [r["ours"] for r in rounds])
    yield Figure(
        "The same, against the first release",
        "×",
        [r["ours"] / r["first"] for r in rounds],
        at_least=2,
    )
