"""Critical participation of a running program."""

from collections import Counter

from pytest import approx
from support.graphs import parse_table, participation, read_edges
from support.paths import start_target
from support.programs import waitspan


def means(windows):
    totals = Counter()
    for groups in windows.values():
        totals.update({group: share / len(windows) for group, share in groups.items()})
    return totals


def test_the_bottleneck_ranks_above_a_busier_stage(trace, processes, tmp_path):
    target = start_target(processes, "pipeline.c")
    table, graph = tmp_path / "live.csv", tmp_path / "live.msgpack"
    probes = ["--span", "decoy", "--span", "bottleneck"]
    outputs = ["--window", "1s", "-o", table, "-o", graph]
    tracer = trace("-p", target.pid, *probes, "--duration", "3s", *outputs)
    tracer.wait()
    critical, time = parse_table(table.read_text()), parse_table(table.read_text(), "time_share")

    assert means(time["operator"])["decoy"] > means(time["operator"])["bottleneck"]
    ranked = means(critical["operator"]).most_common()
    assert ranked[0][0] == "bottleneck"
    assert means(critical["worker"]).most_common()[0][0].startswith('\'=consumer,"1" (')
    assert not any("poller" in worker for worker in means(time["worker"]))
    assert "participation" in tracer.stdout
    for windows in critical.values():
        assert all(sum(groups.values()) == approx(1, abs=1e-6) for groups in windows.values())

    replayed = waitspan("report", tracer.recording, "--window", "1s", "-o", "csv:-").stdout
    assert replayed == table.read_text()

    # The file cannot say where observation began and ended, so only whole windows are the same.
    assert {"Waiting", "Processing", "ControlMessage"} <= {e.kind for e in read_edges(graph)}
    from_file = participation(graph, "1s")["worker"]
    whole = sorted(critical["worker"])[1:-1]
    assert whole
    for start in whole:
        by_tid = {n.split("(")[-1][:-1]: share for n, share in critical["worker"][start].items()}
        assert from_file[start] == approx(by_tid, abs=1e-6)
