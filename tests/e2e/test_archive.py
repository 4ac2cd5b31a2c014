"""The archive of "make dist". "make dist-check" runs it on whole systems."""

import json
import os
import re
import shutil
import ssl
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from support.archive import HOST_NAME, build_archive, make_certificate
from support.jaeger import eventually
from support.programs import build_target, waitspan
from support.receiver import Receiver
from support.watching import Watch

# Each of these means something in a list of library folders.
FOLDER = "a b:c;$LIB"
STORES = [
    "etc/ssl/certs/ca-certificates.crt",
    "etc/pki/tls/certs/ca-bundle.crt",
    "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "etc/ssl/ca-bundle.pem",
    "etc/ssl/cert.pem",
]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("archive") / FOLDER
    folder.mkdir()
    subprocess.run(["tar", "-xf", build_archive(), "--strip-components=1"], cwd=folder, check=True)
    return folder


@pytest.fixture
def host(needs_root: None, unpacked: Path, tmp_path: Path) -> Path:
    """A root with the archive and /etc/hosts: no loader, no library and no shell."""
    root = tmp_path / "host"
    shutil.copytree(unpacked, root / "opt/waitspan", symlinks=True, copy_function=os.link)
    for folder in ("dev", "etc", "proc", "sys"):
        (root / folder).mkdir()
    (root / "etc/hosts").write_text(f"127.0.0.1 {HOST_NAME}\n")
    (root / "etc/nsswitch.conf").write_text("hosts: files\n")
    return root


@pytest.fixture
def receiver(tmp_path: Path) -> Iterator[Receiver]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*make_certificate(tmp_path))
    receiver = Receiver()
    receiver.socket = context.wrap_socket(receiver.socket, server_side=True)
    receiver.url = f"https://{HOST_NAME}:{receiver.server_address[1]}"
    with receiver:
        yield receiver


def trust(host: Path, store: str, certificate: Path) -> None:
    (host / store).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(certificate, host / store)


def run_on(host: Path, *arguments: str, **options: object) -> subprocess.CompletedProcess[str]:
    script = """for folder in dev proc sys; do mount --rbind /$folder "$0/$folder"; done
        exec /usr/sbin/chroot "$0" /opt/waitspan/bin/waitspan "$@" """
    command = ["unshare", "--mount", "--propagation", "private", "sh", "-ec", script, host]
    options = {"capture_output": True, "text": True, "timeout": 60, "env": {}, **options}
    return subprocess.run([*command, *arguments], **options)


def send_a_span(host: Path, receiver: Receiver, **environment: str) -> str:
    span = '{"traceID":"1","spanID":"1","operationName":"a","startTime":1,"duration":1}'
    (host / "in").write_text(f'{{"spans":[{span}]}}')
    return run_on(host, "report", "/in", "--otlp", receiver.url, env=environment).stderr


def test_it_traces_and_exports_over_tls_on_a_host_with_nothing(host, receiver, tmp_path):
    trust(host, STORES[1], tmp_path / "server.pem")
    shutil.copy(build_target("paced.c", "-static", name="paced-static"), host / "paced")
    flags = ["--root", "serve", "--max-rate", "0", "--otlp", receiver.url]
    result = run_on(host, "trace", *flags, "--", "/paced", input="20 5000\n")
    assert result.returncode == 0, result.stderr
    assert "20 requests" in result.stdout and "sleep" in result.stdout
    assert [span.name for *_, span in receiver.spans()].count("serve") == 20


@pytest.mark.parametrize("store", STORES)
def test_it_finds_the_authorities_of_each_distribution(host, receiver, tmp_path, store):
    trust(host, store, tmp_path / "server.pem")
    assert send_a_span(host, receiver) == "" and len(receiver.spans()) == 1


def test_it_sends_nothing_to_a_receiver_that_the_host_does_not_trust(host, receiver, tmp_path):
    brief = {"OTEL_BSP_EXPORT_TIMEOUT": "1000"}
    assert "no file of trusted authorities" in send_a_span(host, receiver, **brief)
    trust(host, STORES[1], make_certificate(tmp_path)[0])
    assert "self-signed certificate" in send_a_span(host, receiver, **brief)
    assert not receiver.seen


def test_a_traced_command_gets_nothing_of_the_archive(needs_root, unpacked, tmp_path):
    def seen_by_command(program: Path, *command: str) -> str:
        environment = {"LD_LIBRARY_PATH": "/nowhere", "not-for.a shell": "1", "IFS": "x"}
        line = [program, "trace", "--", *command]
        result = subprocess.run(line, env=environment, capture_output=True, text=True, timeout=60)
        assert result.returncode == 0, result.stderr
        return result.stdout

    link = tmp_path / "link"
    link.symlink_to(unpacked / "waitspan")
    seen = seen_by_command(link, "/bin/cat", "/proc/self/environ", "/proc/self/maps")
    assert seen.split("\0")[:-1] == ["LD_LIBRARY_PATH=/nowhere", "not-for.a shell=1", "IFS=x"]
    assert "/libc.so.6" in seen and FOLDER not in seen
    script = "cat /proc/$PPID/comm /proc/$PPID/maps"
    name, maps = seen_by_command(link, "/bin/sh", "-c", script).split("\n", 1)
    libraries = re.findall(r" (/.*\.so[.\d]*)$", maps, re.M)
    assert name == "waitspan" and {Path(path).parent for path in libraries} == {unpacked / "lib"}


def test_watch_starts_its_second_copy_from_the_archive(needs_root, unpacked, processes, tmp_path):
    paced = processes.start(build_target("paced.c"))
    assert paced.stdout.readline() == "ready\n"

    def start(_: Path, *arguments: object, **options: object) -> subprocess.Popen[str]:
        return processes.start(unpacked / "waitspan", *arguments, **options)

    watch = Watch(start, tmp_path, "--root", "serve", "-p", paced.pid)
    print("1 1000000", file=paced.stdin, flush=True)
    eventually(lambda: list(watch.dir.glob("*.html")), timeout=60)
    assert json.loads(watch.lines.read_text().splitlines()[-1])["cause"] == "sleep"
    watch.process.terminate()
    assert watch.process.wait(timeout=60) == 0


def test_it_has_the_licence_of_each_library_and_the_manual(unpacked):
    table = (unpacked / "licences/README").read_text().split("SOURCE=VERSION\n")[1]
    packages = {file: package for file, package, _ in map(str.split, table.splitlines())}
    libraries = {path.name for path in unpacked.glob("lib/*.so*")}
    assert {"libc.so.6", "libcurl.so.4"} <= libraries
    assert libraries | {"ld-linux-x86-64.so.2", "libc.a", "libiberty.a"} <= packages.keys()
    for package in packages.values():
        terms = (unpacked / f"licences/{package}.copyright").read_text(errors="replace")
        for name in re.findall(r"/usr/share/(common-licenses/[\w.-]*\w)", terms):
            assert (unpacked / "licences" / name).exists() == Path("/usr/share", name).exists()
    assert "waitspan trace" in (unpacked / "share/man/man1/waitspan.1").read_text()
    unit = (unpacked / "lib/systemd/system/waitspan@.service").read_text()
    assert "/opt/waitspan/bin/waitspan " in unit
    profile = [unpacked / "waitspan", "list", "--profiles", "ceph-osd"]
    assert subprocess.check_output(profile, text=True) == waitspan(*profile[1:]).stdout != ""


def test_a_launcher_that_was_copied_alone_says_what_to_do(unpacked, tmp_path):
    alone = shutil.copy(unpacked / "waitspan", tmp_path)
    result = subprocess.run([alone, "--version"], capture_output=True, text=True)
    assert result.returncode == 1 and "link to this file rather than copy it" in result.stderr
