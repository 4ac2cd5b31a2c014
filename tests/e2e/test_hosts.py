"""Tracers that never talk to each other, each standing for a host."""

import time

import pytest
from support.hosts import clock_ahead, corrections
from support.jaeger import Jaeger, warnings
from support.paced import Paced
from support.programs import ROOT, build_target, waitspan
from support.traces import read_jsonl


@pytest.fixture
def two_hosts(trace, processes):
    """Each serves its part of request 0, 1, 2...; the front's part is the parent."""

    def start(*arguments):
        targets = [Paced(processes), Paced(processes)]
        roots = [f"serve trace=arg1 attr.number=arg1 {ids}" for ids in ("id=1", "id=2 parent=1")]
        return targets, [
            trace("-p", target.pid, "--root", root, "--remote-parents", *arguments, max_rate=None)
            for target, root in zip(targets, roots, strict=True)
        ]

    return start


def test_tracers_agree_on_ids_and_on_what_to_keep(two_hosts):
    targets, tracers = two_hosts("--trace-ratio", 0.25)
    for target in targets:
        target.serve(400)
    fronts, backs = (tracer.stop() for tracer in tracers)
    assert 70 < len({root.trace_id for root in fronts}) < 130
    assert [(r.attrs["number"], r.trace_id, r.id) for r in fronts] == [
        (r.attrs["number"], r.trace_id, r.parent_id) for r in backs
    ]


def test_traceparent_joins_the_applications_trace(trace, processes):
    target = Paced(processes)
    tracer = trace("-p", target.pid, "--root", "serve traceparent=str(arg2)")
    trace_id, parent = "4b" * 16, "0f" * 8
    for version in ("00", "ff"):
        target.serve(1, traceparent=f"{version}-{trace_id}-{parent}-01")
    joined, malformed = tracer.stop()
    assert (joined.trace_id, joined.parent_id) == (trace_id, parent)
    assert malformed.trace_id != trace_id and not malformed.parent_id


def test_tail_sampling_keeps_whole_traces_that_were_slow_on_any_host(two_hosts, monkeypatch):
    monkeypatch.setenv("DECISION_WAIT", "2s")
    monkeypatch.setenv("SLOW_MS", "800")
    (front, back), tracers = two_hosts("--trace-ratio", 1)
    for microseconds in (300, 300, 900_000):
        front.serve(1)
        back.serve(1, microseconds)
    fronts, backs = (tracer.stop() for tracer in tracers)
    with Jaeger(base=ROOT / "docs/tail-sampling.yaml") as jaeger:
        for tracer in tracers:
            waitspan("report", tracer.recording, "--remote-parents", "--otlp", jaeger.otlp_http)
        made = {span.id for root in (fronts[2], backs[2]) for span in root.walk()}
        assert {span.id for span in jaeger.spans(fronts[2].trace_id, len(made))} == made
        time.sleep(0.5)  # the fast ones were decided in the same round, or before
        assert not any(jaeger.stored(root.trace_id) for root in fronts[:2])


@pytest.mark.parametrize("skew", [50, -2000])
def test_merge_follows_a_request_over_tcp_to_a_wrong_clock(
    trace, processes, tmp_path, jaeger, skew
):
    program = build_target("exchange.c")
    server = processes.start(program)
    client = processes.start(program, server.stdout.readline().strip())
    client.stdout.readline()
    near = trace("-p", client.pid, "--root", "ask")
    far = trace("-p", server.pid, "--span", "answer", env=clock_ahead(skew))
    print(40, file=client.stdin, flush=True)
    client.stdout.readline()
    near.stop(), far.stop()

    merged = tmp_path / "merged.jsonl"
    outputs = ["-o", merged, "--otlp", jaeger.otlp_http]
    said = waitspan("report", near.recording, far.recording, *outputs).stderr
    assert corrections(said) == {str(far.recording): pytest.approx(skew, abs=10)}
    roots = read_jsonl(merged)
    assert [root.name for root in roots] == ["ask"] * 40
    assert all(root.named("answer") for root in roots)
    # The nap can only be known from the far recording: the near one sees a wait for the network.
    assert sum(root.total("sleep") >= 9_500_000 for root in roots) >= 38
    assert not warnings(jaeger.trace(roots[0].trace_id, len(list(roots[0].walk()))))


def test_merge_refuses_what_it_cannot_do_before_it_writes(trace, processes, tmp_path):
    target = Paced(processes)
    first, second = (trace("-p", target.pid, "--root", "serve") for _ in range(2))
    first.stop(), second.stop()
    kept = tmp_path / "kept.jsonl"
    kept.write_text("earlier")
    twice = waitspan("report", first.recording, first.recording, "-o", kept, status=2)
    assert "given twice" in twice.stderr
    assert kept.read_text() == "earlier"
    again = waitspan(
        "report", first.recording, second.recording, "-o", tmp_path / "m.wspan", status=2
    )
    assert "not a merge" in again.stderr
