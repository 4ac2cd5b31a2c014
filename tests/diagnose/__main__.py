"""Plays scenes, or replays their recordings, and scores each reading. See docs/diagnose.md."""

import argparse
import contextlib
import functools
import signal
import subprocess
import sys
import time
from pathlib import Path

from support.programs import BUILD

from diagnose.cluster import split_cluster
from diagnose.guest import Guest
from diagnose.playing import group_of, play
from diagnose.readings import score_readings
from diagnose.scenes import SCENES
from diagnose.scoring import BROKEN, READINGS, RIGHT, WORDS, Verdict, shortfalls
from diagnose.watching import play_watched, score_watched, totals

KERNELS = ("6.1", "6.12", "6.12-rt")
GUEST_GROUPS = ("cgroup2", "stacked")  # they need what this machine may lack
ROW = "{:<25}" + "{:<9}" * len(READINGS) + "{}"


def chosen_scenes(parser, words):
    groups = {group_of(name) for name in SCENES}
    if unknown := set(words) - set(SCENES) - groups:
        known = ", ".join([*sorted(groups), *SCENES])
        parser.error(f"no scene or group {', '.join(sorted(unknown))}; there are {known}")
    return [name for name in SCENES if not words or {name, group_of(name)} & set(words)]


def run_scene(name, replay, cluster, guest):
    try:
        if replay:
            return score_readings(replay / name, BUILD / "diagnose-replay" / name)
        if guest:
            guest.play(name)
            return score_readings(guest.results / name)
        play(SCENES[name], BUILD / "diagnose" / name, cluster)
        return score_readings(BUILD / "diagnose" / name)
    except (AssertionError, OSError, subprocess.SubprocessError) as error:
        return dict.fromkeys(READINGS, Verdict(BROKEN, str(error).strip()))


def print_scene(name, verdicts, seconds):
    print(ROW.format(name, *(verdicts[reading].word for reading in READINGS), f"{seconds:.1f} s"))
    for verdict in dict.fromkeys(verdicts.values()):
        if verdict.word != RIGHT:
            readings = ", ".join(reading for reading in READINGS if verdicts[reading] == verdict)
            print(f"    {readings}: {verdict.reason}")
    sys.stdout.flush()


def print_totals(results):
    print()
    for word in (*WORDS, BROKEN):
        counts = [sum(each[r].word == word for each in results.values()) for r in READINGS]
        if word != BROKEN or any(counts):
            print(ROW.format(word, *counts, f"{sum(counts)} in all"))


def watch_scenes(names, cluster, seconds):
    """Scores the first stall of each, as `waitspan watch` tells it."""
    verdicts = []
    for name in names:
        folder = BUILD / "diagnose-watch" / name
        try:
            play_watched(SCENES[name], folder, cluster, seconds)
            verdicts.append(score_watched(folder))
        except (AssertionError, OSError, subprocess.SubprocessError) as error:
            verdicts.append(Verdict(BROKEN, str(error).strip()))
        print(f"{name:<25}{verdicts[-1].word:<9}{verdicts[-1].reason}".strip(), flush=True)
    score, is_met = totals(verdicts)
    print(f"\n{score}\n{'The bar is met.' if is_met else 'Below the bar.'}")
    return 0 if is_met else 1


def main():
    parser = argparse.ArgumentParser(prog="diagnose", description=__doc__)
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help="a scene or a group of them")
    parser.add_argument("--replay", type=Path, metavar="DIR", help="an earlier build/diagnose")
    parser.add_argument(
        "--watch", type=float, metavar="SECONDS", help="score `watch`, on stalls planted this long"
    )
    parser.add_argument("--kernel", choices=KERNELS, help="play in a guest with this Linux")
    arguments = parser.parse_args()
    if arguments.watch and (arguments.kernel or arguments.replay):
        parser.error("--watch plays its scenes afresh, on this kernel")
    kernel = None if arguments.replay else arguments.kernel
    names, replay = chosen_scenes(parser, arguments.scenes), arguments.replay
    if replay and not arguments.scenes:
        names = [name for name in names if (replay / name).is_dir()]
        if not names:
            parser.error(f"{replay} holds no scene; give a build/diagnose, or a copy of one")
    elif kernel and not arguments.scenes:
        names = chosen_scenes(parser, ["host", *GUEST_GROUPS])
    elif not arguments.scenes:
        names = [name for name in names if group_of(name) not in GUEST_GROUPS]

    # So that namespaces, cgroups and stopped daemons are undone then too.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    results = {}
    with contextlib.ExitStack() as stack:
        cluster = functools.cache(lambda: stack.enter_context(split_cluster()))
        if arguments.watch:
            return watch_scenes(names, cluster, arguments.watch)
        print(ROW.format("scene", *READINGS, ""))
        guest = kernel and stack.enter_context(Guest(kernel, BUILD / f"diagnose-{kernel}"))
        for name in names:
            start = time.monotonic()
            results[name] = run_scene(name, replay, cluster, guest)
            print_scene(name, results[name], time.monotonic() - start)
    print_totals(results)
    short = shortfalls(results)
    print("\nBelow the bar: " + "; ".join(short) if short else "\nThe bar is met.")
    return 1 if short else 0


sys.exit(main())
