"""Two hosts on one machine: network namespaces, joined only to each other by a veth pair."""

import contextlib
import itertools
import os
from dataclasses import dataclass

from diagnose.stage import run

LINK = "link0"
_pairs = itertools.count()


@dataclass
class Host:
    name: str
    address: str

    @property
    def inside(self):
        """What goes before a command to run it here."""
        return ["nsenter", f"--net=/run/netns/{self.name}"]

    @contextlib.contextmanager
    def dropping(self, ports, data_only=False):
        """Loses what comes over the link to or from these TCP ports, or only what has data."""
        listed, which = ", ".join(map(str, ports)), "tcp flags psh" if data_only else ""
        rules = f"""table inet loss {{
            chain input {{
                type filter hook input priority 0;
                iifname {LINK} tcp sport {{ {listed} }} {which} drop
                iifname {LINK} tcp dport {{ {listed} }} {which} drop
            }}
        }}
        """
        run(*self.inside, "nft", "--file", "-", input=rules)
        try:
            yield
        finally:
            run(*self.inside, "nft", "delete", "table", "inet", "loss")

    @contextlib.contextmanager
    def interrupted_by(self, pid):
        """Makes packets from that process arrive in an interrupt, as from a real network.

        A veth delivers in its sender's context, which would show the tracer who sent them.
        """
        allowed = sorted(os.sched_getaffinity(pid))

        def arrange(mask, cpus):
            # Unlike nsenter, this mounts the namespace's own /sys.
            steering = f"/sys/class/net/{LINK}/queues/rx-0/rps_cpus"
            run("ip", "netns", "exec", self.name, "tee", steering, input=mask)
            run("taskset", "--all-tasks", "--cpu-list", "--pid", ",".join(map(str, cpus)), pid)

        try:
            arrange(f"{1 << allowed[0] % 32:x}" + ",00000000" * (allowed[0] // 32), allowed[-1:])
            yield
        finally:
            arrange("0", allowed)


@contextlib.contextmanager
def two_hosts():
    name = f"waitspan-{os.getpid()}-{next(_pairs)}"
    near, far = hosts = [Host(f"{name}-{n}", f"10.77.0.{n}") for n in (1, 2)]
    with contextlib.ExitStack() as stack:
        for host in hosts:
            run("ip", "netns", "add", host.name)
            stack.callback(run, "ip", "netns", "delete", host.name)
        other_end = ["peer", "name", LINK, "netns", far.name]
        run("ip", "-n", near.name, "link", "add", LINK, "type", "veth", *other_end)
        for host in hosts:
            run("ip", "-n", host.name, "address", "add", f"{host.address}/24", "dev", LINK)
            for device in ("lo", LINK):
                run("ip", "-n", host.name, "link", "set", device, "up")
        yield near, far
