"""The archive of "make dist", and a certificate for the receivers that it sends to."""

import functools
import subprocess
from pathlib import Path

from support.programs import BUILD, make, waitspan

HOST_NAME = "collector.test"


@functools.cache
def build_archive() -> Path:
    make("dist")
    version = waitspan("--version").stdout.split()[1]
    return BUILD.resolve() / f"waitspan-{version}-linux-x86_64.tar.gz"


def make_certificate(folder: Path) -> tuple[Path, Path]:
    """One for HOST_NAME that is its own authority, and its key."""
    command = f"""openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2
        -keyout server.key -out server.pem
        -subj /CN={HOST_NAME} -addext subjectAltName=DNS:{HOST_NAME}"""
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "server.pem", folder / "server.key"
