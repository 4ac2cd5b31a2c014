"""One profile for every build of a program: learned offsets, overloads and assumptions."""

import shutil

import pytest
from support.jaeger import eventually
from support.paths import cue
from support.programs import build_target
from support.stress import changed_code

PROFILE = """
learn magic_at from 8 to 0x100 if=u64(it)==0xfeed
learn absent_at from 8 to 0x100 if=u64(it)==0xdead
let job = unwrap(arg0, "*const&*")
root renamed_since|submit takes=*job* attr.size=u64(job+magic_at+8) \\
    attr.name=counted_str(job+magic_at+16) attr.absent=u64(job+absent_at) \\
    title="{name} {size:x}, {absent}"
mark submit takes=*job* assume=u64(job)==2 attr.second=u64(job+32)
"""


def program(padding):
    return build_target("capture/layouts.cc", f"-DPADDING={padding}", name=f"layouts{padding}")


@pytest.fixture
def profile(tmp_path):
    (tmp_path / "jobs.profile").write_text(PROFILE)
    return tmp_path / "jobs.profile"


def start(processes, path):
    target = processes.start(path)
    assert target.stdout.readline() == "ready\n"
    return target


@pytest.mark.parametrize("padding", [2, 9])
def test_what_is_learned_is_right_and_what_fails_is_said_and_left_out(
    padding, profile, processes, trace
):
    target = start(processes, program(padding))
    tracer = trace("-p", target.pid, "--profile", profile)
    cue(target, target)
    roots = tracer.wait()

    assert [root.attrs["waitspan.title"] for root in roots] == [f"job {i:x}" for i in range(100)]
    assert [root.attrs.get("second") for root in roots] == (
        [*range(100)] if padding == 2 else [None] * 100
    )
    assert ("assumes u64(job)==2, which is false" in tracer.stderr) == (padding != 2)
    assert 'cannot find the offset "absent_at"' in tracer.stderr
    assert not any("absent" in root.attrs for root in roots)


def test_a_name_finds_a_program_and_its_restart_and_no_other(profile, processes, trace, tmp_path):
    wanted = shutil.copy(program(2), tmp_path / f"wanted-{tmp_path.stat().st_ino}")
    first, other = start(processes, wanted), start(processes, program(2))
    tracer = trace("--name", wanted.name[:-1] + "?", "--profile", profile, "-v")
    cue(first, first, other, other)
    first.wait()
    second = start(processes, wanted)
    tracer.wait_for_message(f"({second.pid})")
    eventually(lambda: changed_code(second.pid))
    cue(second, second)
    second.wait()

    assert {root.resource["process.pid"] for root in tracer.stop()} == {first.pid, second.pid}
