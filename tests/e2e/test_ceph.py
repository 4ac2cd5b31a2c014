"""One Ceph op is one trace, from the client through the primary and its replicas and back."""

import os
import re
import signal
import subprocess
from collections import Counter
from statistics import mean, median

import pytest
from diagnose.ceph_services import start_gateway
from support import s3
from support.ceph import OWN_RELEASE, POOL, SERVICES, ceph_cluster
from support.jaeger import Jaeger, free_ports
from support.paths import jaeger_agreement, own
from support.programs import build_target, waitspan
from support.tasks import PRIORITY

BOTH = ["--profile", "ceph-client", "--profile", "ceph-osd"]
# A saturated cluster on two cores would have the guard take the probes out.
UNGUARDED = ["--max-overhead", "100%"]
WRITES = 600  # the first few also wait for their connections, which is `unknown`
# Reads each reply's sender as the primary acts on it, without the profile's keys.
ACKS = """
learn message_at from 0xc0 to 0x140 if=u16(u64(it)+0x28)==113
mark ceph-osd:ReplicatedBackend::do_repop_reply attr.acked_by=u64(u64(u64(arg1)+message_at)+0x3d)
"""
RELEASES = [int(os.environ["CEPH_RELEASE"])] if "CEPH_RELEASE" in os.environ else [16, 18]


@pytest.fixture(scope="module", params=RELEASES)
def stripped(request, needs_root):
    """A cluster of each release. Those from another system also encrypt, and have a gateway."""
    if request.param == OWN_RELEASE:
        yield request.getfixturevalue("ceph")
        return
    with ceph_cluster(request.param, SERVICES, encrypted=True) as cluster:
        yield cluster


class Bench:
    """`rados bench`, held before its first op so that a tracer sees them all."""

    def __init__(self, ceph, processes, depth, mode="write"):
        options = ["-b", 4096, "--max-objects", WRITES, "--no-cleanup"] if mode == "write" else []
        held = f"LD_PRELOAD={build_target('stop_at_start.c', '-shared', '-fPIC')}"
        bench = ceph.command("rados", "bench", 60, mode, "-t", depth, *options)
        bench[len(ceph.inside) : len(ceph.inside)] = ["env", held]
        self.process = processes.start(*PRIORITY, *bench)
        self.pid = self.process.pid
        os.waitid(os.P_PID, self.pid, os.WSTOPPED)

    def run(self):
        """Returns the mean latency that it reports, in nanoseconds."""
        self.process.send_signal(signal.SIGCONT)
        output = self.process.communicate(timeout=120)[0]
        return float(re.search(r"Average Latency\(s\):\s*(\S+)", output)[1]) * 1e9


def pids(*numbers):
    return ["-p", ",".join(map(str, numbers)), *UNGUARDED]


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


def historic_ops(ceph):
    """Each client op that Ceph's own tracker kept, by its request id."""
    ops = (op for osd in range(3) for op in ceph.ask(f"osd.{osd}", "dump_historic_ops")["ops"])
    return {
        op["description"][7:].split()[0]: op for op in ops if op["description"][:7] == "osd_op("
    }


def last_commits(ops):
    """For each request id, whether that tracker saw the local commit come last."""
    local_last = {}
    for name, op in ops.items():
        events = [event["event"] for event in op["type_data"]["events"]]
        if commits := [event for event in events if event in ("op_commit", "sub_op_commit_rec")]:
            local_last[name] = commits[-1] == "op_commit"
    return local_last


def follows_the_last_commit(root, local_last):
    acks = [a["acked_by"] for span in root.walk() for _, a in span.events if "acked_by" in a]
    on_path = [part.attrs["ceph.osd"] for part in own(root, "osd_repop") if part.on_path]
    return on_path == ([] if local_last[reqid(root)] else acks[-1:])


@pytest.mark.parametrize("depth", [1, 16])
def test_a_write_is_one_trace_with_the_true_path(depth, stripped, processes, trace, tmp_path):
    ceph, acks = stripped, tmp_path / "acks.profile"
    acks.write_text(ACKS)
    for osd in range(3):
        ceph.configure(osd, "osd_op_history_size", 4 * WRITES)
    bench = Bench(ceph, processes, depth)
    tracer = trace(*BOTH, "--profile", acks, *pids(bench.pid, *ceph.osd_pids()))
    reported = bench.run()
    writes = data_ops(tracer.stop())
    whole = [root for root in writes if is_one_whole_write(root)]
    ops = historic_ops(ceph)
    local_last = last_commits(ops)
    right = [root for root in whole if follows_the_last_commit(root, local_last)]
    unknown = sum(root.total("unknown") for root in writes) / sum(root.duration for root in writes)
    measured = mean(root.duration for root in writes)
    print(f"whole {len(whole)}, right {len(right)}, unknown {unknown:.2%}")
    print(f"mean duration over that of rados {measured / reported:.3f}")

    theirs = [ops[reqid(root)]["duration"] * 1e9 for root in whole]
    ours = [own(root, "osd_op")[0].duration for root in whole]
    apart = median(abs(a - b) for a, b in zip(ours, theirs, strict=True))
    print(f"{apart / 1e6:.3f} ms from dump_historic_ops, of {median(theirs) / 1e6:.1f} ms")

    assert apart <= max(0.05 * median(theirs), 300_000)
    assert len(whole) >= 0.99 * WRITES
    assert len(right) >= 0.99 * WRITES
    assert unknown < 0.02
    # rados also counts its own threads' wake-ups on either side, which grow with the load.
    assert 0.8 * reported < measured < reported

    # Of its own: trace ids come from request ids, which each new cluster hands out alike.
    with Jaeger() as jaeger:
        waitspan("report", tracer.recording, "--otlp", jaeger.otlp_http)
        agreed = jaeger_agreement(jaeger, writes[::10], "reference")
    print(f"Jaeger's walk agrees {agreed:.1%}")
    assert agreed >= 0.9


def test_the_osds_alone_give_whole_writes_as_ceph_names_them(stripped, processes, trace):
    ceph = stripped
    for osd in range(3):
        ceph.configure(osd, "osd_op_history_size", 4 * WRITES)
    bench = Bench(ceph, processes, 16)
    tracer = trace(*pids(*ceph.osd_pids()))
    bench.run()
    roots = tracer.stop()

    assert not any(root.parent_id for root in roots)
    assert len({root.trace_id for root in roots}) == len(roots)
    assert sum(map(is_one_whole_write, roots)) >= WRITES
    ops = historic_ops(ceph)
    for root in data_ops(roots):
        _, group, name, *_ = ops[root.attrs["ceph.reqid"]]["description"].split()
        assert (root.attrs["ceph.pg"], root.attrs["ceph.access"]) == (group, "write")
        assert f":{root.attrs['ceph.object']}:head" in name
        assert group.startswith(f"{root.attrs['ceph.pool']}.")
        sent_to = {a["ceph.to_osd"] for name, a in root.events if name == "sub_op_sent"}
        assert sent_to == {0, 1, 2} - {root.attrs["ceph.osd"]}
    assert "osd.0" in tracer.stderr and "going on without" not in tracer.stderr


EVERY_KIND = """
for i in range(20):
    pool.write_full(f"coded{i}", bytes(65536))
    pool.read(f"coded{i}", 65536)
    try:
        pool.remove_object(f"absent{i}")
    except rados.ObjectNotFound:
        pass
"""


def test_erasure_coded_and_failed_ops_end_and_have_their_shards(stripped, trace):
    with stripped.erasure_coded_pool("coded") as pool:
        tracer = trace(*pids(*stripped.osd_pids()))
        stripped.python(EVERY_KIND, pool)
        roots = tracer.stop()

    def shape(root):
        parts = (
            len(own(root, f"osd_{part}")) for part in ("shard_write", "shard_read", "log_entry")
        )
        return root.attrs["ceph.object"].rstrip("0123456789"), root.attrs["ceph.access"], *parts

    assert Counter(map(shape, roots)) == {
        ("coded", "write", 2, 0, 0): 20,
        ("coded", "read", 0, 1, 0): 20,
        ("absent", "write", 0, 0, 2): 20,
    }
    assert tracer.stats["requests_unfinished"] == tracer.stats["requests_lost"] == 0


def test_an_s3_request_is_one_trace_and_no_secret_is_recorded(stripped, processes, trace):
    if not stripped.inside:
        pytest.skip("only the other system has a gateway")
    if RELEASES == [20]:
        pytest.xfail("its gateway sends ops from outside the request's fiber")
    port = free_ports(1)[0]
    gateway = start_gateway(processes.start, stripped, port)
    tracer = trace(*pids(gateway.pid, *stripped.osd_pids()))
    connection, asked = (
        s3.connect(port),
        [("PUT", "/photos"), ("PUT", "/photos/a"), ("GET", "/photos/a")],
    )
    answers = [s3.request(connection, *request, b"x" * (request == asked[1])) for request in asked]
    roots = [root for root in tracer.stop() if root.name == "s3_request"]

    assert [status for status, _ in answers] == [200] * 3
    assert [root.attrs["waitspan.title"] for root in roots] == [
        f"{v}, bucket photos" for v, _ in asked
    ]
    for root in roots:
        assert any(own(op, "osd_op")[0].on_path for op in own(root, "rados_op"))
        assert root.total("unknown") < root.duration / 5
    # The first request looks its key up, in an object of that name.
    assert any("ceph.object" not in op.attrs for op in own(roots[0], "osd_op"))
    recorded = subprocess.check_output(["zstd", "-d"], input=tracer.recording.read_bytes()[12:])
    assert b"photos" in recorded
    for secret in [s3.ACCESS_KEY, s3.SECRET_KEY, *(signature for _, signature in answers)]:
        assert secret.encode() not in recorded


BLOCK_CALLS = """
import rbd
rbd.RBD().create(pool, "calls", 1 << 22)
with rbd.Image(pool, "calls") as image:
    print(flush=True), input()
    for call, *arguments in [("write", bytes(4096), 0), ("read", 0, 4096), ("flush",),
                             ("write_zeroes", 0, 4096), ("discard", 0, 1 << 20)]:
        done = getattr(image, "aio_" + call)(*arguments, lambda *_: None)
        done.wait_for_complete_and_cb()
        done.get_return_value()
    print(flush=True), input()
"""


def test_each_kind_of_block_device_call_is_a_request(stripped, processes, trace):
    client = processes.start(*stripped.python_command(BLOCK_CALLS, POOL))
    client.stdout.readline()
    tracer = trace(*pids(client.pid))
    print(file=client.stdin, flush=True)
    client.stdout.readline()
    names = [root.name for root in tracer.stop()]

    assert names == ["rbd_write", "rbd_read", "rbd_flush", "rbd_write_zeroes", "rbd_discard"]


@pytest.fixture
def untracked(stripped):
    """The OSDs keep no history, so a new op often has the address of one not yet answered."""
    for osd in range(3):
        stripped.configure(osd, "osd_enable_op_tracker", "false")
    yield stripped
    for osd in range(3):
        stripped.configure(osd, "osd_enable_op_tracker", "true")


@pytest.mark.parametrize(("depth", "cluster"), [(4, "stripped"), (64, "untracked")])
def test_a_read_goes_through_its_primary_alone(depth, cluster, stripped, request, processes, trace):
    ceph = request.getfixturevalue(cluster)
    Bench(ceph, processes, 16).run()
    bench = Bench(ceph, processes, depth, "seq")
    tracer = trace(*pids(bench.pid, *ceph.osd_pids()))
    bench.run()
    reads = data_ops(tracer.stop())

    assert len(reads) == WRITES
    for root in reads:
        (part,) = own(root, "osd_op")
        (read,) = own(part, "BlueStore::read")
        assert root.attrs["ceph.access"] == "read" and not own(root, "osd_repop")
        assert reqid(part) == reqid(root)
        (sent,) = (attrs for name, attrs in root.events if name == "op_sent")
        assert sent["ceph.to_osd"] == part.attrs["ceph.osd"]
        assert read.on_path and read.attrs["ceph.bytes"] == 4096
