"""waitspan list, and through it where symbols come from. None of this needs BPF."""

import os
import random
import shutil
import socket
import subprocess
import sys

import pytest
from support.jaeger import eventually, free_ports
from support.programs import TARGETS, WAITSPAN, waitspan
from support.rounds import build, compiler, listed, run, start


def names(*arguments, **options):
    return [name.split(":", 1)[1] for _, name, _ in listed(*arguments, **options)]


def error_of(*arguments, status=1, **options):
    return waitspan("list", *arguments, status=status, **options).stderr


def nm(path):
    rows = map(str.split, subprocess.check_output(["nm", path], text=True).splitlines())
    return {row[2]: int(row[0], 16) for row in rows if len(row) == 3}


@pytest.fixture
def stripped(tmp_path):
    """A stripped program, and its debug file where nothing looks for it."""
    (tmp_path / "away").mkdir()
    program, debug = tmp_path / "steps", tmp_path / "away/steps.debug"
    run("objcopy", "--only-keep-debug", build("steps.c"), debug)
    run("strip", "-o", program, build("steps.c"))
    return program, debug


def test_a_function_is_listed_with_its_address_and_source_line():
    program = build("steps.c")
    source = TARGETS / "binaries/steps.c"
    line = source.read_text().splitlines().index("static KEPT int request(void)") + 1
    [(address, name, notes)] = listed(program, "req*")
    assert (int(address, 16), name) == (nm(program)["request"], "steps:request")
    assert notes.strip() == f"{source}:{line}"


def test_clones_and_inlined_copies_are_pointed_out_and_cold_parts_are_not_functions():
    program = build("optimised.c")
    assert "work_with_cold_part.cold" in nm(program)
    rows = listed(program, "work_*")
    notes = {name.split(":")[1]: rest for _, name, rest in rows}
    assert len(rows) == len(notes) == 5
    assert [name for name in notes if "[clone]" in notes[name]] == ["work_cloned"]
    assert [name for name in notes if "[also inlined]" in notes[name]] == ["work_inlined"]


def test_a_process_is_listed_with_its_libraries_and_usdt_probes(processes):
    target = start(processes, build("usdt.c"))
    everything = {name for _, name, _ in listed("-p", target.pid)}
    assert {"usdt:request", "usdt:usdt:shop:sold", "libc.so.6:fgets"} <= everything
    assert names("-p", target.pid, "libc:getppi?") == ["getppid"]
    assert names("-p", target.pid, "*sold") == ["usdt:shop:sold"]


def test_it_says_why_a_function_cannot_be_probed(tmp_path):
    source = tmp_path / "counter.c"
    source.write_text("void bump(int *n) { __atomic_add_fetch(n, 1, __ATOMIC_SEQ_CST); }")
    run("gcc", "-O2", "-shared", "-fcf-protection=none", "-o", tmp_path / "counter.so", source)
    [(_, _, notes)] = listed(tmp_path / "counter.so", "bump")
    assert "can't be probed: its first instruction (lock add) is not safe" in notes


def test_a_stripped_program_says_how_to_get_symbols(stripped):
    assert "install its debug symbols" in error_of(stripped[0], "step")


@pytest.mark.parametrize("folder", [".", ".debug"])
@pytest.mark.parametrize("build_id", [True, False])
def test_a_debug_link_is_followed_but_not_to_a_stale_file(stripped, folder, build_id):
    program, debug = stripped
    if not build_id:
        run("objcopy", "--remove-section=.note.gnu.build-id", program)
    run("objcopy", f"--add-gnu-debuglink={debug}", program)
    place = program.parent / folder / debug.name
    place.parent.mkdir(exist_ok=True)
    shutil.copy(debug, place)
    assert names(program, "step") == ["step"]
    shutil.copy(build("steps.c", "-O1", name="steps-other"), place)
    assert 'no function "step"' in error_of(program, "step")


def test_a_pipe_in_place_of_the_debug_file_is_not_opened(stripped):
    program, debug = stripped
    run("objcopy", f"--add-gnu-debuglink={debug}", program)
    os.mkfifo(program.parent / debug.name)
    assert 'no function "step"' in error_of(program, "step", timeout=20)


def test_packed_symbols_are_read(stripped):
    program, debug = stripped
    run("objcopy", "--strip-debug", debug)
    run("xz", debug)
    run("objcopy", "--add-section", f".gnu_debugdata={debug}.xz", program)
    assert names(program, "step") == ["step"]


def test_debuginfod_is_asked_when_its_variable_is_set(stripped, processes, tmp_path):
    program, debug = stripped
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    served = tmp_path / "served/buildid" / notes.split("Build ID: ")[1].split()[0]
    served.mkdir(parents=True)
    debug.rename(served / "debuginfo")
    # The protocol is plain files over HTTP. The debuginfod program can't be bound to loopback.
    [port] = free_ports(1)
    processes.start(
        sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", tmp_path / "served", port
    )
    eventually(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
    env = {"DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}
    assert 'no function "step"' in error_of(program, "step", env=env)
    env["DEBUGINFOD_URLS"] = f"http://127.0.0.1:{port}"
    [(_, name, notes)] = listed(program, "step", env=env)
    assert name == "steps:step" and "steps.c:" in notes


def test_rust_names_are_demangled_in_both_schemes(tmp_path):
    source = TARGETS / "binaries/panics.rs"
    for flags in ([], ["-Csymbol-mangling-version=v0"]):
        run(compiler("rustc"), *flags, "-o", tmp_path / "panics", source)
        assert names(tmp_path / "panics", "panics::pay") == ["panics::pay"]


def test_a_name_cannot_act_on_the_terminal(tmp_path):
    run("objcopy", "--redefine-sym", "step=st\x1b[2J\nep", build("steps.c"), tmp_path / "steps")
    output = waitspan("list", tmp_path / "steps", "st*ep").stdout
    assert "\x1b" not in output and output.count("\n") == 1


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda elf: b"#!/bin/sh\n", "is not an ELF program"),
        (lambda elf: b"", "is not an ELF program"),
        (lambda elf: elf[: len(elf) // 2], "damaged or cut short"),
        (lambda elf: elf[:18] + b"\xb7\0" + elf[20:], "for another processor"),
    ],
)
def test_a_file_that_is_no_x86_64_program_is_refused(tmp_path, change, message):
    (tmp_path / "file").write_bytes(change(build("steps.c").read_bytes()))
    assert message in error_of(tmp_path / "file")


def test_damaged_files_never_crash_it(tmp_path):
    generator = random.Random(1)
    whole = build("optimised.c").read_bytes()
    statuses = set()
    for _ in range(150):
        damaged = bytearray(whole)
        for _ in range(generator.choice([3, 30, 300])):
            damaged[generator.randrange(len(whole))] = generator.choice([0, 1, 0x7F, 0x80, 0xFF])
        (tmp_path / "damaged").write_bytes(damaged)
        command = [WAITSPAN, "list", tmp_path / "damaged"]
        statuses.add(subprocess.run(command, capture_output=True, timeout=60).returncode)
    assert statuses == {0, 1}


def test_profiles_are_listed_and_printed():
    lines = waitspan("list", "--profiles").stdout.splitlines()
    assert any(line.startswith("ceph-osd ") for line in lines)
    assert "OSD::dequeue_op" in waitspan("list", "--profiles", "ceph-osd").stdout
    assert "there are: " in error_of("--profiles", "cehp", status=2)


def test_mistakes_name_their_cause(tmp_path):
    assert "list takes" in error_of(status=2)
    assert "quote a glob" in error_of("a", "b", "c", status=2)
    assert "No such file" in error_of(tmp_path / "absent")
    assert "not a regular file" in error_of(tmp_path)
    assert "no process 4194305" in error_of("-p", 4194305)
    assert "closest: request" in error_of(build("steps.c"), "reqest")
