"""However a function was compiled, linked and stripped, each of its calls is seen once."""

import subprocess

import pytest
from support.programs import TARGETS, build_target, waitspan
from support.rounds import build, call_counts, listed, play, run, start, trace_round, untraced

ONE_ROUND = {"request": 1, "step": 5}
STEPS = ["--root", "request", "--span", "step"]


@pytest.mark.parametrize(
    "flags",
    [
        "-no-pie",
        "-static",
        "-static-pie",
        "-fuse-ld=lld",
        "-O0",
        "-fcf-protection -fstack-protector-all -fno-plt",
        "-fno-asynchronous-unwind-tables",
    ],
)
def test_any_way_of_building_gives_the_same_calls(trace, processes, flags):
    target = start(processes, build("steps.c", *flags.split(), name=f"steps{flags.split()[0]}"))
    _, roots = trace_round(trace, target, *STEPS)
    assert call_counts(roots) == ONE_ROUND


def test_spans_say_where_their_function_is_written(trace, processes, tmp_path):
    source = TARGETS / "binaries/steps.c"
    run("clang", "-O2", "-g", "-o", tmp_path / "steps", source)
    _, [root] = trace_round(trace, start(processes, tmp_path / "steps"), *STEPS)
    assert root.attrs["code.file.path"].endswith("binaries/steps.c")
    assert "request(void)" in source.read_text().splitlines()[root.attrs["code.line.number"] - 1]


def test_a_stripped_function_is_probed_by_its_address(trace, processes, tmp_path):
    [(address, _, _)] = listed(build("steps.c"), "step")
    run("strip", "-o", tmp_path / "steps", build("steps.c"))
    target = start(processes, tmp_path / "steps")
    inside = hex(int(address, 16) + 1)
    refusal = waitspan("trace", "-p", target.pid, "--root", inside, status=2).stderr
    assert f"no function starts at {inside}" in refusal
    _, roots = trace_round(trace, target, "--root", address)
    assert call_counts(roots) == {f"steps+{int(address, 16):#x}": 5}


def test_cold_parts_clones_loops_and_bare_assembly_count_exactly(trace, processes):
    program = build("optimised.c")
    symbols = subprocess.check_output(["nm", program], text=True)
    assert "work_with_cold_part.cold" in symbols and "work_cloned." in symbols
    tracer, roots = trace_round(trace, start(processes, program), *STEPS[:2], "--span", "work_*")
    kinds = ["with_cold_part", "cloned", "inlined", "unsized", "looping"]
    assert call_counts(roots) == {"request": 1} | {f"work_{kind}": 10 for kind in kinds}
    assert all(span.parent is roots[0] for span in roots[0].walk() if "work_" in span.name)
    assert tracer.target_output == untraced(program)


def test_a_function_that_was_split_in_two_counts_each_call_once(trace, processes):
    program = build("split.c")
    assert "flush.part.0" in subprocess.check_output(["nm", program], text=True)
    _, roots = trace_round(trace, start(processes, program), "--root", "flush")
    assert call_counts(roots) == {"flush": 3}
    assert roots[0].duration >= 10_000_000 and roots[2].duration >= 10_000_000


def test_it_warns_of_inlined_copies_that_no_probe_sees(trace, processes):
    target = start(processes, build("optimised.c"))
    tracer, _ = trace_round(trace, target, "--root", "work_inlined", "--span", "work_unsized")
    [warning] = [line for line in tracer.stderr.splitlines() if " inlined" in line]
    assert "work_inlined" in warning


def test_library_functions_and_ifuncs_are_found_by_their_bare_names(trace, processes):
    target = start(processes, build("optimised.c"))
    spans = ["--span", "memcmp attr.length=arg2", "--span", "pthread_mutex_lock"]
    _, roots = trace_round(trace, target, "--root", "use_libc", *spans)
    assert call_counts(roots) == {"use_libc": 10, "memcmp": 10, "pthread_mutex_lock": 10}
    assert {root.named("memcmp")[0].attrs["length"] for root in roots} == {8}


def test_usdt_arguments_are_read_and_the_semaphore_is_lowered_again(trace, processes):
    target = start(processes, build("usdt.c"))
    fields = "attr.change=(i64)arg0 attr.item=str(arg1) attr.stock=arg2 attr.constant=arg3"
    tracer = trace("-p", target.pid, "--root", "request", "--mark", f"usdt:shop:sold {fields}")
    assert play(target) == "watched\n"
    [root] = tracer.stop()
    [(name, values)] = root.events
    assert name == "shop:sold"
    assert values.items() >= {"change": -3, "item": "pear", "stock": 30, "constant": 7}.items()
    assert play(target) == "alone\n"


@pytest.mark.parametrize("flags", ["-O2", "-O0", "-gdwarf-4 -fdebug-types-section"])
def test_members_are_found_by_name(trace, processes, flags):
    peer = TARGETS / "binaries/fields_peer.cc"
    program = build("fields.cc", peer, *flags.split(), name=f"fields{flags.split()[0]}")
    expected = {
        "arg1->references": 2,
        "arg1->tag": 65000,
        "arg1->header.priority": -4,
        "arg1->header.tid": 1234567890123,
        "arg1->result": -110,
        "arg1->peer->port": 6789,
        "str(arg1->name)": "write",
    }
    fields = " ".join(f"attr.f{n}={expression}" for n, expression in enumerate(expected))
    _, [root] = trace_round(trace, start(processes, program), "--root", f"net::dispatch {fields}")
    assert [root.attrs.get(f"f{n}") for n in range(len(expected))] == list(expected.values())


@pytest.mark.parametrize(
    "expression, message",
    [
        ("arg1->haeder", "it has: header name peer"),
        ("arg1->urgent", "is a bit field"),
        ("arg1->result.code", "has no members"),
        ("arg0->result", "puts no parameter in arg0"),
    ],
)
def test_a_member_that_cannot_be_read_is_refused(needs_root, processes, expression, message):
    program = build("fields.cc", TARGETS / "binaries/fields_peer.cc", "-O2", name="fields-O2")
    spec = f"net::dispatch attr.x={expression}"
    pid = start(processes, program).pid
    assert message in waitspan("trace", "-p", pid, "--root", spec, status=2).stderr


def test_a_glob_for_everything_gives_the_call_tree_and_skips_the_unsafe(trace, processes, tmp_path):
    unsafe = tmp_path / "unsafe.c"
    unsafe.write_text("void bump(int *n) { __atomic_add_fetch(n, 1, __ATOMIC_SEQ_CST); }")
    target = start(processes, build("steps.c", unsafe, "-fcf-protection=none", name="steps-all"))
    refusal = waitspan("trace", "-p", target.pid, "--span", "bump", status=1).stderr
    assert "bump" in refusal and "lock add" in refusal
    tracer, roots = trace_round(trace, target, "--span", "*")
    [request] = [span for root in roots for span in root.named("request")]
    assert call_counts([request]) == ONE_ROUND
    assert "skipped" in tracer.stderr


def test_a_librarys_private_namesake_gives_way_to_the_programs_own(trace, processes, tmp_path):
    library, program = tmp_path / "private.c", tmp_path / "namesake.cc"
    library.write_text(
        'asm(".type compare,@function; compare: lock incl (%rdi); jmp *%rsi;'
        ' .size compare,.-compare");'
        "static int sort(void) { return 1; } int sorted(void) { return sort(); }"
    )
    program.write_text(
        '#include <cstdio>\nextern "C" int sorted();'
        "namespace db { int compare() { return sorted(); } int sort() { return compare(); } }"
        'int main() { while (puts("ready"), fflush(stdout), getchar() > 0) db::sort(); }'
    )
    built = build_target(library, "-O0", "-shared", "-fPIC", name="libprivate.so")
    target = start(processes, build_target(program, "-O0", str(built)))
    _, roots = trace_round(trace, target, "--root", "sort", "--span", "compare")
    assert call_counts(roots) == {"db::sort": 1, "db::compare": 1}
    assert [name for _, name, _ in listed(built, "sort")] == ["libprivate.so:sort"]
