"""Too much of everything. The target's answers stay right, and every loss is counted."""

import os
import signal
import subprocess
import time

import pytest
from support.jaeger import eventually
from support.programs import build_target, waitspan
from support.stress import (
    PROBES,
    UNGUARDED,
    Storm,
    catch_up,
    changed_code,
    check_accounts,
    finish,
    is_whole,
    resident_mib,
    sized,
)
from support.traces import read_jsonl


@pytest.fixture
def attach(trace):
    return lambda storm, *more, **options: trace(
        "-p", storm.pid, *PROBES, *UNGUARDED, *more, **options
    )


@pytest.mark.parametrize(
    "mode, width, requests",
    [
        ("pool", 2000, sized(2000, 20000)),
        ("threads", 50, sized(2000, 20000)),
        ("forks", 20, sized(400, 10000)),
    ],
)
def test_every_request_of_a_storm_is_accounted_for(processes, attach, mode, width, requests):
    storm = Storm(processes, mode, width)
    tracer = attach(storm)
    storm.serve(requests)

    assert check_accounts(tracer, finish(tracer), requests)
    assert changed_code(storm.pid) == []


@pytest.mark.parametrize("mode, batch", [("threads", 2000), ("forks", 1000)])
def test_tasks_that_come_and_go_leave_no_memory_behind(processes, attach, mode, batch):
    storm = Storm(processes, mode, 4)
    tracer = attach(storm, max_rate=1)
    sizes = []
    for _ in range(sized(4, 40)):
        storm.serve(batch)
        catch_up(tracer, storm)
        sizes.append(resident_mib(tracer.process.pid))
    tracer.stop()
    print("MiB:", *(f"{size:.1f}" for size in sizes))

    assert sizes[-1] - sizes[len(sizes) // 2 - 1] < 8


def test_a_ring_that_overflows_makes_no_false_claim(processes, attach):
    storm = Storm(processes, "pool", 50)
    tracer = attach(storm, "--ring-kib", 16)
    storm.serve(sized(3000, 50000))
    check_accounts(tracer, finish(tracer), storm.requests)

    assert tracer.stats["events_lost"] > 0


def test_a_stopped_tracer_holds_nobody_up_and_recovers(processes, attach):
    storm = Storm(processes, "pool", 4)
    tracer = attach(storm, "--ring-kib", 256)
    tracer.process.send_signal(signal.SIGSTOP)
    storm.serve(sized(2000, 40000))
    tracer.process.send_signal(signal.SIGCONT)
    while_stopped = storm.requests
    catch_up(tracer, storm)
    complete = check_accounts(tracer, finish(tracer), storm.requests)

    assert tracer.stats["events_lost"] > 0
    assert any(root.attrs["id"] >= while_stopped for root in complete)


def test_steps_of_the_wall_clock_change_no_duration(processes, attach):
    clock = build_target("stepping_clock.c", "-shared", "-fPIC")
    storm = Storm(processes, "pool", 4)
    tracer = attach(storm, env={**os.environ, "LD_PRELOAD": str(clock)})
    started = time.monotonic()
    while time.monotonic() - started < sized(2, 20):
        storm.serve(4)
        time.sleep(0.005)
    elapsed = (time.monotonic() - started) * 1e9
    roots = check_accounts(tracer, finish(tracer), storm.requests)

    assert roots[-1].start - roots[0].start > 3500e9
    assert all(200e3 <= root.duration < elapsed for root in roots)
    assert all(root.start <= s.start <= s.end <= root.end for root in roots for s in root.walk())


def test_two_tracers_share_a_target_and_one_outlives_the_other(processes, attach):
    storm = Storm(processes, "pool", 4)
    first, second, doomed = attach(storm), attach(storm, "--classic-probes"), attach(storm)
    storm.begin(sized(1000, 10000))
    doomed.process.kill()
    storm.await_right_answer()
    assert check_accounts(first, finish(first), storm.requests)
    assert changed_code(storm.pid) != []
    storm.serve(400)

    complete = check_accounts(second, finish(second), storm.requests)
    assert any(root.attrs["id"] >= storm.requests - 400 for root in complete)
    eventually(lambda: changed_code(storm.pid) == [])


@pytest.fixture
def small_disk(needs_root, tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("ending", ["wspan", "jsonl", "html"])
def test_a_disk_that_fills_spoils_only_its_own_file(processes, attach, small_disk, ending):
    storm, file = Storm(processes, "pool", 4), small_disk / f"full.{ending}"
    tracer = attach(storm, "-o", file)
    storm.serve(sized(2000, 10000))

    roots = tracer.stop(status=1)
    assert check_accounts(tracer, roots, storm.requests) and len(roots) == tracer.stats["requests"]
    assert tracer.stderr.count("No space left on device") == 1 and file.name in tracer.stderr
    assert ending != "jsonl" or tracer.stats["spans_dropped"] > 0
    if ending == "wspan":
        assert "cut short" in waitspan("report", file, "-o", tracer.jsonl).stderr
        roots = [root for root in read_jsonl(tracer.jsonl) if root.attrs["waitspan.complete"]]
        assert all(is_whole(root) or root.attrs["waitspan.unfinished"] for root in roots)
