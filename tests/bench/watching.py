"""Rows for `waitspan watch`, and for full tracing against the floor, both measured in slices."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

from diagnose.postgres import Postgres
from diagnose.redis import Redis
from support.jaeger import eventually
from support.paced import PROBES, Paced
from support.programs import Processes
from support.watching import Watch

from bench import slices, tools
from bench.ceph import profile_symbols
from bench.daemons import synced_writer
from bench.figures import Figure, row

SLICE = 0.2
TRACED_SLICE = 1
STALL_PERIOD = 60
SOAK = 1800


def start_watch(bench, pids, *options):
    """In a process group of its own, and in our session, or SIGTSTP would not stop it."""
    processes = Processes()
    bench.callback(processes.close)

    def start(*command, **more):
        return processes.start(*command, process_group=0, **more)

    watch = Watch(
        start,
        bench.scratch,
        "-p",
        ",".join(map(str, pids)),
        *options,
    )
    bench.callback(watch.stop, signal.SIGINT)
    bench.callback(watch.process.send_signal, signal.SIGCONT)
    return watch


def looks_cpu(watch):
    """Of the processes that it has started, whether or not they have exited."""
    waited_for = Path(f"/proc/{watch.pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    living = slices.family(watch.pid)[1:]
    return sum(map(int, waited_for)) / os.sysconf("SC_CLK_TCK") + tools.cpu_seconds(*living)


def watched_pairs(bench, watch, count, pids):
    """A stopped watcher has no probes in. Returns the pairs, and its looks' CPU for each second."""
    is_stopped = False

    def variant(must_stop):
        nonlocal is_stopped
        if must_stop != is_stopped:
            watch.process.send_signal(signal.SIGTSTP if must_stop else signal.SIGCONT)
            os.waitpid(watch.pid, os.WUNTRACED if must_stop else os.WCONTINUED)
        is_stopped = must_stop
        return slices.measure(count, pids, None if must_stop else watch.pid, SLICE)

    before = looks_cpu(watch)
    pairs = slices.alternate(bench.sliced_seconds, lambda: variant(True), lambda: variant(False))
    watch.process.send_signal(signal.SIGCONT)
    return pairs, (looks_cpu(watch) - before) / sum(traced.length for _, traced in pairs)


def watching_cost(bench, what, count, pids):
    """It first learns for a while, which it does once an hour."""
    watch = start_watch(bench, pids)
    time.sleep(bench.seconds * 4)
    watch.settle()
    before = watch.metrics()
    pairs, looks = watched_pairs(
        bench, watch, count, [p for pid in pids for p in slices.family(pid)]
    )
    time.sleep(0.6)
    change = {name: value - before.get(name, 0) for name, value in watch.metrics().items()}
    plain, traced = zip(*pairs, strict=True)
    rate = sum(each.requests for each in plain) / sum(each.length for each in plain)
    daemon = sum(each.daemon for each in traced) / sum(each.length for each in traced)
    own = sum(each.tracer for each in traced) / sum(each.length for each in traced)
    probes = change['cpu_seconds_total{part="probes"}'] / sum(each.length for each in traced)
    yield Figure(f"Untraced: {what}", "a second", [rate])
    yield slices.share_added(f"CPU added by watch: {what}", pairs, looks, at_most=1)
    for part, used in [("the watcher", own), ("its looks", looks), ("probes, estimated", probes)]:
        yield Figure(f"Of that, {part}", "%", [100 * used / daemon])
    for outcome in ("incident", "nothing"):
        looked = change[f'looks_total{{outcome="{outcome}"}}']
        yield Figure(f"Looks that found: {outcome}", "", [looked])
    return watch


def ceph_load(bench):
    """Returns a function that counts the writes."""
    cluster = bench.cluster()
    options = ["-b", 4096, "-t", 16, "--no-cleanup"]
    bench.start(*cluster.command("rados", "bench", 3600, "write", *options))

    def count():
        asked = {"logger": "osd", "counter": "op_w"}
        return sum(cluster.ask(f"osd.{n}", "perf dump", **asked)["osd"]["op_w"] for n in range(3))

    first = count()
    eventually(lambda: count() > first + 1000)
    return count


def pgbench_load(bench):
    """Each transaction takes one id, and the counter is read without taking any."""
    server = Postgres(bench)
    server.run("pgbench", "--initialize", "--scale=8")
    server.bench("--client=8", "--time=3600")
    psql = [*server.launch, server.programs / "psql", "-XAt"]
    session = bench.start(*psql, env=server.environment, stdout=subprocess.PIPE, cwd="/")

    def count():
        print("SELECT pg_snapshot_xmax(pg_current_snapshot());", file=session.stdin, flush=True)
        return int(session.stdout.readline())

    first = count()
    eventually(lambda: count() > first + 1000)
    return server, count


@row
def watch_ceph(bench):
    """watch on three OSDs under rados bench: its cost, its memory, and what a stall adds."""
    count, pids = ceph_load(bench), bench.cluster().osd_pids()
    watch = yield from watching_cost(bench, "rados bench", count, pids)
    watch.settle()
    yield Figure("Heap and maps of watch, on three OSDs", "MB", [memory_of(watch)], 60)

    # A look's time in the OSDs is left to the row for full tracing, whose figure it shares.
    before, used, n_stalls = watch.metrics(), looks_cpu(watch), 1 if bench.quick else 3
    for _ in range(n_stalls):
        os.kill(pids[1], signal.SIGSTOP)
        time.sleep(0.5)
        os.kill(pids[1], signal.SIGCONT)
        watch.settle()
    traced = watch.metrics()["look_seconds_total"] - before["look_seconds_total"]
    daemon = slices.measure(count, pids, None, 2)
    share = (looks_cpu(watch) - used) / n_stalls / (STALL_PERIOD * daemon.daemon / daemon.length)
    yield Figure(
        "A stall of 0.5 s each minute: CPU added by its look's process", "%", [100 * share]
    )
    yield Figure("A stall of 0.5 s: time traced in full", "s", [traced / n_stalls])


@row
def watch_postgres(bench):
    """watch under a saturated pgbench."""
    server, count = pgbench_load(bench)
    yield from watching_cost(bench, "pgbench", count, [server.pid])


@row
def watch_redis(bench):
    """watch under redis-benchmark's SET."""
    server = Redis(bench, bench.scratch)
    bench.start("redis-benchmark", "-s", server.socket, "-t", "set", "-n", 2_000_000_000, "-q")
    connection = bench.enter_context(socket.socket(socket.AF_UNIX))
    connection.connect(str(server.socket))

    def count():
        connection.sendall(b"INFO stats\r\n")
        return int(re.search(rb"total_commands_processed:(\d+)", connection.recv(65536))[1])

    yield from watching_cost(bench, "Redis SET", count, [server.pid])


@row
def watch_rocksdb(bench):
    """watch on db_bench with an fdatasync for each write."""
    pid, count = synced_writer(bench)
    yield from watching_cost(bench, "db_bench --sync=1", count, [pid])


def memory_of(watch):
    """With the two processes that it keeps ready. What those share counts once."""
    pids = [
        watch.pid,
        *(pid for child in slices.family(watch.pid)[1:] for pid in slices.family(child)),
    ]
    rollups = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    heap = 1024 * sum(map(int, re.findall(r"Pss_Anon:\s+(\d+)", rollups)))
    opened = [each for pid in pids for each in tools.descriptors(pid) if "map_type" in each]
    return (heap + sum({each["map_id"]: int(each["memlock"]) for each in opened}.values())) / 1e6


@row
def watch_soak(bench):
    """watch's memory over 100 incidents, in half an hour."""
    paced = Paced(bench.enter_context(contextlib.closing(Processes())))
    watch = start_watch(bench, [paced.pid], *PROBES, "--budget", "100%", "--max-disk", "4M")
    sizes, began = [], time.monotonic()
    for number in range(1, bench.scaled(100) + 1):
        paced.serve(200)
        paced.serve(1, 400_000)
        eventually(lambda number=number: len(watch.ended()) >= number)
        watch.settle(0.2)
        while not bench.quick and time.monotonic() < began + number * SOAK / 100:
            paced.serve(200)
            time.sleep(0.5)
        sizes.append(memory_of(watch))
    used = sum(path.stat().st_size for path in watch.dir.iterdir())
    yield Figure("Heap and maps of watch, after its last incident", "MB", sizes[-1:], 60)
    yield Figure(
        "The same, against after a tenth", "×", [sizes[-1] / sizes[len(sizes) // 10]], 1.05
    )
    yield Figure("Its folder, with --max-disk 4M", "MiB", [used / 2**20], 4)


def tracing_cost(bench, what, count, pids, floor):
    """The hooks can't be paused, so each slice has a tracer of its own."""
    everyone, said = [p for pid in pids for p in slices.family(pid)], []

    def plain():
        return slices.measure(count, everyone, None, TRACED_SLICE)

    def empty():
        with floor():
            return plain()

    def ours():
        with tools.waitspan(pids, *tools.UNGUARDED, "--json") as tool:
            time.sleep(bench.seconds / 5)
            result = slices.measure(count, everyone, tool.pid, TRACED_SLICE)
        screen = json.loads(tool.said[tool.said.index("{\n") :])
        said.append(screen["cost_ns"] / screen["elapsed_ns"])
        return result

    floors = slices.alternate(bench.sliced_seconds / 3, plain, empty)
    pairs = slices.alternate(bench.sliced_seconds * 2 / 3, plain, ours)
    least = slices.time_added(f"CPU added to {what}: the floor", floors)
    added = slices.time_added(f"CPU added to {what}: trace", pairs)
    rate = sum(each.requests for _, each in pairs) / sum(each.length for _, each in pairs)
    yield Figure(
        f"Untraced: CPU for {what}", "µs", [1e6 * slices.per_request([p for p, _ in pairs])]
    )
    yield from (least, added)
    if least.median > least.margin:
        yield Figure("The same, against the floor", "×", [added.median / least.median], 1.5)
    estimated = 1e6 * sum(said) / len(said) / rate
    yield Figure("The screen's cost, against that measured", "×", [estimated / added.median])


@row
def trace_ceph(bench):
    """trace under rados bench, against the floor."""
    cluster, count = bench.cluster(), ceph_load(bench)
    symbols = profile_symbols(cluster.program)
    functions = [symbol if timed else f"entry:{symbol}" for symbol, timed in symbols.items()]
    pids = cluster.osd_pids()
    yield from tracing_cost(
        bench, "a Ceph write", count, pids, lambda: tools.whole_floor(pids, functions)
    )


@row
def trace_postgres(bench):
    """trace under a saturated pgbench, against the floor."""
    server, count = pgbench_load(bench)
    timed = [
        "XLogFlush",
        "XactLockTableWait",
        "WaitEventSetWait",
        "PGSemaphoreLock",
        "pg_fdatasync",
    ]
    functions, pids = ["entry:pgstat_report_activity", *timed], slices.family(server.pid)
    yield from tracing_cost(
        bench,
        "a pgbench transaction",
        count,
        [server.pid],
        lambda: tools.whole_floor(pids, functions),
    )
