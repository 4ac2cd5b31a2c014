import contextlib
import dataclasses

from support.ceph import POOL

from diagnose.answer import Answer, Party
from diagnose.cgroups import frozen, throttled
from diagnose.cluster import FAR_OSD
from diagnose.disks import LIMITED, by_neighbour, neighbour
from diagnose.playing import Plot, scene
from diagnose.stage import program

PRIMARY, OTHER, REPLICA = 0, 1, FAR_OSD


class Ceph:
    """The cluster with a scene's clients. Healthy reads go to an OSD that no scene harms."""

    def __init__(self, stage):
        self.stage, self.cluster = stage, stage.cluster()
        self.cluster.settle()
        self.osds = [self.cluster.party(osd) for osd in (PRIMARY, OTHER, REPLICA)]
        self.osd_pids, self.clients = self.cluster.osd_pids(), []
        self.client("reader", 20, "objects", "read", OTHER)

    def client(self, name, rate, kind, *arguments, pool=POOL, when="always"):
        """Returns its PID."""
        where, inside = [self.cluster.conf, pool], self.cluster.near.inside
        party = self.stage.client(name, rate, kind, *where, *arguments, inside=inside, when=when)
        self.clients.append(party)
        return party.pids[0]

    def writer(self, rate=20):
        return self.client("writer", rate, "objects", "write", PRIMARY)

    def blaming(self, osd, causes, thread="", **details):
        """The answer in which every client and every other OSD is a bystander."""
        others = [party for party in self.osds if party is not self.osds[osd]]
        owner = dataclasses.replace(self.osds[osd], thread=thread)
        return Answer(causes, [owner], others + self.clients, **details)

    def in_state(self, state, causes=("disk", "cpu", "runqueue"), **details):
        """The answer that Ceph has its own word for. No client is to blame."""
        return Answer(causes, self.osds, self.clients, state=state, **details)

    def ordinary_work(self, **details):
        """The answer where the stall is more of the usual work, any stage of which may lead."""
        reader, *others = self.clients
        return Answer(("disk", "cpu", "runqueue"), self.osds + others, [reader], **details)


@scene
def stopped_replica(stage):
    """A replica is stopped. The client is traced with the OSDs."""
    ceph = Ceph(stage)
    pids = [ceph.writer(), *ceph.osd_pids]
    return Plot(pids, ceph.blaming(REPLICA, ("stopped",)), ceph.cluster.stopped(REPLICA))


@scene
def hung_replica(stage):
    """A replica is stopped, and only the OSDs are traced."""
    ceph = Ceph(stage)
    ceph.writer()
    return Plot(ceph.osd_pids, ceph.blaming(REPLICA, ("stopped",)), ceph.cluster.stopped(REPLICA))


@scene
def held_commit_thread(stage):
    """Only a replica's commit thread is held up, while it goes on serving reads."""
    ceph = Ceph(stage)
    ceph.writer()
    ceph.client("replica_reader", 100, "objects", "read", REPLICA)
    answer = ceph.blaming(REPLICA, ("stopped",), thread="bstore_kv_sync", reason="frozen_cgroup")
    return Plot(ceph.osd_pids, answer, frozen(ceph.osd_pids[REPLICA], "bstore_kv_sync"))


@scene
def held_final_thread(stage):
    """The thread after the commit thread is held up, and the commit thread is the decoy."""
    ceph = Ceph(stage)
    ceph.writer()
    answer = ceph.blaming(REPLICA, ("stopped",), thread="bstore_kv_final", reason="frozen_cgroup")
    return Plot(ceph.osd_pids, answer, frozen(ceph.osd_pids[REPLICA], "bstore_kv_final"))


@scene
def frozen_primary(stage):
    """The primary is stopped, so reads lie in its socket and no traced OSD has seen them."""
    ceph = Ceph(stage)
    ceph.client("victim", 20, "objects", "read", PRIMARY)
    return Plot(ceph.osd_pids, ceph.blaming(PRIMARY, ("stopped",)), ceph.cluster.stopped(PRIMARY))


@scene
def untraced_replica(stage):
    """A replica on another host is stopped. All that can be known here is that it is silent."""
    ceph = Ceph(stage)
    ceph.writer()
    stage.enter_context(ceph.cluster.near.interrupted_by(ceph.osd_pids[REPLICA]))
    answer = ceph.blaming(REPLICA, ("peer", "network", "unknown", "stopped"))
    return Plot(ceph.osd_pids[:REPLICA], answer, ceph.cluster.stopped(REPLICA))


@scene
def packet_loss(stage):
    """Replication's packets to a healthy replica are lost, while heartbeats get through."""
    ceph = Ceph(stage)
    ceph.writer()
    loss = ceph.cluster.far.dropping(ceph.cluster.cluster_ports())
    return Plot(ceph.osd_pids, ceph.blaming(REPLICA, ("network",)), loss)


@scene
def dispatch_delay(stage):
    """A replica sleeps for 0.2 s, once in 20 times, as it takes in or takes up an op."""
    ceph = Ceph(stage)
    pids = [ceph.writer(rate=50), *ceph.osd_pids]

    @contextlib.contextmanager
    def delayed():
        ceph.cluster.configure(REPLICA, "osd_debug_inject_dispatch_delay_duration", 0.2)
        ceph.cluster.configure(REPLICA, "osd_debug_inject_dispatch_delay_probability", 0.05)
        try:
            yield
        finally:
            ceph.cluster.configure(REPLICA, "osd_debug_inject_dispatch_delay_probability", 0)

    answer = ceph.blaming(
        REPLICA,
        ("sleep",),
        thread="msgr-worker.*|tp_osd_tp",
        function="ms_fast_dispatch|_process",
        slow_ms=150,
    )
    return Plot(pids, answer, delayed())


@scene
def limited_osd(stage):
    """A replica may write to its disk 10 times a second."""
    ceph = Ceph(stage)
    pids, device = [ceph.writer(), *ceph.osd_pids], ceph.cluster.device
    answer = ceph.blaming(REPLICA, object=device.name, slow_ms=100, **LIMITED)
    return Plot(pids, answer, throttled(device, [ceph.osd_pids[REPLICA]]))


@scene
def slow_osd_drive(stage):
    """A replica's drive takes 60 ms over each request."""
    drive = stage.enter_context(stage.cluster().far_osd_on_drive())
    ceph = Ceph(stage)
    ceph.writer(rate=5)
    shows = (f"waitspan.disk={drive.device.name}$",)
    answer = ceph.blaming(REPLICA, ("disk",), slow_ms=50, reason="device", shows=shows)
    return Plot(ceph.osd_pids, answer, drive.taking(60))


@scene
def flooded_osd_drive(stage):
    """A neighbour reads all that it can from a replica's drive, of 100 MB a second."""
    drive = stage.enter_context(stage.cluster().far_osd_on_drive())
    ceph = Ceph(stage)
    ceph.writer(rate=5)
    answer = ceph.blaming(REPLICA, ("disk",), slow_ms=100, **by_neighbour(drive.device))
    answer.owners.append(Party("the neighbour", (neighbour(stage, "scan", drive.device),)))
    return Plot(ceph.osd_pids, answer, drive.taking(megabytes_a_second=100))


@scene
def hot_object(stage):
    """Bursts of 16 writes and reads go to one object."""
    ceph = Ceph(stage)
    pids = [ceph.client("burst", 2, "hot_object", 16), *ceph.osd_pids]
    answer = ceph.ordinary_work(
        slow_ms=40,
        shows=("ceph.object=hot", "(ceph.reason|waitspan.state)=waiting for rw locks"),
        spans={"handoff requeue": 0.5},
    )
    return Plot(pids, answer)


@scene
def journal_round_trip(stage):
    """With journaling, librbd first sends each write as a journal entry (needs librbd1-dbg)."""
    ceph = Ceph(stage)
    writer = [*ceph.cluster.near.inside, program("rbd_load", "-lrbd", "-lrados")]
    pid = stage.actor(*writer, stage.log("calls"), ceph.cluster.conf, POOL, stage.scratch.name)
    ceph.clients.append(Party("the writer client", (pid,)))
    # Where the write's own thread sends the entry, its op is followed, and is no hand-off.
    spans = {"handoff journal|osd_op journal_data": 0.1}
    answer = ceph.ordinary_work(slow_ms=1, request="rbd_write", spans=spans)
    return Plot([pid, *ceph.osd_pids], answer)
