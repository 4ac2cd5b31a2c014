"""Rows on a Ceph cluster of three OSDs, with the built-in profile."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path
from unittest import mock

from diagnose.stage import run
from support.ceph import ceph_cluster, release_root
from support.programs import ROOT, WAITSPAN

from bench import tools
from bench.figures import Figure, interleave, ratio, row
from bench.load import cpu_added, run_load, throughput_lost, untraced_rate


@contextlib.contextmanager
def own_cluster():
    """It runs a copy of ceph-osd, since bpftrace probes a file in every process that runs it."""
    with tempfile.TemporaryDirectory(prefix="waitspan-") as folder:
        program = shutil.copy(shutil.which("ceph-osd"), folder)
        with (
            mock.patch.dict(os.environ, PATH=f"{folder}:{os.environ['PATH']}"),
            ceph_cluster() as cluster,
        ):
            cluster.program = program
            yield cluster


def writes(cluster, seconds):
    """4 KiB writes, 16 at a time. With --max-objects it would stop early."""
    options = ["-b", 4096, "-t", 16, "--no-cleanup"]
    said = cluster.run("rados", "bench", seconds, "write", *options)
    elapsed, count = re.search(r"time run: +([\d.]+)\s+Total writes made: +(\d+)", said).groups()
    return int(count), int(count) / float(elapsed)


def profile_symbols(program):
    """{symbol: whether its exits are probed too} for the functions in the profile."""
    profile = (ROOT / "user/spec/profiles/ceph-osd.profile").read_text()
    exported = {
        int(a, 16): name
        for a, name in re.findall(r"^(\w+) [TW] (\w+)", run("nm", "-D", program), re.M)
    }
    symbols = {}
    lines = re.findall(r"^(?:optional )?(root|span|mark|end) ceph-osd:(\S+)", profile, re.M)
    for role, function in {(role, each) for role, names in lines for each in names.split("|")}:
        listed = subprocess.run(
            [WAITSPAN, "list", program, function], capture_output=True, text=True
        )
        for address in re.findall(r"^0x(\w+)", listed.stdout, re.M):
            symbol = exported[int(address, 16)]
            symbols[symbol] = symbols.get(symbol, False) or role == "span"
    return symbols


def same_events(cluster, symbols):
    """A bpftrace script that prints each hit, and each switch and wake-up of the OSDs' threads."""
    osd = " || ".join(f"pid == {pid}" for pid in cluster.osd_pids())
    probes = [
        f"tracepoint:sched:sched_switch /{osd} || @traced[args->next_pid]/ {{"
        f" if ({osd}) {{ @traced[args->prev_pid] = 1; }}"
        ' printf("s %llu %d %d %d\\n", nsecs, args->prev_pid, args->prev_state, args->next_pid); }',
        "tracepoint:sched:sched_waking /@traced[args->pid]/ {"
        ' printf("w %llu %d %d\\n", nsecs, tid, args->pid); }',
    ]
    for number, (symbol, timed) in enumerate(symbols.items()):
        place = f"{cluster.program}:{symbol}"
        probes.append(f'uprobe:{place} {{ printf("e{number} %llu %d %lx\\n", nsecs, tid, arg1); }}')
        if timed:
            probes.append(f'uretprobe:{place} {{ printf("x{number} %llu %d\\n", nsecs, tid); }}')
    return "\n".join(probes)


def self_interrupts():
    """Those by which a probe wakes a reader. In a guest each may be an exit to the host."""
    return sum(
        map(int, re.search(r"IWI:([ \d]+)", Path("/proc/interrupts").read_text())[1].split())
    )


@row
def ceph(bench):
    """rados bench, against bpftrace streaming the same events; and the time to attach."""
    cluster = bench.cluster()
    symbols = profile_symbols(cluster.program)
    pids, script = cluster.osd_pids(), same_events(cluster, symbols)
    functions = [symbol if timed else f"entry:{symbol}" for symbol, timed in symbols.items()]
    startups, interrupts = {"ours": [], "theirs": []}, {False: [], True: []}
    # Debian 12's wakes its reader for every event. Debian 13's has a ring buffer, and is the peer.
    newer = bench.enter_context(release_root(18, "optional/bpftrace"))

    def load():
        return writes(cluster, bench.seconds)

    def ours():
        with tools.waitspan(pids, *tools.UNGUARDED) as tool:
            done = run_load(load, pids, tool)
        assert tool.stats["requests"] >= done.count * 0.9, tool.stats
        startups["ours"].append(tool.startup)
        return done

    def theirs(inside=newer):
        with tools.bpftrace(script, inside) as tool:
            before = self_interrupts()
            done = run_load(load, pids, tool)
            interrupts[inside is newer].append((self_interrupts() - before) / done.count)
        assert tool.printed > 20 * done.count, tool.ending
        if inside is newer:
            startups["theirs"].append(tool.startup)
        return done

    def floor():
        with tools.whole_floor(pids, functions):
            return run_load(load, pids)

    load()
    rounds = interleave(
        bench.rounds,
        plain=lambda: run_load(load, pids),
        floor=floor,
        ours=ours,
        theirs=theirs,
        installed=lambda: theirs(()),
    )
    yield untraced_rate("rados bench", rounds)
    yield throughput_lost("rados bench, the floor", rounds, "floor")
    yield throughput_lost("rados bench, bpftrace", rounds, "theirs")
    yield throughput_lost("rados bench, waitspan", rounds, "ours")
    yield Figure("CPU added to a Ceph write: the floor", "µs", cpu_added(rounds, "floor"))
    yield Figure(
        "CPU added to a Ceph write: this system's bpftrace", "µs", cpu_added(rounds, "installed")
    )
    for whose, is_newer in [("this system's", False), ("Debian 13's", True)]:
        yield Figure(f"Interrupts raised for a write: {whose} bpftrace", "", interrupts[is_newer])
    added = {name: cpu_added(rounds, name) for name in startups}
    for what, unit, values, at_most in [
        ("CPU added to a Ceph write", "µs", added, 0.5),
        ("Time to attach to three OSDs", "s", startups, 0.1),
    ]:
        yield Figure(f"{what}: bpftrace", unit, values["theirs"])
        yield Figure(f"{what}: waitspan", unit, values["ours"])
        ratios = list(map(ratio, values["ours"], values["theirs"]))
        yield Figure(f"{what}: waitspan against bpftrace", "×", ratios, at_most)


@row
def whole_program(bench):
    """Attaching to every function of one OSD, writing through it, and detaching."""
    cluster = bench.cluster()

    def traced():
        with tools.waitspan(cluster.osd_pids()[:1], "--span", "ceph-osd:*") as tool:
            _, rate = writes(cluster, bench.seconds)
        return tool.startup, tool.shutdown, len(tool.stats["probes"]), rate

    attach, detach, names, rates = zip(*(traced() for _ in range(bench.rounds)), strict=True)
    yield Figure("Whole ceph-osd: function names probed", "", list(names))
    yield Figure("Whole ceph-osd: attach", "s", list(attach), 5)
    yield Figure("Whole ceph-osd: from interrupt to exit", "s", list(detach), 2)
    yield Figure("Whole ceph-osd: writes served meanwhile", "/s", list(rates), at_least=1)


def megabytes(pid):
    """Its anonymous memory and its BPF maps, among which the ring counts once."""
    heap = int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024
    maps = {d["map_id"]: int(d["memlock"]) for d in tools.descriptors(pid) if "map_type" in d}
    return (heap + sum(maps.values())) / 1e6


@row
def memory(bench):
    """The tracer's peak memory under rados bench, in a run and in one ten times as long."""
    cluster = bench.cluster()

    def peak(seconds):
        with tools.waitspan(cluster.osd_pids(), *tools.UNGUARDED) as tool:
            load = threading.Thread(target=writes, args=(cluster, seconds))
            load.start()
            samples = []
            while load.is_alive():
                load.join(0.25)
                samples.append(megabytes(tool.pid))
        assert tool.stats["requests"] > 0
        return max(samples)

    rounds = interleave(
        min(bench.rounds, 3),
        short=lambda: peak(bench.seconds),
        long=lambda: peak(10 * bench.seconds),
    )
    yield Figure("Heap and maps with the Ceph profile", "MB", [r["long"] for r in rounds], 100)
    yield Figure(
        "The same, against a tenth of the run", "×", [r["long"] / r["short"] for r in rounds], 1.1
    )
