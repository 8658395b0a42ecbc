"""An OTLP/HTTP receiver on loopback that keeps what it is sent, and answers as a test tells it to."""

import gzip
import json
import socket
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


@dataclass
class Received:
    proto: object
    attributes: dict
    resource: dict

    def __getattr__(self, name):
        return getattr(self.proto, name)

    def __getitem__(self, name):
        return self.attributes[f"layerwatch.{name}"]

    def json(self, name):
        return json.loads(self[name])

    @property
    def conversation(self):
        return self.attributes.get("gen_ai.conversation.id")


def _plain(value):
    kind = value.WhichOneof("value")
    return (
        [_plain(item) for item in value.array_value.values] if kind == "array_value" else getattr(value, kind)
    )


def _attributes(owner):
    return {pair.key: _plain(pair.value) for pair in owner.attributes}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sink = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        sink.requests.append((self.path, self.headers, body))
        sink.answering.wait(30)
        status, headers, reply = sink.answers.pop(0) if sink.answers else (200, {}, b"")
        if status == 200:
            for group in ExportTraceServiceRequest.FromString(body).resource_spans:
                for span in (span for scope in group.scope_spans for span in scope.spans):
                    sink.spans.append(Received(span, _attributes(span), _attributes(group.resource)))
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(reply)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


class Sink(ThreadingHTTPServer):
    """Holds its port from the start, and refuses connections until `listen`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        socket.socket.bind(self.socket, self.server_address)
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}"
        self.spans, self.requests, self.answers = [], [], []
        self.answering = threading.Event()
        self.answering.set()
        self._listening = False

    def listen(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        self._listening = True
        return self

    def __exit__(self, *_):
        self.answering.set()
        if self._listening:
            self.shutdown()
        self.server_close()

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def one(self, name):
        (span,) = self.named(name)
        return span

    @property
    def everything(self):
        return b"".join(body for _, _, body in self.requests)
