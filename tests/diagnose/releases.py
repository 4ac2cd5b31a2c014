"""Whose builds the databases are: DATABASES=own, trixie or conda, and REDIS=redis or valkey."""

import os
import shutil
from pathlib import Path

from support.ceph import release_root

from diagnose.stage import run

SOURCE = os.environ.get("DATABASES", "own")
REDIS = os.environ.get("REDIS", "redis") + "-server"
# Its path is built into the programs, and a server that is not root can't enter a home folder.
CONDA_HOME = Path("/var/cache/waitspan/conda")
CONDA_PACKAGES = {"postgres": "postgresql=18", "mysqld": "mysql-server", "rocksdb": "rocksdb=10"}


def _from_conda(name):
    package = CONDA_PACKAGES.get(name, name)
    home = CONDA_HOME / package.partition("=")[0]
    assert home.exists() or shutil.which("micromamba"), "DATABASES=conda needs micromamba"
    if not home.exists():
        run("micromamba", "create", "-y", "-p", home, "-c", "conda-forge", package)
    return home


def _inside(stage):
    return stage.enter_context(release_root(18, "optional/databases")) if SOURCE != "own" else []


def server_program(stage, name):
    """What goes before a command to run it among that release's files, and the program's path."""
    if SOURCE == "conda":
        return [], _from_conda(name) / "bin" / name
    inside = _inside(stage)
    places = f"/usr/lib/postgresql/*/bin/{name} /usr/sbin/{name} /usr/bin/{name}"
    return inside, Path(run(*inside, "sh", "-c", f"ls {places} 2>&- | tail -n 1"))


def rocksdb_library(stage):
    """The same for RocksDB. conda-forge's needs its own allocator to be the program's."""
    if SOURCE == "conda":
        folder = _from_conda("rocksdb") / "lib"
        return ["env", f"LD_PRELOAD={folder}/libjemalloc.so.2"], folder / "librocksdb.so"
    inside = _inside(stage)
    return inside, Path(run(*inside, "sh", "-c", "ls /usr/lib/*/librocksdb.so.* | tail -n 1"))
