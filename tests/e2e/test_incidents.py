"""What happened, when and to whom: on the screen, in JSON and on the page."""

import datetime
import json
import re
import signal
import time
from types import SimpleNamespace

import pytest
from support.jaeger import eventually
from support.programs import Processes, Tracer, build_target, waitspan
from support.tasks import PRIORITY
from support.traces import read_jsonl

MS = 1_000_000
ROOT = ["--root", "fetch attr.shop.shelf=arg0 attr.shop.id=arg1", "--max-overhead", "100%"]
CALM_SECONDS = 2


def start_shop(processes):
    return processes.start(*PRIORITY, build_target("shelves.c"))


def plant(shop, word):
    print(word, file=shop.stdin, flush=True)
    return tuple(map(int, shop.stdout.readline().split()))


def stop_for(shop, seconds):
    start = time.time_ns()
    shop.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    shop.send_signal(signal.SIGCONT)
    return start, time.time_ns()


def summary(recording, *options):
    return json.loads(waitspan("report", recording, "--json", *options).stdout)


def clock(nanos):
    return datetime.datetime.fromtimestamp(nanos / 1e9).strftime("%H:%M:%S.%f")


@pytest.fixture(scope="module")
def run(needs_root, tmp_path_factory):
    """Three incidents among 100,000 requests, with two tracers: one for JSON and one for text."""
    folder, processes, planted = tmp_path_factory.mktemp("incidents"), Processes(), {}
    try:
        shop = start_shop(processes)
        as_json = Tracer(processes, folder, "-p", shop.pid, *ROOT, "--json", max_rate=None)
        as_text = Tracer(processes, folder / "text", "-p", shop.pid, *ROOT, max_rate=None)
        for cause, stall in [
            ("sleep", lambda: plant(shop, "nap")),
            ("stopped", lambda: stop_for(shop, 2)),
            ("cpu", lambda: plant(shop, "lock")),
        ]:
            time.sleep(1.5 * CALM_SECONDS)
            planted[cause] = stall()
        time.sleep(CALM_SECONDS)
        as_json.stop()
        as_text.stop()
    finally:
        processes.close()
    page = folder / "report.html"
    waitspan("report", as_json.recording, "-o", page, "--max-rate", 20)
    live = json.loads(as_json.stdout)
    return SimpleNamespace(
        planted=planted, live=live, text=as_text.stdout, recording=as_json.recording, page=page
    )


def test_exactly_the_three_planted_incidents_are_listed_with_their_times(run):
    assert run.live["requests"] > 100_000
    assert [each["cause"] for each in run.live["incidents"]] == ["cpu", "stopped", "sleep"]
    for incident in run.live["incidents"]:
        start, end = run.planted[incident["cause"]]
        assert abs(incident["start_ns"] - start) < 200 * MS > abs(incident["end_ns"] - end)
    assert "in count_stock was computing, holding a lock" in run.live["incidents"][0]["headline"]


def test_a_replay_gives_the_live_runs_incidents(run):
    assert summary(run.recording)["incidents"] == run.live["incidents"]


def test_a_redirected_screen_tells_each_start_and_end_and_then_fits_80_columns(run):
    news = re.findall(
        r"^[-\d]+ [:\d]+ (started|ended) .*?(slept|stopped|computing)", run.text, re.M
    )
    assert news == [
        (end, deed) for deed in ("slept", "stopped", "computing") for end in ("started", "ended")
    ]
    screen = run.text.splitlines()[len(news) :]
    assert max(map(len, screen)) <= 80 and len(screen) <= 24
    assert any(line.startswith("a typical request") for line in screen)


def test_by_finds_the_shelf_and_where_leaves_it_out(run):
    end = ["--until", clock(run.planted["stopped"][0] - 500 * MS)]
    values = summary(run.recording, "--by", "shelf", *end)["by"]["values"]
    assert (values[0]["value"], len(values)) == ("2", 4) and values[0]["max_ns"] > 300 * MS
    assert re.search(
        r"^2 +[\d,]+ +\d+ .* sleep \d+%",
        waitspan("report", run.recording, "--by", "shelf", *end).stdout,
        re.M,
    )
    others = summary(run.recording, "--where", "Shelf != 2", *end)
    assert others["incidents"] == []
    assert others["requests"] == sum(row["requests"] for row in values[1:])
    assert "shop.shelf" in waitspan("report", run.recording, "--by", "aisle").stderr


def test_since_and_until_narrow_every_output(run, tmp_path):
    start, end = run.planted["cpu"]
    since = f"{start - run.live['start_ns'] - 200 * MS}ns"
    narrowed = summary(
        run.recording, "--since", since, "--until", clock(end), "-o", tmp_path / "t.jsonl"
    )
    assert [each["cause"] for each in narrowed["incidents"]] == ["cpu"]
    roots = read_jsonl(tmp_path / "t.jsonl")
    assert len(roots) == narrowed["requests"] > 100
    assert all(start - 201 * MS < root.start <= end for root in roots)


def test_count_is_of_the_requests_that_a_filter_keeps(run):
    for narrowing in (["--where", "shelf=2"], ["--since", "1s"]):
        assert summary(run.recording, *narrowing, "--count", 7)["requests"] == 7


def test_a_filter_that_leaves_out_every_request_says_so(run):
    assert "left out all" in waitspan("report", run.recording, "--where", "name=absent").stderr
    assert "left out all" not in waitspan("report", run.recording, "--where", "name=*").stderr


def test_one_request_is_shown_in_full_by_either_id(run):
    by_trace = waitspan("report", run.recording, "--request", run.live["incidents"][2]["trace_id"])
    assert "shop.shelf = 2" in by_trace.stdout and "doze" in by_trace.stdout
    ticket = re.search(r"shop.id = (\d+)", by_trace.stdout)[1]
    assert waitspan("report", run.recording, "--request", ticket).stdout == by_trace.stdout
    assert "no request has" in waitspan("report", run.recording, "--request", "x", status=1).stderr


def test_a_gain_allows_for_the_branch_that_would_then_be_last(trace, processes):
    shop = start_shop(processes)
    tracer = trace("-p", shop.pid, *ROOT, "--span", "branch_*", "--json", max_rate=None)
    time.sleep(0.5)
    (start, end), spared = plant(shop, "race"), plant(shop, "spared")
    tracer.stop()
    (incident,) = [
        each for each in json.loads(tracer.stdout)["incidents"] if each["cause"] == "sleep"
    ]
    assert incident["gain_ns"] == pytest.approx(end - start - (spared[1] - spared[0]), rel=0.2)


def test_no_line_lands_among_a_commands_own_output(needs_root):
    options = ["--root", "serve", "--slower-than", "200ms", "--", build_target("paced.c")]
    done = waitspan("trace", *options, input="1 1500000\n100 15000\n")
    assert done.stdout.startswith("ready\n1\n101\n")
    assert " started " in done.stderr and " started " not in done.stdout


def test_sigusr1_prints_and_writes_what_there_is_and_tracing_goes_on(trace, processes, tmp_path):
    shop, page = start_shop(processes), tmp_path / "so-far.html"
    tracer = trace("-p", shop.pid, *ROOT, "-o", page, max_rate=None)
    tracer.process.send_signal(signal.SIGUSR1)
    eventually(page.exists)
    early = page.read_text()
    plant(shop, "nap")
    tracer.stop()
    assert early.endswith("</html>\n") and "doze" not in early and "doze" in page.read_text()
    assert tracer.stdout.count("events lost") == 2


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_page_opens_on_the_incidents_and_keeps_what_was_chosen(run, open_report, theme):
    report = open_report(run.page, width=1366, height=768, theme=theme)
    page, stopped_at = report.page, clock(run.planted["stopped"][0] + 5 * MS)[:8]

    def is_in_view(selector):
        return 0 <= page.locator(selector).bounding_box()["y"] < 768 - 60

    def state():
        return [report.text("#request-link"), report.column(1), page.input_value("#filter")]

    assert "was stopped" in report.text("#verdict") and stopped_at[:5] in report.text("#verdict")
    assert run.live["host"] in report.text("header") and is_in_view("#incidents tr:nth-child(3)")
    assert report.overlaps("#history") == []
    assert page.evaluate("getComputedStyle(document.body).color").startswith("rgb(230") == (
        theme == "dark"
    )

    everything = state()
    report.click("#incidents tr:nth-child(1)")
    assert "doze slept" in report.text("#verdict") and "sleep" in report.text("#causes tr")
    assert report.text("#request-link") == run.live["incidents"][2]["trace_id"]
    assert len(report.column(1)) < len(everything[1])
    report.click("#flame-tab")
    assert "count_stock" not in report.words("#flame-graph") and "doze" in report.words(
        "#flame-graph"
    )
    report.click("#request-tab")
    page.fill("#filter", "shelf=2 -runqueue")
    report.settle()
    chosen = state()
    page.reload()
    report.settle()
    assert state() == chosen
    for _ in range(3):
        page.go_back()
    report.settle()
    assert state() == everything

    box = page.locator("#history").bounding_box()
    page.mouse.move(box["x"] + 0.7 * box["width"], box["y"] + 80)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.98 * box["width"], box["y"] + 80)
    page.mouse.up()
    report.settle()
    assert "count_stock" in report.text("#verdict")
    report.click("#requests tr:nth-child(1)")
    assert is_in_view("#timeline")
