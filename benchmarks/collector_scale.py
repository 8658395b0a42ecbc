"""Read times with 1 and 10 million spans stored, all sent through OTLP, and the memory that took."""

import argparse
import random
import statistics
import tempfile
import time
from collections.abc import Callable

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from collector_load import Server, serving, workload

READS = 31
PAUSE_SECONDS = 20  # the reads are of a store at rest, not of one that is still merging the load


def fresh_bodies(templates: list[bytes], traces: list[str]) -> Callable[[int], bytes]:
    """The workload's requests with new ids, scores and times. New text is too slow to make."""

    def body(number: int) -> bytes:
        request = ExportTraceServiceRequest.FromString(templates[number % len(templates)])
        now = time.time_ns()
        for span in request.resource_spans[0].scope_spans[0].spans:
            if not span.parent_span_id:
                trace = random.randbytes(16)
            span.trace_id, span.start_time_unix_nano, span.end_time_unix_nano = trace, now, now + 10**6
            span.attributes[1].value.string_value = trace.hex()
            span.attributes[-1].value.double_value = random.uniform(60, 100)
        traces.append(trace.hex())
        return request.SerializeToString()

    return body


def read_times(server: Server, traces: list[str]) -> dict[str, float]:
    project = "/api/v1/projects/bench"
    routes: dict[str, Callable[[], str]] = {
        "A trace": lambda: f"{project}/traces/{random.choice(traces)}",
        "A conversation": lambda: f"{project}/conversations/{random.choice(traces)}",
        "The lowest-scored list": lambda: f"{project}/conversations?rule=rule{random.randrange(8)}",
        "A scrape": lambda: "/metrics",
    }

    def milliseconds(route: str) -> float:
        started = time.perf_counter()
        server.get(route)
        return 1000 * (time.perf_counter() - started)

    return {
        name: statistics.median(milliseconds(route()) for _ in range(READS)) for name, route in routes.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--data", help="an empty folder, to keep the store (about 12 GB)")
    args = parser.parse_args()
    bare = workload()
    traces: list[str] = []
    body = fresh_bodies(bare.requests(64), traces)
    sizes = (20_000, 200_000) if args.quick else (10**6, 10**7)

    timings, sent, loading = [], 0, 0.0
    with tempfile.TemporaryDirectory() as folder, serving(args.data or folder) as server:
        for size in sizes:
            requests = -(-(size - sent) // bare.SPANS_PER_REQUEST)
            started = time.perf_counter()
            server.send(requests, body)
            sent += requests * bare.SPANS_PER_REQUEST
            if (counts := server.counts()) != {"spans": sent, "conversations": sent // bare.SPANS_PER_TRACE}:
                raise SystemExit(f"sent {sent} spans, but the API counts {counts}")
            loading += time.perf_counter() - started
            time.sleep(PAUSE_SECONDS)
            timings.append(read_times(server, traces))
        memory = server.peak_megabytes()

    print(f"Medians of {READS} reads.\n")
    print(f"| Read | {sizes[0]:,} spans | {sizes[1]:,} spans | Ratio | Target |\n|---|---|---|---|---|")
    for name, small in timings[0].items():
        large = timings[1][name]
        print(f"| {name} | {small:.0f} ms | {large:.0f} ms | {large / small:.2f} | < 200 ms, ratio ≤ 2 |")
    print(f"\nThe whole load ran at {sent / loading:,.0f} spans a second.")
    print(f"Peak memory: {memory:,.0f} MB (target: under 1,500).")


if __name__ == "__main__":
    main()
