"""The keep, output and stop options, replays, and what mistakes are told."""

import itertools
import json
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.jaeger import free_ports
from support.paths import cue, start_target
from support.programs import ROOT, WAITSPAN, build_target, waitspan
from support.tasks import PRIORITY
from support.traces import read_jsonl


@pytest.fixture(scope="module")
def recorded(needs_root, tmp_path_factory):
    """The folder of one run: 20 requests that each wait for a lock."""
    folder = tmp_path_factory.mktemp("recorded")
    outputs = ["-o", folder / "run.wspan", "-o", folder / "live.jsonl", "--stats", folder / "stats"]
    probes = ["--root", "request", "--span", "hold_and_sleep", "--mark", "hold_and_wait"]
    target = build_target("causes/lock_chain.c")
    waitspan("trace", *outputs, *probes, "--max-rate", 0, "--", target, input="\n")
    return folder


def test_stats_count_requests_spans_and_hits(recorded):
    stats = json.loads((recorded / "stats").read_text())
    spans = sum(1 for root in read_jsonl(recorded / "live.jsonl") for _ in root.walk())
    assert (stats["requests"], stats["traces_kept"]) == (20, 20)
    assert (stats["spans_exported"], stats["spans_dropped"], stats["events_lost"]) == (spans, 0, 0)
    assert stats["probes"] == {"request": 20, "hold_and_sleep": 20, "hold_and_wait": 20}
    assert stats["events"] > 100


def test_the_summary_and_the_stats_name_their_counters_alike(recorded, tmp_path):
    result = waitspan("report", recorded / "run.wspan", "--json", "--stats", tmp_path / "stats")
    stats = json.loads((tmp_path / "stats").read_text())
    assert json.loads(result.stdout)["counters"] | {"probes": stats["probes"]} == stats
    assert (stats["requests_incomplete"], stats["requests_unfinished"]) == (0, 0)


def test_a_replay_without_root_gives_the_same_bytes(recorded):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        shutil.copy(WAITSPAN, folder)
        shutil.copyfile(recorded / "run.wspan", folder / "run.wspan")
        command = ["./waitspan", "report", "run.wspan", "-o", "-"]
        replay = subprocess.run(command, cwd=folder, user=65534, capture_output=True, check=True)
    assert replay.stdout == (recorded / "live.jsonl").read_bytes()
    assert b"20 requests" in replay.stderr
    assert (recorded / "run.wspan").stat().st_mode & 0o777 == 0o600


def test_keep_options_choose_traces_but_the_summary_counts_all(recorded, tmp_path):
    def kept(*options):
        result = waitspan("report", recorded / "run.wspan", "-o", tmp_path / "k.jsonl", *options)
        assert "20 requests" in result.stdout
        return sorted(root.duration for root in read_jsonl(tmp_path / "k.jsonl"))

    durations = kept()
    # In the widest gap, since exported durations are rounded to microseconds.
    less, more = max(itertools.pairwise(durations), key=lambda pair: pair[1] - pair[0])
    between = (less + more) // 2
    assert kept("--slower-than", f"{between}ns") == [d for d in durations if d > between]
    one_a_second = kept("--max-rate", 1)
    first, *_, last = read_jsonl(recorded / "live.jsonl")
    assert len(one_a_second) <= (last.end - first.start) / 1e9 + 3
    assert one_a_second[-1] == durations[-1]
    assert 0 < len(kept("--trace-ratio", 0.5)) < 20


def test_a_short_wait_gets_no_span_but_still_counts(recorded, tmp_path):
    waitspan("report", recorded / "run.wspan", "--min-wait", "10s", "-o", tmp_path / "k.jsonl")
    live = read_jsonl(recorded / "live.jsonl")
    for root, whole in zip(read_jsonl(tmp_path / "k.jsonl"), live, strict=True):
        assert (root.children, root.share) == ([], root.duration)
        assert root.total("sleep") == whole.total("sleep")


def test_count_stops_at_that_request_and_so_does_its_recording(processes, trace, tmp_path):
    target = start_target(processes, "causes/lock_chain.c")
    tracer = trace("-p", target.pid, "--root", "request", "--count", 3)
    cue(target)
    assert len(tracer.wait()) == 3
    assert waitspan("report", tracer.recording, "-o", "-").stdout == tracer.jsonl.read_text()
    assert target.wait() == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_flushes_what_was_found(processes, trace, number):
    targets = [start_target(processes, "causes/computes.c") for _ in range(2)]
    tracer = trace("-p", f"{targets[0].pid} {targets[1].pid}", "--root", "request", max_rate=None)
    cue(targets[0])
    targets[0].wait()
    tracer.process.send_signal(number)
    assert len(tracer.wait()) == 20


@pytest.mark.parametrize("name", ["out.jsonl", "out.wspan"])
def test_a_full_disk_is_one_message_and_a_failure(needs_root, tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    target = build_target("causes/computes.c")
    result = waitspan(
        "trace", "--root", "request", "-o", tmp_path / name, "--", target, input="\n", status=1
    )
    assert result.stderr.count("No space left on device") == 1
    assert name in result.stderr and "disk" in result.stderr
    assert "20 requests" in result.stdout


def test_a_recording_that_fails_is_told_of_while_the_run_goes_on(processes, trace):
    target = start_target(processes, "causes/computes.c")
    tracer = trace("-p", target.pid, "--root", "request", "-o", "wspan:/dev/full")
    tracer.wait_for_message("No space left on device")
    cue(target)
    assert len(tracer.wait(status=1)) == 20


def test_a_dead_endpoint_fails_and_counts_the_spans(recorded, tmp_path):
    endpoint = f"http://127.0.0.1:{free_ports(1)[0]}"
    options = ["--otlp", endpoint, "--stats", tmp_path / "stats"]
    result = waitspan("report", recorded / "run.wspan", *options, status=1)
    stats = json.loads((tmp_path / "stats").read_text())
    assert endpoint in result.stderr
    assert stats["spans_exported"] == 0 and stats["spans_dropped"] >= 20


def test_a_command_that_cannot_start_leaves_files_as_they_were(needs_root, tmp_path):
    (tmp_path / "old.wspan").write_text("precious")
    outputs = ["-o", tmp_path / "old.wspan", "-o", tmp_path / "new.jsonl"]
    target = build_target("causes/computes.c")
    result = waitspan("trace", *outputs, "--root", "reqest", "--", target, status=1)
    assert "closest: request" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["old.wspan"]
    assert (tmp_path / "old.wspan").read_text() == "precious"


def test_an_input_is_never_overwritten(recorded):
    before = (recorded / "run.wspan").read_bytes()
    result = waitspan("report", recorded / "run.wspan", "-o", recorded / "run.wspan", status=2)
    assert "already an input" in result.stderr
    assert (recorded / "run.wspan").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tarce", 'no command "tarce"'),
        ("trace", "nothing to trace"),
        ("trace -p postgres", "not a process id"),
        ("trace -p 1 -- true", "more than one kind of target"),
        ("trace -p 1 --duration 5", "give a number and a unit"),
        ("trace -p 1 --count 0", "--count"),
        ("trace -p 1 --duty 120%", "not a percentage"),
        ("trace -p 1 --rot f", "--rot"),
        ("trace -p 1 --end f", "add a --root"),
        ("trace -p 1 -o traces.txt", "end its name in one of"),
        ("report", "needs a file"),
    ],
)
def test_a_usage_mistake_is_named(arguments, message):
    assert message in waitspan(*arguments.split(), status=2).stderr


def test_the_demo_blames_the_rate_limited_flush(needs_root, tmp_path):
    command = [*PRIORITY, ROOT / "tests/demo/flush-stall", WAITSPAN, tmp_path]
    screen = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    top_cause = next(line for line in screen.splitlines() if line.startswith("  "))
    assert "rocksdb:high in GenericRateLimiter::Request slept" in top_cause
    assert "DelayWrite" in screen and "waiting for rocksdb:high" in screen

    slow = [root for root in read_jsonl(tmp_path / "demo.jsonl") if root.duration > 50e6]
    stalled = [root for root in slow if root.named("rocksdb::DBImpl::DelayWrite")]
    excused = [r for r in slow if r not in stalled and r.attrs["waitspan.cause"] == "runqueue"]
    assert len(stalled) >= max(5, 0.9 * (len(slow) - len(excused)))
    # The first flush may have begun before the attach.
    assert all(root.named("rocksdb::FlushJob::Run") for root in stalled[1:])
    assert (tmp_path / "demo.wspan").stat().st_size > 0
