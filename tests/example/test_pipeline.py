"""The example, through the real SDK, command and collector."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.shared import ROOT, shared_file

EXAMPLE = ROOT / "examples" / "cafe"


def python(*arguments, cwd=EXAMPLE, expect=0):
    environment = os.environ | {"PYTHONPATH": str(cwd)}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert done.returncode == expect, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_a_thousand_real_dialogues_are_counted_exactly(collector):
    dialogues = shared_file("data/coffee-orders.jsonl")
    emitted = python(Path(__file__).with_name("serve_dialogues.py"), collector.url, dialogues)
    counts = collector.get()
    assert (counts["conversations"], counts["spans"]) == (1000, emitted["calls"])

    for name, transcript in list(emitted["transcripts"].items())[::200]:
        stored = collector.get("conversations", name)
        assert [message["content"] for message in stored["messages"]] == transcript
        assert (stored["system"], stored["model"]) == (emitted["system"], "scripted")
        assert collector.get("traces", stored["traces"][0])["output_tokens"] == len(transcript[1].split())


def test_the_committed_lock_is_green_and_current():
    result = python("-m", "layerwatch_cli", "gate", "--json")
    assert result["aggregate"]["passed"] == result["aggregate"]["total"] >= 238
    assert len(result["slices"].keys() - {"end-to-end"}) == 23
    assert result["uncovered"] == ["pickup", "spelling", "upsell"]
    assert result["new"] == result["thin"] == []
    assert all(result["slices"]["ontology"]["tenants"][tenant]["total"] for tenant in ("lisbon", "seattle"))


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_curl_fails_once_a_layer_is_broken_and_the_body_names_it(collector, tmp_path):
    project = shutil.copytree(EXAMPLE, tmp_path / "cafe")

    def gate_then_curl(run, expect):
        gate = ["gate", "--server", collector.url, "--run", run, "--json"]
        python("-m", "layerwatch_cli", *gate, cwd=project, expect=expect)
        curl = ["curl", "--silent", "--noproxy", "*", f"{collector.url}/api/v1/projects/cafe/gate?run={run}"]
        status = subprocess.run([*curl, "--fail"], capture_output=True).returncode
        return status, json.loads(subprocess.run(curl, capture_output=True).stdout)

    status, body = gate_then_curl("before", expect=0)
    assert (status, body["status"]) == (0, "pass")

    guards = project / "cafe" / "guards.py"
    guards.write_text(guards.read_text().replace("misses >= MAX_MISSES", "misses > MAX_MISSES"))
    status, body = gate_then_curl("after", expect=1)
    assert (status, body["status"], body["suspects"][0]) == (22, "fail", "escalation")
    assert body["slices"]["escalation"]["failed"] == ["the-third-miss-is-not"]
    assert collector.get()["conversations"] == 0
