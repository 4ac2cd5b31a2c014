"""A daemon under load, with and without a tracer."""

from collections import namedtuple

from bench import tools
from bench.figures import Figure

# Operations done, how many a second, and microseconds of CPU for each, in daemon and tracer.
Run = namedtuple("Run", "count rate cpu")


def run_load(load, pids, tool=None):
    """`load` returns its count and its rate."""
    watched = [*pids, *([tool.pid] if tool else [])]
    before = tools.cpu_seconds(*watched)
    count, rate = load()
    return Run(count, rate, (tools.cpu_seconds(*watched) - before) / count * 1e6)


def run_traced(load, pids, *options):
    with tools.waitspan(pids, *options) as tool:
        run = run_load(load, pids, tool)
    assert tool.stats["requests"] > 0, tool.said
    return run


def throughput_lost(what, rounds, variant, at_most=None):
    losses = [100 * (1 - r[variant].rate / r["plain"].rate) for r in rounds]
    return Figure(f"Throughput lost: {what}", "%", losses, at_most)


def untraced_rate(what, rounds):
    """Its range shows how much of a loss is the machine's own noise."""
    return Figure(f"Untraced: {what}", "a second", [r["plain"].rate for r in rounds])


def cpu_added(rounds, variant):
    return [r[variant].cpu - r["plain"].cpu for r in rounds]
