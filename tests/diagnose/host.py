"""The reasons beneath `disk`, `throttled`, `memory` and `runqueue`, in one small program."""

import os

from diagnose import cgroups
from diagnose.answer import Answer, Party
from diagnose.disks import (
    EXT4,
    LIMITED,
    XFS,
    by_neighbour,
    dirty_limit,
    frozen_file_system,
    neighbour,
    own_drive,
)
from diagnose.playing import Plot, scene
from diagnose.programs import ROOT, start, threads

IN_CGROUP = f"waitspan.holder.cgroup=/{cgroups.NAME}"


def daemon(stage, work, rate, folder=None, **options):
    return start(stage, "host", work, rate, folder or stage.scratch, **options)


def plot(pid, stall=None, causes=("disk",), others=(), slow_ms=40, **details):
    owners = [*threads(pid, "writer"), *(Party("the neighbour", (other,)) for other in others)]
    answer = Answer(causes, owners, threads(pid, "reader", "pacer"), slow_ms, **details)
    return Plot([pid], answer, *filter(None, [stall]), options=ROOT)


def on_slow_drive(stage, work, rate=8, lanes=1, layers=0):
    folder, drive = own_drive(stage, lanes, layers)
    shows = (f"waitspan.disk={drive.device.name}$",)
    return plot(daemon(stage, work, rate, folder), drive.taking(60), reason="device", shows=shows)


def under_limit(stage, work, layers=0):
    folder, drive = own_drive(stage, layers=layers)
    pid = daemon(stage, work, 15, folder, inside=cgroups.from_birth(stage))
    return plot(pid, cgroups.throttled(drive.top, [pid]), shows=(IN_CGROUP,), **LIMITED)


def beside_flood(stage, work, lanes=1, layers=0):
    folder, drive = own_drive(stage, lanes, layers)
    other, pid = neighbour(stage, "flood", folder), daemon(stage, work, 8, folder)
    stall = drive.taking(megabytes_a_second=100 // lanes)
    return plot(pid, stall, others=[other], **by_neighbour(drive.device))


@scene
def slow_drive(stage):
    """The control: the drive takes 60 ms over each request, with no limit and no neighbour."""
    return on_slow_drive(stage, "sync")


@scene
def slow_drive_aio(stage):
    """The same for libaio."""
    return on_slow_drive(stage, "aio")


@scene
def slow_drive_uring(stage):
    """The same for io_uring."""
    return on_slow_drive(stage, "uring")


@scene
def slow_parallel_drive(stage):
    """The same for direct reads, of which the drive serves several at once."""
    return on_slow_drive(stage, "read", rate=100, lanes=32)


@scene
def io_limit(stage):
    """A cgroup may write 10 times a second to a healthy drive."""
    return under_limit(stage, "sync")


@scene
def io_limit_aio(stage):
    """The same for libaio."""
    return under_limit(stage, "aio")


@scene
def io_limit_uring(stage):
    """The same for io_uring."""
    return under_limit(stage, "uring")


@scene
def flooded_drive(stage):
    """A neighbour's 16 threads write 1 MB each to a drive of 100 MB a second."""
    return beside_flood(stage, "sync")


@scene
def flooded_parallel_drive(stage):
    """The same with four lanes of 25 MB a second, and direct I/O."""
    return beside_flood(stage, "direct", lanes=4)


@scene
def own_load(stage):
    """The flood comes from other threads of the daemon."""
    folder, drive = own_drive(stage)
    pid = daemon(stage, "own_load", 8, folder)
    return plot(pid, drive.taking(megabytes_a_second=100), others=[pid], reason="own_load")


@scene
def ext4_journal(stage):
    """Our syncs wait while the journal writes out a neighbour's new data."""
    folder, drive = own_drive(stage, make=EXT4, options="nodelalloc")
    other, pid = neighbour(stage, "dirty", folder), daemon(stage, "append", 8, folder)
    details = by_neighbour(drive.device) | {"reason": "journal"}
    return plot(pid, drive.taking(megabytes_a_second=60), others=[other], **details)


@scene
def xfs_log(stage):
    """On XFS, our log's writes queue behind the writeback that a neighbour has started."""
    folder, drive = own_drive(stage, make=XFS)
    other, pid = neighbour(stage, "push", folder), daemon(stage, "append", 8, folder)
    return plot(
        pid, drive.taking(megabytes_a_second=60), others=[other], **by_neighbour(drive.device)
    )


@scene
def dirty_pages(stage):
    """Buffered writes outrun a drive that may have only 4 MB of dirty pages."""
    folder, drive = own_drive(stage)
    stage.enter_context(dirty_limit(drive.device, 4))
    pid = daemon(stage, "much", 3, folder)
    return plot(pid, drive.taking(megabytes_a_second=40), reason="dirty_pages")


@scene
def frozen_filesystem(stage):
    """Writes wait for a file system that a snapshot has frozen."""
    folder, _ = own_drive(stage)
    pid = daemon(stage, "write", 8, folder)
    details = {"slow_ms": 300, "reason": "frozen_filesystem"}
    return plot(pid, frozen_file_system(folder), ("stopped",), **details)


@scene
def reclaim(stage):
    """Writes of 8 MB under a memory limit of 16 MB."""
    folder, drive = own_drive(stage)
    stage.enter_context(drive.taking(megabytes_a_second=60))
    pid = daemon(stage, "much", 3, folder, inside=cgroups.from_birth(stage))
    limit = cgroups.memory_limit([pid], 16)
    if not cgroups.is_version_1("memory"):
        # Version 2 pauses a writer before its dirty pages fill the cgroup, so no reclaim waits.
        return plot(pid, limit, reason="dirty_pages")
    return plot(pid, limit, ("memory",), reason="reclaim", shows=(IN_CGROUP,))


@scene
def thrashing(stage):
    """Each request reads the same 48 MB, under a memory limit of 32 MB."""
    folder, drive = own_drive(stage)
    stage.enter_context(drive.taking(megabytes_a_second=400))
    pid = daemon(stage, "reread", 3, folder, inside=cgroups.from_birth(stage))
    details = {"reason": "thrashing", "shows_after": (IN_CGROUP,)}
    return plot(pid, cgroups.memory_limit([pid], 32), ("memory", "disk"), **details)


@scene
def major_faults(stage):
    """Requests touch cold pages of a mapped file."""
    folder, drive = own_drive(stage)
    pid = daemon(stage, "fault", 8, folder)
    return plot(pid, drive.taking(60), ("memory",), reason="major_fault", object=r"/data\.0")


@scene
def large_fork(stage):
    """Requests fork a process that has 1 GB in small pages."""
    return plot(daemon(stage, "fork", 4), causes=("memory", "cpu"), slow_ms=8, reason="fork")


@scene
def large_unmap(stage):
    """Requests unmap as much."""
    return plot(daemon(stage, "unmap", 4), causes=("memory", "cpu"), slow_ms=15, reason="unmap")


@scene
def own_breakpoint(stage):
    """Empty requests trap at our breakpoint while another thread forks, and wait for it there."""
    pid = daemon(stage, "beside_fork", 50)
    return plot(pid, causes=("memory", "cpu"), others=[pid], slow_ms=8, reason="probe")


@scene
def cpu_limit(stage):
    """A cgroup may use a tenth of a CPU."""
    pid = daemon(stage, "compute", 2)
    details = {"reason": "cpu_limit", "shows": (IN_CGROUP,), "slow_ms": 150}
    return plot(pid, cgroups.cpu_limit([pid], 10), ("throttled",), others=[pid], **details)


@scene
def cpu_hogs(stage):
    """Six processes of one program share the daemon's CPU, and none of them dominates."""
    pinned = ["taskset", "--cpu-list", max(os.sched_getaffinity(0))]
    others = [neighbour(stage, "spin", inside=pinned) for _ in range(6)]
    pid = daemon(stage, "compute", 3, inside=pinned)
    shows = ("waitspan.holder.process=scene_neighbour",)
    return plot(pid, causes=("runqueue",), others=others, slow_ms=80, shows=shows)
