"""What the kernel says of a process, so that a test can wait for a state rather than a time."""

import contextlib
import re
from pathlib import Path

READ = 0
# Ahead of whatever else the machine runs, which would otherwise become the true cause.
PRIORITY = ("nice", "-n", "-15")


def _of_each_thread(pid, name):
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            yield (thread / name).read_text()


def is_blocked_in(pid, syscall, thread_name):
    names, calls = _of_each_thread(pid, "comm"), _of_each_thread(pid, "syscall")
    return any(
        name == f"{thread_name}\n" and call.startswith(f"{syscall} ")
        for name, call in zip(names, calls, strict=False)
    )


def is_asleep(pid):
    return all("State:\tS" in status for status in _of_each_thread(pid, "status"))


def has_pending_signal(pid):
    """A second signal of the same kind would merge with it."""
    return int(re.search(r"ShdPnd:\s*(\w+)", Path(f"/proc/{pid}/status").read_text())[1], 16) != 0


def time_queued(*pids):
    """How many nanoseconds their live threads have waited for a CPU, in all."""
    return sum(int(line.split()[1]) for pid in pids for line in _of_each_thread(pid, "schedstat"))
