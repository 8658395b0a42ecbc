"""The collector's peak memory while it judges a backlog of large conversations."""

import argparse
import json
import random
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.agent_traffic import with_tool
from support.collectors import eventually, serve

SYSTEM = "You are the assistant of a bicycle shop. Use a formal tone. Delivery takes 3 to 5 days."
SIZE = 2_700_000
TURNS = 4  # so that no value reaches the 1 MiB at which ingest cuts it


def large_result(size):
    chance = random.Random(0)
    rows = (
        {
            "id": n,
            "price": chance.randrange(9999) / 100,
            "note": f"Part {chance.random():.12f} is in stock now.",
        }
        for n in range(size // 76)
    )
    return json.dumps(list(rows))


def turns(number, result):
    for turn in range(TURNS):
        own = f"[{number}, {turn}, {result[1:]}"
        said = {"system": SYSTEM, "asks": f"And part {turn}?", "call": str(turn)}
        yield with_tool(f"c-{number}", own, f"Part {turn} costs $12.50.", **said)


def peak_megabytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    count = 20 if parser.parse_args().quick else 500
    result = large_result(SIZE // TURNS)
    with tempfile.TemporaryDirectory() as folder:
        with serve(Path(folder)) as collector:
            collector.push(judge={"enabled": False})
            for number in range(count):
                collector.send(*turns(number, result))
            size = sum(
                len(message["content"] or "") for message in collector.get("conversations", "c-0")["messages"]
            )
            assert size >= SIZE, f"only {size:,} characters of a conversation were kept"
        with serve(Path(folder)) as collector:  # a new process, whose peak is the judge's and not ingest's
            started = time.perf_counter()
            collector.push(judge={"quiet": "0s"})
            eventually(lambda: collector.metric("layerwatch_judge_conversations_total") == [count], 3600, 1)
            seconds, peak = time.perf_counter() - started, peak_megabytes(collector.process.pid)
            failures = sum(collector.metric("layerwatch_judge_failures_total"))
            assert "grounded" in collector.get("conversations", "c-0", "judgement")["verdicts"]
    print(f"| {count} conversations of {size / 1e6:.1f} MB | Figure | Target |\n|---|---|---|")
    print(f"| Peak memory | {peak:.0f} MB | under 1,500 MB |")
    print(f"| Seconds, and failures | {seconds:.0f}, {failures:.0f} | |")


if __name__ == "__main__":
    main()
