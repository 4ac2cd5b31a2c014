"""Drives the programs of tests/targets/binaries, which do one round of work for each line."""

import collections
import os
import shutil
import subprocess
from pathlib import Path

from support.programs import build_target, unavailable, waitspan
from support.tasks import PRIORITY


def build(source, *flags, name=None):
    return build_target(f"binaries/{source}", *flags, name=name)


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


def compiler(name):
    """Also looks where the language's own installer puts it, which sudo's PATH leaves out."""
    folders = [os.environ["PATH"], str(Path.home() / ".cargo/bin"), "/usr/local/go/bin"]
    return shutil.which(name, path=os.pathsep.join(folders)) or unavailable(f"{name} is missing")


def start(processes, *command, **options):
    target = processes.start(*PRIORITY, *command, **options)
    assert target.stdout.readline() == "ready\n"
    return target


def play(target):
    """One round; returns what it printed."""
    target.stdin.write("\n")
    target.stdin.flush()
    lines = []
    while (line := target.stdout.readline()) != "ready\n":
        assert line, f"the target ended with status {target.wait()}"
        lines.append(line)
    return "".join(lines)


def finish(target):
    target.stdin.close()
    assert target.wait(timeout=30) == 0


def untraced(*command):
    """What one round prints with no tracer."""
    output = subprocess.check_output(list(map(str, command)), input="\n", text=True)
    return output.replace("ready\n", "")


def trace_round(trace, target, *arguments, pid=None, **options):
    """The tracer and its traces of one round, after which the target exits."""
    tracer = trace("-p", pid or target.pid, *arguments, **options)
    tracer.target_output = play(target)
    finish(target)
    return tracer, tracer.wait()


def call_counts(roots):
    """The requests' own calls by name, without those of others that they waited behind."""
    spans = (s for root in roots for s in root.walk() if not s.attrs.get("waitspan.foreign"))
    return collections.Counter(s.name for s in spans if s.attrs["waitspan.kind"] == "call")


def listed(*arguments, **options):
    """What `waitspan list` prints: (address, FILE:NAME, the rest) for each line."""
    lines = waitspan("list", *arguments, **options).stdout.splitlines()
    return [tuple(f"{line}  ".split("  ", 2)) for line in lines]
