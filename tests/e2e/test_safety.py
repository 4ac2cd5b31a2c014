"""What could harm a target, or mislead a tracer that runs as root."""

import os
import shutil
import subprocess
import tempfile

from support.jaeger import eventually
from support.programs import WAITSPAN, waitspan
from support.rounds import build, call_counts, finish, play, run, start, untraced

STEPS = ["--root", "request", "--span", "step"]
NOBODY = 65534


def shifted_build():
    """Its functions lie elsewhere than those of the plain build."""
    return build("steps.c", "-O0", "-fpatchable-function-entry=99", name="steps-shifted")


def test_a_program_that_is_overwritten_in_place_keeps_no_old_probe(trace, processes, tmp_path):
    program = shutil.copy(build("steps.c"), tmp_path / "steps")
    script = f"{program} && cp {shifted_build()} {program} && exec {program} <&3"
    shell = processes.start("sh", "-c", f"exec 3<&0; read go; echo | {script}")
    probes = ["--root", f"{program}:request", "--span", f"{program}:step"]
    tracer = trace("-p", shell.pid, *probes)
    output, _ = shell.communicate("go\n\n", timeout=60)
    assert shell.returncode == 0
    assert output.replace("ready\n", "") == 2 * untraced(shifted_build())
    tracer.wait()
    assert f"{program} is being overwritten" in tracer.stderr


def test_a_program_that_is_only_touched_is_probed_again(trace, processes, tmp_path):
    program = shutil.copy(build("steps.c"), tmp_path / "steps")
    target = start(processes, program)
    tracer = trace("-p", target.pid, *STEPS, "-v")
    tracer.stderr = ""
    program.touch()
    # Either the guard or the next scan of the process notices first, and only the guard says so.
    tracer.wait_for_message("attached")
    eventually(lambda: play(target) and '"step"' in tracer.jsonl.read_text())
    play(target)
    finish(target)
    assert call_counts(tracer.wait()[-1:]) == {"request": 1, "step": 5}


def test_no_call_is_probed_in_a_program_that_may_have_a_shadow_stack(tmp_path):
    source = tmp_path / "calls.c"
    source.write_text(
        'asm(".type first,@function; first: call main; ret; .size first,.-first"); int main() {}'
    )
    for name, flags in (("plain", []), ("marked", ["-Wl,-z,shstk"])):
        run("gcc", "-fcf-protection=none", *flags, "-o", tmp_path / name, source)
    assert "not safe" not in waitspan("list", tmp_path / "plain", "first").stdout
    assert "(call) is not safe" in waitspan("list", tmp_path / "marked", "first").stdout


def test_a_library_that_is_named_by_path_is_found_inside_the_targets_root(
    trace, processes, tmp_path
):
    root = tmp_path / "root"
    root.mkdir()
    shutil.copy(build("steps.c", "-static", name="steps-static"), root / "steps")
    (root / "lib.so").symlink_to(shifted_build())
    target = start(processes, "chroot", root, "/steps")
    tracer = trace("-p", target.pid, "--root", "/lib.so:request")
    assert "/lib.so is not loaded" in tracer.stderr and "0 probes" in tracer.stderr
    tracer.stop()

    (root / "lib.so").unlink()
    (root / "lib.so").symlink_to("/real.so")
    shutil.copy(shifted_build(), root / "real.so")
    assert "1 probe" in trace("-p", target.pid, "--root", "/lib.so:request").stderr


def test_a_debug_link_does_not_lead_out_of_the_targets_root(needs_root, processes, tmp_path):
    whole, root = build("steps.c", "-static", name="steps-static"), tmp_path / "root"
    root.mkdir()
    (root / "steps.debug").symlink_to(whole)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={root}/steps.debug", whole, root / "steps")
    target = start(processes, "chroot", root, "/steps")
    assert 'no function "step"' in waitspan("list", "-p", target.pid, "step", status=1).stderr


def test_under_sudo_only_new_files_become_the_callers(needs_root, tmp_path):
    new, old = tmp_path / "run.wspan", tmp_path / "old.jsonl"
    old.touch()
    environment = {**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    waitspan("trace", "-o", new, "-o", old, "--", "true", env=environment)
    assert (new.stat().st_uid, new.stat().st_mode & 0o777) == (NOBODY, 0o600)
    assert old.stat().st_uid == 0


def test_a_command_gets_none_of_the_tracers_capabilities(needs_root):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        user = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        rights = ["--inh-caps=+sys_admin", "--ambient-caps=+sys_admin"]
        tracer = ["setpriv", *user, *rights, shutil.copy(WAITSPAN, folder), "trace"]
        output = subprocess.check_output([*tracer, "--", "cat", "/proc/self/status"], timeout=60)
    assert b"CapEff:\t0000000000000000" in output
