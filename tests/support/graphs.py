"""Activity graph files, participation tables, and where public samples may be found."""

import csv
import os
from collections import namedtuple
from pathlib import Path

import msgpack
import pytest

from support.programs import ROOT, waitspan

KINDS = (
    "Input Buffer Scheduling Processing BarrierProcessing Serialization Deserialization "
    "FaultTolerance ControlMessage DataMessage Unknown Waiting BusyWaiting"
).split()
MS = 1_000_000

Edge = namedtuple("Edge", "start end source target kind operator")


def activity(worker, kind, start, end, operator=-1):
    return Edge(start, end, worker, worker, kind, operator)


def message(source, sent, target, received, kind="DataMessage"):
    return Edge(sent, received, source, target, kind, -1)


def records_of(edges):
    for number, edge in enumerate(edges):
        kind = KINDS.index(edge.kind) + 1
        if edge.kind.endswith("Message"):
            yield edge.start, edge.source, kind, 3, number, edge.target, edge.operator
            yield edge.end, edge.target, kind, 4, number, edge.source, edge.operator
        else:
            yield edge.start, edge.source, kind, 1, -1, -1, edge.operator
            yield edge.end, edge.source, kind, 2, -1, -1, edge.operator


def write_records(path, records):
    path.write_bytes(b"".join(msgpack.packb(field) for record in records for field in record))
    return path


def read_edges(path):
    """The edges of a file that waitspan wrote, in which an edge's two records are neighbours."""
    with open(path, "rb") as file:
        fields = list(msgpack.Unpacker(file))
    records = [fields[at : at + 7] for at in range(0, len(fields), 7)]
    edges = [
        Edge(first[0], second[0], first[1], second[1], KINDS[first[2] - 1], first[6])
        for first, second in zip(records[::2], records[1::2], strict=True)
    ]
    for edge, first, second in zip(edges, records[::2], records[1::2], strict=True):
        expected = list(records_of([edge]))
        assert [first[:4] + first[5:], second[:4] + second[5:]] == [
            [*record[:4], *record[5:]] for record in expected
        ]
        assert first[4] == second[4]
    return edges


def parse_table(text, column="participation"):
    """{group_by: {window start: {group: value}}}"""
    table = {}
    for row in csv.DictReader(text.splitlines()):
        window = table.setdefault(row["group_by"], {}).setdefault(int(row["window_start_ns"]), {})
        window[row["group"]] = float(row[column])
    return table


def participation(path, window, *options, column="participation"):
    result = waitspan("report", path, "--window", window, "-o", "csv:-", *options)
    return parse_table(result.stdout, column)


def nonzero(groups):
    return {group: value for group, value in groups.items() if value > 1e-7}


def public_sample(name):
    """Other projects' files are not kept here, so their tests run only beside a copy."""
    path = Path(os.environ.get("WAITSPAN_SAMPLES", ROOT.parent / "shared/data")) / name
    if not path.exists():
        pytest.skip(f"no public sample {name}; set WAITSPAN_SAMPLES")
    return path
