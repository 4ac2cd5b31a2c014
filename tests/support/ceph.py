"""A real Ceph cluster on 127.0.0.1, by way of tests/lab/ceph-lab."""

import contextlib
import json
import os
import platform
import select
import signal
import subprocess
import tempfile
from pathlib import Path

from support.jaeger import eventually, free_ports
from support.programs import BUILD, CACHE, ROOT

LAB = ROOT / "tests/lab/ceph-lab"
POOL = "lab"
OSDS = 3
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
    with subprocess.Popen([*enter, "sh", "-c", "echo $$; exec cat"], env=environment, **pipes) as keeper:
        yield ["nsenter", "--mount", "--target", str(int(keeper.stdout.readline()))]


class Cluster:
    def __init__(self, folder, inside=()):
        self.folder, self.inside = folder, list(inside)
        self.conf = folder / "ceph.conf"

    def command(self, tool, *arguments):
        """A command line for ceph, rados or rbd."""
        pool = [] if tool == "ceph" else ["-p", POOL]
        return [*self.inside, tool, "-c", str(self.conf), *pool, *map(str, arguments)]

    def osd_command(self, osd):
        return [*self.inside, "ceph-osd", "-c", self.conf, "-i", str(osd)]

    def run(self, tool, *arguments):
        command = self.command(tool, *arguments)
        return subprocess.check_output(command, text=True, timeout=120)

    def osd_pid(self, osd):
        return int((self.folder / f"run/osd.{osd}.pid").read_text())

    def osd_pids(self):
        return [self.osd_pid(osd) for osd in range(OSDS)]

    def primary(self, name):
        """The OSD that leads an object's placement group."""
        placement = self.run("ceph", "osd", "map", POOL, name, "-f", "json")
        return json.loads(placement)["acting_primary"]

    def configure(self, osd, option, value):
        self.run("ceph", "daemon", f"osd.{osd}", "config", "set", option, value)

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
            status = ["ceph", "daemon", f"osd.{osd}", "status"]
            eventually(lambda: '"active"' in self.run(*status), timeout=120)
            self.run("rados", "ls")


@contextlib.contextmanager
def ceph_cluster(release=OWN_RELEASE, *groups):
    """Three OSDs and the pool "lab", with three replicas."""
    # Not pytest's own folder, whose path can be too long for Unix sockets.
    with (
        release_root(release, *groups) as inside,
        tempfile.TemporaryDirectory(prefix="waitspan-ceph-") as folder,
    ):
        # The OSDs take the first free ports above the monitor's.
        port = free_ports(1)[0]
        environment = {**os.environ, "CEPH_LAB_PORT": str(port)}
        subprocess.check_output([*inside, LAB, "up", folder, str(OSDS)], env=environment)
        try:
            yield Cluster(Path(folder), inside)
        finally:
            subprocess.run([LAB, "down", folder], check=True)
