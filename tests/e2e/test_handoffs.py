"""Requests that cross queues, threads and processes."""

import pytest
from support.jaeger import eventually, free_ports
from support.paths import (
    assert_adds_up,
    assert_mostly,
    blames,
    cue,
    jaeger_agreement,
    own,
    start_target,
)
from support.programs import waitspan
from support.tasks import READ, is_blocked_in

QUEUE_PROBES = [
    *("--root", "submit to.job=arg0 attr.number=u32(arg0)"),
    *("--span", "execute from.job=arg0 attr.number=u32(arg0) attr.label=str(u64(arg0+8))"),
    *("--end", "complete from.job=arg0"),
]


def test_each_job_of_a_busy_worker_is_behind_those_before_it(processes, trace, request):
    target = start_target(processes, "handoffs/job_queue.c")
    tracer = trace("-p", target.pid, *QUEUE_PROBES)
    cue(target)
    roots = tracer.wait()
    assert [root.attrs["number"] for root in roots] == list(range(40))
    for number, root in enumerate(roots):
        assert_adds_up(root)
        (execute,) = own(root, "execute")
        assert (execute.parent, execute.attrs["number"]) == (root, number)
        assert execute.attrs.get("label") == ("odd" if number % 2 else None)
        assert root.attrs["waitspan.behind.requests"] == number % 8
        assert root.attrs["waitspan.behind.ns"] >= number % 8 * 10e6
        assert next(s.name for s in root.children if s.name != "wait runqueue") == "handoff job"
        assert [name for name, _ in root.events] == ["complete"]
    assert tracer.stats["bad_reads"] == 20

    jaeger = request.getfixturevalue("jaeger")
    waitspan("report", tracer.recording, "--otlp", jaeger.otlp_http)
    assert jaeger_agreement(jaeger, roots, "reference") >= 0.95


def test_hung_requests_are_exported_with_what_blocks_them(processes, trace):
    target = start_target(processes, "handoffs/job_queue.c", "hang")
    tracer = trace("-p", target.pid, *QUEUE_PROBES, "--unfinished-after", "2s", "--count", 8)
    cue(target)
    roots = tracer.wait()
    assert [root.attrs["waitspan.unfinished"] for root in roots] == [False] * 2 + [True] * 6
    for root in roots[2:]:
        assert_adds_up(root)
        assert 2e9 <= root.duration < 2.5e9
        assert blames(root, "unknown", thread="worker", function="execute")
        assert "read pipe" in root.attrs["waitspan.summary"]
    assert [root.attrs["waitspan.behind.requests"] for root in roots[3:]] == [3] * 5


def test_a_request_that_began_before_the_attach_takes_no_others_calls(processes, trace):
    target = start_target(processes, "handoffs/job_queue.c", "hang")
    cue(target)
    eventually(lambda: is_blocked_in(target.pid, READ, "worker"))
    (stall,) = trace("-p", target.pid, *QUEUE_PROBES, "--duration", "400ms").wait()
    assert (stall.name, stall.attrs["thread.name"]) == ("stall", "worker")
    assert stall.attrs["waitspan.unfinished"] and not stall.attrs["waitspan.complete"]
    assert not any(span.attrs["waitspan.kind"] == "call" for span in stall.children)


def test_every_request_of_a_batch_is_explained_by_the_shared_flush(processes, trace):
    target = start_target(processes, "handoffs/group_commit.c")
    tracer = trace(
        *("-p", target.pid, "--root", "begin to.txn=arg0", "--span", "flush_batch"),
        *("--end", "acknowledge from.txn=arg0"),
    )
    cue(target)
    roots = tracer.wait()
    assert len(roots) == 20
    for root in roots:
        assert_adds_up(root)
    # One delay falls on a whole batch of five.
    assert_mostly(
        roots, lambda r: blames(r, "sleep", thread="flusher", function="flush_batch"), 0.75
    )


@pytest.mark.parametrize("transport", ["tcp", "unix"])
def test_ten_files_sent_to_a_server_are_one_trace(processes, trace, tmp_path, transport, request):
    for number in range(10):
        (tmp_path / str(number)).write_text(f"file {number}\n")
    address = free_ports(1)[0] if transport == "tcp" else tmp_path / "socket"
    server = start_target(processes, "handoffs/file_server.c", address, cwd=tmp_path)
    client = start_target(processes, "handoffs/file_client.c", address, cwd=tmp_path)
    tracer = trace(
        *("-p", client.pid, "-p", server.pid, "--root", "send_files"),
        *("--span", "store_file attr.file=u32(arg0)"),
    )
    cue(server, client)
    (root,) = tracer.wait()
    assert len((tmp_path / "shared").read_text().splitlines()) == 10
    assert_adds_up(root)
    assert {span.resource["service.name"] for span in root.walk()} == {"file_client", "file_server"}
    stores = root.named("store_file")
    assert sorted(store.attrs["file"] for store in stores) == list(range(10))
    assert all(store.parent is root for store in stores)
    assert max(store.start for store in stores) < min(store.end for store in stores)
    assert [store.attrs["file"] for store in stores if store.on_path] == [3]
    assert blames(root, "sleep", pid=server.pid, function="store_file")

    jaeger = request.getfixturevalue("jaeger")
    waitspan("report", tracer.recording, "--otlp", jaeger.otlp_http)
    for rule in ("reference", "kind"):
        assert jaeger_agreement(jaeger, [root], rule) >= 0.95


def test_a_request_passes_to_a_child_process_and_through_its_exec(processes, trace):
    target = start_target(processes, "handoffs/forks_helper.c")
    tracer = trace("-p", target.pid, "--root", "request", "--span", "prepare")
    cue(target)
    roots = tracer.wait()
    assert len(roots) == 5
    for root in roots:
        assert_adds_up(root)
        (prepare,) = own(root, "prepare")
        assert prepare.resource["process.pid"] != target.pid
        assert blames(root, "sleep", pid=prepare.resource["process.pid"], thread="sleep")
