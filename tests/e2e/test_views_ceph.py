"""Pictures of real Ceph writes."""

import itertools
import json
import subprocess
import xml.etree.ElementTree as ElementTree

from support.jaeger import eventually
from support.programs import waitspan

SVG = "{http://www.w3.org/2000/svg}"


def record(trace, processes, ceph, command, count):
    """Traces a client that is already at work, and the OSDs."""
    client = processes.start(*command, stderr=subprocess.STDOUT)
    eventually(lambda: client.stdout.readline().split()[:1] == ["1"])
    tracer = trace("-p", ",".join(map(str, [client.pid, *ceph.osd_pids()])), "--count", count)
    tracer.wait()
    client.terminate()
    client.wait()
    return tracer.recording


def drawn(path, kind):
    """The text of each step or arrow of a kind, in the path's order."""
    groups = ElementTree.parse(path).getroot().iter(f"{SVG}g")
    return [" ".join(group.itertext()) for group in groups if kind in group.get("class").split()]


def test_a_write_is_drawn_from_client_to_disk(trace, processes, ceph, tmp_path, open_report):
    bench = ceph.command("rados", "bench", 120, "write", "-t", 1, "-b", 131072, "--no-cleanup")
    page, diagram = tmp_path / "write.html", tmp_path / "write.svg"
    waitspan("report", record(trace, processes, ceph, bench, 150), "-o", page, "-o", diagram)

    steps = iter(drawn(diagram, "step"))
    for name in ["op_sent", "dequeue_op", "bstore_kv_sync", "reply_sent"]:
        assert any(name in step and "p99" in step for step in steps), name
    assert len(drawn(diagram, "message")) >= 2 and drawn(diagram, "hand-off")

    report = open_report(page)
    for _ in range(5):
        assert "bstore_kv_final" in report.words("#timeline")
        assert "message" in report.text("#legend") and "hand-off" in report.text("#legend")
        assert report.overlaps("#timeline") == []
        report.press("j")
    report.click("#path-tab")
    assert "bstore_kv_sync" in report.words("#diagram svg")
    assert report.overlaps("#diagram svg") == []


def is_commit(step):
    return step["thread"] == "bstore_kv_sync"


def committing_trips(steps, side):
    """How often that side's path leaves the client for a commit.

    Commits themselves can't be counted: one trip may wait for the primary's, a replica's, or both.
    """
    stretches = itertools.groupby((step for step in steps if step[side]), lambda s: s["hop"] > 0)
    return sum(any(map(is_commit, stretch)) for _, stretch in stretches)


def test_journaling_is_shown_as_an_extra_round_trip(trace, processes, ceph, tmp_path):
    recordings = []
    for image, extra in [("unjournaled", ""), ("journaled", ",journaling")]:
        features = "layering,exclusive-lock" + extra
        ceph.run("rbd", "create", "--size", "16M", "--image-feature", features, image)
        writes = ["--io-type", "write", "--io-size", "4K", "--io-threads", 1, "--rbd-cache=false"]
        bench = ceph.command("rbd", "bench", *writes, image)
        recordings.append(record(trace, processes, ceph, bench, 600))
    diagram = tmp_path / "change.svg"
    change = json.loads(
        waitspan("report", "--compare", *recordings, "--json", "-o", diagram).stdout
    )

    commits = [step for step in change["steps"] if is_commit(step)]
    assert change["a"]["name"] == change["b"]["name"] == "rbd_write"
    assert [committing_trips(change["steps"], side) for side in "ab"] == [1, 2]
    assert any(not step["a"] and step["change_ns"] > 0 for step in commits)
    assert any("bstore_kv_sync" in step for step in drawn(diagram, "added"))
