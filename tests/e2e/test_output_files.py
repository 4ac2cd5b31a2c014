"""How outputs reach their files: whole or not at all, private, and never through a planted link."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from support.paths import cue, start_target
from support.programs import WAITSPAN, build_target, waitspan
from support.traces import read_jsonl

EARLIER = "precious"
CALLER, STRANGER = 65534, 65533
SUDO = os.environ | {"SUDO_UID": str(CALLER), "SUDO_GID": str(CALLER)}
AT_THE_END = ["html", "svg", "trace.json", "folded", "csv", "msgpack"]
FORMATS = ["wspan", "jsonl", *AT_THE_END]


@pytest.fixture(scope="module")
def recording(needs_root, tmp_path_factory):
    path = tmp_path_factory.mktemp("recorded") / "run.wspan"
    target = build_target("causes/computes.c")
    waitspan("trace", "-o", path, "--root", "request", "--", target, input="\n")
    return path


@pytest.fixture(scope="module")
def spark_log(tmp_path_factory):
    task = {"Task ID": 0, "Executor ID": "1", "Launch Time": 1000, "Finish Time": 2000}
    events = [
        {"Event": "SparkListenerLogStart", "Spark Version": "3.5.0"},
        {"Event": "SparkListenerTaskEnd", "Stage ID": 0, "Task Info": task},
    ]
    path = tmp_path_factory.mktemp("spark") / "log"
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


@pytest.fixture(params=[*FORMATS, "stats", "compare", "spark"])
def writer(request, recording, spark_log):
    """Each way to write a file from files: writer(path) gives the arguments."""
    return {
        "stats": lambda path: ["report", recording, "--stats", path],
        "compare": lambda path: ["report", "--compare", recording, recording, "-o", f"svg:{path}"],
        "spark": lambda path: ["spark", "--executor-cores", 1, spark_log, path],
    }.get(request.param, lambda path: ["report", recording, "-o", f"{request.param}:{path}"])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def earlier(path, mode=0o644):
    path.write_text(EARLIER)
    path.chmod(mode)
    return path


def contents(folder):
    return {path.name: path.read_text(errors="replace") for path in folder.iterdir()}


def await_true(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def every_output(folder, endings):
    return [word for ending in endings for word in ("-o", earlier(folder / f"a.{ending}"))]


def test_a_whole_output_replaces_the_earlier_file_and_is_private(writer, folder):
    path = earlier(folder / "a", 0o666)
    with path.open() as reader:
        waitspan(*writer(path), umask=0)
        assert reader.read() == EARLIER
    assert list(contents(folder)) == ["a"] and contents(folder)["a"] not in ("", EARLIER)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.fixture
def mount(needs_root):
    points = []

    def mount(*arguments):
        subprocess.run(["mount", *arguments], check=True)
        points.append(arguments[-1])

    yield mount
    for point in reversed(points):
        subprocess.run(["umount", "--lazy", point], check=True)


def test_a_full_disk_leaves_the_earlier_file(writer, folder, mount):
    mount("-t", "tmpfs", "-o", "size=4k", "none", folder)
    result = waitspan(*writer(earlier(folder / "a")), status=1)
    assert result.stderr.count("No space left on device") == 1
    assert contents(folder) == {"a": EARLIER}


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_report_that_is_killed_leaves_the_earlier_files(processes, recording, folder, number):
    outputs = [*every_output(folder, FORMATS), "--stats", earlier(folder / "stats")]
    before = contents(folder)
    # A shell starts its background jobs with SIGINT ignored, and they pass that on.
    command = ["env", "--default-signal=INT", WAITSPAN, "report", "/dev/stdin"]
    report = processes.start(*command, *outputs, text=False)
    report.stdin.write(recording.read_bytes()[:-1])
    report.stdin.flush()
    # The recording's writer starts only once the outputs have begun.
    await_true(lambda: len(os.listdir(f"/proc/{report.pid}/task")) > 1)
    report.send_signal(number)
    assert report.wait() == -number
    assert contents(folder) == before


def test_a_report_of_a_damaged_recording_keeps_the_earlier_file_too(recording, folder, tmp_path):
    damaged = bytearray(recording.read_bytes())
    damaged[-2] ^= 0xFF
    (tmp_path / "bad.wspan").write_bytes(damaged)
    result = waitspan("report", tmp_path / "bad.wspan", "-o", earlier(folder / "a.html"), status=1)
    assert "kept as a.html.earlier" in result.stderr
    assert contents(folder)["a.html.earlier"] == EARLIER and "<html" in contents(folder)["a.html"]


def test_killed_tracers_leave_what_they_saw_and_every_earlier_file(processes, trace, folder):
    idle = start_target(processes, "causes/computes.c")
    outputs = every_output(folder, FORMATS)
    kept = {f"a.{ending}": EARLIER for ending in AT_THE_END}
    growing = {"a.wspan": EARLIER, "a.jsonl": EARLIER}
    for ending in ("earlier", "earlier-2"):
        target = start_target(processes, "causes/computes.c")
        tracer = trace("-p", idle.pid, target.pid, "--root", "request", *outputs)
        cue(target)
        await_true(lambda: (folder / "a.jsonl").read_text().count("\n") == 20)
        await_true(lambda: "20 requests" in waitspan("report", folder / "a.wspan").stdout)
        tracer.process.kill()
        tracer.process.wait()
        kept |= {f"{name}.{ending}": text for name, text in growing.items()}
        growing = {name: contents(folder)[name] for name in growing}
        assert contents(folder) == kept | growing
        assert len(read_jsonl(folder / "a.jsonl")) == 20


def test_a_second_interrupt_leaves_the_earlier_page(processes, trace, folder, tmp_path):
    """The outputs before the page wait for a pipe that nobody reads."""
    target = start_target(processes, "causes/computes.c")
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDWR | os.O_NONBLOCK)
    os.write(reader, bytes(1 << 20))
    outputs = ["-o", f"html:{tmp_path}/pipe", "-o", earlier(folder / "a.html")]
    tracer = trace("-p", target.pid, "--root", "request", *outputs).process
    await_true(lambda: tracer.send_signal(signal.SIGINT) or tracer.poll() is not None)
    os.close(reader)
    assert tracer.returncode == 1 and contents(folder) == {"a.html": EARLIER}


def test_a_tracer_outlives_user_signals_and_leaves_only_its_outputs(processes, trace, folder):
    target = start_target(processes, "causes/computes.c")
    tracer = trace("-p", target.pid, "--root", "request", *every_output(folder, FORMATS))
    tracer.process.send_signal(signal.SIGUSR1)
    tracer.process.send_signal(signal.SIGUSR2)
    cue(target)
    assert len(tracer.wait()) == 20
    assert sorted(contents(folder)) == sorted(f"a.{ending}" for ending in FORMATS)
    assert EARLIER not in contents(folder).values()
    assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o600}


def test_a_file_that_grows_has_one_writer(processes, trace, recording, folder):
    target = start_target(processes, "causes/computes.c")
    first = trace("-p", target.pid, "--root", "request")
    (folder / "alias.wspan").symlink_to(first.recording)
    for path in (first.recording, first.jsonl, folder / "alias.wspan"):
        for command in (["trace", "-p", target.pid, "--duration", "1s"], ["report", recording]):
            result = waitspan(*command, "-o", path, status=1)
            assert "another waitspan is writing it" in result.stderr
            assert "tracing" not in result.stderr
    cue(target)
    assert len(first.wait()) == 20
    assert "20 requests" in waitspan("report", first.recording).stdout


def test_of_tracers_that_start_together_one_gets_the_recording(needs_root, processes, folder):
    target = start_target(processes, "causes/computes.c")
    command = [WAITSPAN, "trace", "-p", target.pid, "--root", "request", "-o", folder / "a.wspan"]
    tracers = [processes.start(*command, stderr=subprocess.PIPE) for _ in range(2)]
    said = [
        next(line for line in t.stderr if "tracing" in line or "cannot" in line) for t in tracers
    ]
    assert sum("another waitspan is writing it" in line for line in said) == 1
    cue(target)
    assert sorted(tracer.wait() for tracer in tracers) == [0, 1]
    assert "20 requests" in waitspan("report", folder / "a.wspan").stdout


@pytest.mark.parametrize("exists", [False, True])
def test_two_outputs_cannot_share_a_file(needs_root, folder, exists):
    before = {earlier(folder / "a.jsonl").name: EARLIER} if exists else {}
    outputs = ["-o", folder / "a.jsonl", "--stats", folder / "../out/a.jsonl"]
    assert (
        "already an input or an output"
        in waitspan("trace", *outputs, "--", "true", status=2).stderr
    )
    assert contents(folder) == before


def link(path, to, owner):
    path.symlink_to(to)
    os.lchown(path, owner, owner)
    return path


def test_root_does_not_follow_another_users_link_anywhere_in_the_path(writer, folder, tmp_path):
    earlier(folder / "victim")
    planted = link(tmp_path / "planted", folder / "victim", STRANGER)
    for path in (
        planted,
        link(tmp_path / "own", planted, 0),
        link(tmp_path / "dangling", folder / "new", STRANGER),
        link(tmp_path / "folder", folder, STRANGER) / "victim",
    ):
        assert "another user's symbolic link" in waitspan(*writer(path), status=1).stderr
    assert contents(folder) == {"victim": EARLIER}


@pytest.mark.parametrize("ending", ["wspan", "html"])
def test_a_tracer_writes_through_no_planted_link(needs_root, folder, tmp_path, ending):
    victim = earlier(folder / "victim")
    waitspan(
        "trace", "-o", link(tmp_path / f"soft.{ending}", victim, STRANGER), "--", "true", status=1
    )
    os.link(victim, tmp_path / f"hard.{ending}")
    waitspan("trace", "-o", tmp_path / f"hard.{ending}", "--", "true")
    assert (victim.read_text(), victim.stat().st_mode & 0o777) == (EARLIER, 0o644)


def test_root_refuses_a_pipe_or_hard_link_planted_in_a_shared_folder(recording, folder, tmp_path):
    folder.chmod(0o1777)
    for pipe in (folder / "pipe", tmp_path / "roots"):
        os.mkfifo(pipe)
    os.chown(folder / "pipe", STRANGER, STRANGER)
    os.link(tmp_path / "roots", folder / "to-pipe")
    os.link(
        link(tmp_path / "soft", tmp_path / "victim", 0), folder / "to-link", follow_symlinks=False
    )
    for path in folder.iterdir():
        result = waitspan("report", recording, "-o", f"html:{path}", status=1, timeout=20)
        assert "another user's" in result.stderr


@pytest.mark.parametrize("owner", [0, CALLER])
def test_ones_own_links_are_followed_and_stay_links(recording, folder, tmp_path, owner):
    link(tmp_path / "there", "out", owner)
    latest = link(tmp_path / "latest.jsonl", "there/../there/a", owner)
    for _ in ("makes it", "replaces it"):
        waitspan("report", recording, "-o", latest, env=SUDO)
        assert latest.is_symlink() and len(read_jsonl(folder / "a")) == 20
        assert (folder / "a").stat().st_uid == CALLER


def test_a_file_planted_under_the_name_does_not_get_its_owner_the_output(recording, folder):
    os.chown(earlier(folder / "a.html", 0o666), STRANGER, STRANGER)
    waitspan("report", recording, "-o", folder / "a.html", env=SUDO)
    assert (folder / "a.html").stat().st_uid == CALLER


def test_pipes_devices_and_descriptors_are_written_to(processes, recording, folder):
    traces = waitspan("report", recording, "-o", "-").stdout
    assert waitspan("report", recording, "-o", "jsonl:/dev/stdout").stdout.startswith(traces)
    waitspan("report", recording, "-o", "html:/dev/null", "--stats", "/dev/null")
    os.mkfifo(folder / "pipe")
    reader = processes.start("cp", folder / "pipe", folder / "copy")
    waitspan("report", recording, "-o", f"jsonl:{folder}/pipe")
    assert reader.wait() == 0 and (folder / "copy").read_text() == traces
    with earlier(folder / "log").open("a") as log:
        command = [WAITSPAN, "report", recording, "-o", "jsonl:/dev/stdout"]
        subprocess.run(command, stdout=log, check=True)
    assert (folder / "log").read_text().startswith(EARLIER + traces)


def test_outputs_work_alike_where_files_cannot_be_nameless(processes, trace, folder):
    refusal = build_target("no_nameless_files.c", "-shared", "-fPIC")
    target = start_target(processes, "causes/computes.c")
    probes = ["-p", target.pid, "--root", "request"]
    outputs = every_output(folder, ["jsonl", "html"])
    tracer = trace(*probes, *outputs, env=os.environ | {"LD_PRELOAD": str(refusal)})
    assert contents(folder) == {"a.html": EARLIER, "a.jsonl.earlier": EARLIER, "a.jsonl": ""}
    for path in (folder / "a.jsonl", tracer.recording):
        assert "another waitspan" in waitspan("trace", *probes, "-o", path, status=1).stderr
    cue(target)
    assert len(tracer.wait()) == len(read_jsonl(folder / "a.jsonl")) == 20
    assert sorted(contents(folder)) == ["a.html", "a.jsonl"]
    assert contents(folder)["a.html"].rstrip().endswith("</html>")


@pytest.mark.parametrize(
    ("path", "cause"),
    [("none/a", "make its folder first"), (".", "Is a directory"), ("loop", "symbolic links")],
)
def test_a_path_that_leads_nowhere_is_named(recording, folder, path, cause):
    (folder / "loop").symlink_to("loop")
    assert cause in waitspan("report", recording, "-o", f"html:{path}", cwd=folder, status=1).stderr


def test_a_mount_point_is_refused_before_tracing(folder, tmp_path, mount):
    mount("--bind", earlier(tmp_path / "host"), earlier(folder / "a.html"))
    result = waitspan("trace", "-o", folder / "a.html", "--", "true", status=1)
    assert "it is a mount point" in result.stderr and "tracing" not in result.stderr


@pytest.mark.parametrize(
    ("folder_mode", "file_mode", "cause"),
    [
        (0o777, 0o444, "Permission denied"),
        (0o755, 0o666, "its folder is not writable"),
        (0o1777, 0o666, "it is another user's"),
    ],
)
def test_a_file_that_the_user_may_not_replace_is_refused(recording, folder_mode, file_mode, cause):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(folder_mode)
        shutil.copy(WAITSPAN, folder)
        shutil.copyfile(recording, folder / "run.wspan")
        command = ["./waitspan", "report", "run.wspan", "-o", earlier(folder / "a.html", file_mode)]
        result = subprocess.run(command, cwd=folder, user=CALLER, capture_output=True, text=True)
        assert result.returncode == 1 and cause in result.stderr
        assert (folder / "a.html").read_text() == EARLIER
