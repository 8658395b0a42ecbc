"""Drift's reads of the hourly sums, its samples of conversations, and its three documents."""

from typing import Any, NamedTuple

import numpy as np

from layerwatch_collector.store import documents
from layerwatch_collector.store.database import Database
from layerwatch_detectors import schema
from layerwatch_detectors.drift.alerts import MEAN, Scope
from layerwatch_detectors.drift.cells import Cells, Labels
from layerwatch_detectors.drift.ledger import VERSION, Decisions, Ledger, check_version, load_document

_LEDGER, _DECISIONS, _STATUS = "drift_ledger", "drift_decisions", "drift_status"
_LABELS = ("rule", "scorer", "segment", "tenant")
_LARGEST = "SELECT groupArray(x) FROM (SELECT {} AS x FROM flat GROUP BY x ORDER BY sum(n) DESC, x LIMIT 64)"

# One row of columns, with text as codes: rows of JSON would take longer than the evaluation.
# The detectors pool small segments and tenants anyway, so the smallest lose their names here.
_CELLS = f"""
WITH flat AS (
    SELECT hour, c.rule AS rule, c.version AS scorer, c.segment AS any_segment, c.tenant AS any_tenant,
        c.n AS n, c.total AS total, c.total_sq AS squares
    FROM score_hours FINAL ARRAY JOIN cells AS c
    WHERE project = {{project:String}} AND hour >= {{first:UInt32}} AND hour < {{end:UInt32}}),
    ({_LARGEST.format("any_segment")}) AS segments,
    ({_LARGEST.format("any_tenant")}) AS tenants
SELECT groupArray(hour), groupArray(scores), groupArray(points), groupArray(squared),
    {", ".join(f"arrayDistinct(groupArray({x})), arrayEnumerateDense(groupArray({x}))" for x in _LABELS)}
FROM (
    SELECT hour, rule, scorer, segment, tenant, sum(n) AS scores, sum(total) AS points, sum(squares) AS squared
    FROM (
        SELECT *, if(has(segments, any_segment), any_segment, '') AS segment,
            if(has(tenants, any_tenant), any_tenant, '') AS tenant
        FROM flat)
    GROUP BY hour, rule, scorer, segment, tenant)
"""
_SCORED = """
SELECT id, start, if({mean:Bool}, ifNull(overall, 0), scores[indexOf(rules, {rule:String})]) AS score,
    release, model, tenant, segment
FROM conversations FINAL
WHERE project = {project:String} AND hour >= {first:UInt32} AND hour < {end:UInt32} AND NOT deleted
    AND if({mean:Bool}, overall IS NOT NULL, has(rules, {rule:String}))
    AND ({only_segment:String} = '' OR segment = {only_segment:String})
    AND ({only_tenant:String} = '' OR tenant = {only_tenant:String})
"""


class Scored(NamedTuple):
    id: str
    start: int  # nanoseconds
    score: float
    release: str
    model: str
    tenant: str
    segment: str


def cells(db: Database, project: str, first: int, end: int) -> Cells:
    hour, count, total, squares, *text = db.tuples(_CELLS, project=project, first=max(first, 0), end=end)[0]

    def labels(names: list[str], codes: list[int]) -> Labels:
        by_name = Labels.of(names)
        return Labels(by_name.names, by_name.codes[np.array(codes, np.int64) - 1])

    rule, version, segment, tenant = map(labels, text[::2], text[1::2])
    sums = (np.array(column, float) for column in (count, total, squares))
    return Cells(np.array(hour, np.int64), rule, version, segment, tenant, *sums)


def scored_hours(db: Database, project: str, end: int) -> tuple[int, int] | None:
    """The first and the last hour before `end` that has a score."""
    hours, first, last = db.tuples(
        """SELECT count(), min(hour), max(hour) FROM score_hours FINAL
        WHERE project = {project:String} AND hour < {end:UInt32} AND notEmpty(cells)""",
        project=project,
        end=end,
    )[0]
    return (first, last) if hours else None


def input_versions(db: Database, project: str | None = None) -> dict[str, list[int]]:
    """For each project, numbers that change when its scores, its settings or its acceptances do."""
    rows = db.tuples(
        """SELECT project, max(scores), max(settings) FROM (
            SELECT project::String AS project, version AS scores, 0 AS settings FROM score_hours
            UNION ALL SELECT project, 0, version FROM documents WHERE kind IN ('config', {decisions:String}))
        WHERE {all:Bool} OR project = {project:String} GROUP BY project""",
        decisions=_DECISIONS,
        all=project is None,
        project=project or "",
    )
    return {name: versions for name, *versions in rows}


def sample(db: Database, project: str, rule: str, scope: Scope, hours: range, limit: int) -> list[Scored]:
    return _scored(db, project, rule, scope, hours, limit, "cityHash64(id)")


def lowest(db: Database, project: str, rule: str, scope: Scope, hours: range, limit: int) -> list[Scored]:
    return _scored(db, project, rule, scope, hours, limit, "score, start DESC, id")


def _scored(
    db: Database, project: str, rule: str, scope: Scope, hours: range, limit: int, order: str
) -> list[Scored]:
    rows = db.tuples(
        f"{_SCORED} ORDER BY {order} LIMIT {{limit:UInt32}}",
        project=project,
        rule=rule,
        mean=rule == MEAN,
        only_segment=scope.segment,
        only_tenant=scope.tenant,
        first=hours.start,
        end=hours.stop,
        limit=limit,
    )
    return list(map(Scored._make, rows))


def ledger(db: Database, project: str) -> Ledger:
    return load_document(Ledger, documents.get(db, _LEDGER, project))


def put_ledger(db: Database, project: str, new: Ledger) -> None:
    documents.put(db, _LEDGER, project, "", schema.dump(new))


def decisions(db: Database, project: str) -> Decisions:
    return load_document(Decisions, documents.get(db, _DECISIONS, project))


def put_decisions(db: Database, project: str, new: Decisions) -> None:
    documents.put(db, _DECISIONS, project, "", schema.dump(new))


def status(db: Database, project: str) -> dict[str, Any] | None:
    """What the last evaluation found, in the form that the API and the metrics give it."""
    stored: dict[str, Any] | None = documents.get(db, _STATUS, project)
    check_version(stored)
    return stored


def statuses(db: Database) -> dict[str, dict[str, Any]]:
    stored = documents.of_kind(db, _STATUS)
    for body in stored.values():
        check_version(body)
    return {project: body for (project, _), body in stored.items()}


def put_status(db: Database, project: str, new: dict[str, Any]) -> None:
    documents.put(db, _STATUS, project, "", {"version": VERSION} | new)
