"""Spans a second, against the bare decode-and-insert loop in the same run."""

import argparse
import statistics
import tempfile
import time

from collector_load import serving, workload


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    rounds = 1 if parser.parse_args().quick else 5
    bare = workload()
    bodies = bare.requests(192)
    spans = len(bodies) * bare.SPANS_PER_REQUEST
    expected = {"spans": spans, "conversations": spans // bare.SPANS_PER_TRACE}

    rows = []
    for _ in range(rounds):
        baseline = bare.bare_rate(bodies)
        with tempfile.TemporaryDirectory() as folder, serving(folder) as server:
            started = time.perf_counter()
            server.send(len(bodies), bodies.__getitem__)
            acknowledged = spans / (time.perf_counter() - started)
            counts = server.counts()
            counted = spans / (time.perf_counter() - started)
            if counts != expected:
                raise SystemExit(f"sent {expected}, but the API counts {counts}")
            ratios = (acknowledged / baseline, counted / baseline)
            rows.append((baseline, acknowledged, counted, *ratios, server.peak_megabytes()))

    baseline, acknowledged, counted, first, second, memory = map(statistics.median, zip(*rows, strict=True))
    print(f"Medians of {rounds} rounds of {spans:,} spans; each ratio is to the bare loop of its round.\n")
    print("| | Spans a second | Ratio | Target |\n|---|---|---|---|")
    print(f"| Bare loop | {baseline:,.0f} | 1 | |")
    print(f"| Acknowledged: on disk, and readable by id | {acknowledged:,.0f} | {first:.2f} | |")
    print(f"| And in every count, list and rollup | {counted:,.0f} | {second:.2f} | ≥ 0.5 |")
    print(f"\nPeak memory: {memory:,.0f} MB (target: under 1,500).")


if __name__ == "__main__":
    main()
