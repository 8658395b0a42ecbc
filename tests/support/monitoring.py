"""Real Prometheus and Alertmanager for tests, started as `layerwatch demo --monitoring` starts them."""

from layerwatch_cli.demo import monitoring
from support.programs import program


def programs():
    return monitoring.Programs(program("prometheus"), program("alertmanager", "prometheus-alertmanager"))


def monitored(collector_url, folder, token=""):
    """A context manager for a `Monitoring` that scrapes this collector."""
    return monitoring.running(programs(), collector_url, folder, token)
