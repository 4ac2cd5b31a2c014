"""What other compilers, linkers and C libraries make gives the right spans, or else a notice."""

import re
import shlex
import subprocess
import time

import pytest
from support.programs import TARGETS, WAITSPAN
from support.rounds import (
    build,
    call_counts,
    compiler,
    finish,
    listed,
    play,
    run,
    start,
    trace_round,
)

MS = 1_000_000
NO_TABLES = "-fno-asynchronous-unwind-tables"


@pytest.fixture
def made(tmp_path):
    """Compiles one of the programs by a command such as "clang -g"."""

    def make(source, command):
        name, *flags = command.split()
        program = tmp_path / source.split(".")[0]
        optimise = "-O" if name == "rustc" else "-O2"
        run(compiler(name), optimise, "-o", program, TARGETS / "binaries" / source, *flags)
        return program

    return make


def symbols_of(program):
    return subprocess.check_output(["nm", program], text=True)


def stacks_of(root):
    """Of its naps. One whose wake-up the kernel dropped is "unknown", and has its stack too."""
    return [
        span.attrs["code.stacktrace"]
        for span in root.walk()
        if span.name in ("wait sleep", "wait unknown")
    ]


def own_frames(stack, program):
    """The frames that lie in the program's source, by name, even if it has been stripped."""
    source = (TARGETS / "binaries" / f"{program.name}.c").read_text()
    frames = [line.split()[0] for line in stack.splitlines()]
    for number, frame in enumerate(frames):
        if frame.startswith(f"{program.name}+0x"):
            call = hex(int(frame.split("+")[1], 16) - 1)
            frames[number] = subprocess.getoutput(f"addr2line -fe {program} {call}").split()[0]
    return [frame for frame in frames if re.search(rf"^\w.* {re.escape(frame)}\(", source, re.M)]


def stripped(program):
    copy = program.parent / "stripped" / program.name
    copy.parent.mkdir()
    run("strip", "-o", copy, program)
    return copy


@pytest.mark.parametrize(
    "command, part, strip",
    [
        ("gcc", "handle.cold", False),
        ("clang -fbasic-block-sections=all", "handle.__part.", False),
        ("clang -fbasic-block-sections=all", "handle.__part.", True),
    ],
)
def test_a_function_in_parts_is_one_function(trace, processes, made, command, part, strip):
    program = made("scattered.c", command)
    assert part in symbols_of(program)
    [(address, _, _)] = listed(program, "handle*")
    target = start(processes, stripped(program) if strip else program)
    _, roots = trace_round(trace, target, "--root", address if strip else "handle")
    assert [root.attrs.get("waitspan.call.ended_by") for root in roots] == [None] * 6
    assert all(b.start - a.end >= 10 * MS for a, b in zip(roots, roots[1:], strict=False))


def advised(tracer, function):
    """What the notice about a function that only starts a coroutine says to probe."""
    pattern = rf"{function} only starts a coroutine.*\n.*probe '(.*)'"
    return re.search(pattern, tracer.stderr).group(1)


@pytest.mark.parametrize("command", ["g++ -std=c++20", "clang++ -std=c++20"])
def test_a_cpp_coroutine_gets_advice_that_works(trace, processes, made, command):
    program = made("coroutines.cc", command)
    probes = ["--root", "serve", "--root", "serve_at_once"]
    tracer, roots = trace_round(trace, start(processes, program), *probes)
    assert call_counts(roots) == {"shop::serve": 3, "shop::serve_at_once": 3}
    assert tracer.stderr.count("a coroutine") == 1

    body = advised(tracer, "shop::serve")
    tracer, roots = trace_round(trace, start(processes, program), "--root", body)
    assert f"{body} resumes a coroutine" in tracer.stderr
    assert sum(root.total("sleep") >= 9 * MS for root in roots) == 3

    whole = shlex.split(re.search("to time it whole: (.*)", tracer.stderr).group(1))
    _, roots = trace_round(trace, start(processes, program), *whole)
    assert [root.duration >= 15 * MS for root in roots] == [True] * 3


@pytest.mark.parametrize(
    "source, command, function, said",
    [
        ("merged.c", "gcc -g", "refund", "refund may share its code with charge"),
        ("merged.c", "gcc -g -fno-ipa-icf", "refund", None),
        ("split.c", "gcc", "flush", "flush was split"),
        ("imported.c", "clang -g -flto=thin -fuse-ld=lld", "handle", "handle is also inlined"),
        ("imported.c", "clang -g -flto -fuse-ld=lld", "handle", "handle is also inlined"),
        ("imported.c", "clang -g", "handle", None),
    ],
)
def test_calls_that_the_compiler_merged_or_inlined_get_a_notice(
    trace, processes, made, source, command, function, said
):
    other = TARGETS / "binaries/exported.c" if source == "imported.c" else ""
    target = start(processes, made(source, f"{command} {other}"))
    tracer, _ = trace_round(trace, target, "--root", function)
    notices = re.findall(
        r"\w+ (?:may share its code with \w+|was split|is also inlined)", tracer.stderr
    )
    assert notices == ([said] if said else [])


@pytest.mark.parametrize("mangling", ["", "-C symbol-mangling-version=v0"], ids=["default", "v0"])
def test_rust_methods_are_found_and_async_fns_get_advice(trace, processes, made, mangling):
    program = made("methods.rs", f"rustc --edition 2021 {mangling}")
    methods = ["Shelf::restock", "methods::Till::open", "Till::count", "Till::close"]
    probes = [word for name in [*methods, "serve", "boxed", "plain"] for word in ("--root", name)]
    tracer, roots = trace_round(trace, start(processes, program), *probes)
    last_words = [root.name.split("::")[-1] for root in roots]
    assert last_words == ["restock", "open", "count", "close", "serve", "boxed", "plain"]
    assert roots[1].name == "methods::Till::open"
    assert listed(program, "Count::count") == listed(program, "Till::count")
    assert tracer.stderr.count("a coroutine") == 2

    bodies = [advised(tracer, name) for name in ("serve", "boxed")]
    probes = ["--root", bodies[0], "--root", bodies[1]]
    tracer, [served, boxed] = trace_round(trace, start(processes, program), *probes)
    assert tracer.stderr.count("resumes a coroutine") == 2
    assert served.duration >= 10 * MS and boxed.duration >= 5 * MS


@pytest.mark.parametrize(
    "command",
    [
        "gcc",
        "musl-gcc",
        "musl-gcc -static",
        "gcc -DBY_CONTEXT",
        "gcc -DUNSEEN -DSTACK_BYTES=2000000",
    ],
)
def test_coroutines_that_switch_by_jumps_keep_their_own_calls(trace, processes, made, command):
    target = start(processes, made("hops.c", f"{command} -U_FORTIFY_SOURCE"))
    who = " attr.who=(i32)arg0"
    probes = ["--root", "handle" + who, "--span", "finish" + who, "--span", "give_up" + who]
    _, roots = trace_round(trace, target, *probes)
    assert [root.attrs["who"] for root in sorted(roots, key=lambda root: root.end)] == [2, 0, 3, 1]
    for root in roots:
        calls = [span for span in root.children if span.attrs["waitspan.kind"] == "call"]
        own = [span for span in calls if not span.attrs.get("waitspan.foreign")]
        assert [(span.name, span.attrs["who"]) for span in own] == [
            (name, root.attrs["who"]) for name in ("give_up", "finish")
        ]
        assert root.duration >= 20 * MS and "waitspan.call.ended_by" not in root.attrs


@pytest.mark.parametrize("linker", ["lld", "gold"])
def test_folded_functions_are_named_together(trace, processes, made, linker):
    program = made("twins.c", f"gcc -ffunction-sections -fuse-ld={linker} -Wl,--icf=all")
    probes = ["--root", "request", "--mark", "refund", "--mark", "usleep", "--mark", "libc:open"]
    tracer, [root] = trace_round(trace, start(processes, program), *probes)
    assert re.findall(r"(\w+) shares its code with (\w+)", tracer.stderr) == [("refund", "charge")]
    assert root.attrs["waitspan.culprit.function"] == "charge or refund"
    assert "[same code as refund]" in listed(program, "charge")[0][2]


@pytest.mark.parametrize(
    "command", ["gcc", "gcc -g", "clang -fno-omit-frame-pointer", "musl-gcc", "musl-gcc -static"]
)
def test_stacks_reach_main_without_unwind_tables(trace, processes, made, command):
    program = made("bare.c", f"{command} {NO_TABLES} -fno-unwind-tables")
    probes = ["--root", "request", "--root", "jumps_on"]
    _, [root, jumper] = trace_round(trace, start(processes, program), *probes)
    callers = ["request", "serve_forever", "main"]
    assert [own_frames(stack, program) for stack in stacks_of(root)] == [
        ["nap", "with_alloca", "with_registers", *callers],
        ["nap", "on_signal", *callers],
    ]
    assert root.attrs["waitspan.culprit.function"] == "nap"
    assert jumper.duration >= 15 * MS


def test_stripped_code_without_tables_is_unwound_but_not_probed(trace, processes, made):
    program = made("bare.c", f"musl-gcc {NO_TABLES} -fno-omit-frame-pointer")
    [(address, _, _)] = listed(program, "request")
    target = start(processes, stripped(program))
    command = [WAITSPAN, "trace", "-p", str(target.pid), "--root", address]
    refusal = subprocess.run(command, capture_output=True, text=True)
    assert refusal.returncode == 2 and "neither a symbol nor unwind tables" in refusal.stderr

    _, roots = trace_round(trace, target, "--root", "usleep")
    assert own_frames(stacks_of(roots[0])[0], program) == [
        *("nap", "with_alloca", "with_registers", "request", "serve_forever", "main")
    ]


@pytest.mark.parametrize(
    "flags, arguments", [("-pie", []), ("-Wl,-z,noseparate-code", ["in a file"])]
)
def test_code_on_copied_pages_is_said_to_be_out_of_reach(trace, processes, flags, arguments):
    program = build("on_copied_pages.c", flags, name=f"on_copied_pages{len(arguments)}")
    target = start(processes, program, *arguments)
    probes = ["--span", "request", "--root", "usleep", "--force"]
    tracer, [root] = trace_round(trace, target, *probes)
    assert re.search("cannot probe request .* anonymous memory", tracer.stderr)
    assert "not called" not in tracer.stderr
    assert re.search(r"\brequest\b.*\bmain\b", stacks_of(root)[0], re.S)


def test_so_is_code_that_a_command_moves_as_it_starts(trace):
    tracer = trace("--root", "request", "--", build("on_copied_pages.c"))
    tracer.wait_for_message("anonymous memory", timeout=10)
    assert tracer.wait() == [] and "not called" not in tracer.stderr


def test_a_thread_has_the_name_that_it_had_then(trace, processes):
    _, roots = trace_round(trace, start(processes, build("renames.c")), "--root", "handle")
    for root, job in zip(roots, ["backup", "compact", "scrub"], strict=True):
        assert {span.attrs["thread.name"] for span in [root, *root.named("wait sleep")]} == {job}
        assert root.attrs["waitspan.culprit.thread"] == job


@pytest.mark.parametrize("offset", ["86400", "-20"])
def test_a_tracer_in_a_time_namespace_has_the_right_dates(trace, processes, offset):
    target = start(processes, build("steps.c"))
    shifted = ["unshare", "--time", f"--monotonic={offset}", f"--boottime={offset}", WAITSPAN]
    tracer = trace("-p", target.pid, "--root", "request", program=shifted)
    before = time.time_ns()
    play(target)
    after = time.time_ns()
    finish(target)
    [root] = tracer.wait()
    assert before - MS <= root.start <= root.end <= after + MS
