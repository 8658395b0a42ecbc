"""What a decorated call costs its own thread, beside a plain OpenTelemetry span with `json.dumps`.

Both export to a sink on loopback, in another process. The cost is the calling thread's CPU time, so it
leaves out both export threads; the last column has the whole process's, masking and sending included.
"""

import argparse
import json
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import layerwatch as lw

TARGET = 1.5
CALLS_A_ROUND = 400
LINE = {"item": "latte", "size": "large", "quantity": 2, "extras": ["oat milk"], "price": 4.5}
MESSAGE = {"role": "user", "content": "Could I have a large latte with oat milk, and a mocha to go? " * 3}
PAYLOADS = {
    "a sentence": ("Could I have a large latte with oat milk?", "order"),
    "an order of 3 lines": ({"tenant": "lisbon", "lines": [LINE] * 3}, {"total": 27.0, "currency": "EUR"}),
    "a chat of 20 messages": ([MESSAGE] * 20, MESSAGE["content"]),
}


class Sink(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


def cost(function, argument, flush):
    """Microseconds a call: of this thread, and of the process until everything is sent."""
    thread, process = time.thread_time(), time.process_time()
    for _ in range(CALLS_A_ROUND):
        function(argument)
    thread = time.thread_time() - thread
    if not flush():
        raise SystemExit("spans were lost, so the figure would not count")
    return thread / CALLS_A_ROUND * 1e6, (time.process_time() - process) / CALLS_A_ROUND * 1e6


def compare(argument, result, provider, rounds):
    tracer = provider.get_tracer("baseline")

    def plain(value):
        with tracer.start_as_current_span("layer") as span:
            span.set_attribute("input", json.dumps({"value": value}))
            span.set_attribute("output", json.dumps(result))
            return result

    @lw.layer("layer")
    def decorated(value):
        return result

    theirs, ours = [], []
    for _ in range(rounds):
        theirs.append(cost(plain, argument, provider.force_flush))
        with lw.conversation("c-1", tenant="lisbon"):
            ours.append(cost(decorated, argument, lw.flush))
    rows = [(*plain, *own, own[0] / plain[0]) for plain, own in zip(theirs, ours, strict=True)]
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def exporting_provider(endpoint):
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{endpoint}/v1/traces")))
    return provider


def measure(endpoint, shared, rounds):
    if shared:
        trace.set_tracer_provider(exporting_provider(endpoint))
    lw.configure(project="benchmark", endpoint=endpoint)
    baseline = exporting_provider(endpoint)
    return {name: compare(*payload, baseline, rounds) for name, payload in PAYLOADS.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    rounds = 5 if parser.parse_args().quick else 41
    server = HTTPServer(("127.0.0.1", 0), Sink)
    sink = multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)
    sink.start()
    print(f"CPU time a call, median of {rounds} alternating rounds of {CALLS_A_ROUND:,} calls\n")
    print(
        "| Input | Application's provider | Plain span | Decorated | Ratio | Target | Process, plain / ours |"
    )
    print("|---|---|---|---|---|---|---|")
    for shared in (False, True):
        with ProcessPoolExecutor(1) as fresh:  # a process keeps its first provider for ever
            rows = fresh.submit(measure, f"http://127.0.0.1:{server.server_port}", shared, rounds).result()
        for name, (plain, plain_all, ours, ours_all, ratio) in rows.items():
            print(
                f"| {name} | {'yes' if shared else 'none'} | {plain:.1f} µs | {ours:.1f} µs "
                f"| {ratio:.2f} | ≤ {TARGET} | {plain_all:.0f} / {ours_all:.0f} µs |"
            )
    sink.terminate()


if __name__ == "__main__":
    main()
