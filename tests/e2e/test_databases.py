"""What a database's request says of itself: its name, text, user, failure and parent."""

from collections import Counter

import pytest
from diagnose.mysql import Mysql
from diagnose.postgres import Postgres
from diagnose.releases import rocksdb_library
from diagnose.stage import Stage
from support.programs import TARGETS, waitspan

TRACE_ID, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
COMMENT = f"/*route='%2Fsecret',traceparent='00-{TRACE_ID}-{PARENT}-01'*/"
OTHER_ID = TRACE_ID[::-1]
COLUMNS = ", ".join(f"1 AS column_{n}" for n in range(200))
LONG = f"SELECT {COLUMNS} {COMMENT.replace(TRACE_ID, OTHER_ID)}"


@pytest.fixture
def stage(tmp_path, needs_root):
    with Stage(tmp_path, None) as opened:
        yield opened


def by_text(tracer):
    roots = tracer.stop()
    assert b"secret" not in tracer.jsonl.read_bytes()
    return {root.attrs.get("db.query.text", "").strip(): root for root in roots}


def assert_says_what_it_is(roots, user, database):
    select = roots["select ?, ?"]
    assert (select.name, select.attrs["db.operation.name"]) == ("SELECT", "SELECT")
    assert (select.attrs["user.name"], select.attrs["db.namespace"]) == (user, database)
    assert (select.trace_id, select.parent_id) == (TRACE_ID, PARENT)
    assert [text for text, root in roots.items() if root.failed] == ["SELECT * FROM absent"]
    (cut,) = (root for text, root in roots.items() if text.startswith("SELECT ? AS column_0"))
    assert cut.attrs["db.query.text"].endswith("…") and cut.trace_id == OTHER_ID
    assert "network.peer.address" in cut.attrs


def test_postgres(stage, trace):
    server = Postgres(stage)
    tracer = trace("-p", server.pid)
    for statement in [f"select 'secret', true {COMMENT}", LONG]:
        server.query(statement)
    with pytest.raises(AssertionError):
        server.query("SELECT * FROM absent")
    assert_says_what_it_is(by_text(tracer), "postgres", "postgres")


def test_mariadb_with_prepared_statements(stage, trace):
    server = Mysql(stage)
    tracer = trace("-p", server.pid)
    server.query(f"USE shop; {LONG}; PREPARE p FROM 'SELECT SLEEP(0.01)'; EXECUTE p")
    server.query(f'USE shop; select "secret", 0x736563726574 {COMMENT}')
    server.query("USE shop; SELECT 1 AS $a$, 'x$a$secret'")
    with pytest.raises(AssertionError):
        server.query("USE shop; SELECT * FROM absent")
    roots = by_text(tracer)
    assert_says_what_it_is(roots, "root", "shop")
    assert roots["SELECT SLEEP(?)"].attrs["waitspan.cause"] == "sleep"


def test_each_rocksdb_call_is_one_request_and_a_seek_shows_its_tombstones(stage, processes, trace):
    inside, rocksdb = rocksdb_library(stage)
    script = (TARGETS / "rocksdb_calls.py").read_text()
    program = processes.start(*inside, "python3", "-c", script, rocksdb, stage.scratch / "db")
    program.stdout.readline()
    tracer = trace("-p", program.pid)
    print(file=program.stdin, flush=True)
    program.stdout.readline()
    *quick, scan = tracer.stop()

    # From release 8 a read-only database is read through DBImpl too.
    calls = Counter(root.name.rpartition("::")[2].removesuffix("Impl") for root in quick)
    assert calls == {"Get": 6, "MultiGet": 6, "Seek": 3, "Write": 3}
    assert scan.name.endswith("DBIter::SeekToFirst")
    assert scan.attrs["waitspan.state"] == "skipping deleted or overwritten keys"
    assert not any("waitspan.state" in root.attrs for root in quick)


def test_a_stripped_go_function_is_refused_for_what_it_is(needs_root):
    refusal = waitspan("trace", "--root", "runtime.main", "--", "etcd", "--version", status=1)
    assert "Go functions can't be probed" in refusal.stderr
