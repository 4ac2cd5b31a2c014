"""Limits and freezes, each by a cgroup of its own, of either version."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from diagnose.stage import children

CGROUPS = Path("/sys/fs/cgroup")
NAME = f"waitspan-diagnose-{os.getpid()}"


def is_version_1(controller):
    return (CGROUPS / controller).is_dir()


def _own_cgroup(pid, controller):
    lines = (line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines())
    return next(path for _, names, path in lines if controller in names.split(",")).lstrip("/")


def _move(pids, to):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            (to / "cgroup.procs").write_text(str(pid))


def from_birth(stage: contextlib.ExitStack) -> list[str]:
    """What goes before a command whose page cache is to come under a limit.

    In version 2, a file's pages and their writeback stay with the cgroup that first used them.
    """
    if is_version_1("memory"):
        return []
    group = CGROUPS / NAME
    group.mkdir()
    stage.callback(group.rmdir)
    return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(group / "cgroup.procs")]


@contextlib.contextmanager
def _cgroup(controller, pids):
    """Holds these processes, their children, and those that they start meanwhile."""
    version_1 = is_version_1(controller)
    top = CGROUPS / controller if version_1 else CGROUPS
    home, group = top / _own_cgroup(pids[0], controller if version_1 else ""), top / NAME
    if home == group:
        yield group
        return
    group.mkdir()
    try:
        _move(pids, group)
        _move([child for pid in pids for child in children(pid)], group)
        yield group
    finally:
        while members := (group / "cgroup.procs").read_text().split():
            _move(members, home)
        group.rmdir()


@contextlib.contextmanager
def setting(file, value, otherwise):
    file.write_text(str(value))
    try:
        yield
    finally:
        file.write_text(str(otherwise))


def device_number(device):
    number = device.stat().st_rdev
    return f"{os.major(number)}:{os.minor(number)}"


@contextlib.contextmanager
def throttled(device, pids, writes_per_second=10, read_bps=0):
    """With `read_bps`, limits their reads in place of their writes."""
    file, key = ("read_bps", "rbps") if read_bps else ("write_iops", "wiops")
    number, rate = device_number(device), read_bps or writes_per_second
    if is_version_1("blkio"):
        name, values = f"blkio.throttle.{file}_device", (f"{number} {rate}", f"{number} 0")
    else:
        name, values = "io.max", (f"{number} {key}={rate}", f"{number} {key}=max")
    with _cgroup("blkio", pids) as group, setting(group / name, *values):
        yield


@contextlib.contextmanager
def memory_limit(pids, megabytes):
    name, none = ("limit_in_bytes", -1) if is_version_1("memory") else ("max", "max")
    with (
        _cgroup("memory", pids) as group,
        setting(group / f"memory.{name}", megabytes << 20, none),
    ):
        yield


@contextlib.contextmanager
def memory_high(pid: int, room_megabytes: int) -> Iterator[None]:
    with _cgroup("memory", [pid]) as group:
        limit = int((group / "memory.current").read_text()) + (room_megabytes << 20)
        with setting(group / "memory.high", limit, "max"):
            yield


@contextlib.contextmanager
def cpu_limit(pids, percent):
    name, none = ("cfs_quota_us", -1) if is_version_1("cpu") else ("max", "max")
    with _cgroup("cpu", pids) as group, setting(group / f"cpu.{name}", percent * 1000, none):
        yield


@contextlib.contextmanager
def frozen(pid, thread=None):
    """Freezes a process, or only its thread of that name."""
    version_1 = is_version_1("freezer")
    switch, *values = (
        ("freezer.state", "FROZEN", "THAWED") if version_1 else ("cgroup.freeze", 1, 0)
    )
    with _cgroup("freezer", [pid]) as outer, contextlib.ExitStack() as stack:
        group = outer / "thread" if thread else outer
        if thread:
            threads = Path(f"/proc/{pid}/task").iterdir()
            tid = next(
                each.name for each in threads if (each / "comm").read_text() == thread + "\n"
            )
            members = "tasks" if version_1 else "cgroup.threads"
            group.mkdir()
            stack.callback(group.rmdir)
            if not version_1:
                (group / "cgroup.type").write_text("threaded")
            (group / members).write_text(tid)
            stack.callback((outer / members).write_text, tid)
        with setting(group / switch, *values):
            yield
