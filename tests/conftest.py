import itertools
import os

import pytest
from support.browser import browser, open_report  # noqa: F401 (fixtures)
from support.ceph import ceph_cluster
from support.jaeger import jaeger  # noqa: F401 (a fixture)
from support.programs import Processes, Tracer, unavailable


@pytest.fixture(scope="session")
def needs_root():
    if os.geteuid() != 0:
        unavailable("tracing needs root")


@pytest.fixture
def processes():
    started = Processes()
    yield started
    started.close()


@pytest.fixture
def trace(needs_root, processes, tmp_path):
    """trace(*arguments) starts a Tracer."""
    numbers = itertools.count()
    return lambda *arguments, **options: Tracer(
        processes, tmp_path / f"tracer{next(numbers)}", *arguments, **options
    )


@pytest.fixture(scope="session")
def ceph(needs_root):
    """One cluster for all tests, since it takes half a minute to start."""
    with ceph_cluster() as cluster:
        yield cluster
