"""Plays scenes with and without their stalls, and scores them. Output goes to build/diagnose."""

import argparse
import contextlib
import functools
import sys

from support.ceph import ceph_cluster
from support.programs import BUILD

from diagnose.scenes import SCENES
from diagnose.scoring import score

ROW = "{:<11} {:<19} {:>19} {:>22}  {}"


def play(scene, cluster):
    folder = BUILD / "diagnose" / scene.name
    stalled = score(scene, True, folder / "stalled", cluster)
    healthy = score(scene, False, folder / "healthy", cluster)
    counts = [f"{len(result.blamed)} of {result.total}" for result in (stalled, healthy)]
    passed = stalled.passed and healthy.passed
    print(ROW.format(scene.daemon, scene.name, *counts, "ok" if passed else "FAILED"))
    for result in (stalled, healthy):
        if not result.passed:
            print(result.explain())
    sys.stdout.flush()
    return passed


def main():
    parser = argparse.ArgumentParser(prog="diagnose", description=__doc__)
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=", ".join(SCENES))
    names = parser.parse_args().scenes or list(SCENES)
    if unknown := set(names) - set(SCENES):
        parser.error(f"no scene {', '.join(unknown)}; there are {', '.join(SCENES)}")

    print(ROW.format("daemon", "scene", "slow requests right", "healthy requests blamed", ""))
    with contextlib.ExitStack() as stack:
        cluster = functools.cache(lambda: stack.enter_context(ceph_cluster()))
        passed = sum(play(SCENES[name], cluster) for name in names)
    print(f"{passed} of {len(names)} scenes")
    return 0 if passed == len(names) else 1


sys.exit(main())
