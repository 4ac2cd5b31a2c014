"""Runs shell scripts that call waitspan: on this kernel, or on one of Debian's under QEMU."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.programs import BUILD, WAITSPAN, unavailable
from support.qemu import boot_command, copy_programs, find_kernel

# With the libraries that it needs: see tests/lab/debian.mk.
OTHER_BUILD = BUILD.resolve() / "other"
BOOT_SECONDS = 800
# Or an emulated CPU is slower than its disk, and a read is over before anything waits for it.
DISK_LIMITS = "throttling.iops-total=500,throttling.bps-read=40000000"
MODULES = ("nvme", "ext4")
INIT = """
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

    kernel, is_old = None, False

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


class GuestMachine(ThisMachine):
    """The same on a kernel of tests/lab/find-kernel. All the scripts run at once, in one boot."""

    def __init__(self, kernel, scripts, programs):
        for tool in ("mkfs.ext4", "debugfs"):
            if not shutil.which(tool):
                unavailable(f"{tool} is missing")
        folder = find_kernel(kernel)
        super().__init__(scripts, programs)
        self.kernel, self.is_old = kernel, kernel.partition("-")[0] == "6.1"
        self._boot(boot_command(folder, self._fill_root([WAITSPAN, *programs]), MODULES, INIT))

    def _fill_root(self, programs):
        root = self.home / "root"
        for folder in ("disk", "scripts"):
            (root / folder).mkdir(parents=True)
        copy_programs(programs, root, "programs")
        if OTHER_BUILD.exists():
            shutil.copytree(OTHER_BUILD, root / "other")
        for name, text in self.scripts.items():
            (root / "scripts" / name).write_text(text)
        return root

    def _boot(self, qemu):
        command = [
            *(*qemu, "-smp", "2", "-m", "1024", "-serial", "stdio"),
            *("-drive", f"file=disk.img,format=raw,if=none,id=disk,{DISK_LIMITS}"),
            *("-device", "nvme,drive=disk,serial=1"),
        ]
        options = {"cwd": self.home, "stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
        subprocess.check_output(["mkfs.ext4", "-q", "disk.img", "128M"], **options)
        with open(self.home / "console", "w") as console:
            subprocess.run(["timeout", str(BOOT_SECONDS), *command], stdout=console, **options)
        self.console = (self.home / "console").read_text(errors="replace")
        unpack = ["debugfs", "-R", "rdump / .", "disk.img"]
        subprocess.run(unpack, stdout=subprocess.DEVNULL, **options)

    def run(self, name):
        assert (self.home / name / "status").exists(), self.console
        return Outcome(self.home / name, Path("/disk") / name)
