import os
import re
import signal
import time

from support.jaeger import eventually

from diagnose.disks import own_disk, throttled
from diagnose.scoring import Answer, scene
from diagnose.stage import children, run


class Redis:
    def __init__(self, stage, folder, *options):
        self.stage, self.socket = stage, stage.scratch / "redis.socket"
        self.pid = stage.start(
            *["redis-server", "--port", 0, "--unixsocket", self.socket, "--dir", folder],
            *["--save", "", "--enable-debug-command", "yes", *options],
        ).pid
        eventually(self.socket.exists)

    def command(self, *words):
        return run("redis-cli", "-s", self.socket, *words)

    def load(self):
        """Eight clients that set a key each millisecond."""
        for client in range(8):
            self.stage.start(
                "redis-cli", "-s", self.socket, "-r", -1, "-i", 0.001, "set", client, 1
            )


@scene("Redis", slow_ms=50)
def append_only_sync(stage, planted):
    """With `appendfsync always`, every reply waits for a slow disk."""
    folder = stage.scratch / "disk"
    device = stage.enter_context(own_disk(folder))
    policy = "always" if planted else "everysec"
    redis = Redis(stage, folder, "--appendonly", "yes", "--appendfsync", policy)
    redis.load()
    with throttled(device, [redis.pid], 40 if planted else None), stage.traced(redis.pid):
        time.sleep(3)
    return Answer(("disk",), (redis.pid,), function="flushAppendOnlyFile", object=r"\.incr\.aof")


@scene("Redis", slow_ms=10)
def fork_pause(stage, planted):
    """Saving in the background starts with a fork, which copies 1 GB's worth of page tables."""
    redis = Redis(stage, stage.scratch)
    redis.command("debug", "populate", 100_000, "key", 10_000)
    redis.load()
    pauses = []
    with stage.traced(redis.pid):
        for _ in range(10):
            time.sleep(0.3)
            if planted:
                redis.command("bgsave")
                stats = redis.command("info", "stats")
                pauses.append(1000 * int(re.search(r"latest_fork_usec:(\d+)", stats)[1]))
                # Ends the child, which has no part in the pause.
                os.kill(children(redis.pid)[0], signal.SIGUSR1)
                eventually(lambda: not children(redis.pid))
    return Answer(("cpu",), (redis.pid,), function="redisFork", slow=min(pauses, default=0))
