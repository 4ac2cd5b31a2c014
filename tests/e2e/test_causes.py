"""Planted causes, each beside a decoy. Each is also read back from Jaeger."""

import contextlib
import json
import os
import time
from pathlib import Path

import pytest
from support.jaeger import eventually, walk
from support.paths import (
    EXCUSES,
    assert_adds_up,
    assert_mostly,
    blames,
    cue,
    jaeger_agreement,
    start_target,
)
from support.programs import BUILD, build_target, unavailable, waitspan
from support.tasks import time_queued


@pytest.fixture
def explain(trace, processes, tmp_path):
    """Traces a target from its cue to its end, and checks what holds for every trace."""

    def run(*targets, spans=()):
        pids = ",".join(str(target.pid) for target in targets)
        probes = [word for span in spans for word in ("--span", span)]
        run.tracer = trace("-p", pids, "--root", "request", *probes)
        cue(*targets)
        roots = run.tracer.wait()
        assert len(roots) == 20
        for root in roots:
            assert_adds_up(root)
            assert root.attrs["waitspan.complete"]
        return roots

    return run


def check_in_jaeger(jaeger, tracer, roots):
    waitspan("report", tracer.recording, "--otlp", jaeger.otlp_http)
    for rule in ("reference", "kind"):
        assert jaeger_agreement(jaeger, roots, rule) >= 0.95

    def ends_on_the_culprit(root):
        spans = {span.id: span for span in root.walk()}
        by_thread = {}
        for span_id, start, end in walk(jaeger.trace(root.trace_id)):
            thread = spans[span_id].attrs["thread.name"]
            by_thread[thread] = by_thread.get(thread, 0) + end - start
        return max(by_thread, key=by_thread.get) == root.attrs["waitspan.culprit.thread"]

    assert_mostly(roots, ends_on_the_culprit)


@pytest.fixture
def in_jaeger(request, explain):
    """Comes last in a test, so that only this part is skipped where there is no Jaeger."""
    return lambda roots: check_in_jaeger(request.getfixturevalue("jaeger"), explain.tracer, roots)


def test_a_lock_behind_a_lock_blames_the_holder_that_sleeps(processes, explain, in_jaeger):
    roots = explain(start_target(processes, "causes/lock_chain.c"), spans=["hold_and_*"])
    assert_mostly(roots, lambda r: blames(r, "sleep", thread="sleeper", function="hold_and_sleep"))

    def shows_the_chain(root):
        span, names = max(root.walk(), key=lambda span: span.share), []
        while span:
            span, names = span.parent, [span.name, *names]
        # Both calls began before the request did.
        return names == [
            *("request", "wait sleep", "work middle", "hold_and_wait"),
            *("wait sleep", "work sleeper", "hold_and_sleep", "wait sleep"),
        ]

    assert_mostly(roots, shows_the_chain)
    wait = max(roots[1].children, key=lambda span: span.duration)
    assert wait.attrs["waitspan.waker.name"] == "middle"
    assert wait.attrs["waitspan.wait.syscall"] == "futex"
    assert wait.attrs["waitspan.wait.object"].startswith("futex 0x")
    in_jaeger(roots)


@pytest.mark.parametrize("threads", ["", "new"], ids=["pool", "new threads"])
def test_the_slowest_of_four_workers_is_blamed(processes, explain, in_jaeger, threads):
    roots = explain(start_target(processes, "causes/parallel_workers.c", threads), spans=["work"])
    assert_mostly(
        roots, lambda r: blames(r, "sleep", thread=f"worker{roots.index(r) % 4}", function="work")
    )
    in_jaeger(roots)


def test_a_starved_run_queue_is_not_taken_for_computing(processes, explain, in_jaeger):
    roots = explain(start_target(processes, "causes/starved.c"))
    assert_mostly(roots, lambda root: blames(root, "runqueue", thread="starved"))
    waits = [wait for root in roots for wait in root.named("wait runqueue")]
    assert any(wait.attrs.get("waitspan.wait.object", "").startswith("hog (") for wait in waits)
    in_jaeger(roots)


def test_a_timeout_does_not_blame_the_thread_that_spins_beside_it(processes, explain, in_jaeger):
    roots = explain(start_target(processes, "causes/timeout_beside_spinner.c"))
    assert_mostly(roots, lambda root: blames(root, "sleep", thread="timeout_beside_"))
    assert roots[0].resource["process.executable.name"].startswith("timeout_beside_spinner")
    for span in (span for root in roots for span in root.walk()):
        assert span.attrs["thread.name"] != "spinner"
        assert "waitspan.waker.tid" not in span.attrs
    in_jaeger(roots)


def time_on(root, path):
    return sum(w.share for w in root.named("wait disk") if w.attrs.get("file.path") == path)


def test_fdatasync_is_blamed_with_its_path(processes, explain, in_jaeger):
    folder = BUILD.resolve() / "targets"  # on a disk, which /tmp may not be
    build_target("causes/sync_file.c")
    roots = explain(start_target(processes, "causes/sync_file.c", cwd=folder))
    journal = str(folder / "journal.db")
    waits = [wait for root in roots for wait in root.named("wait disk")]
    # The decoy's write can truly wait too, and for longer than one quick sync.
    syncs = [wait for wait in waits if wait.attrs["waitspan.wait.syscall"] == "fdatasync"]
    longest = max(syncs, key=lambda wait: wait.duration)
    assert longest.attrs["file.path"] == longest.attrs["waitspan.wait.object"] == journal
    writes = [wait for wait in waits if wait.attrs["waitspan.wait.syscall"] == "pwrite64"]
    assert journal not in {wait.attrs.get("file.path") for wait in writes}
    assert {wait.attrs.get("file.path", journal) for wait in syncs} == {journal}
    # A virtual disk can be so quick that a sync takes longer to issue than to finish.
    excuses = (*EXCUSES, "cpu")
    chatter = str(folder / "chatter.log")
    wrote = [root for root in roots if time_on(root, chatter) > time_on(root, journal)]
    assert len(wrote) <= len(roots) // 10
    synced = [root for root in roots if root not in wrote]
    assert_mostly(synced, lambda root: blames(root, "disk", object=journal), excuses=excuses)
    in_jaeger(roots)


def test_a_read_through_io_uring_names_its_disk(processes, explain):
    build_target("causes/ring_read.c")
    roots = explain(start_target(processes, "causes/ring_read.c", cwd=BUILD / "targets"))
    waits = [wait for root in roots for wait in root.named("wait disk")]
    assert {wait.attrs["waitspan.wait.syscall"] for wait in waits} == {"io_uring_enter"}
    (disk,) = {wait.attrs.get("waitspan.wait.object") for wait in waits} - {None}
    assert Path("/sys/class/block", disk).exists()


@pytest.mark.parametrize("way", ["ring", "vfork"])
def test_a_wait_for_a_task_is_not_taken_for_what_the_kernel_flags_it_as(processes, explain, way):
    roots = explain(start_target(processes, "causes/disguised.c", way), spans=["dawdle"])
    assert_mostly(roots, lambda root: blames(root, "sleep"))
    assert not any(root.total("disk") or root.total("stopped") for root in roots)


def test_a_hang_on_a_file_lock_is_not_blamed_on_the_disk(processes, trace):
    target = start_target(processes, "causes/disguised.c", "flock")
    tracer = trace("-p", target.pid, "--root", "request")
    cue(target)
    eventually(lambda: Path(f"/proc/{target.pid}/syscall").read_text().startswith("73 "))
    time.sleep(0.2)
    (root,) = tracer.stop()
    assert blames(root, "peer", object=os.readlink(f"/proc/{target.pid}/exe"))


def start_pipe_peers(processes):
    ends = os.pipe()
    peers = [
        start_target(processes, "causes/pipe_peers.c", role, end, pass_fds=[end])
        for role, end in zip(("read", "write"), ends, strict=True)
    ]
    for end in ends:
        os.close(end)
    return peers


def test_a_pipe_read_blames_the_process_that_writes(processes, explain, in_jaeger):
    reader, writer = start_pipe_peers(processes)
    roots = explain(reader, writer, spans=["produce"])
    assert_mostly(roots, lambda root: blames(root, "sleep", pid=writer.pid, function="produce"))
    wait = max(roots[5].children, key=lambda span: span.duration)
    assert wait.attrs["waitspan.waker.pid"] == writer.pid
    assert wait.attrs["network.transport"] == "pipe"
    in_jaeger(roots)


def test_an_untraced_waker_is_a_peer_at_first_and_then_followed(processes, trace):
    reader, writer = start_pipe_peers(processes)
    tracer = trace("-p", reader.pid, "--root", "request")
    cue(reader, writer)
    first, *later = tracer.wait()
    assert blames(first, "peer", pid=writer.pid, thread="writer")
    # The second may have been under way when the writer came to be followed.
    assert_mostly(later[1:], lambda root: blames(root, "sleep", pid=writer.pid))


@contextlib.contextmanager
def cpu_limit(pid, quota_us, period_us):
    """Holds a process in a new cgroup, of whichever version has the CPU controller."""
    v1 = Path("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").exists()
    parent = Path("/sys/fs/cgroup/cpu" if v1 else "/sys/fs/cgroup")
    group = parent / f"waitspan-test-{pid}"
    try:
        group.mkdir()
    except OSError as error:
        unavailable(f"cannot make a cgroup: {error}")
    try:
        if v1:
            (group / "cpu.cfs_period_us").write_text(str(period_us))
            (group / "cpu.cfs_quota_us").write_text(str(quota_us))
        else:
            (group / "cpu.max").write_text(f"{quota_us} {period_us}")
        (group / "cgroup.procs").write_text(str(pid))
        yield
    finally:
        for member in (group / "cgroup.procs").read_text().split():
            with contextlib.suppress(OSError):
                (parent / "cgroup.procs").write_text(member)
        group.rmdir()


def test_a_cgroup_cpu_limit_is_not_taken_for_a_run_queue(processes, explain, in_jaeger):
    target = start_target(processes, "causes/computes.c")
    with cpu_limit(target.pid, 2000, 25000):
        roots = explain(target)
    assert_mostly(roots, lambda root: blames(root, "throttled", thread="computes"))
    in_jaeger(roots)


def test_a_root_lasts_as_long_as_the_target_measures(processes, explain):
    target = start_target(processes, "causes/computes.c")
    roots = explain(target)
    own = dict(zip(roots, map(int, target.stdout), strict=True))

    def agrees(root):
        # The target can't see a preemption between our probe and its first look at the clock.
        edges = [
            span.duration
            for span in root.named("wait runqueue")
            if min(span.start - root.start, root.end - span.end) < 50_000
        ]
        excess, allowed = root.duration - own[root], own[root] / 100 + 50_000
        return -allowed <= excess <= allowed + sum(edges)

    # Nor can either of us see the time that a hypervisor takes there.
    assert sum(map(agrees, roots)) >= 19


def test_a_process_that_is_already_deadlocked_shows_what_each_thread_wants(needs_root, processes):
    target = processes.start(build_target("causes/deadlock.c"))
    first, second = target.stdout.readline().split()
    command = ["trace", "-p", target.pid, "--root", "debit", "--duration", "1200ms"]
    blocked = json.loads(waitspan(*command, "--json").stdout)["blocked"]
    found = {thread["thread"]: (thread["on"], thread.get("function")) for thread in blocked}
    assert found["debtor"] == (f"futex {second}", "debit")
    assert found["creditor"] == (f"futex {first}", "credit")
    result = waitspan(*command)
    assert f"futex {second}" in result.stdout
    assert "never fired: debit" in result.stderr


def test_without_probes_or_sockets_stalls_are_found_and_idle_workers_are_not(processes, trace):
    target = start_target(processes, "causes/stalls_among_idlers.c")
    tracer = trace("-p", target.pid)
    cue(target)
    stalls = [root for root in tracer.wait() if root.attrs["waitspan.cause"] != "runqueue"]
    assert [root.attrs["thread.name"] for root in stalls] == ["victim"] * 5
    assert_mostly(stalls, lambda root: blames(root, "sleep", function="hold_lock"))


def test_a_trace_is_in_jaeger_within_two_seconds_of_its_end(processes, trace, jaeger):
    reader, writer = start_pipe_peers(processes)
    service = f"prompt-{reader.pid}"
    options = ["--otlp", jaeger.otlp_http, "--service-name", service]
    idle = start_target(processes, "causes/computes.c")  # keeps the tracer from ending
    tracer = trace("-p", reader.pid, idle.pid, *options, "--root", "request", max_rate=None)
    parties = (tracer.process.pid, jaeger.process.pid, os.getpid())
    queued = time_queued(*parties)
    cue(reader, writer)
    eventually(lambda: service in (jaeger.get("/api/services")["data"] or []))
    # This is about the tracer's timers, so what the machine added is left out.
    seen = time.time_ns() - max(0, time_queued(*parties) - queued)
    assert tracer.process.poll() is None
    assert seen - tracer.stop()[0].end < 2e9
