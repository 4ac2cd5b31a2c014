import time

from support.jaeger import eventually

from diagnose.disks import own_disk, throttled
from diagnose.scoring import Answer, scene

# 4 MB a second, which the default memtables take without a flush while a scene lasts.
STEADY = ["--value_size=16000", "--benchmark_write_rate_limit=4000000"]


def fill(stage, folder, *options):
    """Starts db_bench, and returns its PID once it has opened the database."""
    bench = stage.start(
        *["db_bench", f"--db={folder}", "--benchmarks=fillrandom", "--compression_type=none"],
        *["--duration=600", *options],
        stderr=stage.enter_context(open(stage.scratch / "db_bench.log", "w")),
    )
    eventually(lambda: any(folder.glob("*.log")))
    return bench.pid


@scene("RocksDB", slow_ms=50)
def flush_stall(stage, planted):
    """Both memtables are full, and the rate limiter holds the flush back."""
    stall = [
        *["--value_size=16000", "--write_buffer_size=1048576", "--max_write_buffer_number=2"],
        *["--rate_limiter_bytes_per_sec=5000000", "--disable_auto_compactions=1"],
    ]
    pid = fill(stage, stage.scratch / "db", *(stall if planted else STEADY))
    with stage.traced(pid):
        time.sleep(3)
    return Answer(("sleep",), (pid,), thread="rocksdb:high", function="RateLimiter::Request")


@scene("RocksDB", slow_ms=50)
def level_0_stall(stage, planted):
    """Writes stop until a compaction has emptied level 0."""
    stall = [
        *["--value_size=16000", "--write_buffer_size=262144", "--max_write_buffer_number=8"],
        *["--level0_file_num_compaction_trigger=2", "--level0_slowdown_writes_trigger=4"],
        "--level0_stop_writes_trigger=4",
    ]
    pid = fill(stage, stage.scratch / "db", *(stall if planted else STEADY))
    with stage.traced(pid):
        time.sleep(5)
    # Whether computing or syncing takes a compaction longer depends on the machine.
    return Answer(
        ("cpu", "disk"),
        (pid,),
        thread="rocksdb:low",
        function="CompactionJob::Run|Writer::Sync|DeleteFile",
    )


@scene("RocksDB", slow_ms=50)
def leaders_sync(stage, planted):
    """Four writers, of whom the group's leader syncs the log for all, on a slow disk."""
    device = stage.enter_context(own_disk(stage.scratch / "disk"))
    options = ["--threads=4", "--sync=1"] if planted else ["--threads=4", *STEADY]
    pid = fill(stage, stage.scratch / "disk/db", *options)
    with throttled(device, [pid], 40 if planted else None), stage.traced(pid):
        time.sleep(3)
    return Answer(("disk",), (pid,), thread="db_bench", object=r"/disk/db/\d+\.log")
