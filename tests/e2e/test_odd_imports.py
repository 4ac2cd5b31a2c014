"""Files as other tools really write them: odd values, wrong clocks, lost events, rolled logs."""

import gzip
import json
import os
import random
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


@pytest.mark.parametrize(
    "odd",
    [
        {"startTimeUnixNano": str(ZERO // 1000)},
        {"endTimeUnixNano": str(ZERO * 2000)},
        {"startTimeUnixNano": str(ZERO * 2000)},
        {"startTimeUnixNano": "0", "endTimeUnixNano": "0"},
        {"endTimeUnixNano": ""},
    ],
    ids=str,
)
def test_a_time_that_is_years_off_does_not_take_over_the_path(report, odd):
    spans = [span(1, None, 0, 100), span(2, 1, 10, 70), span(3, 1, 5, 80) | odd]
    [root], said = report(lines(otlp(spans)))
    assert shares(root) == {"op1": 40, "op2": 60} and "given no length: 1" in said
    assert root.start <= root.named("op3")[0].start <= root.start + root.duration


@pytest.mark.parametrize(
    "number, key, expected",
    [
        (1, "endTimeUnixNano", {"op1": 2000, "op2": 6000, "op3": 90_000}),
        (1, "startTimeUnixNano", {"op1": 2000, "op2": 6000, "op3": 90_000}),
        (2, "endTimeUnixNano", {"op1": 7000, "op2": 3000, "op3": 90_000}),
    ],
)
def test_a_span_with_an_impossible_time_does_not_hide_its_children(report, number, key, expected):
    front = [span(1, None, 0, 100_000), span(2, 1, 2000, 98_000, "client")]
    front[number - 1][key] = "0"
    back = on_host("b", "back", [span(3, 2, 5000, 95_000, "server")])
    [root], said = report(lines(on_host("a", "front", front), back))
    assert shares(root) == expected and not root.attrs["waitspan.complete"]
    assert "given that of their children: 1" in said and "clocks" not in said


@pytest.mark.parametrize("odd", [{"spanId": ""}, {"spanId": "0" * 16}, {"traceId": None}], ids=str)
def test_a_span_with_no_id_is_left_out_alone(report, odd):
    spans = [span(1, None, 0, 100), span(2, 1, 10, 70), span(3, 1, 5, 80) | odd]
    [root], said = report(lines(otlp(spans)))
    assert shares(root) == {"op1": 40, "op2": 60} and "no span id, left out: 1" in said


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


@pytest.mark.parametrize("key", ["instrumentationLibrarySpans", "instrumentation_library_spans"])
def test_the_first_names_of_otlps_scopes_are_read(report, key):
    [root], _ = report(lines({"batches": [{key: [{"spans": [span(1, None, 0, 100)]}]}]}))
    assert shares(root) == {"op1": 100}


def test_a_trace_that_tempo_cut_is_incomplete_and_its_neighbour_is_not(report):
    cut = {"trace": otlp([span(1, None, 0, 100)]), "status": "PARTIAL", "message": "too large"}
    whole = {"trace": otlp([span(2, None, 200, 300, traceId="1" * 32)]), "status": "COMPLETE"}
    roots, said = report(lines(cut, whole))
    assert {r.name: r.attrs["waitspan.complete"] for r in roots} == {"op1": False, "op2": True}
    assert "gave only a part: 1" in said


@pytest.mark.parametrize(
    "answer",
    [
        {"trace": {}, "metrics": {"inspectedBytes": "1"}},
        {"data": None, "errors": [{"code": 404, "msg": "trace not found"}]},
        {"error": {"httpCode": 404, "message": "No traces found"}},
    ],
)
def test_an_answer_with_no_trace_is_counted_among_others(report, answer):
    [root], said = report(lines(answer, otlp([span(1, None, 0, 100)]), answer))
    assert shares(root) == {"op1": 100} and "hold no trace: 2" in said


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


def busy_application(cores=2):
    """Five jobs of 8 s, a minute apart, each with two stages on two cores and one that it skips."""
    events, numbers = [executor("1", cores)], iter(range(100))
    for job in range(5):
        at, ids = 60_000 * job, [3 * job, 3 * job + 1, 3 * job + 2]
        events.append(job_start(job, at, ids))
        for number, start in zip(ids[1:], (at, at + 4000), strict=True):
            ran = []
            for launch in (start, start + 2000):
                pair = [next(numbers), next(numbers)]
                ran += [spark.task_start(n, number, launch) for n in pair]
                ran += [task(n, number, launch, launch + 2000, 1990, cpu=1990) for n in pair]
            first, *_, last = ran = stage(number, start, start + 4000, ran)
            first["Stage Info"]["Number of Tasks"] = last["Stage Info"]["Number of Tasks"] = 4
            events += ran
        events.append(job_end(job, at + 8000))
    return events


EVENTS_A_JOB = 22


def test_a_whole_log_is_not_said_to_have_lost_anything(report, tmp_path):
    events = busy_application()
    # The driver is slow to begin the first job, whose skipped stage the log never shows.
    events[1]["Submission Time"] -= 5000
    jobs, said = report(write_log(tmp_path, events))
    assert (facts(jobs), said) == ([(0, 13_000, True)] + [(n, 8000, True) for n in range(1, 5)], "")


@pytest.mark.parametrize("seed", range(40))
def test_a_burst_of_dropped_events_makes_no_false_hang_and_is_told(report, tmp_path, seed):
    """A full queue drops events in a row. Here that is anywhere in the three jobs in the middle."""
    pick, events = random.Random(seed), busy_application()
    first = pick.randrange(1 + EVENTS_A_JOB, 1 + 3 * EVENTS_A_JOB)
    del events[first : first + pick.randrange(3, EVENTS_A_JOB + 1)]
    roots, said = report(write_log(tmp_path, events))
    assert max(root.duration for root in roots) == 8000 * MS and "under way" not in said
    assert not any(root.attrs.get("waitspan.unfinished") for root in roots)
    whole = [root for root in roots if root.attrs["waitspan.complete"]]
    assert all(root.duration == 8000 * MS for root in whole) and len(whole) >= 3
    assert all(len(root.named("task")) == 8 for root in whole)
    assert len(whole) == 5 or "lack some of their events" in said or "missing altogether" in said


@pytest.mark.parametrize("first", [1, 11], ids=["first stage", "last stage"])
def test_a_stage_that_was_lost_whole_is_a_gap_and_not_scheduling(report, tmp_path, first):
    events = busy_application()
    del events[1 + EVENTS_A_JOB + first : 11 + EVENTS_A_JOB + first]
    jobs, said = report(write_log(tmp_path, events))
    assert facts(jobs) == [(number, 8000, number != 1) for number in range(5)]
    assert jobs[1].attrs["waitspan.culprit.function"] == "a gap in the log"


def test_tasks_that_fall_silent_as_events_are_dropped_do_not_hang(report, tmp_path):
    """There are cores to spare, so nothing else shows that they had ended."""
    events = busy_application(cores=8)
    del events[1 + EVENTS_A_JOB + 4 : 1 + 2 * EVENTS_A_JOB + 4]
    jobs, said = report(write_log(tmp_path, events))
    assert [job.attrs["waitspan.complete"] for job in jobs] == [True, False, False, True, True]
    assert max(job.duration for job in jobs) == 8000 * MS and "under way" not in said


def test_a_task_that_hangs_is_not_hidden_by_a_later_loss(report, tmp_path):
    events = busy_application(cores=8)
    del events[1 + 3 * EVENTS_A_JOB + 2 : 1 + 3 * EVENTS_A_JOB + 8]
    del events[EVENTS_A_JOB - 2 : EVENTS_A_JOB + 1]
    jobs, _ = report(write_log(tmp_path, events))
    assert jobs[0].attrs["waitspan.unfinished"] and not jobs[3].attrs["waitspan.complete"]


def test_a_job_that_was_lost_whole_is_counted(report, tmp_path):
    events = three_jobs()
    jobs, said = report(write_log(tmp_path, events[:9] + events[17:]))
    assert facts(jobs) == WHOLE[::2] and "missing altogether, going by their ids: 1" in said


def test_a_job_that_waits_for_executors_of_its_own_stays_unfinished(report, tmp_path):
    events = three_jobs()
    events[2]["Stage Info"]["Resource Profile Id"] = 1
    (job, *_), said = report(write_log(tmp_path, events[:3] + events[9:]))
    assert job.attrs["waitspan.unfinished"] and "lack" not in said


@pytest.mark.parametrize("value", [-1, None, float("nan"), 2**64 - 1], ids=str)
@pytest.mark.parametrize(
    "path",
    [
        (0, "Executor Info", "Total Cores"),
        (9, "Job ID"),
        (10, "Stage Info", "Stage ID"),
        (12, "Stage ID"),
    ],
    ids=str,
)
def test_an_odd_id_or_count_in_a_spark_log_costs_at_most_its_event(report, tmp_path, path, value):
    holder = events = three_jobs()
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    jobs, said = report(write_log(tmp_path, events))
    assert [job.duration // MS for job in jobs] == [4000] * 3
    assert ("impossible id, left out: 1" if path[0] else "how many cores") in said


@pytest.mark.parametrize("value", [0, spark.EPOCH // 1000, spark.EPOCH * 2])
@pytest.mark.parametrize("key", ["Launch Time", "Finish Time"])
def test_a_task_that_is_years_off_is_left_out_alone(report, tmp_path, key, value):
    events = three_jobs()
    events[4]["Task Info"][key] = value
    start = {"Event": "SparkListenerApplicationStart", "Timestamp": value}
    jobs, said = report(write_log(tmp_path, [start, *events]))
    assert facts(jobs) == [(0, 4000, False), *WHOLE[1:]] and "impossible time, left out: 1" in said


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


def test_all_the_files_of_a_rolling_log_may_be_named_in_any_way(report, tmp_path):
    events = three_jobs()
    parts = [write_log(tmp_path, events[:5], "events_1_app-7"), f"{tmp_path}/./events_2_app-7"]
    write_log(tmp_path, events[5:], "events_2_app-7")
    marker = write_log(tmp_path, [], "appstatus_app-7.inprogress")
    for inputs in ([marker, *parts], [*parts, marker]):
        jobs, said = report(*inputs)
        assert (facts(jobs), said) == (WHOLE, "")


def test_parts_of_two_applications_are_not_joined(report, tmp_path):
    starts = [{"Event": "SparkListenerApplicationStart", "App ID": f"app-{n}"} for n in (1, 2)]
    logs = [write_log(tmp_path, [s, *three_jobs()], f"events_1_{s['App ID']}") for s in starts]
    assert sorted(facts(report(*logs)[0])) == sorted(WHOLE * 2)


def packed(text):
    return bytes(cramjam.zstd.compress(text))


LONG_NAME = {"spark.job.description": "x" * 2**20}


def shared_attempts():
    """Each job would get each attempt."""
    jobs = [job_start(number, 0, [0]) for number in range(15_000)]
    return packed(log_bytes(jobs + [spark.submitted(0, 0, number) for number in range(15_000)]))


def many_events():
    return packed(lines(otlp([span(1, None, 0, 1, events=[{}] * 10_000)])).encode() * 2000)


@pytest.mark.parametrize(
    "make",
    [
        lambda: b'{"resourceSpans":[' + b"{}," * 5_000_000 + b"{}]}",
        lambda: packed(b'{"resourceSpans":[' + b"[]," * 10_000_000),
        lambda: packed(b'{"resourceSpans":[' + b'{"schemaUrl":"x"},' * 3_000_000 + b"{}]}"),
        many_events,
        lambda: packed(lines(otlp([span(1, None, 0, 1, name="x" * 2**20)])).encode()) * 4000,
        lambda: packed(bytes([1, 1, 4, 1, 0xFF, 0xFF, 0xFF]) * 1_000_000) * 60,
        lambda: packed(log_bytes([job_start(0, 0, [*range(100)] * 3000)])) * 100,
        lambda: packed(log_bytes([job_start(0, 0, []) | {"Properties": LONG_NAME}])) * 4000,
        shared_attempts,
    ],
    ids=[
        *("dense", "cut off", "packed", "many lines", "long texts"),
        *("graph records", "listed stages", "job names", "shared attempts"),
    ],
)
def test_a_small_file_cannot_take_gigabytes(tmp_path, make):
    (tmp_path / "in").write_bytes(make())
    child = subprocess.Popen([WAITSPAN, "report", tmp_path / "in"], stderr=subprocess.PIPE)
    said = child.stderr.read()
    _, status, usage = os.wait4(child.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 1 and b"the limit of 2097152 values" in said
    assert usage.ru_maxrss < 800 << 10
