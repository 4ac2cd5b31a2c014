"""Real Jaeger v2 on loopback, and the critical path that its UI would draw."""

import contextlib
import itertools
import json
import os
import random
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.request

import pytest

from support.programs import CACHE, ROOT, unavailable
from support.traces import link_spans, spans_of

PORTS = ("GRPC", "HTTP", "QUERY", "QUERY_GRPC")
# Far apart, since Ceph's daemons take the hundred above their monitor's.
_untried_ports = itertools.cycle(random.sample(range(10007, 32000, 101), 200))


def free_ports(count):
    """From below the kernel's own range, where any connection could take one before it is used."""

    def is_free(port):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return True

    return list(itertools.islice(filter(is_free, _untried_ports), count))


def eventually(check, timeout=30):
    """The first true result of check()."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"still not so after {timeout} s"
        time.sleep(0.02)
    return result


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Jaeger:
    """Listens once started. Each of `configs`, a file or "yaml:TEXT", overrides `base`."""

    def __init__(self, *configs, base=ROOT / "tests/lab/jaeger.yaml"):
        self.program = shutil.which("jaeger") or shutil.which(CACHE / "jaeger")
        if not self.program:
            unavailable('no Jaeger v2: put "jaeger" on PATH, or run "make setup-jaeger" with Go')
        self.configs = [base, *configs]
        self.ports = dict(zip(PORTS, free_ports(len(PORTS)), strict=True))
        self.otlp_grpc, self.otlp_http, self.query = (
            f"http://127.0.0.1:{self.ports[name]}" for name in PORTS[:3]
        )
        self.process = None

    def start(self):
        """Also after kill(): on the same ports, with no traces."""
        ports = {f"JAEGER_{name}_PORT": str(port) for name, port in self.ports.items()}
        command = [self.program, *(f"--config={config}" for config in self.configs)]
        self.process = subprocess.Popen(command, env=os.environ | ports)

        def ready():
            assert self.process.poll() is None, "Jaeger did not start"
            return all(map(_listening, self.ports.values()))

        eventually(ready, timeout=60)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()

    def get(self, path):
        """The JSON at a query route, or None if there is no such trace."""
        try:
            with urllib.request.urlopen(self.query + path, timeout=60) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise
            return None

    def stored(self, trace_id):
        """The spans that it has of a trace right now, as support.traces.Span, unlinked."""
        found = self.get(f"/api/v3/traces/{trace_id}")
        return list(spans_of(found["result"])) if found else []

    def spans(self, trace_id, count=1):
        """The same, linked into trees, once at least `count` have arrived."""
        spans = eventually(lambda: len(found := self.stored(trace_id)) >= count and found)
        link_spans(spans)
        return spans

    def trace(self, trace_id, count=1):
        """A trace in Jaeger's JSON, as its UI gets it, once at least `count` spans have arrived."""
        self.spans(trace_id, count)
        return self.get(f"/api/traces/{trace_id}")["data"][0]


@pytest.fixture(scope="session")
def jaeger():
    with Jaeger() as running:
        yield running


def warnings(trace):
    """What the UI would flag in a trace in Jaeger's JSON."""
    return [text for holder in [trace, *trace["spans"]] for text in holder.get("warnings") or []]


def _blocks(parent, child, rule):
    if rule == "reference":
        return child["references"][0]["refType"] != "FOLLOWS_FROM"
    kinds = [
        next((tag["value"] for tag in span["tags"] if tag["key"] == "span.kind"), None)
        for span in (parent, child)
    ]
    return kinds != ["producer", "consumer"]


def walk(trace, non_blocking="reference"):
    """The UI's critical path of a trace in Jaeger's JSON: (span id, start, end) in microseconds.

    Children are left out by `non_blocking`: "reference" for FOLLOWS_FROM, as up to Jaeger 2.14,
    or "kind" for a consumer under a producer, as from 2.15.
    """
    assert non_blocking in ("reference", "kind")
    children = {}
    for span in trace["spans"]:
        references = span.get("references")
        children.setdefault(references[0]["spanID"] if references else None, []).append(span)

    def sections(span, start, end):
        clipped = [
            (min(child["startTime"] + child["duration"], end), child["startTime"], child)
            for child in children.get(span["spanID"], [])
            if _blocks(span, child, non_blocking)
            and child["startTime"] < end
            and (child["startTime"] >= start or child["startTime"] + child["duration"] > start)
        ]
        now, entered = end, False
        for child_end, child_start, child in sorted(clipped, key=lambda item: -item[0]):
            if not entered or child_end < now:
                yield span["spanID"], child_end, now
                now, entered = max(child_start, start), True
                yield from sections(child, now, child_end)
        yield span["spanID"], start, now

    found = [
        section
        for root in children.get(None, [])
        for section in sections(root, root["startTime"], root["startTime"] + root["duration"])
        if section[1] < section[2]
    ]
    return sorted(found, key=lambda section: section[1])
