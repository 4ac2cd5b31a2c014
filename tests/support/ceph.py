"""A real Ceph cluster on 127.0.0.1, by way of tests/lab/ceph-lab."""

import contextlib
import json
import os
import platform
import re
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.jaeger import eventually, free_ports
from support.programs import ROOT, unavailable, waitspan

LAB = ROOT / "tests/lab/ceph-lab"
POOL = "lab"
OSDS = 3


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.conf = folder / "ceph.conf"

    def command(self, tool, *arguments):
        """A command line for ceph, rados or rbd."""
        pool = [] if tool == "ceph" else ["-p", POOL]
        return [tool, "-c", str(self.conf), *pool, *map(str, arguments)]

    def osd_command(self, osd):
        return ["ceph-osd", "-c", self.conf, "-i", str(osd)]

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
    def shut_down(self, osd):
        """Ends an OSD, and afterwards starts it again and waits until it serves."""
        with open(os.pidfd_open(self.osd_pid(osd))) as process:
            signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)
            select.select([process], [], [])
        try:
            yield
        finally:
            with open(self.folder / "log/setup.log", "a") as log:
                subprocess.run(self.osd_command(osd), check=True, stderr=log)
            status = ["ceph", "daemon", f"osd.{osd}", "status"]
            eventually(lambda: '"active"' in self.run(*status), timeout=120)
            self.run("rados", "ls")


def _installed_osd():
    return shutil.which("ceph-osd") or unavailable(
        "Ceph is missing: tests/setup/install-packages ceph"
    )


def need_known_ceph():
    """The profiles follow an op through its queues only in a build whose offsets they have."""
    notes = subprocess.check_output(["readelf", "-n", _installed_osd()], text=True)
    if re.search(r"Build ID: (\w+)", notes)[1] in waitspan("list", "--profiles", "ceph-osd").stdout:
        return
    reason = "the Ceph profiles have the offsets of Debian 12's Ceph 16, and this is another build"
    # There it means that Debian has rebuilt Ceph, and the profiles need the new build.
    if platform.freedesktop_os_release().get("VERSION_CODENAME") == "bookworm":
        unavailable(reason)
    pytest.skip(reason)


@contextlib.contextmanager
def ceph_cluster():
    """Three OSDs and the pool "lab", with three replicas."""
    _installed_osd()
    # Not pytest's own folder, whose path can be too long for Unix sockets.
    with tempfile.TemporaryDirectory(prefix="waitspan-ceph-") as folder:
        # The OSDs take the first free ports above the monitor's.
        port = free_ports(1)[0]
        environment = {**os.environ, "CEPH_LAB_PORT": str(port)}
        subprocess.check_output([LAB, "up", folder, str(OSDS)], env=environment)
        try:
            yield Cluster(Path(folder))
        finally:
            subprocess.run([LAB, "down", folder], check=True)
