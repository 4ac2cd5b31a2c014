"""The one Ceph cluster of all Ceph scenes.

The monitor, osd.0, osd.1 and the clients are on one host. osd.2 is on another, and on a loop
device, so that a scene can cut its network or slow its disk without restarting anything.
"""

import contextlib
import json
import os
import re
import tempfile
from pathlib import Path

from support.ceph import LAB, OSDS, SERVICES, Cluster, release_root

from diagnose.answer import Party
from diagnose.disks import Drive, loop_device
from diagnose.network import two_hosts
from diagnose.stage import favour, run

FAR_OSD = 2
RELEASE = int(os.environ.get("CEPH_RELEASE", 18))


class SplitCluster(Cluster):
    def __init__(self, folder, inside, near, far):
        super().__init__(folder, inside)
        self.near, self.far = near, far
        self.device, self.addresses = None, {}

    def command(self, tool, *arguments):
        return [*self.near.inside, *super().command(tool, *arguments)]

    def osd_command(self, osd):
        addresses = ["--public-addr", self.far.address, "--cluster-addr", self.far.address]
        command = super().osd_command(osd)
        if osd == FAR_OSD:
            return [*self.far.inside, *command, *addresses]
        return [*self.near.inside, *command]

    def python_command(self, code, *arguments):
        return [*self.near.inside, *super().python_command(code, *arguments)]

    def daemon_command(self, program, name):
        return [*self.near.inside, *super().daemon_command(program, name)]

    def settle(self):
        """Before each scene, since the last may have restarted an OSD."""
        for pid in self.osd_pids():
            favour(pid)
        for osd in json.loads(self.run("ceph", "osd", "dump", "-f", "json"))["osds"]:
            self.addresses[osd["osd"]] = {
                side: osd[f"{side}_addrs"]["addrvec"][0]["addr"] for side in ("public", "cluster")
            }

    @contextlib.contextmanager
    def far_osd_on_drive(self):
        """Restarts it on a Drive over its device, and again without."""
        block = self.folder / f"osd.{FAR_OSD}/block"

        def point_at(device):
            block.unlink()
            block.symlink_to(device)

        with contextlib.ExitStack() as stack:
            with self.shut_down(FAR_OSD):
                drive = stack.enter_context(Drive(self.folder / "far.img"))
                point_at(drive.device)
            try:
                yield drive
            finally:
                with self.shut_down(FAR_OSD):
                    stack.close()
                    point_at(self.device)

    def cluster_ports(self):
        """Those on which OSDs replicate. Heartbeats and clients use others."""
        return {int(each["cluster"].rpartition(":")[2]) for each in self.addresses.values()}

    def party(self, osd):
        names = [f"osd.{osd}", *self.addresses[osd].values()]
        if osd == FAR_OSD:
            names.append(self.far.address)
        known_as = "|".join(re.escape(name) + r"\b" for name in names)
        return Party(f"osd.{osd}", (self.osd_pid(osd),), known_as=known_as)


@contextlib.contextmanager
def split_cluster(release=RELEASE):
    with contextlib.ExitStack() as stack:
        inside = stack.enter_context(release_root(release, SERVICES))
        near, far = stack.enter_context(two_hosts())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="waitspan-ceph-")))
        devices = stack.enter_context(contextlib.ExitStack())
        environment = os.environ | {"CEPH_LAB_ADDRESS": near.address}
        stack.callback(run, LAB, "down", folder)
        run(*near.inside, *inside, LAB, "up", folder, OSDS, env=environment)

        cluster, block = SplitCluster(folder, inside, near, far), folder / f"osd.{FAR_OSD}/block"
        with cluster.shut_down(FAR_OSD):
            cluster.device = devices.enter_context(loop_device(block.rename(folder / "far.img")))
            block.symlink_to(cluster.device)
        yield cluster
