"""The page, the diagram and the files for other viewers, from real recordings."""

import json
import re
import xml.etree.ElementTree as ElementTree

import pytest
from support.browser import perfetto, speedscope_functions
from support.programs import Processes, Tracer, build_target, waitspan
from support.traces import read_jsonl

ENDINGS = ["html", "svg", "trace.json", "folded", "jsonl"]
FUNCTION, THREAD, FILE = "chore</script><b>&'", "<b>\\x1b[41m</svg>", "<img src=x onerror=a()>"
CANVASES = ["#history", "#histogram", "#axis", "#timeline"]


def draw(recording, *options):
    """Writes every view beside a recording, and returns their paths by ending."""
    files = {ending: recording.with_suffix(f".{ending}") for ending in ENDINGS}
    waitspan("report", recording, *options, *(f"--output={path}" for path in files.values()))
    return files


@pytest.fixture(scope="module")
def awkward(needs_root, tmp_path_factory):
    """1,100 quick requests, one of 1,000 rounds, and the slowest: a sleep and a sync."""
    folder, processes = tmp_path_factory.mktemp("awkward"), Processes()
    try:
        target = processes.start(build_target("awkward_names.c"), folder / FILE)
        probes = ["--root", "request", "--span", "chore*"]
        tracer = Tracer(processes, folder, "-p", target.pid, *probes)
        target.communicate("1100 1 100\n1 1000 100\n1 1 300000\n")
        tracer.wait()
    finally:
        processes.close()
    return draw(tracer.recording, "--window", "200ms")


def slept(files):
    """The request that slept once, for long."""
    return read_jsonl(files["jsonl"])[-1]


def test_the_page_names_the_cause_of_a_rocksdb_stall(trace, tmp_path, open_report):
    stall = (
        "--benchmarks=fillrandom --num=600 --value_size=16000 --compression_type=none "
        "--write_buffer_size=1048576 --max_write_buffer_number=2 --disable_auto_compactions=1 "
        "--rate_limiter_bytes_per_sec=5000000"
    )
    page = tmp_path / "live.html"
    trace("-o", page, "--", "db_bench", f"--db={tmp_path}/db", *stall.split()).wait()
    report = open_report(page)

    assert re.search("rocksdb:high in .*RateLimiter::Request slept", report.text("#verdict"))
    assert "rocksdb:high" in report.text("#places tr:first-child")
    timeline = report.words("#timeline")
    for part in ["Critical path", "Thread states", "Call stacks", "DelayWrite", "FlushJob::Run"]:
        assert part in timeline
    assert [report.overlaps(canvas) for canvas in CANVASES] == [[]] * len(CANVASES)
    report.click("#flame-tab")
    report.point_at("#flame-graph", "sleep")
    assert int(re.search(r"(\d+)% of all", report.text("#tip"))[1]) > 30


def test_names_stay_text_everywhere(awkward, open_report):
    report = open_report(awkward["html"], f"#request={slept(awkward).trace_id}")

    assert THREAD in report.text("#places") and FUNCTION in report.text("#places")
    assert THREAD in report.words("#timeline")
    report.point_at("#timeline", FUNCTION)
    assert FUNCTION in report.text("#tip")
    assert json.dumps(FILE)[1:-1].replace("<", "\\u003c") in awkward["html"].read_text()
    report.click("#flame-tab")
    assert FUNCTION in report.words("#flame-graph")
    report.click("#path-tab")
    assert FUNCTION in report.words("#diagram svg")
    assert report.page.locator("img").count() == 0
    texts = list(ElementTree.parse(awkward["svg"]).getroot().itertext())
    assert FUNCTION in texts and THREAD in texts


def test_the_list_sorts_filters_and_links(awkward, open_report):
    report, wanted = open_report(awkward["html"]), slept(awkward).trace_id

    assert "1,000 requests: the slowest, and a sample of the 1,102 kept" in report.text("#listed")
    report.click("th[data-sort=start] button")
    starts = report.column(2)
    assert starts == sorted(starts) and starts[0] < starts[-1]
    report.click("#requests tr:nth-child(2)")
    second = report.text("#request-link")
    report.press("j")
    assert report.text("#request-link") != second
    report.press("k")
    assert f"#request={second}" in report.page.url

    report.press("/")
    report.page.keyboard.insert_text(f"SLEEP {wanted}")
    report.settle()
    assert len(report.column(1)) == 1
    report.click("#requests tr")
    assert report.text("#request-link") == wanted
    report.page.click("#histogram", position={"x": 30, "y": 100})
    report.settle()
    assert report.text("#request-link") != wanted
    assert open_report(awkward["html"], "#request=feed").page.is_visible("#no-such-request")


def test_a_long_timeline_zooms_and_pans_by_mouse_and_keyboard(awkward, open_report):
    busiest = max(read_jsonl(awkward["jsonl"]), key=lambda root: len(list(root.walk())))
    report = open_report(awkward["html"], f"#request={busiest.trace_id}")
    seen = [report.text("#in-view")]

    def moves():
        report.settle()
        seen.append(report.text("#in-view"))
        return seen[-1] not in seen[:-1]

    report.press("+")
    assert moves()
    report.press("ArrowRight")
    assert moves()
    report.page.hover("#timeline")
    report.page.mouse.down()
    report.page.mouse.move(900, 800)
    report.page.mouse.up()
    assert moves()
    report.page.keyboard.down("Control")
    report.page.mouse.wheel(0, -50)
    report.page.keyboard.up("Control")
    assert moves()
    report.press("n", "n", "z")
    assert moves() and "of the request" in report.text("#picked")
    assert report.overlaps("#timeline") == report.overlaps("#axis") == []
    report.click("text=Whole request")
    assert report.text("#in-view") == seen[0]


def test_labels_keep_apart_on_a_narrow_page(awkward, open_report):
    report = open_report(awkward["html"], width=480)

    assert [report.overlaps(canvas) for canvas in CANVASES] == [[]] * len(CANVASES)
    assert report.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_flame_graph_zooms(awkward, open_report):
    report = open_report(awkward["html"], "#flame")

    report.press("ArrowDown")
    assert report.text("#flame-focus").startswith("request")
    report.point_at("#flame-graph", FUNCTION)
    report.page.mouse.down()
    report.page.mouse.up()
    assert report.text("#flame-focus").startswith(FUNCTION)
    assert report.overlaps("#flame-graph") == []


def test_participation_is_charted_for_each_grouping(awkward, open_report):
    report = open_report(awkward["html"], "#participation")

    assert "windows of 200 ms" in report.text("#windows")
    assert "cpu" in report.text("#groups")
    report.click("text=By worker")
    assert THREAD in report.text("#groups")
    assert report.overlaps("#chart") == []


def test_a_run_with_no_requests_shows_its_blocked_threads(trace, processes, tmp_path, open_report):
    target = processes.start(build_target("awkward_names.c"), tmp_path / "file")
    tracer = trace("-p", target.pid, "--root", "request", "--duration", "1500ms")
    tracer.wait()
    report = open_report(draw(tracer.recording)["html"])

    assert report.text("#verdict") == "No request finished."
    assert THREAD in report.text("#stuck")
    for tab in ["#path-tab", "#flame-tab"]:
        report.click(tab)


def test_speedscope_reads_the_folded_stacks_which_add_up(awkward, browser):
    weights = [int(line.rsplit(" ", 1)[1]) for line in awkward["folded"].read_text().splitlines()]
    total = sum(root.duration for root in read_jsonl(awkward["jsonl"]))
    table = speedscope_functions(browser, awkward["folded"])

    assert sum(weights) == total
    assert f"{total:,}" in table and FUNCTION in table and "[sleep]" in table


def test_perfetto_reads_every_slice_and_flow_without_complaint(awkward, browser):
    phases = [event["ph"] for event in json.loads(awkward["trace.json"].read_text())["traceEvents"]]

    with perfetto(browser, awkward["trace.json"]) as (_, ask):
        assert ask("select sum(value) from stats where severity != 'info'") == 0
        assert ask("select count(*) from slice") == phases.count("X")
        assert ask("select count(*) from flow") == phases.count("s") > 1000


def test_compare_says_what_it_needs_and_changes_nothing(awkward, tmp_path):
    recording, kept = awkward["html"].with_suffix(".wspan"), tmp_path / "kept.svg"
    kept.write_text("before")
    compare = ["report", "--compare", recording]

    assert "needs two files" in waitspan(*compare, status=2).stderr
    assert "-o change.svg" in waitspan(*compare, recording, "-o", "x.html", status=2).stderr
    result = waitspan(*compare, recording, "--duration=1us", "-o", kept, status=1)
    assert "no requests to compare" in result.stderr and kept.read_text() == "before"
    steps = json.loads(waitspan(*compare, recording, "--json").stdout)["steps"]
    assert steps and all(step["a"] == step["b"] for step in steps)
