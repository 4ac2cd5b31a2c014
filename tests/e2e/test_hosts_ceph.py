"""Ceph writes seen by a tracer for each process, beside one tracer that sees them all."""

import collections

import pytest
from support.hosts import clock_ahead, corrections
from support.jaeger import warnings
from support.programs import Processes, Tracer, waitspan
from support.traces import read_jsonl

WRITES = 60
WRITER = """
import rados, sys
with rados.Rados(conffile=sys.argv[1]) as cluster, cluster.open_ioctx("lab") as pool:
    for count in map(int, iter(input, "")):
        for i in range(count):
            pool.write_full(f"hosts{i}", bytes(4096))
        print("done", flush=True)
"""
SKEWED = 2  # an OSD, after the client


@pytest.fixture(scope="module")
def run(ceph, jaeger, tmp_path_factory):
    """The traces of the tracer that saw all, and the tracers of the client and each OSD."""
    folder, processes = tmp_path_factory.mktemp("hosts"), Processes()
    try:
        # Debian's own Python has the rados module.
        writer = processes.start("/usr/bin/python3", "-c", WRITER, ceph.conf)

        def write():
            print(WRITES, file=writer.stdin, flush=True)
            assert writer.stdout.readline() == "done\n"

        def start(name, pids, *arguments, **options):
            flags = ["-p", *pids, "--max-overhead", "100%", *arguments]
            return Tracer(processes, folder / name, *flags, **options)

        write()
        pids = [writer.pid, *ceph.osd_pids()]
        export = ["--remote-parents", "--otlp", jaeger.otlp_http]
        whole = start("whole", pids)
        parts = [
            start(f"part{i}", [pid], *export, env=clock_ahead(50 * (i == SKEWED)))
            for i, pid in enumerate(pids)
        ]
        write()
        for part in parts:
            part.traces = part.stop()
        yield [root for root in whole.stop() if root.name == "rados_op"], parts
    finally:
        processes.close()


def test_write_is_one_trace_in_jaeger_with_no_parent_missing(run, jaeger):
    writes, parts = run
    assert len(writes) == WRITES
    made = collections.Counter(
        span.trace_id for part in parts for root in part.traces for span in root.walk()
    )
    for write in writes:
        spans = jaeger.spans(write.trace_id, made[write.trace_id])
        assert len(spans) == made[write.trace_id]
        (root,) = (span for span in spans if not span.parent)
        assert (root.name, root.parent_id) == ("rados_op", "")
        (primary,) = root.named("osd_op")
        replicas = primary.named("osd_repop")
        assert len({span.resource["process.pid"] for span in [root, primary, *replicas]}) == 4
        assert not warnings(jaeger.trace(write.trace_id))


def by_activity(root):
    return collections.Counter({k: v for k, v in root.attrs.items() if k.endswith("_ns")})


def by_place(root):
    shares = collections.Counter()
    for span in root.walk():
        shares[span.resource["process.pid"], span.attrs["thread.id"], span.name] += span.share
    return shares


@pytest.mark.parametrize("path_of", [by_place, by_activity])
def test_merged_recordings_give_the_single_tracers_path(run, tmp_path, path_of):
    writes, parts = run
    output = tmp_path / "merged.jsonl"
    said = waitspan("report", *(part.recording for part in parts), "-o", output).stderr
    assert corrections(said) == {str(parts[SKEWED].recording): pytest.approx(50, abs=2)}
    merged = {root.trace_id: root for root in read_jsonl(output)}
    total = sum(write.duration for write in writes)
    same = sum((path_of(write) & path_of(merged[write.trace_id])).total() for write in writes)
    print(f"the same for {same / total:.1%} of the time")
    assert same >= 0.95 * total
