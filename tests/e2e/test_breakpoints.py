"""Who gets a breakpoint, and when: never a bystander, and no target that it could hurt."""

import collections
import contextlib
import fcntl
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
from support.events import Events
from support.jaeger import eventually
from support.programs import build_target, waitspan
from support.rounds import build, call_counts, finish, play, run, start
from support.stress import PROBES, Storm, changed_code, is_whole

STEPS = ["--root", "request", "--span", "step"]
KINDS = pytest.mark.parametrize("kind", [[], ["--classic-probes"]], ids=["multi", "classic"])
FIFREEZE, FITHAW = 0xC0045877, 0xC0045878


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0]


@KINDS
def test_a_later_process_of_a_forking_program_gets_no_breakpoint(trace, processes, kind):
    program = build_target("harm/moves_code.c", "-Wl,-u,fork")
    target = start(processes, program)
    tracer = trace("-p", target.pid, "--root", "request", "--force", *kind)
    assert changed_code(target.pid) == [str(program)]

    assert changed_code(start(processes, program).pid) == []
    assert play(start(processes, program, "move")) == "7\n"
    play(target)
    assert call_counts(tracer.stop()) == {"request": 1}


def test_a_command_that_moves_its_code_as_it_starts_survives(needs_root):
    command = ["--root", "request", "--", build_target("harm/moves_code.c"), "move"]
    result = waitspan("trace", *command, input="\n")
    assert "7\n" in result.stdout and "may copy its own code" in result.stderr

    assert "Trace/breakpoint trap" in waitspan("trace", "--force", *command, input="\n").stderr


def test_a_program_that_might_have_moved_its_code_is_probed_once_it_has_started(trace, processes):
    target = start(processes, build_target("harm/moves_code.c"))
    tracer = trace("-p", target.pid, "--root", "request")
    eventually(lambda: changed_code(target.pid))
    eventually(lambda: play(target) and "request" in tracer.jsonl.read_text())
    tracer.stop()


def test_a_forked_child_misses_no_call_or_else_is_counted(trace, processes):
    storm = Storm(processes, "forks", 2)
    tracer = trace("-p", storm.pid, *PROBES)
    storm.serve(200)
    roots = tracer.stop()
    if "seen from its start" in waitspan("doctor").stdout:
        assert sum(map(is_whole, roots)) == len(roots) == 200
        assert "missed their first calls" not in tracer.stderr
    else:
        assert_late_children_are_counted(tracer, roots, 200)


def assert_late_children_are_counted(tracer, roots, n_children):
    late, missed = re.search(r"(\d+) got probes late .* and (\d+) got none", tracer.stderr).groups()
    assert n_children - len(roots) <= int(late) + int(missed) <= n_children
    assert all(map(is_whole, roots))


def test_children_that_classic_probes_reach_late_are_counted(trace, processes):
    storm = Storm(processes, "forks", 2)
    tracer = trace("-p", storm.pid, *PROBES, "--classic-probes")
    storm.serve(10)
    storm.process.stdin.close()
    assert_late_children_are_counted(tracer, tracer.wait(), 10)


def debug(processes, pid, *commands):
    """A gdb that is attached, has run the commands, and takes more on its standard input."""
    options = [word for command in commands for word in ("-ex", command)]
    gdb = processes.start("gdb", "-q", "-nx", "-p", pid, *options, "-ex", r"echo attached\n")
    assert any("attached" in line for line in gdb.stdout)
    return gdb


def test_a_target_that_a_debugger_holds_is_refused(needs_root, processes):
    target = start(processes, build("steps.c"))
    gdb = debug(processes, target.pid)
    refusal = waitspan("trace", "-p", target.pid, *STEPS, status=1).stderr
    assert f"a debugger ({gdb.pid})" in refusal and "--force" in refusal


def test_probes_make_way_for_a_debugger_and_come_back(trace, processes):
    target = start(processes, build("steps.c"))
    tracer = trace("-p", target.pid, *STEPS)
    assert changed_code(target.pid)
    gdb = debug(processes, target.pid, "set breakpoint always-inserted on")
    tracer.wait_for_message("the probes are out until it lets go")
    eventually(lambda: not changed_code(target.pid))
    gdb.communicate("break *request\nbreak *step\ndetach\nquit\n")

    eventually(lambda: play(target) and '"step"' in tracer.jsonl.read_text())
    tracer.stop()
    assert changed_code(target.pid) == [] and play(target) == "10\n"


@KINDS
def test_a_suspended_tracer_first_takes_out_its_probes_and_leases(trace, processes, tmp_path, kind):
    library = shutil.copy(build_target("harm/work.c", "-shared", "-fPIC"), tmp_path / "work.so")
    target = start(processes, build_target("harm/plugins.c"))
    load(target, library)
    # The kernel doesn't stop a process group that has no parent outside it.
    tracer = trace("-p", target.pid, "--root", "work", *kind, process_group=0)
    assert str(library) in changed_code(target.pid)

    tracer.process.send_signal(signal.SIGTSTP)
    eventually(lambda: state_of(tracer.process.pid) == "T")
    assert changed_code(target.pid) == []
    os.close(os.open(library, os.O_WRONLY | os.O_NONBLOCK))  # a lease would refuse this

    tracer.process.send_signal(signal.SIGCONT)
    eventually(lambda: play(target) == "" and '"work"' in tracer.jsonl.read_text())
    tracer.stop()


def load(target, library):
    print(library, file=target.stdin, flush=True)
    assert target.stdout.readline() == "ready\n"


@contextlib.contextmanager
def frozen(folder):
    """If the tracer did hold up every fork, no program could be started to thaw it."""
    fd = os.open(folder, os.O_RDONLY)
    rescue = threading.Timer(30, fcntl.ioctl, (fd, FITHAW))
    fcntl.ioctl(fd, FIFREEZE)
    rescue.start()
    try:
        yield
    finally:
        was_rescued = rescue.finished.is_set()
        rescue.cancel()
        if not was_rescued:
            fcntl.ioctl(fd, FITHAW)
        os.close(fd)
    assert not was_rescued


@pytest.fixture
def own_disk(needs_root, tmp_path):
    image, folder = tmp_path / "disk.img", tmp_path / "disk"
    folder.mkdir()
    run("mkfs.ext4", "-q", image, "16M")
    run("mount", "-o", "loop", image, folder)
    yield folder
    run("umount", "--lazy", folder)


def stick(target):
    print("stick", file=target.stdin, flush=True)
    tasks = Path(f"/proc/{target.pid}/task")
    eventually(lambda: [state_of(task.name) for task in tasks.iterdir()] == ["D", "D"])


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["interrupt", "kill"])
def test_a_target_stuck_with_its_map_locked_holds_up_neither_us_nor_the_host(
    own_disk, trace, processes, ending
):
    target = start(processes, build_target("harm/locks_map.c"), own_disk / "file")
    tracer = trace("-p", target.pid, "--root", "request")
    play(target)
    with frozen(own_disk):
        stick(target)
        if ending == signal.SIGINT:
            assert tracer.stop()[0].name == "request" and "requests" in tracer.stdout
            assert f"process {target.pid} is stuck" in tracer.stderr
        else:
            tracer.wait_for_message(f"process {target.pid} is stuck")
            tracer.process.kill()
            tracer.process.wait()
        subprocess.run("true", check=True)

    assert target.stdout.readline() == "ready\n"
    eventually(lambda: changed_code(target.pid) == [])
    finish(target)


def test_a_stuck_target_costs_no_other_its_stacks(own_disk, trace, processes, tmp_path):
    program = build_target("harm/locks_map.c")
    stuck, healthy = (start(processes, program, folder / "file") for folder in (own_disk, tmp_path))
    tracer = trace("-p", stuck.pid, "-p", healthy.pid)
    with frozen(own_disk):
        stick(stuck)
        tracer.wait_for_message("a stuck process can't be read")
        play(healthy)
        tracer.stop()
    events = Events.read(tracer.recording)
    woken = max(events.of("wait", tid=healthy.pid, wake="task"), key=lambda wait: wait.duration)
    samples = events.of("sample", tid=healthy.pid, kind="wait")
    assert any("main" in sample.functions for sample in samples if sample.time >= woken.time)
    assert events.of("open_wait", tid=stuck.pid)[-1].time > woken.time


def descriptors(pid):
    """What each is open on, but for the files that stacks need and that are still in use.

    Those are debug files, and the files of this process, which wakes the target.
    """
    targets, ours = collections.Counter(), Path("/proc/self/maps").read_text().split()
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            file = os.readlink(fd)
            targets[file] += not file.endswith(".debug") and file not in ours
    return +targets


def test_libraries_that_were_unloaded_and_deleted_are_let_go(trace, processes, tmp_path):
    original = build_target("harm/work.c", "-shared", "-fPIC")
    target = start(processes, build_target("harm/plugins.c"))
    load(target, original)
    tracer = trace("-p", target.pid, "--root", "request", "--span", "work")
    at_first = descriptors(tracer.process.pid).total()

    for number in range(8):
        copy = shutil.copy(original, tmp_path / f"plugin{number}.so")
        load(target, copy)
        (tmp_path / f"plugin{number - 1}.so").unlink(missing_ok=True)
        eventually(lambda copy=copy: play(target) == "" and str(copy) in changed_code(target.pid))

    eventually(lambda: not any(".so (deleted)" in file for file in descriptors(tracer.process.pid)))
    # The last library is still loaded.
    eventually(lambda: descriptors(tracer.process.pid).total() <= at_first + 2)
    play(target)
    assert call_counts(tracer.stop()[-1:]) == {"request": 1, "work": 1}


def test_thousands_of_programs_that_have_exited_leave_room_for_another(trace, processes, tmp_path):
    source = tmp_path / "brief.c"
    source.write_text("int usleep(unsigned); int main(void) { return usleep(30000); }")
    brief = build_target(source, "-s")
    for number in range(int(os.environ.get("STRESS_FULL", 0)) * 5700 + 300):
        shutil.copy(brief, tmp_path / f"brief{number}")
    script = f"read go; ls {tmp_path}/brief[0-9]* | xargs -P 16 -n 1 env; exec {build('steps.c')}"
    shell = processes.start("sh", "-c", script)
    tracer = trace("-p", shell.pid, "--root", "steps:request")
    at_first = descriptors(tracer.process.pid)

    assert play(shell) == ""
    eventually(lambda: play(shell) and '"request"' in tracer.jsonl.read_text())

    def has_let_go():
        now = descriptors(tracer.process.pid)
        print(now - at_first)
        return now.total() <= at_first.total() + 8

    eventually(has_let_go)
    tracer.stop()


@pytest.mark.parametrize("writer", ["closes at once", "appends a byte"])
def test_probes_come_back_after_a_writer_and_leave_no_false_hang(
    trace, processes, tmp_path, writer
):
    library = shutil.copy(build_target("harm/work.c", "-shared", "-fPIC"), tmp_path / "work.so")
    target = start(processes, build_target("harm/plugins.c"))
    load(target, library)
    tracer = trace("-p", target.pid, "--root", "work")
    append = f"printf '{'x' if writer == 'appends a byte' else ''}' >>{library}"
    appending = processes.start("sh", "-c", append)
    while appending.poll() is None:
        play(target)
    tracer.wait_for_message("is being overwritten")

    written_at = time.time_ns()

    def count_since():
        starts = re.findall(
            r'"name":"work".*?"startTimeUnixNano":"(\d+)"', tracer.jsonl.read_text()
        )
        return sum(int(start) > written_at for start in starts)

    eventually(lambda: play(target) == "" and count_since() >= 10)
    roots = tracer.stop()
    assert roots[-1].start > written_at and roots[-1].attrs["waitspan.complete"]
    assert not any(root.attrs.get("waitspan.unfinished") for root in roots)
    assert " stuck, for " not in tracer.stdout


def test_the_debug_log_says_what_was_matched_planned_attached_and_skipped(
    trace, processes, tmp_path
):
    source = tmp_path / "mixed.c"
    source.write_text(
        'asm(".type step_locked,@function; step_locked: lock incl (%rdi); jmp *%rsi;'
        ' .size step_locked,.-step_locked");\n'
        "int pause(void); int step_plain(void) { return pause() + 1; }"
        "int main(void) { return step_plain(); }"
    )
    target = processes.start(build_target(source, "-O0"))
    arguments = ["-p", target.pid, "--span", "mixed:step_*"]
    log = trace(*arguments, "-v").stderr
    assert "step_* matches 2 functions" in log
    assert re.search(r"planned step_plain at mixed\+0x\w+: \d+ sites", log)
    assert re.search(r"skipped step_locked in mixed: \w+", log)
    assert re.search(rf"attached 1 hooks of \S+mixed to process {target.pid}", log)
    assert "planned" not in trace(*arguments).stderr
