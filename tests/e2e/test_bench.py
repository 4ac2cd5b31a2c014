"""The benchmark's own workings. No test here depends on how long anything took."""

import json
import os
import random
import subprocess
import sys

from bench.figures import Figure, interleave, ratio
from bench.slices import Slice, share_added
from support.programs import ROOT


def test_each_round_starts_with_another_variant():
    order = []
    rounds = interleave(3, **{name: lambda name=name: order.append(name) or name for name in "abc"})
    assert "".join(order) == "abcbcacab"
    assert rounds == [{"a": "a", "b": "b", "c": "c"}] * 3


def test_a_verdict_goes_by_the_median_and_tells_when_rounds_disagree():
    assert Figure("cost", "µs", [1, 2, 3], at_most=3).verdict == "met"
    assert Figure("cost", "µs", [1, 4, 5], at_most=3).verdict == "MISSED (met in 1 of 3)"
    assert (
        Figure("speed", "/s", [1, 2], at_least=3).line()
        == "| speed | 1.5 /s | 1 to 2 | ≥ 3 | MISSED |"
    )


def test_a_peer_lost_in_the_noise_is_no_win():
    assert Figure("against", "×", [ratio(1, -2)], at_most=0.5).verdict == "MISSED"


def test_slices_find_one_percent_under_ten_of_drift_and_their_interval_holds_it():
    def figure(seed):
        chance, speed, pairs = random.Random(seed), 1, []
        for _ in range(600):
            speed += (1 - speed) / 50 + chance.gauss(0, 0.02)
            plain, traced = (speed * chance.gauss(1, 0.03) for _ in range(2))
            pairs.append((Slice(100, plain, 0, 1), Slice(100, traced * 1.006, traced * 0.004, 1)))
        return share_added("cost", pairs)

    figures = [figure(seed) for seed in range(100)]
    assert max(each.margin for each in figures) < 0.6
    assert 90 <= sum(abs(each.median - 1) <= each.margin for each in figures) < 100


def test_a_row_measures_waitspan_its_peer_and_the_floor(needs_root, tmp_path):
    command = [sys.executable, "-m", "bench", "--quick", "--rounds=1", "--json", tmp_path / "out"]
    subprocess.run(
        [*command, "probe"], env={**os.environ, "PYTHONPATH": ROOT / "tests"}, check=True
    )
    figures = json.loads((tmp_path / "out").read_text())["figures"]
    measured = {figure["name"].split(": ")[-1] for figure in figures if len(figure["values"]) == 1}
    assert {"the floor", "bpftrace", "waitspan", "waitspan against bpftrace"} <= measured
