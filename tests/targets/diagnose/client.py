"""client.py LOG NAME RATE WHEN KIND ARGUMENT...: an open-loop client that logs its latencies.

It sends RATE requests a second, whether or not the earlier ones were answered. WHEN is "always",
"planted", or "once" for one request as the stall is planted. Its cues and its log are those of
cues.h and calls.h. KIND is one of the functions marked @kind, which returns what sends a request.
"""

import contextlib
import http.client
import itertools
import json
import os
import queue
import socket
import sys
import threading
import time
from pathlib import Path

KINDS = {}
BLOCK = bytes(4096)
planted = False
ids = itertools.count()


def kind(function):
    KINDS[function.__name__] = function
    return function


def begin():
    """Logs that a request leaves now. Returns the function that logs its end."""
    number = next(ids)

    def note(*_):
        os.write(log, f"{name} {number} {time.time_ns()}\n".encode())

    note()
    return note


def background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def pooled(connect, call, spare=4):
    """For one request at a time on a connection: uses a free one, or else opens another."""
    due, idle = queue.SimpleQueue(), threading.Semaphore(spare)

    def serve(connection):
        while due.get():
            end = begin()
            call(connection)
            end()
            idle.release()

    def send():
        if not idle.acquire(blocking=False):
            background(lambda: serve(connect()))
        due.put(True)

    for _ in range(spare):
        background(serve, connect())
    return send


def dial(port, source="127.0.0.1"):
    connection = socket.create_connection(("127.0.0.1", int(port)), source_address=(source, 0))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection.makefile("rwb")


def say(connection, data):
    connection.write(data)
    connection.flush()


@kind
def lines(port, verb):
    """Requests to server.c, one at a time on each connection."""

    def call(connection):
        say(connection, f"{verb} 0\n".encode())
        assert connection.readline()

    return pooled(lambda: dial(port), call)


@kind
def multiplexed(port, *verbs):
    """Requests to server.c, all on one connection, and answered in any order."""
    connection, ends, turns = dial(port), {}, enumerate(itertools.cycle(verbs))

    def receive():
        for line in connection:
            ends.pop(int(line.split()[-1]))()

    def send():
        number, verb = next(turns)
        ends[number] = begin()
        say(connection, f"{verb} {number}\n".encode())

    background(receive)
    return send


@kind
def redis(port, source, *words):
    """While planted, a reply is read at 3 MB a second, which only a large one can notice."""
    command = f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words)

    def call(connection):
        say(connection, command.encode())
        head = connection.readline()
        assert head and (head[:1] != b"-" or b"in progress" in head), head
        left = int(head[1:]) + 2 if head[:1] == b"$" and head[1:2] != b"-" else 0
        while left := left - len(connection.read(min(left, 65536))):
            if planted:
                time.sleep(0.02)

    return pooled(lambda: dial(port, source), call, spare=8)


def open_session(server, socket_path):
    """Returns a function that runs a statement. A lock's timeout or a deadlock is an answer too."""
    if server == "postgres":
        import psycopg2

        connection = psycopg2.connect(host=socket_path, user="postgres", application_name=name)
        connection.autocommit = True
        refusals = (psycopg2.errors.LockNotAvailable, psycopg2.errors.DeadlockDetected)
    else:
        import pymysql

        connection = pymysql.connect(unix_socket=socket_path, user="root", autocommit=True)
        Path(path).with_suffix(".session").write_text(str(connection.thread_id()))
        refusals = pymysql.err.OperationalError

    def execute(statement):
        with contextlib.suppress(refusals):
            connection.cursor().execute(statement)

    return execute


@kind
def sql(server, socket_path, *statements):
    """Each request is the next of these."""
    turns = itertools.cycle(statements)
    return pooled(lambda: open_session(server, socket_path), lambda execute: execute(next(turns)))


@kind
def script(server, socket_path, *steps):
    """Runs statements on one connection. "nap" is a brief pause, and "wait" one until release."""
    execute = open_session(server, socket_path)

    def send():
        for step in steps:
            time.sleep(0.1 if step == "nap" else 0)
            while step == "wait" and planted:
                time.sleep(0.05)
            if step not in ("nap", "wait"):
                end = begin()
                execute(step)
                end()

    return send


@kind
def pipeline(_, folder, *statements):
    """Sends all of these at once, in PostgreSQL's extended protocol, and then one Sync."""

    def message(letter, body):
        return letter + (len(body) + 4).to_bytes(4, "big") + body

    def exchange(connection, data):
        say(connection, data)
        while (head := connection.read(5))[:1] != b"Z":
            assert head[:1] != b"E"
            connection.read(int.from_bytes(head[1:], "big") - 4)
        connection.read(1)
        return connection

    def connect():
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(f"{folder}/.s.PGSQL.5432")
        return exchange(connection.makefile("rwb"), message(b"", b"\0\3\0\0user\0postgres\0\0"))

    rest = message(b"B", bytes(8)) + message(b"E", bytes(5))
    batch = b"".join(message(b"P", b"\0" + each.encode() + bytes(3)) + rest for each in statements)
    return pooled(connect, lambda connection: exchange(connection, batch + message(b"S", b"")))


@kind
def etcd(port, verb):
    """Through its HTTP gateway."""
    body = json.dumps(
        {"key": "a2V5", "value": "dg=="} if verb == "put" else {"key": "a2V5", "serializable": True}
    )

    def call(connection):
        connection.request("POST", f"/v3/kv/{verb}", body)
        assert b"header" in connection.getresponse().read()

    def connect():
        while True:
            with contextlib.suppress(ConnectionError):
                call(connection := http.client.HTTPConnection("127.0.0.1", int(port)))
                return connection
            time.sleep(0.1)

    return pooled(connect, call)


def open_pool(conf, pool):
    import rados

    cluster = rados.Rados(conffile=conf)
    cluster.connect()
    return cluster, cluster.open_ioctx(pool)


@kind
def objects(conf, pool, access, primary, spread=False):
    """Uses, in turn, eight objects whose primary is that OSD; or any OSD, if they are spread."""
    cluster, store = open_pool(conf, pool)

    def is_led_by_it(key):
        question = {"prefix": "osd map", "pool": pool, "object": key, "format": "json"}
        answer = cluster.mon_command(json.dumps(question), b"")[1]
        return spread or json.loads(answer)["acting_primary"] == int(primary)

    keys = list(itertools.islice(filter(is_led_by_it, (f"{name}{i}" for i in range(500))), 8))
    assert keys, f"osd.{primary} leads no placement group"
    for write in [store.aio_write_full(key, BLOCK) for key in keys]:
        write.wait_for_complete()
    turns = itertools.cycle(keys)
    for key in keys if access == "remove_absent" else []:
        store.remove_object(key)
    return {
        "read": lambda: store.aio_read(next(turns), len(BLOCK), 0, begin()),
        "write": lambda: store.aio_write(next(turns), BLOCK, 0, begin()),
        "replace": lambda: store.aio_write_full(next(turns), BLOCK, begin()),
        "remove_absent": lambda: store.aio_remove(next(turns), begin()),
    }[access]


@kind
def each_once(conf, pool, prefix, count):
    """Writes to each of these objects, in turn."""
    _, store = open_pool(conf, pool)
    turns = itertools.cycle(range(int(count)))
    return lambda: store.aio_write(f"{prefix}{next(turns)}", BLOCK, 0, begin())


@kind
def listing(conf, pool, key):
    """Lists the first of an object's keys."""
    import rados

    _, store = open_pool(conf, pool)

    def call(_):
        with rados.ReadOpCtx() as op:
            keys, _ = store.get_omap_vals(op, "", "", 10)
            store.operate_read_op(op, key)
            assert not list(keys)

    return pooled(lambda: None, call)


@kind
def s3(port, bucket):
    sys.path.insert(0, str(Path(__file__).parents[2]))
    from support import s3

    def call(connection):
        assert s3.request(connection, "PUT", f"/{bucket}/{next(ids)}", BLOCK)[0] == 200

    assert s3.request(s3.connect(port), "PUT", f"/{bucket}")[0] == 200
    call(s3.connect(port))
    return pooled(lambda: s3.connect(port), call)


@kind
def folders(conf):
    """Makes folders in CephFS."""
    import cephfs

    files = cephfs.LibCephFS(conffile=conf)
    files.mount()
    return pooled(lambda: None, lambda _: files.mkdir(f"/{next(ids)}", 0o755))


@kind
def hot_object(conf, pool, burst):
    """Writes one object; while planted, `burst` times at once, each followed by a read."""
    _, store = open_pool(conf, pool)
    store.write_full("hot", BLOCK)

    def send():
        for _ in range(int(burst) if planted else 1):
            store.aio_write("hot", BLOCK, 0, begin())
            if planted:
                store.aio_read("hot", len(BLOCK), 0, begin())

    return send


def pace(send, period, when):
    while True:
        if planted or when == "always":
            send()
            if when == "once":
                return
        time.sleep(period)


def die(failure):
    """A client that has lost a thread must not pass for one that is waiting."""
    sys.__excepthook__(failure.exc_type, failure.exc_value, failure.exc_traceback)
    os._exit(1)


threading.excepthook = die
path, name, rate, when, chosen, *arguments = sys.argv[1:]
log = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
background(pace, KINDS[chosen](*arguments), 1 / float(rate), when)
print("ready", flush=True)
for cue in sys.stdin:
    planted = cue == "plant\n"
    print(cue, end="", flush=True)
os._exit(0)
