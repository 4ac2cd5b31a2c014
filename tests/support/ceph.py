"""A real Ceph cluster on 127.0.0.1, by way of tests/lab/ceph-lab."""

import contextlib
import json
import os
import platform
import select
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from support.jaeger import eventually, free_ports
from support.programs import BUILD, CACHE, ROOT

LAB = ROOT / "tests/lab/ceph-lab"
POOL = "lab"
OSDS = 3
SERVICES = "optional/ceph-services"
# Each of Ceph's releases comes stripped from one of Debian's.
SUITES = {16: "bookworm", 18: "trixie", 20: "sid"}
OWN_SUITE = platform.freedesktop_os_release().get("VERSION_CODENAME")
OWN_RELEASE = next((number for number, suite in SUITES.items() if suite == OWN_SUITE), 18)


@contextlib.contextmanager
def release_root(release, *groups):
    """Gives what goes before a command to run it among that release's files, with ours in /tmp."""
    if SUITES[release] == OWN_SUITE and not groups:
        yield []
        return
    enter = [ROOT / "tests/lab/in-debian", CACHE, SUITES[release], "ceph", *groups, "--"]
    environment = os.environ | {"SHARE": f"{tempfile.gettempdir()}:{BUILD}"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [*enter, "sh", "-c", "echo $$; exec cat"], env=environment, **pipes
    ) as keeper:
        yield ["nsenter", "--mount", "--target", str(int(keeper.stdout.readline()))]


class Cluster:
    def __init__(self, folder, inside=()):
        self.folder, self.inside = folder, list(inside)
        self.conf = folder / "ceph.conf"

    def command(self, tool, *arguments):
        """A command line for ceph, rados or rbd."""
        pool = ["-p", POOL] if tool in ("rados", "rbd") and "-p" not in arguments else []
        return [*self.inside, tool, "-c", str(self.conf), *pool, *map(str, arguments)]

    def osd_command(self, osd):
        return [*self.inside, "ceph-osd", "-c", self.conf, "-i", str(osd)]

    def daemon_command(self, program, name):
        """For another kind of daemon, which stays in the foreground."""
        return [*self.inside, program, "-f", "-c", self.conf, "-n", name]

    def run(self, tool, *arguments):
        command = self.command(tool, *arguments)
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, f"{command} failed: {result.stderr}"
        return result.stdout

    def osd_pid(self, osd):
        return int((self.folder / f"run/osd.{osd}.pid").read_text())

    def osd_pids(self):
        return [self.osd_pid(osd) for osd in range(OSDS)]

    def primary(self, name):
        """The OSD that leads an object's placement group."""
        placement = self.run("ceph", "osd", "map", POOL, name, "-f", "json")
        return json.loads(placement)["acting_primary"]

    def ask(self, daemon, prefix, **arguments):
        """By its admin socket, since the command takes long enough to blur a stall's start."""
        with socket.socket(socket.AF_UNIX) as admin:
            admin.connect(str(self.folder / f"run/ceph-{daemon}.asok"))
            admin.sendall(json.dumps({"prefix": prefix, **arguments}).encode() + b"\0")
            return json.loads(admin.makefile("rb").read()[4:])

    def configure(self, osd, option, value):
        reply = self.ask(f"osd.{osd}", "config set", var=option, val=[str(value)])
        assert "success" in reply, reply

    def python_command(self, code, *arguments):
        """Runs code in which `cluster` is connected, and `pool` is the first argument's."""
        head = (
            "import rados, sys\ncluster = rados.Rados(conffile=sys.argv[1])\ncluster.connect()\n"
            "pool = cluster.open_ioctx(sys.argv[2])\n"
        )
        # Debian's own Python has Ceph's modules.
        return [*self.inside, "/usr/bin/python3", "-c", head + code, str(self.conf), *arguments]

    def python(self, code, *arguments):
        subprocess.run(self.python_command(code, *arguments), check=True, timeout=300)

    @contextlib.contextmanager
    def pool(self, name, *kind, groups=8):
        """A pool for the while. `kind` is as for `osd pool create`."""
        self.run("ceph", "osd", "pool", "create", name, groups, groups, *kind)
        try:
            self.run("rados", "-p", name, "ls")
            yield name
        finally:
            self.run("ceph", "osd", "pool", "rm", name, name, "--yes-i-really-really-mean-it")

    def erasure_coded_pool(self, name):
        shape = ["k=2", "m=1", "crush-failure-domain=osd"]
        self.run("ceph", "osd", "erasure-code-profile", "set", "two-and-one", *shape)
        return self.pool(name, "erasure", "two-and-one")

    @contextlib.contextmanager
    def stopped(self, osd):
        """Holds an OSD with SIGSTOP."""
        os.kill(self.osd_pid(osd), signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.osd_pid(osd), signal.SIGCONT)

    @contextlib.contextmanager
    def shut_down(self, osd, *options):
        """Ends an OSD, and afterwards starts it with these options and waits until it serves."""
        with open(os.pidfd_open(self.osd_pid(osd))) as process:
            signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)
            select.select([process], [], [])
        try:
            yield
        finally:
            with open(self.folder / "log/setup.log", "a") as log:
                subprocess.run([*self.osd_command(osd), *options], check=True, stderr=log)
            eventually(lambda: self.ask(f"osd.{osd}", "status")["state"] == "active", timeout=120)
            self.run("rados", "ls")


@contextlib.contextmanager
def ceph_cluster(release=OWN_RELEASE, *groups, encrypted=False):
    """Three OSDs and the pool "lab", with three replicas."""
    # Not pytest's own folder, whose path can be too long for Unix sockets.
    with (
        release_root(release, *groups) as inside,
        tempfile.TemporaryDirectory(prefix="waitspan-ceph-") as folder,
    ):
        # The OSDs take the first free ports above the monitor's.
        port = free_ports(1)[0]
        environment = os.environ | {
            "CEPH_LAB_PORT": str(port),
            "CEPH_LAB_ENCRYPTED": "1" * encrypted,
        }
        subprocess.check_output([*inside, LAB, "up", folder, str(OSDS)], env=environment)
        try:
            yield Cluster(Path(folder), inside)
        finally:
            subprocess.run([LAB, "down", folder], check=True)
