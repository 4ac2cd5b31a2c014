import argparse
import contextlib
import dataclasses
import functools
import json
import os
import platform
import re
import sys
import traceback
from pathlib import Path

from diagnose.stage import Stage

from bench import ceph, daemons, loops, reasons, watching  # noqa: F401 - they register their rows
from bench.figures import HEADER, ROWS


class Bench(Stage):
    """One row's processes and files, and how long and how often it measures."""

    def __init__(self, options, cluster):
        super().__init__(None, cluster)
        self.quick = options.quick
        self.rounds = options.rounds or (2 if self.quick else 5)
        self.seconds = options.seconds or (2 if self.quick else 5)
        self.sliced_seconds = options.sliced_seconds or (10 if self.quick else 300)

    def scaled(self, count):
        return count // 5 if self.quick else count


def parse_options():
    rows = "\n".join(f"  {name:16}{function.__doc__}" for name, function in ROWS.items())
    parser = argparse.ArgumentParser(
        "bench", epilog=f"rows:\n{rows}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="all of them by default")
    parser.add_argument("--quick", action="store_true", help="two short rounds: too few to quote")
    parser.add_argument("--rounds", type=int, help="how often each variant runs (5)")
    parser.add_argument("--seconds", type=int, help="how long a daemon is loaded each time (5)")
    parser.add_argument("--sliced-seconds", type=int, help="the length of a row in slices (300)")
    parser.add_argument("--json", type=Path, help="also write every round's values here")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no row {', '.join(unknown)}; there are {', '.join(ROWS)}")
    if os.geteuid() != 0:
        parser.error("tracing needs root")
    return options


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    load = os.getloadavg()[0]
    busy = ", which is too busy for true figures" if load > os.cpu_count() / 2 else ""
    return f"{model}, {os.cpu_count()} CPUs, Linux {platform.release()}; load {load:.2f}{busy}"


def needs_cluster(name):
    return ROWS[name].__module__ == ceph.__name__ or name.endswith("_ceph")


def main():
    """A missed target is a result. Only a row that could not be measured is a failure."""
    options, machine, figures, failed = parse_options(), describe_machine(), [], []
    print(machine, "", HEADER, sep="\n", flush=True)
    with contextlib.ExitStack() as shared:
        cluster = functools.cache(lambda: shared.enter_context(ceph.own_cluster()))
        # The cluster's rows go last, so that it is not running beside the others.
        for name in sorted(options.rows or ROWS, key=needs_cluster):
            try:
                with Bench(options, cluster) as bench:
                    for figure in ROWS[name](bench):
                        print(figure.line(), flush=True)
                        figures.append({"row": name, **dataclasses.asdict(figure)})
            except Exception:
                traceback.print_exc()
                failed.append(name)
    if options.json:
        options.json.write_text(json.dumps({"machine": machine, "figures": figures}, indent=1))
    sys.exit(f"could not measure: {', '.join(failed)}" if failed else 0)


main()
