"""Plays scenes on another kernel, in a QEMU guest that sees this machine's files.

The guest runs this module. It reads a scene's name from its second serial port, plays the scene,
copies out its folder, and answers with a line of JSON: null, or what went wrong.
"""

import contextlib
import json
import os
import select
import shlex
import shutil
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

from support.programs import BUILD, CACHE, ROOT, Processes
from support.qemu import boot_command, find_kernel

from diagnose.playing import play
from diagnose.scenes import SCENES
from diagnose.stage import BUILT_FOR_GUEST, program

SCENE_SECONDS = 1800
MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay", "loop", "fuse", "dm-mod", "ext4", "xfs")
# This machine's files are read-only below, and what the guest writes stays in its memory.
SCRIPT = """set -e
mkdir /host /changes /new
mount -t 9p -o ro,cache=loose,msize=512000 host /host
mount -t tmpfs changes /changes; mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work root /new
mount -t tmpfs -o size=90% run /new/run; mkdir /new/run/results
mount -t 9p -o msize=512000 results /new/run/results
for folder in dev proc sys; do mount -o move /$folder /new/$folder; done
stty -F /new/dev/ttyS1 raw -echo
exec switch_root /new /bin/sh -c {command} <>/new/dev/ttyS1 >&0
"""


def _share(tag: str, folder: Path | str, options: str = "") -> tuple[str, str]:
    path = str(folder).replace(",", ",,")
    return "-virtfs", f"local,path={path},mount_tag={tag},security_model=none{options}"


class Guest(contextlib.ExitStack):
    """Leaves each scene's folder in `results`, and the guest's messages in console.txt there."""

    def __init__(self, kernel: str, results: Path) -> None:
        super().__init__()
        results.mkdir(parents=True, exist_ok=True)
        self.results, self.console = results, results / "console.txt"
        try:
            self._boot(kernel)
        except BaseException:
            self.close()
            raise

    def _boot(self, kernel: str) -> None:
        for name in BUILT_FOR_GUEST:
            program(name)
        environment = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": ROOT / "tests",
            "TMPDIR": "/run",
            "WAITSPAN_BUILD": BUILD.resolve(),
            "WAITSPAN_CACHE": CACHE,
            "WAITSPAN_IN_GUEST": 1,
        }
        settings = [f"{name}={value}" for name, value in environment.items()]
        # The shell stays, as the process that adopts orphans.
        serve = shlex.join(["env", *settings, sys.executable, "-m", __name__]) + "; exit"
        root = Path(self.enter_context(tempfile.TemporaryDirectory())) / "root"
        script = SCRIPT.format(command=shlex.quote(serve))
        processes = Processes()
        self.callback(processes.close)
        self.qemu = processes.start(
            *boot_command(find_kernel(kernel), root, MODULES, script),
            # Its clock counts a nanosecond for each instruction. So neither the cost of emulation
            # nor this machine's other work makes a request slow.
            *("-icount", "shift=0", "-smp", "1", "-m", "4096"),
            *("-serial", f"file:{self.console}", "-serial", "stdio"),
            *_share("host", "/", ",readonly=on,multidevs=remap"),
            *_share("results", self.results),
        )
        self._answer()

    def _answer(self) -> None:
        has_answered = select.select([self.qemu.stdout], [], [], SCENE_SECONDS)[0]
        line = self.qemu.stdout.readline() if has_answered else ""
        if not line:
            self.qemu.kill()
        assert line, f"the guest has hung or ended: see {self.console}"
        assert json.loads(line) is None, json.loads(line)

    def play(self, name: str) -> None:
        assert self.qemu.poll() is None, f"the guest has ended: see {self.console}"
        shutil.rmtree(self.results / name, ignore_errors=True)
        print(name, file=self.qemu.stdin, flush=True)
        self._answer()


def _no_cluster() -> None:
    raise AssertionError("Ceph is too slow to run in the guest")


def _serve() -> None:
    print(json.dumps(None), flush=True)
    for name in map(str.strip, sys.stdin):
        folder, failure = Path("/run/scenes") / name, None
        try:
            play(SCENES[name], folder, _no_cluster)
        except (AssertionError, OSError, subprocess.SubprocessError) as error:
            traceback.print_exc()
            failure = str(error)
        shutil.move(folder, "/run/results", shutil.copyfile)
        print(json.dumps(failure), flush=True)


if __name__ == "__main__":
    _serve()
