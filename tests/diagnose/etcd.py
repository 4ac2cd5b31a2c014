"""A stripped Go server, which has no profile and can't be probed."""

import subprocess

from support.jaeger import eventually, free_ports

from diagnose.answer import Answer, Party
from diagnose.disks import own_drive
from diagnose.playing import Plot, scene


@scene
def etcd_slow_wal(stage):
    """Puts wait for the log's sync on a slow drive, beside quick reads."""
    (folder, drive), (port, peer_port) = own_drive(stage), free_ports(2)
    own, peers = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{peer_port}"
    server = stage.start(
        *[
            "etcd",
            "--data-dir",
            folder / "etcd",
            "--listen-client-urls",
            own,
            "--advertise-client-urls",
            own,
        ],
        *[
            "--listen-peer-urls",
            peers,
            "--initial-advertise-peer-urls",
            peers,
            f"--initial-cluster=default={peers}",
        ],
        stderr=subprocess.DEVNULL,
    )
    eventually((folder / "etcd/member/wal").exists)
    clients = [
        stage.client(verb, rate, "etcd", port, verb) for verb, rate in [("put", 3), ("range", 30)]
    ]
    details = {
        "slow_ms": 200,
        "function": r"etcd.*\.(Fdatasync|fdatasync|sync)",
        "gives_latency": False,
    }
    answer = Answer(("disk",), [Party("etcd", (server.pid,))], clients, reason="device", **details)
    return Plot([server.pid], answer, drive.taking(150))
