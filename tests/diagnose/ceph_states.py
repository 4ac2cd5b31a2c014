"""Ceph's own incidents, with only the OSDs traced. Each has a pool to itself."""

import contextlib
import json
import re

from support.ceph import OSDS
from support.jaeger import eventually

from diagnose.answer import Answer
from diagnose.ceph import OTHER, PRIMARY, REPLICA, Ceph
from diagnose.cgroups import throttled
from diagnose.playing import Plot, scene

MB = 1 << 20


def own_pool(stage, groups=8):
    return stage.enter_context(stage.cluster().pool("scene", groups=groups))


def erasure_coded_traffic(ceph):
    """Writes, reads and failed writes, all healthy."""
    pool = ceph.stage.enter_context(ceph.cluster.erasure_coded_pool("coded"))
    ceph.client("coded_writer", 10, "objects", "replace", PRIMARY, pool=pool)
    ceph.client("coded_reader", 10, "objects", "read", OTHER, pool=pool)
    ceph.client("remover", 10, "objects", "remove_absent", PRIMARY)


@contextlib.contextmanager
def flag(cluster, name, is_set=True):
    cluster.run("ceph", "osd", "set" if is_set else "unset", name)
    try:
        yield
    finally:
        cluster.run("ceph", "osd", "unset" if is_set else "set", name)


def group_of(cluster, pool, name):
    return json.loads(cluster.run("ceph", "osd", "map", pool, name, "-f", "json"))


@scene
def inactive_group(stage):
    """A pool's min_size is past the OSDs that there are, beside healthy erasure coding."""
    # Ceph's default. Once every group has told the client to back off, no OSD hears of it again.
    pool, ceph = own_pool(stage, groups=32), Ceph(stage)
    ceph.cluster.run("ceph", "osd", "pool", "set", pool, "size", OSDS + 1)
    erasure_coded_traffic(ceph)
    ceph.client("victim", 4, "objects", "write", PRIMARY, "spread", pool=pool)

    @contextlib.contextmanager
    def inactive():
        ceph.cluster.run("ceph", "osd", "pool", "set", pool, "min_size", OSDS + 1)
        try:
            yield
        finally:
            ceph.cluster.run("ceph", "osd", "pool", "set", pool, "min_size", 1)

    answer = ceph.in_state("not active|waiting for (peered|active)", gives_latency=False)
    return Plot(ceph.osd_pids, answer, inactive())


@scene
def hung_shard(stage):
    """An OSD with a shard of each erasure-coded write is stopped."""
    ceph = Ceph(stage)
    pool = stage.enter_context(ceph.cluster.erasure_coded_pool("coded"))
    ceph.client("writer", 20, "objects", "replace", PRIMARY, pool=pool)
    return Plot(ceph.osd_pids, ceph.blaming(REPLICA, ("stopped",)), ceph.cluster.stopped(REPLICA))


@scene
def older_protocol(stage):
    """The primary speaks only msgr1, and a replica is stopped."""
    cluster = stage.cluster()

    def restart(*options):
        with cluster.shut_down(PRIMARY, *options):
            pass

    restart("--ms_bind_msgr2=false")
    stage.callback(restart)
    ceph = Ceph(stage)
    ceph.writer()
    return Plot(ceph.osd_pids, ceph.blaming(REPLICA, ("stopped",)), cluster.stopped(REPLICA))


@scene
def osd_restart(stage):
    """An OSD that leads none of the clients' objects is killed."""
    ceph = Ceph(stage)
    answer = Answer((), [ceph.osds[REPLICA]], ceph.clients, says=r"(osd\.2|process \d+).* exited")
    return Plot(ceph.osd_pids, answer, ceph.cluster.shut_down(REPLICA))


@scene
def degraded_objects(stage):
    """Writes go to large objects that a replica has missed, and each must first be recovered."""
    pool, cluster, count = own_pool(stage), stage.cluster(), 24
    stage.enter_context(flag(cluster, "norecover"))
    with cluster.shut_down(REPLICA):
        cluster.python(
            f"for i in range({count}): pool.write_full(f'large{{i}}', bytes({8 * MB}))", pool
        )
    ceph = Ceph(stage)
    ceph.client("victim", 4, "each_once", "large", count, pool=pool, when="planted")
    state = "waiting for (degraded|missing) object"
    return Plot(
        ceph.osd_pids, ceph.in_state(state, ("disk", "cpu", "runqueue", "network"), slow_ms=40)
    )


@scene
def deep_scrub(stage):
    """A replica reads slowly, so a deep scrub holds its chunk of objects for long."""
    pool, ceph = own_pool(stage, groups=1), Ceph(stage)
    cluster = ceph.cluster
    cluster.python(f"for i in range(3): pool.write_full(f'large{{i}}', b'x' * {4 * MB})", pool)
    group = group_of(cluster, pool, "large0")
    primary = group["acting_primary"]
    ceph.client("victim", 10, "objects", "write", primary, pool=pool)
    ceph.client("witness", 10, "objects", "read", OTHER)

    @contextlib.contextmanager
    def scrubbing():
        def tell(*words):
            return cluster.run("ceph", "tell", group["pgid"], *words)

        with contextlib.ExitStack() as stack:
            for osd in range(OSDS):
                cluster.configure(osd, "osd_scrub_max_preemptions", 0)
                cluster.configure(osd, "osd_scrub_chunk_min", 25)
            stack.enter_context(flag(cluster, "noscrub", is_set=False))
            stack.enter_context(flag(cluster, "nodeep-scrub", is_set=False))
            stack.enter_context(throttled(cluster.device, [ceph.osd_pids[REPLICA]], read_bps=MB))
            tell("deep_scrub")
            tell("scrub")
            eventually(lambda: "scrubbing" in json.loads(tell("query"))["state"], timeout=60)
            yield

    answer = ceph.in_state("(waiting for|behind) scrub", ("disk", "throttled", "cpu", "runqueue"))
    return Plot(ceph.osd_pids, answer, scrubbing())


CLONES = """
for i in range(count := 1500):
    pool.aio_write_full(f"cloned{i}", bytes(4096))
pool.aio_flush()
pool.create_snap("old")
for i in range(count):
    pool.aio_write_full(f"cloned{i}", bytes(4096))
pool.aio_flush()
"""


@scene
def snap_trim(stage):
    """A snapshot with many clones is removed, and each turn of the trim takes many at once."""
    pool, ceph = own_pool(stage, groups=1), Ceph(stage)
    cluster = ceph.cluster
    cluster.python(CLONES, pool)
    primary = group_of(cluster, pool, "cloned0")["acting_primary"]
    cluster.configure(primary, "osd_pg_max_concurrent_snap_trims", 200)
    stage.callback(cluster.configure, primary, "osd_pg_max_concurrent_snap_trims", 2)
    ceph.client("victim", 50, "objects", "read", primary, pool=pool)

    @contextlib.contextmanager
    def trimming():
        cluster.run("rados", "-p", pool, "rmsnap", "old")
        yield

    return Plot(ceph.osd_pids, ceph.in_state("behind snap trim", slow_ms=40), trimming())


TOMBSTONES = """
for first in range(0, 300000, 10000):
    keys = tuple(f"key{n:07}" for n in range(first, first + 10000))
    with rados.WriteOpCtx() as op:
        pool.set_omap(op, keys, (b"v",) * len(keys))
        pool.operate_write_op(op, "index")
    with rados.WriteOpCtx() as op:
        pool.remove_omap_keys(op, keys)
        pool.operate_write_op(op, "index")
"""


@scene
def tombstones(stage):
    """An object's keys are listed after 300,000 were deleted."""
    pool, ceph = own_pool(stage, groups=1), Ceph(stage)
    ceph.cluster.python(TOMBSTONES, pool)
    ceph.client("lister", 2, "listing", "index", pool=pool, when="planted")
    shows = (re.escape("ceph.object=index"),)
    return Plot(ceph.osd_pids, ceph.in_state("in RocksDB's iterator", slow_ms=40, shows=shows))
