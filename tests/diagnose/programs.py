"""Scenes in the small programs of tests/targets/diagnose, each of which tests one rule."""

from support.jaeger import free_ports

from diagnose.answer import Answer, Party
from diagnose.cgroups import throttled
from diagnose.disks import LIMITED, own_disk
from diagnose.playing import Plot, scene
from diagnose.stage import children, program

ROOT = ("--root", "handle")


def threads(pid, *names):
    return [Party(f"the {name} thread", (pid,), name) for name in names]


def bystanders(pid):
    decoys = threads(pid, "reader", "pacer", "janitor", "ticker", "quick", "acceptor")
    return [*decoys, Party("the main thread", (pid,), "scene_.*")]


def start(stage, name, *arguments, inside=()):
    return stage.actor(*inside, program(name), stage.log("calls"), *arguments)


def behind_a_sleeper(pid, owner, **details):
    answer = Answer(("sleep",), threads(pid, owner), bystanders(pid), **details)
    return Plot([pid], answer, options=ROOT)


@scene
def held_mutex(stage):
    """A thread sleeps while it holds a mutex."""
    return behind_a_sleeper(start(stage, "locks", "mutex"), "keeper")


@scene
def held_mutex_in_container(stage):
    """The same in a PID namespace, where the mutex has another number for its owner."""
    container = ["unshare", "--pid", "--mount-proc", "--kill-child"]
    parent = start(stage, "locks", "mutex", inside=container)
    return behind_a_sleeper(children(parent)[0], "keeper")


@scene
def held_rwlock(stage):
    """A thread sleeps while it holds a rwlock for writing, and readers and writers wait."""
    return behind_a_sleeper(start(stage, "locks", "rwlock"), "keeper")


@scene
def held_flock(stage):
    """Another process, which is not traced, sleeps while it holds a file lock."""
    keeper = start(stage, "locks", "keep-flock", stage.scratch / "lock")
    pid = start(stage, "locks", "flock", stage.scratch / "lock")
    answer = Answer(("peer", "sleep"), [Party("the lock's keeper", (keeper,))], bystanders(pid))
    return Plot([pid], answer, options=ROOT)


def deadlocked(stage, options):
    pid = start(stage, "locks", "deadlock")
    answer = Answer(
        ("unknown", "peer"),
        threads(pid, "debit", "credit"),
        bystanders(pid),
        deadlock=True,
        counts_requests=bool(options),
    )
    return Plot([pid], answer, options=options, fatal=True)


@scene
def deadlock(stage):
    """Two threads take two mutexes in opposite orders, and others queue behind them."""
    return deadlocked(stage, ROOT)


@scene
def deadlock_unprobed(stage):
    """The same with no probes and no sockets."""
    return deadlocked(stage, ())


@scene
def timed_waits(stage):
    """Requests wait for a slow thread on a condition variable, 100 ms at a time."""
    return behind_a_sleeper(start(stage, "wakers", "timed"), "loader")


@scene
def signalled_wait(stage):
    """Requests wait for a slow thread, and another's signals keep waking them."""
    return behind_a_sleeper(start(stage, "wakers", "signal"), "loader", slow_ms=150)


@scene
def pooled_join(stage):
    """Requests wait for a pooled worker that takes 200 ms, and then for one that takes 250."""
    return behind_a_sleeper(start(stage, "wakers", "join"), "slow", slow_ms=150)


@scene
def split_reply(stage):
    """With no probes, a reply's head is written at once and the rest 200 ms later."""
    (port,) = free_ports(1)
    pid = stage.actor(program("server"), port)
    clients = [stage.client(verb, 10, "lines", port, verb) for verb in ("stream", "get")]
    answer = Answer(("sleep",), threads(pid, "handler"), clients + bystanders(pid), slow_ms=150)
    return Plot([pid], answer)


@scene
def multiplexed(stage):
    """With no probes, one connection carries quick reads, and writes that wait for a slow disk."""
    (port,) = free_ports(1)
    device = stage.enter_context(own_disk(stage.scratch / "disk"))
    pid = stage.actor(program("server"), port, stage.scratch / "disk/journal")
    client = stage.client("mixed", 60, "multiplexed", port, "put", "get", "get")
    answer = Answer(
        **LIMITED,
        owners=threads(pid, "journal"),
        bystanders=[client, *bystanders(pid)],
        slow_ms=80,
        object="/disk/journal",
        says="(?i)guess",
        gives_latency=False,
    )
    return Plot([pid], answer, throttled(device, [pid]))
