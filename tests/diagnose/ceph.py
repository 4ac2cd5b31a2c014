import contextlib
import subprocess
import time

from support.ceph import POOL
from support.programs import TARGETS

from diagnose.disks import loop_device, throttled
from diagnose.scoring import Answer, scene
from diagnose.stage import favour


def bench(stage, ceph, depth=4):
    """Writes 4 KiB objects until the scene is over. Returns the PIDs of the client and the OSDs."""
    options = ["-b", 4096, "-t", depth, "--no-cleanup"]
    client = stage.start(*ceph.command("rados", "bench", 600, "write", *options))
    for pid in ceph.osd_pids():
        favour(pid)
    time.sleep(0.5)
    return client.pid, *ceph.osd_pids()


@contextlib.contextmanager
def dispatch_delayed(ceph, osd, probability):
    ceph.configure(osd, "osd_debug_inject_dispatch_delay_duration", 0.2)
    ceph.configure(osd, "osd_debug_inject_dispatch_delay_probability", probability)
    try:
        yield
    finally:
        ceph.configure(osd, "osd_debug_inject_dispatch_delay_probability", 0)


@scene("Ceph", slow_ms=250)
def stopped_replica(stage, planted):
    """One OSD is stopped for 0.3 s, four times."""
    ceph = stage.cluster()
    with stage.traced(*bench(stage, ceph)):
        for _ in range(4):
            time.sleep(0.5)
            with ceph.stopped(1) if planted else contextlib.nullcontext():
                time.sleep(0.3)
        time.sleep(0.5)
    return Answer(("stopped",), (ceph.osd_pid(1),))


@scene("Ceph", slow_ms=180)
def dispatch_delay(stage, planted):
    """One OSD sleeps for 0.2 s, once in 50 times, as it takes in or takes up an op."""
    ceph = stage.cluster()
    with stage.traced(*bench(stage, ceph)), dispatch_delayed(ceph, 2, 0.02 if planted else 0):
        time.sleep(4)
    return Answer(
        ("sleep",),
        (ceph.osd_pid(2),),
        thread="msgr-worker|tp_osd_tp",
        function="ms_fast_dispatch|_process",
    )


@contextlib.contextmanager
def on_loop_device(ceph, osd):
    """Puts a loop device between an OSD and its file."""
    block, file = ceph.folder / f"osd.{osd}/block", ceph.folder / f"osd.{osd}.img"
    with contextlib.ExitStack() as stack:
        with ceph.shut_down(osd):
            device = stack.enter_context(loop_device(block.rename(file)))
            block.symlink_to(device)
        try:
            yield device
        finally:
            with ceph.shut_down(osd):
                stack.close()
                file.replace(block)


@scene("Ceph", slow_ms=80, natural=True)
def slow_osd_disk(stage, planted):
    """One OSD's disk takes 40 writes a second."""
    ceph = stage.cluster()
    device = stage.enter_context(on_loop_device(ceph, 0))
    pids = bench(stage, ceph)
    with stage.traced(*pids):
        with throttled(device, [ceph.osd_pid(0)], 40 if planted else None):
            time.sleep(4)
        # A write that is cut off in a queue has no known cause, so let the last ones finish.
        time.sleep(1)
    return Answer(("disk",), (ceph.osd_pid(0),), object=device.name)


@scene("Ceph", slow_ms=40, natural=True)
def hot_object(stage, planted):
    """Bursts of writes and reads, to one object or, when healthy, one at a time."""
    ceph = stage.cluster()
    pids = bench(stage, ceph, depth=1)
    client = stage.start(
        *["/usr/bin/python3", TARGETS / "hot_object.py", ceph.conf, POOL, 16 if planted else 1],
        stdout=subprocess.PIPE,
    )
    client.stdout.readline()
    with stage.traced(client.pid, *pids):
        time.sleep(2)

    def waits_for_the_object(root):
        reasons = {attrs.get("ceph.reason") for span in root.walk() for _, attrs in span.events}
        return (
            root.attrs.get("ceph.object") == "hot"
            and "waiting for rw locks" in reasons
            and sum(span.duration for span in root.named("handoff requeue")) > root.duration / 2
        )

    # The writes ahead of it are ordinary ones, so any of their stages can be the largest.
    return Answer(
        ("disk", "cpu", "runqueue"), tuple(ceph.osd_pids()), evidence=waits_for_the_object
    )


@scene("librbd", slow_ms=0)
def journal_round_trip(stage, planted):
    """With journaling, each write is first sent as a journal entry (needs librbd1-dbg)."""
    ceph = stage.cluster()
    image = stage.scratch.name
    features = "layering,exclusive-lock" + (",journaling" if planted else "")
    ceph.run("rbd", "create", "--size", "16M", "--image-feature", features, image)
    options = ["--io-type", "write", "--io-size", "4K", "--io-threads", 1, "--rbd-cache=false"]
    client = stage.start(*ceph.command("rbd", "bench", *options, image))
    time.sleep(1)
    with stage.traced(client.pid, *ceph.osd_pids()):
        time.sleep(3)

    def waits_for_the_journal(root):
        return sum(span.duration for span in root.named("handoff journal")) > root.duration / 10

    # Both round trips are ordinary writes, so any of their stages can be the largest.
    pids = (client.pid, *ceph.osd_pids())
    return Answer(
        ("disk", "cpu", "runqueue"), pids, request="rbd_write", evidence=waits_for_the_journal
    )
