"""The tracers under test, each attached for the length of a `with`, and what they use."""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from support.jaeger import eventually
from support.programs import BUILD, CACHE, ROOT, WAITSPAN

# Traces are built and encoded as for a backend. The guard would measure less than was asked for.
EXPORT = ["-o", "jsonl:/dev/null"]
UNGUARDED = ["--max-overhead", "100%"]
PATIENCE = 90
FIRST_RELEASE = "da9aaf4"


class Tool:
    def __init__(self, command):
        self.began = time.monotonic()
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, **pipes)
        self.pid, self.said = self.process.pid, ""

    def wait_for(self, ready):
        """Until a pattern shows in its output; sets how long it took to start."""
        while not re.search(ready, self.said, re.MULTILINE):
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], self.said
            chunk = os.read(self.process.stdout.fileno(), 65536)
            assert chunk, f"{self.process.args[0]} ended early:\n{self.said}"
            self.said += chunk.decode(errors="replace")
        self.startup = time.monotonic() - self.began

    def descriptors(self):
        return descriptors(self.pid)


def descriptors(pid):
    """What the kernel says of each open file: for BPF objects, their sizes and statistics."""
    found = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.append(dict(re.findall(r"(\w+):\s+(\S+)", path.read_text())))
    return found


@contextlib.contextmanager
def _running(*command):
    tool = Tool(command)
    try:
        yield tool
        interrupted = time.monotonic()
        tool.process.send_signal(signal.SIGINT)
        tool.said += tool.process.communicate(timeout=PATIENCE)[0].decode(errors="replace")
        tool.shutdown = time.monotonic() - interrupted
        assert tool.process.returncode in (0, -signal.SIGINT), tool.said
    finally:
        tool.process.kill()
        tool.process.wait()


@contextlib.contextmanager
def waitspan(pids, *options, program=WAITSPAN):
    """Afterwards the tool has `stats`. Losing events is cheap, so a run that did is no measure."""
    with tempfile.NamedTemporaryFile("r") as stats:
        targets = ["-p", ",".join(map(str, pids))]
        with _running(program, "trace", *targets, *EXPORT, "--stats", stats.name, *options) as tool:
            tool.wait_for("^waitspan: tracing")
            yield tool
        with open(stats.name) as replaced:
            tool.stats = json.load(replaced)
    check_losses(tool.stats)


def first_release():
    """Its program, which is built once from this repository's history."""
    tree = CACHE / FIRST_RELEASE
    tree.mkdir(parents=True, exist_ok=True)
    sources = subprocess.check_output(["git", "-C", ROOT, "archive", FIRST_RELEASE])
    subprocess.run(["tar", "-x", "-C", tree], input=sources, check=True)
    subprocess.run(["make", "-C", tree, f"-j{os.cpu_count()}"], capture_output=True, check=True)
    return tree / "build/waitspan"


def check_losses(stats):
    assert stats["events"] > 0 and stats["events_lost"] <= stats["events"] / 1000, stats


@contextlib.contextmanager
def bpftrace(script, inside=()):
    """Afterwards the tool has `printed`, the number of lines, and `ending`, the last few."""
    # Its tracepoints need tracefs. Where that isn't mounted, it gets a mount of its own.
    mounted = Path("/sys/kernel/debug/tracing/events").exists()
    mount = 'mount -t debugfs none /sys/kernel/debug && exec "$@"'
    prefix = (
        [] if mounted or "tracepoint:" not in script else ["unshare", "-m", "sh", "-c", mount, "-"]
    )
    # A timer's output shows only once all is attached. The padding pushes it through the buffer.
    script += ' interval:ms:10 /!@ready/ { @ready = 1; printf("%20000d\\n", 0); }'
    with tempfile.NamedTemporaryFile("r") as output:
        options = ["-B", "full", "-o", output.name, "-e", script]
        with _running(*inside, *prefix, "bpftrace", *options) as tool:
            while os.path.getsize(output.name) < 4096:
                assert tool.process.poll() is None, tool.process.stdout.read()
                assert time.monotonic() - tool.began < PATIENCE, "bpftrace did not attach"
                time.sleep(0.005)
            tool.startup = time.monotonic() - tool.began
            yield tool
            # It overlooks an interrupt that comes while it is printing.
            for _ in range(PATIENCE):
                tool.process.send_signal(signal.SIGINT)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    tool.process.wait(1)
        lines = output.read().splitlines()
        tool.printed, tool.ending = len(lines), "\n".join(map(str.strip, lines[-200:]))


@contextlib.contextmanager
def offcputime(pid):
    def attached():
        assert tool.process.poll() is None, tool.process.stdout.read()
        return any("link_id" in descriptor for descriptor in tool.descriptors())

    with _running("/usr/sbin/offcputime", "-p", pid) as tool:
        eventually(attached)
        yield tool


@contextlib.contextmanager
def floor(*arguments):
    with _running(BUILD / "tests/bench_floor", *arguments) as tool:
        tool.wait_for(r"^\w+\n")
        yield tool


def scheduler_floor():
    """Empty programs on every tracepoint that waitspan always uses."""
    source = "".join(path.read_text() for path in (ROOT / "bpf").glob("*.h"))
    names = set(re.findall(r'SEC\("tp_btf/(?!sock_|sched_process_exit)(\w+)"\)', source))
    return floor("tracepoints", *sorted(names))


@contextlib.contextmanager
def whole_floor(pids, functions):
    with contextlib.ExitStack() as floors:
        floors.enter_context(scheduler_floor())
        for pid in pids:
            floors.enter_context(floor("uprobes", pid, *functions))
        yield


def cpu_seconds(*pids):
    """Of these processes and their descendants, living or waited for."""
    total = 0
    for pid in pids:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            total += sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
            children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout
            total += cpu_seconds(*map(int, children.split()))
    return total


def command_seconds(*command):
    """The CPU time of a command, which must succeed."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(list(map(str, command)), **quiet)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, command
    return usage.ru_utime + usage.ru_stime
