"""A whole waitspan under AddressSanitizer and ThreadSanitizer, with all its threads at work."""

import os
import shutil
import signal
import subprocess

import pytest
from support.jaeger import eventually
from support.paths import cue, start_target
from support.programs import BUILD, TARGETS, build_target, unavailable
from support.receiver import Receiver
from support.rounds import build, finish

PROBES = [
    *("--root", "request attr.who=str(arg0)", "--root", "call_plugin"),
    *("--span", "hot", "--span", "leave_by_tail_call", "--span", "libplugin.so:serve"),
]


def sanitized(path):
    """The command for a program of such a build. tests/sanitize/sanitize.mk explains it."""
    if not (BUILD / path).exists():
        unavailable(f"{path} is missing: make sanitized-programs")
    fixed = ["setarch", "-R"] if not subprocess.run(["setarch", "-R", "true"]).returncode else []
    return ["env", "G_SLICE=always-malloc", *fixed, BUILD / path]


@pytest.fixture(params=["asan", "tsan"])
def checked_trace(request, trace, tmp_path):
    """Like trace(). The test fails with whatever the sanitizer reports."""
    log = f"log_path={tmp_path}/report"
    environment = os.environ | {
        "ASAN_OPTIONS": log,
        "UBSAN_OPTIONS": f"{log} print_stacktrace=1",
        "TSAN_OPTIONS": f"{log} atexit_sleep_ms=0 history_size=4",
    }
    program = sanitized(f"{request.param}/waitspan")
    yield lambda *arguments: trace(*arguments, program=program, env=environment)
    if reports := [path.read_text() for path in tmp_path.glob("report.*")]:
        pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture(scope="module")
def plugin():
    versions = f"-Wl,--version-script={TARGETS}/binaries/plugin.map"
    return build("plugin.c", "-shared", "-fPIC", versions, name="libplugin.so")


def await_every_kind_of_request(receiver):
    def seen():
        spans = [span for _, _, span in receiver.spans()]
        values = {item.value.string_value for span in spans for item in span.attributes}
        has_stack = any("linger" in value and "nanosleep" in value for value in values)
        return has_stack and {"thread", "fork", "exec"} <= values

    eventually(seen, timeout=120)


@pytest.mark.parametrize("mode", [[], ["--classic-probes"]], ids=["default", "classic"])
def test_a_restless_program_is_traced_with_no_report(
    checked_trace, processes, plugin, tmp_path, mode
):
    library = shutil.copy(plugin, tmp_path)
    target = start_target(processes, "restless.c", library)
    views = [f"--output={tmp_path}/run.{ending}" for ending in ("html", "folded", "csv")]
    with Receiver() as receiver:
        tracer = checked_trace("-p", target.pid, *PROBES, *mode, *views, "--otlp", receiver.url)
        cue(target)
        tracer.wait_for_message("removed hot")
        await_every_kind_of_request(receiver)
        target.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, target.pid, os.WSTOPPED)
        os.utime(library)
        target.send_signal(signal.SIGCONT)
        roots = tracer.stop()
    finish(target)
    assert any(root.named("call_plugin") for root in roots)


def test_a_command_in_a_duty_cycle_ends_with_no_report(checked_trace, plugin):
    command = [build_target("restless.c"), plugin]
    with Receiver() as receiver:
        tracer = checked_trace(*PROBES, "--duty", "70%", "--otlp", receiver.url, "--", *command)
        cue(tracer.process)
        await_every_kind_of_request(receiver)
        tracer.wait()
    assert "exited with status" not in tracer.stderr


@pytest.mark.parametrize("shared", ["counter", "table"])
def test_a_planted_race_is_reported_unless_a_glib_lock_prevents_it(shared):
    def run(locking):
        command = [*sanitized("tsan/planted_race"), shared, locking]
        return subprocess.run(command, capture_output=True, text=True)

    assert (locked := run("locked")).returncode == 0, locked.stderr
    assert (unlocked := run("unlocked")).returncode != 0 and "data race" in unlocked.stderr
