import contextlib
import os
import re
import signal
import threading

from support.jaeger import eventually, free_ports

from diagnose.answer import Answer, Party
from diagnose.cgroups import throttled
from diagnose.disks import LIMITED, own_disk
from diagnose.playing import Plot, all_answered, scene
from diagnose.releases import REDIS, server_program
from diagnose.stage import children, run

SCRIPT_SECONDS = 5
# Where scripts have a clock of their own, TIME stands still for them.
BUSY_SCRIPT = f"""
local function now() local time = redis.call('time') return time[1] + time[2] / 1e6 end
if rawget(_G, 'os') then now = os.clock end
local deadline = now() + {SCRIPT_SECONDS}
while now() < deadline do for i = 1, 1e6 do end end
"""


class Redis:
    def __init__(self, stage, folder, *options):
        (self.port,) = free_ports(1)
        self.stage, self.socket = stage, stage.scratch / f"redis{self.port}.socket"
        inside, server = server_program(stage, REDIS)
        self.pid = stage.start(
            *[*inside, server, "--bind", "127.0.0.1", "--port", self.port],
            *["--unixsocket", self.socket, "--dir", folder],
            *["--save", "", "--enable-debug-command", "yes", *options],
        ).pid
        self.party = Party("Redis", (self.pid,))
        eventually(self.socket.exists)

    def command(self, *words):
        return run("redis-cli", "-s", self.socket, *words)

    def client(self, rate, *words, name=None, source="127.0.0.1", **options):
        """A client of one command, and by default named after it."""
        arguments = [self.port, source, *words]
        return self.stage.client(name or words[0], rate, "redis", *arguments, **options)

    def end_children(self):
        for child in children(self.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, signal.SIGUSR1)


@scene
def append_only_sync(stage, *options):
    """With `appendfsync always`, every reply waits for a slow disk."""
    folder = stage.scratch / "disk"
    device = stage.enter_context(own_disk(folder))
    redis = Redis(stage, folder, "--appendonly", "yes", "--appendfsync", "always", *options)
    clients = [redis.client(40, "set", "a", 1), redis.client(40, "get", "b")]
    answer = Answer(
        **LIMITED,
        owners=[redis.party],
        bystanders=clients,
        slow_ms=80,
        function="flushAppendOnlyFile",
        object=r"\.incr\.aof",
    )
    return Plot([redis.pid], answer, throttled(device, [redis.pid]))


@scene
def io_threads(stage):
    """The same with threads that read and write for the main one."""
    return append_only_sync(stage, "--io-threads", 2, "--io-threads-do-reads", "yes")


@scene
def beside_blocked_pops(stage):
    """A command sleeps, while other clients wait in BLPOP because they asked to."""
    redis = Redis(stage, stage.scratch)
    redis.client(2, "debug", "sleep", 0.4, when="planted")
    stage.start("redis-cli", "-s", redis.socket, "-r", -1, "blpop", "empty", 2)
    clients = [redis.client(20, "get", "a")]
    return Plot([redis.pid], Answer(("sleep",), [redis.party], clients, slow_ms=200))


@scene
def fork_pause(stage):
    """Saving in the background starts with a fork, which copies 1 GB's worth of page tables."""
    # The children have no part in the pause, so they idle, and are ended to make way for the next.
    redis = Redis(stage, stage.scratch, "--rdb-key-save-delay", 1_000_000)
    redis.command("debug", "populate", 100_000, "key", 10_000)
    redis.command("bgsave")
    stage.callback(redis.end_children)
    pause_ms = int(re.search(r"latest_fork_usec:(\d+)", redis.command("info", "stats"))[1]) / 1000
    redis.end_children()

    @contextlib.contextmanager
    def saves_cut_short():
        over = threading.Event()

        def reap():
            while not over.wait(0.1):
                redis.end_children()

        threading.Thread(target=reap).start()
        try:
            yield
        finally:
            over.set()

    clients = [redis.client(3, "bgsave", when="planted"), redis.client(100, "get", "a")]
    answer = Answer(
        ("cpu", "memory"),
        [redis.party],
        clients,
        slow_ms=pause_ms / 2,
        function="(redis|server)Fork",
    )
    return Plot([redis.pid], answer, saves_cut_short())


@scene
def long_command(stage):
    """A script computes for 5 s, while other clients' commands lie unread."""
    redis = Redis(stage, stage.scratch, "--busy-reply-threshold", 60_000)
    script = redis.client(50, "eval", BUSY_SCRIPT, 0, when="once")
    clients = [redis.client(10, "get", "a"), redis.client(5, "ping")]

    @contextlib.contextmanager
    def script_runs():
        """Nothing can end it from outside, so it has to outlast the readings."""
        yield
        lines = stage.log("eval").read_text().splitlines()
        assert len(lines) == 1, f"the tracers took over {SCRIPT_SECONDS} s, and the script ended"
        eventually(lambda: all_answered(stage.folder, int(lines[0].split()[-1]) + 1))

    answer = Answer(
        ("cpu",), [redis.party, script], clients, victims={"get": "db.operation.name=get"}
    )
    return Plot([redis.pid], answer, script_runs())


@scene
def slow_reader(stage):
    """A client takes replies of 20 MB at 3 MB a second."""
    # An address of its own tells this client from the other, and Redis trusts only 127.0.0.1.
    redis = Redis(stage, stage.scratch, "--protected-mode", "no")
    redis.command("setrange", "large", 20_000_000, "x")
    reader = redis.client(2, "get", "large", name="slow", source="127.0.0.2")
    reader.known_as = r"127\.0\.0\.2\b"
    answer = Answer(("peer", "network", "sleep"), [reader], [redis.client(50, "set", "a", 1)])
    return Plot([redis.pid], answer)
