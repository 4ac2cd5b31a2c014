"""Long waits and long computations name their functions, with no frame pointers to follow."""

import re

import pytest
from support.rounds import build, run, start, trace_round


def in_order(text, *names):
    return re.search(r"\b.*\b".join(names), text, re.DOTALL)


def longest_wait(root):
    waits = [span for span in root.children if span.attrs["waitspan.kind"] == "wait"]
    return max(waits, key=lambda span: span.duration)


@pytest.mark.parametrize("flags", ["-fomit-frame-pointer", "-static"])
def test_a_wait_and_its_cause_have_whole_stacks(trace, processes, flags):
    target = start(processes, build("deep_waits.c", flags, name=f"deep_waits{flags}"))
    tracer, [root] = trace_round(trace, target, "--root", "write_request")
    stack = longest_wait(root).attrs["code.stacktrace"]
    assert in_order(stack, "futex_wait", "await_flush", "make_room", "write_request", "main")
    waker = longest_wait(root).attrs["waitspan.waker.stacktrace"]
    assert in_order(waker, "futex_wake", "publish", "flush_table")
    assert "bpf" not in stack + waker
    [sleep] = [span for span in root.named("wait sleep") if span.attrs["thread.id"] != target.pid]
    assert in_order(sleep.attrs["code.stacktrace"], "throttle", "flush_table", "flusher")
    assert root.attrs["waitspan.culprit.function"] == "throttle"
    assert "throttle" in root.attrs["waitspan.summary"] and "throttle" in tracer.stdout


def test_a_long_computation_names_its_function(trace, processes):
    target = start(processes, build("deep_waits.c"))
    tracer, [root] = trace_round(trace, target, "--root", "compress_request")
    assert "compress_block" in tracer.stdout
    assert root.total("cpu") >= 100_000_000


def test_a_stripped_function_is_not_named_after_its_neighbour(trace, processes, tmp_path):
    program = tmp_path / "deep_waits"
    run("objcopy", "--strip-debug", "-N", "make_room", build("deep_waits.c"), program)
    _, [root] = trace_round(trace, start(processes, program), "--root", "write_request")
    lines = longest_wait(root).attrs["code.stacktrace"].splitlines()
    [inner] = [number for number, line in enumerate(lines) if "await_flush" in line]
    assert re.fullmatch(r"deep_waits\+0x[0-9a-f]+", lines[inner + 1].strip())
    assert "write_request" in lines[inner + 2]
