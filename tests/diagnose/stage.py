"""Where a scene is played: its processes, disks and tracers, all undone at the end."""

import contextlib
import os
import select
import signal
import subprocess
import tempfile
from pathlib import Path

from support.programs import BUILD, TARGETS, Processes, build_target

from diagnose.answer import Party

NICE = -5
IN_GUEST = "WAITSPAN_IN_GUEST" in os.environ
BUILT_FOR_GUEST = ("host", "drive", "neighbour")  # beforehand, since an emulated compiler is slow


class Stage(contextlib.ExitStack):
    def __init__(self, folder, cluster):
        super().__init__()
        self.folder, self.cluster = folder, cluster
        self.actors = []
        # Open to all, since PostgreSQL doesn't run as root.
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="waitspan-")))
        self.scratch.chmod(0o755)

    def start(self, *command, **options):
        """A quiet process, killed before whatever was set up earlier is undone."""
        processes = Processes()
        self.callback(processes.close)
        options = {"stdout": subprocess.DEVNULL, "start_new_session": True, **options}
        process = processes.start(*command, **options)
        favour(process.pid)
        return process

    def actor(self, *command):
        """Starts a program that follows cues (tests/targets/diagnose/cues.h), once it is ready."""
        process = self.start(*command, stdout=subprocess.PIPE)
        assert _next_line(process) == "ready\n", f"{command} did not start"
        self.actors.append(process)
        return process.pid

    def cue(self, word):
        for process in self.actors:
            print(word, file=process.stdin, flush=True)
        for process in self.actors:
            assert _next_line(process) == f"{word}\n", f"{process.args} has ended"

    def kill(self, pids):
        for process in self.actors:
            if process.pid in pids:
                process.kill()

    def log(self, name):
        """Where a client of that name logs its requests."""
        return self.folder / "clients" / f"{name}.log"

    def client(self, name, rate, kind, *arguments, when="always", inside=()):
        """Starts tests/targets/diagnose/client.py, and returns it as a party."""
        # Debian's own Python has the modules for Ceph and PostgreSQL.
        program = [*inside, "/usr/bin/python3", TARGETS / "diagnose/client.py"]
        pid = self.actor(*program, self.log(name), name, rate, when, kind, *arguments)
        return Party(f"the {name} client", (pid,))


def _next_line(process, timeout=120):
    assert select.select([process.stdout], [], [], timeout)[0], f"{process.args} is silent"
    return process.stdout.readline()


def program(name, *flags):
    """One of tests/targets/diagnose, compiled."""
    if IN_GUEST and name in BUILT_FOR_GUEST:
        return BUILD / "targets" / f"scene_{name}"
    return build_target(f"diagnose/{name}.c", *flags, name=f"scene_{name}")


def favour(pid):
    """Puts a process with a session of its own ahead of the machine's other work.

    Otherwise that work makes requests slow too, for a true cause which no scene planted.
    """
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, int(thread.name), NICE)
    if (autogroup := Path(f"/proc/{pid}/autogroup")).exists():
        autogroup.write_text(str(NICE))


def run(*command, **options):
    """A command's output. What it says on standard error shows only if it fails."""
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command} failed: {result.stderr}"
    return result.stdout.strip()


def children(pid):
    pairs = (map(int, line.split()) for line in run("ps", "-eo", "pid=,ppid=").splitlines())
    return [child for child, parent in pairs if parent == pid]


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)
