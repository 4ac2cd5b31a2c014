"""The archive does its main job on systems that it was not built for, and that have nothing else.

Each system has a network of its own, with only loopback, where receiver.go is the name server and
the backend.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.archive import HOST_NAME, build_archive, make_certificate
from support.machines import GuestMachine
from support.programs import CACHE, ROOT, build_target
from support.receiver import flatten, from_protobuf
from support.rounds import compiler

# A system's own part sets INPUTS, and defines "trust", which adds an authority as its users would.
PREPARE = """
echo nameserver 127.0.0.1 >/etc/resolv.conf
# As on RHEL and SUSE, whether or not the system has these modules.
printf '%s\\n' 'hosts: files myhostname resolve [!UNAVAIL=return] dns' \\
    'passwd: sss compat systemd' 'group: sss compat systemd' >/etc/nsswitch.conf
echo operator:x:4242:4242::/home/operator:/bin/sh >>/etc/passwd
echo storage:x:4243:operator >>/etc/group
mkdir unpacked; tar -xzf $INPUTS/waitspan.tar.gz -C unpacked
mkfifo input
$INPUTS/receiver $INPUTS/server.pem $INPUTS/server.key 2>receiver.log & receiver=$!
$INPUTS/paced <>input >served & paced=$!
until [ -e ready ]; do kill -0 $receiver; sleep 0.1; done
echo "paced=$paced PATH=$(echo $PWD/unpacked/*/bin):$PATH" >variables
"""
# The requests are long beside the pauses of an emulator, which its guest takes for CPU time.
TRACE = f"waitspan trace --root serve --max-rate 0 --otlp https://{HOST_NAME}"
STEPS = [
    f"""
echo 5 20000 | OTEL_BSP_EXPORT_TIMEOUT=5000 {TRACE} -- $INPUTS/paced >untrusted 2>&1 || true
ls >untrusted.files
trust $INPUTS/server.pem
""",
    f"echo 20 150000 | {TRACE} -- $INPUTS/paced >launched",
    f"""
: >said
{TRACE} --otlp-protocol grpc -p $paced >attached 2>>said & tracer=$!
until grep -q 'waitspan: tracing' said; do kill -0 $tracer; sleep 0.1; done
sleep ${{WARM_UP:-0}}; echo 10 150000 >input
until grep -qx 10 served; do sleep 0.1; done
kill -TERM $tracer; wait $tracer
""",
    """
: >watching
waitspan watch --root serve -p $paced --dir incidents --json >watched 2>>watching & watcher=$!
until grep -q 'waitspan: watching' watching; do kill -0 $watcher; sleep 0.1; done
echo 1 10000000 >input
until ls incidents | grep -q html; do kill -0 $watcher; sleep 0.1; done
kill -TERM $watcher; wait $watcher
""",
    "SUDO_UID=4242 waitspan trace -- sh -c 'id -G; echo $HOME' >caller",
]
DEBIAN = """
INPUTS=$1
trap 'kill $receiver $paced || true' EXIT
cp -a /etc etc; mount --bind etc /etc
mount -t tmpfs none /usr/local/share/ca-certificates
trust() { cp $1 /usr/local/share/ca-certificates/ours.crt; update-ca-certificates >&2; }
getconf GNU_LIBC_VERSION >libc
"""
# The system's own program, with a C library that is not the archive's.
NATIVE = "waitspan trace --root clock_nanosleep -- sleep 0.2 >native"
BUSYBOX = """
INPUTS=/programs PATH=/bin
# An emulated TLS handshake can take longer than the defaults allow.
export WAITSPAN_SHUTDOWN_TIMEOUT=60000 OTEL_EXPORTER_OTLP_TIMEOUT=30000
trust() { mkdir -p /etc/ssl; cp $1 /etc/ssl/cert.pem; }
"""
# The guest comes with this machine's libraries, for the other tests.
EMPTY_THE_GUEST = """
for folder in /etc /lib /lib64 /usr /other; do mkdir -p $folder; mount -t tmpfs none $folder; done
if /programs/waitspan --version; then exit 1; fi
"""
GLIBC = {"bullseye": "glibc 2.31\n", "trixie": "glibc 2.41\n"}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("inputs")
    shutil.copy(build_archive(), folder / "waitspan.tar.gz")
    shutil.copy(build_target("paced.c", "-static", name="paced-static"), folder / "paced")
    build = [compiler("go"), "build", "-o", folder, Path(__file__).with_name("receiver.go")]
    subprocess.run(build, env={**os.environ, "CGO_ENABLED": "0"}, check=True)
    make_certificate(folder)
    return folder


def assert_job_was_done(folder: Path) -> None:
    assert "certificate" in (folder / "untrusted").read_text()
    assert ".pb" not in (folder / "untrusted.files").read_text()
    for screen, protocol, count in (("launched", "http", 20), ("attached", "grpc", 10)):
        assert f"{count} requests" in (folder / screen).read_text()
        messages = [from_protobuf(path.read_bytes()) for path in folder.glob(f"{protocol}-*.pb")]
        causes = [
            attribute.value.string_value
            for *_, span in flatten(messages)
            for attribute in span.attributes
            if span.name == "serve" and attribute.key == "waitspan.cause"
        ]
        assert len(causes) == count and causes.count("sleep") >= 0.8 * count, causes
        assert set(causes) <= {"sleep", "runqueue", "unknown"}
    incident = json.loads((folder / "watched").read_text().splitlines()[-1])
    # An emulated tracer can begin too late to know.
    assert incident["recording"] and incident["cause"] in ("sleep", "unknown")
    assert (folder / "caller").read_text().startswith("4242 4243\n/home/operator\n")


@pytest.mark.parametrize("suite", GLIBC)
def test_it_works_on_bare_debian(needs_root, inputs, tmp_path, suite):
    # These roots are apart from the other tests', which have packages added.
    enter = [ROOT / "tests/lab/in-debian", CACHE / "bare", suite, "--"]
    subprocess.run([*enter, "true"], check=True)
    alone = ["unshare", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "-"]
    script = "\n".join([DEBIAN, PREPARE, ". ./variables", *STEPS, NATIVE])
    command = [*alone, *enter, "sh", "-ec", script, "-", inputs]
    environment = {"PATH": os.environ["PATH"], "SHARE": str(inputs)}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=200)
    assert (tmp_path / "libc").read_text() == GLIBC[suite]
    assert_job_was_done(tmp_path)
    assert "1 request " in (tmp_path / "native").read_text()


def test_it_works_in_the_busybox_guest(inputs):
    """Each step is a script: a script's time is limited, and an emulated tracer starts slowly."""
    scripts = {"0": BUSYBOX + EMPTY_THE_GUEST + PREPARE}
    for number, step in enumerate(STEPS, 1):
        scripts[str(number)] = f"{BUSYBOX}cd ../0; . ./variables\n{step}"
    guest = GuestMachine("6.1-cloud", scripts, list(inputs.iterdir()))
    outcomes = [guest.run(name) for name in scripts]
    assert_job_was_done(outcomes[0].folder)
    guest.close()
