"""Loop devices, and drives that can be made slow with no limit on anyone."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from support.programs import Processes

from diagnose.cgroups import NAME, device_number, setting
from diagnose.stage import IN_GUEST, favour, program, run

# A journal is written by a kernel thread, outside any cgroup.
NO_JOURNAL = ("mkfs.ext4", "-q", "-E", "lazy_itable_init=0,nodiscard", "-O", "^has_journal")
EXT4 = ("mkfs.ext4", "-q", "-E", "lazy_itable_init=0,nodiscard", "-J", "size=16")
XFS = ("mkfs.xfs", "-q", "-K")
# A wait under a limit that is told only as `disk` is vague.
LIMITED = {"causes": ("throttled", "disk"), "reason": "io_limit"}


@contextlib.contextmanager
def loop_device(file, *options):
    device = Path(run("losetup", "--find", "--show", *options, file))
    try:
        yield device
    finally:
        run("losetup", "--detach", device)


@contextlib.contextmanager
def mapped_device(lower: Path) -> Iterator[Path]:
    name, sectors = f"{NAME}-{lower.name}", run("blockdev", "--getsz", lower)
    run("dmsetup", "create", name, "--table", f"0 {sectors} linear {lower} 0")
    try:
        yield Path("/dev") / run("dmsetup", "info", "-c", "--noheadings", "-o", "blkdevname", name)
    finally:
        run("dmsetup", "remove", "--deferred", name)


@contextlib.contextmanager
def mounted(device, folder, make=NO_JOURNAL, options="defaults"):
    run(*make, device)
    folder.mkdir()
    run("mount", "-o", options, device, folder)
    try:
        yield
    finally:
        run("umount", "--lazy", folder)


def _image_for(folder):
    run("truncate", "--size", "1G", folder.with_suffix(".img"))
    return folder.with_suffix(".img")


@contextlib.contextmanager
def own_disk(folder):
    """Mounts a new file system on `folder`, and gives its device."""
    with loop_device(_image_for(folder)) as device, mounted(device, folder):
        yield device


class Drive(contextlib.ExitStack):
    """A block device over `image`, which serves `lanes` requests at once.

    `top` is the last of the `layers` of device-mapper devices on it, or else the device itself.
    """

    def __init__(self, image, lanes=1, layers=0):
        super().__init__()
        processes, file = Processes(), image.with_suffix(".drive")
        file.touch()
        self.callback(processes.close)
        self.server = processes.start(program("drive"), image, file, lanes, start_new_session=True)
        assert self.server.stdout.readline() == "ready\n"
        favour(self.server.pid)
        self.callback(run, "umount", "--lazy", file)
        file.stat()  # or an older kernel's loop device takes its size to be 0
        self.device = self.top = self.enter_context(loop_device(file, "--direct-io=on"))
        for _ in range(layers):
            self.top = self.enter_context(mapped_device(self.top))

    def _set(self, line):
        print(line, file=self.server.stdin, flush=True)
        assert self.server.stdout.readline() == line + "\n"

    @contextlib.contextmanager
    def taking(self, milliseconds=0, megabytes_a_second=0):
        self._set(f"{milliseconds} {megabytes_a_second}")
        try:
            yield
        finally:
            self._set("0 0")


def own_drive(stage, lanes=1, layers=0, **file_system):
    """A new file system on a Drive. Returns its folder and the drive."""
    folder = stage.scratch / "disk"
    drive = stage.enter_context(Drive(_image_for(folder), lanes, layers))
    stage.enter_context(mounted(drive.top, folder, **file_system))
    return folder, drive


@contextlib.contextmanager
def dirty_limit(device, megabytes):
    knobs = Path("/sys/class/bdi") / device_number(device)
    if not (knobs / "max_bytes").exists():
        assert IN_GUEST, "before Linux 6.2 this would limit every drive"
        vm = Path("/proc/sys/vm")
        with setting(vm / "dirty_ratio", 20, 20):
            (vm / "dirty_bytes").write_text(str(megabytes << 20))
            yield
        return
    (knobs / "strict_limit").write_text("1")
    (knobs / "max_bytes").write_text(str(megabytes << 20))
    try:
        yield
    finally:
        (knobs / "max_ratio").write_text("100")
        (knobs / "strict_limit").write_text("0")


@contextlib.contextmanager
def frozen_file_system(folder):
    run("fsfreeze", "--freeze", folder)
    try:
        yield
    finally:
        run("fsfreeze", "--unfreeze", folder)


def neighbour(stage, *arguments, inside=()):
    """Starts tests/targets/diagnose/neighbour.c, and returns its PID."""
    return stage.actor(*inside, program("neighbour"), *arguments)


def by_neighbour(device):
    """What the answer to a neighbour's flood must have."""
    return {
        "reason": "neighbour",
        "shows": ("waitspan.holder.process=scene_neighbour", f"waitspan.disk={device.name}$"),
    }
