"""waitspan report on a Spark log: a trace for each job."""

import json
from collections import Counter

import pytest
from pytest import approx
from support import spark
from support.graphs import MS, public_sample
from support.jaeger import walk, warnings
from support.programs import waitspan
from support.spark import executor, job_end, job_start, stage, task, two_stages, write_log
from support.traces import read_jsonl


def jobs_of(log, folder, *options):
    waitspan("report", log, "-o", folder / "jobs.jsonl", *options)
    roots = read_jsonl(folder / "jobs.jsonl")
    for root in roots:
        assert sum(span.share for span in root.walk()) == root.duration
    return roots


def one_job(tmp_path, cores, end, events):
    log = [executor("1", cores), job_start(0, 0, [0, 1]), *events, job_end(0, end)]
    [root] = jobs_of(write_log(tmp_path, log), tmp_path)
    return root


def tasks_on_path(root):
    return [span.attrs["spark.task.id"] for span in root.named("task") if span.on_path]


def straggler():
    copy = task(1, 0, 700, 800, 100, speculative=True, cpu=100)
    return [*stage(0, 0, 805, [copy]), task(0, 0, 0, 900, 890, reason="TaskKilled")]


def test_a_job_is_blamed_on_the_fetch_that_held_up_its_last_stage(tmp_path):
    [job] = jobs_of(write_log(tmp_path, two_stages()), tmp_path)
    assert job.name == "job map at job.py:1"
    assert [span.attrs["spark.stage.id"] for span in job.children] == [0, 1]
    assert tasks_on_path(job) == [1, 3]
    assert job.attrs["waitspan.cause"] == "network"
    assert job.attrs["waitspan.culprit.function"] == "fetch wait (map at job.py:1)"
    totals = [job.total(activity) / MS for activity in ("network", "cpu", "disk")]
    assert totals == approx([800, 420, 0], abs=0.01)


def test_time_is_cpu_only_where_the_log_shows_it(tmp_path):
    job = one_job(tmp_path, 1, 500, stage(0, 0, 500, [task(0, 0, 0, 500, 500, cpu=20)]))
    assert (job.attrs["waitspan.cause"], job.total("cpu")) == ("unknown", 0)


def test_the_path_goes_through_each_task_that_held_the_core(tmp_path):
    # Each is launched 2 ms before the driver notes that the last has finished.
    tasks = [task(i, 0, 98 * i, 98 * i + 100, 90) for i in range(5)]
    assert tasks_on_path(one_job(tmp_path, 1, 500, stage(0, 0, 495, tasks))) == [0, 1, 2, 3, 4]


def test_a_straggler_is_blamed_until_its_copy_takes_over(tmp_path):
    job = one_job(tmp_path, 2, 810, straggler())
    assert tasks_on_path(job) == [1]
    assert "straggler" in job.attrs["waitspan.culprit.function"]


def test_a_stage_kept_from_the_cores_by_another_is_waiting_for_one(tmp_path):
    events = [
        spark.submitted(1, 0),
        *stage(0, 0, 705, [task(0, 0, 0, 700, 690, cpu=690)]),
        task(1, 1, 702, 800, 90, cpu=90),
        spark.completed(1, 0, 805),
    ]
    job = one_job(tmp_path, 1, 810, events)
    assert (job.attrs["waitspan.cause"], job.total("runqueue")) == ("runqueue", 702 * MS)


def test_jobs_that_share_a_stage_both_have_it_and_a_later_one_does_not(tmp_path):
    events = [
        executor("1", 1),
        job_start(0, 0, [0]),
        spark.submitted(0, 0),
        job_start(1, 10, [0]),
        task(0, 0, 0, 100, 90),
        spark.completed(0, 0, 100),
        job_end(0, 110),
        job_end(1, 110),
        job_start(2, 200, [0, 1]),
        *stage(1, 200, 300, [task(1, 1, 200, 300, 90)]),
    ]
    jobs = jobs_of(write_log(tmp_path, events), tmp_path)
    assert [[s.attrs["spark.stage.id"] for s in job.children] for job in jobs] == [[0], [0], [1]]
    assert [job.attrs["waitspan.unfinished"] for job in jobs] == [False, False, True]


def test_a_large_job_keeps_the_spans_on_its_path(tmp_path):
    slow = [task(i, 0, 100 * i, 100 * i + 100, 99, cpu=99) for i in range(50)]
    quick = [task(50 + i, 0, i, i + 1, 0, on="2") for i in range(3000)]
    job = one_job(tmp_path, 1, 5000, [executor("2", 1), *stage(0, 0, 5000, quick + slow)])
    assert len(list(job.walk())) == 2000 and job.attrs["spark.job.spans_omitted"] > 0
    assert tasks_on_path(job) == list(range(50))
    assert job.total("cpu") / MS == approx(50 * 99, abs=0.1)


def test_every_view_draws_a_job_whose_cores_the_log_leaves_out(tmp_path):
    log = write_log(tmp_path, two_stages()[1:])
    files = [tmp_path / f"job.{ending}" for ending in ("html", "svg", "folded", "trace.json")]
    result = waitspan("report", log, *(part for file in files for part in ("-o", file)))
    assert "assuming as many as its tasks need" in result.stderr
    for text in [result.stdout, *(file.read_text() for file in files)]:
        assert "fetch wait" in text


@pytest.mark.parametrize("rule", ["reference", "kind"])
def test_jaeger_draws_the_same_path(tmp_path, jaeger, rule):
    late = [job_start(1, 2000, [5]), *stage(5, 2000, 2805, [task(6, 5, 2700, 2800, 100)])]
    late += [job_end(1, 2810), task(5, 5, 2000, 2900, 890, reason="TaskKilled")]
    log = write_log(tmp_path, two_stages() + late)
    jobs = jobs_of(log, tmp_path, "--otlp", jaeger.otlp_http)
    assert len(jobs) == 2
    for job in jobs:
        shown = jaeger.trace(job.trace_id, len(list(job.walk())))
        drawn = Counter()
        for span, start, end in walk(shown, rule):
            drawn[span] += (end - start) * 1000
        assert drawn == {span.id: span.share for span in job.walk() if span.share}
        assert warnings(shown) == []


@pytest.mark.parametrize(
    "log, jobs",
    [
        ("app-20161116163331-0000", 1),
        ("app-20170324182509-0000", 1),
        ("app-20261225113548-0000.lz4", 3),
        ("eventlog_4nodes_8cores_dynamic_alloc.zstd", 20),
        ("eventlog_v2_local-1623876083964", 1),
        ("local-1422981759269", 4),
        ("local-1776286786993.zstd", 23),
    ],
)
def test_public_logs_give_a_trace_for_each_job(tmp_path, log, jobs):
    found = jobs_of(public_sample(f"spark/{log}"), tmp_path, "--stats", tmp_path / "stats")
    assert len(found) == json.loads((tmp_path / "stats").read_text())["requests"] == jobs
