"""Ceph's gateway and its metadata server, each traced alone."""

import contextlib

from support.ceph import OSDS
from support.jaeger import eventually
from support.s3 import ACCESS_KEY, SECRET_KEY

from diagnose.answer import Answer, Party
from diagnose.ceph import REPLICA, Ceph
from diagnose.playing import Plot, scene
from diagnose.stage import stopped

GATEWAY_PORT = 7480


def start_gateway(start, cluster, port):
    """Returns the process once it serves a user with support.s3's keys."""
    keys = ["--access-key", ACCESS_KEY, "--secret", SECRET_KEY]
    cluster.run("radosgw-admin", "user", "create", "--uid", "lab", "--display-name", "lab", *keys)
    log = cluster.folder / "log/gateway.log"
    log.write_text("")
    frontend = f"--rgw-frontends=beast endpoint=127.0.0.1:{port}"
    gateway = start(*cluster.daemon_command("radosgw", "client.admin"), frontend, "--log-file", log)
    eventually(lambda: "starting handler: beast" in log.read_text(), timeout=120)
    return gateway


@scene
def gateway_waits_for_osd(stage):
    """An OSD is stopped. All that the gateway can know is whom each S3 request waits for."""
    ceph = Ceph(stage)
    gateway = start_gateway(stage.start, ceph.cluster, GATEWAY_PORT)
    inside = ceph.cluster.near.inside
    ceph.clients.append(stage.client("uploader", 5, "s3", GATEWAY_PORT, "photos", inside=inside))
    stage.enter_context(ceph.cluster.near.interrupted_by(ceph.osd_pids[REPLICA]))
    # A write's primary is silent too, for want of its stopped replica.
    answer = Answer(
        ("peer", "network"),
        ceph.osds[:OSDS],
        [*ceph.clients, Party("the gateway", (gateway.pid,))],
        request="s3_request",
        shows=("http.request.method=PUT", "aws.s3.bucket=photos", r"waitspan.awaited=osd\."),
    )
    return Plot([gateway.pid], answer, ceph.cluster.stopped(REPLICA))


@contextlib.contextmanager
def file_system(cluster):
    with cluster.pool("metadata"), cluster.pool("files"):
        cluster.run("ceph", "fs", "new", "lab", "metadata", "files")
        try:
            yield
        finally:
            cluster.run("ceph", "fs", "fail", "lab")
            cluster.run("ceph", "fs", "rm", "lab", "--yes-i-really-mean-it")


@scene
def frozen_mds(stage):
    """The metadata server is stopped, so its clients' requests lie in its socket."""
    cluster = stage.cluster()
    stage.enter_context(file_system(cluster))
    server = stage.start(*cluster.daemon_command("ceph-mds", "mds.a"))
    eventually(lambda: "up:active" in cluster.run("ceph", "mds", "stat"), timeout=120)
    client = stage.client("maker", 10, "folders", cluster.conf, inside=cluster.near.inside)

    owner = Party("the MDS", (server.pid,), known_as=r"mds\.a")
    return Plot([server.pid], Answer(("stopped",), [owner], [client]), stopped(server.pid))
