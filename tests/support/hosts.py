"""What makes one tracer seem to be on another host."""

import os
import re

from support.programs import build_target


def clock_ahead(milliseconds):
    """The environment of a tracer whose wall clock is wrong."""
    library = build_target("skewed_clock.c", "-shared", "-fPIC", name="skewed_clock.so")
    return os.environ | {"LD_PRELOAD": str(library), "SKEW_MS": str(milliseconds)}


def corrections(messages):
    """By how many milliseconds a merge found each recording's clock to be ahead."""
    found = re.findall(r"the clock of (.*) was ([\d.]+) (\w+) (ahead|behind): corrected", messages)
    units = {"ns": 1e-6, "us": 1e-3, "ms": 1, "s": 1000}
    return {
        path: float(amount) * units[unit] * (1 if side == "ahead" else -1)
        for path, amount, unit, side in found
    }
