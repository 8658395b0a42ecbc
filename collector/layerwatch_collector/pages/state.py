"""What several pages say of a project: its drift, its gate, and what is wrong with its judge."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from fastapi import HTTPException

from layerwatch_collector.jobs.drift import refresh
from layerwatch_collector.jobs.judge_bench import spent_today
from layerwatch_collector.pages import formats
from layerwatch_collector.services import Services
from layerwatch_collector.store import configs, pages, rollups, runs
from layerwatch_collector.store.judging import Tally

_FRESH = timedelta(seconds=30)
_JUDGE_BEHIND = timedelta(minutes=30)
_JUDGES = {"local": "The judge", "llm": "The LLM judge"}


@dataclass(frozen=True)
class GateRun:
    header: runs.Header
    result: dict[str, Any]


@dataclass(frozen=True)
class Gate:
    last: GateRun | None
    main: GateRun | None  # the main branch's last commit, by its worst suite, unless `last` says the same
    uncovered: list[str]


def require_project(services: Services, project: str) -> None:
    if not pages.project_exists(services.db, project):
        raise HTTPException(404, "nothing has been stored for a project of this name")


def drift_status(services: Services, project: str, stored: dict[str, Any] | None) -> dict[str, Any]:
    """The job's evaluation while that is fresh. A stalled job must not leave a page showing old health."""
    now = datetime.now(UTC)
    if stored and now - formats.moment(stored["evaluated"]) < _FRESH:
        return stored
    return refresh(services.db, project, now)


def by_page(alerts: Iterable[Mapping[str, Any]]) -> list[list[Mapping[str, Any]]]:
    """Alerts with one cause together, behind the one that was notified. Open pages come first."""
    groups: dict[str, list[Mapping[str, Any]]] = {}
    for alert in alerts:
        groups.setdefault(alert["page"], []).append(alert)
    ordered = [sorted(g, key=lambda a: (a["state"] != "open", a["id"] != a["page"])) for g in groups.values()]
    ordered.sort(key=lambda group: group[0]["opened"], reverse=True)
    return sorted(ordered, key=lambda group: urgency(group[0]))


def urgency(alert: Mapping[str, Any]) -> int:
    return 2 if alert["state"] != "open" else int(alert["severity"] != "page")


def gate(services: Services, project: str) -> Gate:
    db = services.db
    config = configs.get(db, project)
    latest = results(services, runs.headers(db, project, limit=1))
    recent = runs.headers(db, project, branch=config.gate.main_branch, limit=50) if latest else []
    suites = {run.suite: run for run in reversed(recent) if run.commit == recent[0].commit}
    on_main = results(services, suites.values(), latest)
    worst = min(
        on_main, key=lambda run: ("fail", "incomplete", "pass").index(run.result["status"]), default=None
    )
    slices = [item for run in on_main or latest for item in run.result["slices"].items()]
    layers = {*config.layers, *(name for name, _ in slices)}
    layers.update(layer["name"] for layer in rollups.layer_totals(db, project))
    uncovered = sorted(layers - {name for name, counts in slices if counts["total"]})
    return Gate(latest[0] if latest else None, None if worst in latest else worst, uncovered)


def results(
    services: Services, headers: Iterable[runs.Header], known: Iterable[GateRun] = ()
) -> list[GateRun]:
    results = {run.header: run.result for run in known}
    return [
        GateRun(header, result)
        for header in headers
        if (result := results.get(header) or runs.result(services.db, header.project, header.id))
    ]


def judge_problems(tally: Tally | None, *, contradictions: bool = False) -> Iterator[str]:
    """Contradictions are counted only for pages that do not quote them."""
    if not tally:
        return
    for stage, cause in tally.failing.items():
        yield f"{_JUDGES[stage]} is failing ({cause.replace('_', ' ')}), so some conversations get no score."
    for stage, waiting in tally.backlog.items():
        since = datetime.fromtimestamp(tally.due_since.get(stage, 0), UTC)
        if waiting and stage in tally.due_since and datetime.now(UTC) - since > _JUDGE_BEHIND:
            backlog = formats.count(waiting, "conversation")
            yield f"{_JUDGES[stage]} is behind: {backlog} waiting, the oldest since {formats.when(since)}."
    if tally.daily_tokens and spent_today(tally) >= tally.daily_tokens:
        yield "The LLM judge has spent today's tokens. Its rules wait until midnight UTC."
    if contradictions and tally.contradictions:
        sentences = formats.count(tally.contradictions, "sentence")
        yield f"The system message goes against the facts in {sentences}."
