"""A scene's folder, and how its readings are scored, fresh or by replay.

answer.json, times.json   what was expected; when the stall and each tracer began and ended
clients/*.log             each request's start and end, by its client's own clock
READING/run.wspan         the recording, with the tracer's screen.json and messages.txt
READING/screen.txt        the screen and the slow traces.jsonl, from the recording
"""

import json
import re

from support.programs import waitspan
from support.traces import read_jsonl

from diagnose.answer import Answer
from diagnose.output import read_output, traces_on_screen
from diagnose.scoring import READINGS, WRONG, Request, Truth, Verdict, score

# Requests that queue behind each other make traces of a megabyte each, which are slow to parse.
MAX_TRACE_BYTES = 4_000_000
SECRET = "secret"  # what scenes put in their statements


def read_requests(folder, never):
    """The requests in the clients' logs. Those with no answer end at `never`."""
    requests = []
    for log in sorted((folder / "clients").glob("*.log")):
        times = {}
        # The last line may be half written.
        for client, number, time in map(str.split, log.read_text().split("\n")[:-1]):
            times.setdefault((client, number), []).append(int(time))
        requests += [Request(client, *[*each, never][:2]) for (client, _), each in times.items()]
    return requests


def _thin_out(path, wanted):
    """Past the limit, leaves an even sample of a file's traces, and those with the wanted ids."""
    step = path.stat().st_size // MAX_TRACE_BYTES + 1
    if step > 1:
        wanted = {trace_id.encode() for trace_id in wanted}
        with open(path, "rb") as lines:
            kept = [
                line
                for number, line in enumerate(lines)
                if number % step == 0 or re.search(rb'"traceId": ?"(\w+)', line)[1] in wanted
            ]
        path.write_bytes(b"".join(kept))


def score_readings(folder, replay_into=None):
    """The verdicts by reading. A replay takes the screen from this build, not from the tracer."""
    answer = Answer.from_json(json.loads((folder / "answer.json").read_text()))
    times = json.loads((folder / "times.json").read_text())
    requests, verdicts = read_requests(folder, times["ended"]), {}
    for reading in READINGS:
        recording, out = folder / reading / "run.wspan", (replay_into or folder) / reading
        out.mkdir(parents=True, exist_ok=True)
        if replay_into:
            (out / "screen.json").write_text(waitspan("report", recording, "--json").stdout)
        screen = waitspan("report", recording)
        said = (folder / reading / "messages.txt").read_text()
        text = said + screen.stderr.replace(str(folder), "") + screen.stdout
        (out / "screen.txt").write_text(text)
        traces = out / "traces.jsonl"
        keep = ["--slower-than", f"{answer.slow}ns", "--min-wait", f"{answer.slow // 10}ns"]
        waitspan("report", recording, *keep, "-o", traces)

        truth = Truth(reading, requests, times["planted"], times["released"], **times[reading])
        summary = json.loads((out / "screen.json").read_text())
        _thin_out(traces, traces_on_screen(summary))
        shown = read_output(summary, text, read_jsonl(traces), truth.interrupted)
        verdicts[reading] = score(shown, answer, truth)
        if SECRET in text + traces.read_text():
            verdicts[reading] = Verdict(WRONG, "a client's literal is in the output")
    return verdicts
