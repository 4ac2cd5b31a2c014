"""A running `waitspan watch`, with its lines and its metrics."""

import json
import re
import time
import urllib.request

from support.jaeger import eventually, free_ports
from support.programs import WAITSPAN


class Watch:
    """`start` starts a process. The incidents' files go to `folder`/incidents."""

    def __init__(self, start, folder, *options, as_json=True):
        (self.port,) = free_ports(1)
        self.dir, self.lines = folder / "incidents", folder / "incidents.jsonl"
        self.messages = folder / "messages.txt"
        command = [WAITSPAN, "watch", "--dir", self.dir, "--metrics", self.port, *options]
        with open(self.lines, "w") as lines, open(self.messages, "w") as messages:
            self.process = start(*command, *["--json"] * as_json, stdout=lines, stderr=messages)
        self.pid = self.process.pid
        eventually(lambda: "waitspan: watching" in self.said(), timeout=60)

    def said(self):
        assert self.process.poll() in (None, 0), self.messages.read_text()
        return self.messages.read_text()

    def scrape(self):
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/metrics", timeout=10) as reply:
            return reply.read().decode()

    def metrics(self):
        """By name and labels as they are written, without "waitspan_"."""
        pairs = re.findall(r"^waitspan_(.*) (\S+)$", self.scrape(), re.MULTILINE)
        return {name: float(value) for name, value in pairs}

    def settle(self, quiet=1.2, timeout=60):
        """Waits until it has been ready, and has taken no look, for that many seconds."""
        deadline, last, since = time.monotonic() + timeout, None, None
        while last is None or time.monotonic() - since < quiet:
            assert time.monotonic() < deadline, f"it never settled: {self.said()}"
            metrics = self.metrics()
            now = metrics["look_seconds_total"] if metrics["ready"] else None
            if now is None or now != last:
                last, since = now, time.monotonic()
            time.sleep(0.1)

    def incidents(self):
        return [json.loads(line) for line in self.lines.read_text().split("\n")[:-1]]

    def ended(self):
        return [incident for incident in self.incidents() if incident["end_ns"]]

    def stop(self, signal):
        self.process.send_signal(signal)
        assert self.process.wait(60) == 0, self.messages.read_text()
