"""Where a scene is played: its processes, disks and tracer, all undone at the end."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from support.programs import Processes, Tracer

NICE = -5


class Stage(contextlib.ExitStack):
    def __init__(self, folder, cluster):
        super().__init__()
        self.folder, self.cluster = folder, cluster
        self.kept, self.recording = [], None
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

    @contextlib.contextmanager
    def traced(self, *pids):
        """Runs `waitspan trace -p PID...` with no other options than its outputs."""
        with contextlib.closing(Processes()) as processes:
            tracer = Tracer(
                processes,
                self.folder,
                "-p",
                ",".join(map(str, pids)),
                max_rate=None,
                start_new_session=True,
            )
            favour(tracer.process.pid)
            yield
            self.kept, self.recording = tracer.stop(), tracer.recording
        (self.folder / "screen.txt").write_text(tracer.stderr + tracer.stdout)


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
