"""Builds and runs waitspan and the target programs."""

import functools
import json
import os
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.traces import read_jsonl

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WAITSPAN_BUILD", ROOT / "build"))
CACHE = Path(os.environ.get("WAITSPAN_CACHE", Path.home() / ".cache/waitspan"))
WAITSPAN = BUILD / "waitspan"
TARGETS = ROOT / "tests/targets"


def unavailable(reason):
    """Skips the test on a developer's machine, and fails it in CI."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def make(*arguments: str) -> None:
    # The same spelling of the build folder as a plain make, or all would be built again.
    build = BUILD.relative_to(ROOT) if BUILD.is_relative_to(ROOT) else BUILD
    command = ["make", "-C", ROOT, f"BUILD={build}", *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@functools.cache
def build_target(source, *flags, name=None):
    """Compiles tests/targets/SOURCE into the build folder, and returns the program's path."""
    source = TARGETS / source
    output = BUILD / "targets" / (name or source.stem)
    output.parent.mkdir(parents=True, exist_ok=True)
    compiler = "g++" if source.suffix == ".cc" else "gcc"
    options = ["-O2", "-g", "-pthread", "-D_GNU_SOURCE"]
    subprocess.run([compiler, *options, "-o", output, source, *flags], check=True)
    return output


def waitspan(*arguments, status=0, timeout=120, **options):
    """Runs waitspan to its end, and checks its exit code."""
    command = [WAITSPAN, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert result.returncode == status, result.stderr
    return result


class Processes:
    """Starts processes, and ends those still running when a test is over."""

    def __init__(self):
        self.started = []

    def start(self, *command, **options):
        """Standard input and output are text pipes unless the options say otherwise."""
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, **options}
        self.started.append(subprocess.Popen(list(map(str, command)), **options))
        return self.started[-1]

    def close(self):
        for process in reversed(self.started):
            process.kill()
            process.wait()


class Tracer:
    """A running `waitspan trace` with its probes attached, which keeps every trace."""

    def __init__(self, processes, folder, *arguments, max_rate=0, program=(WAITSPAN,), **options):
        folder.mkdir(parents=True, exist_ok=True)
        self.jsonl, self.recording = folder / "traces.jsonl", folder / "run.wspan"
        self.stats_file = folder / "stats.json"
        outputs = ["-o", self.jsonl, "-o", self.recording, "--stats", self.stats_file]
        keep = [] if max_rate is None else ["--max-rate", max_rate]
        self.process = processes.start(
            *program, "trace", *outputs, *keep, *arguments, stderr=subprocess.PIPE, **options
        )
        self.stdout = self.stderr = ""
        self.wait_for_message("waitspan: tracing")

    def wait_for_message(self, text, timeout=60):
        deadline = time.monotonic() + timeout
        while text not in self.stderr:
            left = max(0, deadline - time.monotonic())
            assert select.select([self.process.stderr], [], [], left)[0], self.stderr
            chunk = os.read(self.process.stderr.fileno(), 65536)
            assert chunk, f"waitspan ended before saying {text!r}:\n{self.stderr}"
            self.stderr += chunk.decode(errors="replace")

    def wait(self, status=0, timeout=120):
        """Waits for it to end by itself, and returns its traces."""
        self.stdout, stderr = self.process.communicate(timeout=timeout)
        self.stderr += stderr
        assert self.process.returncode == status, self.stderr
        self.stats = json.loads(self.stats_file.read_text())
        return read_jsonl(self.jsonl)

    def stop(self, status=0):
        """Interrupts it, and returns its traces."""
        self.process.send_signal(signal.SIGINT)
        return self.wait(status)
