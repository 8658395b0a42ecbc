"""The parts of a running collector, which routes, jobs and metrics are handed."""

import threading
from dataclasses import dataclass

from layerwatch_collector.access import Access
from layerwatch_collector.ingest.pipeline import Pipeline
from layerwatch_collector.settings import Settings
from layerwatch_collector.store import migrations
from layerwatch_collector.store.database import Database
from layerwatch_collector.store.settling import Settler


@dataclass
class JobHealth:
    last_success: float = 0.0
    failures: int = 0


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.access = Access(settings.tokens)
        self.db = open_store(settings)
        self.settler = Settler(self.db)
        self.pipeline = Pipeline(self.db, settings)
        self.pipeline.erased.refresh(self.db)
        self.stopping = threading.Event()
        self.jobs: dict[str, JobHealth] = {}

    def close(self) -> None:
        self.stopping.set()
        self.pipeline.close()
        self.db.close()


def open_store(settings: Settings) -> Database:
    db = Database(
        folder=settings.data, url=settings.clickhouse_url, name=settings.database, cluster=settings.cluster
    )
    try:
        migrations.migrate(db)
    except BaseException:
        db.close()
        raise
    return db
