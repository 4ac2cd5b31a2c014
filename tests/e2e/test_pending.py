"""What the kernel tells of work that is still pending: who holds a lock, and what lies unread."""

import socket
import time

import pytest
from support import events as flags
from support.events import Events, events_once
from support.locks import HOLDERS, last_holders
from support.paths import cue
from support.programs import Processes, Tracer, build_target


def advance(target, word):
    cue(target)
    assert target.stdout.readline() == word + "\n"


@pytest.fixture(scope="module", params=["after the attach", "before it, in a PID namespace"])
def locks(request, needs_root, tmp_path_factory):
    folder, processes = tmp_path_factory.mktemp("locks"), Processes()
    request.addfinalizer(processes.close)
    is_early = request.param != "after the attach"
    (folder / "file").touch()
    modes = [["flock"], ["1"], ["5"], ["ns"] if is_early else []]
    program = build_target("capture/locks.c")
    started = [processes.start(program, folder / "file", *mode) for mode in modes]
    assert [process.stdout.readline() for process in started] == ["ready\n"] * 4
    target = started[-1]
    if is_early:
        advance(target, "blocked")
    tracer = Tracer(processes, folder, "-p", target.pid)
    if not is_early:
        advance(target, "blocked")
    events_once(
        tracer, lambda events: last_holders(events).get("next_in_line") == ("mutex", "holder")
    )
    advance(target, "handed")
    events_once(tracer, lambda events: ("mutex", "heir") in last_holders(events).values())
    tracer.stop()
    events = Events.read(tracer.recording)
    events.is_early = is_early
    return events


def test_an_open_wait_names_the_holder_of_its_lock_and_no_decoy(locks):
    holders = last_holders(locks)
    assert {name: holders[name] for name in HOLDERS} == HOLDERS
    for wait in locks.of("open_wait"):
        if wait.lock_holder and wait.thread in HOLDERS:
            assert (wait.lock, wait.lock_holder.name) == HOLDERS[wait.thread]


def test_a_thread_that_has_unlocked_is_no_longer_the_holder(locks):
    (handed,) = [wait for wait in locks.of("wait", thread="heir") if wait.duration > 10**8]
    later = [w for w in locks.of("open_wait", thread="next_in_line") if w.time > handed.time]
    assert {wait.lock_holder.name for wait in later if wait.lock_holder} == {"heir"}
    assert not handed.lock_holder


def test_a_holder_outside_the_targets_is_followed(locks):
    assert locks.of("thread", name="owns_flock")[-1].tracking == "followed"
    assert locks.of("open_wait", thread="owns_flock")[-1].object.kind == "pipe"


def test_a_wait_that_times_out_or_is_signalled_names_the_holder(locks):
    traced = {thread.tid for thread in locks.of("thread", tracking="traced")}
    cut = [w for w in locks.of("wait") if w.flags & flags.SIGNALLED and w.tid in traced]
    if locks.is_early:
        assert not cut
        return
    (timed_out,) = locks.of("wait", thread="timed", wake="timer")
    assert [wait.thread for wait in cut] == ["signalled"]
    for wait in (timed_out, *cut):
        assert (wait.lock, wait.lock_holder.name) == ("mutex", "holder")


class Client:
    """Talks to a server that reads only when it is told to, and then so many bytes."""

    def __init__(self, processes, trace, family, folder):
        self.family = family
        self.server = processes.start(build_target("capture/reads_on_cue.c"), folder / "socket")
        port = int(self.server.stdout.readline())
        self.address = ("127.0.0.1", port) if family == socket.AF_INET else str(folder / "socket")
        self.tracer = trace("-p", self.server.pid)
        self.socket = socket.socket(family)
        self.socket.connect(self.address)
        if family == socket.AF_INET:
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, length):
        """Returns the times between which the bytes arrived."""
        before = time.monotonic_ns()
        self.socket.sendall(b"x" * length)
        after = time.monotonic_ns()
        time.sleep(0.02)  # sets it apart from the next
        return before, after + 10**7

    def have_read(self, length):
        self.server.stdin.write(f"{length}\n")
        self.server.stdin.flush()
        assert int(self.server.stdout.readline()) == length


@pytest.fixture(params=[socket.AF_INET, socket.AF_UNIX], ids=["tcp", "unix"])
def client(request, processes, trace, tmp_path):
    client = Client(processes, trace, request.param, tmp_path)
    yield client
    client.socket.close()


def test_a_receive_tells_when_its_first_byte_arrived(client):
    first, second, third = client.send(10), client.send(20), client.send(30)  # before the accept
    for length in (4, 6, 25, 25):
        client.have_read(length)
    fourth = client.send(40)
    piled_up = [client.send(1) for _ in range(12)]
    client.have_read(52)
    client.tracer.stop()
    receives = Events.read(client.tracer.recording).of("receive")
    assert [receive.length for receive in receives] == [4, 6, 25, 25, 52]
    for receive, sent in zip(receives, [first, first, second, third, fourth], strict=True):
        assert sent[0] <= receive.arrived <= sent[1] < piled_up[-1][0]
        assert receive.flags & flags.SERVER  # its backlog is 0


def test_bytes_that_lie_unread_are_reported_until_they_are_read(client):
    client.send(1)
    client.have_read(1)
    sent = client.send(10)
    client.send(20)
    client.have_read(3)
    client.socket.shutdown(socket.SHUT_WR)
    events_once(client.tracer, lambda events: events.of("unread", length=27))
    client.have_read(27)
    client.tracer.stop()
    events = Events.read(client.tracer.recording)
    unread, last = events.of("unread")[-1], events.of("receive")[-1]
    assert (unread.tid, unread.length) == (client.server.pid, 27) and unread.time < last.time
    assert sent[0] <= unread.arrived <= sent[1]
    for field in ("incoming", "outgoing", "object"):
        assert getattr(unread, field) == getattr(last, field)
    if unread.flags & flags.POSITIONED:
        assert (unread.position - events.of("receive")[-2].position) % 2**32 == 27


@pytest.mark.parametrize("client", [socket.AF_INET], indirect=True, ids=["tcp"])
def test_a_request_on_a_connection_that_is_not_yet_accepted_lies_unread(client):
    sent = client.send(10)
    unread = events_once(client.tracer, lambda events: events.of("unread")).of("unread")[0]
    assert unread.length == 10 and sent[0] <= unread.arrived <= sent[1]
    assert unread.flags & flags.UNACCEPTED and unread.flags & flags.SERVER
