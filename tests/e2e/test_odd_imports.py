"""Files as other tools really write them: odd values, wrong clocks, lost events, rolled logs."""

import gzip
import json
import os
import subprocess

import cramjam
import pytest
from support import spark
from support.graphs import MS
from support.programs import WAITSPAN, waitspan
from support.spark import executor, job_end, job_start, log_bytes, stage, task, write_log
from support.traces import read_jsonl
from test_span_files import ZERO, jaeger_span, jaeger_trace, otlp, shares, span


@pytest.fixture
def report(tmp_path):
    """Reports on paths, or on one text. Returns the roots and the messages."""

    def run(*inputs):
        if isinstance(inputs[0], str):
            (tmp_path / "in").write_bytes(inputs[0].encode(errors="surrogateescape"))
            inputs = [tmp_path / "in"]
        said = waitspan("report", *inputs, "-o", tmp_path / "out.jsonl").stderr
        return read_jsonl(tmp_path / "out.jsonl"), said

    return run


def lines(*documents):
    return "\n".join(map(json.dumps, documents))


@pytest.mark.parametrize(
    "odd",
    [
        {"duration": -7},
        {"duration": 2**64 - 7},
        {"duration": (2**64 - 7000) // 1000},
        {"duration": float("nan")},
        {"duration": None},
        {"startTime": -62135596800 * 10**6},
        {"startTime": 2**64 - 1},
    ],
    ids=str,
)
def test_a_jaeger_span_with_an_impossible_time_gets_no_length(report, odd):
    spans = [jaeger_span("a", None, ZERO, 100), jaeger_span("b", "a", ZERO + 30, 60.2)]
    spans += [jaeger_span("c", "a", ZERO + 5, 20) | odd | {"logs": [{"timestamp": -1}]}]
    [root], said = report(lines(jaeger_trace(spans)))
    assert shares(root) == {"a": 40, "b": 60}
    assert root.named("c")[0].duration == 0 and root.named("c")[0].start >= root.start
    assert "given no length: 1" in said


@pytest.mark.parametrize("key", ["startTimeUnixNano", "endTimeUnixNano"])
@pytest.mark.parametrize("value", ["0", "-1", str(2**64 - 1), None])
def test_an_otlp_span_with_an_impossible_time_gets_no_length(report, key, value):
    [root], said = report(lines(otlp([span(1, None, 0, 100), span(2, 1, 10, 20) | {key: value}])))
    assert shares(root) == {"op1": 100} and "given no length: 1" in said


def test_values_that_the_parser_refuses_are_kept_as_text(report):
    values = {
        "big": {"intValue": 2**64 - 1},
        "least": {"intValue": -(2**63)},
        "cut": {"stringValue": "\ud83d"},
        "whole": {"stringValue": '\U0001f600 \\ud83d" 18446744073709551615'},
        "latin": {"stringValue": "caf#"},
    }
    attributes = [{"key": key, "value": value} for key, value in values.items()]
    text = lines(otlp([span(1, None, 0, 100, attributes=attributes)])).replace("#", "\udce9")
    [root], said = report(text + "\n" + text[:-5])
    assert {key: root.attrs[key] for key in values} == {
        "big": str(2**64 - 1),
        "least": -(2**63),
        "cut": "\ufffd",
        "whole": values["whole"]["stringValue"],
        "latin": "caf\ufffd",
    }
    assert "line 2 is cut off" in said


@pytest.mark.parametrize(
    "wrap",
    [
        lambda groups: {"batches": groups},
        lambda groups: {"trace": {"resourceSpans": groups}, "metrics": {}},
        lambda groups: {"trace": {"batches": groups}},
    ],
)
def test_tempos_wrappers_are_read(report, wrap):
    groups = otlp([span(1, None, 0, 100), span(2, 1, 10, 70)])["resourceSpans"]
    assert shares(report(lines(wrap(groups)))[0][0]) == {"op1": 40, "op2": 60}


def on_host(host, service, spans):
    document = otlp(spans, service)
    name = {"key": "host.name", "value": {"stringValue": host}}
    document["resourceSpans"][0]["resource"]["attributes"].append(name)
    return document


def call(skew, host="b", client="client", server="server", **fields):
    """A call of 96 ms, of which the server takes 90, and 50 of those are in a step of its own."""
    front = [span(1, None, 0, 100_000), span(2, 1, 2000, 98_000, client, **fields)]
    back = [span(3, 2, skew + 5000, skew + 95_000, server), span(4, 3, skew + 9000, skew + 59_000)]
    return lines(on_host("a", "front", front), on_host(host, "back", back))


@pytest.mark.parametrize("skew", [300_000, 30_000, -30_000, -3600 * 10**6])
def test_a_server_whose_clock_is_wrong_is_on_the_path(report, skew):
    [root], said = report(call(skew))
    assert shares(root) == {"op1": 4000, "op2": 6000, "op3": 40_000, "op4": 50_000}
    assert root.named("op4")[0].attrs["waitspan.clock_shift_ns"] == -skew * 1000
    assert f"up to {abs(skew) / 1000:.1f} ms" in said


@pytest.mark.parametrize(
    "skew, options",
    [
        (2000, {}),
        (3500, {}),
        (300_000, {"host": "a"}),
        (300_000, {"status": {"code": 2}}),
        (300_000, {"client": "internal"}),
        (-30_000, {"client": "producer", "server": "consumer"}),
    ],
    ids=["fits", "nearly", "one clock", "timed out", "not awaited", "consumer"],
)
def test_a_span_that_may_truly_have_run_then_is_not_moved(report, skew, options):
    [root], said = report(call(skew, **options))
    assert (root.named("op3")[0].start - root.start, said) == ((skew + 5000) * 1000, "")


def three_jobs():
    """Each has one stage of four tasks, and takes 4 s. They start a minute apart."""
    events = [executor("1", 1)]
    for job in range(3):
        at = 60_000 * job
        starts = range(at, at + 4000, 1000)
        tasks = [task(t // 1000, job, t, t + 1000, 990, cpu=990) for t in starts]
        first, *_, last = ran = stage(job, at, at + 4000, tasks)
        first["Stage Info"]["Number of Tasks"] = last["Stage Info"]["Number of Tasks"] = 4
        events += [job_start(job, at, [job]), *ran, job_end(job, at + 4000)]
    return [*events, {"Event": "SparkListenerApplicationEnd"}]


def facts(jobs):
    return [(j.attrs["spark.job.id"], j.duration // MS, j.attrs["waitspan.complete"]) for j in jobs]


WHOLE = [(job, 4000, True) for job in range(3)]
# Where each event of a job is among its eight.
LOSSES = {
    "job start": [0],
    "job end": [7],
    "stage end": [6],
    "both ends": [6, 7],
    "both starts": [0, 1],
    "tasks": [3, 4],
    "last task and stage end": [5, 6],
}


@pytest.mark.parametrize("job", [0, 2])
@pytest.mark.parametrize("lost", LOSSES.values(), ids=LOSSES)
def test_a_job_that_lost_events_keeps_its_length_and_says_so(report, tmp_path, lost, job):
    events = [e for i, e in enumerate(three_jobs()) if i - 1 - 8 * job not in lost]
    jobs, said = report(write_log(tmp_path, events))
    assert facts(jobs) == [(number, 4000, number != job) for number in range(3)]
    assert "jobs that lack some of their events: 1" in said and "under way" not in said
    assert not any(root.attrs.get("waitspan.unfinished") for root in jobs)


def test_time_whose_tasks_were_lost_is_not_called_scheduling(report, tmp_path):
    events = three_jobs()
    job = report(write_log(tmp_path, events[:3] + events[6:]))[0][0]
    assert job.attrs["waitspan.cause"] == "unknown"
    assert job.attrs["waitspan.culprit.function"].startswith("a gap in the log")


def test_a_job_that_truly_hangs_stays_unfinished(report, tmp_path):
    events = three_jobs()
    events[6:9] = [spark.task_start(3, 0, 3000)]
    (job, *_), said = report(write_log(tmp_path, [executor("1", 2), *events]))
    assert job.attrs["waitspan.unfinished"] and job.duration > 120_000 * MS
    assert "lack" not in said


def test_odd_numbers_in_a_spark_log_spoil_only_their_own_task(report, tmp_path):
    events = three_jobs()
    events[4]["Task Info"]["Finish Time"] = -1
    events[11]["Task Info"]["Getting Result Time"] = -1
    events[11]["Task Metrics"]["Result Size"] = 2**64
    events.append(spark.task_start(999, 2, 123_999) | {"Stage Attempt ID": -1})
    jobs, said = report(write_log(tmp_path, events))
    assert facts(jobs) == [(0, 4000, False), *WHOLE[1:]]
    assert "tasks with an impossible time, left out: 1" in said


@pytest.mark.parametrize(
    "names",
    [
        ["eventlog-2024-12-31--23-00.gz", "eventlog-2025-01-01--00-00.gz", "eventlog"],
        ["events_1_app-7.gz", "events_2_app-7.gz", "events_3_app-7"],
    ],
)
def test_a_rolled_log_is_one_log_as_a_folder_or_as_files(report, tmp_path, names):
    folder, events = tmp_path / "rolled", three_jobs()
    folder.mkdir()
    for name, part in zip(names, [events[:5], events[5:13], events[13:]], strict=True):
        pack = gzip.compress if name.endswith(".gz") else bytes
        (folder / name).write_bytes(pack(log_bytes(part)))
    for inputs in ([folder], [folder / name for name in reversed(names)]):
        jobs, said = report(*inputs)
        assert (facts(jobs), said) == (WHOLE, "")
    (folder / names[0].removesuffix(".gz")).write_bytes(log_bytes(events[:5]))
    assert "out of the folder" in waitspan("report", folder, status=1).stderr


def test_parts_of_two_applications_are_not_joined(report, tmp_path):
    starts = [{"Event": "SparkListenerApplicationStart", "App ID": f"app-{n}"} for n in (1, 2)]
    logs = [write_log(tmp_path, [s, *three_jobs()], f"events_1_{s['App ID']}") for s in starts]
    assert sorted(facts(report(*logs)[0])) == sorted(WHOLE * 2)


def packed(text):
    return bytes(cramjam.zstd.compress(text))


def many_events():
    return packed(lines(otlp([span(1, None, 0, 1, events=[{}] * 10_000)])).encode() * 2000)


@pytest.mark.parametrize(
    "make",
    [
        lambda: b'{"resourceSpans":[' + b"{}," * 5_000_000 + b"{}]}",
        lambda: packed(b'{"resourceSpans":[' + b"[]," * 10_000_000),
        lambda: packed(b'{"resourceSpans":[' + b'{"schemaUrl":"x"},' * 3_000_000 + b"{}]}"),
        many_events,
    ],
    ids=["dense", "cut off", "packed", "many lines"],
)
def test_a_small_file_cannot_take_gigabytes(tmp_path, make):
    (tmp_path / "in").write_bytes(make())
    child = subprocess.Popen([WAITSPAN, "report", tmp_path / "in"], stderr=subprocess.PIPE)
    said = child.stderr.read()
    _, status, usage = os.wait4(child.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 1 and b"the limit of 2097152 values" in said
    assert usage.ru_maxrss < 800 << 10
