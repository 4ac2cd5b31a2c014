"""An event loop with no profile, in front of servers that are not traced."""

import subprocess

from support.jaeger import free_ports
from support.programs import TARGETS

from diagnose.answer import Answer, Party
from diagnose.playing import Plot, scene
from diagnose.redis import Redis
from diagnose.stage import stopped


@scene
def silent_backend(stage):
    """One of two backends is stopped, while the other goes on waking the proxy."""
    backends, ports = [Redis(stage, stage.scratch) for _ in range(2)], free_ports(2)
    routes = [f"{port}:{backend.port}" for port, backend in zip(ports, backends, strict=True)]
    command = ["/usr/bin/python3", TARGETS / "diagnose/relay.py", *routes]
    proxy = stage.start(*command, stdout=subprocess.PIPE)
    assert proxy.stdout.readline() == "ready\n"
    clients = [
        stage.client(name, rate, "redis", port, "127.0.0.1", "get", "a")
        for name, rate, port in zip(("victim", "decoy"), (2, 40), ports, strict=True)
    ]
    silent, healthy = (
        Party(f"the {title} backend", (backend.pid,), known_as=f":{backend.port}")
        for title, backend in zip(("stopped", "healthy"), backends, strict=True)
    )
    answer = Answer(("stopped", "peer"), [silent], [healthy, *clients])
    return Plot([proxy.pid], answer, stopped(backends[0].pid))
