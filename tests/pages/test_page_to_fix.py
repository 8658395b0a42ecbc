"""The whole path of someone who is paged, with real Prometheus, Alertmanager and Chromium."""

import json
import os
import shutil
import subprocess
import sys
from datetime import timedelta

import yaml
from playwright.sync_api import expect

from support import page_data
from support.collectors import eventually
from support.monitoring import monitored
from support.shared import ROOT

AGENT = """
import sys
import layerwatch as lw
from cafe.agent import SYSTEM_MESSAGE, Agent
from cafe.models import ScriptedModel

lw.configure(project="cafe", endpoint=sys.argv[1])
agent = Agent("lisbon", model=ScriptedModel("casual", lambda prompt: "yo! " + prompt.draft))
with lw.conversation("the-worst", system=SYSTEM_MESSAGE, tenant="lisbon"):
    agent.respond("a large latte")
    agent.respond("that is all")
    lw.score("formal", 3, reason="It opens with slang.")
assert lw.flush(timeout=60)
"""
RULE = "Always write in a formal, courteous tone, with no slang or emoji."


def python(*arguments, cwd):
    environment = os.environ | {"PYTHONPATH": str(cwd)}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_from_the_notification_to_new_cases_and_a_resolved_alert(start_collector, open_tab, tmp_path):
    collector = start_collector(job_interval=timedelta(seconds=2))
    example = shutil.copytree(ROOT / "examples" / "cafe", tmp_path / "cafe")
    collector.push(rules=[{"name": "formal", "text": RULE}], judge={"extract": False})
    python("-c", AGENT, collector.url, cwd=example)
    page_data.drop(collector, rule="formal")

    with monitored(collector.url, tmp_path) as monitoring:

        def drift_pages(status):
            sent = monitoring.delivered(status=status)
            return [alert for alert in sent if alert["labels"]["alertname"] == "LayerwatchDrift"]

        (notified,) = eventually(lambda: drift_pages("firing"), 120)
        tab = open_tab()
        tab.goto(notified["annotations"]["link"])
        expect(tab.locator("h1")).to_contain_text("formal fell from 94")
        expect(tab.locator("#system mark")).to_have_text(RULE)

        tab.locator("#conversations li a").first.click()
        expect(tab.locator("h1")).to_have_text("Conversation the-worst")
        expect(tab.locator(".at-fault")).to_contain_text("It opens with slang.")
        expect(tab.locator(".at-fault")).to_have_attribute("id", "message-3")
        with tab.expect_download() as download:
            tab.get_by_role("link", name="Download as cases").click()
        file = example / "cases" / download.value.suggested_filename
        download.value.save_as(file)

        written = yaml.safe_load(file.read_text("utf-8"))
        cases = written["cases"] if isinstance(written, dict) else written
        result = json.loads(python("-m", "layerwatch_cli", "gate", "--json", cwd=example))
        assert (result["status"], result["skipped"]) == ("pass", [])
        assert len(result["new"]) == len(cases) > 10
        assert any(len(case.get("turns", ())) == 2 for case in cases)

        assert not drift_pages("resolved")
        tab.go_back()
        tab.get_by_label("Note").fill("The casual voice is our new brand.")
        tab.get_by_role("button", name="Accept the change").click()
        expect(tab.locator("#accept blockquote")).to_contain_text("The casual voice is our new brand.")
        (resolved,) = eventually(lambda: drift_pages("resolved"), 120)
        assert resolved["fingerprint"] == notified["fingerprint"]

        tab.goto(notified["annotations"]["runbook_url"])
        expect(tab.locator(":target")).to_have_text("LayerwatchDrift")
