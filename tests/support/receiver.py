"""OTLP receivers on loopback for the faults that Jaeger cannot be made to show.

Requests are decoded by OpenTelemetry's own package, which shares no code with our encoder.
"""

import base64
import contextlib
import gzip
import http.server
import json
import socket
import socketserver
import struct
import threading
import time
from dataclasses import dataclass, field

import h2.config
import h2.connection
import h2.events
from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service

PROTOBUF = "application/x-protobuf"
GRPC_HEAD = [(":status", "200"), ("content-type", "application/grpc")]
HANG, RESET = "hang", "reset"


def from_json(text):
    """A request from OTLP/JSON. An unknown field is an error."""

    def ids_to_base64(holder):
        for key in holder.keys() & {"traceId", "spanId", "parentSpanId"}:
            holder[key] = base64.b64encode(bytes.fromhex(holder[key])).decode()
        return holder

    document = json.loads(text, object_hook=ids_to_base64)
    return json_format.ParseDict(document, service.ExportTraceServiceRequest())


def from_protobuf(data):
    request = service.ExportTraceServiceRequest.FromString(data)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "unknown fields"
    return request


def flatten(requests):
    """(resource, scope, span) of each span, in order of id."""
    spans = [
        (group.resource, scoped.scope, span)
        for request in requests
        for group in request.resource_spans
        for scoped in group.scope_spans
        for span in scoped.spans
    ]
    return sorted(spans, key=lambda item: (item[2].trace_id, item[2].span_id))


def partial_success(rejected, message):
    partial = {"rejected_spans": rejected, "error_message": message}
    return service.ExportTraceServiceResponse(partial_success=partial).SerializeToString()


@dataclass
class Reply:
    """For gRPC, `status` is the gRPC status and `headers` are trailers."""

    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    delay: float = 0
    says_length: bool = False


@dataclass
class StreamReset:
    """HTTP/2's RST_STREAM, perhaps after the start of a good reply."""

    code: int
    after_headers: bool = False


@dataclass
class Seen:
    time: float
    headers: dict
    size: int
    message: object
    taken: bool


class _Http(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        headers[":path"] = self.path
        if headers.get("content-encoding") == "gzip":
            body = gzip.decompress(body)
        reply = self.server.answer(headers, body, success=200)
        if isinstance(reply, Reply):
            self.send_response(reply.status)
            usual = {"Content-Type": PROTOBUF, "Content-Length": len(reply.body)}
            for name, value in (usual | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)
        else:
            self.close_connection = True
            _misbehave(self.connection, reply)

    def log_message(self, *_):
        pass


def _misbehave(connection, fault):
    if fault == HANG:
        while connection.recv(65536):
            pass
    elif fault == RESET:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.close()
    else:
        connection.sendall(fault)


class _Grpc(socketserver.BaseRequestHandler):
    def handle(self):
        config = h2.config.H2Configuration(client_side=False, header_encoding="utf-8")
        self.h2 = h2.connection.H2Connection(config)
        self.h2.initiate_connection()
        while data := self.request.recv(65536):
            for event in self.h2.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    headers, body = dict(event.headers), b""
                elif isinstance(event, h2.events.DataReceived):
                    body += event.data
                    self.h2.acknowledge_received_data(len(event.data), event.stream_id)
                elif isinstance(event, h2.events.StreamEnded):
                    message = gzip.decompress(body[5:]) if body[0] else body[5:]
                    reply = self.server.answer(headers, message, success=0)
                    if isinstance(reply, StreamReset):
                        self.reset(event.stream_id, reply)
                    elif isinstance(reply, Reply):
                        self.respond(event.stream_id, reply)
                    else:
                        return _misbehave(self.request, reply)
            self.request.sendall(self.h2.data_to_send())

    def send_body(self, stream, body):
        """False if the client ended the stream first. A newer curl opens its window bit by bit."""
        left = memoryview(body)
        while left:
            size = min(self.h2.max_outbound_frame_size, self.h2.local_flow_control_window(stream))
            if size > 0:
                self.h2.send_data(stream, bytes(left[:size]))
                left = left[size:]
                continue
            self.request.sendall(self.h2.data_to_send())
            data = self.request.recv(65536)
            events = self.h2.receive_data(data)
            if not data or any(isinstance(event, h2.events.StreamReset) for event in events):
                return False
        return True

    def reset(self, stream, fault):
        if fault.after_headers:
            self.h2.send_headers(stream, GRPC_HEAD)
        self.h2.reset_stream(stream, fault.code)

    def respond(self, stream, reply):
        time.sleep(reply.delay)
        trailers = [("grpc-status", str(reply.status)), *reply.headers.items()]
        if not reply.status:
            packed = "grpc-encoding" in reply.headers
            body = gzip.compress(reply.body) if packed else reply.body
            length = [("content-length", str(5 + len(body)))] if reply.says_length else []
            self.h2.send_headers(stream, GRPC_HEAD + length)
            if not self.send_body(stream, struct.pack(">BI", packed, len(body)) + body):
                return
        self.h2.send_headers(
            stream, GRPC_HEAD + trailers if reply.status else trailers, end_stream=True
        )


class Receiver(socketserver.ThreadingTCPServer):
    """Meets its first requests with `faults`, and the rest with `then`, or with success.

    A fault is a Reply, HANG, RESET, a StreamReset, bytes to send as they are, or a function from
    the request's size to one of those or None.
    """

    daemon_threads = True

    def __init__(self, *faults, then=None, grpc=False):
        super().__init__(("127.0.0.1", 0), _Grpc if grpc else _Http)
        self.faults, self.then, self.seen = list(faults), then, []
        self.url = f"{'grpc' if grpc else 'http'}://127.0.0.1:{self.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, *arguments):
        with contextlib.suppress(ConnectionError):
            super().finish_request(*arguments)

    def answer(self, headers, body, success):
        decode = from_json if "json" in headers["content-type"] else from_protobuf
        fault = self.faults.pop(0) if self.faults else self.then
        fault = fault(len(body)) if callable(fault) else fault
        self.seen.append(Seen(time.monotonic(), headers, len(body), decode(body), not fault))
        return fault or Reply(success)

    def spans(self):
        """Those of the requests that met no fault."""
        return flatten(seen.message for seen in self.seen if seen.taken)
