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
_MOST_STRATA = 64

_FLAT = """(
    SELECT hour, c.rule AS rule, c.version AS scorer, c.segment AS segment, c.tenant AS tenant,
        c.n AS n, c.total AS total, c.total_sq AS squares
    FROM score_hours FINAL ARRAY JOIN cells AS c
    WHERE project = {project:String} AND hour >= {first:UInt32} AND hour < {end:UInt32})"""
_STRATA = f"""SELECT segment, tenant FROM {_FLAT}
    GROUP BY segment, tenant ORDER BY sum(n) DESC, segment, tenant LIMIT {_MOST_STRATA + 1}"""
# The detectors pool small tenants and segments anyway, and thousands of them would swamp the answer.
_POOLED = f"""(
    SELECT hour, rule, scorer, part.1 AS segment, part.2 AS tenant, sums[1] AS n, sums[2] AS total,
        sums[3] AS squares
    FROM (
        SELECT hour, rule, scorer, [toFloat64(sum(n)), sum(total), sum(squares)] AS sums,
            multiIf(
                (segment, tenant) IN arrayZip({{segments:Array(String)}}, {{tenants:Array(String)}}),
                (segment, tenant), segment IN {{segments:Array(String)}}, (segment, ''), ('', '')) AS part
        FROM {_FLAT} GROUP BY hour, rule, scorer, part))"""
# One row of columns, with text as codes: rows of JSON would take longer than the evaluation.
_COLUMNS = "groupArray(hour), groupArray(n), groupArray(total), groupArray(squares), " + ", ".join(
    f"arrayDistinct(groupArray({label})), arrayEnumerateDense(groupArray({label}))" for label in _LABELS
)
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
    period = {"project": project, "first": max(first, 0), "end": end}
    strata = db.tuples(_STRATA, **period)
    hour, count, total, squares, *text = db.tuples(
        f"SELECT {_COLUMNS} FROM {_POOLED if len(strata) > _MOST_STRATA else _FLAT}",
        segments=[segment for segment, _ in strata[:_MOST_STRATA]],
        tenants=[tenant for _, tenant in strata[:_MOST_STRATA]],
        **period,
    )[0]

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
