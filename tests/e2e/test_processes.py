"""The right file of the right process is probed: in containers, after upgrades, after dlopen."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.jaeger import eventually
from support.programs import TARGETS, WAITSPAN, unavailable, waitspan
from support.rounds import build, call_counts, finish, listed, play, run, start, trace_round
from support.traces import read_jsonl

ONE_ROUND = {"request": 1, "step": 5}
STEPS = ["--root", "request", "--span", "step"]


def other_build():
    """Its functions lie elsewhere, and its step has another name."""
    return build("steps.c", "-O0", "-DSTEP=stride", name="strides")


def only_child(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


def in_own_mounts(script):
    return ["unshare", "--mount", "sh", "-c", script]


@pytest.fixture(scope="session")
def plugin():
    versions = f"-Wl,--version-script={TARGETS}/binaries/plugin.map"
    return build("plugin.c", "-shared", "-fPIC", versions, name="libplugin.so")


def test_another_process_of_the_same_program_is_left_alone(trace, processes):
    target, bystander = (start(processes, build("steps.c")) for _ in range(2))
    tracer = trace("-p", target.pid, *STEPS, "--span", "usleep")
    play(bystander)
    play(target)
    roots = tracer.stop()
    assert call_counts(roots) == ONE_ROUND | {"usleep": 5}
    assert roots[0].resource["process.pid"] == target.pid


def test_a_process_whose_main_thread_has_exited_is_traced(trace, processes):
    program = build("leaderless.c")
    target = start(processes, program)
    _, [root] = trace_round(trace, target, "--root", "request")
    assert root.resource["process.pid"] == target.pid != root.attrs["thread.id"]
    assert root.resource["process.executable.path"] == str(program.resolve())
    assert any("request" in span.attrs.get("code.stacktrace", "") for span in root.walk())


def test_classic_probes_outlive_the_thread_that_they_were_attached_to(trace, processes, tmp_path):
    target = start(processes, build("leaderless.c"), "late", tmp_path / "leave")
    tracer = trace("-p", target.pid, "--root", "request", "--classic-probes")

    def threads_seen():
        play(target)
        return set(re.findall(r'"thread.id","value":{"intValue":"(\d+)', tracer.jsonl.read_text()))

    for count in (1, 2, 3):
        eventually(lambda count=count: len(threads_seen()) >= count)
        if count < 3:
            (tmp_path / "leave").touch()
    assert len({root.attrs["thread.id"] for root in tracer.stop()}) == 3


def test_probes_that_cannot_outlive_the_main_thread_are_reported(trace, processes):
    target = start(processes, build("leaderless.c"), "late")
    if "uprobe_multi" not in waitspan("doctor").stdout:
        pytest.skip("this kernel has only classic probes")
    tracer = trace("-p", target.pid, "--root", "request", "--duty", "50%")
    play(target)
    tracer.wait_for_message(f"the main thread of process {target.pid} has exited")
    tracer.stop()


@pytest.mark.parametrize("fate", ["replaced", "deleted"])
def test_the_program_that_runs_is_probed_not_the_one_at_its_path(trace, processes, tmp_path, fate):
    program = Path(shutil.copy(build("steps.c"), tmp_path))
    target = start(processes, program)
    program.unlink()
    if fate == "replaced":
        shutil.copy(other_build(), program)
    _, roots = trace_round(trace, target, "--root", "steps:request", "--span", "steps:step")
    assert call_counts(roots) == ONE_ROUND


def test_two_programs_at_one_path_are_told_apart(trace, processes, tmp_path):
    program = shutil.copy(build("steps.c"), tmp_path)
    outside = start(processes, program)
    inside = start(
        processes, *in_own_mounts(f"mount --bind {other_build()} {program}; exec {program}")
    )
    tracer = trace("-p", outside.pid, "-p", inside.pid, *STEPS, "--span", "stride")
    play(outside)
    play(inside)
    assert {root.resource["process.pid"]: call_counts([root]) for root in tracer.stop()} == {
        outside.pid: ONE_ROUND,
        inside.pid: {"request": 1, "stride": 5},
    }


def test_a_target_in_pid_mount_and_user_namespaces_has_our_ids(trace, processes):
    namespaces = ["--user", "--map-root-user", "--pid", "--kill-child", "--mount-proc"]
    target = start(processes, "unshare", *namespaces, build("steps.c"))
    pid = only_child(target.pid)
    _, [root] = trace_round(trace, target, *STEPS, pid=pid)
    assert call_counts([root]) == ONE_ROUND
    assert root.resource["process.pid"] == root.attrs["thread.id"] == pid


def test_a_tracer_in_a_pid_namespace_works_with_the_ids_that_it_sees(needs_root, tmp_path):
    tracer = [WAITSPAN, "trace", *STEPS, "-o", tmp_path / "out.jsonl", "--", build("steps.c")]
    command = ["unshare", "--pid", "--kill-child", "--mount-proc", *tracer]
    run(*command, input=b"\n", timeout=60)
    [root] = read_jsonl(tmp_path / "out.jsonl")
    assert call_counts([root]) == ONE_ROUND
    assert root.resource["process.pid"] == root.attrs["thread.id"] < 20


def test_a_container_is_named_by_its_id(trace, processes):
    container = os.urandom(32).hex()
    mounts = map(str.split, Path("/proc/mounts").read_text().splitlines())
    hierarchy = next((mount[1] for mount in mounts if mount[2] == "cgroup2"), None)
    cgroup = Path(hierarchy or unavailable("no cgroup2")) / f"docker-{container}.scope"
    cgroup.mkdir()
    target = start(processes, build("steps.c"))
    try:
        (cgroup / "cgroup.procs").write_text(str(target.pid))
        # A process is looked up just after the attach, and must still be there then.
        tracer = trace("-p", target.pid, *STEPS)
        play(target)
        (root,) = tracer.stop()
        assert root.resource["container.id"] == container
    finally:
        target.kill()
        target.wait()
        cgroup.rmdir()


def test_debug_files_are_found_in_the_targets_root_and_no_link_leads_out(
    needs_root, processes, tmp_path
):
    whole, root = build("steps.c", "-static", name="steps-static"), tmp_path / "root"
    build_id = subprocess.check_output(["readelf", "-n", whole], text=True).split("ID: ")[1][:40]
    debug = root / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    debug.parent.mkdir(parents=True)
    run("strip", "-o", root / "steps", whole)
    target = start(processes, "chroot", root, "/steps")

    debug.symlink_to(whole)
    assert 'no function "step"' in waitspan("list", "-p", target.pid, "step", status=1).stderr
    debug.unlink()
    debug.symlink_to("/steps.debug")
    shutil.copy(whole, root / "steps.debug")
    assert [name for _, name, _ in listed("-p", target.pid, "step")] == ["steps:step"]


def test_every_version_of_a_library_function_is_probed(trace, processes, plugin, tmp_path):
    run("strip", "-o", tmp_path / "libplugin.so", plugin)
    target = start(processes, build("loads_plugin.c"), tmp_path / "libplugin.so")
    play(target)
    _, [root] = trace_round(trace, target, "--root", "request", "--span", "serve attr.result=ret")
    assert [span.attrs["result"] for span in root.named("serve")] == [2, 3]


def test_a_library_that_loads_later_is_probed_and_named_in_stacks(trace, processes, plugin):
    target = start(processes, build("loads_plugin.c"), plugin)
    tracer = trace("-p", target.pid, "--root", "request", "--span", "libplugin.so:serve")
    eventually(lambda: play(target) and '"serve"' in tracer.jsonl.read_text())
    play(target)
    finish(target)
    last = tracer.wait()[-1]
    assert call_counts([last]) == {"request": 1, "serve": 2}
    assert "plugin_nap" in last.named("wait sleep")[-1].attrs["code.stacktrace"]


def test_names_survive_a_target_that_dies_in_a_request(trace, processes, tmp_path):
    program = Path(shutil.copy(build("deep_waits.c"), tmp_path))
    target = start(processes, program, "die")
    program.unlink()
    tracer = trace("-p", target.pid, "--root", "write_request")
    target.communicate("\n")
    [root] = tracer.wait()
    assert root.name == "write_request" and root.attrs["waitspan.unfinished"]
    assert any("await_flush" in span.attrs.get("code.stacktrace", "") for span in root.walk())


def test_a_reused_pid_is_not_traced(trace, processes):
    first, keeper = (start(processes, build("steps.c")) for _ in range(2))
    tracer = trace("-p", first.pid, "-p", keeper.pid, *STEPS)
    play(first)
    finish(first)
    stranger = start(processes, build("with_pid.c"), first.pid, build("steps.c"))
    assert only_child(stranger.pid) == first.pid
    play(stranger)
    finish(stranger)
    assert call_counts(tracer.stop()) == ONE_ROUND


def test_a_32_bit_program_is_refused(needs_root, processes, tmp_path):
    (tmp_path / "old.s").write_text(".globl _start\n_start: mov $29,%eax\nint $0x80\n")  # pause
    run("gcc", "-m32", "-nostdlib", "-static", "-o", tmp_path / "old", tmp_path / "old.s")
    assert "32-bit" in waitspan("list", tmp_path / "old", status=1).stderr
    try:
        target = processes.start(tmp_path / "old")
    except OSError:
        return  # This kernel runs no such programs, so there is no process to refuse.
    assert "32-bit" in waitspan("trace", "-p", target.pid, status=1).stderr


def test_a_target_that_has_exited_or_has_no_probes_is_said(trace, processes):
    gone, unprobed = processes.start("true"), processes.start("cat")
    gone.wait()
    target = start(processes, build("steps.c"))
    tracer = trace("-p", f"{gone.pid},{target.pid},{unprobed.pid}", "--root", "steps:request")
    assert f"process {gone.pid} has exited" in tracer.stderr
    assert f"cat ({unprobed.pid}) has no probes" in tracer.stderr
    assert f"({target.pid}) has no probes" not in tracer.stderr

    play(target)
    unprobed.communicate("")
    assert [root.name for root in tracer.stop()] == ["request"]
    assert f"cat ({unprobed.pid}) exited" in tracer.stdout
    assert "no such process" in waitspan("trace", "-p", gone.pid, status=1).stderr
