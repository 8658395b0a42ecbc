"""An acknowledged span is never lost."""

import json
import random
import shlex
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from support import otlp
from support.collectors import eventually, serve, serve_command

SPANS_PER_REQUEST = 20


def request():
    root = otlp.span({"layerwatch.layer": "routing", "layerwatch.score.tone": 50})
    children = [
        otlp.span({"layerwatch.layer": "routing", "text": "x" * 500}, parent=root)
        for _ in range(SPANS_PER_REQUEST - 1)
    ]
    return root["traceId"], otlp.traces_request([root, *children])


def load_until_stopped(collector, stop_with, delay):
    """Every request that was sent, and the traces of those that were acknowledged."""
    sent, acknowledged, flowing = [], [], threading.Event()

    def sender(_):
        for _ in range(2000):
            trace, body = request()
            sent.append(body)
            try:
                if collector.post("/v1/traces", body).status_code == 200:
                    acknowledged.append(trace)
                    flowing.set()
            except httpx.TransportError:
                return

    with ThreadPoolExecutor(6) as pool:
        senders = pool.map(sender, range(6))
        assert flowing.wait(60)
        time.sleep(delay)
        collector.process.send_signal(stop_with)
        list(senders)
    return sent, acknowledged


def test_twenty_kills_under_load_lose_nothing_and_resending_adds_nothing(tmp_path):
    rng, sent, acknowledged = random.Random(1), [], []
    for stop_with in [signal.SIGKILL] * 20 + [signal.SIGTERM]:
        with serve(tmp_path, "--job-interval", "0.1s") as collector:
            more_sent, more_acknowledged = load_until_stopped(collector, stop_with, rng.uniform(0, 0.4))
            assert collector.process.wait(60) == (0 if stop_with == signal.SIGTERM else -signal.SIGKILL)
        sent += more_sent
        acknowledged += more_acknowledged
    assert len(sent) > len(acknowledged)

    with serve(tmp_path) as collector:
        listed = collector.get("conversations", rule="tone", limit=10_000)["conversations"]
        assert set(acknowledged) <= {row["id"] for row in listed}
        with ThreadPoolExecutor(6) as pool:
            sizes = pool.map(lambda trace: len(collector.get("traces", trace)["spans"]), acknowledged)
            assert set(sizes) == {SPANS_PER_REQUEST}

        everything = {"resourceSpans": [group for body in sent for group in body["resourceSpans"]]}
        collector.post("/v1/traces", everything).raise_for_status()
        assert collector.get() == {"spans": len(sent) * SPANS_PER_REQUEST, "conversations": len(sent)}
        assert collector.metric("layerwatch_layer_calls_total") == [len(sent) * SPANS_PER_REQUEST]


def test_a_second_process_on_the_same_folder_is_told_so(tmp_path):
    with serve(tmp_path) as first:
        command = serve_command(tmp_path)
        second = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert second.returncode == 2
        assert f"already in use by another Layerwatch process (pid {first.process.pid})" in second.stderr
        assert first.send(otlp.span()) == {}


def test_a_full_disk_gives_503_shows_in_readyz_and_recovers(tmp_path):
    # A real, small file system that only the collector's own mount namespace has.
    mount = f"mount -t tmpfs -o size=64m none {shlex.quote(str(tmp_path))}"
    prefix = ["unshare", "--mount", "--map-root-user", "sh", "-c", f'{mount} && exec "$@"', "sh"]
    if sys.platform != "linux" or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("this user may not mount a file system in a namespace")
    with serve(tmp_path, prefix=prefix) as collector:
        collector.send(otlp.scored("before", {"tone": 1}))
        filler = Path(f"/proc/{collector.process.pid}/root{tmp_path}/filler")
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(65 * 2**20))

        body = otlp.traces_request([otlp.scored("during", {"tone": 2}, note="x" * 500_000)])
        reply = collector.post("/v1/traces", body)
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1"), json.dumps(reply.json())
        assert "disk is full" in collector.http.get("/readyz").json()["detail"]
        assert collector.http.get("/healthz").status_code == 200
        assert collector.metric("layerwatch_store_up") == [0]

        filler.unlink()
        eventually(lambda: collector.http.get("/readyz").status_code == 200)
        collector.post("/v1/traces", body).raise_for_status()
        assert collector.get() == {"spans": 2, "conversations": 2}
