"""One Ceph op is one trace, from the client through the primary and its replicas and back."""

import json
import os
import re
import signal
from collections import Counter
from statistics import mean

import pytest
from support.paths import jaeger_agreement, own
from support.programs import build_target, waitspan
from support.tasks import PRIORITY

BOTH = ["--profile", "ceph-client", "--profile", "ceph-osd"]
WRITES = 300
# Reads each reply's sender as the primary acts on it, without the profile's keys.
ACKS = "ceph-osd:ReplicatedBackend::do_repop_reply attr.acked_by=u64(u64(u64(arg1)+0xe0)+0x3d)"


class Bench:
    """`rados bench`, held before its first op so that a tracer sees them all."""

    def __init__(self, ceph, processes, depth, mode="write"):
        options = ["-b", 4096, "--max-objects", WRITES, "--no-cleanup"] if mode == "write" else []
        held = f"LD_PRELOAD={build_target('stop_at_start.c', '-shared', '-fPIC')}"
        bench = ceph.command("rados", "bench", 60, mode, "-t", depth, *options)
        self.process = processes.start(*PRIORITY, "env", held, *bench)
        self.pid = self.process.pid
        os.waitid(os.P_PID, self.pid, os.WSTOPPED)

    def run(self):
        """Returns the mean latency that it reports, in nanoseconds."""
        self.process.send_signal(signal.SIGCONT)
        output = self.process.communicate(timeout=120)[0]
        return float(re.search(r"Average Latency\(s\):\s*(\S+)", output)[1]) * 1e9


def pids(*numbers):
    return ["-p", ",".join(map(str, numbers))]


def data_ops(roots):
    return [root for root in roots if "benchmark_data" in root.attrs.get("ceph.object", "")]


def reqid(span):
    return f"client.{span.attrs['ceph.reqid.client']}.0:{span.attrs['ceph.reqid.tid']}"


def is_one_whole_write(root):
    """Each OSD's part is there once, and nothing of another write."""
    parts = own(root, "osd_op") + own(root, "osd_repop")
    stages = Counter(name for span in root.walk() for name, _ in span.events)
    return (
        [part.attrs["ceph.role"] for part in parts] == ["primary", "replica", "replica"]
        and {part.resource["service.instance.id"] for part in parts} == {"osd.0", "osd.1", "osd.2"}
        and {reqid(part) for part in parts} == {reqid(root)}
        and [stages[f"bluestore_{s}"] for s in ("prepare", "io_done", "kv_done")] == [3, 3, 3]
        and [stages[s] for s in ("sub_op_sent", "commit_sent", "sub_op_commit_rec")] == [2, 2, 2]
    )


def last_commits(ceph):
    """For each request id, whether Ceph's own op tracker saw the local commit come last."""
    local_last = {}
    for osd in range(3):
        for op in json.loads(ceph.run("ceph", "daemon", f"osd.{osd}", "dump_historic_ops"))["ops"]:
            events = [event["event"] for event in op["type_data"]["events"]]
            commits = [event for event in events if event in ("op_commit", "sub_op_commit_rec")]
            if op["description"].startswith("osd_op(") and commits:
                local_last[op["description"][7:].split()[0]] = commits[-1] == "op_commit"
    return local_last


def follows_the_last_commit(root, local_last):
    acks = [a["acked_by"] for span in root.walk() for _, a in span.events if "acked_by" in a]
    on_path = [part.attrs["ceph.osd"] for part in own(root, "osd_repop") if part.on_path]
    return on_path == ([] if local_last[reqid(root)] else acks[-1:])


@pytest.mark.parametrize("depth", [1, 16])
def test_a_write_is_one_trace_with_the_true_path(depth, ceph, processes, trace, jaeger):
    for osd in range(3):
        ceph.configure(osd, "osd_op_history_size", 4 * WRITES)
    bench = Bench(ceph, processes, depth)
    tracer = trace(*BOTH, "--mark", ACKS, *pids(bench.pid, *ceph.osd_pids()))
    reported = bench.run()
    writes = data_ops(tracer.stop())
    whole = [root for root in writes if is_one_whole_write(root)]
    local_last = last_commits(ceph)
    right = [root for root in whole if follows_the_last_commit(root, local_last)]
    unknown = sum(root.total("unknown") for root in writes) / sum(root.duration for root in writes)
    measured = mean(root.duration for root in writes)
    print(f"whole {len(whole)}, right {len(right)}, unknown {unknown:.2%}")
    print(f"mean duration over that of rados {measured / reported:.3f}")

    assert len(whole) >= 0.99 * WRITES
    assert len(right) >= 0.99 * WRITES
    assert unknown < 0.02
    # rados also counts its own threads' wake-ups on either side, which grow with the load.
    assert 0.8 * reported < measured < reported

    waitspan("report", tracer.recording, "--otlp", jaeger.otlp_http)
    agreed = jaeger_agreement(jaeger, writes[::10], "reference")
    print(f"Jaeger's walk agrees {agreed:.1%}")
    assert agreed >= 0.9


def test_the_osds_alone_give_whole_writes_with_no_missing_parent(ceph, processes, trace):
    bench = Bench(ceph, processes, 16)
    tracer = trace(*pids(*ceph.osd_pids()))
    bench.run()
    roots = tracer.stop()

    assert not any(root.parent_id for root in roots)
    assert len({root.trace_id for root in roots}) == len(roots)
    assert sum(map(is_one_whole_write, roots)) >= WRITES


def test_a_read_goes_through_its_primary_alone(ceph, processes, trace):
    Bench(ceph, processes, 16).run()
    bench = Bench(ceph, processes, 4, "seq")
    tracer = trace(*pids(bench.pid, *ceph.osd_pids()))
    bench.run()
    reads = data_ops(tracer.stop())

    assert len(reads) == WRITES
    for root in reads:
        (part,) = own(root, "osd_op")
        (read,) = own(part, "BlueStore::read")
        assert root.attrs["ceph.access"] == "read" and not own(root, "osd_repop")
        assert reqid(part) == reqid(root)
        assert read.on_path and read.attrs["ceph.bytes"] == 4096
