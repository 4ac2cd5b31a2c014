"""The guard bounds what a target loses, and gives the probes back when the load allows."""

import re
import time

import pytest
from support.events import Events
from support.jaeger import eventually
from support.paths import cue
from support.programs import build_target

SECOND = 1_000_000_000


def start_pool(processes, *shape):
    """At ordinary priority: above it, its threads would starve the kernel's own."""
    pool = processes.start(build_target("harm/pool.c"), *shape)
    assert pool.stdout.readline() == "ready\n"
    return pool


def ask(pool, line=""):
    """How many requests it has served, and the CPU time that it has used."""
    print(line, file=pool.stdin, flush=True)
    return tuple(map(int, pool.stdout.readline().split()))


def work_per_cpu_time(pool, cpu_time):
    """Unlike a rate, this is the same on a busy machine."""
    done, used = ask(pool)
    eventually(lambda: ask(pool)[1] > used + cpu_time)
    now_done, now_used = ask(pool)
    return (now_done - done) / (now_used - used)


@pytest.mark.parametrize("shape", [(48, 1000), (32, 1000, "turns")], ids=["busy", "taking turns"])
def test_a_pool_whose_threads_each_lose_little_is_relieved_within_a_second(trace, processes, shape):
    pool = start_pool(processes, *shape)
    tracer = trace("-p", pool.pid, "--root", "request", "--span", "tiny", max_rate=1)
    cue(pool)
    tracer.wait_for_message("removed tiny\n")
    guarded = work_per_cpu_time(pool, 2 * SECOND)
    tracer.stop()
    untraced = work_per_cpu_time(pool, SECOND)
    pool.kill()

    assert guarded > untraced / 2
    events = Events.read(tracer.recording)
    removal = events.of("probe_state", function="tiny", active=False)[0]
    assert removal.time - events.of("enter")[0].time < SECOND


def last_start_of(tracer, name):
    starts = re.findall(rf'"name":"{name}".*?"startTimeUnixNano":"(\d+)"', tracer.jsonl.read_text())
    return int(starts[-1]) if starts else 0


@pytest.mark.parametrize("probes", [["--root", "tiny"], ["--root", "request", "--span", "tiny"]])
def test_probes_are_back_for_good_once_a_burst_is_over(trace, processes, probes):
    pool = start_pool(processes, 1, 1000)
    tracer = trace("-p", pool.pid, *probes, max_rate=1)
    cue(pool)
    tracer.wait_for_message("over the limit of 10%")
    ask(pool, "calm")
    calm_since = time.time_ns()
    eventually(lambda: last_start_of(tracer, "tiny") > calm_since)
    first, _ = ask(pool)
    eventually(lambda: ask(pool)[0] > first + 20)
    tracer.stop()

    events = Events.read(tracer.recording)
    last = events.of("probe_state")[-1]
    assert last.active
    assert len([e for e in events.of("enter", function="tiny") if e.time > last.time]) >= 20
