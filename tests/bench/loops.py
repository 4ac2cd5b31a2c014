"""Rows on one small thing, done many times."""

import contextlib
import json
import re
import shutil
import subprocess

from support import spark
from support.programs import WAITSPAN, build_target

from bench import tools
from bench.figures import Figure, interleave, ratio, row

SCHEDULER_PROGRAMS = r"on_switch|on_waking|sched_(switch|waking|exit)"


class Loop:
    """A running tests/targets/bench_loop.c."""

    def __init__(self, bench):
        self.program = build_target("bench_loop.c", "-fcf-protection", "-fstack-protector-all")
        self.process = bench.start(self.program, stdout=subprocess.PIPE)
        self.pid = self.process.pid
        assert self.process.stdout.readline() == "ready\n"

    def time(self, *request):
        """Microseconds of the target's CPU for each step."""
        print(*request, file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline()) / 1000


def time_calls(bench, function):
    """Rounds of the time that each tool adds to a call; and the number of our sites in it."""
    loop, calls, sites = Loop(bench), bench.scaled(200_000), set()

    def floor():
        with tools.floor("uprobes", loop.pid, function) as tool:
            sites.add(int(tool.said))
            return loop.time(function, calls)

    def ours():
        with tools.waitspan([loop.pid], "--root", function, *tools.UNGUARDED) as tool:
            each = loop.time(function, calls)
        assert tool.stats["requests"] >= calls * 0.999, tool.stats
        return each

    def theirs():
        probe = f"{loop.program}:{function}"
        with tools.bpftrace(
            f"uprobe:{probe} {{ @start[tid] = nsecs; }} "
            f"uretprobe:{probe} /@start[tid]/ "
            "{ @time = stats(nsecs - @start[tid]); delete(@start[tid]); }"
        ) as tool:
            each = loop.time(function, calls)
        assert f"count {calls}," in tool.ending, tool.ending
        return each

    rounds = interleave(
        bench.rounds,
        plain=lambda: loop.time(function, calls),
        floor=floor,
        ours=ours,
        theirs=theirs,
    )
    return [{name: each - r["plain"] for name, each in r.items()} for r in rounds], sites.pop()


def compared(rounds, what, peer, at_most=None):
    yield Figure(f"{what}: the floor", "µs", [r["floor"] for r in rounds])
    yield Figure(f"{what}: {peer}", "µs", [r["theirs"] for r in rounds])
    yield Figure(f"{what}: waitspan", "µs", [r["ours"] for r in rounds])
    ratios = [ratio(r["ours"], r["theirs"]) for r in rounds]
    yield Figure(f"{what}: waitspan against {peer}", "×", ratios, at_most)


@row
def probe(bench):
    """A call of a function with cheap sites, against bpftrace and the floor."""
    rounds, sites = time_calls(bench, "guarded")
    above = [(r["ours"] - r["floor"]) / sites for r in rounds]
    yield Figure("A probe hit, above the floor", "µs", above, 0.4)
    yield from compared(rounds, "Added to a call", "bpftrace", 0.5)


@row
def worst(bench):
    """Calls of functions with no cheap entry, and no cheap site at all, against a uretprobe."""
    for function, lack in [("leaf", "entry"), ("bare", "entry or exit")]:
        rounds, _ = time_calls(bench, function)
        yield from compared(rounds, f"Added to a call with no cheap {lack}", "bpftrace")


@row
def switch(bench):
    """A traced context switch, against offcputime and the floor."""
    loop, switches = Loop(bench), bench.scaled(200_000)

    def under(attach, saw_them=lambda tool: True):
        with attach() as tool:
            each = loop.time("switch", switches, 2)
        assert saw_them(tool), tool.said
        return each

    rounds = interleave(
        bench.rounds,
        plain=lambda: under(contextlib.nullcontext),
        floor=lambda: under(tools.scheduler_floor),
        ours=lambda: under(
            lambda: tools.waitspan([loop.pid], *tools.UNGUARDED),
            lambda tool: tool.stats["events"] >= switches * 0.9,
        ),
        theirs=lambda: under(
            lambda: tools.offcputime(loop.pid), lambda tool: "bench_loop" in tool.said
        ),
    )
    added = [{name: each - r["plain"] for name, each in r.items()} for r in rounds]
    yield from compared(added, "Added to a context switch", "offcputime", 0.5)


def scheduler_runs(tool):
    """The kernel's totals for each of a tool's programs on the scheduler: (nanoseconds, runs)."""
    bpftool = shutil.which("bpftool") or "/usr/sbin/bpftool"
    for number in {d["prog_id"] for d in tool.descriptors() if "run_cnt" in d}:
        program = json.loads(subprocess.check_output([bpftool, "-j", "prog", "show", "id", number]))
        if re.match(SCHEDULER_PROGRAMS, program["name"]):
            yield program["run_time_ns"], program["run_cnt"]


@row
def bystander(bench):
    """Our scheduler programs, on tasks that are not traced."""
    idle, busy, switches = Loop(bench), Loop(bench), bench.scaled(200_000)

    def each_run(attach):
        with attach() as tool, tools.floor("statistics"):
            busy.time("switch", switches, 2)
            totals = list(scheduler_runs(tool))
        assert len(totals) >= 2 and all(runs >= switches for _, runs in totals), totals
        return max(nanoseconds / runs for nanoseconds, runs in totals)

    rounds = interleave(
        bench.rounds,
        floor=lambda: each_run(tools.scheduler_floor),
        ours=lambda: each_run(lambda: tools.waitspan([idle.pid])),
    )
    what = "The costliest scheduler program, on an untraced task"
    yield Figure(f"{what}: the floor", "ns", [r["floor"] for r in rounds])
    yield Figure(f"{what}: waitspan", "ns", [r["ours"] for r in rounds], 100)


def spark_log(folder, tasks):
    """Waves of tasks on 80 cores."""
    waves = [(i, i // 80 * 100 + i % 80) for i in range(tasks)]
    ended = [spark.task(i, 0, at, at + 99, 80, on=str(i % 10), fetch=10) for i, at in waves]
    end = waves[-1][1] + 200
    events = [spark.executor(str(number), 8) for number in range(10)]
    events += [spark.job_start(0, 0, [0]), *spark.stage(0, 0, end, ended), spark.job_end(0, end)]
    return spark.write_log(folder, events, f"spark-{tasks}")


@row
def scaling(bench):
    """`report` on ten times the events, the threads and the Spark tasks."""
    loop, size = Loop(bench), bench.scaled(100_000)

    def record(options, *request):
        path = bench.scratch / ("-".join(map(str, request)) + ".wspan")
        with tools.waitspan([loop.pid], *options, *tools.UNGUARDED, "-o", path):
            loop.time(*request)
        return [path, "--max-rate", 20]

    inputs = {
        "events": lambda times: record(["--root", "guarded"], "guarded", 2 * size * times),
        "threads": lambda times: record([], "switch", 2 * size * times, 30 * times),
        "Spark tasks": lambda times: [
            spark_log(bench.scratch, size // 5 * times),
            "--window",
            "1s",
        ],
    }
    for what, make in inputs.items():
        small, large = ([WAITSPAN, "report", *make(times), *tools.EXPORT] for times in (1, 10))
        rounds = interleave(
            bench.rounds,
            small=lambda command=small: tools.command_seconds(*command),
            large=lambda command=large: tools.command_seconds(*command),
        )
        yield Figure(
            f"Time for ten times the {what}", "×", [r["large"] / r["small"] for r in rounds], 12
        )
