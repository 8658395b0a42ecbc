"""From scores to a webhook, through a real collector, Prometheus and Alertmanager."""

import time
from urllib.parse import quote

from support import drift_histories, otlp
from support.collectors import eventually, free_port, serve
from support.monitoring import monitored

PROJECT = 'EU shop/web & "app"'
TOKEN = "a-token-for-this-test"


def evaluations(monitoring, count):
    """Waits until Prometheus has evaluated its rules and Alertmanager could have sent what they found."""
    clock = 'max(timestamp(up{job="layerwatch"}))'
    seen = set()
    eventually(lambda: seen.update(one["value"][1] for one in monitoring.query(clock)) or len(seen) > count)


def test_a_fall_from_94_to_71_pages_through_a_restart_and_steady_scores_never_do(tmp_path):
    tokens = tmp_path / "tokens.toml"
    tokens.write_text(f'[[tokens]]\nproject = "*"\nscopes = ["admin"]\ntoken = "{TOKEN}"\n')
    port = free_port()

    def collector():
        return serve(tmp_path / "data", "--tokens", str(tokens), "--job-interval", "0.5s", port=port)

    with monitored(f"http://127.0.0.1:{port}", tmp_path, TOKEN) as monitoring:
        with collector() as api:
            api.http.headers["authorization"] = f"Bearer {TOKEN}"
            api.send(*drift_histories.spans([94] * 9), project="steady")
            eventually(lambda: monitoring.query('layerwatch_drift_state{project="steady", state="ok"} == 1'))
            evaluations(monitoring, 2)
            assert monitoring.notifications == []

            api.send(*drift_histories.spans([94] * 8 + [71]), project=PROJECT)
            (page,) = eventually(monitoring.delivered)
            alerts = api.get("alerts", project=PROJECT, state="open")["alerts"]
            (alert,) = (one for one in alerts if one["severity"] == "page")
            assert page["labels"] == {
                "alertname": "LayerwatchDrift",
                "job": "layerwatch",
                "project": PROJECT,
                "alert": alert["id"],
                "rule": "tone",
                "detector": "anchored",
                "severity": "page",
            }
            assert (round(alert["baseline"]), round(alert["level"])) == (94, 71)
            assert page["annotations"]["summary"] == f"{PROJECT}: {alert['summary']}"
            link = f"{api.url}/projects/{quote(PROJECT, safe='')}/alerts/{alert['id']}"
            assert page["annotations"]["link"] == link
            assert page["annotations"]["runbook_url"] == f"{api.url}/runbook#layerwatchdrift"
            assert monitoring.query('ALERTS{alertname="LayerwatchDriftWarning"}')

        eventually(lambda: monitoring.query("up == 0"))
        evaluations(monitoring, 2)
        assert monitoring.query('ALERTS{alertname="LayerwatchDrift"}')

        with collector() as api:
            api.http.headers["authorization"] = f"Bearer {TOKEN}"
            eventually(lambda: monitoring.query("up == 1"))
            evaluations(monitoring, 1)
            assert [body["status"] for body in monitoring.notifications] == ["firing"]

            accept = api.route("alerts", alert["id"], "accept", project=PROJECT)
            api.http.post(accept, json={"note": "intended"}).raise_for_status()
            (resolved,) = eventually(lambda: monitoring.delivered(status="resolved"))
            assert resolved["labels"] == page["labels"]

    assert {body["groupLabels"]["project"] for body in monitoring.notifications} == {PROJECT}


def test_a_second_rules_collapse_brings_a_second_notification(tmp_path):
    now = time.time_ns()

    def scores(first_hours_ago, last_hours_ago, **levels):
        starts = range(now - first_hours_ago * otlp.HOUR, now - last_hours_ago * otlp.HOUR, otlp.HOUR // 6)
        return [otlp.scored(f"c{start}", levels, start=start, segment="app") for start in starts]

    with (
        serve(tmp_path / "data", "--job-interval", "0.5s") as api,
        monitored(api.url, tmp_path) as monitoring,
    ):
        api.send(*scores(9 * 24, 12, tone=94, safety=98), *scores(12, 2, tone=71, safety=98))
        eventually(monitoring.delivered)
        api.send(*scores(2, 0, tone=71, safety=10))

        def by_rule():
            sent = {one["labels"]["rule"]: one["annotations"] for one in monitoring.delivered()}
            return len(sent) > 1 and sent

        sent = eventually(by_rule)
        assert sent.keys() == {"tone", "safety"}
        assert len([body for body in monitoring.notifications if body["receiver"] == "pages"]) == 2
        for rule, before in (("tone", 94), ("safety", 98)):
            linked = api.get("alerts", sent[rule]["link"].rpartition("/")[2])
            assert (linked["rule"], linked["state"], round(linked["baseline"])) == (rule, "open", before)
            # The latest figure moves with each score, so it may have moved since the notification.
            fell = linked["summary"].rpartition(" ")[0]
            assert fell.endswith(" to") and sent[rule]["summary"].startswith(f"cafe: {fell} ")
            assert fell in api.http.get(sent[rule]["link"]).text
