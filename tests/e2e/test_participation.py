"""Critical participation of activity graph files."""

import json
import random
from collections import Counter

import pytest
from pytest import approx
from support.graphs import (
    MS,
    activity,
    message,
    nonzero,
    participation,
    public_sample,
    read_edges,
    records_of,
    write_records,
)
from support.programs import waitspan


@pytest.fixture
def graph(tmp_path):
    """Writes edges whose times are in milliseconds."""

    def write(edges):
        scaled = [e._replace(start=round(e.start * MS), end=round(e.end * MS)) for e in edges]
        return write_records(tmp_path / "graph", records_of(scaled))

    return write


def call_and_reply(meanwhile):
    return [
        activity(0, "Processing", 0, 20),
        activity(0, meanwhile, 20, 80),
        activity(0, "Serialization", 80, 99.999999),
        activity(1, "Processing", 30, 70),
        message(0, 20, 1, 30),
        message(1, 70, 0, 80),
    ]


@pytest.mark.parametrize(
    "meanwhile, shares",
    [("Waiting", [0.5, 0.1, 0.1, 0.3]), ("Processing", [0.56, 0.12, 0.08, 0.24])],
)
def test_paths_cross_everything_but_waiting(graph, meanwhile, shares):
    found = participation(graph(call_and_reply(meanwhile)), "100ms")["activity"][0]
    names = ["Processing", "Serialization", "DataMessage", "Unknown"]
    assert nonzero(found) == approx(dict(zip(names, shares, strict=True)), abs=1e-6)


def test_time_share_counts_waiting_for_activities_and_not_for_workers(graph):
    shares = participation(graph(call_and_reply("Waiting")), "100ms", column="time_share")
    assert shares["activity"][0]["Waiting"] == approx(0.6)
    assert shares["activity"][0]["Processing"] == approx(0.6)
    assert shares["worker"][0] == approx({"0": 0.5, "1": 1.1})


def test_what_spans_a_whole_window_counts_there(graph):
    edges = [activity(0, "Input", 50, 350, operator=7), message(1, 50, 2, 350)]
    found = participation(graph(edges), "100ms")
    for window in (100 * MS, 200 * MS):
        assert found["activity"][window] == {"Input": 0.25, "DataMessage": 0.25, "Unknown": 0.5}
        assert found["operator"][window]["7"] == 0.25


def test_the_innermost_activity_has_the_time(graph):
    edges = [activity(0, "Scheduling", 0, 99.999999), activity(0, "Processing", 10, 40)]
    found = participation(graph(edges), "100ms")["activity"][0]
    assert found == approx({"Scheduling": 0.7, "Processing": 0.3})


@pytest.mark.parametrize(
    "threshold, expected",
    [
        ("20ms", {"Input": 0.4, "Unknown": 0.2, "Buffer": 0.4}),
        ("21ms", {"Input": 0.5, "Buffer": 0.5}),
    ],
)
def test_a_gap_under_the_threshold_closes_at_its_middle(graph, threshold, expected):
    path = graph([activity(0, "Input", 0, 40), activity(0, "Buffer", 60, 99.999999)])
    assert participation(path, "100ms", "--gap-threshold", threshold)["activity"][0] == approx(
        expected
    )


def test_a_gap_that_a_message_ends_is_waiting(graph):
    edges = [
        activity(0, "Input", 0, 10),
        activity(0, "Processing", 60, 99.999999),
        activity(1, "Buffer", 0, 99.999999),
        message(1, 60, 0, 60),
    ]
    found = participation(graph(edges), "100ms")["activity"][0]
    assert found == approx({"Buffer": 0.8, "Processing": 0.2, "Input": 0, "Waiting": 0})


def test_more_paths_than_a_double_can_count_still_share_out_exactly(graph):
    rounds = 5000
    edges = [activity(worker, "Processing", 0, 99.999999) for worker in (0, 1)]
    for start in (0.001 + i * 0.019 for i in range(rounds)):
        edges += [message(0, start, 1, start + 0.01), message(1, start, 0, start + 0.01)]
    found = participation(graph(edges), "100ms")["activity"][0]
    assert found == approx({"DataMessage": 0.25, "Processing": 0.75})


def test_messages_that_cross_in_no_time_do_not_loop(graph):
    edges = [activity(worker, "Processing", 0, 99.999999) for worker in (0, 1)]
    edges += [message(0, 50, 1, 50), message(1, 50, 0, 50)]
    assert participation(graph(edges), "100ms")["activity"][0] == {"Processing": 1}


def random_edges(seed):
    """Every worker is covered from 0 to 300 ms, and nothing happens on a window's edge."""
    pick = random.Random(seed)
    times = [time + 0.5 for time in range(0, 300, 4)]
    workers = range(pick.randint(2, 4))
    edges = []
    for worker in workers:
        cuts = [0, *sorted(pick.sample(times, 9)), 299.999999]
        kinds = ["Processing", "Buffer", "BusyWaiting"] + ["Waiting"] * (worker > 0)
        for start, end in zip(cuts, cuts[1:], strict=False):
            edges.append(activity(worker, pick.choice(kinds), start, end, pick.randrange(3)))
    for _ in range(24):
        sent, (source, target) = pick.choice(times[:-12]), pick.sample(workers, 2)
        edges.append(message(source, sent, target, sent + pick.choice([4, 8, 40])))
    return edges


def every_path(edges, low, high):
    """Lists the paths one by one: each is a list of (edge, time spent on it)."""
    messages = [e for e in edges if e.kind == "DataMessage" and e.start < high and e.end > low]

    def onward(worker, now):
        if now >= high - 0.001:
            yield []
            return
        leaving = [e for e in messages if e.source == worker]
        steps = [(e, min(e.end, high)) for e in leaving if max(e.start, low) == now]
        [doing] = [e for e in edges if e.source == e.target == worker and e.start <= now < e.end]
        if doing.kind != "Waiting":
            steps.append(
                (doing, min(doing.end, high, *(e.start for e in leaving if e.start > now)))
            )
        for edge, until in steps:
            for rest in onward(edge.target, until):
                yield [(edge, until - now), *rest]

    return [path for worker in {e.source for e in edges} for path in onward(worker, low)]


@pytest.mark.parametrize("seed", range(25))
def test_participation_is_what_listing_every_path_gives(graph, seed):
    edges = random_edges(seed)
    found = participation(graph(edges), "100ms")
    groupings = {
        "activity": lambda edge: edge.kind,
        "worker": lambda edge: str(edge.source),
        "operator": lambda edge: str(edge.operator) if edge.operator >= 0 else "none",
    }
    for low in (0, 100, 200):
        paths = every_path(edges, low, low + 100)
        for group_by, group_of in groupings.items():
            expected = Counter()
            for edge, time in (step for path in paths for step in path):
                expected[group_of(edge)] += time / 100 / len(paths)
            assert nonzero(found[group_by][low * MS]) == approx(dict(expected), abs=1e-6)
            assert sum(found[group_by][low * MS].values()) == approx(1, abs=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_records_does_not_matter(graph, tmp_path, seed):
    path = graph(random_edges(seed))
    records = list(records_of(read_edges(path)))
    random.Random(seed).shuffle(records)
    shuffled = write_records(tmp_path / "shuffled", records)
    assert participation(shuffled, "100ms") == participation(path, "100ms")


def test_a_graph_written_again_gives_the_same_participation(graph, tmp_path):
    path, copy = graph(random_edges(1)), tmp_path / "copy.msgpack"
    assert participation(path, "100ms", "-o", copy) == participation(copy, "100ms")


def test_a_cut_file_is_read_up_to_the_cut_and_says_so(graph):
    path = graph(call_and_reply("Waiting"))
    path.write_bytes(path.read_bytes()[:-3])
    said = waitspan("report", path).stderr
    assert "record 12, at byte" in said and "is cut off" in said
    assert "a Sent or a Received missing: 1" in said


def test_an_activity_with_no_end_lasts_as_long_as_the_one_around_it(tmp_path):
    records = [*records_of([activity(0, "Input", 0, 60 * MS)]), (20 * MS, 0, 4, 1, -1, -1, -1)]
    found = participation(write_records(tmp_path / "graph", records), "100ms")["activity"][0]
    assert found == approx({"Input": 0.2, "Processing": 0.4, "Unknown": 0.4})


def test_a_bad_record_is_named_with_its_field(tmp_path):
    path = write_records(tmp_path / "graph", [(1, 0, 4, 1, -1, -1, -1), (2, 0, 77, 2, -1, -1, -1)])
    said = waitspan("report", path, status=1).stderr
    assert "record 2, at byte 7: its activity is not an integer from 1 to 13" in said


def test_a_window_too_short_is_refused_and_the_output_kept(graph, tmp_path):
    path, output = graph([activity(0, "Input", 0, 10**9)]), tmp_path / "kept.csv"
    output.write_text("earlier")
    said = waitspan("report", path, "--window", "1ms", "-o", output, status=2).stderr
    assert "try a --window of" in said
    assert output.read_text() == "earlier"


def test_the_screen_and_the_json_show_it_too(graph):
    path = graph(call_and_reply("Waiting"))
    lines = waitspan("report", path, "--window", "100ms").stdout.splitlines()
    # 60 ms of the 220 ms that both workers and the messages take.
    assert ["activity", "Processing", "50%", "27%"] in [line.split() for line in lines]
    rows = json.loads(waitspan("report", path, "--window", "100ms", "--json").stdout)[
        "participation"
    ]
    assert (rows[0]["group"], rows[0]["participation"]) == ("Processing", approx(0.5))


def test_it_matches_the_reference_for_snailtrails_sample():
    reference = json.loads(public_sample("spark/expected/cp-reference.json").read_text())
    for case, windows in reference.items():
        name, width, threshold = (part.split("=")[-1] for part in case.split())
        path = public_sample(f"spark/expected/{name}")
        found = participation(path, f"{width}ns", "--gap-threshold", f"{threshold}ns")["activity"]
        assert {start: nonzero(groups) for start, groups in found.items()} == {
            int(number) * int(width): approx(window["cp"], abs=1e-6)
            for number, window in windows.items()
        }
