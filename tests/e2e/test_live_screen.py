"""The live screen, in a real terminal emulator."""

import shlex
import shutil
import subprocess

import pytest
from support.jaeger import eventually
from support.programs import WAITSPAN, build_target, unavailable, waitspan
from support.tasks import PRIORITY

pytestmark = pytest.mark.usefixtures("needs_root")


class Terminal:
    """A tmux server of its own, with one shell."""

    def __init__(self, socket):
        self.socket = socket
        self.tmux("new-session", "-d", "-x", 100, "-y", 30, "env PS1='$ ' sh")

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *map(str, arguments)]
        return subprocess.check_output(command, text=True)

    def run(self, *command):
        self.tmux("send-keys", shlex.join(map(str, command)), "Enter")

    def text(self, *options):
        """The screen and its scrollback."""
        return self.tmux("capture-pane", "-p", "-S", "-", *options)

    def wait_for(self, part):
        eventually(lambda: part in self.text())
        return self.text()


@pytest.fixture
def terminal(tmp_path):
    if not shutil.which("tmux"):
        unavailable("tmux is not installed")
    opened = Terminal(tmp_path / "t")
    yield opened
    opened.tmux("kill-server")


@pytest.fixture
def target(processes, tmp_path):
    return processes.start(*PRIORITY, build_target("awkward_names.c"), tmp_path / "file")


def ask(target, line):
    print(line, file=target.stdin, flush=True)


def test_it_refreshes_in_place_and_ends_with_one_summary(terminal, target):
    terminal.run(WAITSPAN, "trace", "-p", target.pid, "--root", "request", "--span", "chore*")
    terminal.wait_for("no requests yet")
    ask(target, "5 1 20000")
    # Requests are counted at once, but the slowest is shown when its second is over.
    terminal.wait_for("5 requests")
    terminal.wait_for("waiting for <b>\\x1b[41m</svg>")
    assert "\x1b[1m" in terminal.text("-e") and "\x1b[41m" not in terminal.text("-e")
    ask(target, "1 1 60000000")
    text = terminal.wait_for("1 request stuck")
    assert text.count("5 requests") == 1 and "no requests yet" not in text

    terminal.tmux("send-keys", "C-c")
    eventually(lambda: terminal.text().rstrip().endswith("$"))
    text = terminal.text()
    assert text.count("waitspan: tracing") == text.count("events lost,") == 1
    assert "waitspan, " not in text


def test_it_fits_a_small_terminal_and_heeds_no_color(terminal, target):
    terminal.tmux("resize-window", "-x", 40, "-y", 10)
    terminal.run("env", "NO_COLOR=1", WAITSPAN, "trace", "-p", target.pid, "--root", "request")
    terminal.wait_for("no requests yet")
    for total in [5, 10]:
        ask(target, "5 1 20000")
        text = terminal.wait_for(f"{total} requests")

    assert text.count("waitspan, ") == text.count("events lost") == 1 and "sleep" in text, text
    assert "\x1b" not in terminal.text("-e")


def test_a_pipe_gets_one_plain_summary(target):
    output = waitspan("trace", "-p", target.pid, "--root", "request", "--duration", "1500ms").stdout

    assert output.count("events lost") == 1 and "\x1b" not in output
