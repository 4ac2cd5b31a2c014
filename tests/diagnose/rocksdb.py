from diagnose.answer import Answer, Party
from diagnose.cgroups import throttled
from diagnose.disks import LIMITED, own_disk
from diagnose.playing import Plot, scene
from diagnose.stage import program


def database(stage, mode, folder, owner):
    """Starts rocksdb_load.c. Returns its PID, the threads named `owner`, and the bystanders."""
    pid = stage.actor(program("rocksdb_load", "-lrocksdb"), stage.log("calls"), mode, folder / "db")
    bystanders = [Party(name, (pid,), name) for name in ("reader", "pacer")]
    return pid, [Party(owner, (pid,), owner + ".*")], bystanders


@scene
def flush_stall(stage):
    """Both memtables are full, and the rate limiter holds the flush back."""
    pid, *parties = database(stage, "flush", stage.scratch, "rocksdb:high")
    function = "RateLimiter::Request"
    return Plot(
        [pid], Answer(("sleep",), *parties, slow_ms=80, function=function, leaves_backlog=True)
    )


@scene
def level_0_stall(stage):
    """Writes stop until a compaction has emptied level 0."""
    pid, *parties = database(stage, "level-0", stage.scratch, "rocksdb:low")
    # Whether computing or syncing takes a compaction longer depends on the machine.
    function = "CompactionJob::Run|Writer::Sync|DeleteFile"
    return Plot([pid], Answer(("cpu", "disk"), *parties, slow_ms=50, function=function))


@scene
def leaders_sync(stage):
    """Synced writes, whose group's leader syncs the log for all, on a slow disk."""
    device = stage.enter_context(own_disk(stage.scratch / "disk"))
    pid, *parties = database(stage, "sync", stage.scratch / "disk", "writer")
    answer = Answer(
        LIMITED["causes"], *parties, slow_ms=80, reason="io_limit", object=r"/disk/db/\d+\.log"
    )
    return Plot([pid], answer, throttled(device, [pid]))
