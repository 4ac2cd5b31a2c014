"""`waitspan watch` on real processes. The rules by which it decides are in unit/test_watcher.c."""

import json
import os
import shutil
import signal
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from support.jaeger import eventually, free_ports
from support.paced import PROBES, Paced
from support.programs import CACHE, ROOT, build_target, waitspan
from support.receiver import Receiver
from support.watching import Watch

MS = 1_000_000


@pytest.fixture
def watch(needs_root, processes, tmp_path):
    return lambda *options, **more: Watch(processes.start, tmp_path, *options, **more)


@pytest.fixture(scope="module")
def prometheus():
    found = subprocess.run([ROOT / "tests/lab/find-prometheus", CACHE], stdout=subprocess.PIPE)
    assert found.returncode == 0
    return Path(found.stdout.decode().strip())


def query(port, expression):
    url = f"http://127.0.0.1:{port}/api/v1/query?query={urllib.parse.quote(expression)}"
    try:
        with urllib.request.urlopen(url, timeout=10) as reply:
            return json.load(reply)["data"]["result"]
    except urllib.error.URLError:
        return []


def start_prometheus(processes, programs, folder, target):
    (port,) = free_ports(1)
    settings = {
        "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
        "rule_files": [str(ROOT / "user/cli/packaging/alerts.yml")],
        "scrape_configs": [{"job_name": "w", "static_configs": [{"targets": [target]}]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    options = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
    listen = f"--web.listen-address=127.0.0.1:{port}"
    processes.start(programs / "prometheus", *options, listen, stderr=subprocess.DEVNULL)
    return port


def test_first_stall_is_a_line_two_files_a_trace_and_an_alert(
    watch, processes, prometheus, tmp_path
):
    paced = Paced(processes)
    with Receiver() as backend:
        watcher = watch("-p", paced.pid, *PROBES, "--otlp", backend.url)
        port = start_prometheus(processes, prometheus, tmp_path, f"127.0.0.1:{watcher.port}")
        paced.serve(50)
        eventually(lambda: query(port, "up == 1"))
        watcher.settle(0.6)
        assert watcher.incidents() == []
        paced.serve(1, 600_000)
        (incident,) = eventually(watcher.ended)
        assert incident["trace_id"] in {span.trace_id.hex() for _, _, span in backend.spans()}

    assert [each["end_ns"] for each in watcher.incidents()] == [None, incident["end_ns"]]
    assert (incident["cause"], incident["culprit"]["pid"]) == ("sleep", paced.pid)
    # The request's whole time is known, and so is how much of it was not traced.
    assert incident["worst_ns"] >= 600 * MS > incident["unseen_ns"] >= 40 * MS
    recording, page = Path(incident["recording"]), Path(incident["page"])
    note = recording.with_suffix(".json")
    assert json.loads(note.read_text()) == incident
    assert {path.stat().st_mode & 0o777 for path in (recording, page, note)} == {0o600}
    assert incident["trace_id"] in page.read_text()
    replayed = json.loads(waitspan("report", recording, "--json").stdout)
    assert replayed["incidents"][0]["trace_id"] == incident["trace_id"]
    assert "not traced" in waitspan("report", recording).stdout

    (alert,) = eventually(lambda: query(port, 'ALERTS{alertname="WaitspanIncident"}'))
    assert alert["metric"]["cause"] == "sleep"
    bucket = 'waitspan_request_duration_seconds_bucket{request="serve",le="%s"}'
    counts = [query(port, bucket % bound)[0]["value"][1] for bound in ("0.5", "+Inf")]
    assert counts == ["50", "51"]

    watcher.stop(signal.SIGTERM)
    assert set(watcher.dir.iterdir()) == {recording, page, note}


def test_a_look_that_is_killed_leaves_its_recording_and_names_no_page(watch, processes):
    paced = Paced(processes)
    watcher = watch("-p", paced.pid, *PROBES)
    paced.serve(50)
    watcher.settle(0.6)
    (recording,) = watcher.dir.glob(".look-*.recording")
    os.kill(paced.pid, signal.SIGSTOP)
    eventually(watcher.incidents)
    os.kill(int(recording.stem.removeprefix(".look-")), signal.SIGKILL)
    eventually(lambda: watcher.metrics()["look_failures_total"])
    os.kill(paced.pid, signal.SIGCONT)

    (incident,) = eventually(watcher.ended)
    assert (incident["cause"], incident["page"]) == ("stopped", None)
    assert "cut short" in waitspan("report", incident["recording"]).stderr


def test_alert_rules_fire_when_they_should(prometheus):
    tests = ROOT / "tests/e2e/alerts_test.yml"
    subprocess.run([prometheus / "promtool", "test", "rules", tests], check=True)


def test_busy_server_loses_its_probes_and_its_stall_is_still_caught(watch, processes, tmp_path):
    socket = tmp_path / "redis.socket"
    options = ["--port", 0, "--unixsocket", socket, "--save", "", "--enable-debug-command", "yes"]
    redis = processes.start("redis-server", *options, stdout=subprocess.DEVNULL)
    eventually(socket.exists)
    load = ["redis-benchmark", "-s", socket, "-c", 1, "-l", "-t", "get"]
    processes.start(*load, stdout=subprocess.DEVNULL)
    watcher = watch("-p", redis.pid, "--max-overhead", "0.1%", as_json=False)
    eventually(lambda: "stalls are found by sampling threads" in watcher.said())
    watcher.settle(0.6)
    subprocess.run(["redis-cli", "-s", socket, "debug", "sleep", "0.8"], check=True)
    eventually(lambda: " ended " in watcher.lines.read_text())
    started, ended = watcher.lines.read_text().splitlines()
    assert f" started redis-server ({redis.pid}) in debugCommand slept" in started
    # A stall that begins during a look is traced whole.
    assert "not traced" in ended or "up to 8" in ended
    assert Path(ended.rpartition("; ")[2]).exists()


def test_restarted_program_is_watched_and_its_name_stays_text(
    watch, processes, prometheus, tmp_path
):
    name = f'w{os.getpid() % 9999}"\\\n}}'
    program = shutil.copy(build_target("paced.c"), tmp_path / name)
    first = processes.start(program)
    watcher = watch("--name", f"{name[:-4]}*", *PROBES)
    first.kill()
    eventually(lambda: watcher.metrics()["processes"] == 0)
    second = processes.start(program)

    def is_timed():
        print(1, 100, file=second.stdin, flush=True)
        return "request_duration_seconds_count" in watcher.scrape()

    eventually(is_timed)
    check = [prometheus / "promtool", "check", "metrics"]
    subprocess.run(check, input=watcher.scrape(), text=True, check=True)
    eventually(lambda: watcher.metrics()["ready"])
    second.send_signal(signal.SIGSTOP)
    (incident,) = eventually(watcher.incidents)
    assert (incident["cause"], incident["culprit"]["pid"]) == ("stopped", second.pid)
    eventually(lambda: watcher.metrics()['incident_active{cause="stopped",reason="none"}'])
    # An interrupt in the middle still leaves the files.
    watcher.stop(signal.SIGINT)
    assert Path(watcher.ended()[0]["page"]).stat().st_size


def test_folder_keeps_the_worst_the_newest_and_what_is_not_ours(watch, processes, tmp_path):
    folder = tmp_path / "incidents"
    folder.mkdir()
    stems = [f"2020010{day}T000000.000Z" for day in range(1, 8)]
    for stem, worst in zip(stems, [1, 9, 1, 8, 1, 1, 1], strict=True):
        (folder / f"{stem}.wspan").write_bytes(bytes(170_000))
        (folder / f"{stem}.json").write_text(json.dumps({"worst_ns": worst}))
    (folder / "mine.wspan").write_bytes(bytes(2_000_000))
    paced = Paced(processes)
    watcher = watch("-p", paced.pid, "--max-disk", "1M")
    kept = {path.stem for path in folder.glob("*.wspan")}
    assert kept == {"mine", stems[1], stems[3], stems[5], stems[6]}

    again = ["watch", "-p", paced.pid, "--dir", folder]
    assert "another waitspan" in waitspan(*again, status=1).stderr
    assert "in use" in waitspan(*again, "--metrics", watcher.port, status=1).stderr
    listening = Path(f"/proc/{watcher.pid}/net/tcp").read_text()
    assert f"0100007F:{watcher.port:04X} 00000000:0000 0A" in listening

    # Whatever ends the watcher, the process that it keeps ready goes too.
    children = Path(f"/proc/{watcher.pid}/task/{watcher.pid}/children").read_text().split()
    watcher.process.kill()
    commands = [Path(f"/proc/{child}/exe") for child in children]
    assert commands and eventually(lambda: not any(path.exists() for path in commands))


@pytest.mark.parametrize(
    "options, words",
    [
        ("-p 1", "add --dir DIR"),
        ("--dir d", "nothing to trace"),
        ("-p 1 --dir d --max-disk lots", "as in 500M"),
        ("-p 1 --dir d --slower-than 1ms", "at least 20"),
        ("-p 1 --dir d --metrics 127.0.0.1:99999", "not a port"),
        ("-p 1 --dir d -o x.html", "Unknown option"),
    ],
)
def test_mistakes_are_usage_errors_that_leave_nothing(options, words, tmp_path):
    assert words in waitspan("watch", *options.split(), status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())
