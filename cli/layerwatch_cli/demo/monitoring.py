"""Real Prometheus and Alertmanager on loopback, with the files of deploy/ and a webhook to notify.

Only addresses and intervals differ from the shipped files. The alert rules are used as they are.
"""

import json
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import yaml

from layerwatch_cli.bundled import bundled
from layerwatch_cli.demo.servers import fetch, free_address, started
from layerwatch_detectors.errors import InputError

Json = dict[str, Any]

_INTERVAL = "2s"


@dataclass(frozen=True)
class Programs:
    prometheus: str
    alertmanager: str

    @classmethod
    def on_path(cls) -> "Programs":
        prometheus = shutil.which("prometheus")
        alertmanager = shutil.which("alertmanager") or shutil.which("prometheus-alertmanager")
        if not prometheus or not alertmanager:
            raise InputError(
                f"--monitoring needs {'alertmanager' if prometheus else 'prometheus'} on PATH "
                "(Debian's packages are prometheus and prometheus-alertmanager)"
            )
        return cls(prometheus, alertmanager)


@dataclass(frozen=True)
class Monitoring:
    prometheus_url: str
    alertmanager_url: str
    notifications: list[Json]  # the webhook's bodies; it grows as they arrive

    def delivered(self, receiver: str = "pages", status: str = "firing") -> list[Json]:
        """The alerts that were sent with this status, each once."""
        alerts = (
            alert for body in self.notifications if body["receiver"] == receiver for alert in body["alerts"]
        )
        return list({alert["fingerprint"]: alert for alert in alerts if alert["status"] == status}.values())

    def query(self, expression: str) -> list[Json]:
        reply = fetch(f"{self.prometheus_url}/api/v1/query?{urlencode({'query': expression})}")
        return list(json.loads(reply)["data"]["result"])


@contextmanager
def running(programs: Programs, collector_url: str, folder: Path, token: str = "") -> Iterator[Monitoring]:
    with ExitStack() as stack:
        webhook_url, notifications = stack.enter_context(webhook())
        receivers = _shipped("alertmanager/receivers/webhook.yml")["receivers"]
        for receiver in receivers:
            receiver["webhook_configs"][0]["url"] = webhook_url
        alertmanager_url = stack.enter_context(alertmanager(programs.alertmanager, receivers, folder))
        prometheus_url = stack.enter_context(
            _prometheus(programs.prometheus, collector_url, alertmanager_url, folder, token)
        )
        yield Monitoring(prometheus_url, alertmanager_url, notifications)


@contextmanager
def webhook() -> Iterator[tuple[str, list[Json]]]:
    """An address, and the list of what is posted to it."""
    bodies: list[Json] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"ok")

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", bodies
        finally:
            server.shutdown()


@contextmanager
def alertmanager(program: str, receivers: list[Json], folder: Path) -> Iterator[str]:
    config = _shipped("alertmanager/alertmanager.yml")
    config["receivers"] = receivers
    config["route"] |= {"group_wait": "1s", "group_interval": _INTERVAL}
    flags = [f"--storage.path={folder / 'alertmanager'}", "--cluster.listen-address="]
    with _serving("alertmanager", program, config, flags, folder, {}) as url:
        yield url


@contextmanager
def _prometheus(
    program: str, collector_url: str, alertmanager_url: str, folder: Path, token: str
) -> Iterator[str]:
    config = _shipped("prometheus/prometheus.yml")
    config["global"] |= {"scrape_interval": _INTERVAL, "evaluation_interval": "1s"}
    for name in config["rule_files"]:
        shutil.copy(bundled(f"deploy/prometheus/{name}"), folder)
    (scrape,), (notify,) = config["scrape_configs"], config["alerting"]["alertmanagers"]
    scrape["authorization"] = {"credentials": token} if token else None
    scrape["static_configs"] = [{"targets": [urlsplit(collector_url).netloc]}]
    notify["static_configs"] = [{"targets": [urlsplit(alertmanager_url).netloc]}]
    flags = [f"--storage.tsdb.path={folder / 'prometheus'}", "--enable-feature=expand-external-labels"]
    flags.append("--rules.alert.resend-delay=10s")
    with _serving(
        "prometheus", program, config, flags, folder, {"LAYERWATCH_PUBLIC_URL": collector_url}
    ) as url:
        yield url


@contextmanager
def _serving(
    name: str, program: str, config: Json, flags: list[str], folder: Path, variables: dict[str, str]
) -> Iterator[str]:
    address, file = free_address(), folder / f"{name}.yml"
    url = f"http://{address}"
    file.write_text(yaml.safe_dump(config), "utf-8")
    command = [
        program,
        f"--config.file={file}",
        f"--web.listen-address={address}",
        f"--web.external-url={url}",
    ]
    with started([*command, *flags], f"{url}/-/ready", folder / f"{name}.log", os.environ | variables):
        yield url


def _shipped(name: str) -> Json:
    return dict(yaml.safe_load(bundled(f"deploy/{name}").read_text("utf-8")))
