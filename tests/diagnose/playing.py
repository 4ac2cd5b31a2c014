"""What a scene is, and how one run of it gives all four readings.

stall                 |==========================|
healthy   |--------|
during    |---------------------------------|
middle                       |--------------|
after     |-------------------------------------------|
"""

import contextlib
import dataclasses
import json
import shutil
import signal
import time

from support.jaeger import eventually
from support.programs import WAITSPAN

from diagnose.answer import Answer
from diagnose.readings import read_requests
from diagnose.scoring import AFTER, DURING, HEALTHY, MIDDLE
from diagnose.stage import Stage

HEALTHY_SECONDS = 1.2  # both are past the second at which a request counts as stuck
WATCHED_SECONDS = 1.3
UNWATCHED_SECONDS = 0.3
SCENES = {}


@dataclasses.dataclass
class Plot:
    """What a scene's function returns, with its daemon and its clients running."""

    pids: list  # to trace
    answer: Answer
    # The stall lasts while this is entered. The stage's programs get their cues in any case.
    stall: contextlib.AbstractContextManager = dataclasses.field(
        default_factory=contextlib.nullcontext
    )
    options: tuple = ()  # for the tracer: only what a program with no profile needs
    fatal: bool = False  # only killing the traced processes ends the stall


def scene(function):
    """Registers function(stage), which returns a Plot. Its module's name is its group."""
    SCENES[function.__name__] = function
    return function


def group_of(name):
    return SCENES[name].__module__.rpartition(".")[2]


class Reader:
    """The tracer of one reading."""

    def __init__(self, stage, plot, reading):
        folder = stage.folder / reading
        folder.mkdir()
        self.messages, self.times = folder / "messages.txt", {}
        with open(folder / "screen.json", "w") as screen, open(self.messages, "w") as messages:
            self.process = stage.start(
                *[WAITSPAN, "trace", "-p", ",".join(map(str, plot.pids)), *plot.options],
                *["--json", "-o", folder / "run.wspan"],
                stdout=screen,
                stderr=messages,
            )

    def has_attached(self):
        if "attached" not in self.times:
            assert self.process.poll() is None, f"the tracer ended: {self.messages.read_text()}"
            if "waitspan: tracing" in self.messages.read_text():
                self.times["attached"] = time.time_ns()
        return "attached" in self.times

    def interrupt(self):
        self.times["interrupted"] = time.time_ns()
        self.process.send_signal(signal.SIGINT)

    def wait(self):
        assert self.process.wait(60) == 0, f"the tracer failed: {self.messages.read_text()}"
        self.times["exited"] = time.time_ns()


def attach(stage, plot, *readings):
    readers = {reading: Reader(stage, plot, reading) for reading in readings}
    eventually(lambda: all([reader.has_attached() for reader in readers.values()]), timeout=60)
    return readers


def finish(*readers):
    for reader in readers:
        reader.interrupt()
    for reader in readers:
        reader.wait()


def all_answered(folder, sent_before):
    requests = read_requests(folder, never=None)
    return all(request.answered for request in requests if request.sent < sent_before)


def play(function, folder, cluster):
    """Leaves the scene's readings in `folder`. `cluster()` gives Ceph to those that need it."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "clients").mkdir(parents=True)
    with Stage(folder, cluster) as stage:
        plot = function(stage)
        (folder / "answer.json").write_text(json.dumps(dataclasses.asdict(plot.answer), indent=2))
        readers = attach(stage, plot, HEALTHY, DURING, AFTER)
        time.sleep(HEALTHY_SECONDS)
        finish(readers[HEALTHY])

        times = {"planted": time.time_ns()}
        with plot.stall:
            stage.cue("plant")
            time.sleep(UNWATCHED_SECONDS)
            readers |= attach(stage, plot, MIDDLE)
            time.sleep(WATCHED_SECONDS)
            finish(readers[DURING], readers[MIDDLE])
            stage.cue("release")
        times["released"] = time.time_ns()

        if plot.fatal:
            times["ended"] = time.time_ns()
            stage.kill(plot.pids)
            # The tracer ends with its last target.
            readers[AFTER].times["interrupted"] = times["ended"]
            readers[AFTER].wait()
        else:
            eventually(lambda: all_answered(folder, times["released"]), timeout=60)
            finish(readers[AFTER])
            stage.cue("release")  # fails if a client has died
            times["ended"] = time.time_ns()
    times |= {reading: reader.times for reading, reader in readers.items()}
    (folder / "times.json").write_text(json.dumps(times, indent=2))
