"""The kernel side's tables follow what is alive, and reaching a limit is said."""

import json
import re
import shutil
import signal
import subprocess
import threading
from pathlib import Path

from support.events import events_once
from support.jaeger import eventually
from support.paths import cue
from support.programs import build_target
from support.tasks import is_asleep


def order(target, command):
    print(command, file=target.stdin, flush=True)
    assert target.stdout.readline() == command + "\n"


def bpf_variable(tracer, name):
    def bpftool(*arguments):
        return json.loads(subprocess.check_output(["bpftool", "--json", "map", *arguments]))

    descriptors = "".join(
        fd.read_text() for fd in Path(f"/proc/{tracer.process.pid}/fdinfo").iterdir()
    )
    maps = [bpftool("show", "id", id) for id in set(re.findall(r"map_id:\s*(\d+)", descriptors))]
    (bss,) = [str(map["id"]) for map in maps if map.get("name", "").endswith(".bss")]
    variables = bpftool("dump", "id", bss)[0]["formatted"]["value"][".bss"]
    return next(variable[name] for variable in variables if name in variable)


def holds_open(tracer, path):
    listing = subprocess.getoutput(f"ls -l /proc/{tracer.process.pid}/fd")
    return str(path) in listing


def test_children_that_have_exited_leave_nothing_for_other_processes_to_pay_for(processes, trace):
    target = processes.start(build_target("capture/crowd.c"))
    tracer = trace("-p", target.pid)
    order(target, "fork")
    events = events_once(tracer, lambda events: len(events.of("thread_exit")) >= 1000)
    alive = {thread.tid for thread in events.of("thread") if thread.tracking != "named"}
    alive -= {gone.tid for gone in events.of("thread_exit")}
    assert target.pid in alive and sum(bpf_variable(tracer, "watched_threads")) == len(alive)


def test_no_exit_is_lost_to_a_full_ring(processes, trace):
    target = processes.start(build_target("capture/crowd.c"))
    order(target, "start")
    tracer = trace("-p", target.pid, "--ring-kib", 16)
    events_once(tracer, lambda events: len(events.of("thread", name="guest")) >= 20)
    tracer.process.send_signal(signal.SIGSTOP)
    order(target, "end")
    tracer.process.send_signal(signal.SIGCONT)
    events = events_once(tracer, lambda events: len(events.of("thread_exit", thread="guest")) == 20)
    assert not events.of("wait", thread="guest", wake="task")  # the ring was full by then


def test_no_exec_is_lost_to_a_full_ring(processes, trace):
    target = processes.start(build_target("capture/crowd.c"))
    tracer = trace("-p", target.pid, "--ring-kib", 16)
    tracer.process.send_signal(signal.SIGSTOP)
    order(target, "exec")
    order(target, "cat runs by now")
    tracer.process.send_signal(signal.SIGCONT)
    events = events_once(tracer, lambda events: events.of("process", name="cat"))
    assert events.of("loss") and events.of("process", pid=target.pid)[-1].executable.endswith(
        "/cat"
    )


def test_more_wakers_than_can_be_followed_are_said_and_counted(processes, trace):
    target = processes.start(build_target("capture/crowd.c"))
    tracer = trace("-p", target.pid)
    has_woken, may_leave = threading.Semaphore(0), threading.Event()

    def wake():
        try:
            while not is_asleep(target.pid):
                pass
            order(target, "nothing")
        finally:
            has_woken.release()
        may_leave.wait()

    for _ in range(280):
        threading.Thread(target=wake, daemon=True).start()
        has_woken.acquire()
    may_leave.set()
    tracer.stop()
    assert re.search(r"depend on over 256 other threads.*\(\d+ times\)", tracer.stderr)


def test_a_program_that_is_gone_leaves_its_probes_of_returns_to_the_next(
    processes, trace, tmp_path
):
    def follows_every_jump(pid):
        def has_a_whole_round(events):
            exits = events.of("exit", tid=pid)[-150:]
            return sum(end.exit == "tail_pending" for end in exits) == 150

        return has_a_whole_round

    programs = [shutil.copy(build_target("capture/jumps.c"), tmp_path / n) for n in ("j1", "j2")]
    first = processes.start(programs[0])
    sleeper = processes.start("sh", "-c", 'read cue; exec "$0"', programs[1])
    tracer = trace("-p", first.pid, sleeper.pid, "--root", "jump", "--max-overhead", "100%")
    events_once(tracer, follows_every_jump(first.pid))
    first.stdin.close()
    first.wait()
    programs[0].unlink()
    eventually(lambda: not holds_open(tracer, programs[0]))
    cue(sleeper)
    events_once(tracer, follows_every_jump(sleeper.pid))
    tracer.stop()
    assert "callers" not in tracer.stderr
