"""Reads that only the pages need."""

from collections import defaultdict
from datetime import datetime

import orjson

from layerwatch_collector.store import conversations, documents, runs
from layerwatch_collector.store.conversations import Summary
from layerwatch_collector.store.database import Database
from layerwatch_detectors.drift.alerts import Scope

_HAS_ROWS = " UNION ALL ".join(
    f"(SELECT 1 FROM {table} WHERE project = {{project:String}} LIMIT 1)"
    for table in ("score_hours", "layer_days", "queue", "documents")
)
_UNSCORED = 101


def project_exists(db: Database, project: str) -> bool:
    return bool(db.tuples(_HAS_ROWS, project=project))


def daily_means(db: Database, project: str, this_hour: int, days: int) -> dict[str, list[float | None]]:
    """Each rule's mean in days of 24 hours that end with this one, the oldest first."""
    means: dict[str, list[float | None]] = defaultdict(lambda: [None] * days)
    for rule, day, mean in db.tuples(
        """SELECT c.rule AS rule, intDiv(hour - {first:UInt32}, 24) AS day, sum(c.total) / sum(c.n)
        FROM score_hours FINAL ARRAY JOIN cells AS c
        WHERE project = {project:String} AND hour BETWEEN {first:UInt32} AND {last:UInt32}
        GROUP BY rule, day""",
        project=project,
        first=this_hour + 1 - 24 * days,
        last=this_hour,
    ):
        means[rule][day] = mean
    return dict(means)


def lowest_in_scope(
    db: Database,
    project: str,
    rule: str,
    scope: Scope,
    start: datetime | None,
    end: datetime | None,
    limit: int,
    offset: int,
) -> list[Summary]:
    """As `conversations.lowest`, whose index knows no segment or tenant."""
    rank = "c.scores[indexOf(rules, {rule:String})]" if rule else f"ifNull(overall, {_UNSCORED})"
    chosen = f"""FROM conversations AS c FINAL
        WHERE {conversations._IN_PERIOD} AND NOT deleted
            AND start >= {{start:UInt64}} AND start < {{end:UInt64}}
            AND {"has(rules, {rule:String})" if rule else "true"}
            AND {"segment = {segment:String}" if scope.segment else "true"}
            AND {"tenant = {tenant:String}" if scope.tenant else "true"}"""
    parameters = conversations._period(project, start, end) | {"rule": rule, **vars(scope)}
    # The page is found from few columns, and only its rows are read in full.
    keys = db.tuples(
        f"SELECT hour, id {chosen} ORDER BY {rank}, hour, id LIMIT {{limit:UInt64}} OFFSET {{offset:UInt64}}",
        **parameters,
        limit=limit,
        offset=offset,
    )
    rows = db.rows(
        f"""SELECT {conversations._SUMMARY} {chosen} AND (hour, id) IN {{keys:Array(Tuple(UInt32, String))}}
        ORDER BY {rank}, hour, id""",
        **parameters,
        keys=list(map(tuple, keys)),
    )
    return [Summary(**row) for row in rows]


def run_header(db: Database, project: str, run_id: str) -> runs.Header | None:
    body = documents.get(db, runs._HEADER, project, run_id)
    return runs.Header(project, run_id, **body) if body else None


def run_headers(
    db: Database, project: str, branch: str, commit: str, limit: int, offset: int, until: int = 2**63
) -> list[runs.Header]:
    """The latest first. An empty branch is any, and a commit may be given by its first characters."""
    rows = db.tuples(
        """SELECT key, body FROM documents FINAL WHERE kind = {kind:String} AND project = {project:String}
            AND {branch:String} IN ('', JSONExtractString(body, 'branch'))
            AND startsWith(JSONExtractString(body, 'commit'), {commit:String})
            AND JSONExtractUInt(body, 'announced') <= {until:UInt64} AND body != ''
        ORDER BY version DESC LIMIT {limit:UInt64} OFFSET {offset:UInt64}""",
        kind=runs._HEADER,
        project=project,
        branch=branch,
        commit=commit,
        until=until,
        limit=limit,
        offset=offset,
    )
    return [runs.Header(project, key, **orjson.loads(body)) for key, body in rows]
