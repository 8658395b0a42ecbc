"""Reads that only the pages need. Each query has a fixed cost, so most take many projects or runs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import orjson

from layerwatch_collector.store import configs, conversations, documents, runs
from layerwatch_collector.store.conversations import Summary
from layerwatch_collector.store.database import Database
from layerwatch_detectors.config import Config, parse_config
from layerwatch_detectors.drift.alerts import Scope
from layerwatch_detectors.gate import verdict
from layerwatch_detectors.gate.runs import parse_run, result_from_span

_HAS_ROWS = " UNION ALL ".join(
    f"(SELECT 1 FROM {table} WHERE project = {{project:String}} LIMIT 1)"
    for table in ("score_hours", "layer_days", "queue", "documents")
)
_UNSCORED = 101
_MOST_SUITES = 50
_OF_RUNS = "FROM case_spans WHERE (project, run_id) IN {runs:Array(Tuple(String, String))}"


def project_exists(db: Database, project: str) -> bool:
    return bool(db.tuples(_HAS_ROWS, project=project))


def daily_means(
    db: Database, projects: list[str], this_hour: int, days: int
) -> dict[tuple[str, str], list[float | None]]:
    """By project and rule, the means of days of 24 hours that end with this one, the oldest first."""
    means: dict[tuple[str, str], list[float | None]] = defaultdict(lambda: [None] * days)
    for project, rule, day, mean in db.tuples(
        """SELECT project, c.rule AS rule, intDiv(hour - {first:UInt32}, 24) AS day, sum(c.total) / sum(c.n)
        FROM score_hours FINAL ARRAY JOIN cells AS c
        WHERE project IN {projects:Array(String)} AND hour BETWEEN {first:UInt32} AND {last:UInt32}
        GROUP BY project, rule, day""",
        projects=projects,
        first=this_hour + 1 - 24 * days,
        last=this_hour,
    ):
        means[project, rule][day] = mean
    return dict(means)


def configs_of(db: Database, projects: list[str]) -> dict[str, Config]:
    stored = _documents(db, configs._KIND, [(project, "") for project in projects])
    return {
        name: parse_config(stored[name, ""]) if (name, "") in stored else Config(name) for name in projects
    }


def layers_seen(db: Database, projects: list[str]) -> dict[str, list[str]]:
    rows = db.tuples(
        """SELECT project, groupUniqArray(c.layer) FROM layer_days FINAL ARRAY JOIN cells AS c
        WHERE project IN {projects:Array(String)} AND c.layer != '' GROUP BY project""",
        projects=projects,
    )
    return dict(rows)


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


def latest_runs(db: Database, main_branches: Mapping[str, str]) -> list[runs.Header]:
    """Each project's last runs on its main branch and off it, the latest first."""
    rows = db.tuples(
        f"""SELECT project, key, body FROM documents FINAL
        WHERE kind = {{kind:String}} AND project IN {{projects:Array(String)}} AND body != ''
        ORDER BY version DESC LIMIT {_MOST_SUITES}
        BY project,
            has({{mains:Array(Tuple(String, String))}}, (project, JSONExtractString(body, 'branch')))""",
        kind=runs._HEADER,
        projects=list(main_branches),
        mains=list(main_branches.items()),
    )
    return [runs.Header(project, key, **orjson.loads(body)) for project, key, body in rows]


def case_counts(db: Database, headers: Sequence[runs.Header]) -> dict[runs.Header, int]:
    """How many case spans each run has, which changes whenever its result may have."""
    keys = {(header.project, header.id): header for header in headers}
    rows = db.tuples(f"SELECT project, run_id, count() {_OF_RUNS} GROUP BY project, run_id", runs=list(keys))
    return dict.fromkeys(headers, 0) | {keys[project, run]: count for project, run, count in rows}


def run_results(db: Database, headers: Sequence[runs.Header]) -> dict[runs.Header, dict[str, Any]]:
    """As `runs.result`, for many."""
    keys = {(header.project, header.id): header for header in headers}
    stored, cases = _documents(db, runs._BODY, list(keys)), defaultdict(list)
    for project, run, attributes, received in db.tuples(
        f"""SELECT project, run_id, attributes, toUnixTimestamp64Nano(max(received)) {_OF_RUNS}
        GROUP BY project, run_id, attributes""",
        runs=list(stored),
    ):
        counts = received > stored[project, run]["spans_after"]
        if counts and (case := result_from_span(orjson.loads(attributes))):
            cases[project, run].append(case)
    return {
        keys[key]: verdict.decide(parse_run(body["run"]), cases[key], key[1]) for key, body in stored.items()
    }


def _documents(db: Database, kind: str, keys: list[tuple[str, str]]) -> dict[tuple[str, str], Any]:
    rows = db.tuples(
        """SELECT project, key, body FROM documents FINAL
        WHERE kind = {kind:String} AND (project, key) IN {keys:Array(Tuple(String, String))} AND body != ''
        """,
        kind=kind,
        keys=keys,
    )
    return {(project, key): orjson.loads(body) for project, key, body in rows}
