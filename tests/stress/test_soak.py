"""A tracer that is left on. Only `make stress` runs this: Ceph alone takes long to start."""

import json
import os
import re
import signal
import subprocess
import time

from support.jaeger import eventually
from support.programs import WAITSPAN
from support.stress import changed_code, resident_mib

SAMPLES = 20
SECONDS = int(os.environ.get("SOAK_SECONDS", 1200))
WRITES_A_SECOND = 100


def count_incomplete(tracer):
    tracer.send_signal(signal.SIGUSR1)
    footer = next(line for line in tracer.stdout if " events lost" in line)
    found = re.search(r"(\d+) requests? incomplete", footer)
    return int(found[1]) if found else 0


def test_memory_stays_flat_on_a_busy_ceph(processes, ceph, jaeger, tmp_path):
    ceph.run("rbd", "create", "--size", "64M", "--image-feature", "layering", "soak")
    writes = ["--io-type", "write", "--io-size", "4K", "--io-threads", 4, "--io-total", "1T"]
    pace = [f"--rbd-qos-iops-limit={WRITES_A_SECOND}", "--rbd-cache=false"]
    bench = ceph.command("rbd", "bench", *writes, *pace, "--rbd-io-scheduler=none", "soak")
    client = processes.start(*bench, stdout=subprocess.DEVNULL)
    eventually(lambda: "watcher=" in ceph.run("rbd", "status", "soak"))
    pids = [client.pid, *ceph.osd_pids()]
    outputs = ["--otlp", jaeger.otlp_http, "--max-rate", 5, "--stats", tmp_path / "stats"]
    # No pictures: they gather requests up to a limit of their own, which would hide a leak.
    outputs += ["-o", "jsonl:/dev/null", "-o", "wspan:/dev/null"]
    tracer = processes.start(WAITSPAN, "trace", "-p", *pids, *outputs)
    # The first requests show where functions that end in a jump return to, and miss those ends.
    time.sleep(5)
    incomplete_at_first = count_incomplete(tracer)
    sizes = []
    for _ in range(SAMPLES):
        time.sleep(SECONDS / SAMPLES)
        assert tracer.poll() is None
        sizes.append(resident_mib(tracer.pid))
    assert changed_code(ceph.osd_pid(0)) != [], "the probes did not last"
    tracer.send_signal(signal.SIGINT)
    print(tracer.communicate()[0], "MiB:", *(f"{size:.1f}" for size in sizes))
    stats = json.loads((tmp_path / "stats").read_text())
    print(stats)

    assert tracer.returncode == 0 and stats["requests"] > SECONDS * WRITES_A_SECOND / 4
    assert stats["spans_exported"] > 0 and stats["spans_dropped"] == 0
    assert stats["events_lost"] or stats["requests_incomplete"] == incomplete_at_first
    assert incomplete_at_first < WRITES_A_SECOND
    assert sizes[-1] <= 1.03 * max(sizes[: SAMPLES // 2])
    assert client.poll() is None and all(changed_code(pid) == [] for pid in pids)
