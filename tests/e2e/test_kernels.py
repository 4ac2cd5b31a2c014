"""The core of tracing, on this machine's kernel and on those of WAITSPAN_KERNELS in a guest."""

import collections
import functools
import json
import os
from pathlib import Path

import pytest
from support import events as flags
from support.events import Events
from support.locks import HOLDERS, last_holders
from support.machines import GuestMachine, OtherBuild, ThisMachine, need_other_build
from support.paths import assert_adds_up, assert_mostly, blames
from support.programs import build_target
from support.traces import read_jsonl

pytestmark = pytest.mark.timeout(900)  # the first test on the old kernel waits for all its scripts

MILLISECOND = 1_000_000
FUTEX, IO_GETEVENTS = 202, 208
PROGRAMS = [
    *("capture/waits.c", "capture/values.c", "capture/busy.c", "binaries/usdt.c"),
    *("binaries/throws.cc", "causes/lock_chain.c", "causes/computes.c", "causes/deadlock.c"),
    *("causes/timeout_beside_spinner.c", "capture/locks.c"),
]
PRELUDE = """
trace() { waitspan trace -o run.wspan -o traces.jsonl --max-rate 0 --max-overhead 100% "$@"; }
await() { until grep -qs "$1" "$2"; do kill -0 $!; sleep 0.1; done; }
start() {
    mkfifo input; "$@" <input >output & target=$!; exec 3>input
    await . output
}
"""
SCRIPTS = {
    "waits": "trace --span 'waits:on_*' --span post_later -- waits $WARM_UP",
    "values": """
        trace --mark 'classify if=(i32)arg0>-2 if=(i32)arg0-2<0 attr.n=(i32)arg0' \\
            --mark 'classify if=(i32)arg0==1' --mark 'classify if=(u32)arg0>4000000000' \\
            --root 'inspect attr.a=i8(arg0) attr.b=u16(arg0+2) attr.c=i32(arg0+4) attr.d=arg1
                attr.e=arg2 attr.f=arg3 attr.g=arg4 attr.h=arg5+10 attr.i=u16(u64(arg0+8)+2)
                attr.j=u64(&counter) attr.k=str(u64(arg0+16)) attr.l=str(u64(u64(arg0+8)+16))
                attr.m=ret send.key=arg1,arg2' -- values
    """.replace("\n                ", " "),
    "usdt": """
        echo | trace --root request --mark 'usdt:shop:sold attr.a=arg0 attr.b=str(arg1)' -- usdt
    """,
    "throws": """
        echo | throws >untraced
        echo | trace --root shop::request --span checkout --span pay -- throws >traced
    """,
    "lock_chain": "trace --root request --span 'hold_and_*' -- lock_chain",
    "timeout": "trace --root request -- timeout_beside_spinner",
    "throttled": """
        start computes
        if [ -e /sys/fs/cgroup/cpu/cpu.cfs_quota_us ]; then
            group=/sys/fs/cgroup/cpu/waitspan-test-$target; mkdir $group
            echo 25000 >$group/cpu.cfs_period_us; echo 2000 >$group/cpu.cfs_quota_us
        else
            group=/sys/fs/cgroup/waitspan-test-$target; mkdir $group
            echo 2000 25000 >$group/cpu.max
        fi
        trap 'exec 3>&-; wait; rmdir $group' EXIT
        echo $target >$group/cgroup.procs
        trace --cgroup $group --root request 2>messages 3>&- &
        await tracing messages; echo >&3; wait $!
    """,
    "deadlock": "start deadlock; trace -p $target --duration ${WARM_UP:-2}s --json",
    "locks": """
        touch file; mkfifo never; exec 4<>never
        for lock in flock 1 5; do
            locks file $lock <never >$lock & owners="$owners $!"; await ready $lock
        done
        trap 'kill $owners' EXIT
        start locks file
        waitspan trace -p $target -o run.wspan 2>messages 3>&- &
        await tracing messages; echo >&3; await blocked output
        timed=$(dirname $(grep -lx timed /proc/$target/task/*/comm))
        await '^34 ' $timed/syscall # it has timed out, and is in pause()
        kill $!; wait $!
    """,
    "killed": """
        start busy 10; echo >&3
        waitspan trace -p $target --root request --span hot --max-overhead 100% 2>messages 3>&- &
        await tracing messages
        ask() {
            lines=$(wc -l <output); echo >&3
            until [ $(wc -l <output) -gt $lines ]; do sleep 0.1; done
        }
        ask; kill -9 $!; wait $! || true
        for attempt in $(seq 100); do ask; tail -n 1 output | grep -q ' 0$' && break; done
        exec 3>&-; wait $target
    """,
    "doctor": "waitspan doctor",
    "unsafe_reads": """
        export WAITSPAN_KERNEL_RELEASE=6.1.35
        start computes; trace -p $target --root request 2>messages 3>&- &
        await tracing messages; sleep ${WARM_UP:-0}; echo >&3; wait $!; cat messages >&2
    """,
}
SCRIPTS["other_build"] = "PATH=$OTHER_BUILD:$PATH" + SCRIPTS["values"]
GUESTS = os.environ.get("WAITSPAN_KERNELS", "6.1-cloud").split()
MACHINES = {"this": ThisMachine, "other build": OtherBuild}
MACHINES |= {f"linux{kernel}": functools.partial(GuestMachine, kernel) for kernel in GUESTS}


@pytest.fixture(scope="module", params=MACHINES.values(), ids=MACHINES)
def machine(request, needs_root):
    scripts = {name: PRELUDE + script for name, script in SCRIPTS.items()}
    started = request.param(scripts, [build_target(source) for source in PROGRAMS])
    yield started
    started.close()


def events_of(outcome):
    return Events.read(outcome.folder / "run.wspan")


def roots_of(outcome):
    roots = read_jsonl(outcome.folder / "traces.jsonl")
    for root in roots:
        assert_adds_up(root)
    return roots


@pytest.fixture(scope="module")
def waits(machine):
    outcome = machine.run("waits")
    events = events_of(outcome)
    events.outcome = outcome
    return events


def longest(waits, function):
    return max(waits.blocked_in(function), key=lambda wait: wait.duration)


def woken(waits):
    """The kernel drops an interrupt's wake-up now and then, so one may have none."""
    seen = [wait for wait in waits if wait.wake != "none"]
    assert len(seen) >= len(waits) - 1
    return seen


def test_the_stream_starts_ticks_and_is_in_order(waits):
    assert [event.type for event in waits[:2]] == ["start", "tick"]
    assert waits[-1].type == "tick" and waits[-1].events_lost == 0
    late = sum(after.time < before.time for before, after in zip(waits, waits[1:], strict=False))
    assert late <= len(waits) // 100
    ticks = [tick.time for tick in waits.of("tick")]
    assert {b - a for a, b in zip(ticks[:-2], ticks[1:-1], strict=True)} == {100 * MILLISECOND}


def test_a_futex_wait_names_its_word_and_its_waker(waits):
    wait = longest(waits, "on_futex")
    assert (wait.state, wait.syscall, wait.wake) == ("blocked", FUTEX, "task")
    assert wait.futex and wait.waker.name == "poster"
    assert wait.start < wait.woken <= wait.time


def test_a_joined_thread_wakes_its_joiner_before_it_is_gone(waits):
    wait = longest(waits, "on_join")
    (gone,) = waits.of("thread_exit", thread="lingerer")
    assert wait.waker.name == "lingerer" and wait.woken <= gone.time


def test_a_new_thread_waits_from_its_creation(waits):
    tid = waits.of("thread", name="poster")[0].tid
    birth, first = waits.of("thread", tid=tid)[0], waits.of("wait", tid=tid)[0]
    assert (first.state, first.start) == ("new", birth.time)
    assert first.waker.tid == birth.creator == birth.pid


@pytest.mark.parametrize("function", ["on_timer", "on_socket_timeout"])
def test_a_timer_is_the_waker_and_not_the_task_that_it_interrupts(waits, function):
    timeouts = [wait for wait in waits.blocked_in(function) if wait.duration >= 20 * MILLISECOND]
    assert len(timeouts) >= 4
    assert {(wait.wake, wait.waker) for wait in woken(timeouts)} == {("timer", None)}


@pytest.mark.parametrize(
    "function, kind, name",
    [
        ("on_pipe", "pipe", "pipe:["),
        ("on_poll", "pipe", "pipe:["),
        ("on_tcp", "tcp", "127.0.0.1"),
        ("on_tcp6", "tcp", "127.0.0.1"),
        ("on_unix", "unix", "waits.sock"),
    ],
)
def test_a_reader_is_woken_by_the_writer_and_names_what_it_read(
    machine, waits, function, kind, name
):
    wait = longest(waits, function)
    # Linux 6.1 leaves packets to ksoftirqd once that is awake, and the sender is then not known.
    if not (machine.is_old and kind == "tcp" and wait.wake == "network"):
        assert (wait.wake, wait.waker.name) == ("task", "writer")
    assert wait.object.kind == kind and wait.object.name.startswith(name)
    if function == "on_tcp":
        assert wait.object.port == int(waits.outcome.stdout.split()[0])


@pytest.mark.parametrize("function", ["on_sync", "on_direct_read"])
def test_a_wait_for_a_file_has_its_path_and_device_and_no_user_waker(waits, function):
    wait = max(woken(waits.blocked_in(function)), key=lambda wait: wait.duration)
    assert (wait.object.kind, wait.object.name) == ("file", f"{waits.outcome.path}/waits.data")
    assert wait.object.device
    assert wait.wake in ("block", "kthread", "interrupt")


def test_asynchronous_io_names_its_disk(waits):
    completions = waits.blocked_in("on_aio").of("wait", syscall=IO_GETEVENTS)
    named = [wait.object for wait in completions if wait.object]
    assert named and {disk.kind for disk in named} == {"device"}
    assert longest(waits, "on_sync").object.device.startswith(named[0].name)


def test_a_major_fault_is_a_wait_outside_any_system_call(waits):
    faults = [wait for wait in waits.blocked_in("on_fault") if wait.flags & flags.IOWAIT]
    assert faults and all(wait.flags & flags.FAULT and wait.syscall == -1 for wait in faults)


def test_a_child_is_followed_through_a_stop_and_an_exec(waits):
    # Any process that has had the CPU may be there too, under the same name.
    pids = {thread.pid for thread in waits.of("thread", tracking="traced")}
    parent, forked, replaced = [
        p for p in waits.of("process") if p.pid in pids and p.name in ("waits", "sleep")
    ]
    assert (forked.parent, forked.executable) == (parent.pid, parent.executable)
    assert (replaced.pid, replaced.name) == (forked.pid, "sleep")
    assert waits.during("on_stop").tid == forked.pid
    assert longest(waits, "on_stop").state == "stopped"
    assert waits.of("thread_exit", tid=forked.pid)


def test_long_waits_their_wakers_and_long_runs_have_stacks(waits):
    def stacks(kind, start, end, tid):
        samples = waits.of("sample", kind=kind, tid=tid)
        return [sample.functions for sample in samples if start <= sample.at <= end]

    wait = longest(waits, "on_futex")
    own = stacks("wait", wait.start, wait.time, wait.tid)[-1]
    assert own.index("do_futex") < own.index("on_futex") < own.index("main")
    (waker,) = stacks("waker", wait.start, wait.time, wait.tid)
    assert "post_later" in waker
    run = waits.during("on_cpu")
    assert any("on_cpu" in stack for stack in stacks("cpu", run[0].time, run[-1].time, run.tid))


@pytest.mark.parametrize("function", ["on_tcp", "on_tcp6", "on_unix"])
def test_both_ends_of_a_socket_agree_on_its_bytes(machine, waits, function):
    if machine.is_old:
        assert not waits.of("send", "receive")
        assert waits.outcome.stderr.count("no socket tracepoints") == 1
        return
    (received,) = waits.during(function).of("receive")
    sends = waits.of("send", outgoing=received.incoming)
    early, sent = [send for send in sends if send.time >= waits.during(function)[0].time][:2]
    assert early.flags & flags.EARLY and early.time <= received.time
    assert (sent.length, received.length, sent.incoming) == (5, 5, received.outgoing)
    assert sent.position == early.position == received.position
    assert received.flags & flags.DRAINED
    assert bool(received.flags & flags.POSITIONED) == (function != "on_unix")
    assert bool(received.flags & flags.SERVER) == (function != "on_tcp")
    assert (sent.flags ^ received.flags) & flags.SERVER


def hash_mix(state, value):
    mask = (1 << 64) - 1
    state = ((state ^ value) * 0x9E3779B97F4A7C15 + 0x632BE59BD9B4E019) & mask
    state = ((state ^ state >> 32) * 0xD6E8FEB86659FD93) & mask
    return state ^ state >> 32


def test_expressions_read_what_the_program_has_and_a_bad_pointer_nothing(machine):
    events = events_of(machine.run("values"))
    good, bad = [entry.values for entry in events.of("enter", function="inspect")]
    key = good.pop(13)
    assert key % (1 << 64) == hash_mix(hash_mix(0, 1), 2)
    assert good == dict(enumerate([-2, 65535, -5, 1, 2, 3, 4, 15, 9, 77, "first", "x" * 511]))
    assert bad == {3: 1, 4: 2, 5: 3, 6: 4, 7: 15, 9: 77, 13: key}
    assert [end.values for end in events.of("exit", function="inspect")] == [{12: -15}, {12: 0}]
    assert events[-1].bad_reads == 6


def test_the_other_releases_compiler_makes_programs_that_load_and_read_the_same(machine):
    need_other_build()

    def values(name):
        return [entry.values for entry in events_of(machine.run(name)).of("enter", "exit")]

    assert values("other_build") == values("values") != []


def test_conditions_choose_lines_by_sign_and_drop_other_calls(machine):
    entries = events_of(machine.run("values")).of("enter", function="classify")
    assert [(entry.lines, entry.values.get(0)) for entry in entries] == [
        *((0b100, None), (0b101, -1), (0b001, 0), (0b011, 1))
    ]


def test_a_usdt_probe_raises_its_semaphore_and_has_its_arguments(machine):
    outcome = machine.run("usdt")
    (root,) = roots_of(outcome)
    assert "watched" in outcome.stdout
    assert [(attrs["a"], attrs["b"]) for _, attrs in root.events] == [(-3, "pear")]


def test_exceptions_pass_through_probed_frames(machine):
    outcome = machine.run("throws")
    untraced = (outcome.folder / "untraced").read_text()
    assert "declined" in untraced and (outcome.folder / "traced").read_text().startswith(untraced)
    names = collections.Counter(span.name for root in roots_of(outcome) for span in root.walk())
    assert (names["shop::request"], names["shop::checkout"], names["shop::pay"]) == (4, 4, 4)
    assert len(events_of(outcome).of("unwind", exit="thrown")) == 2


def test_a_lock_behind_a_lock_blames_the_holder_that_sleeps(machine):
    roots = roots_of(machine.run("lock_chain"))
    assert len(roots) == 20
    assert_mostly(roots, lambda root: blames(root, "sleep", thread="sleeper"), part=0.75)


def test_a_timeout_does_not_blame_a_spinning_thread(machine):
    roots = roots_of(machine.run("timeout"))
    assert len(roots) == 20
    assert_mostly(roots, lambda root: root.total("sleep"), part=0.9, excuses=["unknown"])
    assert "spinner" not in {span.attrs["thread.name"] for root in roots for span in root.walk()}


def test_a_traced_cgroup_with_a_cpu_limit_is_throttled(machine):
    roots = roots_of(machine.run("throttled"))
    assert len(roots) == 20
    assert_mostly(roots, lambda root: blames(root, "throttled"), part=0.75)


def test_a_deadlock_from_before_the_attach_has_its_futexes_and_stacks(machine):
    outcome = machine.run("deadlock")
    first, second = (outcome.folder / "output").read_text().split()
    blocked = {
        t["thread"]: (t["on"], t.get("function")) for t in json.loads(outcome.stdout)["blocked"]
    }
    assert blocked["debtor"] == (f"futex {second}", "debit")
    assert blocked["creditor"] == (f"futex {first}", "credit")
    assert all(wait.flags & flags.START_UNSEEN for wait in events_of(outcome).of("open_wait"))


def test_waits_that_are_open_or_cut_short_name_the_holders_of_their_locks(machine):
    events = events_of(machine.run("locks"))
    holders = last_holders(events)
    assert {name: holders[name] for name in HOLDERS} == HOLDERS
    (timed_out,) = events.of("wait", thread="timed", syscall=FUTEX, state="blocked")
    assert timed_out.wake in ("timer", "none")  # the kernel drops a wake-up now and then
    (signalled,) = [w for w in events.of("wait", thread="signalled") if w.flags & flags.SIGNALLED]
    assert timed_out.lock_holder.name == signalled.lock_holder.name == "holder"


def test_killing_the_tracer_restores_the_code_and_the_target_finishes_right(machine):
    lines = (machine.run("killed").folder / "output").read_text().splitlines()
    bytes_changed = [int(line.split()[1]) for line in lines[1:]]
    assert bytes_changed[0] >= 3 and bytes_changed[-1] == 0


def test_a_kernel_that_could_deadlock_gets_no_stack_copied(machine):
    outcome = machine.run("unsafe_reads")
    if not machine.kernel and " __check_object_size\n" not in Path("/proc/kallsyms").read_text():
        pytest.skip("without CONFIG_HARDENED_USERCOPY no release can deadlock")
    assert "could deadlock this kernel" in outcome.stderr
    samples = events_of(outcome).of("sample", kind="cpu")
    assert samples and not any({"request", "main"} <= set(s.functions) for s in samples)
    assert len(roots_of(outcome)) == 20


def test_doctor_says_what_the_kernel_lacks(machine):
    lines = [line for line in machine.run("doctor").stdout.splitlines() if line[0] != " "]
    grades = {line[9:24].strip(): line.split()[0] for line in lines}
    assert grades["kernel"] == grades["wakers"] == grades["CPU stacks"] == "ok"
    assert grades["user stacks"] == "ok"
    limited = {subject for subject, grade in grades.items() if grade == "limited"}
    if machine.kernel and not machine.is_old:
        assert limited == {"wait stacks"}
    if machine.is_old:
        assert limited == {"probes", "forks", "sockets", "memory", "network", "wait stacks"}
