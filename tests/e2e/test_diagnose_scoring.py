"""The scorer of `make diagnose`, on made-up output: it can say each of its words, and why."""

import dataclasses

import pytest
from diagnose.answer import MS, Answer, Party
from diagnose.output import read_output
from diagnose.readings import read_requests
from diagnose.scoring import (
    AFTER,
    BROKEN,
    DURING,
    HEALTHY,
    MIDDLE,
    MISSED,
    READINGS,
    RIGHT,
    VAGUE,
    WRONG,
    Request,
    Truth,
    Verdict,
    score,
    shortfalls,
)
from support.traces import Span

PRIMARY, REPLICA, CLIENT, STRANGER = 10, 12, 20, 99
STOPPED_REPLICA = Answer(
    ("stopped",),
    [Party("osd.2", (REPLICA,), known_as=r"osd\.2\b|10\.0\.0\.2\b")],
    [Party("osd.0", (PRIMARY,), known_as=r"osd\.0\b"), Party("the client", (CLIENT,))],
)
SILENT_REPLICA = dataclasses.replace(STOPPED_REPLICA, causes=("network", "unknown"))
HELD_LOCK = Answer(("sleep",), [Party("keeper", (1,), "keeper")], [Party("decoy", (1,), "decoy")])
DEADLOCK = dataclasses.replace(HELD_LOCK, causes=("unknown",), deadlock=True)

# The stall is from 2 s to 5 s, and one request waits all through it.
WINDOWS = {HEALTHY: (0, 1900), DURING: (0, 4000), MIDDLE: (3000, 4000), AFTER: (0, 6000)}
REQUESTS = [Request("read", 1000 * MS, 1001 * MS), Request("write", 2000 * MS, 5000 * MS)]


def trace(cause, pid=0, start_ms=2000, ms=3000, thread="", **more):
    """Other attributes are given with _ for a dot, and without "waitspan."."""
    attributes = {"cause": cause, "culprit_pid": pid, "culprit_thread": thread, **more}
    attributes = {"waitspan." + key.replace("_", "."): value for key, value in attributes.items()}
    start, end = start_ms * MS, (start_ms + ms) * MS
    return Span(
        repr((start, end, attributes)), "1", "", "op", 0, start, end, attributes, {}, [], []
    )


def verdict(*roots, answer=STOPPED_REPLICA, reading=AFTER, requests=REQUESTS, text="", **screen):
    """Of a screen that lists the first of these traces, and has any other fields given."""
    attached, interrupted = (time * MS for time in WINDOWS[reading])
    worst = [
        {
            "trace_id": root.trace_id,
            "cause": root.attrs["waitspan.cause"],
            "start_ns": root.start,
            "duration_ns": root.duration,
        }
        for root in roots[:1]
    ]
    summary = {"elapsed_ns": interrupted - attached, "requests": 100, "counters": {}}
    summary |= {"latency": {"max_ns": MS}, "worst": worst, "stuck": [], "blocked": [], "causes": []}
    truth = Truth(reading, requests, 2000 * MS, 5000 * MS, attached, interrupted, interrupted)
    return score(read_output(summary | screen, text, roots, interrupted), answer, truth)


def says(given, word, reason=""):
    assert given.word == word and reason in given.reason, given


GOOD = trace("stopped", REPLICA)


def test_the_planted_cause_with_its_owner_and_the_clients_latency_is_right():
    says(verdict(GOOD), RIGHT)
    says(verdict(trace("stopped", REPLICA, ms=2000), reading=DURING), RIGHT)


@pytest.mark.parametrize(
    ("ms", "word"), [(2690, VAGUE), (2710, RIGHT), (3290, RIGHT), (3310, VAGUE)]
)
def test_the_latency_must_be_the_clients_to_within_a_tenth(ms, word):
    says(verdict(trace("stopped", REPLICA, ms=ms)), word)


@pytest.mark.parametrize(
    ("start_ms", "word"), [(2000, RIGHT), (3000, RIGHT), (3500, VAGUE), (1500, VAGUE)]
)
def test_from_the_middle_an_age_counts_from_the_attach_or_from_the_true_start(start_ms, word):
    says(verdict(trace("stopped", REPLICA, start_ms, 4000 - start_ms), reading=MIDDLE), word)


@pytest.mark.parametrize(
    ("root", "answer", "word", "reason"),
    [
        (trace("unknown"), STOPPED_REPLICA, VAGUE, "doesn't blame osd.2"),
        (trace("unknown", REPLICA), STOPPED_REPLICA, VAGUE, "doesn't blame osd.2"),
        (trace("unknown", PRIMARY), STOPPED_REPLICA, WRONG, "blames osd.0"),
        (trace("peer", CLIENT), STOPPED_REPLICA, WRONG, "blames the client"),
        (trace("stopped", STRANGER), STOPPED_REPLICA, WRONG, "blames (99)"),
        (trace("disk", REPLICA), STOPPED_REPLICA, WRONG, "blames disk"),
        (trace("runqueue", PRIMARY), STOPPED_REPLICA, WRONG, "blames osd.0"),
        (trace("unknown", PRIMARY, awaited="osd.2"), STOPPED_REPLICA, VAGUE, "say stopped"),
        (trace("unknown", PRIMARY, awaited="osd.2"), SILENT_REPLICA, RIGHT, ""),
        (trace("network", PRIMARY, awaited="10.0.0.2:6802"), SILENT_REPLICA, RIGHT, ""),
        (trace("network", PRIMARY, awaited="osd.0"), SILENT_REPLICA, WRONG, "blames osd.0"),
        (trace("network", PRIMARY), SILENT_REPLICA, VAGUE, "doesn't blame osd.2"),
        (trace("sleep", 1, thread="keeper"), HELD_LOCK, RIGHT, ""),
        (trace("unknown", 1, thread="victim"), HELD_LOCK, VAGUE, "doesn't blame keeper"),
        (trace("sleep", 1, thread="victim"), HELD_LOCK, WRONG, "blames (1) victim"),
        (trace("sleep", 1, thread="decoy"), HELD_LOCK, WRONG, "blames decoy"),
        (trace("unknown", holder_pid=1, holder_thread="victim"), HELD_LOCK, WRONG, "victim"),
        (trace("sleep", 1, thread="keeper", deadlock=True), HELD_LOCK, WRONG, "deadlock"),
        (trace("unknown", holder_pid=1, holder_thread="keeper"), DEADLOCK, VAGUE, "deadlock"),
        (trace("unknown", 1, thread="keeper", deadlock=True), DEADLOCK, RIGHT, ""),
    ],
)
def test_a_claim_is_judged_by_whom_and_what_it_blames(root, answer, word, reason):
    says(verdict(root, answer=answer), word, reason)


def test_one_wrong_trace_among_many_right_ones_is_wrong():
    right = [trace("stopped", REPLICA, ms=3000 - i) for i in range(30)]
    says(verdict(*right, trace("sleep", CLIENT, ms=400)), WRONG, "1 of 31")


@pytest.mark.parametrize("cause", ["unknown", "runqueue"])
@pytest.mark.parametrize(("count", "word"), [(2, RIGHT), (3, VAGUE)])
def test_a_tenth_of_the_slow_traces_may_blame_nobody(cause, count, word):
    right = [trace("stopped", REPLICA, ms=3000 - i) for i in range(18)]
    says(verdict(*right, *(trace(cause, ms=400 + i) for i in range(count))), word)


def test_a_stuck_request_that_names_only_a_bystander_is_wrong():
    def with_stuck(summary):
        stuck = [{"age_ns": 2000 * MS, "summary": summary}]
        return verdict(trace("stopped", REPLICA, ms=2000), reading=DURING, stuck=stuck)

    says(with_stuck("unknown: osd.0 tp_osd_tp"), WRONG, "names osd.0")
    says(with_stuck("osd.0 is waiting for osd.2"), RIGHT)


def test_a_request_on_the_screen_with_no_trace_is_judged_by_its_own_fields():
    answer = dataclasses.replace(STOPPED_REPLICA, function="flush", object="/dev/sdb")
    entry = {"trace_id": "0", "cause": "stopped", "start_ns": 2000 * MS, "duration_ns": 3000 * MS}
    place = {"pid": REPLICA, "function": "flush", "object": "/dev/sdb"}
    says(verdict(answer=answer, worst=[entry | {"culprit": place}]), RIGHT)
    says(verdict(answer=answer, worst=[entry | {"culprit": place | {"pid": CLIENT}}]), WRONG)


def test_a_table_that_leads_with_a_bystander_is_wrong():
    row = {"activity": "stopped", "process": "osd.0", "thread": "t", "place": "", "slowest": 0.9}
    says(verdict(GOOD, causes=[row]), WRONG, "the table blames osd.0")
    says(verdict(GOOD, causes=[row | {"process": "osd.2"}]), RIGHT)


@pytest.mark.parametrize(
    "demand",
    [
        {"function": "flush"},
        {"object": "/dev/sdb"},
        {"shows": ("waitspan.state=scrub",)},
        {"shows_after": ("waitspan.state=scrub",)},
        {"victims": {"write": "waitspan.state=scrub"}},
        {"says": "guessed"},
    ],
)
def test_a_detail_that_the_answer_asks_for_must_be_given(demand):
    answer = dataclasses.replace(STOPPED_REPLICA, **demand)
    full = trace(
        "stopped", REPLICA, culprit_function="flush", culprit_object="/dev/sdb", state="scrub"
    )
    says(verdict(GOOD, answer=answer), VAGUE)
    says(verdict(full, answer=answer, text="requests are guessed"), RIGHT)


def test_a_screen_without_the_stall_has_missed_it():
    says(verdict(), MISSED, "a client waited 3,000.0 ms")
    says(verdict(counters={"requests_lost": 7}), MISSED, "7 requests lost")
    says(verdict(stuck=[{"age_ns": 2000 * MS}], reading=DURING), VAGUE)


def incident(summary, start_ms=2000, end_ms=5000):
    times = {"start_ns": start_ms * MS, "end_ns": end_ms and end_ms * MS, "worst_ns": 0}
    return [{**times, "cause": "stopped", "summary": summary, "trace_id": None}]


def test_an_incident_that_no_request_saw_is_judged_by_its_words():
    says(verdict(incidents=incident("osd.2 was stopped")), RIGHT)
    says(verdict(incidents=incident("osd.2 is stopped", end_ms=None), reading=DURING), RIGHT)
    says(verdict(incidents=incident("osd.0 was stopped")), WRONG, "blames osd.0")


def test_a_stall_that_no_client_met_is_wrong():
    says(verdict(GOOD, trace("stopped", REPLICA, 100, 800)), WRONG, "no client was waiting")
    says(verdict(GOOD, stuck=[{"age_ns": 6000 * MS}]), WRONG, "no client waited over")


def test_a_healthy_reading_has_requests_and_no_incident():
    says(verdict(reading=HEALTHY), RIGHT)
    says(verdict(reading=HEALTHY, requests=REQUESTS[:1], stuck=[{"age_ns": 1100 * MS}]), WRONG)
    says(verdict(reading=HEALTHY, incidents=incident("", 100, 150)), WRONG, "incident")
    says(verdict(reading=HEALTHY, requests=[], latency={"max_ns": 400 * MS}), WRONG)


def test_a_tracer_that_saw_no_request_has_not_shown_health():
    screen = {"elapsed_ns": 1, "requests": 0, "counters": {}, "latency": None}
    shown = read_output(
        screen | dict.fromkeys(["worst", "stuck", "blocked", "causes"], []), "", [], 1
    )
    says(score(shown, HELD_LOCK, Truth(HEALTHY, REQUESTS, 2, 3, 0, 1, 1)), MISSED)


def test_a_scene_whose_clients_met_no_stall_is_not_scored():
    says(verdict(requests=REQUESTS[:1]), BROKEN)


def test_a_request_with_no_answer_lasts_until_the_scenes_end(tmp_path):
    (tmp_path / "clients").mkdir()
    (tmp_path / "clients/a.log").write_text("get 1 10\nput 2 20\nget 1 15\nput 2 2")
    assert read_requests(tmp_path, 99) == [("get", 10, 15), ("put", 20, 99)]


@pytest.mark.parametrize(
    ("changed", "word", "meets"),
    [
        ([], RIGHT, True),
        ([DURING], VAGUE, True),
        ([DURING, MIDDLE], VAGUE, False),
        ([AFTER], VAGUE, False),
        ([HEALTHY], VAGUE, False),
        ([MIDDLE], MISSED, False),
        ([MIDDLE], WRONG, False),
        ([MIDDLE], BROKEN, False),
    ],
)
def test_the_bar_allows_only_a_vague_tenth_of_the_readings_in_a_stall(changed, word, meets):
    results = {scene: dict.fromkeys(READINGS, Verdict(RIGHT)) for scene in range(5)}
    results[0] |= dict.fromkeys(changed, Verdict(word))
    assert (not shortfalls(results)) == meets
