"""waitspan report on OTLP/JSON and Jaeger JSON."""

import base64
import json
import os
import random
from collections import Counter
from xml.etree import ElementTree

import pytest
from support.graphs import public_sample
from support.jaeger import walk
from support.programs import waitspan
from support.spark import two_stages, write_log
from support.traces import read_jsonl, spans_of

TRACE = "0af7651916cd43dd8448eb211c80319c"
ZERO = 1_700_000_000_000_000
KINDS = {"server": 2, "client": 3, "producer": 4, "consumer": 5}


def span(number, parent, start, end, kind=None, **fields):
    """An OTLP span, with times in microseconds from ZERO."""
    return {
        "traceId": TRACE,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": f"op{number}",
        "kind": KINDS.get(kind, 1),
        "startTimeUnixNano": str((ZERO + start) * 1000),
        "endTimeUnixNano": str((ZERO + end) * 1000),
        **fields,
    }


def otlp(spans, service="shop"):
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]}
    scope = {"scope": {"name": "library", "version": "1"}, "spans": spans}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}


def jaeger_span(name, parent, start, duration, kind="internal", reference="CHILD_OF"):
    return {
        "traceID": TRACE,
        "spanID": name,
        "operationName": name,
        "references": [{"refType": reference, "traceID": TRACE, "spanID": parent}]
        if parent
        else [],
        "startTime": start,
        "duration": duration,
        "tags": [{"key": "span.kind", "type": "string", "value": kind}],
        "processID": "p1",
    }


def jaeger_trace(spans):
    return {"traceID": TRACE, "spans": spans, "processes": {"p1": {"serviceName": "shop"}}}


@pytest.fixture
def report(tmp_path):
    """Reports on files, or on documents, each of which gets a file. Returns the roots."""

    def run(*inputs):
        paths = []
        for number, item in enumerate(inputs):
            paths.append(tmp_path / f"in{number}" if isinstance(item, dict) else item)
            if isinstance(item, dict):
                paths[-1].write_text(json.dumps(item))
        waitspan("report", *paths, "-o", tmp_path / "out.jsonl")
        roots = read_jsonl(tmp_path / "out.jsonl")
        for root in roots:
            assert sum(span.share for span in root.walk()) == root.duration
        return roots

    return run


def shares(root):
    """Microseconds on the path, by name."""
    totals = Counter()
    for item in root.walk():
        totals[item.name] += item.share // 1000
    return dict(+totals)


@pytest.mark.parametrize(
    "children, expected",
    [
        ([(2, 1, 10, 30), (3, 1, 30, 50), (4, 1, 50, 70)], {1: 40, 2: 20, 3: 20, 4: 20}),
        ([(2, 1, 10, 61), (3, 1, 60, 70)], {1: 90, 3: 10}),
        ([(2, 1, 80, 150), (3, 2, 90, 140)], {1: 80, 2: 10, 3: 10}),
        ([(2, 1, 100, 150), (3, 2, 110, 120)], {1: 100}),
        ([(2, 1, 10, 20, "producer"), (3, 2, 12, 18, "consumer")], {1: 90, 2: 10}),
    ],
    ids=["touching", "overlapping", "overhanging", "after", "consumer"],
)
def test_the_path_follows_the_child_that_ends_last(report, children, expected):
    [root] = report(otlp([span(1, None, 0, 100), *(span(*child) for child in children)]))
    assert shares(root) == {f"op{number}": share for number, share in expected.items()}
    assert {s.name for s in root.walk() if s.on_path} == set(shares(root))


@pytest.mark.parametrize("seed", range(10))
def test_the_path_is_jaegers_where_no_siblings_touch(report, seed):
    pick = random.Random(seed)
    times = pick.sample(range(2, 9999), 120)
    spans = [jaeger_span("1", None, 1, 9999)]
    for number in range(2, 62):
        start, end = sorted([times.pop(), times.pop()])
        parent = pick.choice(spans[:6])["spanID"]
        reference = pick.choice(["CHILD_OF"] * 4 + ["FOLLOWS_FROM"])
        spans.append(jaeger_span(str(number), parent, start, end - start, reference=reference))
    spans.sort(key=lambda item: item["startTime"])
    expected = Counter()
    for name, start, end in walk(jaeger_trace(spans)):
        expected[name] += end - start
    pick.shuffle(spans)
    assert shares(*report({"data": [jaeger_trace(spans)]})) == expected


def test_a_slow_call_out_is_blamed_and_not_the_longer_one_beside_the_path(report):
    database = {"attributes": [{"key": "server.address", "value": {"stringValue": "db"}}]}
    spans = [span(1, None, 0, 1000), span(2, 1, 300, 990, "client", **database), span(3, 1, 5, 900)]
    [root] = report(otlp(spans))
    assert root.attrs["waitspan.cause"] == "peer"
    assert root.attrs["waitspan.culprit.function"] == "op2"
    assert root.attrs["waitspan.culprit.object"] == "db"
    assert (root.total("peer"), root.total("unknown")) == (690_000, 310_000)


def test_ids_attributes_events_and_links_are_kept(report, tmp_path):
    values = [
        {"stringValue": 'a "quoted" }\n☃'},
        {"intValue": "-9223372036854775808"},
        {"doubleValue": 0.25},
        {"boolValue": True},
        {"bytesValue": "AAEC"},
        {"arrayValue": {"values": [{"intValue": "1"}, {"intValue": "1"}]}},
        {"kvlistValue": {"values": [{"key": "inner", "value": {"stringValue": "x"}}]}},
    ]
    attributes = [{"key": f"k{i}", "value": value} for i, value in enumerate(values)]
    original = span(1, 99, 0, 100, "server", traceState="a=b") | {
        "events": [{"timeUnixNano": str(ZERO * 1000), "name": "hit", "attributes": attributes}],
        "links": [{"traceId": "ab" * 16, "spanId": "cd" * 8, "attributes": attributes}],
        "status": {"code": 2, "message": "no"},
    }
    report(otlp([original | {"attributes": attributes}]))
    [scope] = json.loads((tmp_path / "out.jsonl").read_text())["resourceSpans"][0]["scopeSpans"]
    [written] = scope["spans"]
    assert {key: written[key] for key in original} == original
    assert written["attributes"][: len(attributes)] == attributes
    assert scope["scope"] == {"name": "library", "version": "1"}


def test_jaegers_tags_and_logs_become_otlps_fields(report):
    only = jaeger_span("a1", None, ZERO, 100, "server")
    only["tags"] += [
        {"key": "big", "type": "int64", "value": "9007199254740993"},
        {"key": "ratio", "type": "float64", "value": 2},
    ]
    only["logs"] = [{"timestamp": ZERO, "fields": [{"key": "event", "value": "hit"}]}]
    [root] = report(jaeger_trace([only]))
    assert (root.id, root.kind, root.resource["service.name"]) == ("00000000000000a1", 2, "shop")
    assert (root.attrs["big"], root.attrs["ratio"]) == (9007199254740993, 2.0)
    assert root.events == [("hit", {})]


def test_a_trace_is_joined_across_files_and_copies_count_once(report):
    front, back = otlp([span(1, None, 0, 100)], "front"), otlp([span(2, 1, 10, 90)], "back")
    [root] = report(back, front, back)
    assert [(s.resource["service.name"], s.share) for s in root.walk()] == [
        ("front", 20_000),
        ("back", 80_000),
    ]


def test_metrics_and_logs_are_passed_over_wherever_they_stand(report, tmp_path):
    lines = [{"resourceMetrics": []}, otlp([span(1, None, 0, 100)]), {"resourceLogs": []}]
    (tmp_path / "mixed").write_text("\n".join(map(json.dumps, lines)))
    assert [root.name for root in report(tmp_path / "mixed")] == ["op1"]


def test_a_name_that_xml_forbids_leaves_the_diagram_well_formed(tmp_path):
    (tmp_path / "in").write_text(json.dumps(otlp([span(1, None, 0, 100, name="a\uffff")])))
    diagram = ElementTree.fromstring(waitspan("report", tmp_path / "in", "-o", "svg:-").stdout)
    assert r"a\uffff" in "".join(diagram.itertext())


def test_a_server_span_with_its_clients_id_is_its_child(report):
    both = [span(2, 1, 20, 80, "server"), span(2, 1, 10, 90, "client")]
    [root] = report(otlp([span(1, None, 0, 100), *both, span(3, 2, 30, 40)]))
    assert [(s.kind, s.share // 1000) for s in root.walk()] == [(1, 20), (3, 20), (2, 50), (1, 10)]


def test_spans_whose_parents_form_a_loop_are_still_one_request(tmp_path):
    (tmp_path / "in").write_text(json.dumps(otlp([span(1, 2, 0, 100), span(2, 1, 10, 20)])))
    lines = waitspan("report", tmp_path / "in", "-o", "-").stdout.splitlines()
    assert [[s.share for s in spans_of(json.loads(line))] for line in lines] == [[90_000, 10_000]]


def test_protobufs_other_spellings_read_the_same(report):
    def as_base64(text):
        return base64.b64encode(bytes.fromhex(text)).decode()

    other = {
        "trace_id": as_base64(TRACE),
        "span_id": as_base64(f"{2:016x}"),
        "parent_span_id": as_base64(f"{1:016x}"),
        "name": "op2",
        "kind": "SPAN_KIND_CLIENT",
        "start_time_unix_nano": (ZERO + 10) * 1000,
        "end_time_unix_nano": (ZERO + 90) * 1000,
    }
    [root] = report({"result": otlp([span(1, None, 0, 100, traceId=TRACE.upper()), other])})
    assert (root.trace_id, root.total("peer")) == (TRACE, 80_000)


def test_its_own_output_reads_back_unchanged(report, tmp_path):
    report(write_log(tmp_path, two_stages()))
    first = (tmp_path / "out.jsonl").rename(tmp_path / "first.jsonl")
    [again], [before] = report(first), read_jsonl(first)
    assert [(s.id, s.attrs) for s in again.walk()] == [(s.id, s.attrs) for s in before.walk()]
    assert (
        json.loads(waitspan("report", first, "--json").stdout)["causes"][0]["activity"] == "network"
    )


@pytest.mark.parametrize(
    "attributes, said",
    [
        (
            {"cause": "disk", "reason": "neighbour", "disk": "sdb", "holder.process": "rsync"}
            | {"holder.pid": 12, "holder.percent": 94, "holder.by_requests": True},
            "sdb was flooded by rsync (12), with 94% of its requests",
        ),
        (
            {"cause": "peer", "holder.session": 77, "holder.idle_in_transaction": True},
            "blocked by session 77",
        ),
        ({"cause": "peer", "deadlock": True}, "a deadlock"),
    ],
)
def test_an_incident_in_its_own_traces_keeps_its_holder(tmp_path, attributes, said):
    kinds = {str: "stringValue", int: "intValue", bool: "boolValue"}
    attributes |= {"culprit.process": "shop", "culprit.pid": 5}
    listed = [{"key": f"waitspan.{k}", "value": {kinds[type(v)]: v}} for k, v in attributes.items()]
    quick = [span(n, None, n * 1000, n * 1000 + 100, name="op") for n in range(1, 200)]
    slow = span(200, None, 200_000, 3_200_000, name="op", attributes=listed)
    (tmp_path / "in").write_text(json.dumps(otlp([*quick, slow])))
    assert said in " ".join(waitspan("report", tmp_path / "in").stdout.split())


def test_a_span_timed_in_milliseconds_takes_its_childs_times(report):
    in_milliseconds = {"startTimeUnixNano": ZERO // 1000, "endTimeUnixNano": ZERO // 1000 + 1}
    (root,) = report(otlp([span(1, None, 0, 100, **in_milliseconds), span(2, 1, 5, 60)]))
    assert (root.start, root.duration) == ((ZERO + 5) * 1000, 55_000)
    assert root.attrs["waitspan.complete"] is False


def test_spans_are_read_from_a_named_pipe(report, tmp_path, processes):
    os.mkfifo(pipe := tmp_path / "spans.json")
    text = json.dumps(otlp([span(1, None, 0, 100), span(2, 1, 5, 60)]))
    processes.start("sh", "-c", 'echo "$0" >"$1"', text, pipe)
    assert [shares(root) for root in report(pipe)] == [{"op1": 45, "op2": 55}]


def test_every_view_draws_spans_read_from_a_pipe(tmp_path):
    text = json.dumps(otlp([span(1, None, 0, 100), span(2, 1, 5, 60), span(3, 1, 10, 95)]))
    files = [tmp_path / f"out.{ending}" for ending in ("html", "svg", "folded", "trace.json")]
    outputs = [part for file in files for part in ("-o", file)]
    screen = waitspan("report", "/dev/stdin", *outputs, input=text).stdout
    assert all("op3" in view for view in [screen, *(file.read_text() for file in files)])


@pytest.mark.parametrize(
    "second, cause",
    [
        (json.dumps(otlp([span(2, 1, 0, 1, endTimeUnixNano="x")])), 'line 2: "endTimeUnixNano" is'),
        ('{"resourceSpans": [,]}', "line 2 is not valid JSON"),
        ('{"other": 1}', "line 2: this is neither OTLP/JSON nor Jaeger JSON"),
    ],
)
def test_a_bad_line_is_named_and_the_output_kept(tmp_path, second, cause):
    (tmp_path / "in").write_text(json.dumps(otlp([span(1, None, 0, 100)])) + "\n" + second)
    (tmp_path / "out.jsonl").write_text("earlier")
    assert (
        cause in waitspan("report", tmp_path / "in", "-o", tmp_path / "out.jsonl", status=1).stderr
    )
    assert (tmp_path / "out.jsonl").read_text() == "earlier"


def test_what_spans_cannot_give_is_refused(tmp_path):
    (tmp_path / "in").write_text(json.dumps(otlp([span(1, None, 0, 100)])))
    assert (
        "no activity graph"
        in waitspan("report", tmp_path / "in", "--window", "1s", status=2).stderr
    )
    log = write_log(tmp_path, two_stages())
    assert "one kind at a time" in waitspan("report", tmp_path / "in", log, status=2).stderr


@pytest.mark.parametrize(
    "name, expected",
    [
        ("crisp-5.json", {"O1": 40, "O2": 60}),
        ("crisp-7.json", {"O1": 10, "O2": 80, "O3": 10}),
        ("crisp-9.json", {"O1": 70, "O4": 30}),
        ("crisp-10.json", {"O1": 500, "O2": 200, "O4": 300}),
    ],
)
def test_crisps_samples_give_the_path_that_jaeger_does(report, name, expected):
    assert shares(*report(public_sample(f"traces/{name}"))) == expected


def test_the_cases_of_jaegers_ui_give_its_paths(report):
    for case in json.loads(public_sample("traces/jaeger-ui-critical-path-cases.json").read_text()):
        fields = ("spanID", "parent", "startTime", "duration", "kind", "refType")
        spans = [jaeger_span(*(item[field] for field in fields)) for item in case["spans"]]
        expected = Counter()
        for section in case["expected"]:
            expected[section["spanID"]] += section["sectionEnd"] - section["sectionStart"]
        assert shares(*report(jaeger_trace(spans))) == expected
    [root] = report(public_sample("traces/jaeger-ui-graph.json"))
    in_order = [s.share // 10**6 for s in root.walk()]
    assert in_order == [224, 33, 46, 2, 18, 37, 20, 0, 1, 9, 0]


@pytest.mark.parametrize("name", ["otel-demo.jsonl", "otlp-example.json", "otlp2jaeger-in.json"])
def test_public_otlp_files_keep_their_spans(report, name):
    path = public_sample(f"traces/{name}")
    texts = path.read_text().splitlines() if name.endswith("l") else [path.read_text()]
    written = {(s.trace_id, s.id): s for root in report(path) for s in root.walk()}
    originals = [s for text in texts for s in spans_of(json.loads(text))]
    assert len(written) == len({s.id for s in originals})
    for before in originals:
        after = written[before.trace_id.lower(), before.id.lower()]
        assert (after.parent_id, after.end) == (before.parent_id.lower(), before.end)
        assert after.attrs == after.attrs | before.attrs and after.resource == before.resource
