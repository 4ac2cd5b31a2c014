"""Cheap probe sites fire exactly when the plain ones do, in real daemons under load."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.programs import BUILD, ROOT, unavailable

TOOL = BUILD / "tests/compare_sites"
WORKLOAD = ROOT / "tests/planner/workload.sql"


@pytest.fixture
def compare(needs_root, processes):
    """compare(pid, load) probes both kinds of site while load() runs, and returns the tally."""

    def run(pid, load, *options):
        os.kill(pid, signal.SIGSTOP)
        try:
            tool = processes.start(TOOL, f"{TOOL}.bpf.o", pid, *options)
            attached = tool.stdout.readline()
        finally:
            os.kill(pid, signal.SIGCONT)
        if not attached:
            unavailable("compare_sites needs uprobe_multi (Linux 6.6)")
        load()
        tally = json.loads(tool.communicate(timeout=60)[0])
        print(tally)
        return tally

    return run


@pytest.fixture
def backend(needs_root, processes):
    """A PostgreSQL server for one user, waiting for statements on its standard input."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if not programs:
        unavailable("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "postgres")
        owner = {"user": "postgres", "cwd": folder}
        initdb = [programs / "initdb", "--no-sync", "--encoding=UTF8", "--locale=C", folder]
        subprocess.run(initdb, check=True, capture_output=True, **owner)
        server = processes.start(
            programs / "postgres", "--single", "-F", "-D", folder, "postgres", **owner
        )
        run_statements(server, "select 'workload' || ' done';\n")
        yield server
        server.kill()
        server.wait()


def run_statements(server, text):
    server.stdin.write(text)
    server.stdin.flush()
    assert any("workload done" in line for line in server.stdout)


def test_cheap_sites_match_plain_ones_in_postgres(compare, backend):
    tally = compare(backend.pid, lambda: run_statements(backend, WORKLOAD.read_text()))
    assert tally["faults"] == tally["unpaired"] == 0
    assert tally["functions_run"] > 1000
    assert min(tally["entries"], tally["exits"]) > 50_000


def test_a_wrong_condition_would_be_noticed(compare, backend):
    statement = "select 'workload' || ' done' from pg_class limit 1;\n"
    assert compare(backend.pid, lambda: run_statements(backend, statement), "spoil")["faults"] > 100


def test_cheap_sites_match_plain_ones_in_a_ceph_osd(compare, ceph):
    def load():
        for size in (4096, 200_000):
            ceph.run("rados", "bench", 1, "write", "-b", size, "-t", 4, "--no-cleanup")
        ceph.run("rados", "bench", 1, "seq", "-t", 4)
        for number in range(4):
            ceph.run("rados", "setomapval", f"planner{number}", "key", "value")
            ceph.run("rados", "listomapvals", f"planner{number}")
            ceph.run("rados", "rm", f"planner{number}")
        ceph.run("rados", "cleanup")
        for command in ("compact", "dump_historic_ops", "status"):
            ceph.run("ceph", "tell", "osd.0", command)

    tally = compare(ceph.osd_pid(0), load)
    assert tally["faults"] == 0
    assert tally["unpaired"] <= os.cpu_count() + 4  # threads that are between two sites just now
    assert tally["functions_run"] > 1000
    assert tally["exits"] > 50_000
