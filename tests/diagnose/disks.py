"""Loop devices, and a cgroup that slows the writes of chosen processes to one."""

import contextlib
import os
from pathlib import Path

from diagnose.stage import children, run

CGROUPS = Path("/sys/fs/cgroup")
# A limit on a disk is truly called either.
SLOW_DISK = ("disk", "throttled")


@contextlib.contextmanager
def loop_device(file):
    device = Path(run("losetup", "--find", "--show", file))
    try:
        yield device
    finally:
        run("losetup", "--detach", device)


@contextlib.contextmanager
def own_disk(folder):
    """Mounts a new file system on `folder`, and gives its device."""
    image = folder.with_suffix(".img")
    run("truncate", "--size", "1G", image)
    # A journal is written by a kernel thread, outside the cgroup.
    run("mkfs.ext4", "-q", "-O", "^has_journal", image)
    folder.mkdir()
    with loop_device(image) as device:
        run("mount", device, folder)
        try:
            yield device
        finally:
            run("umount", "--lazy", folder)


def _own_cgroup(pid, controllers):
    lines = (line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines())
    return next(path for _, names, path in lines if names == controllers).lstrip("/")


@contextlib.contextmanager
def throttled(device, pids, writes_per_second=10, read_bps=0):
    """Limits these processes, their children, and those that they start meanwhile.

    With `read_bps`, their reads in place of their writes.
    """
    number = device.stat().st_rdev
    number = f"{os.major(number)}:{os.minor(number)}"
    version_1 = (CGROUPS / "blkio").is_dir()
    top = CGROUPS / "blkio" if version_1 else CGROUPS
    home = top / _own_cgroup(pids[0], "blkio" if version_1 else "")
    group = top / f"waitspan-diagnose-{os.getpid()}"

    def move(pids, to):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                (to / "cgroup.procs").write_text(str(pid))

    def limit(rate):
        file, key = ("read_bps", "rbps") if read_bps else ("write_iops", "wiops")
        if version_1:
            (group / f"blkio.throttle.{file}_device").write_text(f"{number} {rate or 0}")
        else:
            (group / "io.max").write_text(f"{number} {key}={rate or 'max'}")

    group.mkdir()
    try:
        limit(read_bps or writes_per_second)
        move(pids, group)
        move([child for pid in pids for child in children(pid)], group)
        yield
    finally:
        limit(None)
        while members := (group / "cgroup.procs").read_text().split():
            move(members, home)
        group.rmdir()


@contextlib.contextmanager
def frozen_thread(pid, name):
    """Freezes one thread of a process."""
    threads = Path(f"/proc/{pid}/task").iterdir()
    tid = next(each.name for each in threads if (each / "comm").read_text() == name + "\n")
    version_1 = (CGROUPS / "freezer").is_dir()
    top = CGROUPS / "freezer" if version_1 else CGROUPS
    home = top / _own_cgroup(pid, "freezer" if version_1 else "")
    outer = top / f"waitspan-diagnose-{os.getpid()}"
    group, members = outer / "thread", "tasks" if version_1 else "cgroup.threads"
    switch, on, off = (
        ("freezer.state", "FROZEN", "THAWED") if version_1 else ("cgroup.freeze", "1", "0")
    )

    group.mkdir(parents=True)
    try:
        if not version_1:
            (group / "cgroup.type").write_text("threaded")
        (outer / "cgroup.procs").write_text(str(pid))
        (group / members).write_text(tid)
        (group / switch).write_text(on)
        yield
    finally:
        (group / switch).write_text(off)
        (home / "cgroup.procs").write_text(str(pid))
        group.rmdir()
        outer.rmdir()
