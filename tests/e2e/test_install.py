"""The installed program, and what comes with it."""

import re
import shlex
import subprocess

import pytest
from support.programs import BUILD, build_target, make, waitspan


def output(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(scope="module")
def package():
    make("deb")
    version = waitspan("--version").stdout.split()[1]
    return BUILD / f"waitspan_{version}_amd64.deb"


@pytest.fixture(scope="module")
def usr(package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    output("dpkg-deb", "--extract", package, folder)
    return folder / "usr"


def test_package_needs_libraries_and_no_compiler(package):
    depends = output("dpkg-deb", "--field", package, "Depends")
    names = {item.split()[0] for item in depends.split(",")}
    assert "libbpf1" in names and {"libcurl4", "libcurl4t64"} & names
    assert not [name for name in names if re.search("-dev$|clang|llvm|bpftool", name)]


def test_packaged_program_traces_with_nothing_from_the_checkout(needs_root, usr, tmp_path):
    command = [usr / "bin/waitspan", "trace", "--root", "serve", "--", build_target("paced.c")]
    summary = output(*command, input="20 5000\n", cwd=tmp_path, env={})
    assert "20 requests" in summary and "sleep" in summary
    assert "rocksdb" in output(usr / "bin/waitspan", "list", "--profiles", cwd=tmp_path, env={})


def test_install_obeys_prefix_and_destdir_and_can_be_undone(tmp_path):
    places = [f"DESTDIR={tmp_path}/a stage", "PREFIX=/opt/w"]
    make("install", *places)
    prefix = tmp_path / "a stage/opt/w"
    assert output(prefix / "bin/waitspan", "--version") == waitspan("--version").stdout
    assert " /opt/w/bin/waitspan " in (prefix / "lib/systemd/system/waitspan@.service").read_text()
    make("uninstall", *places)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_installed_documents_have_all_that_they_link_to(usr):
    links = [
        page.parent / target
        for page in (usr / "share/doc/waitspan").rglob("*.md")
        for target in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text())
    ]
    assert links and [link for link in links if not link.exists()] == []


def test_manual_page_is_clean_and_has_every_option(usr):
    source = output("gzip", "-dc", usr / "share/man/man1/waitspan.1.gz")
    command = ["groff", "-man", "-Tascii", "-P-cbou", "-ww"]
    page = subprocess.run(command, input=source, capture_output=True, text=True)
    assert not page.stderr
    for name in re.findall(r"^  waitspan (\w+)", waitspan("--help").stdout, re.M):
        options = set(re.findall(r"--[a-z-]+", waitspan(name, "--help").stdout)) - {"--help"}
        assert f"waitspan {name}" in page.stdout
        assert options <= set(re.findall(r"--[a-z-]+", page.stdout))


COMPLETIONS = [
    ("tr", ["trace"]),
    ("watch --max-d", ["--max-disk"]),
    ("trace --slow", ["--slower-than"]),
    ("trace --profile ceph-", ["ceph-client", "ceph-mds", "ceph-osd"]),
    ("report --export-mode s", ["simple"]),
    ("report run", []),
]


@pytest.mark.parametrize("typed, offered", COMPLETIONS)
def test_bash_completes(usr, typed, offered):
    script = f"""source {usr}/share/bash-completion/completions/waitspan
        COMP_WORDS=({usr}/bin/waitspan {typed}) COMP_CWORD={len(typed.split())}
        _waitspan "${{COMP_WORDS[0]}}" "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        echo "${{COMPREPLY[@]}}" """
    assert output("bash", "-c", script).split() == offered


@pytest.mark.parametrize("typed, offered", COMPLETIONS)
def test_zsh_completes(usr, typed, offered):
    """The completion system needs a terminal, so two of its functions are stood in for."""
    script = f"""compadd() {{ print -l -- ${{(M)${{@:#--}}:#$PREFIX*}} }}; _files() {{ }}
        fpath=({usr}/share/zsh/vendor-completions); autoload _waitspan
        words=({usr}/bin/waitspan {typed}); CURRENT=$#words PREFIX=$words[-1]
        _waitspan"""
    assert output("zsh", "-fc", script).split() == offered


@pytest.mark.parametrize("group", ["/system.slice/db.service", ""])
def test_unit_watches_its_services_cgroup_and_never_the_whole_machine(usr, tmp_path, group):
    """Runs the unit's command as systemd would, with the programs that it calls stood in for."""
    unit = (usr / "lib/systemd/system/waitspan@.service").read_text().replace("\\\n", " ")
    line = re.search(r"^ExecStart=(.*)", unit, re.M)[1]
    for old, new in (("$$", "$"), ("%i", "db"), ("%%", "%"), ("/usr/bin/waitspan", "waitspan")):
        line = line.replace(old, new)
    scripts = {"systemctl": f"echo {group}", "findmnt": "echo /cg", "waitspan": 'echo "$*" >out'}
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    environment = {
        "PATH": f"{tmp_path}:/usr/bin:/bin",
        "LOGS_DIRECTORY": tmp_path,
        "WAITSPAN_OPTIONS": "--span *",
    }
    run = subprocess.run(shlex.split(line), env=environment, cwd=tmp_path)
    written = [path.read_text() for path in tmp_path.rglob("out")]
    assert written == ([f"watch --cgroup /cg{group} --dir {tmp_path} --span *\n"] if group else [])
    assert (run.returncode == 0) == bool(group)
