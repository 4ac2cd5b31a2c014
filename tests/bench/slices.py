"""Sees a cost of 1% on a machine whose speed wanders by 10%.

The load never stops. Short slices with and without the tracer alternate, so that both meet the same
drift, and each gives the CPU time of a request: the daemon's, and with it the tracer's.
"""

import contextlib
import math
import random
import statistics
import time
from pathlib import Path
from typing import NamedTuple

from bench.figures import Figure

# Neighbouring slices are alike, so the interval comes from the means of this many stretches.
BATCHES = 20
STUDENT_95 = {2: 12.71, 3: 4.30, 4: 3.18, 5: 2.78, 10: 2.26, 20: 2.09}
SETTLING = 0.03


class Slice(NamedTuple):
    requests: int
    daemon: float  # seconds of CPU
    tracer: float
    length: float


def cpu_time(pid):
    """In seconds, exactly, with its threads that have exited. /proc counts in hundredths."""
    return time.clock_gettime(~pid << 3 | 2)


def family(pid):
    found = [pid]
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found += map(int, children.read_text().split())
    return found


def measure(count, pids, tracer, length):
    """One slice. `count()` gives the requests so far. `tracer` is a process's id, or None."""

    def read():
        own = cpu_time(tracer) if tracer else 0
        return count(), sum(map(cpu_time, pids)), own, time.monotonic()

    time.sleep(SETTLING)
    before = read()
    time.sleep(length)
    return Slice(*(after - start for after, start in zip(read(), before, strict=True)))


def alternate(seconds, plain, traced):
    """Pairs of (plain, traced). Their order is random, or a daemon could keep step with it."""
    pairs, end = [], time.monotonic() + seconds
    while time.monotonic() < end or len(pairs) < 2:
        order = random.sample([plain, traced], 2)
        results = {variant: variant() for variant in order}
        pairs.append((results[plain], results[traced]))
    return pairs


def per_request(slices, extra=0):
    """`extra` is further CPU time of the tracer's, for each second."""
    used = sum(each.daemon + each.tracer + extra * each.length for each in slices)
    return used / sum(each.requests for each in slices)


def estimate(name, unit, pairs, statistic, at_most=None):
    """`statistic(plain slices, traced slices)` over all pairs, with its 95% interval."""
    count = max(n for n in STUDENT_95 if n <= min(len(pairs), BATCHES))
    edges = [len(pairs) * i // count for i in range(count + 1)]
    batches = [pairs[start:end] for start, end in zip(edges, edges[1:], strict=False)]
    values = [statistic(*zip(*batch, strict=True)) for batch in batches]
    margin = STUDENT_95[count] * statistics.stdev(values) / math.sqrt(count)
    return Figure(name, unit, [statistic(*zip(*pairs, strict=True))], at_most, margin=margin)


def share_added(name, pairs, extra=0, at_most=None):
    def percent(plain, traced):
        return 100 * (per_request(traced, extra) / per_request(plain) - 1)

    return estimate(name, "%", pairs, percent, at_most)


def time_added(name, pairs):
    def microseconds(plain, traced):
        return 1e6 * (per_request(traced) - per_request(plain))

    return estimate(name, "µs", pairs, microseconds)
