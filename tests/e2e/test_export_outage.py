"""A live run beside a backend that fails: the target goes on, and every span is accounted for."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.jaeger import Jaeger, eventually
from support.paced import PROBES, Paced
from support.programs import waitspan
from support.receiver import HANG, RESET, Receiver, Reply, partial_success
from support.tasks import has_pending_signal
from support.traces import read_jsonl


@pytest.fixture
def export(trace, processes):
    """export(url, **variables) gives a target, and its tracer."""

    def start(url, *arguments, **variables):
        target = Paced(processes)
        variables = {"OTEL_BSP_SCHEDULE_DELAY": 20, "WAITSPAN_SHUTDOWN_TIMEOUT": 30000} | variables
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        return target, trace("-p", target.pid, *PROBES, "--otlp", url, *arguments, env=environment)

    return start


def await_lines(tracer, count):
    eventually(lambda: tracer.jsonl.read_bytes().count(b"\n") >= count)


def count_spans(roots):
    return sum(len(list(root.walk())) for root in roots)


def stop(tracer, target, lossy):
    """Its traces, once its counters are seen to add up."""
    roots = tracer.stop(status=int(lossy))
    stats = tracer.stats
    assert len(roots) == target.served
    assert stats["events_lost"] == 0
    assert stats["spans_exported"] + stats["spans_dropped"] == count_spans(roots)
    assert (stats["spans_dropped"] > 0) == lossy
    target.serve(1)
    return roots


def assert_whole_in(jaeger, roots):
    for root in roots:
        sent = {span.id for span in root.walk()}
        assert {span.id for span in jaeger.spans(root.trace_id, len(sent))} == sent


def test_trace_reaches_jaeger_while_the_run_goes_on(trace, processes, jaeger):
    target = Paced(processes)
    tracer = trace("-p", target.pid, *PROBES, "--otlp", jaeger.otlp_http)
    target.serve(1)
    await_lines(tracer, 1)
    assert_whole_in(jaeger, read_jsonl(tracer.jsonl))
    stop(tracer, target, lossy=False)


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_nothing_is_lost_while_jaeger_restarts(export, protocol):
    with Jaeger() as jaeger:
        url = jaeger.otlp_grpc if protocol == "grpc" else jaeger.otlp_http
        target, tracer = export(url, "--otlp-protocol", protocol)
        target.serve(1)
        await_lines(tracer, 1)
        assert_whole_in(jaeger, read_jsonl(tracer.jsonl))
        jaeger.kill()
        target.serve(50)
        tracer.wait_for_message("holding traces back")
        jaeger.start()
        tracer.wait_for_message("export has resumed")
        target.serve(5)
        assert_whole_in(jaeger, stop(tracer, target, lossy=False)[1:])


def test_nothing_is_lost_to_faults_that_pass(export):
    faults = [Reply(429), Reply(503), HANG, None, RESET, b"\0garbage\r\n\r\n", Reply(200, b"\xff")]
    with Receiver(*faults) as receiver:
        limits = {"OTEL_EXPORTER_OTLP_TIMEOUT": 1000, "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": 20}
        target, tracer = export(receiver.url, **limits)
        target.serve(100)
        roots = stop(tracer, target, lossy=False)
    assert not receiver.faults
    made = {(span.trace_id, span.id) for root in roots for span in root.walk()}
    assert {(s.trace_id.hex(), s.span_id.hex()) for _, _, s in receiver.spans()} == made


def test_refused_spans_are_counted_and_not_sent_again(export):
    with Receiver(Reply(400), Reply(200, partial_success(1, "too old"))) as receiver:
        target, tracer = export(receiver.url, "--export-mode", "simple")
        target.serve(5)
        roots = stop(tracer, target, lossy=True)
    assert len(receiver.seen) == 5
    assert tracer.stats["spans_dropped"] == count_spans(roots[:1]) + 1
    assert "HTTP 400" in tracer.stderr and "too old" in tracer.stderr


def test_full_queue_keeps_the_slowest_traces_whole(export):
    with Receiver(then=Reply(503)) as receiver:
        target, tracer = export(receiver.url, OTEL_BSP_MAX_QUEUE_SIZE=60)
        target.serve(1)
        tracer.wait_for_message("holding traces back")
        for microseconds in (300, 30_000, 300):
            target.serve(5 if microseconds > 300 else 100, microseconds)
        await_lines(tracer, target.served)
        receiver.then = None
        first, *queued = stop(tracer, target, lossy=True)
    arrived = [span.trace_id.hex() for _, _, span in receiver.spans()]
    kept = [root for root in queued if root.trace_id in arrived]
    assert len(arrived) == count_spans([first, *kept]) == tracer.stats["spans_exported"]
    assert 60 - max(count_spans([root]) for root in queued) < count_spans(kept) <= 60
    assert set(sorted(queued, key=lambda root: root.duration)[-5:]) <= set(kept)


def test_recording_of_an_outage_delivers_everything_afterwards(export, jaeger):
    with Receiver(then=HANG) as receiver:
        secret = {"OTEL_EXPORTER_OTLP_HEADERS": "key=s3cret", "OTEL_EXPORTER_OTLP_TIMEOUT": 0}
        limits = {"WAITSPAN_SHUTDOWN_TIMEOUT": 500, "OTEL_BSP_EXPORT_TIMEOUT": 0}
        target, tracer = export(receiver.url, **secret, **limits)
        target.serve(30)
        # Nothing but the deadline for shutdown can end this export.
        roots = stop(tracer, target, lossy=True)
    assert tracer.stats["spans_exported"] == 0
    assert "waitspan report FILE.wspan --otlp" in tracer.stderr
    assert "s3cret" not in tracer.stderr + tracer.stdout + tracer.jsonl.read_text()
    waitspan("report", tracer.recording, "--otlp", jaeger.otlp_http)
    assert_whole_in(jaeger, roots)


def test_backend_that_hung_long_before_the_stop_is_not_waited_for_again(export):
    with Receiver(then=HANG) as receiver:
        target, tracer = export(receiver.url, WAITSPAN_SHUTDOWN_TIMEOUT=5000)
        target.serve(1)
        eventually(lambda: receiver.seen)
        time.sleep(4)
        stopped = time.monotonic()
        stop(tracer, target, lossy=True)
        assert time.monotonic() - stopped < 5


def test_backend_that_is_back_just_before_the_stop_gets_everything(export):
    with Receiver(then=Reply(503)) as receiver:
        target, tracer = export(receiver.url, WAITSPAN_SHUTDOWN_TIMEOUT=1000)
        target.serve(5)
        # The sixth refusal is followed by a pause of at least a second.
        eventually(lambda: len(receiver.seen) >= 6)
        receiver.then = None
        stop(tracer, target, lossy=False)


def test_second_interrupt_does_not_wait_for_the_backend(export):
    with Receiver(then=HANG) as receiver:
        target, tracer = export(receiver.url, WAITSPAN_SHUTDOWN_TIMEOUT=0)
        target.serve(1)
        eventually(lambda: receiver.seen)
        tracer.process.send_signal(signal.SIGINT)
        eventually(lambda: not has_pending_signal(tracer.process.pid))
        with pytest.raises(subprocess.TimeoutExpired):
            tracer.process.wait(timeout=0.5)
        tracer.process.send_signal(signal.SIGINT)
        assert tracer.process.wait(timeout=20) == 1
    target.serve(1)


def test_export_thread_sleeps_while_there_is_nothing_to_send(export):
    with Receiver() as receiver:
        target, tracer = export(receiver.url)
        target.serve(1)
        eventually(lambda: receiver.seen)
        threads = Path(f"/proc/{tracer.process.pid}/task").iterdir()
        (thread,) = (t for t in threads if (t / "comm").read_text() == "waitspan-export\n")

        def switches():
            return [line for line in (thread / "status").read_text().split("\n") if "ctxt" in line]

        def stays_asleep():
            before = switches()
            time.sleep(1.1)
            return before and switches() == before

        eventually(stays_asleep, timeout=5)
        stop(tracer, target, lossy=False)


def test_simple_mode_says_when_it_gives_up(export):
    with Receiver(then=Reply(503)) as receiver:
        flags = [receiver.url, "--export-mode", "simple"]
        target, tracer = export(*flags, OTEL_BSP_EXPORT_TIMEOUT=300)
        target.serve(3)
        tracer.wait_for_message("no more traces will be exported")
        stop(tracer, target, lossy=True)
