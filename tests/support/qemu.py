"""Boots one of Debian's kernels under QEMU, with busybox and a script. It needs no KVM."""

import lzma
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from support.programs import CACHE, ROOT, unavailable

TOOLS = ("qemu-system-x86_64", "busybox", "cpio", "/sbin/modprobe")
INIT = """#!/bin/sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
mount -t cgroup2 cgroups /sys/fs/cgroup
echo +cpu +io +memory >/sys/fs/cgroup/cgroup.subtree_control
for module in $(ls /modules); do insmod /modules/$module; done
ip link set lo up
"""


def find_kernel(name: str) -> Path:
    """The folder of a kernel that tests/lab/find-kernel knows."""
    for tool in TOOLS:
        if not shutil.which(tool):
            unavailable(f"{tool} is missing")
    found = subprocess.run([ROOT / "tests/lab/find-kernel", CACHE, name], stdout=subprocess.PIPE)
    if found.returncode:
        unavailable(f"Debian's Linux {name} could not be unpacked into {CACHE}/kernels")
    return Path(found.stdout.decode().strip())


def copy_programs(programs: Iterable[Path | str], root: Path, folder: str) -> None:
    """Copies them into that folder of `root`, and their libraries to where they look for them."""
    (root / folder).mkdir(parents=True, exist_ok=True)
    copies = [shutil.copy(program, root / folder) for program in programs]
    needs = subprocess.run(["ldd", *copies], capture_output=True, text=True).stdout
    for library in set(re.findall(r"(/\S+) \(0x", needs)):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])


def _copy_modules(kernel: Path, modules: Iterable[str], folder: Path) -> None:
    """With those that they need, named so that they sort in the order of loading."""
    (release,) = (kernel / "lib/modules").iterdir()
    query = ["/sbin/modprobe", "--config", "/dev/null", "--dirname", kernel, "--show-depends"]
    steps = subprocess.check_output([*query, "-S", release.name, "--all", *modules], text=True)
    for number, file in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", steps, re.M))):
        with (lzma.open if file.endswith(".xz") else open)(file, "rb") as module:
            (folder / f"{number:03}.ko").write_bytes(module.read())


def boot_command(kernel: Path, root: Path, modules: Iterable[str], script: str) -> list[str]:
    """Packs the folder `root`, to run `script` there. The caller adds CPUs, memory and devices."""
    for folder in ("dev", "modules", "proc", "sys", "tmp"):
        (root / folder).mkdir(parents=True)
    copy_programs([shutil.which("busybox")], root, "bin")
    (root / "bin/sh").symlink_to("busybox")
    _copy_modules(kernel, modules, root / "modules")
    (root / "init").write_text(INIT + script)
    (root / "init").chmod(0o755)
    archive = root.with_suffix(".cpio")
    with open(archive, "wb") as output:
        pack = "find . | cpio --quiet -o -H newc"
        subprocess.run(pack, shell=True, cwd=root, stdout=output, check=True)
    # With a thread for each CPU, QEMU 7.2 can keep running a breakpoint that the guest has
    # removed. The guest then hangs as it turns a tracepoint on or off.
    return [
        *("qemu-system-x86_64", "-accel", "tcg,thread=single"),
        # With these, memory is copied and cleared one emulated byte at a time.
        *("-cpu", "max,erms=off,fsrm=off,la57=off"),
        *("-display", "none", "-monitor", "none", "-no-reboot", "-nic", "none"),
        *("-kernel", str(kernel / "vmlinuz"), "-initrd", str(archive)),
        # With fixed addresses, a program that runs again need not be translated again.
        *("-append", "console=ttyS0 quiet panic=-1 mitigations=off init_on_alloc=0 norandmaps"),
    ]
