"""Rows on the programs that find the reason beneath a wait, by the kernel's BPF statistics."""

import json
import shutil
import subprocess

from diagnose.disks import own_disk
from diagnose.stage import run

from bench import tools
from bench.ceph import writes
from bench.figures import Figure, interleave, row
from bench.load import run_load

DISK_PROGRAMS = ("on_disk_", "on_dirtying", "on_page_cached", "on_file_fault", "on_reclaim")
DISK_TRACEPOINTS = ("block_bio_queue", "block_getrq", "block_rq_complete")


def microseconds_in(tool, prefixes=""):
    bpftool = shutil.which("bpftool") or "/usr/sbin/bpftool"
    total = 0
    for number in {d["prog_id"] for d in tool.descriptors() if "run_cnt" in d}:
        program = json.loads(subprocess.check_output([bpftool, "-j", "prog", "show", "id", number]))
        total += program.get("run_time_ns", 0) * program["name"].startswith(prefixes)
    assert total, "no such program ran"
    return total / 1000


@row
def others_io(bench):
    """Our disk programs, on an untraced process's direct writes to a disk that the target uses."""
    folder, count = bench.scratch / "disk", bench.scaled(20_000)
    bench.enter_context(own_disk(folder))
    write = ["dd", "if=/dev/zero", "bs=4k", "oflag=direct", "conv=notrunc"]
    loop = f"while sleep 0.1; do {' '.join(write)} of={folder}/own count=1 status=none; done"
    target = bench.start("sh", "-c", loop).pid

    def each_write(attach, *prefixes):
        with attach() as tool, tools.floor("statistics"):
            run(*write, f"of={folder}/other", f"count={count}")
            return microseconds_in(tool, *prefixes) / count

    rounds = interleave(
        bench.rounds,
        floor=lambda: each_write(lambda: tools.floor("tracepoints", *DISK_TRACEPOINTS)),
        ours=lambda: each_write(lambda: tools.waitspan([target]), DISK_PROGRAMS),
    )
    what = "Added to another process's I/O"
    yield Figure(f"{what}: the floor", "µs", [r["floor"] for r in rounds])
    yield Figure(f"{what}: above the floor", "µs", [r["ours"] - r["floor"] for r in rounds], 0.5)


@row
def ceph_reasons(bench):
    """The same programs' part of all the CPU that a traced Ceph write takes."""
    cluster = bench.cluster()
    pids = cluster.osd_pids()

    def share():
        with tools.waitspan(pids, *tools.UNGUARDED) as tool, tools.floor("statistics"):
            done = run_load(lambda: writes(cluster, bench.seconds), pids, tool)
            return 100 * microseconds_in(tool, DISK_PROGRAMS) / done.count / done.cpu

    shares = [share() for _ in range(bench.rounds)]
    yield Figure("Disk and memory programs, of a traced Ceph write's CPU", "%", shares, 10)
