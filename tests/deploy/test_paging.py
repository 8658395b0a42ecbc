"""From scores to a webhook, through a real collector, Prometheus and Alertmanager."""

from urllib.parse import quote

from support import drift_histories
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
