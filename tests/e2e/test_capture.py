"""The guard, the duty cycle, losses, whole programs, cgroups, and what makes a capture fail."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from support.events import Events
from support.paths import cue
from support.programs import WAITSPAN, build_target, unavailable, waitspan

SECOND = 1_000_000_000
NOBODY = 65534
FUTEX, CLOCK_NANOSLEEP = 202, 230


def start_busy(processes, calls):
    target = processes.start(build_target("capture/busy.c"), calls)
    assert target.stdout.readline() == "ready\n"
    return target


def ask(busy):
    """How many requests it has made, and how many bytes of its code are breakpoints."""
    cue(busy)
    return tuple(map(int, busy.stdout.readline().split()))


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def finish(busy):
    busy.stdin.close()
    assert busy.wait(timeout=30) == 0


def test_a_timed_wait_has_its_timer_even_where_the_kernel_drops_the_wake_up(trace):
    tracer = trace("--", build_target("capture/timeouts.c"))
    tracer.wait()
    waits = Events.read(tracer.recording).of("wait", thread="timeouts", state="blocked")
    for syscall in (CLOCK_NANOSLEEP, FUTEX):
        timed = waits.of("wait", syscall=syscall)
        unknown = [wait for wait in timed if wait.wake == "none"]
        assert len(timed) > 5000 and {wait.wake for wait in timed} <= {"timer", "none"}
        assert all(w.start - 50_000 <= w.woken <= w.time for w in timed if w.wake == "timer")
        # A timeout that a busy machine ends over 2 ms late is not known for one.
        assert [w for w in unknown if syscall != FUTEX or w.duration < 2_000_000] == []


@pytest.mark.parametrize("kind", [[], ["--classic-probes"]], ids=["default", "classic"])
def test_the_guard_removes_a_hot_probe_and_the_rest_miss_nothing(processes, trace, kind):
    busy = start_busy(processes, 2000)
    # Low enough for a target that gets little of a loaded machine.
    limit = ["--max-overhead", "8%"]
    tracer = trace("-p", busy.pid, "--root", "request", "--span", "hot", *limit, *kind)
    cue(busy)
    tracer.wait_for_message("removed hot\n")
    until(lambda: ask(busy)[1] <= 3)  # the root's entry and exits
    finish(busy)
    tracer.wait()
    events = Events.read(tracer.recording)
    stopped = events.of("probe_state", function="hot", active=False)[0]
    assert stopped.time - events.of("enter")[0].time < SECOND
    # The event is dated just before the probe is muted, and the probe rests for two seconds.
    since = [entry.time - stopped.time for entry in events.of("enter", function="hot")]
    assert not any(SECOND / 20 < time < 2 * SECOND for time in since)
    if not events.of("probe_state", function=None):
        calls = events.of("enter", "exit", function="request")
        assert [call.type for call in calls] == ["enter", "exit"] * (len(calls) // 2)
    assert events.of("enter", function="request")[-1].time > stopped.time


def test_a_limit_of_100_percent_keeps_every_probe_and_every_hit(processes, trace):
    busy = start_busy(processes, 1000)
    tracer = trace("-p", busy.pid, "--root", "request", "--mark", "hot", "--max-overhead", "100%")
    cue(busy)
    time.sleep(1)
    finish(busy)
    tracer.process.communicate()
    events = Events.read(tracer.recording)
    assert not events.of("probe_state")
    assert len(events.of("enter", function="hot")) == 1000 * len(events.of("exit")) > 0


def turns_of(events):
    """The stretches in which calls were probed."""
    edges = [events[0].time, *(state.time for state in events.of("probe_state", function=None))]
    return list(zip(edges[::2], [*edges[1::2], events[-1].time], strict=False))


def test_a_root_that_is_too_hot_takes_turns(processes, trace):
    busy = start_busy(processes, 0)
    tracer = trace("-p", busy.pid, "--root", "request", max_rate=1)
    cue(busy)
    tracer.wait_for_message("they take turns")
    until(lambda: ask(busy)[1] == 0)
    until(lambda: ask(busy)[1] > 0)
    finish(busy)
    tracer.wait()
    assert "only stalls of 200 ms" in tracer.stderr and "removed" not in tracer.stderr


def test_a_duty_cycle_pauses_the_calls_but_never_the_waits(processes, trace):
    busy = start_busy(processes, 1)
    tracer = trace("-p", busy.pid, "--root", "request", "--duty", "20%", max_rate=1)
    cue(busy)
    for is_probed in (False, True) * 2 + (False,):
        until(lambda is_probed=is_probed: (ask(busy)[1] > 0) == is_probed)
    finish(busy)
    tracer.wait()
    events = Events.read(tracer.recording)
    turns = turns_of(events)
    assert len(turns) >= 2
    assert 0.1 < sum(end - start for start, end in turns) / (events[-1].time - events[0].time) < 0.4
    # The events of a turn lie just inside the time in which hits count.
    edge = SECOND / 20
    outside = [e for e in events if not any(a - edge <= e.time <= b + edge for a, b in turns)]
    assert not Events(outside).of("enter")
    assert len(Events(outside).of("wait")) > 100
    assert any(turns[1][0] <= entry.time <= turns[1][1] for entry in events.of("enter"))


def test_a_tiny_ring_loses_events_visibly_and_the_run_still_ends(processes, trace):
    busy = start_busy(processes, 100)
    probes = ["--root", "request", "--mark", "hot", "--max-overhead", "100%"]
    tracer = trace("-p", busy.pid, *probes, "--ring-kib", 8)
    cue(busy)
    time.sleep(1)
    finish(busy)
    roots = tracer.wait()
    assert tracer.stats["events_lost"] > 0 and Events.read(tracer.recording).of("loss")
    assert re.search(r"[1-9][\d,]* events lost", tracer.stdout)
    assert any(not root.attrs["waitspan.complete"] for root in roots)
    for root in roots:
        assert not root.attrs["waitspan.complete"] or len(root.events) == 100


@pytest.fixture(scope="module")
def many_functions(tmp_path_factory):
    """main() calls f0(), and each fN() calls f(2N+1)() and f(2N+2)(), up to f999()."""
    source = tmp_path_factory.mktemp("many") / "many.c"
    lines = ["volatile int calls;"]
    for n in reversed(range(1000)):
        children = "".join(f"f{child}();" for child in (2 * n + 1, 2 * n + 2) if child < 1000)
        lines.append(f"void f{n}(void) {{ {children} calls++; }}")
    source.write_text("\n".join([*lines, "int main(void) { f0(); return calls != 1000; }"]))
    return build_target(source, "-O0")


def test_a_whole_program_gives_its_call_tree(trace, many_functions):
    tracer = trace("--span", "*", "--max-overhead", "100%", "--", many_functions)
    spans = [span for root in tracer.wait() for span in root.walk()]
    calls = {span.name: span for span in spans if re.fullmatch(r"f\d+", span.name)}
    assert len(calls) == 1000 and calls["f0"].parent.name == "main"
    assert all(calls[f"f{n}"].parent.name == f"f{(n - 1) // 2}" for n in range(1, 1000))
    assert "exited with status" not in tracer.stderr


def test_many_classic_probes_need_force(needs_root, many_functions):
    command = ["trace", "--classic-probes", "--mark", "f1[0-9][0-9]", "--mark", "f0"]
    assert "--force" in waitspan(*command, "--", many_functions, status=2).stderr


def test_a_commands_first_library_call_is_seen_even_from_a_constructor(trace, tmp_path):
    library, program = tmp_path / "early.c", tmp_path / "main.c"
    library.write_text("void early(void) {} __attribute__((constructor)) void c(void) { early(); }")
    program.write_text("int main(void) { return 0; }")
    built = build_target(library, "-O0", "-shared", "-fPIC", name="libearly.so")
    command = build_target(program, "-Wl,--no-as-needed", str(built), name="loads_early")
    tracer = trace("--root", "early", "--", command)
    assert [root.name for root in tracer.wait()] == ["early"]
    assert not Events.read(tracer.recording).of("wait", "open_wait", state="stopped")


def test_under_sudo_a_command_runs_as_the_caller(needs_root):
    environment = {**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    result = waitspan("trace", "--", "sh", "-c", "id -u; id -G", env=environment)
    assert result.stdout.split()[:2] == [str(NOBODY)] * 2


@contextlib.contextmanager
def cgroup(hierarchy):
    group = Path(hierarchy) / f"waitspan-test-{os.getpid()}"
    (group / "inner").mkdir(parents=True)
    try:
        yield group
    finally:
        for folder in (group / "inner", group):
            for member in (folder / "cgroup.procs").read_text().split():
                (group.parent / "cgroup.procs").write_text(member)
            folder.rmdir()


def mounted_cgroups():
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    return [m[1] for m in mounts if m[2] == "cgroup2" or (m[2] == "cgroup" and "freezer" in m[3])]


@pytest.mark.parametrize("hierarchy", mounted_cgroups())
def test_a_cgroup_brings_its_newcomers_and_a_frozen_one_is_stopped(processes, trace, hierarchy):
    first, newcomer, outsider = (start_busy(processes, 1) for _ in range(3))
    with cgroup(hierarchy) as group:
        (group / "inner/cgroup.procs").write_text(str(first.pid))
        tracer = trace("--cgroup", group, "--root", "request", "--slower-than", "150ms")
        (group / "cgroup.procs").write_text(str(newcomer.pid))
        cue(first, newcomer, outsider)
        until(lambda: ask(newcomer)[1] > 0)
        assert ask(outsider)[1] == 0
        is_v1 = (group / "freezer.state").exists()
        switch = group / ("freezer.state" if is_v1 else "cgroup.freeze")
        try:
            switch.write_text("FROZEN" if is_v1 else "1")
            state = switch if is_v1 else group / "cgroup.events"
            until(lambda: re.search("FROZEN|frozen 1", state.read_text()))
            time.sleep(0.4)
        finally:
            switch.write_text("THAWED" if is_v1 else "0")
        finish(first)
        finish(newcomer)
        tracer.wait()
    events = Events.read(tracer.recording)
    assert {entry.tid for entry in events.of("enter")} == {first.pid, newcomer.pid}
    frozen = [wait for wait in events.of("wait", state="stopped") if wait.duration > SECOND / 5]
    assert {wait.tid for wait in frozen} == {first.pid, newcomer.pid}


def assert_one_message(result, cause, remedy):
    first, *rest = result.stderr.splitlines()
    assert first.startswith("waitspan: ") and cause in first
    assert all(line.startswith("  ") for line in rest) and remedy in "".join(rest)


@pytest.fixture
def as_nobody(needs_root):
    """as_nobody(capabilities, *arguments) runs waitspan from a place that anyone can reach."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        program = shutil.copy(WAITSPAN, folder)

        def run(capabilities, *arguments):
            held = ",".join(f"+{name}" for name in capabilities) or "-all"
            user = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
            command = ["setpriv", *user, f"--inh-caps={held}", f"--ambient-caps={held}", program]
            return subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)

        yield run


def test_without_root_it_says_to_use_sudo(as_nobody):
    result = as_nobody([], "trace", "-p", os.getpid())
    assert result.returncode == 1
    assert_one_message(result, "needs root", "sudo")
    doctor = as_nobody([], "doctor")
    assert doctor.returncode == 1 and re.search("FAILED +kernel.*needs root", doctor.stdout)


def test_the_documented_capabilities_are_enough(processes, as_nobody):
    busy = start_busy(processes, 1)
    cue(busy)
    rights = ["sys_admin", "sys_ptrace", "dac_read_search"]
    result = as_nobody(rights, "trace", "-p", busy.pid, "--root", "request", "--count", 5)
    assert result.returncode == 0 and "5 requests" in result.stdout, result.stderr


def test_without_btf_it_names_the_kernel_option(needs_root):
    hide = 'mount -t tmpfs none /sys/kernel/btf && exec "$0" trace -- true'
    if subprocess.run(["unshare", "--mount", "true"]).returncode:
        unavailable("cannot make a mount namespace")
    command = ["unshare", "--mount", "sh", "-c", hide, WAITSPAN]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert_one_message(result, "BTF", "CONFIG_DEBUG_INFO_BTF")


def test_what_is_no_live_process_is_refused(needs_root, processes, tmp_path):
    zombie = processes.start("true")
    os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
    threaded = processes.start(build_target("causes/deadlock.c"))
    threaded.stdout.readline()
    thread = max(set(map(int, os.listdir(f"/proc/{threaded.pid}/task"))) - {threaded.pid})
    for target, cause, remedy in [
        (["-p", 2**22 + 1], "no such process", "pidof"),
        (["-p", zombie.pid], "has exited", "still runs"),
        (["-p", thread], "is a thread", f"-p {threaded.pid}"),
        (["--cgroup", tmp_path], "not a cgroup", "/sys/fs/cgroup"),
        (["--", tmp_path / "absent"], "No such file", "path"),
    ]:
        assert_one_message(waitspan("trace", *target, status=1), cause, remedy)


def test_a_mistyped_function_gets_the_closest_and_leaves_no_probe(needs_root, processes):
    busy = start_busy(processes, 1)
    cue(busy)
    result = waitspan("trace", "-p", busy.pid, "--span", "hot", "--root", "reqest", status=1)
    assert_one_message(result, '"reqest"', "closest: request")
    assert ask(busy)[1] == 0


def test_a_command_whose_probes_fail_never_runs(needs_root, tmp_path):
    waitspan("trace", "--root", "no_such_function", "--", "touch", tmp_path / "ran", status=1)
    assert not (tmp_path / "ran").exists()
