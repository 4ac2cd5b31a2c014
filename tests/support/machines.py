"""Runs shell scripts that call waitspan: on this kernel, or on Debian 12's Linux 6.1 under QEMU."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.programs import BUILD, CACHE, ROOT, WAITSPAN, unavailable

# With the libraries that it needs: see tests/lab/debian.mk.
OTHER_BUILD = BUILD.resolve() / "other"
BOOT_SECONDS = 800
INIT = """#!/bin/sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
mount -t cgroup2 cgroups /sys/fs/cgroup; echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
ip link set lo up
until [ -e /dev/nvme0n1 ]; do sleep 0.1; done
mount -t ext4 /dev/nvme0n1 /disk
export OTHER_BUILD=/other
export WARM_UP=8 # seconds for an emulated tracer to load its symbols
for script in /scripts/*; do
    name=$(basename $script); mkdir /disk/$name; cd /disk/$name
    PATH=/programs:/bin timeout 200 sh -e $script >stdout 2>stderr </dev/null; echo $? >status
    echo "$name ended with $(cat status) at $(cut -d ' ' -f 1 /proc/uptime) s"; cat stderr
done
fsfreeze --freeze /disk; reboot -f
"""


class Outcome:
    """What a script left in its folder. `path` is that folder, as the script saw it."""

    def __init__(self, folder, path):
        self.folder, self.path = folder, path
        self.stdout = (folder / "stdout").read_text(errors="replace")
        self.stderr = (folder / "stderr").read_text(errors="replace")
        assert (folder / "status").read_text().strip() == "0", self.stderr


class ThisMachine:
    """`scripts` maps names to text. Each runs in a folder on a disk, and can run `programs`."""

    is_old = False

    def __init__(self, scripts, programs):
        self.scripts = scripts
        self.home = Path(tempfile.mkdtemp(dir=BUILD.resolve(), prefix="machine-"))
        folders = {str(Path(program).resolve().parent) for program in (WAITSPAN, *programs)}
        self.environment = {**os.environ, "PATH": ":".join([*folders, os.environ["PATH"]])}
        self.environment["OTHER_BUILD"] = str(OTHER_BUILD)

    def run(self, name):
        folder = self.home / name
        if not folder.exists():
            folder.mkdir()
            script = 'sh -ec "$0" >stdout 2>stderr </dev/null; echo $? >status'
            command = ["sh", "-c", script, self.scripts[name]]
            subprocess.run(command, cwd=folder, env=self.environment, timeout=200)
        return Outcome(folder, folder)

    def close(self):
        shutil.rmtree(self.home)


def need_other_build():
    if not (OTHER_BUILD / "waitspan").exists():
        unavailable("there is no build from the other release of Debian: make other-build")


class OtherBuild(ThisMachine):
    """The same, with the waitspan that the other release of Debian has compiled."""

    def __init__(self, scripts, programs):
        need_other_build()
        super().__init__(scripts, programs)
        self.environment["PATH"] = f"{OTHER_BUILD}:{self.environment['PATH']}"


class OldMachine(ThisMachine):
    """The same, but all the scripts run at once, in one boot."""

    is_old = True

    def __init__(self, scripts, programs):
        tools = ["qemu-system-x86_64", "busybox", "cpio", "mkfs.ext4", "debugfs"]
        for tool in tools:
            if not shutil.which(tool):
                unavailable(f"{tool} is missing")
        kernel = _old_kernel()
        super().__init__(scripts, programs)
        self._pack([WAITSPAN, *programs])
        self._boot(kernel)

    def _pack(self, programs):
        root = self.home / "root"
        for folder in ("bin", "dev", "disk", "proc", "programs", "scripts", "sys", "tmp"):
            (root / folder).mkdir(parents=True)
        shutil.copy(shutil.which("busybox"), root / "bin")
        (root / "bin/sh").symlink_to("busybox")
        for program in programs:
            shutil.copy(program, root / "programs")
        if OTHER_BUILD.exists():
            shutil.copytree(OTHER_BUILD, root / "other")
        needs = subprocess.run(["ldd", root / "bin/busybox", *programs], capture_output=True)
        for library in set(re.findall(r"(/\S+) \(0x", needs.stdout.decode())):
            (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library[1:])
        for name, text in self.scripts.items():
            (root / "scripts" / name).write_text(text)
        (root / "init").write_text(INIT)
        (root / "init").chmod(0o755)
        pack = "find . | cpio --quiet -o -H newc >../initramfs; mkfs.ext4 -q ../disk.img 128M"
        subprocess.run(["sh", "-ec", pack], cwd=root, check=True, capture_output=True)

    def _boot(self, kernel):
        # With a thread for each CPU, QEMU 7.2 can keep running a breakpoint that the guest has
        # removed. The guest then hangs as it turns a tracepoint on or off.
        command = [
            *("qemu-system-x86_64", "-accel", "tcg,thread=single"),
            *("-cpu", "max", "-smp", "2", "-m", "1024"),
            *(
                "-nographic",
                "-no-reboot",
                "-nic",
                "none",
                "-kernel",
                kernel,
                "-initrd",
                "initramfs",
            ),
            *("-drive", "file=disk.img,format=raw,if=none,id=disk,throttling.iops-total=500"),
            *("-device", "nvme,drive=disk,serial=1"),
            *("-append", "console=ttyS0 quiet panic=-1 mitigations=off"),
        ]
        options = {"cwd": self.home, "stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
        with open(self.home / "console", "w") as console:
            subprocess.run(["timeout", str(BOOT_SECONDS), *command], stdout=console, **options)
        self.console = (self.home / "console").read_text(errors="replace")
        unpack = ["debugfs", "-R", "rdump / .", "disk.img"]
        subprocess.run(unpack, stdout=subprocess.DEVNULL, **options)

    def run(self, name):
        assert (self.home / name / "status").exists(), self.console
        return Outcome(self.home / name, Path("/disk") / name)


def _old_kernel():
    found = subprocess.run([ROOT / "tests/lab/find-old-kernel", CACHE], stdout=subprocess.PIPE)
    if found.returncode:
        unavailable(f"put a Linux 6.1 of Debian 12's cloud flavour at {CACHE}/linux-6.1/vmlinuz")
    return found.stdout.decode().strip()
