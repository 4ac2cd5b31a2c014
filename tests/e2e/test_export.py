"""What reaches a backend, and by which ways. Needs no root: the traces come from a span file."""

import base64
import json
import os
import subprocess

import pytest
from support.jaeger import Jaeger, free_ports, warnings
from support.programs import waitspan
from support.receiver import (
    HANG,
    RESET,
    Receiver,
    Reply,
    StreamReset,
    flatten,
    from_json,
    partial_success,
)
from support.traces import read_jsonl

OTLP = "OTEL_EXPORTER_OTLP_"
PROTOCOLS = ["http/protobuf", "http/json", "grpc"]
EVERY_TYPE = {
    "text": {"stringValue": 'größer "\\\n\x1b'},
    "empty": {"stringValue": ""},
    "no": {"boolValue": False},
    "least": {"intValue": str(-(2**63))},
    "real": {"doubleValue": 0.1},
    "bytes": {"bytesValue": "AP8="},
    "list": {"arrayValue": {"values": [{"intValue": "0"}, {"stringValue": "a"}]}},
    "map": {"kvlistValue": {"values": [{"key": "k", "value": {"boolValue": True}}]}},
}


def attributes(values):
    return [{"key": key, "value": value} for key, value in values.items()]


def span_file(folder, traces=3, spans=4, padding=0):
    """Traces with fresh ids, whose spans use every field that we carry."""
    values = EVERY_TYPE | {"padding": {"stringValue": "x" * padding}}
    resource = {"service.name": {"stringValue": "shop"}, "host.name": {"stringValue": "a"}}
    path = folder / "in.jsonl"
    with path.open("w") as lines:
        for _ in range(traces):
            trace_id = os.urandom(16).hex()
            members = [
                {
                    "traceId": trace_id,
                    "spanId": f"{i + 1:016x}",
                    "parentSpanId": f"{1:016x}" if i else "",
                    "traceState": "vendor=1",
                    "name": f"step {i}",
                    "kind": 2,
                    "startTimeUnixNano": str(17 * 10**17 + i * 10_000),
                    "endTimeUnixNano": str(17 * 10**17 + (i * 10_000 + 5000 if i else 10**9)),
                    "attributes": attributes(values),
                    "events": [{"timeUnixNano": str(17 * 10**17), "name": "noted"}],
                    "links": [{"traceId": "ab" * 16, "spanId": "cd" * 8}] if i else [],
                    "status": {"code": 2, "message": "sold out"},
                }
                for i in range(spans)
            ]
            scoped = {"scope": {"name": "lib", "version": "2"}, "spans": members}
            group = {"resource": {"attributes": attributes(resource)}, "scopeSpans": [scoped]}
            print(json.dumps({"resourceSpans": [group]}), file=lines)
    return path


def report(source, *arguments, status=0, **variables):
    """Returns its messages and its counts of exported and dropped spans."""
    stats = source.with_name("stats.json")
    outputs = ["--stats", stats, "-o", source.with_name("out.jsonl")]
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    result = waitspan("report", source, *outputs, *arguments, status=status, env=environment)
    counts = json.loads(stats.read_text())
    return result.stderr, counts["spans_exported"], counts["spans_dropped"]


def assert_whole_in(jaeger, source):
    def facts(spans):
        return {s.id: (s.parent_id, s.name, s.start, s.end, s.attrs, s.events) for s in spans}

    roots = read_jsonl(source.with_name("out.jsonl"))
    assert roots
    for root in roots:
        sent = facts(root.walk())
        assert facts(jaeger.spans(root.trace_id, len(sent))) == sent
        assert not warnings(jaeger.trace(root.trace_id))


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_jaeger_gives_back_every_span(jaeger, tmp_path, protocol, compression):
    source = span_file(tmp_path)
    url = jaeger.otlp_grpc if protocol == "grpc" else jaeger.otlp_http
    variables = {OTLP + "COMPRESSION": compression, "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": 3}
    assert report(source, "--otlp", url, "--otlp-protocol", protocol, **variables) == ("", 12, 0)
    assert_whole_in(jaeger, source)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_official_decoder_reads_the_wire_and_the_file_alike(tmp_path, protocol):
    source = span_file(tmp_path)
    with Receiver(grpc=protocol == "grpc") as receiver:
        report(
            source,
            **{
                OTLP + "ENDPOINT": receiver.url.replace("grpc", "http"),
                OTLP + "PROTOCOL": protocol,
            },
        )
    written, given = (
        flatten(map(from_json, path.read_text().splitlines()))
        for path in (tmp_path / "out.jsonl", source)
    )
    assert receiver.spans() == written
    for (resource, scope, span), original in zip(written, given, strict=True):
        ours = [item for item in span.attributes if item.key.startswith("waitspan.")]
        for item in ours:
            span.attributes.remove(item)
        span.flags = 0
        assert (resource, scope, span) == original


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Self-signed, so each is its own authority."""
    folder = tmp_path_factory.mktemp("tls")
    for name in ("server", "client"):
        command = f"""openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2
            -keyout {name}.key -out {name}.pem
            -subj /CN={name} -addext subjectAltName=IP:127.0.0.1"""
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


def receiving(grpc, http):
    return "yaml:" + json.dumps(
        {"receivers": {"otlp": {"protocols": {"grpc": grpc, "http": http}}}}
    )


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_tls_needs_trust_in_both_directions(certificates, tmp_path, protocol):
    files = {"cert_file": "server.pem", "key_file": "server.key", "client_ca_file": "client.pem"}
    secure = {"tls": {key: str(certificates / name) for key, name in files.items()}}
    trust = {OTLP + "CERTIFICATE": certificates / "server.pem"}
    identity = {
        OTLP + "CLIENT_CERTIFICATE": certificates / "client.pem",
        OTLP + "CLIENT_KEY": certificates / "client.key",
    }
    source = span_file(tmp_path)
    with Jaeger(receiving(secure, secure)) as jaeger:
        url = jaeger.otlp_grpc if protocol == "grpc" else jaeger.otlp_http
        flags = ["--otlp", url.replace("http", "https"), "--otlp-protocol", protocol]
        brief = {"status": 1, "OTEL_BSP_EXPORT_TIMEOUT": 1000}
        assert "certificate" in report(source, *flags, **identity, **brief)[0].splitlines()[0]
        assert report(source, *flags, **trust, **brief)[1:] == (0, 12)
        both = trust | identity | {"OTEL_BSP_MAX_EXPORT_BATCH_SIZE": 4}
        assert report(source, *flags, **both) == ("", 12, 0)
        assert_whole_in(jaeger, source)


def test_a_grpc_reply_that_says_its_length_is_read_to_its_status(tmp_path):
    with Receiver(then=Reply(0, says_length=True), grpc=True) as receiver:
        assert report(span_file(tmp_path), "--otlp", receiver.url) == ("", 12, 0)
    assert len(receiver.seen) == 1


def test_requests_stay_below_the_usual_size_limit(tmp_path):
    source = span_file(tmp_path, traces=1, spans=200, padding=30_000)
    with Receiver() as receiver:
        assert report(source, "--otlp", receiver.url) == ("", 200, 0)
    assert max(seen.size for seen in receiver.seen) <= 3 << 20
    assert len(receiver.spans()) == 200


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_requests_shrink_to_a_lower_limit(tmp_path, protocol):
    source = span_file(tmp_path, traces=1, spans=80, padding=30_000)
    limits = receiving({"max_recv_msg_size_mib": 1}, {"max_request_body_size": 1 << 20})
    with Jaeger(limits) as jaeger:
        url = jaeger.otlp_grpc if protocol == "grpc" else jaeger.otlp_http
        assert report(source, "--otlp", url, "--otlp-protocol", protocol) == ("", 80, 0)
        assert_whole_in(jaeger, source)


def retry_info(seconds):
    """The trailer of a google.rpc.Status with a RetryInfo."""

    def nested(number, content):
        return bytes([number << 3 | 2, len(content)]) + content

    kind = nested(1, b"type.googleapis.com/google.rpc.RetryInfo")
    status = nested(3, kind + nested(2, nested(1, bytes([8, seconds]))))
    return {"grpc-status-details-bin": base64.b64encode(status).decode().rstrip("=")}


@pytest.mark.parametrize("mode", ["batch", "simple"])
def test_report_waits_out_a_backend_that_its_queue_could_not(tmp_path, mode):
    source = span_file(tmp_path, traces=40)
    with Receiver(Reply(503), RESET, Reply(502)) as receiver:
        flags = ["--otlp", receiver.url, "--export-mode", mode]
        assert report(source, *flags, OTEL_BSP_MAX_QUEUE_SIZE=10) == ("", 160, 0)
    assert len(receiver.spans()) == 160
    assert len(receiver.seen) >= 3 + (40 if mode == "simple" else 16)


@pytest.mark.parametrize(
    "grpc, fault",
    [(False, Reply(429, headers={"Retry-After": 1})), (True, Reply(8, headers=retry_info(1)))],
)
def test_backend_is_left_alone_for_as_long_as_it_asks(tmp_path, grpc, fault):
    with Receiver(fault, grpc=grpc) as receiver:
        assert report(span_file(tmp_path, traces=1), "--otlp", receiver.url) == ("", 4, 0)
    refused, taken = receiver.seen
    assert taken.time - refused.time >= 1


@pytest.mark.parametrize(
    "fault, dropped, said",
    [
        (Reply(14), 0, ""),
        (RESET, 0, ""),
        (b"\0garbage" * 9, 0, ""),
        (Reply(0, b"\xff\xff"), 0, ""),
        (Reply(8), 4, "RESOURCE_EXHAUSTED"),
        (Reply(3, headers={"grpc-message": "bad%20span%1b"}), 4, r"INVALID_ARGUMENT: bad span\x1b"),
        (Reply(0, partial_success(3, "too old")), 3, "too old"),
    ],
)
def test_grpc_fault_is_retried_or_counted(tmp_path, fault, dropped, said):
    with Receiver(fault, grpc=True) as receiver:
        source = span_file(tmp_path, traces=1)
        messages, *counts = report(source, "--otlp", receiver.url, status=int(dropped > 0))
    assert counts == [4 - dropped, dropped]
    assert said in messages
    assert len(receiver.seen) == (1 if dropped else 2)


@pytest.mark.parametrize(
    "fault, said",
    [
        (HANG, "no answer in time"),
        (Reply(200, b"\xff\xff"), "not OTLP"),
        (Reply(308, headers={"Location": "/elsewhere"}), "redirects are not followed"),
        (Reply(503, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), "HTTP 503"),
    ],
    ids=["hang", "garbage", "moved", "away for years"],
)
def test_report_gives_up_on_a_backend_that_never_works(tmp_path, fault, said):
    with Receiver(then=fault) as receiver:
        flags = [span_file(tmp_path), "--otlp", receiver.url]
        messages, *counts = report(*flags, status=1, OTEL_BSP_EXPORT_TIMEOUT=1500)
    assert counts == [0, 12]
    assert said in messages


@pytest.mark.parametrize(
    "grpc, status, headers",
    [(False, 200, {}), (False, 503, {}), (True, 0, {}), (True, 0, {"grpc-encoding": "gzip"})],
)
def test_reply_may_have_4_mib_and_a_larger_one_is_final(tmp_path, grpc, status, headers):
    def exchange(size):
        reply = Reply(status, partial_success(0, "x" * size), headers)
        with Receiver(reply, grpc=grpc) as receiver:
            flags = [span_file(tmp_path, traces=1), "--otlp", receiver.url]
            messages, exported, _ = report(*flags, status=int(size > 4 << 20))
        return "over 4 MiB" in messages, exported, len(receiver.seen)

    assert exchange(4_000_000) == (False, 4, 2 if status == 503 else 1)
    assert exchange(5_000_000) == (True, 0, 1)


@pytest.mark.parametrize("size", [20_000, 50_000, 3_400_000, 3_410_000, 3_420_000])
def test_late_grpc_reply_is_read_to_its_trailers(tmp_path, size):
    """Late, since libcurl's own timers of the first 0.2 s would wake a poll that it forgot."""
    with Receiver(Reply(0, partial_success(0, "x" * size), delay=0.4), grpc=True) as receiver:
        flags = [span_file(tmp_path, traces=1), "--otlp", receiver.url]
        no_limit = {OTLP + "TIMEOUT": 0, "OTEL_BSP_EXPORT_TIMEOUT": 0}
        assert report(*flags, **no_limit)[1:] == (4, 0)
    assert len(receiver.seen) == 1


@pytest.mark.parametrize(
    "fault",
    [StreamReset(2), StreamReset(7), StreamReset(8, True), StreamReset(0), StreamReset(0, True)],
    ids=["internal error", "refused", "cancelled midway", "no error", "no error midway"],
)
def test_stream_resets_are_an_outage_and_lose_nothing(tmp_path, fault):
    with Receiver(None, *[fault] * 4, grpc=True) as receiver:
        flags = [span_file(tmp_path, traces=3), "--otlp", receiver.url]
        assert report(*flags, OTEL_BSP_MAX_EXPORT_BATCH_SIZE=4) == ("", 12, 0)
    assert len(receiver.spans()) == 12


def taken_counts(receiver):
    """The spans of each request that had some, and was taken."""
    counts = (len(flatten([seen.message])) for seen in receiver.seen if seen.taken)
    return [count for count in counts if count]


def test_stream_resets_of_every_request_do_not_shrink_the_next(tmp_path):
    with Receiver(None, *[StreamReset(2)] * 6, grpc=True) as receiver:
        flags = [span_file(tmp_path, padding=20_000), "--otlp", receiver.url]
        assert report(*flags, OTEL_BSP_MAX_EXPORT_BATCH_SIZE=4) == ("", 12, 0)
    assert taken_counts(receiver) == [4, 4, 4]


def test_stream_resets_of_large_requests_shrink_them_for_a_while(tmp_path):
    def reset_large_at_first(size):
        return StreamReset(2) if size > 30_000 and len(receiver.seen) < 20 else None

    with Receiver(then=reset_large_at_first, grpc=True) as receiver:
        flags = [span_file(tmp_path, traces=40, padding=10_000), "--otlp", receiver.url]
        assert report(*flags, OTEL_BSP_MAX_EXPORT_BATCH_SIZE=4) == ("", 160, 0)
    counts = taken_counts(receiver)
    assert (counts[0], counts[-1]) == (2, 4)


@pytest.mark.parametrize("path", ["", "/", "/v1/traces", "/v1/traces/"])
def test_the_path_for_traces_is_added_once(tmp_path, path):
    with Receiver() as receiver:
        report(span_file(tmp_path), "--otlp", receiver.url + path)
    assert {seen.headers[":path"] for seen in receiver.seen} == {"/v1/traces"}


@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
def test_a_proxy_is_used_but_never_for_loopback(tmp_path, monkeypatch, variable):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    source = span_file(tmp_path)
    with Receiver() as proxy, Receiver() as plain, Receiver(grpc=True) as grpc:
        for url in (plain.url, plain.url.replace("127.0.0.1", "localhost"), grpc.url):
            assert report(source, "--otlp", url, **{variable: proxy.url}) == ("", 12, 0)
        assert not proxy.seen
        report(source, "--otlp", "backend.invalid", **{variable: proxy.url})
    assert proxy.seen[0].headers[":path"] == "http://backend.invalid:4318/v1/traces"


def test_json_is_ascii_so_that_no_control_reaches_a_terminal(tmp_path):
    source = span_file(tmp_path, traces=1)
    source.write_text(source.read_text().replace("step 0", r"\u009b2J \ud83d\ude00"))
    for name in ("jsonl", "trace.json"):
        written = waitspan("report", source, "-o", f"{name}:-").stdout
        assert written.isascii() and r"\u009b2j \ud83d\ude00" in written.lower()


def test_dead_endpoint_gets_one_message_with_a_remedy(tmp_path):
    url = f"127.0.0.1:{free_ports(1)[0]}"
    messages, *counts = report(span_file(tmp_path), "--otlp", url, status=1)
    assert counts == [0, 12]
    cause, remedy = messages.splitlines()
    assert cause == f"waitspan: 12 of 12 spans did not reach http://{url}/v1/traces: cannot connect"
    assert "receiver is running" in remedy


@pytest.mark.parametrize(
    "port, protocol, said",
    [
        ("otlp_grpc", "http/protobuf", "--otlp-protocol grpc"),
        ("otlp_http", "grpc", "--otlp-protocol http/protobuf"),
        ("query", "http/protobuf", "web page"),
    ],
)
def test_wrong_port_is_never_taken_for_success(jaeger, tmp_path, port, protocol, said):
    flags = ["--otlp", getattr(jaeger, port), "--otlp-protocol", protocol]
    messages, *counts = report(span_file(tmp_path), *flags, status=1, OTEL_BSP_EXPORT_TIMEOUT=1000)
    assert counts == [0, 12]
    assert said in messages


def test_headers_are_sent_but_never_shown(tmp_path):
    echo = Reply(401, b"no such token: s3cret/1", {"Content-Type": "text/plain"})
    headers = {OTLP + "HEADERS": "Authorization=Bearer%20s3cret%2F1, x-tenant = a"}
    with Receiver(echo) as receiver:
        messages = report(span_file(tmp_path), "--otlp", receiver.url, status=1, **headers)[0]
    sent = receiver.seen[0].headers
    assert (sent["authorization"], sent["x-tenant"]) == ("Bearer s3cret/1", "a")
    assert "HTTP 401: no such token: ***" in messages


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_doctor_tells_the_right_port_from_the_wrong(needs_root, jaeger, protocol):
    right, wrong = (jaeger.otlp_grpc, jaeger.otlp_http)[:: 1 if protocol == "grpc" else -1]
    check = ["doctor", "--otlp-protocol", protocol, "--otlp"]
    assert "takes traces" in waitspan(*check, right).stdout
    assert "cannot export" in waitspan(*check, wrong, status=1).stdout
