"""A target whose every request is known in advance, and what must hold of its traces."""

import json
import os
import re
import signal
from pathlib import Path

from support.jaeger import eventually
from support.programs import build_target
from support.traces import spans_of

PROBES = ["--root", "request attr.id=arg0", "--span", "step attr.id=arg0 attr.number=arg1"]
UNGUARDED = ["--max-overhead", "100%"]
HITS_A_REQUEST = 4


def sized(short, full):
    """`make stress` takes the full size; `make test` the short one."""
    return full if os.environ.get("STRESS_FULL") else short


class Storm:
    """A running tests/targets/storm.c."""

    def __init__(self, processes, mode, width):
        self.process = processes.start(build_target("storm.c"), mode, width)
        self.pid, self.width, self.requests = self.process.pid, width, 0
        self.serve(0)

    def begin(self, count):
        self.requests += count
        print(count, file=self.process.stdin, flush=True)

    def await_right_answer(self):
        assert int(self.process.stdout.readline()) == 3 * self.requests * (self.requests + 1) // 2

    def serve(self, count):
        self.begin(count)
        self.await_right_answer()


def is_whole(root):
    steps = [(span.attrs["id"], span.attrs["number"]) for span in root.named("step")]
    own = [number for id, number in steps if id == root.attrs["id"]]
    return own == [0, 1, 2]


def catch_up(tracer, storm):
    """Serves a few more requests, until the tracer has written a complete trace of one of those."""
    backlog, written = storm.requests, 0

    def has_caught_up():
        nonlocal written
        storm.serve(storm.width)
        with open(tracer.jsonl, "rb") as file:
            file.seek(written)
            lines = [line for line in file if line.endswith(b"\n")]
        written += sum(map(len, lines))
        spans = (span for line in lines for span in spans_of(json.loads(line)))
        return any(s.attrs.get("waitspan.complete") and s.attrs["id"] >= backlog for s in spans)

    eventually(has_caught_up, timeout=120)


def finish(tracer):
    """Stops it, and returns its traces. A storm may outrun the file, if it counts what it drops."""
    tracer.process.send_signal(signal.SIGINT)
    status = tracer.process.wait(timeout=120)
    roots = tracer.wait(status)

    assert status == (1 if tracer.stats["spans_dropped"] else 0), tracer.stderr
    assert sum(1 for root in roots for _ in root.walk()) == tracer.stats["spans_exported"]
    return roots


def check_accounts(tracer, roots, requests):
    """Every request is whole, or else its loss is counted and it claims nothing."""
    stats = tracer.stats
    complete = [root for root in roots if root.attrs["waitspan.complete"]]
    print({"sent": requests, "complete": len(complete), **stats})

    unwritten = stats["requests"] - len(roots)
    assert 0 <= unwritten <= stats["spans_dropped"]
    assert len({root.attrs["id"] for root in roots}) == len(roots)
    assert 0 <= stats["requests_incomplete"] - (len(roots) - len(complete)) <= unwritten
    assert [root.attrs["id"] for root in complete if not is_whole(root)] == []
    assert not any(root.attrs.get("waitspan.unfinished") for root in complete)
    assert all(sum(span.share for span in root.walk()) == root.duration for root in roots)
    assert HITS_A_REQUEST * requests - sum(stats["probes"].values()) <= stats["events_lost"]
    assert stats["events_lost"] or len(complete) + unwritten == requests
    return complete


def changed_code(pid):
    """The files whose code differs, in a process's memory, from what is on disk."""
    mapping = r"^(\w+)-(\w+) r.x. (\w+) \S+ \d+ +(/.*)$"
    changed = []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for *numbers, path in re.findall(mapping, Path(f"/proc/{pid}/maps").read_text(), re.M):
            start, end, offset = (int(number, 16) for number in numbers)
            with open(path, "rb") as file:
                code = os.pread(file.fileno(), end - start, offset)
            if os.pread(memory.fileno(), len(code), start) != code:
                changed.append(path)
    return changed


def resident_mib(pid):
    """Its own memory: the ring and the files that it maps have a fixed size."""
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
