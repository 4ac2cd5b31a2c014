"""A traced program prints what it prints untraced, however its calls end, and each is counted."""

import pytest
from support.programs import TARGETS, waitspan
from support.rounds import build, call_counts, compiler, run, start, trace_round, untraced

MILLISECOND = 1_000_000


def probes(root, *spans, fields=""):
    return ["--root", root + fields, *(w for span in spans for w in ("--span", span + fields))]


def ends_before_the_nap(span, root, nap=20 * MILLISECOND):
    """The targets sleep after a call has ended, so a span that was left open would hold that."""
    return root.end - span.end >= nap


@pytest.fixture(params=["", " attr.result=ret"], ids=["branches", "returns"])
def fields(request):
    """A function whose result is read is probed at each `ret`, not at the branches to it."""
    return request.param


@pytest.mark.parametrize("mode", [[], ["seccomp"]])
def test_recursion_longjmp_and_tail_calls(trace, processes, fields, mode):
    command = [build("leaves_oddly.c"), *mode]
    spans = ["recurse", "jump_out", "tail_call", "indirect_tail_call", "nap"]
    target = start(processes, *command)
    tracer, [root] = trace_round(trace, target, *probes("request", *spans, fields=fields))
    assert tracer.target_output == untraced(*command)
    assert call_counts([root]) == dict(zip(["request", *spans], [1, 100, 3, 1, 1, 2], strict=True))
    assert [len(span.named("recurse")) for span in root.named("recurse")] == [*range(100, 0, -1)]
    assert all(ends_before_the_nap(s, root, 190 * MILLISECOND) for s in root.named("jump_out"))
    for name, left in (("tail_call", 120), ("indirect_tail_call", 50)):
        [span] = root.named(name)
        assert span.parent is root and len(span.named("nap")) == 1
        assert span.duration >= 20 * MILLISECOND
        assert ends_before_the_nap(span, root, left * MILLISECOND)


def test_a_root_that_ends_in_a_tail_call_lasts_until_that_returns(trace, processes):
    target = start(processes, build("leaves_oddly.c"))
    _, roots = trace_round(trace, target, "--root", "tail_call", "--root", "indirect_tail_call")
    assert [root.name for root in roots] == ["tail_call", "indirect_tail_call"]
    assert all(root.duration >= 20 * MILLISECOND for root in roots)
    assert roots[1].start - roots[0].end >= 50 * MILLISECOND


@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_cpp_exceptions_and_thread_exit_run_their_destructors(trace, processes, fields, linking):
    program = build("throws.cc", linking, name=f"throws{linking}")
    arguments = probes("shop::request", "checkout", "pay", fields=fields)
    tracer, roots = trace_round(trace, start(processes, program), *arguments)
    assert tracer.target_output == untraced(program)
    assert len(roots) == 4
    for root in roots:
        assert call_counts([root]) == {"shop::request": 1, "shop::checkout": 1, "shop::pay": 1}
        assert ends_before_the_nap(root.named("shop::checkout")[0], root)


@pytest.mark.parametrize("flags", [[], ["-DBOOST_FIBERS", "-lboost_context"]])
def test_fibers_that_take_turns_each_get_their_own_call(trace, processes, flags):
    program = build("fibers.cc", *flags, name=f"fibers{len(flags)}")
    arguments = probes("serve attr.fiber=(i32)arg0", "await_reply attr.fiber=(i32)arg0")
    tracer, roots = trace_round(trace, start(processes, program), *arguments)
    assert tracer.target_output == untraced(program)
    assert call_counts(roots) == {"serve": 3, "await_reply": 3}
    assert [root.attrs["fiber"] for root in sorted(roots, key=lambda root: root.end)] == [1, 2, 0]
    for root in roots:
        [reply] = [span for span in root.children if span.name == "await_reply"]
        assert reply.attrs["fiber"] == root.attrs["fiber"]
        assert reply.duration >= 20 * MILLISECOND


def test_rust_panics_are_still_caught(trace, processes, tmp_path):
    program = tmp_path / "panics"
    run(compiler("rustc"), "-O", "-o", program, TARGETS / "binaries/panics.rs")
    arguments = probes("panics::request", "panics::pay")
    tracer, roots = trace_round(trace, start(processes, program), *arguments)
    assert tracer.target_output == untraced(program)
    assert call_counts(roots) == {"panics::request": 4, "panics::pay": 4}
    assert all(ends_before_the_nap(root.named("panics::pay")[0], root) for root in roots)


def test_go_functions_are_refused_but_its_waits_are_seen(trace, processes, tmp_path):
    program = tmp_path / "naps"
    run(compiler("go"), "build", "-o", program, TARGETS / "binaries/naps.go")
    target = start(processes, program)
    refusal = waitspan("trace", "-p", target.pid, "--root", "main.request", status=1).stderr
    assert "Go functions can't be probed" in refusal
    reader = processes.start("cat", stdin=target.stdout)
    tracer = trace("-p", reader.pid, "-p", target.pid, "--root", "libc:read")
    for _ in range(3):
        print(file=target.stdin, flush=True)
        assert reader.stdout.readline() == "ready\n"
    root = [root for root in tracer.stop() if not root.attrs.get("waitspan.unfinished")][-1]
    assert root.attrs["waitspan.cause"] == "sleep"
    assert root.attrs["waitspan.culprit.pid"] == target.pid
    assert root.attrs["waitspan.culprit.function"] == "main.request"
