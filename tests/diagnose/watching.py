"""Plays a scene with `waitspan watch` alone, which has to catch its very first stall."""

import dataclasses
import json
import shutil
import signal
import time

from support.jaeger import eventually
from support.programs import waitspan
from support.traces import read_jsonl
from support.watching import Watch

from diagnose.answer import MS, Answer
from diagnose.output import read_incident
from diagnose.playing import all_answered
from diagnose.readings import SECRET, read_requests
from diagnose.scoring import DURING, MISSED, RIGHT, VAGUE, WRONG, Truth, Verdict, judge, overlap
from diagnose.stage import Stage

LEAST_STALL = 300 * MS
NO_STALL = "no stall"  # not a score: no client waited that long
CAUGHT_MARK, RIGHT_MARK = 0.95, 0.8


def play_watched(function, folder, cluster, seconds):
    """The stall is planted once the watcher has settled, and so with nothing traced in full."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "clients").mkdir(parents=True)
    with Stage(folder, cluster) as stage:
        plot = function(stage)
        (folder / "answer.json").write_text(json.dumps(dataclasses.asdict(plot.answer), indent=2))
        targets = ["-p", ",".join(map(str, plot.pids))]
        watch = Watch(stage.start, folder, "--verbose", *targets, *plot.options)
        times = {"attached": time.time_ns()}
        watch.settle()
        times["planted"] = time.time_ns()
        with plot.stall:
            stage.cue("plant")
            time.sleep(seconds)
            stage.cue("release")
        times["released"] = time.time_ns()
        if not plot.fatal:
            eventually(lambda: all_answered(folder, times["released"]), timeout=60)
        time.sleep(0.5)
        times["interrupted"] = time.time_ns()
        watch.stop(signal.SIGINT)
        times["exited"] = time.time_ns()
        if plot.fatal:
            stage.kill(plot.pids)
    (folder / "times.json").write_text(json.dumps(times, indent=2))


def _claim(incident, folder, now):
    """An incident says what its slowest trace does, which its recording has."""
    roots = []
    if incident["recording"] and incident["trace_id"]:
        traces = folder / "traces.jsonl"
        waitspan("report", incident["recording"], "--request", incident["trace_id"], "-o", traces)
        roots = read_jsonl(traces)
    return read_incident(incident, roots, now)


def score_watched(folder):
    """Right is the cause, its owner and its reason. What only earlier probes show is not asked."""
    answer = Answer.from_json(json.loads((folder / "answer.json").read_text()))
    answer = dataclasses.replace(answer, shows=(), spans={}, function="", object="")
    times = json.loads((folder / "times.json").read_text())
    truth = Truth(DURING, read_requests(folder, times["exited"]), **times)
    lines = (folder / "incidents.jsonl").read_text()
    ended = [each for each in map(json.loads, lines.splitlines()) if each["end_ns"]]
    if SECRET in lines:
        return Verdict(WRONG, "a client's literal is in the output")

    verdicts = []
    for incident in sorted(ended, key=lambda each: -each["worst_ns"]):
        claim = _claim(incident, folder, truth.interrupted)
        whole = dataclasses.replace(claim, start=incident["start_ns"])
        whole.duration = incident["end_ns"] - whole.start
        if not truth.bears_out(
            dataclasses.replace(claim, duration=min(claim.duration, LEAST_STALL))
        ):
            if answer.causes:
                return Verdict(WRONG, f'no client was waiting then: "{claim.summary}"')
        if answer.causes and overlap(whole, truth.planted, truth.released) > 0:
            verdicts.append(judge(claim, answer, DURING))
    for verdict in verdicts:
        if verdict.word == WRONG:
            return verdict
    waits = [each.answered - each.sent for each in truth.requests if each.answered > truth.planted]
    if not answer.causes or max(waits, default=0) < LEAST_STALL:
        return Verdict(NO_STALL)
    if not verdicts:
        return Verdict(MISSED, f"a client waited {max(waits) / MS:,.0f} ms")
    return verdicts[0]


def totals(verdicts):
    """The score in words, and whether it meets the bar."""
    words = [verdict.word for verdict in verdicts]
    right, wrong = words.count(RIGHT), words.count(WRONG)
    caught = right + wrong + words.count(VAGUE)
    stalls = caught + words.count(MISSED)
    others = len(words) - stalls - words.count(NO_STALL)
    is_met = caught >= CAUGHT_MARK * stalls and right >= RIGHT_MARK * stalls and not wrong + others
    text = f"{stalls} first stalls: {caught} caught, {right} right, {wrong} wrong"
    return f"{text}; {words.count(NO_STALL)} scenes had none, {others} broke", is_met
