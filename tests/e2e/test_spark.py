"""waitspan spark: event logs to activity graphs."""

import csv
import gzip
import json
import os
import struct
import subprocess
from collections import Counter

import cramjam
import pytest
from support import spark
from support.graphs import KINDS, MS, participation, public_sample, read_edges
from support.programs import WAITSPAN, waitspan
from support.spark import (
    executor,
    job_end,
    job_start,
    log_bytes,
    stage,
    task,
    two_stages,
    write_log,
)


def convert(log, *options, folder=None):
    """The edges, with times in milliseconds from the epoch; and the messages."""
    output = (folder or log.parent) / "out.msgpack"
    said = waitspan("spark", log, output, *options).stderr
    zero = spark.EPOCH * MS
    edges = [((e.start - zero) / MS, (e.end - zero) / MS, *e[2:]) for e in read_edges(output)]
    return edges, said


def assert_cores_never_overlap(edges):
    ends = {}
    for start, end, source, target, *_ in sorted(edges):
        assert start <= end
        if source == target:
            assert start >= ends.get(source, start)
            ends[source] = end


@pytest.fixture
def clean(tmp_path):
    return convert(write_log(tmp_path, two_stages(), "clean"))[0]


def test_a_task_becomes_its_phases_between_two_messages(tmp_path):
    only = task(0, 4, 100, 420, 160, deserialize=30, fetch=50, write=40, serialize=10, result=400)
    log = write_log(tmp_path, [executor("1", 3), *stage(4, 90, 430, [only])])
    assert convert(log)[0] == [
        (100, 400, 0, 0, "Waiting", 4),
        (400, 420, 0, 0, "Buffer", 4),
        (100, 133, 0, 3, "ControlMessage", -1),
        (133, 163, 3, 3, "Deserialization", 4),
        (163, 213, 3, 3, "Buffer", 4),
        (213, 283, 3, 3, "Processing", 4),
        (283, 323, 3, 3, "Buffer", 4),
        (323, 333, 3, 3, "Serialization", 4),
        (333, 400, 3, 0, "ControlMessage", -1),
    ]


def test_the_output_is_named_after_the_log(tmp_path):
    log = write_log(tmp_path, two_stages())
    waitspan("spark", log)
    assert len(read_edges(tmp_path / "app.msgpack")) == 29
    assert "is the log itself" in waitspan("spark", log, log, status=2).stderr
    assert log.read_bytes() == log_bytes(two_stages())


def test_shuffle_joins_each_core_of_a_stage_to_each_of_its_childs(tmp_path, clean):
    edges, _ = convert(write_log(tmp_path, two_stages()), "--shuffle")
    assert edges == clean + [(425, 450, a, b, "DataMessage", -1) for a in (1, 2) for b in (1, 2)]


def test_a_log_without_executors_asks_for_their_cores(tmp_path, clean):
    log = write_log(tmp_path, two_stages()[1:])
    assert "--executor-cores" in waitspan("spark", log, status=1).stderr
    assert not (tmp_path / "app.msgpack").exists()
    assert "a larger --executor-cores" in waitspan("spark", log, "-e", 1, status=1).stderr
    assert convert(log, "-e", 2)[0] == clean
    compared = waitspan("report", "--compare", "--executor-cores", 1, log, log, status=1)
    assert "a larger --executor-cores" in compared.stderr


def test_a_split_that_overlaps_is_replaced_unless_it_was_asked_for(tmp_path):
    # The second task starts at 110 ms whatever the split; the first ends at 100 + 100 * split.
    tasks = [task(0, 0, 0, 200, 100), task(1, 0, 110, 300, 190)]
    log = write_log(tmp_path, [executor("1", 1), *stage(0, 0, 300, tasks)])
    edges, said = convert(log)
    assert "using 0.09, which fits" in said
    assert edges == convert(log, "-d", 0.09)[0]
    assert "try --delay-split 0.09" in waitspan("spark", log, "-d", 0.33, status=1).stderr


def test_spare_cores_are_added_when_no_split_fits(tmp_path):
    tasks = [task(0, 0, 0, 200, 200), task(1, 0, 10, 210, 200)]
    log = write_log(tmp_path, [executor("1", 1), *stage(0, 0, 300, tasks)])
    edges, said = convert(log)
    assert "adding spare cores" in said
    assert {edge[2] for edge in edges if edge[4] == "Processing"} == {1, 2}
    assert "leave out --delay-split" in waitspan("spark", log, "-d", 0.5, status=1).stderr


def test_every_attempt_at_a_task_or_a_stage_takes_its_time_on_a_core(tmp_path):
    events = [
        executor("1", 1),
        executor("2", 1),
        *stage(0, 0, 310, [
            task(0, 0, 0, 100, 90, reason="ExceptionFailure"),
            task(1, 0, 0, 205, None, on="2", reason="ExecutorLostFailure"),
            task(2, 0, 100, 300, 190),
            task(2, 0, 100, 300, 190, reason="Resubmitted"),
        ]),
        {"Event": "SparkListenerExecutorRemoved", "Executor ID": "2"},
        executor("3", 1),
        *stage(0, 400, 610, [task(4, 0, 500, 600, 90, attempt=1, speculative=True)], attempt=1),
        task(3, 0, 400, 700, 280, on="3", reason="TaskKilled", attempt=1),
    ]  # fmt: skip
    edges, _ = convert(write_log(tmp_path, events))
    work = [(e[2], e[4], round(e[1] - e[0])) for e in edges if e[4] in ("Processing", "Unknown")]
    assert work == [
        (1, "Processing", 90),
        (2, "Unknown", 205),
        (1, "Processing", 190),
        (3, "Processing", 280),
        (1, "Processing", 90),
    ]
    assert_cores_never_overlap(edges)


def test_a_task_without_metrics_gives_way_to_its_neighbours(tmp_path):
    lost = task(1, 0, 95, 210, None, reason="TaskKilled")
    tasks = [task(0, 0, 0, 100, 100), lost, task(2, 0, 200, 300, 100)]
    edges, said = convert(write_log(tmp_path, [executor("1", 1), *stage(0, 0, 300, tasks)]))
    assert (100.000001, 199.999999, 1, 1, "Unknown", 0) in edges
    assert "free core" not in said


def test_metrics_longer_than_the_task_are_cut_to_fit(tmp_path):
    tasks = [task(0, 0, 0, 100, 120, fetch=150)]
    edges, said = convert(write_log(tmp_path, [executor("1", 1), *stage(0, 0, 100, tasks)]))
    assert (0, 100, 1, 1, "Buffer", 0) in edges
    assert "cut to fit the time that they took: 1" in said


def test_a_log_still_being_written_is_read_up_to_its_last_whole_line(tmp_path):
    events = [*two_stages()[:7], spark.task_start(3, 1, 510), task(2, 1, 500, 700, 100)]
    log = tmp_path / "app.inprogress"
    log.write_bytes(log_bytes(events) + b'{"Event":"SparkListenerTa')
    edges, said = convert(log)
    assert "line 10 is cut off" in said and "(stages: 1, tasks: 1)" in said
    assert [edge[:2] for edge in edges if edge[4] == "Unknown"] == [(510, 700)]


def pieces(data, size=200):
    return [data[at : at + size] for at in range(0, len(data), size)]


def lz4_java(data):
    def block(method, packed, size):
        return b"LZ4Block" + struct.pack("<BIII", method << 4, len(packed), size, 0) + packed

    first, *rest = pieces(data)
    packed = [
        block(2, bytes(cramjam.lz4.compress_block(p, store_size=False)), len(p)) for p in rest
    ]
    return b"".join([block(1, first, len(first)), *packed, block(1, b"", 0)])


def snappy_java(data):
    blocks = [bytes(cramjam.snappy.compress_raw(piece)) for piece in pieces(data)]
    header = b"\x82SNAPPY\0" + struct.pack(">II", 1, 1)
    return header + b"".join(struct.pack(">I", len(block)) + block for block in blocks)


def zstd_frames(data):
    return b"".join(bytes(cramjam.zstd.compress(piece)) for piece in pieces(data))


CODECS = [lz4_java, snappy_java, zstd_frames, gzip.compress]


def each_event(change):
    return lambda data: "".join(change(json.loads(line)) for line in data.splitlines()).encode()


RESAVED = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
    "no last newline": bytes.rstrip,
    "indented and sorted": each_event(lambda event: json.dumps(event, indent=1, sort_keys=True)),
    "one array": lambda data: b"[" + data.rstrip().replace(b"\n", b",") + b"]",
    "numbers as text": lambda data: log_bytes(
        json.loads(x, parse_int=str) for x in data.splitlines()
    ),
    **{codec.__name__: codec for codec in CODECS},
}


@pytest.mark.parametrize("change", RESAVED.values(), ids=RESAVED)
def test_a_log_saved_another_way_gives_the_same_records(tmp_path, clean, change):
    (tmp_path / "app").write_bytes(change(log_bytes(two_stages())))
    edges, said = convert(tmp_path / "app")
    assert edges == clean
    assert len(said.splitlines()) == 1


@pytest.mark.parametrize("codec", CODECS)
def test_compressed_data_that_is_cut_off_says_so(tmp_path, codec):
    (tmp_path / "app").write_bytes(codec(log_bytes(two_stages()))[:-40])
    edges, said = convert(tmp_path / "app")
    assert edges and "the compressed data is cut off after line" in said


def test_the_parts_of_a_rolling_log_are_joined_by_number(tmp_path, clean):
    folder = tmp_path / "eventlog_v2_app"
    folder.mkdir()
    (folder / "appstatus_app").touch()
    for number, event in enumerate(two_stages(), 1):
        (folder / f"events_{number}_app.zstd").write_bytes(zstd_frames(log_bytes([event])))
    waitspan("spark", f"{folder}/")
    assert len(read_edges(tmp_path / "eventlog_v2_app.msgpack")) == len(clean)
    assert convert(folder)[0] == clean
    (folder / "events_4_app.zstd").unlink()
    assert "part 4 is missing" in convert(folder)[1]


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda lines: [*lines[:3], lines[3][:60], *lines[4:]], "line 4 is not valid JSON"),
        (lambda lines: [*lines[:3], b"INFO done", *lines[3:]], "line 4 does not start a JSON"),
        (lambda lines: lines[::-1], "line 5: stage 1 starts after it ran"),
        (lambda lines: [*lines[2:6], lines[1]], "line 5: job 0 starts after it ran"),
        (lambda lines: [x.replace(b"Launch", b"Lunch") for x in lines], 'line 4: "Launch Time" is'),
        (lambda lines: [b"\n".join(lines).decode().encode("utf-16")], "save it as UTF-8"),
        (lambda lines: [b"ZV\0\0\1{"], "compressed with lzf"),
        (lambda lines: [], "is empty"),
    ],
)
def test_a_damaged_log_names_the_line_and_the_cause(tmp_path, change, cause):
    (tmp_path / "app").write_bytes(b"\n".join(change(log_bytes(two_stages()).splitlines())))
    assert cause in waitspan("spark", tmp_path / "app", status=1).stderr


def test_memory_does_not_follow_the_size_of_the_log(tmp_path):
    def peak_kib(log):
        command = [WAITSPAN, "spark", log]
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        assert status == 0
        return usage.ru_maxrss

    small = write_log(tmp_path, two_stages())
    plan = cramjam.zstd.compress(
        log_bytes([{"Event": "org.apache.spark.sql.Plan", "plan": "x" * 2**20}])
    )
    (tmp_path / "large").write_bytes(zstd_frames(small.read_bytes()) + bytes(plan) * 400)
    assert peak_kib(tmp_path / "large") < peak_kib(small) + 40 * 1024


def test_a_job_waits_for_scheduling_and_the_time_between_jobs_limits_nothing(tmp_path):
    events = [executor("1", 1)]
    for job, (submit, launch) in enumerate([(0, 3000), (9000, 9000)]):
        tasks = [task(job, job, launch, launch + 1000, 1000, cpu=1000)]
        events += [job_start(job, submit, [job]), *stage(job, submit, launch + 1000, tasks)]
        events += [job_end(job, launch + 1000)]
    windows = participation(write_log(tmp_path, events), "1s")["activity"].values()
    seconds = sum(map(Counter, windows), Counter())

    assert seconds["Scheduling"] == pytest.approx(3, abs=0.01)
    assert seconds["Processing"] == pytest.approx(2, abs=0.01)
    assert sum(seconds.values()) < 6.01  # the last window is filled to its end


def test_report_gives_a_log_the_participation_of_its_graph(tmp_path):
    log = write_log(tmp_path, two_stages())
    waitspan("spark", log)
    direct = participation(log, "500ms", "-o", tmp_path / "same.msgpack")
    from_file = participation(tmp_path / "app.msgpack", "500ms")["activity"]
    # Only the log says that the job began before its first task, which is in the first window.
    assert list(direct["activity"].items())[1:] == list(from_file.items())[1:]
    assert (tmp_path / "same.msgpack").read_bytes() == (tmp_path / "app.msgpack").read_bytes()
    assert {"stage 0", "stage 1"} <= {name for row in direct["operator"].values() for name in row}


@pytest.mark.parametrize(
    "log, options, expected",
    [
        ("app-20170324182509-0000", [], ".csv"),
        ("app-20170324182509-0000", ["-s"], ".s.csv"),
        ("eventlog_4nodes_8cores_dynamic_alloc.zstd", [], ".csv"),
        ("eventlog_v2_local-1623876083964", ["-d", "0.01"], ".d0.01.csv.gz"),
        ("local-1422981759269", ["-e", "8"], ".e8.csv"),
    ],
)
def test_public_logs_give_the_records_of_snailtrails_converter(tmp_path, log, options, expected):
    waitspan("spark", public_sample(f"spark/{log}"), tmp_path / "out", *options)
    found = [[*e[:4], KINDS.index(e.kind) + 1, e.operator] for e in read_edges(tmp_path / "out")]
    table = public_sample(f"spark/expected/{log.removesuffix('.zstd')}{expected}")
    with (gzip.open if table.suffix == ".gz" else open)(table, "rt") as rows:
        assert sorted(found) == sorted([*map(int, row)] for row in list(csv.reader(rows))[1:])


@pytest.mark.parametrize(
    "log, tasks",
    [
        ("app-20161116163331-0000", 24),
        ("app-20261225113548-0000.lz4", 26),
        ("eventlog_v2_local-1623876083964", 2801),
        ("local-1776286786993.zstd", 52),
    ],
)
def test_public_logs_that_it_could_not_convert_have_every_task(tmp_path, log, tasks):
    edges, _ = convert(public_sample(f"spark/{log}"), folder=tmp_path)
    assert sum(edge[2] == 0 and edge[4] == "ControlMessage" for edge in edges) == tasks
    assert_cores_never_overlap(edges)
